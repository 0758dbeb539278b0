"""Finds a category's best photographs, without scoring all of a large index. P: photographs."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from comparative_sim.search import scoring, shortlisting
from comparative_sim.search.scoring import Category, Scores

_PHOTOGRAPHS = 128  # Scored in full at first, of which the better half is trusted.
_BLOCK = 256  # Photographs of a large index that are in memory at once.


class Found(NamedTuple):
  """Some photographs in falling order of their best score."""

  positions: np.ndarray  # [P] in the snapshot
  scores: Scores

  def take(self, which: np.ndarray | slice) -> "Found":
    return Found(self.positions[which], Scores(*(field[which] for field in self.scores)))


def batches(
  category: Category, allowed: np.ndarray, exact: bool = False, spare: int = 0
) -> Iterator[Found]:
  """Yields the `allowed` [P] photographs, best first. Take only as many batches as are needed.

  A batch has room for so many `spare` photographs, which may score well and yet give no hit.
  """
  left, count, ceiling = allowed & searchable(category), _PHOTOGRAPHS, np.inf
  spare = min(spare, _PHOTOGRAPHS)
  while left.any():
    if not _is_large(category):  # What is held in memory is quickest to score as a whole.
      found = scored(category, np.flatnonzero(searchable(category)))
      found = found.take(left[found.positions])
    elif exact or left.sum() <= 3 * count + spare:
      found = scored(category, np.flatnonzero(left))
    else:
      found = scored(category, shortlisting.promising(category, left, count + spare))
      found = found.take(slice(count // 2 + spare))
    # A photograph that an earlier batch missed is no longer put above that batch. So the first
    # hits are the same, however many are asked for.
    scores = found.scores.scores
    scores -= np.maximum(scores.max(1, keepdims=True) - ceiling, 0)
    np.minimum(scores, ceiling, out=scores)
    left[found.positions], count, ceiling = False, 2 * count, scores[-1].max()
    yield found


def searchable(category: Category) -> np.ndarray:
  """Tells which photographs [P] have rows at a level where the category has a scorer."""
  return np.any([category.levels[name].counts > 0 for name in category.scorers], 0)


def scored(category: Category, positions: np.ndarray) -> Found:
  """Scores every box of some photographs."""
  blocks = np.split(positions, range(_BLOCK, len(positions), _BLOCK) if _is_large(category) else ())
  found = [scoring.of_photographs(category, block) for block in blocks]
  width = max(each.scores.shape[1] for each in found)

  def joined(parts: tuple[np.ndarray, ...], blank: float) -> np.ndarray:
    gaps = ([(0, 0), (0, width - p.shape[1])] + [(0, 0)] * (p.ndim - 2) for p in parts)
    padded = (np.pad(p, gap, constant_values=blank) for p, gap in zip(parts, gaps, strict=True))
    return np.concatenate(list(padded))

  scores = Scores(*map(joined, zip(*found, strict=True), (0, -np.inf, -1, 0)))
  return Found(positions, scores).take(np.argsort(-scores.scores.max(1), kind="stable"))


def _is_large(category: Category) -> bool:
  return any(level.is_large for level in category.levels.values())
