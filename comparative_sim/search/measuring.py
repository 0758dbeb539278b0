"""Measures a search against annotations or image tags, over every photograph of an index."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from comparative_sim import names
from comparative_sim.evaluation import boxes as geometry
from comparative_sim.evaluation import metrics
from comparative_sim.index.truth import Objects, Truth
from comparative_sim.search import ranking, retrieval, words
from comparative_sim.search.levels import VIEWS
from comparative_sim.search.scoring import Search
from comparative_sim.search.selection import Suppression

RIGHT_IOU = 0.5
_BLOCK = 256  # Photographs whose rows are in memory at once.


class Measures(NamedTuple):
  """One category's. Box AP is NaN where there are only tags, or only whole photographs."""

  photo_ap: float
  box_ap: float
  precision_at_10: float


class Comparison(NamedTuple):
  """One category's search, beside a network's own score for its name."""

  photographs: int  # That hold the category.
  search: Measures
  name_alone: Measures | None  # None where the name is not used.


def compare(search: Search, truth: Truth) -> Comparison | None:
  """Measures a search and its name alone. None: the category is in no photograph."""
  if not (objects := truth.objects.get(names.fold(search.query.category))):
    return None
  return Comparison(len(objects), of_search(search, objects), of_name(search, objects))


def of_search(search: Search, objects: Objects) -> Measures:
  """Measures the ranking of every photograph, marked or not."""
  snapshot = search.snapshot
  found = retrieval.scored(search, np.flatnonzero(search.searchable))
  numbers = snapshot.numbers[found.positions]
  return measure(numbers, found.boxes, found.scores, objects, ranking.suppression(snapshot))


def of_name(search: Search, objects: Objects) -> Measures | None:
  """Measures the name as a photo library's search box uses it, or else as a detector does."""
  snapshot = search.snapshot
  for source in filter(None, (search.scorer.views, search.scorer.boxes) * search.query.use_name):
    level, sample = source.level, source.sample
    if not len(vector := words.plain(search.query.category, sample, snapshot.networks)):
      continue
    positions = np.flatnonzero(level.counts)
    numbers = level.padded(positions)[:, : 1 if level.name == VIEWS else None]
    blocks = np.array_split(numbers[numbers >= 0], -(-len(positions) // _BLOCK))
    scores = np.full(numbers.shape, -np.inf)
    scores[numbers >= 0] = np.concatenate(
      [sample.space.rows(level.records(block)).meaning @ vector[0] for block in blocks]
    )
    boxes, kind = level.places(numbers)["box"], ranking.suppression(snapshot)
    return measure(snapshot.numbers[positions], boxes, scores, objects, kind)
  return None


def measure(
  numbers: np.ndarray, boxes: np.ndarray, scores: np.ndarray, objects: Objects, kind: Suppression
) -> Measures:
  """Measures the `boxes` [P, W, 4] and `scores` [P, W] of the photographs with those `numbers`."""
  is_right = np.isin(numbers, list(objects))
  if not (by_photo := metrics.ranking(scores.max(1), np.flatnonzero(is_right))):
    return Measures(0.0, np.nan, 0.0)
  box_ap = _box_ap(numbers, boxes, scores, objects, kind) if boxes.any() else np.nan
  return Measures(by_photo.average_precision(), box_ap, by_photo.precision_at(10))


def mean(compared: Iterable[Comparison]) -> Comparison:
  """Returns each measure's mean over the categories that have it, and the sum of their counts."""
  counts, searches, by_name = zip(*compared, strict=True)
  return Comparison(sum(counts), means(searches), means(by_name) if all(by_name) else None)


def means(measured: Iterable[Measures]) -> Measures:
  columns = (column[~np.isnan(column)] for column in np.array(list(measured)).T)
  return Measures(*(float(column.mean()) if len(column) else np.nan for column in columns))


def _box_ap(
  numbers: np.ndarray, boxes: np.ndarray, scores: np.ndarray, objects: Objects, kind: Suppression
) -> float:
  """A hit is right if it overlaps an object that no better hit has taken."""
  if not (total := sum(map(len, objects.values()))):
    return np.nan
  listed, is_right = [], []

  def judge(row: int) -> None:
    free, is_box = objects.get(numbers[row], np.empty((0, 4))), boxes[row, :, 2] > 0
    for score, _, box in (
      kind.peaks(boxes[row, is_box], scores[row, is_box]) if is_box.any() else ()
    ):
      overlaps = geometry.iou(free, box) if len(free) else np.zeros(1)
      listed.append(score)
      is_right.append(overlaps.max() >= RIGHT_IOU)
      free = np.delete(free, overlaps.argmax(), 0) if is_right[-1] else free

  holds = np.isin(numbers, list(objects))
  for row in np.flatnonzero(holds).tolist():
    judge(row)
  if not any(is_right):
    return 0.0
  # Hits below the last right one change nothing.
  for row in np.flatnonzero(~holds & (scores.max(1) >= np.array(listed)[is_right].min())).tolist():
    judge(row)
  ranked = metrics.ranking(np.array(listed), np.flatnonzero(is_right))
  return ranked.average_precision() * sum(is_right) / total if ranked else 0.0
