"""What both solvers share: a table's categories become chunks, and come back as coefficients.

Axis letters: P rows in the order of their `Groups`, G groups, C categories, K those of one chunk,
S settings, B centres, T points of a loss history.
"""

import abc
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import optax
from ml_collections import ConfigDict

from comparative_sim import progress
from comparative_sim.core import Kernel, Roles, Terms
from comparative_sim.core.objective import MarginLoss
from comparative_sim.errors import InputError
from comparative_sim.model import devices, problem
from comparative_sim.model.model import RangeCalibration
from comparative_sim.model.problem import (
  CLASS_MEANS,
  COMPARATIVE,
  UNPARTITIONED,
  CategoryTask,
  Groups,
  Setting,
)

_HISTORY_POINTS = 256

Trial = tuple[str, Setting]  # A method, and the numbers of its objective.


class Solver(NamedTuple):
  """How Eq. 2 is minimised. The first fields are named as in a config."""

  solver: str
  weighting: str
  budget: int
  steps: int
  bias: float
  seed: int
  loss: MarginLoss | None = None  # None: the hinge.
  optimizer: optax.GradientTransformation | None = None  # None: `nystrom.sgd`.

  @classmethod
  def of(cls, config: ConfigDict, *own: Any) -> "Solver":
    return cls(*(config[key] for key in cls._fields if key not in cls._field_defaults), *own)


class Chunk(NamedTuple):
  """K categories that are trained together."""

  groups: Groups
  roles: Roles  # [K, G]
  weights: Terms  # [K, S]
  keys: np.ndarray  # [K, 8] random bits


class Trainer(abc.ABC):
  """One aspect's training rows, set up for a solver."""

  center_rows: np.ndarray  # [B] in the sample
  bias = 0.0  # What training adds to the kernel.

  def __init__(self, kernel: Kernel, rows: np.ndarray, groups: Groups, total: int, solver: Solver):
    """Takes a sample's prepared `rows`, which stand for `total` training regions."""
    self.kernel, self.rows, self.groups = kernel, rows, groups
    self.total, self.solver = total, solver

  def machines(
    self,
    todo: Mapping[int, CategoryTask],
    blind: Mapping[int, CategoryTask],
    settings: Mapping[str, Setting],
  ) -> tuple[np.ndarray, RangeCalibration, Terms]:
    """Returns every method's coefficients [C, M, B], their calibration, and the first's history.

    `blind` has the same tasks as they are without a partition.
    """
    tasks = list(todo.values())
    trials = [trial for trial in settings.items() if trial[0] != UNPARTITIONED]
    coefficients, history = self.train(tasks, trials)
    if UNPARTITIONED in settings:
      more, _ = self.train(list(blind.values()), [(COMPARATIVE, settings[UNPARTITIONED])])
      coefficients = np.concatenate([coefficients, more], axis=1)
    return coefficients, self._calibrate(coefficients, tasks), history

  def train(
    self, todo: Sequence[CategoryTask], trials: Sequence[Trial]
  ) -> tuple[np.ndarray, Terms]:
    """Returns coefficients [C, S, B], and the loss history [C, T] of the first trial."""
    coefficients = np.empty((len(todo), len(trials), len(self.center_rows)), np.float32)
    history = np.empty((len(Terms._fields), len(todo), history_length(self.solver)), np.float32)
    is_mean = np.array([method == CLASS_MEANS for method, _ in trials])
    examples = np.array([task.examples for task in todo])
    by_trial = [problem.weights(*t, examples, self.total, self.solver.weighting) for t in trials]
    weights = np.array(by_trial, np.float32).transpose(1, 2, 0)  # [terms, C, S]
    keys = problem.random_keys((task.name for task in todo), self.solver.seed)
    chunks = devices.chunks(len(todo))

    def chunk(members: np.ndarray) -> Chunk:
      tasks, own = [todo[i] for i in members], weights[:, members]
      if is_mean.any():
        amounts = _mean_amounts(problem.roles(tasks, self.groups), Terms(*own[..., is_mean]))
        coefficients[np.ix_(members, is_mean)] = self._combine_means(amounts)
      groups = self.groups.merged(tasks)
      return Chunk(groups, problem.roles(tasks, groups), Terms(*own[..., ~is_mean]), keys[members])

    found = self.solve(map(chunk, progress.track(chunks, "Training")))
    for members, (solved, losses) in zip(chunks, found, strict=True):
      coefficients[np.ix_(members, ~is_mean)] = solved
      history[:, members] = _thinned(losses, history.shape[2])
    if not np.isfinite(coefficients).all():
      raise InputError("Training diverged. Lower the optimiser's rate, or use a gentler loss.")
    return coefficients, Terms(*history)

  @abc.abstractmethod
  def solve(self, chunks: Iterable[Chunk]) -> Iterator[Any]:
    """Yields each one's coefficients [K, S, B], and the first setting's losses [K, steps, 6]."""

  @abc.abstractmethod
  def _combine_means(self, amounts: np.ndarray) -> np.ndarray:
    """Returns the coefficients [K, S, B] of the sum of `amounts` [K, S, G] of each group's mean."""

  @abc.abstractmethod
  def _calibrate(self, coefficients: np.ndarray, todo: Sequence[CategoryTask]) -> RangeCalibration:
    """Returns the extremes [C, S] of the machines' scores on training rows."""


def history_length(solver: Solver) -> int:
  return min(solver.steps, _HISTORY_POINTS)


def _mean_amounts(roles: Roles, weights: Terms) -> np.ndarray:
  """Returns own + similar - all, as an amount [K, S, G] of each group's mean."""
  own, similar, others = (role[:, None, :] for role in (roles.own, roles.similar, roles.others))
  own_weight, similar_weight = np.expand_dims([weights.own, weights.similar], -1)
  return own_weight * (own - others) + similar_weight * (similar - others)


def _thinned(losses: np.ndarray, points: int) -> np.ndarray:
  """Returns `losses` [K, steps, terms] as means [terms, K, `points`] over stretches of steps."""
  starts = np.arange(points) * losses.shape[1] // points
  lengths = np.diff(starts, append=losses.shape[1]).clip(1)
  return np.add.reduceat(losses, starts, axis=1).transpose(2, 0, 1) / lengths
