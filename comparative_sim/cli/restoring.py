"""Opens a trained run, and describes new data as its training data was described."""

import dataclasses
import json
from collections.abc import Collection
from pathlib import Path

import numpy as np

from comparative_sim import configuration, names
from comparative_sim.annotations import splits
from comparative_sim.annotations.reading import DataSpec
from comparative_sim.annotations.similarity import GENERAL
from comparative_sim.cli import layout, preparing
from comparative_sim.errors import InputError
from comparative_sim.features import cache, handcrafted
from comparative_sim.features.base import Descriptor
from comparative_sim.features.extraction import Rows
from comparative_sim.index import marks
from comparative_sim.index.marks import Mark
from comparative_sim.model import score
from comparative_sim.model.model import Model
from comparative_sim.photos.regions import Dataset, FeatureSet
from comparative_sim.storage import checkpoint, workdir

ORIGIN = "data.json"
_ORIGIN_VERSION = 2  # Format 1 had no class_level.
_PATHS = ("data", "test_data", "images", "aliases", "drop")


@dataclasses.dataclass(frozen=True)
class DataOrigin:
  """Where a run's data was, so that later verbs can find it and recognise it."""

  source: DataSpec
  digest: str
  synthetic: bool

  def write(self, folder: Path) -> None:
    """Paths inside `folder` are stored relative to it, so that it can be moved."""
    fields = dataclasses.asdict(self)
    for key in _PATHS:
      if fields["source"][key]:
        path, home = fields["source"][key].resolve(), folder.resolve()
        fields["source"][key] = str(path.relative_to(home) if path.is_relative_to(home) else path)
    text = json.dumps({"format_version": _ORIGIN_VERSION, **fields}, indent=2)
    (folder / ORIGIN).write_text(text + "\n", "ascii")

  @classmethod
  def read(cls, folder: Path) -> "DataOrigin | None":
    """Returns None for a model that was saved from Python."""
    path = folder / ORIGIN
    if not path.exists():
      return None
    try:
      fields = json.loads(path.read_bytes())
      version, source = fields["format_version"], fields["source"]
      if version <= _ORIGIN_VERSION:
        source |= {key: folder / source[key] for key in _PATHS if source[key]}
        source.setdefault("class_level", 1)  # The outermost folders were always the classes.
        return cls(DataSpec(**source), fields["digest"], fields["synthetic"])
    except (ValueError, KeyError, TypeError) as error:
      raise InputError(f"{path} is damaged. Delete it, and name the data with --data.") from error
    raise InputError(f"{path} has the newer format {version}. Upgrade comparative-sim.")


def digest(dataset: Dataset) -> str:
  """Returns a hash of the regions' names, images and boxes."""
  index = dataset.index
  return cache.key(index.names, index.images, index.boxes)


@dataclasses.dataclass(frozen=True)
class Run:
  """What a workdir holds."""

  model: Model
  origin: DataOrigin | None
  history: list[Mark]  # The latest judgement of each box, which may be that it was taken back.

  @property
  def marks(self) -> list[Mark]:
    return [mark for mark in self.history if mark.verdict != marks.WITHDRAWN]

  def trained_on(self, dataset: Dataset) -> bool:
    return self.origin is not None and self.origin.digest == digest(dataset)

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
    file = path / layout.MARKS
    return Run(
      model, DataOrigin.read(path), marks.read(file, withdrawn=True) if file.exists() else []
    )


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
    return preparing.describe(dataset.photos, descriptors(model, aspects))
  if len(needed := score.needed(model)) > 1:
    raise InputError(
      f"This run fuses several aspects ({', '.join(needed)}), so it needs photographs and not a "
      "feature file."
    )
  model.general.space.prepare(np.asarray(dataset.features[:1]))  # Refuses another width.
  found: dict[str, Rows] = {GENERAL: dataset.features}
  box, boxes = model.aspects.get(preparing.BOX), dataset.index.boxes
  if preparing.BOX in aspects and box and box.descriptor is None and boxes is not None:
    found[preparing.BOX] = handcrafted.from_boxes(boxes)
  return found
