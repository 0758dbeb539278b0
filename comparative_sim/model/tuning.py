"""Chooses lambda, A, B, C and the discount on validation episodes, alike for every method."""

import itertools
from collections.abc import Mapping

import numpy as np
from ml_collections import ConfigDict

from comparative_sim.evaluation import auc
from comparative_sim.model.methods import BASELINE1, CLASS_MEANS, Recipe, Setting
from comparative_sim.model.model import Aspect
from comparative_sim.model.old import kernels, objective
from comparative_sim.model.old.buffer import Machine
from comparative_sim.model.tasks import Task
from comparative_sim.model.training import Trainer
from comparative_sim.model.validation import Validation

# Shapes (B, C) of Eq. 3, from flat to steep. The flattest wins a tie.
_CURVES = ((0.0, 0.0), *itertools.product((0.1, 0.3, 1.0), (10.0, 5.0, 2.0, 0.0)))
_DISCOUNTS = (0.0, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.6, 0.8)


def trial_auc(
  aspect: Aspect,
  trainer: Trainer,
  episodes: Mapping[int, Task],
  recipes: list[Recipe],
  validation: Validation,
  held_out: np.ndarray,
) -> np.ndarray:
  """Trains every recipe on every episode. Returns their AUC [K, S] on the `held_out` features."""
  machine = Machine(aspect.rows[trainer.centers], trainer.train(list(episodes.values()), recipes))
  scores = kernels.apply(aspect.space.kernel, machine, aspect.space.prepare(held_out))
  return validation.auc(scores, list(episodes))


def settings(
  aspect: Aspect,
  trainer: Trainer,
  episodes: Mapping[int, Task],
  validation: Validation,
  held_out: np.ndarray,
  config: ConfigDict,
) -> dict[str, Setting]:
  """Returns the best setting of each of the aspect's methods.

  Only alpha's value matters to one episode, so a grid of constant alphas is trained once, and
  every curve of Eq. 3 is judged by reading that grid at the episodes' numbers of examples.
  """
  grids = {method: _grid(method, config) for method in aspect.settings}
  recipes = [
    Recipe(method, aspect.settings[method]._replace(regularization=strength, A=2 * alpha, B=0, C=0))
    for method, grid in grids.items()
    for strength, alpha in itertools.product(*grid)
  ]
  areas = trial_auc(aspect, trainer, episodes, recipes, validation, held_out)
  shots = validation.shots[list(episodes)]
  chosen = {}
  for method, (strengths, alphas) in grids.items():
    own = areas[:, [recipe.method == method for recipe in recipes]]
    best = _best_curve(own.reshape(len(shots), len(strengths), -1), shots, strengths, alphas)
    chosen[method] = aspect.settings[method]._replace(**best)
  return chosen


def discount(fused: np.ndarray, confidence: np.ndarray, validation: Validation) -> list[float]:
  """Returns how much of `confidence` [R, E] to subtract from the `fused` scores [R, E].

  The first factor is for no example. The second is for some, which themselves tell a category
  from its prototypes. Balanced AUC hardly notices common names at the top of a ranking, but a
  person who searches does, so the AUC over all regions counts as much.
  """

  def merits(strength: float) -> np.ndarray:
    scores = fused - strength * confidence
    both = (validation.name_weights, validation.region_weights)
    return np.sum([auc.balanced_auc(scores, validation.positive, w) for w in both], axis=0)

  found = np.array([merits(strength) for strength in _DISCOUNTS])
  groups = (validation.shots == 0, validation.shots > 0)
  return [_DISCOUNTS[found[:, episodes].sum(1).argmax()] for episodes in groups]


def _grid(method: str, config: ConfigDict) -> tuple[list[float], list[float]]:
  """Returns the lambdas and alphas to try, leaving out those that the method does not have."""
  strengths = [config.regularization] if method == CLASS_MEANS else config.tuning.regularizations
  return sorted(strengths, reverse=True), sorted(
    [0] if method == BASELINE1 else config.tuning.alphas
  )


def _best_curve(
  areas: np.ndarray, shots: np.ndarray, strengths: list[float], alphas: list[float]
) -> dict[str, float]:
  """Returns the lambda, A, B and C with the highest sum of `areas` [episodes, lambdas, alphas]."""
  levels = np.unique(shots)
  totals = np.stack([areas[shots == level].sum(0) for level in levels], axis=1)

  def merit(candidate: tuple[int, float, float, float]) -> float:
    row, *curve = candidate
    wanted = objective.alpha(levels, *curve)
    read = (np.interp(a, alphas, total) for a, total in zip(wanted, totals[row], strict=True))
    return round(float(sum(read)), 9)

  candidates = [
    (row, float(first * (1 + np.exp(-b * c))), b, c)  # So that alpha(0) = first.
    for b, c in _CURVES
    for row in range(len(strengths))
    for first in alphas
  ]
  row, a, b, c = max(candidates, key=merit)
  return {"regularization": float(strengths[row]), "A": a, "B": b, "C": c}
