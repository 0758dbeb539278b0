"""Arranges a sample into the groups of rows that the solvers draw from."""

import collections
import dataclasses
from collections.abc import Collection, Iterable, Mapping

import numpy as np

from comparative_sim import names
from comparative_sim.model import sample as sampling
from comparative_sim.model.old.objective import Groups
from comparative_sim.model.sample import Sample

MOST_SHOTS = 10  # Tuning shows a category at most so many of its examples.


@dataclasses.dataclass(frozen=True)
class Grouping:
  """G groups, padded with empty ones, over P rows."""

  order: np.ndarray  # [P] the sample's rows, group by group
  groups: Groups
  of: Mapping[str, np.ndarray]  # The groups that show each folded name.
  turns: np.ndarray  # [P] the rows with the earliest turns become kernel centres

  def mask(self, wanted: Iterable[str]) -> np.ndarray:
    """Returns which groups [G] show any of the `wanted` names."""
    mask = np.zeros(len(self.groups.mass), bool)
    for name in wanted:
      mask[self.of.get(names.fold(name), slice(0))] = True
    return mask


def by_name(sample: Sample, weighting: str, seed: int, divisible: Collection[str] = ()) -> Grouping:
  """Makes a group of each name.

  Args:
    sample: the rows.
    weighting: "balanced" makes names equally likely, and "printed" regions.
    seed: orders each name's rows.
    divisible: folded names whose first rows are groups of one, so that the rest can be hidden.
  """
  turns = sampling.turns(sample.names, seed)
  distinct, codes, kept = np.unique(sample.names, return_inverse=True, return_counts=True)
  if weighting == "balanced":
    strata = sampling.strata(sample.names)
    row_mass = 1 / np.bincount(strata)[strata]
  else:
    totals = [sample.counts.get(name, count) for name, count in zip(distinct, kept, strict=True)]
    row_mass = (totals / kept)[codes]

  order = np.lexsort((turns, codes))
  folded = [names.fold(name) for name in distinct.tolist()]
  is_divisible = np.array([name in divisible for name in folded])[codes[order]]
  rounds = turns[order].astype(int)
  is_first = np.diff(codes[order], prepend=-1) > 0
  starts = np.flatnonzero(is_first | (is_divisible & (rounds <= MOST_SHOTS)))
  members = np.split(np.arange(len(starts)), np.flatnonzero(is_first[starts])[1:])
  of = dict(zip(folded, members, strict=True))
  return Grouping(order, _groups(starts, row_mass[order]), of, turns[order])


def by_image(sample: Sample, seed: int) -> Grouping:
  """Makes a group of each image, for a descriptor that is the same for all of its regions."""
  random = np.random.default_rng(seed)
  order = random.permutation(np.unique(sample.images, return_index=True)[1])
  showing = collections.defaultdict(list)
  for group, image in enumerate(sample.images[order].tolist()):
    for name in sample.contents[image]:
      showing[names.fold(name)].append(group)
  of = {name: np.array(groups) for name, groups in showing.items()}
  numbers = np.arange(len(order))
  return Grouping(order, _groups(numbers, np.ones(len(order))), of, numbers.astype(float))


def padded(array: np.ndarray, length: int | None = None) -> np.ndarray:
  """Appends zeros up to one of a few lengths, so that new data seldom means a new compilation."""
  return np.pad(array, (0, (length or bucket(len(array))) - len(array)))


def bucket(length: int) -> int:
  """Returns the next power of two from 256 on; past 8,192, the next multiple of that."""
  return min(max(256, 1 << (length - 1).bit_length()), -(-length // 8192) * 8192)


def _groups(starts: np.ndarray, row_mass: np.ndarray) -> Groups:
  sizes = np.diff(starts, append=len(row_mass))
  mass = np.add.reduceat(row_mass, starts) / row_mass.sum()
  return Groups(
    padded(starts.astype(np.int32)), padded(sizes.astype(np.int32)), padded(mass.astype(np.float32))
  )
