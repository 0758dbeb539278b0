"""Reads what `add --examples` names: crops, annotated data, or a gallery's marks."""

import dataclasses
import itertools
from collections.abc import Mapping, Sequence

import numpy as np

from comparative_sim import names
from comparative_sim.cli import pool as pools
from comparative_sim.cli import restoring
from comparative_sim.data import reading
from comparative_sim.data.reading import Source
from comparative_sim.data.regions import Dataset, Photo, PhotoSet, Region
from comparative_sim.data.similarity.table import GENERAL
from comparative_sim.errors import InputError
from comparative_sim.features import parallel, windows
from comparative_sim.features.base import Descriptor
from comparative_sim.features.picture import Picture
from comparative_sim.model.adding import Examples
from comparative_sim.model.model import Aspect, Model
from comparative_sim.reports import crops
from comparative_sim.search.marks import Mark


def from_data(run: restoring.Run, source: Source, category: str) -> Examples:
  """Returns a folder's crops, or the regions of a data set that have the category's name."""
  dataset = reading.read(source)
  if dataset.format == "photos":
    dataset = reading.read_crops(source.data, category)
  is_own = run.trained_on(dataset)
  index = (run.split(dataset) if is_own else dataset).index
  found = np.unique(index.names).tolist()
  is_named = np.isin(index.names, [n for n in found if names.fold(n) == names.fold(category)])
  if not is_named.any():
    raise InputError(
      f"{source.data} has no region named {category!r}. {names.hint(category, found)}"
    )
  rows = np.flatnonzero(is_named & ~(index.is_test & is_own))
  if not len(rows):
    raise InputError(f"Every {category!r} of {source.data} is in the run's test images.")
  regions = None
  if isinstance(dataset, PhotoSet):
    everything = list(dataset.regions())
    regions = [everything[row] for row in rows]
    dataset, rows = _only(regions), np.arange(len(rows))
  described = restoring.features(run.model, dataset, _trained_aspects(run.model))
  features = {name: np.asarray(values[rows]) for name, values in described.items()}
  thumbnails = crops.thumbnails(regions, crops.SAMPLE_SIZE) if regions else ()
  return Examples(features, np.ones(len(rows), bool), thumbnails)


def from_marks(model: Model, marks: Sequence[Mark], source: Source | None) -> Examples:
  """Returns the marked hits. `source` is what was searched, if the marks cannot point to it."""
  is_right = np.array([mark.verdict == "right" for mark in marks])
  pool = source and pools.read(model, source)
  if isinstance(pool, pools.FeaturePool):
    return Examples(_looked_up(pool, marks), is_right)
  moved = {photo.id: photo for photo in pool.photos} if pool else {}
  regions = [(moved.get(mark.image) or _photo(mark), Region("", mark.box)) for mark in marks]
  for photo, region in regions:
    x, y, width, height = region.box
    if x + width > photo.width or y + height > photo.height:
      raise InputError(f"The marked box {list(region.box)} is outside {photo.path}. Mark it again.")
  descriptors = restoring.descriptors(model, _trained_aspects(model))
  rows = list(parallel.imap(lambda pair: _describe(*pair, descriptors), regions))
  features = {name: np.stack([row[name] for row in rows]) for name in descriptors}
  return Examples(features, is_right, crops.thumbnails(regions, crops.SAMPLE_SIZE))


def _trained_aspects(model: Model) -> list[str]:
  return [name for name, aspect in model.aspects.items() if isinstance(aspect, Aspect)]


def _only(regions: Sequence[tuple[Photo, Region]]) -> Dataset:
  photos = (
    dataclasses.replace(photo, regions=tuple(region for _, region in pairs))
    for photo, pairs in itertools.groupby(regions, lambda pair: pair[0])
  )
  return PhotoSet("", tuple(photos))


def _photo(mark: Mark) -> Photo:
  if mark.path is None or not mark.path.is_file():
    raise InputError(
      f"The marked image {mark.path or mark.image} is not to be found. Name what was searched "
      "with --data."
    )
  (photo,) = reading.read_photos(mark.path).photos
  width, height = mark.size or (photo.width, photo.height)
  return Photo(mark.image, mark.path, width, height, upright=mark.upright)


def _describe(
  photo: Photo, region: Region, descriptors: Mapping[str, Descriptor]
) -> dict[str, np.ndarray]:
  """A window's rows are in the cache since the search, so it is not encoded again."""
  picture = Picture(photo)
  places = np.flatnonzero((windows.propose(photo.width, photo.height) == region.box).all(1))
  return {
    name: windows.rows(picture, each)[places[0]]
    if len(places)
    else each.describe(picture, [region])[0]
    for name, each in descriptors.items()
  }


def _looked_up(pool: pools.FeaturePool, marks: Sequence[Mark]) -> dict[str, np.ndarray]:
  images = {mark.image for mark in marks}
  rows = {
    (each.photo.id, tuple(box)): row
    for each in pool.stream(range(len(pool)))
    if each.photo.id in images
    for box, row in zip(each.boxes.tolist(), each.features[GENERAL], strict=True)
  }
  if lost := [mark for mark in marks if (mark.image, mark.box) not in rows]:
    raise InputError(
      f"--data has no region {list(lost[0].box)} in {lost[0].image}. Name what was searched."
    )
  return {GENERAL: np.stack([rows[mark.image, mark.box] for mark in marks])}
