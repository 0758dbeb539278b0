"""From what a person asks of `run` or `sweep` to a lesson that can be learned."""

import collections
import dataclasses
import functools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from comparative_sim import configuration
from comparative_sim.cli import unlabelled
from comparative_sim.data import reading, splits, summary
from comparative_sim.data.reading import Source
from comparative_sim.data.regions import Dataset, FeatureSet, Photo, PhotoSet
from comparative_sim.data.similarity import partition
from comparative_sim.data.similarity import reading as table_reading
from comparative_sim.data.similarity.table import Table
from comparative_sim.errors import InputError
from comparative_sim.model import fitting, sources, suggestion
from comparative_sim.model.sample import Labels
from comparative_sim.progress import log
from comparative_sim.reports import crops


@dataclasses.dataclass(frozen=True)
class Job:
  """The flags of `run`."""

  source: Source | None = None  # None: the demo.
  similar: Path | None = None  # None: a table is drafted.
  partition: Path | None = None
  unlabelled: Path | None = None
  config: configuration.Source = None
  overrides: Mapping[str, Any] = dataclasses.field(default_factory=dict)

  def settings(self, **more: Any) -> ConfigDict:
    """Returns the config. A value that is given by hand is not tuned away."""
    overrides = {**self.overrides, **more}
    if overrides.keys() & set(configuration.TUNED_KEYS):
      overrides.setdefault("tune", False)
    return configuration.get_config(
      self.config or ("dinov2" if self.source else "sift"), **overrides
    )


@dataclasses.dataclass(frozen=True)
class Prepared:
  """Checked input. Nothing slow has been done yet."""

  dataset: Dataset  # With its split.
  table: Table
  config: ConfigDict
  partition: Mapping[str, str]
  backdrop: Sequence[Photo]  # Unlabelled photographs, with some windows as nameless regions.
  notes: Sequence[str]

  @functools.cached_property
  def lesson(self) -> fitting.Lesson:
    """Describes the regions. Their features are in the order of the data set's index."""
    dataset = self.dataset
    if isinstance(dataset, PhotoSet):
      dataset = dataclasses.replace(dataset, photos=(*dataset.photos, *self.backdrop))
    index = dataset.index
    rows = np.flatnonzero(~index.is_test)
    labels = Labels(index.names[rows], index.images[rows], rows)
    if isinstance(dataset, FeatureSet):
      described = sources.from_features(dataset.features, rows, index.boxes, self.config)
      return fitting.Lesson(labels, described, self.table, self.config, self.partition)

    regions = list(dataset.regions())

    def thumbnails(kept: np.ndarray) -> list[bytes]:
      return crops.thumbnails([regions[row] for row in kept], crops.SAMPLE_SIZE)

    described = sources.from_photos(dataset.photos, self.table, self.config)
    return fitting.Lesson(labels, described, self.table, self.config, self.partition, thumbnails)


def read(source: Source) -> Dataset:
  """Reads data that must have named regions."""
  dataset = reading.read(source)
  require_regions(dataset, source)
  log.info(f"Read {summary.one_line(dataset)}.")
  return dataset


def require_regions(dataset: Dataset, source: Source) -> None:
  if isinstance(dataset, PhotoSet) and not any(photo.regions for photo in dataset.photos):
    raise InputError(
      f"{source.data} has no named regions. Give annotated images, or one folder of crops a name. "
      "Bare photographs go to `run --unlabelled` or to `rank`."
    )


def prepare(job: Job, dataset: Dataset, config: ConfigDict) -> Prepared:
  """Splits the data, and reads or drafts the table."""
  assert job.source is not None
  if job.unlabelled and not splits.has_split(dataset) and "test_fraction" not in job.overrides:
    config.test_fraction = 0.0  # A few crops are too precious to test on.
  dataset = splits.assign(dataset, config.test_fraction, config.seed)
  counts = training_counts(dataset)
  notes = []
  if job.similar:
    aliases = reading.read_aliases(job.source.aliases) if job.source.aliases else None
    table = table_reading.read(job.similar, counts, aliases)
  else:
    table, basis = suggestion.draft(counts)
    notes.append(f"The similarity table was drafted from the names alone, by {basis}.")
  fused = [name for name, aspect in config.aspects.items() if aspect.role == "fused"]
  if isinstance(dataset, FeatureSet) and (unused := [n for n in fused if n != "general"]):
    notes.append(
      f"A feature file has no pictures, so these aspects are left out: {', '.join(unused)}."
    )
  if isinstance(dataset, FeatureSet) and job.unlabelled:
    raise InputError("--unlabelled needs --data to be pictures, and it is a feature file.")
  backdrop = unlabelled.backdrop(job.unlabelled, config.seed) if job.unlabelled else ()
  trained = [name for name, count in counts.items() if count]
  fitting.check_contrast(table, [*trained, ""] if backdrop else trained)
  for note in notes:
    log.info(note)
  groups = partition.read(job.partition) if job.partition else {}
  return Prepared(dataset, table, config, groups, backdrop, notes)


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
