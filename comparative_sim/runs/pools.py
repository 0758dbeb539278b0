"""What `rank` searches: photographs or a feature file, as a stream of described boxes.

W: a photograph's boxes, D: features.
"""

import collections
import contextlib
import dataclasses
import functools
import hashlib
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from comparative_sim import progress
from comparative_sim.annotations.similarity import GENERAL
from comparative_sim.errors import InputError
from comparative_sim.features import cache, extraction, proposers, weights, windows
from comparative_sim.features.base import Descriptor
from comparative_sim.features.picture import Picture
from comparative_sim.photos import parallel
from comparative_sim.photos.regions import FeatureSet, Photo, Region
from comparative_sim.search import selection
from comparative_sim.search.hits import NO_BOX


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
  is_bare: bool  # Nothing is outlined, so boxes are proposed.
  detector: str | None = None  # It proposes them. None: fixed windows.
  strict: bool = False
  unopened: int = 0  # Files that were found to be damaged before the search.
  skipped: list[str] = dataclasses.field(default_factory=list)
  has_boxes = True

  def __len__(self) -> int:
    return len(self.photos)

  def stream(self, numbers: Iterable[int]) -> Iterator[Candidates]:
    """Describes some photographs in turn, on every core. One that is damaged is skipped."""
    with contextlib.closing(parallel.imap(self._candidates, numbers)) as described:  # type: ignore[type-var]
      yield from filter(None, described)

  def _candidates(self, number: int) -> Candidates | None:
    photo = self.photos[number]
    try:
      with Picture.open(photo) as picture:
        boxes, features = self._described(picture)
    except InputError as error:
      if self.strict or isinstance(error, weights.Unavailable):
        raise
      progress.log.warning(f"Skipped {photo.id}: {error}")
      self.skipped.append(photo.id)
      return None
    return Candidates(number, photo, boxes, features)

  def _described(self, picture: Picture) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    photo, describe = picture.photo, extraction.region_rows
    if not self.is_bare:
      boxes = np.array([region.box for region in photo.regions])
    elif self.detector:
      boxes = proposers.detected_boxes(picture, self.detector)
      regions = tuple(Region("", tuple(box)) for box in boxes.tolist())
      picture.photo = dataclasses.replace(photo, regions=regions)
    else:
      boxes, describe = windows.propose(photo.width, photo.height), windows.rows
    return boxes, {name: describe(picture, each) for name, each in self.descriptors.items()}

  @property
  def suppression(self) -> selection.Suppression:
    if not self.is_bare:
      return selection.REGIONS
    return selection.DETECTIONS if self.detector else selection.WINDOWS

  def identity(self, photo: Photo) -> Hashable:
    """Bare photographs with the same pixels are one. Outlined ones may differ in their regions."""
    if not self.is_bare:
      return photo.id
    with Picture.open(photo) as picture:
      return cache.remember(
        cache.key("pixels", picture.key(())),
        lambda: np.frombuffer(hashlib.sha256(picture.pixels.data).digest(), np.uint8),
      ).tobytes()


class FeaturePool:
  """A feature file's rows, image by image. Without boxes, each row goes by its number."""

  is_bare = False
  unopened = 0
  skipped = ()
  suppression = selection.REGIONS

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
      name, boxes = str(index.images[rows[0]]), np.array([NO_BOX])
      if index.boxes is not None:
        boxes = np.maximum(index.boxes[rows].round().astype(int), NO_BOX)
      elif self._is_shared(name):
        name = f"{name} (row {rows[0]})"
      photo = Photo(name, None, *(boxes[:, :2] + boxes[:, 2:]).max(0).tolist())
      yield Candidates(number, photo, boxes, {GENERAL: self._dataset.features[rows]})

  def identity(self, photo: Photo) -> Hashable:
    return photo.id

  def _is_shared(self, image: str) -> bool:
    return self._counts[image] > 1

  @functools.cached_property
  def _counts(self) -> collections.Counter[str]:
    return collections.Counter(self._dataset.index.images.tolist())


Pool = PhotoPool | FeaturePool
