"""Many settings of the objective at once, vmapped over settings and categories.

The settings share one sample, one kernel matrix and each category's minibatches.
Axis letters: S settings, C categories.
"""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from comparative_sim.annotations.similarity import GENERAL
from comparative_sim.core import Machine
from comparative_sim.errors import InputError
from comparative_sim.evaluation import metrics
from comparative_sim.model import devices, fit, problem, tune
from comparative_sim.model.problem import COMPARATIVE, Setting, TrainingData
from comparative_sim.model.trainer import Solver, Trial

Grid = Mapping[str, Sequence[Any]]  # The values of each config key.
Values = dict[str, Any]  # One value of each.

DEFAULT_GRID: Grid = {"regularization": (0.01, 0.03, 0.1, 0.3), "A": (0.25, 0.5, 1, 2, 4, 8)}
MAX_CELLS = 10_000
_BYTES_PER_SCORE = 8  # A score, and what measuring it takes.


def cells(grid: Grid) -> tuple[list[Values], list[Values]]:
  """Returns the combinations of the keys that form an outer loop, and of those that are vmapped.

  The fields of `Setting` are vmapped. Any other key, such as `seed`, `budget` or `kernel`,
  changes the centres or the shapes.
  """
  if (count := math.prod(map(len, grid.values()))) > MAX_CELLS:
    raise InputError(f"The grid has {count:,} cells, and the limit is {MAX_CELLS:,}. Thin it.")
  for key, values in grid.items():
    if key == "tune" or key.startswith(("tuning.", "discount", "learn_fusion", "methods")):
      raise InputError(f"{key!r} does not change what a sweep measures. Take it out of the grid.")
    if not len(values):
      raise InputError(f"The grid has no values for {key!r}.")

  def combinations(is_vmapped: bool) -> list[Values]:
    keys = [key for key in grid if (key in Setting._fields) == is_vmapped]
    return [
      dict(zip(keys, v, strict=True)) for v in itertools.product(*map(grid.__getitem__, keys))
    ]

  return combinations(False), combinations(True)


class Sweep:
  """The comparative method on a problem's general aspect."""

  def __init__(self, given: TrainingData, config: ConfigDict):
    plan = tune.validation(given, config.tuning.episodes, config.test_regions_per_name, config.seed)
    if plan is None:
      raise InputError(
        f"A sweep chooses on held-out training images, and fewer than {tune.MIN_CATEGORIES} "
        "categories with similar names have examples there. Add some, or train without a sweep."
      )
    solver, self._start = Solver.of(config), Setting.of(config)
    self._episodes = tune.Trials(plan, GENERAL, config.sample_size, config.gamma, solver)
    kept, rows = given.sample(config.sample_size, config.seed)
    self._space, self._trainer = fit.trainer_for(
      given.aspects[GENERAL], kept, rows, config.gamma, solver
    )
    self.examples = problem.examples_of(given.table, kept.counts)
    self._tasks = list(problem.tasks(given.table, GENERAL, self.examples, given.partition).values())
    self._most_scores = config.memory_mb * 2**20 / 2 / _BYTES_PER_SCORE
    machines = max(len(self._tasks), len(plan.shots))
    self._numbers = machines * len(self._trainer.center_rows) + plan.positive.size  # A setting.

  def chunks(self, settings: Sequence[Values]) -> list[Sequence[Values]]:
    """Splits `settings` into runs whose coefficients and validation scores fit in `memory_mb`."""
    size = max(1, int(self._most_scores / self._numbers))
    return [settings[start : start + size] for start in range(0, len(settings), size)]

  def validation_auc(self, settings: Sequence[Values]) -> np.ndarray:
    """Returns the mean AUC [S] over episodes on held-out training images."""
    return self._episodes.auc(self._trials(settings)).mean(0)

  def train(self, settings: Sequence[Values]) -> Machine:
    """Returns machines with coefficients [C, S, B]."""
    coefficients, _ = self._trainer.train(self._tasks, self._trials(settings))
    return Machine(self._trainer.rows[self._trainer.center_rows], coefficients)

  def test_auc(self, machine: Machine, features: np.ndarray, names: np.ndarray) -> np.ndarray:
    """Returns the balanced AUC [C, S] on named regions; NaN for a category that has none."""
    count, width = machine.coefficients.shape[:2]
    areas = np.full((count, width), np.nan)
    if not len(names):
      return areas
    rows, weights = self._space.prepare(features), metrics.name_weights(names)
    step = max(1, int(self._most_scores / (len(rows) * width)))
    for start in range(0, count, step):
      part = slice(start, start + step)
      some = machine._replace(coefficients=machine.coefficients[part])
      scores = devices.scorer(self._space.kernel, some)(rows).reshape(len(rows), -1)
      positive = names[:, None] == np.array([task.name for task in self._tasks[part]])
      found = metrics.balanced_auc(scores, positive.repeat(width, 1), weights)
      areas[part] = found.reshape(-1, width)
    return areas

  def _trials(self, settings: Sequence[Values]) -> list[Trial]:
    return [(COMPARATIVE, self._start._replace(**values)) for values in settings]
