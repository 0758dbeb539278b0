"""Discounts regions that are confidently something known, such as the category's prototypes."""

from collections.abc import Collection

import numpy as np

from comparative_sim import names
from comparative_sim.learning.methods import BASELINE1, Recipe, Setting
from comparative_sim.learning.model import Known, Model
from comparative_sim.learning.sample import Sample
from comparative_sim.learning.tasks import Task
from comparative_sim.learning.training import Trainer
from comparative_sim.machine import kernels
from comparative_sim.machine.buffer import Machine
from comparative_sim.similarity.table import Likeness

DEFAULT = 0.2  # Where there is no validation to learn it from.
_MOST_NAMES = 128
_MIN_REGIONS = 8
_SETTING = Setting(regularization=0.01, A=0, B=0, C=0, example_weight=1, negative_weight=3)


def train(trainer: Trainer, sample: Sample, unseen: Collection[str] = ()) -> Known | None:
  """Trains an SVM for each of the commonest names, without the regions of the `unseen` names."""
  seen = [name for name in sample.counts if names.fold(name) not in unseen]
  common = [name for name in seen if sample.counts[name] >= _MIN_REGIONS]
  chosen = sorted(common, key=lambda name: (-sample.counts[name], name))[:_MOST_NAMES]
  if not chosen:
    return None
  rivals = ("", *seen) if unseen else ()
  todo = [Task(name, Likeness(()), sample.counts[name], rivals=rivals) for name in chosen]
  coefficients = trainer.train(todo, [Recipe(BASELINE1, _SETTING)])[:, 0]
  return Known(tuple(chosen), trainer.centers, coefficients, trainer.biases(coefficients))


def confidence(model: Model, features: np.ndarray, columns: np.ndarray) -> np.ndarray:
  """Returns how sure [N, K] it is that each region has a known name other than the category's."""
  if model.known is None:
    return np.zeros((len(features), len(columns)), np.float32)
  general, known = model.general, model.known
  machine = Machine(general.rows[known.centers], known.coefficients)
  margins = kernels.apply(general.space.kernel, machine, general.space.prepare(features))
  margins = np.pad(margins + known.biases, ((0, 0), (0, 1)))  # Below 0 there is no confidence.
  runner_up, best = np.partition(margins, -2, axis=1)[:, -2:, None].transpose(1, 0, 2)
  numbers = {names.fold(name): number for number, name in enumerate(known.names)}
  own = [numbers.get(names.fold(model.table[column].name), np.nan) for column in columns]
  return np.maximum(np.where(margins.argmax(1)[:, None] == own, runner_up, best), 0)
