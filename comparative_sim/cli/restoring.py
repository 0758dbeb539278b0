"""Opens a trained run, and describes new data as its training data was described."""

import dataclasses
from collections.abc import Collection
from pathlib import Path

import numpy as np

from comparative_sim import configuration, names
from comparative_sim.cli import layout, record
from comparative_sim.data import splits
from comparative_sim.data.regions import Dataset, FeatureSet
from comparative_sim.data.similarity.table import GENERAL
from comparative_sim.errors import InputError
from comparative_sim.features import geometry
from comparative_sim.features.base import Descriptor
from comparative_sim.features.extraction import Rows
from comparative_sim.model import scoring, sources
from comparative_sim.model.model import Model
from comparative_sim.search import marks
from comparative_sim.search.marks import Mark
from comparative_sim.storage import checkpoint, workdir


@dataclasses.dataclass(frozen=True)
class Run:
  """What a workdir holds."""

  model: Model
  record: record.Record | None
  marks: list[Mark]

  def trained_on(self, dataset: Dataset) -> bool:
    return self.record is not None and self.record.digest == record.digest(dataset)

  def split(self, dataset: Dataset) -> Dataset:
    """Returns the run's own data as the run split it. Other data without a split is all tested."""
    if self.trained_on(dataset):
      return splits.assign(dataset, self.model.config.test_fraction, self.model.config.seed)
    return dataset if dataset.index.is_test.any() else splits.all_test(dataset)


def restore(path: Path, config: configuration.Source = None) -> Run:
  """Reads a workdir. `config` serves only to supply a kernel function, which is never stored."""
  settings = configuration.get_config(config)
  kernels = [settings.kernel, *(aspect.kernel for aspect in settings.aspects.values())]
  with workdir.reading(path):
    model = checkpoint.load(path, next(filter(callable, kernels), None))
    marked = marks.read(path / layout.MARKS) if (path / layout.MARKS).exists() else []
    return Run(model, record.read(path), marked)


def column(model: Model, category: str) -> int:
  """Returns the category's place in the model."""
  folded = [names.fold(name) for name in model.categories]
  if names.fold(category) not in folded:
    hint = names.hint(category, model.categories)
    raise InputError(f"The run has no category {category!r}. {hint} `add` teaches it a new one.")
  return folded.index(names.fold(category))


def descriptors(model: Model, aspects: Collection[str]) -> dict[str, Descriptor]:
  """Returns the descriptors of some aspects."""
  found = {name: found for name in aspects if (found := model.aspects[name].descriptor)}
  if len(found) < len(aspects):
    raise InputError(
      "This run was trained on a feature file, so it cannot describe photographs. Give it a "
      "feature file of the same kind, or train a run on photographs."
    )
  return found


def features(model: Model, dataset: Dataset, aspects: Collection[str]) -> dict[str, Rows]:
  """Returns the features [N, D] of those `aspects` that the data can supply."""
  if not isinstance(dataset, FeatureSet):
    return sources.describe(dataset.photos, descriptors(model, aspects))
  if len(needed := scoring.needed(model)) > 1:
    raise InputError(
      f"This run fuses several aspects ({', '.join(needed)}), so it needs photographs and not a "
      "feature file."
    )
  model.general.space.prepare(np.asarray(dataset.features[:1]))  # Refuses another width.
  found: dict[str, Rows] = {GENERAL: dataset.features}
  box, boxes = model.aspects.get(sources.BOX), dataset.index.boxes
  if sources.BOX in aspects and box and box.descriptor is None and boxes is not None:
    found[sources.BOX] = geometry.from_boxes(boxes)
  return found
