"""Describes the examples and marks that `add` is given, with a run's own features."""

import dataclasses
import hashlib
import itertools
from collections.abc import Mapping, Sequence

import numpy as np

from comparative_sim import names
from comparative_sim.annotations.reading import DataSpec
from comparative_sim.annotations.similarity import GENERAL
from comparative_sim.cli import pool as pools
from comparative_sim.cli import restoring
from comparative_sim.errors import InputError
from comparative_sim.features import windows
from comparative_sim.features.base import Descriptor
from comparative_sim.features.picture import Picture
from comparative_sim.index import marks
from comparative_sim.index.marks import Mark
from comparative_sim.model import add
from comparative_sim.model.add import Examples
from comparative_sim.model.model import Aspect, Model
from comparative_sim.photos import parallel
from comparative_sim.photos.regions import Dataset, Photo, PhotoSet, Region
from comparative_sim.progress import log
from comparative_sim.reports import crops
from comparative_sim.search import example_reader


def from_data(run: restoring.Run, source: DataSpec, wanted: Sequence[str]) -> dict[str, Examples]:
  """Returns a folder's crops, or for each category the regions that have its name."""
  dataset = example_reader.dataset(source, wanted)
  is_own = run.trained_on(dataset)
  index = (run.split(dataset) if is_own else dataset).index
  found = np.unique(index.names).tolist()
  rows = {}
  for name in wanted:
    is_named = np.isin(index.names, [n for n in found if names.fold(n) == names.fold(name)])
    if not is_named.any():
      raise InputError(f"{source.data} has no region named {name!r}. {names.hint(name, found)}")
    rows[name] = np.flatnonzero(is_named & ~(index.is_test & is_own))
    if not len(rows[name]):
      raise InputError(f"Every {name!r} of {source.data} is in the run's test images.")
  return {name: _examples(run.model, dataset, chosen) for name, chosen in rows.items()}


def from_marks(
  model: Model, marked: Sequence[Mark], searched: DataSpec | None
) -> tuple[Examples, list[Mark]]:
  """Returns the marked boxes, and the marks with their photographs' present paths and digests.

  `searched` is where to look, if the marks cannot point to it.
  """
  pool = searched and pools.read(model, searched)
  thumbnails: Sequence[bytes] = ()
  if isinstance(pool, pools.FeaturePool):
    features, located = _looked_up(pool, marked), list(marked)
  else:
    located = example_reader.located(marked, pool.photos if pool else ())
    regions = [(each.photo, Region("", each.box)) for each in map(example_reader.of_mark, located)]
    descriptors = restoring.descriptors(model, _trained_aspects(model))
    rows = list(parallel.imap(lambda pair: _describe(*pair, descriptors), regions))
    features = {name: np.stack([row[name] for row in rows]) for name in descriptors}
    thumbnails = crops.thumbnails(regions, crops.SAMPLE_SIZE)
  verdicts = np.array([mark.verdict for mark in marked])
  keys = [_key(mark) for mark in located]
  found = Examples(features, verdicts == marks.RIGHT, thumbnails, verdicts == marks.SIMILAR, keys)
  return found, located


def without_marks(model: Model, category: str, learned: Sequence[Mark]) -> Model:
  """Returns the model without the examples that these marks gave it."""
  learned = [
    example_reader.located([mark])[0] if mark.path and not mark.digest else mark for mark in learned
  ]
  for mark in learned:
    if not add.has(model, _key(mark)):
      log.warning(
        f"The run does not know which example came from {list(mark.box)} in {mark.image}, so it "
        "keeps that example. To overrule it, give the box another verdict."
      )
  return add.forget(model, category, [_key(mark) for mark in learned])


def _key(mark: Mark) -> str:
  parts = (names.fold(mark.category), mark.digest or mark.image, mark.box)
  return hashlib.sha256(ascii(parts).encode()).hexdigest()[:24]


def _trained_aspects(model: Model) -> list[str]:
  return [name for name, aspect in model.aspects.items() if isinstance(aspect, Aspect)]


def _examples(model: Model, dataset: Dataset, rows: np.ndarray) -> Examples:
  thumbnails: Sequence[bytes] = ()
  if isinstance(dataset, PhotoSet):  # Only these regions are described.
    everything = list(dataset.regions())
    regions = [everything[row] for row in rows]
    photos = (
      dataclasses.replace(photo, regions=tuple(region for _, region in pairs))
      for photo, pairs in itertools.groupby(regions, lambda pair: pair[0])
    )
    dataset, rows = PhotoSet("", tuple(photos)), np.arange(len(rows))
    thumbnails = crops.thumbnails(regions, crops.SAMPLE_SIZE)
  described = restoring.features(model, dataset, _trained_aspects(model))
  features = {name: np.asarray(values[rows]) for name, values in described.items()}
  return Examples(features, np.ones(len(rows), bool), thumbnails)


def _describe(
  photo: Photo, region: Region, descriptors: Mapping[str, Descriptor]
) -> dict[str, np.ndarray]:
  """A window's rows are in the cache since the search, so it is not encoded again."""
  places = np.flatnonzero((windows.propose(photo.width, photo.height) == region.box).all(1))
  with Picture.open(photo) as picture:
    return {
      name: windows.rows(picture, each)[places[0]]
      if len(places)
      else each.describe(picture, [region])[0]
      for name, each in descriptors.items()
    }


def _looked_up(pool: pools.FeaturePool, marked: Sequence[Mark]) -> dict[str, np.ndarray]:
  wanted = {mark.image for mark in marked}
  rows = {
    (each.photo.id, tuple(box)): row
    for each in pool.stream(range(len(pool)))
    if each.photo.id in wanted
    for box, row in zip(each.boxes.tolist(), each.features[GENERAL], strict=True)
  }
  if lost := [mark for mark in marked if (mark.image, mark.box) not in rows]:
    raise InputError(
      f"--data has no region {list(lost[0].box)} in {lost[0].image}. Name what was searched."
    )
  return {GENERAL: np.stack([rows[mark.image, mark.box] for mark in marked])}
