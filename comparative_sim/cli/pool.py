"""The things among which a search looks: windows, outlined regions, or a feature file's rows."""

import collections
import dataclasses
import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from comparative_sim import names
from comparative_sim.cli import restoring
from comparative_sim.data import images, reading
from comparative_sim.data.reading import Source
from comparative_sim.data.regions import FeatureSet, Photo
from comparative_sim.data.similarity.table import GENERAL
from comparative_sim.errors import InputError
from comparative_sim.features import extraction, parallel, weights, windows
from comparative_sim.features.base import Descriptor
from comparative_sim.features.picture import Picture
from comparative_sim.model import scoring
from comparative_sim.model.model import Model
from comparative_sim.progress import log
from comparative_sim.reports import hits


class Candidates(NamedTuple):
  """The W candidates of one photograph."""

  number: int  # The photograph's, in its pool.
  photo: Photo
  boxes: np.ndarray  # [W, 4]
  features: Mapping[str, np.ndarray]  # [W, D] by aspect; none that is costly


@dataclasses.dataclass(frozen=True)
class PhotoPool:
  photos: Sequence[Photo]
  descriptors: Mapping[str, Descriptor]
  is_bare: bool  # Windows are searched, since nothing is outlined.
  strict: bool = False
  unopened: int = 0  # Files that were found to be damaged before the search.
  skipped: list[str] = dataclasses.field(default_factory=list)
  has_boxes = True

  def __len__(self) -> int:
    return len(self.photos)

  def stream(self, numbers: Iterable[int]) -> Iterator[Candidates]:
    """Describes some photographs in turn, on every core. One that is damaged is skipped."""
    return filter(None, parallel.imap(self._candidates, numbers))

  def _candidates(self, number: int) -> Candidates | None:
    photo = self.photos[number]
    picture, describe = Picture(photo), windows.rows if self.is_bare else extraction.region_rows
    try:
      features = {name: describe(picture, each) for name, each in self.descriptors.items()}
    except InputError as error:
      if self.strict or isinstance(error, weights.Unavailable):
        raise
      log.warning(f"Skipped {photo.id}: {error}")
      self.skipped.append(photo.id)
      return None
    outlined = np.array([region.box for region in photo.regions])
    boxes = windows.propose(photo.width, photo.height) if self.is_bare else outlined
    return Candidates(number, photo, boxes, features)


class FeaturePool:
  """A feature file's rows, image by image. Without boxes, each row goes by its number."""

  is_bare = False
  unopened = 0
  skipped = ()

  def __init__(self, dataset: FeatureSet):
    self._dataset, self.has_boxes = dataset, dataset.index.boxes is not None
    images = dataset.index.images if self.has_boxes else np.arange(len(dataset.features))
    self._order = np.argsort(images, kind="stable")
    self._starts = np.append(np.unique(images[self._order], return_index=True)[1], len(images))

  def __len__(self) -> int:
    return len(self._starts) - 1

  def stream(self, numbers: Iterable[int]) -> Iterator[Candidates]:
    index = self._dataset.index
    for number in numbers:
      rows = self._order[self._starts[number] : self._starts[number + 1]]
      name, boxes = str(index.images[rows[0]]), np.array([hits.NO_BOX])
      if index.boxes is not None:
        boxes = np.maximum(index.boxes[rows].round().astype(int), hits.NO_BOX)
      elif self._is_shared(name):
        name = f"{name} (row {rows[0]})"
      photo = Photo(name, None, *(boxes[:, :2] + boxes[:, 2:]).max(0).tolist())
      yield Candidates(number, photo, boxes, {GENERAL: self._dataset.features[rows]})

  def _is_shared(self, image: str) -> bool:
    return self._counts[image] > 1

  @functools.cached_property
  def _counts(self) -> collections.Counter[str]:
    return collections.Counter(self._dataset.index.images.tolist())


Pool = PhotoPool | FeaturePool


def read(model: Model, source: Source) -> Pool:
  """Returns the pool at `source`. No image is decoded yet."""
  dataset = reading.read(source, need_images=False)
  if isinstance(dataset, FeatureSet):
    restoring.features(model, dataset, [GENERAL])  # Refuses features that the model cannot take.
    return FeaturePool(dataset)
  needed = restoring.descriptors(model, scoring.needed(model))
  quick = {name: descriptor for name, descriptor in needed.items() if not descriptor.costly}
  found = {names.fold(region.name) for _, region in dataset.regions()}
  known = {names.fold(name) for name in (*model.sample.counts, *model.categories)}
  # Folders such as "2024" and "holiday" only look like classes.
  is_bare = not found or (dataset.format == "folders" and not source.format and not found & known)
  if is_bare and found:
    dataset = reading.read_photos(source.data)
  photos = [photo for photo in dataset.photos if is_bare or photo.regions]
  unopened = sum(Path(item).suffix.lower() in images.SUFFIXES for item, _ in dataset.skipped)
  return PhotoPool(photos, quick, is_bare, source.strict, unopened)
