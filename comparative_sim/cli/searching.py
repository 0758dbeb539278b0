"""Streams a pool past a model, and keeps only each category's best few. K: categories."""

import collections
import heapq
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from comparative_sim import names, progress
from comparative_sim.cli.pool import Candidates, Pool
from comparative_sim.data.regions import Photo
from comparative_sim.evaluation import windows
from comparative_sim.model import scoring
from comparative_sim.model.model import Model
from comparative_sim.search.marks import Mark

HITS_PER_PHOTO = 3  # Of windows. More would let one crowded photograph fill the page.
_BATCH_ROWS = 8192


class Find(NamedTuple):
  score: float
  photo: int  # Its number in the pool.
  candidate: int  # Its number in the photograph.


def best(
  model: Model, pool: Pool, columns: Sequence[int], count: int, marks: Sequence[Mark] = ()
) -> list[list[Find]]:
  """Returns the `count` best finds of each category, leaving out what was already marked."""
  marked = collections.defaultdict(list)
  for mark in marks:
    marked[names.fold(mark.category), mark.path.name if mark.path else mark.image].append(mark)
  keys = [names.fold(model.categories[column]) for column in columns]
  heaps: list[list[tuple[float, int, int]]] = [[] for _ in columns]

  stream = progress.track(pool.stream(range(len(pool))), "Searching", len(pool))
  for candidates, table in scored(model, stream, columns):
    photo, boxes = candidates.photo, candidates.boxes
    for key, heap, scores in zip(keys, heaps, table.T, strict=True):
      floor = heap[0][0] if len(heap) == count else -np.inf
      for mark in marked.get((key, photo.path.name if photo.path else photo.id), ()):
        if _is_on(mark, photo):
          scores[_covered(boxes, mark, pool.is_bare)] = -np.inf
      if pool.is_bare:
        found = windows.peaks(boxes, scores, HITS_PER_PHOTO, floor)
      else:
        found = [(float(scores[n]), n) for n in np.flatnonzero(scores > floor).tolist()]
      for score, number in found:
        push = heapq.heappushpop if len(heap) == count else heapq.heappush
        push(heap, (score, -candidates.number, -number))  # The earlier wins a tie.
  return [[Find(score, -a, -b) for score, a, b in sorted(heap, reverse=True)] for heap in heaps]


def scored(
  model: Model, stream: Iterable[Candidates], columns: Sequence[int]
) -> Iterator[tuple[Candidates, np.ndarray]]:
  """Yields each photograph's candidates with their scores [W, K]."""
  for batch in _batches(stream):
    features = {
      name: np.concatenate([c.features[name] for c in batch]) for name in batch[0].features
    }
    scores = scoring.final(model, features, np.array(columns))
    ends = np.cumsum([len(candidates.boxes) for candidates in batch])
    yield from zip(batch, np.split(scores, ends[:-1]), strict=True)


def _batches(stream: Iterable[Candidates]) -> Iterator[list[Candidates]]:
  batch, rows = [], 0
  for candidates in stream:
    batch.append(candidates)
    rows += len(candidates.boxes)
    if rows >= _BATCH_ROWS:
      yield batch
      batch, rows = [], 0
  if batch:
    yield batch


def _is_on(mark: Mark, photo: Photo) -> bool:
  """A photograph is known by its file or, if that has moved, by its name in the pool."""
  if mark.path and photo.path and mark.path.exists():
    return mark.path.samefile(photo.path)
  return mark.image == photo.id


def _covered(boxes: np.ndarray, mark: Mark, is_bare: bool) -> np.ndarray:
  box = np.array(mark.box)
  return windows.overlapping(boxes, box) if is_bare else (boxes == box).all(1)
