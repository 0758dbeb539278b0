"""Measures a search against annotations or image tags, over every photograph of an index."""

import collections
import dataclasses
from collections.abc import Iterable, Mapping
from pathlib import PurePosixPath
from typing import NamedTuple

import numpy as np

from comparative_sim import names
from comparative_sim.data import reading
from comparative_sim.data.regions import FeatureSet, Photo
from comparative_sim.errors import InputError
from comparative_sim.evaluation import boxes as geometry
from comparative_sim.evaluation import metrics
from comparative_sim.index import marks
from comparative_sim.search.catalogue import Catalogue, Entry
from comparative_sim.search.engine import Suppression

RIGHT_IOU = 0.5

Objects = Mapping[int, np.ndarray]  # Boxes [n, 4] by photograph's number. A tag has none.
Peaks = Mapping[int, list[tuple[float, np.ndarray]]]  # Scores and boxes, best first, likewise.


class Truth(NamedTuple):
  objects: Mapping[str, Objects]  # By folded name.
  photographs: int  # Of the index, that the annotations cover.


class Measures(NamedTuple):
  """One category's. Box AP is NaN where there are only tags."""

  photo_ap: float
  box_ap: float
  precision_at_10: float


class Comparison(NamedTuple):
  """One category's search, beside the detector's own logit for its name."""

  photographs: int  # That hold the category.
  search: Measures
  name_alone: Measures | None  # None where the name is not used.


def read(catalogue: Catalogue, spec: reading.DataSpec) -> Truth:
  """Returns what annotations or a table of tags say of the index's photographs."""
  if spec.data.is_file() and catalogue.root.is_dir():  # It names the indexed photographs.
    spec = dataclasses.replace(spec, images=spec.images or catalogue.root)
  dataset = reading.read(spec, need_images=False)
  if isinstance(dataset, FeatureSet) or not any(photo.regions for photo in dataset.photos):
    raise InputError(f"{spec.data} names nothing in any photograph. Give annotations or tags.")
  if not (found := of_photos(catalogue, dataset.photos)).photographs:
    raise InputError(
      f"None of the photographs of {spec.data}, such as {dataset.photos[0].id}, is in the index. "
      "Check --truth."
    )
  return found


def of_photos(catalogue: Catalogue, photos: Iterable[Photo]) -> Truth:
  """Finds annotated photographs in the index: by content, or without a file by name."""
  entries = catalogue.page(0, -1, "")
  by_digest = {entry.digest: entry for entry in entries}
  by_path = {entry.photo.path: entry for entry in entries}
  by_name = {entry.photo.id: entry for entry in entries}
  stems = collections.Counter(PurePosixPath(name).stem for name in by_name)
  by_stem = {s: e for n, e in by_name.items() if stems[s := PurePosixPath(n).stem] == 1}

  def find(photo: Photo) -> Entry | None:
    if photo.path is None:
      return by_name.get(photo.id) or by_stem.get(PurePosixPath(photo.id).stem)
    return by_path.get(photo.path.absolute()) or by_digest.get(marks.digest(photo.path))

  objects: dict[str, dict[int, set[tuple[float, ...]]]] = collections.defaultdict(dict)
  covered = set()
  for photo in photos:
    if entry := find(photo):
      covered.add(entry.number)
      scale = (entry.photo.width / photo.width, entry.photo.height / photo.height) * 2
      for region in photo.regions:
        found = objects[names.fold(region.name)].setdefault(entry.number, set())
        if photo.upright and photo.sidecar and not region.whole_image:
          found.add(tuple(np.multiply(region.box, scale)))
  arrays = {
    name: {number: np.array(sorted(found)).reshape(-1, 4) for number, found in places.items()}
    for name, places in objects.items()
  }
  return Truth(arrays, len(covered))


def peaks(rows: np.ndarray, scores: np.ndarray, spans: np.ndarray, suppress: Suppression) -> Peaks:
  """Returns the hits of each photograph of `Catalogue.spans`, given the `scores` of all `rows`."""
  found = {}
  for number, start, stop in spans.tolist():
    boxes = rows["box"][start:stop].astype(int)
    found[number] = [(score, box) for score, _, box in suppress(boxes, scores[start:stop])]
  return found


def measure(hits: Peaks, objects: Objects) -> Measures:
  """Measures one category, which must occur in some photograph of `hits`."""
  best = np.array([found[0][0] for found in hits.values()])
  by_photo = metrics.ranking(best, np.flatnonzero([number in objects for number in hits]))
  assert by_photo is not None
  return Measures(by_photo.average_precision(), _box_ap(hits, objects), by_photo.precision_at(10))


def mean(compared: Iterable[Comparison]) -> Comparison:
  """Returns each measure's mean over the categories that have it, and the sum of their counts."""

  def means(measured: Iterable[Measures]) -> Measures:
    columns = (column[~np.isnan(column)] for column in np.array(measured).T)
    return Measures(*(float(column.mean()) if len(column) else np.nan for column in columns))

  counts, searches, by_name = zip(*compared, strict=True)
  return Comparison(sum(counts), means(searches), means(by_name) if all(by_name) else None)


def _box_ap(hits: Peaks, objects: Objects) -> float:
  """A hit is right if it overlaps an object that no better hit has taken."""
  if not (total := sum(map(len, objects.values()))):
    return np.nan
  scores, is_right = [], []
  for number, found in hits.items():
    free = objects.get(number, np.empty((0, 4)))
    for score, box in found:
      overlaps = geometry.iou(free, box) if len(free) else np.zeros(1)
      scores.append(score)
      is_right.append(overlaps.max() >= RIGHT_IOU)
      free = np.delete(free, overlaps.argmax(), 0) if is_right[-1] else free
  ranking = metrics.ranking(np.array(scores), np.flatnonzero(is_right))
  return ranking.average_precision() * sum(is_right) / total if ranking else 0.0
