"""Trains any number of categories on one aspect, a fixed number at a time."""

from collections.abc import Sequence

import jax
import numpy as np
from ml_collections import ConfigDict

from comparative_sim import progress
from comparative_sim.evaluation.calibration import Calibration
from comparative_sim.model import compilation, methods, sharding, solvers, tasks
from comparative_sim.model.grouping import Grouping
from comparative_sim.model.methods import Recipe
from comparative_sim.model.old.kernels import Kernel
from comparative_sim.model.old.objective import Roles, Weights
from comparative_sim.model.tasks import Task


class Trainer:
  """One aspect's training rows, ready for a solver. C: tasks, S: recipes, B: centres."""

  def __init__(
    self, kernel: Kernel, rows: np.ndarray, grouping: Grouping, total: int, config: ConfigDict
  ):
    """Takes a sample's prepared `rows` [P, D], which stand for `total` training regions."""
    compilation.use_cache()
    self._grouping, self._total = grouping, total
    self._seed, self._weighting = config.seed, config.weighting
    self._solver = solvers.SOLVERS[config.solver](kernel, rows[grouping.order], grouping, config)
    self.centers = grouping.order[self._solver.centers]  # [B] rows of the sample

  def train(self, todo: Sequence[Task], recipes: Sequence[Recipe]) -> np.ndarray:
    """Returns the coefficients [C, S, B] of every task under every recipe."""
    coefficients = np.empty((len(todo), len(recipes), len(self.centers)), np.float32)
    for members in progress.track(sharding.chunks(len(todo)), "Training"):
      coefficients[members] = self._train_chunk([todo[i] for i in members], recipes)
    return coefficients

  def biases(self, coefficients: np.ndarray) -> np.ndarray:
    """Returns what the loss saw added to each machine's F. Calibration has no need of it."""
    return self._solver.offset * coefficients.sum(-1)

  def calibrate(self, coefficients: np.ndarray) -> Calibration:
    """Returns the calibration [C, S] of `coefficients` [C, S, B] on the training rows."""
    return self._solver.calibrate(coefficients)

  def _train_chunk(self, chunk: Sequence[Task], recipes: Sequence[Recipe]) -> np.ndarray:
    roles = Roles(*np.stack([tasks.roles(task, self._grouping) for task in chunk], 1))
    examples = np.array([task.examples for task in chunk])
    by_recipe = [methods.weights(r, examples, self._total, self._weighting) for r in recipes]
    weights = Weights(*np.stack(by_recipe, 2).astype(np.float32))
    is_mean = np.array([recipe.method == methods.CLASS_MEANS for recipe in recipes])

    coefficients = np.empty((len(chunk), len(recipes), len(self.centers)), np.float32)
    if is_mean.any():
      amounts = _mean_amounts(roles, _settings(weights, is_mean))
      coefficients[:, is_mean] = self._solver.combine_means(amounts)
    if not is_mean.all():
      keys = np.stack([tasks.key(task.name, self._seed) for task in chunk])
      solved = self._solver.solve(roles, _settings(weights, ~is_mean), keys, self._total)
      coefficients[:, ~is_mean] = solved
    return coefficients


def _settings(weights: Weights, which: np.ndarray) -> Weights:
  return jax.tree.map(lambda field: field[:, which], weights)


def _mean_amounts(roles: Roles, weights: Weights) -> np.ndarray:
  """Returns own + similar - all, as an amount [C, S, G] of each group's mean."""
  own, similar, others = (role[:, None, :] for role in (roles.own, roles.similar, roles.others))
  own_weight, similar_weight = weights.own[..., None], weights.similar[..., None]
  return np.asarray(own_weight * (own - others) + similar_weight * (similar - others))
