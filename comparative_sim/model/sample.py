"""The training regions that a model keeps: all of a rare name's, and some of a common one's."""

import collections
import dataclasses
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

UNLABELLED = ""  # The name of a region that nobody has named.
_UNLABELLED_PER_NAME = 16  # So many of those count as much as one name.
_MIN_PER_NAME = 32  # Kept however many names there are.


class RegionLabels(NamedTuple):
  """N regions, and where their features are."""

  names: np.ndarray  # [N] Unicode
  images: np.ndarray  # [N] Unicode
  rows: np.ndarray  # [N] in the feature arrays

  def take(self, which: np.ndarray) -> "RegionLabels":
    return RegionLabels(self.names[which], self.images[which], self.rows[which])


@dataclasses.dataclass(frozen=True)
class TrainingSample:
  """P kept regions, and what must be known of the others."""

  names: np.ndarray  # [P] Unicode
  images: np.ndarray  # [P] Unicode
  counts: Mapping[str, int]  # Training regions of each name, kept or not.
  contents: Mapping[str, tuple[str, ...]]  # All names in each image, if an aspect needs them.
  thumbnails: tuple[bytes, ...] = ()  # [P] JPEG or empty, if there were pictures
  # For each folded category, the rows that a person marked as something else.
  rejected: Mapping[str, tuple[int, ...]] = dataclasses.field(default_factory=dict)
  # Those of them that were marked as similar to it.
  lookalikes: Mapping[str, tuple[int, ...]] = dataclasses.field(default_factory=dict)

  @property
  def total(self) -> int:
    """T, the number of training regions."""
    return sum(self.counts.values()) + int(np.sum(self.names == UNLABELLED))


def draw(
  labels: RegionLabels, size: int, seed: int, *, with_contents: bool
) -> tuple[TrainingSample, np.ndarray]:
  """Returns a sample of about `size` regions, and their rows [P] in the feature arrays."""
  turn = turns(labels.names, seed)
  size = max(size, int(np.sum(turn < _MIN_PER_NAME)))
  kept = labels.take(np.sort(np.argsort(turn)[:size]))
  counts = collections.Counter(labels.names.tolist())
  counts.pop(UNLABELLED, None)
  contents = _contents(labels, kept.images) if with_contents else {}
  return TrainingSample(kept.names, kept.images, dict(counts), contents), kept.rows


def at_most(per_name: int, names: np.ndarray, seed: int) -> np.ndarray:
  """Returns the positions of a seeded choice of up to `per_name` regions of each name."""
  return np.flatnonzero(turns(names, seed) < per_name)


def turns(names: np.ndarray, seed: int) -> np.ndarray:
  """Lets the names take turns to offer a random region. Returns when each region [N] comes up.

  A name's first region comes up between 0 and 1, its second between 1 and 2, and so on.
  """
  draws = np.random.default_rng(seed).random(len(names))
  codes = strata(names)
  order = np.lexsort((draws, codes))
  rounds = np.empty(len(names))
  rounds[order] = np.arange(len(names)) - np.searchsorted(codes[order], codes[order])
  return rounds + np.random.default_rng([seed, 1]).random(len(names))


def strata(names: np.ndarray) -> np.ndarray:
  """Numbers the sets of regions that weigh the same in a balanced mean. Returns [N]."""
  texts = names.tolist()  # Hashing them takes a third of the time of sorting them all.
  numbers = {text: number for number, text in enumerate(sorted(set(texts)))}
  codes = np.fromiter(map(numbers.__getitem__, texts), int, len(texts))
  unlabelled = np.flatnonzero(names == UNLABELLED)
  codes[unlabelled] = len(names) + np.arange(len(unlabelled)) // _UNLABELLED_PER_NAME
  return np.unique(codes, return_inverse=True)[1] if len(unlabelled) else codes


def _contents(labels: RegionLabels, images: np.ndarray) -> dict[str, tuple[str, ...]]:
  found: dict[str, set[str]] = {image: set() for image in images.tolist()}
  for image, name in zip(labels.images.tolist(), labels.names.tolist(), strict=True):
    if image in found:
      found[image].add(name)
  return {image: tuple(sorted(names)) for image, names in found.items()}
