"""Measures a search against annotations or image tags, over every photograph of an index."""

import collections
import dataclasses
from collections.abc import Iterable, Mapping
from pathlib import PurePosixPath
from typing import NamedTuple

import numpy as np

from comparative_sim import names
from comparative_sim.annotations import reading
from comparative_sim.errors import InputError
from comparative_sim.evaluation import boxes as geometry
from comparative_sim.evaluation import metrics
from comparative_sim.features.columns import BOXES
from comparative_sim.index import marks
from comparative_sim.index.collection import Collection
from comparative_sim.index.photographs import Photograph
from comparative_sim.photos.regions import FeatureSet, Photo
from comparative_sim.search import ranking
from comparative_sim.search.levels import VIEWS
from comparative_sim.search.ranking import Search
from comparative_sim.search.selection import Suppression

RIGHT_IOU = 0.5
_BLOCK = 256  # Photographs whose rows are in memory at once.

Objects = Mapping[int, np.ndarray]  # Boxes [n, 4] by photograph's number. A tag has none.


class Truth(NamedTuple):
  objects: Mapping[str, Objects]  # By folded name.
  photographs: int  # Of the index, that the annotations cover.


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


def read(index: Collection, spec: reading.DataSpec) -> Truth:
  """Returns what annotations or a table of tags say of the index's photographs."""
  if spec.data.is_file() and index.root.is_dir():  # It names the indexed photographs.
    spec = dataclasses.replace(spec, images=spec.images or index.root)
  dataset = reading.read(spec, need_images=False)
  if isinstance(dataset, FeatureSet) or not any(photo.regions for photo in dataset.photos):
    raise InputError(f"{spec.data} names nothing in any photograph. Give annotations or tags.")
  if not (found := of_photos(index, dataset.photos)).photographs:
    raise InputError(
      f"None of the photographs of {spec.data}, such as {dataset.photos[0].id}, is in the index. "
      "Check --truth."
    )
  return found


def of_photos(index: Collection, photos: Iterable[Photo]) -> Truth:
  """Finds annotated photographs in the index: by content, or without a file by name."""
  snapshot = index.snapshot()
  indexed = snapshot.photographs(range(len(snapshot)))
  by_path = {each.photo.path: each for each in indexed}
  by_name = {name: each for each in indexed for name in (each.photo.id, *each.copies)}
  stems = collections.Counter(PurePosixPath(name).stem for name in by_name)
  by_stem = {s: e for n, e in by_name.items() if stems[s := PurePosixPath(n).stem] == 1}

  def find(photo: Photo) -> Photograph | None:
    if photo.path is None:
      return by_name.get(photo.id) or by_stem.get(PurePosixPath(photo.id).stem)
    return by_path.get(photo.path.absolute()) or index.photograph(marks.digest(photo.path))

  objects: dict[str, dict[int, set[tuple[float, ...]]]] = collections.defaultdict(dict)
  covered = set()
  for photo in photos:
    if own := find(photo):
      covered.add(own.number)
      scale = (own.photo.width / photo.width, own.photo.height / photo.height) * 2
      for region in photo.regions:
        found = objects[names.fold(region.name)].setdefault(own.number, set())
        if photo.upright and photo.sidecar and not region.whole_image:
          found.add(tuple(np.multiply(region.box, scale)))
  arrays = {
    name: {number: np.array(sorted(found)).reshape(-1, 4) for number, found in places.items()}
    for name, places in objects.items()
  }
  return Truth(arrays, len(covered))


def compare(search: Search, truth: Truth) -> Comparison | None:
  """Measures a search and its name alone. None: the category is in no photograph."""
  if not (objects := truth.objects.get(names.fold(search.query.category))):
    return None
  return Comparison(len(objects), of_search(search, objects), of_name(search, objects))


def of_search(search: Search, objects: Objects) -> Measures:
  """Measures the ranking of every photograph, marked or not."""
  snapshot = search.snapshot
  (found,) = ranking.ordered(search, np.ones(len(snapshot), bool), exact=True)
  numbers = snapshot.numbers[found.positions]
  return measure(numbers, *found.scores[:2], objects, ranking.suppression(snapshot))


def of_name(search: Search, objects: Objects) -> Measures | None:
  """Measures the name as a photo library's search box uses it, or else as a detector does."""
  scorers, snapshot = search.category.scorers, search.snapshot
  name = next((n for n in (VIEWS, BOXES) if n in scorers and len(scorers[n].words.plain)), None)
  if name is None:
    return None
  level = search.category.levels[name]
  positions = np.flatnonzero(level.counts)
  counts = np.minimum(level.counts, 1 if name == VIEWS else level.counts)[positions]
  is_row = np.arange(counts.max()) < counts[:, None]
  numbers = level.starts[positions] if name == VIEWS else level.numbers(positions)
  boxes, scores = np.zeros((*is_row.shape, 4), int), np.full(is_row.shape, -np.inf)
  blocks = np.array_split(numbers, -(-len(positions) // _BLOCK))
  scores[is_row] = np.concatenate(
    [level.rows(b).meaning @ scorers[name].words.plain[0] for b in blocks]
  )
  boxes[is_row] = level.places(numbers)["box"]
  return measure(snapshot.numbers[positions], boxes, scores, objects, ranking.suppression(snapshot))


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
