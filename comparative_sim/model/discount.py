"""Discounts regions that are confidently something known, such as the category's prototypes."""

from collections.abc import Collection, Sequence

import numpy as np

from comparative_sim import names
from comparative_sim.data.similarity.table import Likeness
from comparative_sim.model.methods import BASELINE1, Recipe, Setting
from comparative_sim.model.model import Known
from comparative_sim.model.sample import Sample
from comparative_sim.model.tasks import Task
from comparative_sim.model.training import Trainer

DEFAULT = 0.2  # Where there is no validation to learn it from.
_MOST_NAMES = 128
_MIN_REGIONS = 8
_CENTER_STEP = 64  # So that few shapes are ever compiled.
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


def stacked(
  known: Known, centers: np.ndarray, coefficients: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
  """Puts the V known machines under others [J, B], since they have nearly all centres in common.

  One pass of the kernel then scores both. Returns the centres [B'] and coefficients [J + V, B'].
  """
  shared, places = np.unique(np.concatenate([centers, known.centers]), return_inverse=True)
  shared = np.pad(shared, (0, -len(shared) % _CENTER_STEP), "edge")
  both = np.zeros((len(shared), len(coefficients) + len(known.names)), np.float32)
  np.add.at(both[:, : len(coefficients)], places[: len(centers)], coefficients.T)
  np.add.at(both[:, len(coefficients) :], places[len(centers) :], known.coefficients.T)
  return shared, both.T


def confidence(known: Known, responses: np.ndarray, categories: Sequence[str]) -> np.ndarray:
  """Returns how sure [N, K] it is that each region has a known name other than the category's.

  `responses` [N, V] are those of the known machines.
  """
  margins = np.pad(responses + known.biases, ((0, 0), (0, 1)))  # Below 0 there is no confidence.
  runner_up, best = np.partition(margins, -2, axis=1)[:, -2:, None].transpose(1, 0, 2)
  numbers = {names.fold(name): number for number, name in enumerate(known.names)}
  own = [numbers.get(names.fold(category), np.nan) for category in categories]
  return np.maximum(np.where(margins.argmax(1)[:, None] == own, runner_up, best), 0)
