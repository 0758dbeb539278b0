"""Divides a data set into training and test images. An image's regions always stay together."""

import dataclasses
import hashlib
from collections import Counter, defaultdict

import numpy as np

from comparative_sim.data import files
from comparative_sim.data.regions import Dataset, FeatureSet
from comparative_sim.errors import InputError


def assign(dataset: Dataset, test_fraction: float, seed: int) -> Dataset:
  """Returns the data set with its own split, or else a seeded one. A fraction of 0 tests nothing.

  The seeded split depends only on the images' names, without their suffixes.
  """
  if not 0 <= test_fraction < 1:
    raise InputError(f"test_fraction is {test_fraction}. It must be at least 0 and less than 1.")
  if test_fraction == 0:
    return _with_test_images(dataset, set())
  if has_split(dataset):
    return dataset
  contents = _contents(dataset)
  count = max(1, round(test_fraction * len(contents)))
  return _with_test_images(dataset, _draw(contents, min(count, len(contents) - 1), seed))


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
  if all(len(names) == 1 for names in contents.values()):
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
