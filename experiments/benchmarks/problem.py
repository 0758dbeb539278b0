"""A feature file and its similarity table, split for training, validation and testing."""

import collections
import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import comparative_sim as cs
from benchmarks import measuring
from comparative_sim.data.similarity import reading
from comparative_sim.data.similarity.table import Table
from comparative_sim.evaluation import auc
from comparative_sim.model import fitting, sources
from comparative_sim.model.sample import Labels


class Regions(NamedTuple):
  features: np.ndarray  # [N, D]
  names: np.ndarray  # [N]
  images: np.ndarray  # [N]

  def take(self, which: np.ndarray) -> "Regions":
    return Regions(*(field[which] for field in self))

  def areas(self, scores: np.ndarray, categories: Sequence[str]) -> np.ndarray:
    """Returns the balanced AUC [C] of `scores` [N, C]; NaN for a category with no region."""
    positive = self.names[:, None] == np.array(categories)
    return auc.balanced_auc(scores, positive, auc.name_weights(self.names))


@dataclasses.dataclass(frozen=True)
class Problem:
  training: Regions
  test: Regions
  similar: Path
  table: Table

  @classmethod
  def read(cls, data: Path, similar: Path) -> "Problem":
    with np.load(data) as file:
      regions = Regions(file["features"].astype(np.float32), file["names"], file["images"])
      is_test = file["split"] == "test"
    counts = collections.Counter(dict.fromkeys(regions.names.tolist(), 0))
    counts.update(regions.names[~is_test].tolist())
    table = reading.read(similar, counts)
    return cls(regions.take(~is_test), regions.take(is_test), similar, table)

  def fit(self, config: Any = None) -> cs.Model:
    return cs.fit(self.training.features, self.training.names, self.similar, config=config)

  def areas(self, model: cs.Model) -> np.ndarray:
    """Returns each category's test AUC [C]."""
    return self.test.areas(cs.score(model, self.test.features), model.categories)

  def lesson(self, base: str = "default", **overrides: Any) -> fitting.Lesson:
    """Returns the training regions as the library's tuning takes them."""
    config = cs.get_config(base, **overrides)
    features, names, images = self.training
    rows = np.arange(len(names))
    described = sources.from_features(features, rows, None, config)
    return fitting.Lesson(Labels(names, images, rows), described, self.table, config)

  @functools.cached_property
  def compiled(self) -> tuple[cs.Model, float]:
    """The default model, and the seconds of `fit` once compiled."""
    return measuring.warm(self.fit)

  @functools.cached_property
  def first_call(self) -> float:
    """The seconds of `fit` in a new process, after the imports, with the programs on disk."""
    self.fit()
    return measuring.in_new_process(first_call, self.training, self.similar)


def first_call(training: Regions, similar: Path) -> float:
  return measuring.timed(cs.fit, training.features, training.names, similar)[1]
