"""Rehearses the task on training images alone, so that settings can be chosen without test data.

A third of the training images are held out. A category that occurs there is learned from the
other images several times over, with all but 0, 1, 2, 5 or 10 of its examples hidden.
"""

import collections
import dataclasses
from collections.abc import Sequence

import numpy as np
from ml_collections import ConfigDict

from comparative_sim import names
from comparative_sim.data.similarity.table import GENERAL, Category, Table
from comparative_sim.evaluation import auc
from comparative_sim.model import grouping, sample, tasks
from comparative_sim.model.sample import Labels

SHOTS = (0, 1, 2, 5, grouping.MOST_SHOTS)
MIN_CATEGORIES = 5  # As in the paper.
_HELD_OUT_PER_NAME = 8
_MOST_HELD_OUT = 4096  # Besides the regions of the categories that take part.


@dataclasses.dataclass(frozen=True)
class Validation:
  """E episodes, each a category and a number of examples, judged on R held-out regions."""

  training: Labels
  table: Table  # [E]
  shots: np.ndarray  # [E]
  held_out: Labels  # [R]
  positive: np.ndarray  # [R, E]
  name_weights: np.ndarray  # [R] under which every name counts the same
  region_weights: np.ndarray  # [R] under which every region counts the same, kept or not

  @property
  def categories(self) -> set[str]:
    """The folded names that take part."""
    return {names.fold(category.name) for category in self.table}

  def auc(self, scores: np.ndarray, episodes: Sequence[int]) -> np.ndarray:
    """Returns the balanced AUC [K, S] of `scores` [R, K, S] in some of the `episodes` [K]."""
    positive = self.positive[:, episodes].repeat(scores.shape[2], axis=1)
    areas = auc.balanced_auc(scores.reshape(positive.shape), positive, self.name_weights)
    return areas.reshape(scores.shape[1:])


def plan(labels: Labels, table: Table, config: ConfigDict) -> Validation | None:
  """Returns the episodes, or None if too few categories have examples to hold out."""
  random = np.random.default_rng([config.seed, 2])
  images, image_codes = np.unique(labels.images, return_inverse=True)
  is_held_out = (random.permutation(len(images)) % 3 == 1)[image_codes]
  training, held_out = labels.take(~is_held_out), labels.take(is_held_out)
  shown, hidden = _folded_counts(training.names), _folded_counts(held_out.names)

  episodes: list[tuple[Category, int]] = []
  for number in random.permutation(len(table)):
    category, name = table[number], names.fold(table[number].name)
    if hidden[name] and len(hidden) > 1 and _has_prototypes(category, shown):
      episodes += [(category, shots) for shots in SHOTS if shots <= shown[name]]
  if len({category.name for category, _ in episodes}) < MIN_CATEGORIES:
    return None
  categories, shots = zip(*episodes[: config.tuning.episodes], strict=True)

  wanted = np.array([names.fold(category.name) for category in categories])
  distinct, codes, counts = np.unique(held_out.names, return_inverse=True, return_counts=True)
  folded = np.array([names.fold(name) for name in distinct.tolist()])
  turns = sample.turns(held_out.names, config.seed)
  is_early = turns <= np.sort(turns)[:_MOST_HELD_OUT][-1]
  is_kept = turns < (config.test_regions_per_name or _HELD_OUT_PER_NAME)
  is_kept &= is_early | np.isin(folded, wanted)[codes]
  held_out, codes = held_out.take(is_kept), codes[is_kept]
  weights = auc.name_weights(held_out.names)
  positive = (folded[:, None] == wanted)[codes]
  return Validation(
    training, categories, np.array(shots), held_out, positive, weights, weights * counts[codes]
  )


def _folded_counts(region_names: np.ndarray) -> collections.Counter[str]:
  counts = collections.Counter(region_names.tolist())
  return collections.Counter({names.fold(name): count for name, count in counts.items()})


def _has_prototypes(category: Category, counts: collections.Counter[str]) -> bool:
  likeness = tasks.likeness(category, GENERAL)
  return likeness is not None and any(counts[names.fold(name)] for name in likeness.similar)
