"""Training and test images: a data set's own split, or a seeded one.

An image's regions always stay together. A subset is "train", "val" or "test", as the data set's
folders, files or lists name it.
"""

import contextlib
import dataclasses
import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable
from pathlib import Path

import numpy as np

from comparative_sim import names
from comparative_sim.annotations import sheets
from comparative_sim.errors import InputError
from comparative_sim.photos import files, images
from comparative_sim.photos.regions import Dataset, FeatureSet, Photo
from comparative_sim.progress import log

_WORD = r"(?:(?P<train>train(?:ing|val)?)|(?P<val>val(?:id(?:ation)?)?)|(?P<test>test(?:ing)?))"
_EXTRA = r"(?:set|data|list|images?|imgs?|labels?|masks?|annot(?:ation)?s?|xmls?|jsons?|autosplit)"
_FOLDER = re.compile(rf"(?:{_EXTRA}[-_ ]?)?{_WORD}[-_ ]?(?:\d*|{_EXTRA})", re.IGNORECASE)
_IN_NAME = re.compile(rf"(?<![a-z]){_WORD}(?:set|data)?(?![a-z])", re.IGNORECASE)


def assign(dataset: Dataset, test_fraction: float, seed: int) -> Dataset:
  """Returns the data set with its own split, or else a seeded one. A fraction of 0 tests nothing.

  The seeded split depends only on the images' names, without their suffixes.
  """
  if not 0 <= test_fraction < 1:
    raise InputError(f"test_fraction is {test_fraction}. It must be at least 0 and less than 1.")
  if test_fraction == 0:
    return _with_test_images(dataset, set())
  if not has_split(dataset):
    contents = _contents(dataset)
    count = max(1, round(test_fraction * len(contents)))
    dataset = _with_test_images(dataset, _draw(contents, min(count, len(contents) - 1), seed))
  if found := copies(dataset):
    test, train = next(iter(found.items()))
    log.warning(
      f"{names.counted(len(found), 'test image')} {'is' if len(found) == 1 else 'are'} byte for "
      f"byte the same as training images, such as {test} and {train}. That flatters the results: "
      "remove the copies."
    )
  return dataset


def copies(dataset: Dataset) -> dict[str, str]:
  """Returns, for each test image whose file is identical to a training image's, that one's id."""
  if isinstance(dataset, FeatureSet):
    return {}
  groups = [[photo for photo in dataset.photos if photo.path and photo.regions]]
  # Each check costs more than the last, and is made only where the others leave a doubt.
  for check in (_file_size, _file_end, images.digest):
    parts = (part for group in groups for part in _grouped(group, check))
    groups = [part for part in parts if len({photo.split for photo in part}) > 1]
  originals = ((group, next(p.id for p in group if p.split == "train")) for group in groups)
  return dict(
    sorted((p.id, train) for group, train in originals for p in group if p.split == "test")
  )


def reshuffle(dataset: Dataset, seed: int) -> Dataset:
  """Returns a new seeded split with as many test images as the data set has now."""
  index = dataset.index
  count = len(set(index.images[index.is_test].tolist()))
  return _with_test_images(dataset, _draw(_contents(dataset), count, seed))


def all_test(dataset: Dataset) -> Dataset:
  """Returns the data set with every image on the test side."""
  return _with_test_images(dataset, set(dataset.index.images.tolist()))


def has_split(dataset: Dataset) -> bool:
  """Tells whether the data set is divided already."""
  if isinstance(dataset, FeatureSet):
    return dataset.has_split
  return any(photo.split for photo in dataset.photos)


def _grouped(photos: list[Photo], key: Callable[[Photo], object]) -> Iterable[list[Photo]]:
  groups = defaultdict(list)
  for photo in photos:
    with contextlib.suppress(OSError, InputError):  # Whatever reads its pixels reports it.
      value = key(photo)
      groups[value].append(photo)
  return groups.values()


def _file_size(photo: Photo) -> int:
  return Path(photo.path or "").stat().st_size


def _file_end(photo: Photo) -> bytes:
  with Path(photo.path or "").open("rb") as file:
    file.seek(max(0, _file_size(photo) - 1024))
    return file.read()


def _contents(dataset: Dataset) -> dict[str, list[str]]:
  """Returns the names in each image that has regions. Formats differ in listing the others."""
  index = dataset.index
  contents = defaultdict(list)
  for image, name in zip(index.images.tolist(), index.names.tolist(), strict=True):
    contents[image].append(name)
  return contents


def _draw(contents: dict[str, list[str]], count: int, seed: int) -> set[str]:
  """Returns `count` test images."""

  def lot(image: str) -> tuple[bytes, str]:
    return hashlib.sha256(f"{seed} {files.stem(image)}".encode()).digest(), image

  order = sorted(contents, key=lot)
  if all(len(shown) == 1 for shown in contents.values()):
    # One region an image, as in class folders: take from each name in proportion, and take a
    # name's last image only when nothing else is left.
    totals = Counter(name for (name,) in contents.values())
    seen: Counter[str] = Counter()
    turn = {}
    for image in order:
      (name,) = contents[image]
      seen[name] += 1
      turn[image] = seen[name] == totals[name], (seen[name] - 0.5) / totals[name]
    order.sort(key=turn.__getitem__)
  return set(order[:count])


def _with_test_images(dataset: Dataset, test: set[str]) -> Dataset:
  if isinstance(dataset, FeatureSet):
    is_test = np.array([image in test for image in dataset.index.images.tolist()], bool)
    return dataclasses.replace(
      dataset, index=dataset.index._replace(is_test=is_test), has_split=True
    )
  photos = tuple(
    dataclasses.replace(photo, split="test" if photo.id in test else "train")
    for photo in dataset.photos
  )
  return dataclasses.replace(dataset, photos=photos)


def of_folders(folders: Iterable[str]) -> str | None:
  """Returns "train", "val" or "test" for the first folder that is named as one: "val2017"."""
  return next((match.lastgroup for match in map(_FOLDER.fullmatch, folders) if match), None)


def in_name(name: str) -> str | None:
  """Returns the subset that is a word of a name, such as "seg_train"; of several, the last."""
  return next((match.lastgroup for match in reversed([*_IN_NAME.finditer(name)])), None)


def of_file(path: Path) -> str | None:
  """Returns the subset in the name of a file that holds many images: "instances_val2017.json"."""
  return in_name(path.stem)


def held_out(labelled: Iterable[str | None]) -> set[str]:
  """Returns the subsets to test on, given those that have regions; none if they make no split."""
  present = set(labelled)
  chosen = {"test"} if "test" in present else {"val", "test"}
  return chosen if present & chosen and present - chosen else set()


class Lists:
  """The files train.txt, val.txt, trainval.txt and test.txt, which name one image a line."""

  def __init__(self, tree: files.Tree, annotations: Collection[Path], prefer: str):
    """Reads the lists, among which `annotations` are not, whatever they are called.

    `prefer` is the folder to use among Pascal VOC's ImageSets, which split differently.
    """
    paths = [path for path in tree.ending(".txt") if path not in annotations]
    if tree.root.name == "Annotations" and not tree.is_file:
      paths += sorted(tree.root.parent.glob("ImageSets/*/*.txt"))
    paths = [path for path in paths if of_folders([path.stem])]
    preferred = {path.parents[1] for path in paths if path.parent.name == prefer}
    self._lists: dict[Path, dict[str, Path]] = {}  # By scope and image: its list.
    self.files: set[Path] = set()
    self._used: set[Path] = set()
    # Later lists override earlier ones: trainval.txt repeats val.txt.
    for path in sorted(paths, key=lambda p: ["train", "val", "test"].index(of_file(p) or "train")):
      if path.parent.name != prefer and path.parent.parent in preferred:
        continue
      # VOC2007 and VOC2012 each have their own lists.
      scope = next((p.parent for p in path.parents[:2] if p.name == "ImageSets"), tree.root)
      listed = self._lists.setdefault(scope, {})
      self.files.add(path)
      for line in sheets.read_lines(path):
        for image in (line, re.split(r"[\s,;]", line)[0]):  # A label or a mask may follow.
          listed |= dict.fromkeys(endings(image.strip('"')), path)

  def subset(self, annotation: Path, image: str) -> str | None:
    """Returns the subset of the list that names the image, by the longest end of its path."""
    for scope, listed in self._lists.items():
      if annotation.is_relative_to(scope):
        for key in [*endings(image), names.fold(annotation.stem)]:
          if key in listed:
            self._used.add(listed[key])
            return of_folders([listed[key].stem])
    return None

  def unused(self) -> list[Path]:
    """Returns the lists of held-out images in which `subset` has found no image."""
    return sorted(path for path in self.files - self._used if of_folders([path.stem]) != "train")


def endings(image: str) -> list[str]:
  """Returns "a/b/c", "b/c" and "c" for "A/B/c.jpg"."""
  parts = names.fold(files.stem(image)).replace("\\", "/").split("/")
  return ["/".join(parts[start:]) for start in range(len(parts))]
