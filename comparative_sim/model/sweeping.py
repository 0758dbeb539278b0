"""Many settings of the objective at once, vmapped over settings and categories.

The settings share one sample, one kernel matrix and each category's minibatches.
Axis letters: S settings, C categories, R regions, B centres.
"""

from collections.abc import Sequence

import numpy as np

from comparative_sim import names
from comparative_sim.data.similarity.table import GENERAL
from comparative_sim.evaluation import auc
from comparative_sim.model import aspects, fitting, tasks, tuning
from comparative_sim.model.fitting import Lesson
from comparative_sim.model.methods import COMPARATIVE, Recipe, Setting
from comparative_sim.model.old import kernels
from comparative_sim.model.old.buffer import Machine
from comparative_sim.model.sample import Labels
from comparative_sim.model.validation import Validation

_BYTES_PER_SCORE = 8  # A score, and what measuring it takes.


class Sweep:
  """The comparative method on a lesson's general aspect."""

  def __init__(self, lesson: Lesson):
    self._lesson = lesson
    self._features = lesson.sources[GENERAL].features
    kept, rows = fitting.draw(lesson)
    self._aspect = aspects.untrained(lesson.sources[GENERAL], rows, lesson.config)
    self._trainer = fitting.trainer_for(self._aspect, kept, lesson.config, None)
    counts = {names.fold(name): count for name, count in kept.counts.items()}
    self.examples = np.array([counts.get(names.fold(c.name), 0) for c in lesson.table])
    todo = aspects.tasks_of(self._aspect, lesson.table, self.examples, hide=False)
    self._tasks = [tasks.partitioned(task, lesson.partition) for task in todo.values()]

  def chunk_size(self, plan: Validation) -> int:
    """Returns how many settings' coefficients and validation scores fit in `memory_mb`."""
    machines = max(len(self._tasks), len(plan.table))
    cells = machines * len(self._trainer.centers) + plan.positive.size
    return max(1, int(self._lesson.config.memory_mb * 2**20 / 2 / (_BYTES_PER_SCORE * cells)))

  def train(self, settings: Sequence[Setting]) -> Machine:
    """Returns machines with coefficients [C, S, B]."""
    coefficients = self._trainer.train(self._tasks, _recipes(settings))
    return Machine(self._aspect.rows[self._trainer.centers], coefficients)

  def validation_auc(self, settings: Sequence[Setting], plan: Validation) -> np.ndarray:
    """Returns the mean AUC [S] over episodes on held-out training images."""
    aspect, trainer, episodes = fitting.trials(self._lesson, plan, GENERAL)
    held_out = self._features[plan.held_out.rows]
    return tuning.trial_auc(aspect, trainer, episodes, _recipes(settings), plan, held_out).mean(0)

  def test_auc(self, machine: Machine, test: Labels) -> np.ndarray:
    """Returns the balanced AUC [C, S]; NaN for a category without test regions."""
    count, width = machine.coefficients.shape[:2]
    areas = np.full((count, width), np.nan)
    if not len(test.rows):
      return areas
    rows, weights = (
      self._aspect.space.prepare(self._features[test.rows]),
      auc.name_weights(test.names),
    )
    budget = self._lesson.config.memory_mb * 2**20 / 2
    step = max(1, int(budget / (_BYTES_PER_SCORE * len(rows) * width)))
    for start in range(0, count, step):
      part = slice(start, start + step)
      some = machine._replace(coefficients=machine.coefficients[part])
      scores = kernels.apply(self._aspect.space.kernel, some, rows).reshape(len(rows), -1)
      positive = test.names[:, None] == np.array([task.name for task in self._tasks[part]])
      areas[part] = auc.balanced_auc(scores, positive.repeat(width, 1), weights).reshape(-1, width)
    return areas


def _recipes(settings: Sequence[Setting]) -> list[Recipe]:
  return [Recipe(COMPARATIVE, setting) for setting in settings]
