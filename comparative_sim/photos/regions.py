"""What every reader returns: photographs with named regions, or regions already described."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

import numpy as np

Box = tuple[int, int, int, int]  # x, y, width, height in whole pixels, inside the image
Split = Literal["train", "test"]


class Outline(Protocol):
  """A compact description of a region's shape. Its repr is stable and identifies the shape."""

  def draw(self, box: Box) -> np.ndarray:
    """Returns the region's boolean mask [height, width] within `box`."""
    ...


@dataclasses.dataclass(frozen=True, slots=True)
class Region:
  """One named object in a photograph."""

  name: str
  box: Box
  outline: Outline | None = None  # None: the region fills its box.
  whole_image: bool = False  # A label of the photograph, which does not say where the object is.

  def mask(self) -> np.ndarray:
    """Returns the boolean mask [height, width] within the box. It is never empty."""
    if self.outline is None:
      return np.ones((self.box[3], self.box[2]), bool)
    return self.outline.draw(self.box)

  def area(self) -> int:
    """Returns the number of pixels in the mask."""
    return self.box[2] * self.box[3] if self.outline is None else int(self.mask().sum())


@dataclasses.dataclass(frozen=True, slots=True)
class Photo:
  """One image and its regions. `images.load` gives its pixels."""

  id: str  # The `image` of every table. Unique in its data set, but the frames of a clip share it.
  path: Path | None  # None: the image file was not found.
  width: int
  height: int
  regions: tuple[Region, ...] = ()
  split: Split | None = None
  upright: bool = True  # False: the regions were drawn with the EXIF orientation ignored.
  belongs_in: str = ""  # The folder of an image that was not found, if that can be told.
  sidecar: bool = True  # False: they were drawn with the file's own orientation, not its sidecar's.
  frame: int | None = None  # Its number from 0, if the file is a clip.
  frame_rate: float | None = None  # That clip's frames a second.

  @property
  def title(self) -> str:
    """What a page calls it."""
    return self.id if self.frame is None else f"{self.id}, frame {self.frame}"


@dataclasses.dataclass(frozen=True, slots=True)
class Skipped:
  """Something that a reader left out."""

  item: str  # The file, and the place in it.
  reason: str
  count: int = 1  # How many things it stands for, such as all small components.


class RegionIndex(NamedTuple):
  """One row a region, in the order of the features. N: regions."""

  names: np.ndarray  # [N] Unicode
  images: np.ndarray  # [N] Unicode
  is_test: np.ndarray  # [N] bool
  boxes: np.ndarray | None  # [N, 4]; a feature file may have none


@dataclasses.dataclass(frozen=True)
class PhotoSet:
  """Annotated photographs."""

  format: str
  photos: tuple[Photo, ...]
  skipped: tuple[Skipped, ...] = ()

  def regions(self) -> Iterator[tuple[Photo, Region]]:
    """Yields every region with its photograph, in the order of `index`."""
    return ((photo, region) for photo in self.photos for region in photo.regions)

  @property
  def index(self) -> RegionIndex:
    return RegionIndex(
      names=np.array([region.name for _, region in self.regions()], str),
      images=np.array([photo.id for photo, _ in self.regions()], str),
      is_test=np.array([photo.split == "test" for photo, _ in self.regions()], bool),
      boxes=np.array([region.box for _, region in self.regions()], int).reshape(-1, 4),
    )


@dataclasses.dataclass(frozen=True)
class FeatureSet:
  """Regions that come with their features, and without pictures."""

  format: str
  features: np.ndarray  # [N, D], possibly memory-mapped
  index: RegionIndex
  has_split: bool  # False: the file gave no split, and `index.is_test` is all False.
  skipped: tuple[Skipped, ...] = ()
  columns: tuple[str, ...] = ()  # [D] the features' titles, if the file has any


Dataset = PhotoSet | FeatureSet
