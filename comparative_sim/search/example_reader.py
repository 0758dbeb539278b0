"""Reads whatever `--examples` or `examples=` may be as plain records. No network takes part."""

import collections
import dataclasses
import functools
import io
import itertools
import os
import zlib
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple, TypeAlias

from PIL import Image

from comparative_sim import names
from comparative_sim.annotations import reading
from comparative_sim.annotations.reading import DataSpec
from comparative_sim.errors import InputError
from comparative_sim.index import marks, whereabouts
from comparative_sim.index.marks import Mark
from comparative_sim.photos import images, videos
from comparative_sim.photos.regions import Box, Dataset, FeatureSet, Photo, Region
from comparative_sim.progress import log

PictureLike: TypeAlias = (
  Image.Image | bytes | str | os.PathLike
)  # Bytes are an image file's content.
Source: TypeAlias = DataSpec | PictureLike | Iterable[PictureLike]

_IN_MEMORY = "The picture"


class Example(NamedTuple):
  """A box of a picture, and what a person says of it."""

  name: str
  photo: Photo  # Without regions. Its width and height are the frame of the box.
  box: Box
  verdict: str = marks.RIGHT
  content: bytes | None = None  # The image file, if it is held in memory and so has no path.

  @property
  def is_crop(self) -> bool:
    """Whether the thing fills the picture."""
    return self.box == (0, 0, self.photo.width, self.photo.height)

  def picture(self, at_least: tuple[int, int]) -> Image.Image:
    """Returns the whole picture in RGB, turned as the box was drawn, at any size that will do."""
    if self.photo.frame is not None or not (self.photo.upright and self.photo.sidecar):
      return Image.fromarray(images.load(self.photo))
    return images.load_reduced(self.photo.path or Path(_IN_MEMORY), at_least, self.content)[0]


def read(
  source: Source | None,
  categories: Sequence[str],
  others: Iterable[str] = (),
  *,
  most: int | None = None,
  most_of_others: int | None = None,
) -> list[Example]:
  """Returns the examples of some names, each under the spelling that was asked for.

  Args:
    source: a folder of crops, one with a subfolder for each name, annotated data, or a marks
      file; or else one or more crops. Of data with a split, only the training side is read.
    categories: the names that are searched. Crops without a name need there to be only one.
    others: names that the categories are like or unlike.
    most: how many of each category are kept. The choice does not depend on the other names.
    most_of_others: how many of each other name are kept.
  """
  if source is None:
    return []
  limits = dict.fromkeys(map(names.fold, others := list(others)), most_of_others)
  limits |= dict.fromkeys(map(names.fold, categories), most)
  if not isinstance(source, DataSpec | str | os.PathLike):
    crops = (
      [source] if isinstance(source, PictureLike) or not isinstance(source, Iterable) else source
    )
    return [of_crop(_only(categories, "The list of examples"), crop) for crop in crops]

  spec = source if isinstance(source, DataSpec) else DataSpec(Path(source))
  marked = marks_in(spec.data)
  found = list(map(of_mark, located([m for m in marked if names.fold(m.category) in limits])))
  found = found if marked else _annotated(spec, categories)
  known = {example.name for example in found} | {mark.category for mark in marked}
  spelling = {names.fold(name): name for name in (*others, *categories)}
  kept: dict[str, list[Example]] = collections.defaultdict(list)
  for example in sorted(found, key=lambda each: zlib.crc32(os.fsencode(each.photo.id))):
    if (name := names.fold(example.name)) in limits and len(kept[name]) != limits[name]:
      kept[name].append(example._replace(name=spelling[name]))
  if not any(kept.values()):
    raise InputError(
      f"{spec.data} has no training picture of {categories[0]!r}, or of anything that it is like. "
      f"{names.hint(categories[0], known)}"
    )
  return list(itertools.chain(*kept.values()))


def marks_in(path: Path, *, withdrawn: bool = False) -> list[Mark]:
  """Returns the marks in a marks file, and none for any other file or folder."""
  if not path.exists():
    raise InputError(f"There is no file or folder at {path}. Check the path of the examples.")
  return marks.read(path, withdrawn=withdrawn) if marks.is_marks_file(path) else []


def dataset(spec: DataSpec, categories: Sequence[str], *, need_images: bool = True) -> Dataset:
  """Returns annotated data as it is, and bare pictures as crops of the one category."""
  found = reading.read(spec, need_images=need_images)
  if found.format != "photos":
    return found
  return reading.read_crops(spec.data, _only(categories, str(spec.data)))


def of_crop(name: str, crop: PictureLike) -> Example:
  """Returns a whole picture as an example."""
  path, content = None, None
  if isinstance(crop, Image.Image):
    # Saved without loss, it is then read exactly as a file would be.
    crop.convert("RGBA").save(file := io.BytesIO(), "PNG", compress_level=1, exif=crop.getexif())
    content = file.getvalue()
  elif isinstance(crop, bytes):
    content = crop
  elif isinstance(crop, str | os.PathLike):
    if not (path := Path(crop)).is_file():
      raise InputError(f"There is no file {crop}. Check the path.")
  else:
    raise InputError(f"An example is a PIL image or a path; got a {type(crop).__name__}.")
  _, size = images.load_reduced(path or Path(_IN_MEMORY), (1, 1), content)
  photo = Photo(str(path or _IN_MEMORY), path, *size)
  return Example(name, photo, (0, 0, *size), content=content)


def of_mark(mark: Mark) -> Example:
  """Returns a mark that has been `located` as an example."""
  assert mark.path
  is_clip = mark.frame is not None
  upright = videos.read(mark.path).size if is_clip else images.header(mark.path).upright_size
  width, height = mark.size or upright
  if mark.box[0] + mark.box[2] > width or mark.box[1] + mark.box[3] > height:
    raise InputError(f"The marked box {list(mark.box)} is outside {mark.path}. Mark it again.")
  # A frame that lies across the upright picture was drawn without the turn in its sidecar.
  lies_across = (width > height) != (upright[0] > upright[1])
  photo = Photo(mark.image, mark.path, width, height, upright=mark.upright, sidecar=not lies_across)
  photo = dataclasses.replace(photo, frame=mark.frame)
  return Example(mark.category, photo, mark.box, mark.verdict)


def located(marked: Iterable[Mark], photos: Collection[Photo] = ()) -> list[Mark]:
  """Returns each mark on the file that has its content: its own, or else one of `photos`."""
  digest = functools.cache(marks.digest)
  return [_located(mark, photos, digest) for mark in marked]


def _only(categories: Sequence[str], holder: str) -> str:
  if len(categories) != 1:
    raise InputError(
      f"{holder} does not say which crop shows what. Put each category's crops in a folder of its "
      "name, or take one category at a time."
    )
  return categories[0]


def _annotated(spec: DataSpec, categories: Sequence[str]) -> list[Example]:
  found = dataset(spec, categories, need_images=False)
  if isinstance(found, FeatureSet):
    raise InputError(f"{spec.data} is a feature file. A search needs pictures as its examples.")

  def example(photo: Photo, region: Region) -> Example:
    return Example(region.name, dataclasses.replace(photo, regions=()), region.box)

  return [example(*pair) for pair in found.regions() if pair[0].split != "test" and pair[0].path]


def _located(mark: Mark, photos: Collection[Photo], digest: Callable[..., str]) -> Mark:
  place = mark.path or whereabouts.find(mark.digest)
  own = [place] if place and place.is_file() else []
  namesakes = [photo.path for photo in photos if photo.path and mark.is_on(photo, None)]
  if mark.digest:
    paths = itertools.chain(
      own, namesakes, (p.path for p in photos if p.path and mark.frame is None)
    )
    path = next((path for path in paths if digest(path, mark.frame) == mark.digest), None)
  else:
    path = next(iter(own + namesakes), None)
    if path and not own:
      log.warning(f"{path} is taken for {mark.image} by its name and size: its mark has no digest.")
  if path:
    return dataclasses.replace(mark, path=path.absolute(), digest=digest(path, mark.frame))
  if others := own + namesakes:
    raise InputError(
      f"{others[0]} is not the photograph that was marked as {mark.image}: its content differs. "
      "Name the folder that has the original with --data."
    )
  raise InputError(
    f"The marked image {mark.path or mark.image} is not to be found. Name what was searched "
    "with --data."
  )
