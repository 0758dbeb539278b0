"""From what a person asks of `run` or `sweep` to a problem that can be learned."""

import collections
import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from ml_collections import ConfigDict

from comparative_sim import configuration, names
from comparative_sim.annotations import reading, similarity, splits
from comparative_sim.annotations.reading import DataSpec
from comparative_sim.annotations.similarity import GENERAL, NAME, NEIGHBOURS, Table
from comparative_sim.cli import inspect, unlabelled
from comparative_sim.configs import FOR_DEMO, FOR_PHOTOS, default
from comparative_sim.errors import InputError
from comparative_sim.features import descriptors, handcrafted, processes
from comparative_sim.features.base import Descriptor
from comparative_sim.features.extraction import Rows
from comparative_sim.model import meaning, problem
from comparative_sim.model.model import resolve_kernel
from comparative_sim.model.problem import AspectData, TrainingData
from comparative_sim.model.sample import UNLABELLED, RegionLabels
from comparative_sim.photos.regions import Dataset, FeatureSet, Photo, PhotoSet, RegionIndex
from comparative_sim.progress import log
from comparative_sim.reports import crops

BOX = "box"  # The control that sees nothing but the region's box.
_ATTRIBUTE_WEIGHT = 0.2
_BLOCK_ROWS = 8192


@dataclasses.dataclass(frozen=True)
class Job:
  """The flags of `run`."""

  source: DataSpec | None = None  # None: the demo.
  similar: Path | None = None  # None: a table is drafted.
  partition: Path | None = None
  unlabelled: Path | None = None
  config: configuration.Source = None
  overrides: Mapping[str, Any] = dataclasses.field(default_factory=dict)
  inputs: Sequence[Path] = ()  # Every file and folder that a flag names for reading.

  def settings(self, dataset: Dataset | None = None, /, **more: Any) -> ConfigDict:
    """Returns the config. A value that is given by hand is not tuned away."""
    overrides = {**self.overrides, **more}
    if self.unlabelled and dataset and not splits.has_split(dataset):
      overrides.setdefault("test_fraction", 0.0)  # A few crops are too precious to test on.
    usual = FOR_PHOTOS if self.source else FOR_DEMO
    return configuration.with_choices(self.config or usual, overrides)


class Prepared(NamedTuple):
  dataset: Dataset  # With its split.
  problem: TrainingData  # Its features are in the order of the data set's index.
  drafted: Table | None  # The table, unless it was given.
  notes: Sequence[str]

  @property
  def features(self) -> dict[str, Rows]:
    return {name: aspect.features for name, aspect in self.problem.aspects.items()}


def read(source: DataSpec) -> Dataset:
  """Reads data that must have named regions."""
  dataset = reading.read(source)
  require_regions(dataset, source)
  log.info(f"Read {inspect.one_line(dataset)}.")
  return dataset


def require_regions(dataset: Dataset, source: DataSpec) -> None:
  if isinstance(dataset, PhotoSet) and not any(photo.regions for photo in dataset.photos):
    raise InputError(
      f"{source.data} has no named regions. Give annotated images, or one folder of crops a name. "
      "Bare photographs go to `search`, to `rank` or to `run --unlabelled`."
    )


def prepare(job: Job, dataset: Dataset, config: ConfigDict) -> Prepared:
  """Splits the data and reads or drafts the table. Once all is checked, describes the regions."""
  assert job.source is not None
  dataset = splits.assign(dataset, config.test_fraction, config.seed)
  counts = training_counts(dataset)
  notes = []
  if job.similar:
    aliases = reading.read_aliases(job.source.aliases) if job.source.aliases else None
    table = similarity.read(job.similar, counts, aliases)
  else:
    table, basis = meaning.draft(counts)
    notes.append(f"The similarity table was drafted from the names alone, by {basis}.")
  fused = [name for name, aspect in config.aspects.items() if aspect.role == "fused"]
  if isinstance(dataset, FeatureSet) and (unused := [n for n in fused if n != GENERAL]):
    notes.append(
      f"A feature file has no pictures, so these aspects are left out: {', '.join(unused)}."
    )
  if isinstance(dataset, FeatureSet) and job.unlabelled:
    raise InputError("--unlabelled needs --data to be pictures, and it is a feature file.")
  negatives = unlabelled.negatives(job.unlabelled, config.seed) if job.unlabelled else ()
  trained = {name: count for name, count in counts.items() if count}
  problem.check_contrast(table, [*trained, UNLABELLED] if negatives else trained)
  for note in notes:
    log.info(note)
  partition = similarity.read_partition(job.partition) if job.partition else {}
  drafted = None if job.similar else table

  if isinstance(dataset, FeatureSet):
    labels, aspects = _training(dataset.index), from_features(dataset, config)
    return Prepared(dataset, TrainingData(labels, aspects, table, partition), drafted, notes)

  everything = dataclasses.replace(dataset, photos=(*dataset.photos, *negatives))
  regions = list(everything.regions())

  def thumbnails(kept: np.ndarray) -> list[bytes]:
    return crops.thumbnails([regions[row] for row in kept], crops.SAMPLE_SIZE)

  aspects = from_photos(everything.photos, table, config)
  table = meaning.for_aspects(table, trained, aspects.values())
  given = TrainingData(_training(everything.index), aspects, table, partition, thumbnails)
  return Prepared(dataset, given, drafted, notes)


def training_counts(dataset: Dataset) -> dict[str, int]:
  """Returns every name of the data, with its number of training regions."""
  index = dataset.index
  counts = collections.Counter(index.names[~index.is_test].tolist())
  if not counts:
    raise InputError(
      "All of the data is in its test split. Give training data, or train on all of it with "
      "--config.test_fraction=0."
    )
  return {name: counts[name] for name in np.unique(index.names).tolist()}


def from_features(dataset: FeatureSet, config: ConfigDict) -> dict[str, AspectData]:
  """Makes the file's features the only fused aspect. Its training rows decide the kernel."""
  training = np.flatnonzero(~dataset.index.is_test)
  parts = np.array_split(training, -(-len(training) // _BLOCK_ROWS))
  lowest = min(dataset.features[part].min() for part in parts)
  kernel = resolve_kernel(config.aspects.general.kernel or config.kernel, lowest)
  aspects = {GENERAL: AspectData(dataset.features, kernel)}
  if dataset.index.boxes is not None and BOX in config.aspects:
    aspects[BOX] = AspectData(
      handcrafted.from_boxes(dataset.index.boxes), "intersection", "control"
    )
  return aspects


def from_photos(photos: Sequence[Photo], table: Table, config: ConfigDict) -> dict[str, AspectData]:
  """Describes every region. Codebooks are learned from the photographs that are not for testing."""
  declared = declared_aspects(table, config)
  # Without the unlabelled ones, a codebook stays as it was, and `rank`'s cached rows still serve.
  labelled = (photo for photo in photos if all(r.name != UNLABELLED for r in photo.regions))
  training = [photo for photo in labelled if photo.split != "test"]
  made: dict[str, Descriptor] = {}
  for name, aspect in declared.items():
    if name != GENERAL and aspect.descriptor == GENERAL:
      made[name] = made[GENERAL]
    else:
      own = descriptors.create(aspect.descriptor, aspect.settings.to_dict(), training, config.seed)
      made[name] = processes.agreed(own)
  features = describe(photos, made)
  return {
    name: AspectData(
      features=features[name],
      kernel=aspect.kernel or config.kernel,
      role=aspect.role,
      table_aspect=names.fold(aspect.rows or name),
      weight=aspect.weight,
      descriptor=made[name],
    )
    for name, aspect in declared.items()
  }


def describe(photos: Sequence[Photo], by_aspect: Mapping[str, Descriptor]) -> dict[str, Rows]:
  """Returns each aspect's features [N, D]. Aspects that have one descriptor share an array."""
  distinct = {descriptor.fingerprint: descriptor for descriptor in by_aspect.values()}
  features = processes.describe(photos, distinct)
  return {name: features[descriptor.fingerprint] for name, descriptor in by_aspect.items()}


def declared_aspects(table: Table, config: ConfigDict) -> dict[str, ConfigDict]:
  """Returns the config's aspects that the table has rows for, then the table's attributes."""
  in_table = dict.fromkeys(aspect for category in table for aspect in category.aspects)
  rows = {name: names.fold(aspect.rows or name) for name, aspect in config.aspects.items()}
  declared = {GENERAL: config.aspects.general}
  for name, aspect in config.aspects.items():
    if rows[name] in (*in_table, GENERAL, NAME, NEIGHBOURS):
      declared[name] = aspect
    elif aspect.role == "fused":
      log.info(f"No row of the table has {rows[name]!r} in its column `aspect`: that is left out.")
    else:  # It only informs, so the general rows will do.
      declared[name] = ConfigDict({**aspect.to_dict(), "rows": GENERAL})
  undeclared = [name for name in in_table if name not in (*rows, *rows.values(), NAME, "final")]
  if config.attributes and undeclared:
    log.info(
      f"Taken as attributes, since the config does not declare them: {', '.join(undeclared)}."
    )
    kernel = config.aspects.general.kernel
    attribute = default.aspect(GENERAL, kernel=kernel, role="attribute", weight=_ATTRIBUTE_WEIGHT)
    declared |= dict.fromkeys(undeclared, attribute)
  return declared


def _training(index: RegionIndex) -> RegionLabels:
  rows = np.flatnonzero(~index.is_test)
  return RegionLabels(index.names[rows], index.images[rows], rows)
