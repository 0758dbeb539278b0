"""A feature file and its similarity table, split for training, validation and testing."""

import collections
import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

import comparative_sim as cs
from benchmarks import measuring
from comparative_sim.annotations import similarity
from comparative_sim.annotations.similarity import GENERAL, Table
from comparative_sim.evaluation import metrics
from comparative_sim.model import problem, tune
from comparative_sim.model.sample import RegionLabels


class Regions(NamedTuple):
  features: np.ndarray  # [N, D]
  names: np.ndarray  # [N]
  images: np.ndarray  # [N]

  def take(self, which: np.ndarray) -> "Regions":
    return Regions(*(field[which] for field in self))

  def areas(self, scores: np.ndarray, categories: Sequence[str]) -> np.ndarray:
    """Returns the balanced AUC [C] of `scores` [N, C]; NaN for a category with no region."""
    positive = self.names[:, None] == np.array(categories)
    return metrics.balanced_auc(scores, positive, metrics.name_weights(self.names))


@dataclasses.dataclass(frozen=True)
class Problem:
  training: Regions
  test: Regions
  similar: Path
  table: Table
  kernel: str = "auto"  # Of `given`.

  @classmethod
  def read(cls, data: Path, similar: Path) -> "Problem":
    with np.load(data) as file:
      regions = Regions(file["features"].astype(np.float32), file["names"], file["images"])
      is_test = file["split"] == "test"
    counts = collections.Counter(dict.fromkeys(regions.names.tolist(), 0))
    counts.update(regions.names[~is_test].tolist())
    table = similarity.read(similar, counts)
    return cls(regions.take(~is_test), regions.take(is_test), similar, table)

  def fit(self, config: Any = None) -> cs.Model:
    features, names, images = self.training
    return cs.fit(features, names, self.similar, images=images, config=config)

  def areas(self, model: cs.Model) -> np.ndarray:
    """Returns each category's test AUC [C]."""
    return self.test.areas(cs.score(model, self.test.features), model.categories)

  @property
  def given(self) -> problem.TrainingData:
    """The training regions as the library's tuning takes them."""
    features, names, images = self.training
    labels = RegionLabels(names, images, np.arange(len(names)))
    return problem.TrainingData(
      labels, {GENERAL: problem.AspectData(features, self.kernel)}, self.table
    )

  def validation(self, episodes: int, seed: int = 0) -> tune.Validation:
    plan = tune.validation(self.given, episodes, None, seed)
    if plan is None:
      raise cs.InputError("Too few categories have examples to validate on.")
    return plan

  @functools.cached_property
  def compiled(self) -> tuple[cs.Model, float]:
    """The default model, and the seconds of `fit` once compiled."""
    return measuring.warm(self.fit)

  @functools.cached_property
  def first_call(self) -> float:
    """The seconds of the first `fit` in a new process, after the imports. It compiles."""
    return measuring.in_new_process(first_call, self.training, self.similar)


def first_call(training: Regions, similar: Path) -> float:
  jax.config.update("jax_enable_compilation_cache", False)
  return measuring.timed(cs.fit, training.features, training.names, similar)[1]
