"""Searches with a trained run's model, which needs features of its own and so has no index.

The pool is streamed once for each photograph's best score, and the engine then takes the best few.
W: a photograph's boxes, K: categories, D: features.
"""

import collections
import contextlib
import dataclasses
import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from comparative_sim import names, progress
from comparative_sim.data import images, parallel
from comparative_sim.data.regions import FeatureSet, Photo, Region
from comparative_sim.data.similarity import GENERAL, NAME, NEIGHBOURS
from comparative_sim.errors import InputError
from comparative_sim.features import cache, extraction, weights, windows
from comparative_sim.features.base import Descriptor
from comparative_sim.features.picture import Picture
from comparative_sim.model import score
from comparative_sim.model.model import Model
from comparative_sim.evaluation import boxes as geometry
from comparative_sim.search import engine, marks, proposals
from comparative_sim.search.engine import Found, Scored
from comparative_sim.search.hits import NO_BOX, Hit, Ranking, Supporter
from comparative_sim.search.marks import Mark

_SHORTLIST, _LEAST_SHORTLIST = 2, 64  # A costly aspect looks again at so many times `top`.
_SUPPORTERS = 4
_BATCH_ROWS = 8192
_WORTH_SAYING = 0.15  # An aspect's share of a hit's score.
_PHRASES = {NAME: "its name", NEIGHBOURS: "its likeness to things with a similar name"}


class Candidates(NamedTuple):
  """The W candidates of one photograph."""

  number: int  # The photograph's, in its pool.
  photo: Photo
  boxes: np.ndarray  # [W, 4]
  features: Mapping[str, np.ndarray]  # [W, D] by aspect; none that is costly


@dataclasses.dataclass(frozen=True)
class PhotoPool:
  photos: Sequence[Photo]
  descriptors: Mapping[str, Descriptor]
  is_bare: bool  # Nothing is outlined, so boxes are proposed.
  detector: str | None = None  # It proposes them. None: fixed windows.
  strict: bool = False
  unopened: int = 0  # Files that were found to be damaged before the search.
  skipped: list[str] = dataclasses.field(default_factory=list)
  has_boxes = True

  def __len__(self) -> int:
    return len(self.photos)

  def stream(self, numbers: Iterable[int]) -> Iterator[Candidates]:
    """Describes some photographs in turn, on every core. One that is damaged is skipped."""
    with contextlib.closing(parallel.imap(self._candidates, numbers)) as described:  # type: ignore[type-var]
      yield from filter(None, described)

  def _candidates(self, number: int) -> Candidates | None:
    photo = self.photos[number]
    try:
      with Picture.open(photo) as picture:
        boxes, features = self._described(picture)
    except InputError as error:
      if self.strict or isinstance(error, weights.Unavailable):
        raise
      progress.log.warning(f"Skipped {photo.id}: {error}")
      self.skipped.append(photo.id)
      return None
    return Candidates(number, photo, boxes, features)

  def _described(self, picture: Picture) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    photo, describe = picture.photo, extraction.region_rows
    if not self.is_bare:
      boxes = np.array([region.box for region in photo.regions])
    elif self.detector:
      boxes = proposals.detected_boxes(picture, self.detector)
      regions = tuple(Region("", tuple(box)) for box in boxes.tolist())
      picture.photo = dataclasses.replace(photo, regions=regions)
    else:
      boxes, describe = windows.propose(photo.width, photo.height), windows.rows
    return boxes, {name: describe(picture, each) for name, each in self.descriptors.items()}

  @property
  def suppression(self) -> engine.Suppression:
    if not self.is_bare:
      return engine.of_regions
    return engine.of_detections if self.detector else engine.of_windows


class FeaturePool:
  """A feature file's rows, image by image. Without boxes, each row goes by its number."""

  is_bare = False
  unopened = 0
  skipped = ()
  suppression = staticmethod(engine.of_regions)

  def __init__(self, dataset: FeatureSet):
    self._dataset, self.has_boxes = dataset, dataset.index.boxes is not None
    images = dataset.index.images if self.has_boxes else np.arange(len(dataset.features))
    self._order = np.argsort(images, kind="stable")
    self._starts = np.append(np.unique(images[self._order], return_index=True)[1], len(images))

  def __len__(self) -> int:
    return len(self._starts) - 1

  def stream(self, numbers: Iterable[int]) -> Iterator[Candidates]:
    index = self._dataset.index
    for number in numbers:
      rows = self._order[self._starts[number] : self._starts[number + 1]]
      name, boxes = str(index.images[rows[0]]), np.array([NO_BOX])
      if index.boxes is not None:
        boxes = np.maximum(index.boxes[rows].round().astype(int), NO_BOX)
      elif self._is_shared(name):
        name = f"{name} (row {rows[0]})"
      photo = Photo(name, None, *(boxes[:, :2] + boxes[:, 2:]).max(0).tolist())
      yield Candidates(number, photo, boxes, {GENERAL: self._dataset.features[rows]})

  def _is_shared(self, image: str) -> bool:
    return self._counts[image] > 1

  @functools.cached_property
  def _counts(self) -> collections.Counter[str]:
    return collections.Counter(self._dataset.index.images.tolist())


Pool = PhotoPool | FeaturePool


def rankings(
  model: Model,
  pool: Pool,
  columns: Sequence[int],
  top: int,
  marked: Sequence[Mark] = (),
  keep_confirmed: bool = False,
) -> list[Ranking]:
  """Returns the `top` hits of some of the model's categories."""
  best = np.full((len(pool), len(columns)), -np.inf, np.float32)
  digests = functools.cache(_digest)
  concerned = []  # The marks that are on photographs of this pool.
  stream = progress.track(pool.stream(range(len(pool))), "Searching", len(pool))
  for (number, photo, _, _), scores in _scored(model, stream, columns):
    best[number] = scores.max(0)
    concerned += [(mark, photo) for mark in marked if mark.is_on(photo, digests(photo.path))]

  found = []
  count = max(_SHORTLIST * top, _LEAST_SHORTLIST) if _costly(model) else top
  for column, scores in zip(columns, best.T, strict=True):
    category, likeness = model.categories[column], model.likenesses()[column]
    own = {m: photo for m, photo in concerned if names.fold(m.category) == names.fold(category)}
    done = {photo for mark, photo in own.items() if mark.verdict == marks.RIGHT}
    confirmed = None if keep_confirmed else [_signature(p, digests(p.path)) for p in done]
    order = np.argsort(-scores, kind="stable")[: np.isfinite(scores).sum()]
    with contextlib.closing(pool.stream(order.tolist())) as again:  # type: ignore[type-var]
      photographs = (
        Scored(
          photo,
          digest := digests(photo.path),
          _signature(photo, digest) if pool.is_bare else None,
          boxes,
          values[:, 0],
          features,
        )
        for (_, photo, boxes, features), values in _scored(model, again, [column])
      )
      peaks = engine.best(photographs, count, pool.suppression, list(own), confirmed)
    notes = engine.notes(len(own), len(confirmed or ()))
    if _costly(model):
      notes.append(f"The best {len(peaks):,} were ranked again, with the category's name.")
    like = likeness.similar if likeness else ()
    has_heat = pool.suppression is engine.of_windows
    hits = _hits(model, column, like, peaks, has_heat) if peaks else []
    found.append(Ranking(category, like, hits[:top], notes))
  return found


def _scored(
  model: Model, stream: Iterable[Candidates], columns: Sequence[int]
) -> Iterator[tuple[Candidates, np.ndarray]]:
  """Yields each photograph's candidates with their scores [W, K]."""
  for batch in _batches(stream):
    features = {
      name: np.concatenate([each.features[name] for each in batch]) for name in batch[0].features
    }
    scores = score.final(model, features, np.array(columns))
    ends = np.cumsum([len(each.boxes) for each in batch])
    yield from zip(batch, np.split(scores, ends[:-1]), strict=True)


def _batches(stream: Iterable[Candidates]) -> Iterator[list[Candidates]]:
  """They start small, since the engine may want only a few photographs."""
  batch, rows, most = [], 0, 16
  for candidates in stream:
    batch.append(candidates)
    rows += len(candidates.boxes)
    if rows >= _BATCH_ROWS or len(batch) == most:
      yield batch
      batch, rows, most = [], 0, 2 * most
  if batch:
    yield batch


def _digest(path: Path | None) -> str | None:
  return marks.digest(path) if path else None


def _signature(photo: Photo, digest: str | None) -> bytes | None:
  if (path := photo.path) is None:
    return None

  def compute() -> np.ndarray:
    picture, _ = images.load_reduced(path, proposals.Windows.least_size)
    return np.frombuffer(engine.signature(picture), np.uint8)

  return cache.remember(cache.key("signature", digest), compute).tobytes()


def _costly(model: Model) -> dict[str, Descriptor]:
  found = ((name, model.aspects[name].descriptor) for name in score.needed(model))
  return {name: descriptor for name, descriptor in found if descriptor and descriptor.costly}


def _hits(
  model: Model, column: int, like: Sequence[str], peaks: Sequence[Found], has_heat: bool
) -> list[Hit]:
  """Returns the peaks as explained hits, in the order of their scores with every aspect."""
  features = {
    name: np.stack([peak.scored.features[name][peak.number] for peak in peaks])
    for name in peaks[0].scored.features
  }
  scores = np.array([peak.score for peak in peaks])
  if costly := _costly(model):
    crops = [dataclasses.replace(p.scored.photo, regions=(Region("", p.box),)) for p in peaks]
    features |= {name: extraction.LazyRows(crops, each)[:] for name, each in costly.items()}
    scores = score.final(model, features, np.array([column]))[:, 0]
  shares = score.shares(model, features, column)
  rows, gains = score.supporters(model, features[GENERAL], column, _SUPPORTERS)
  taught = ["its examples"] * bool(model.examples[column])
  taught += [f"its likeness to {' or '.join(like)}"] * bool(like)
  phrases = {GENERAL: " and ".join(taught), **_PHRASES}

  def hit(n: int) -> Hit:
    photo, digest, _, candidates, values, _ = peaks[n].scored
    heat = geometry.heat(candidates, values, photo.width, photo.height) if has_heat else None
    strongest = sorted(shares, key=lambda name: -shares[name][n])
    reasons = (phrases.get(a, f"its {a}") for a in strongest if shares[a][n] > _WORTH_SAYING)
    pairs = zip(rows[n], gains[n], strict=True)
    supporters = [_supporter(model, row, gain) for row, gain in pairs if gain > 0]
    return Hit(photo, peaks[n].box, float(scores[n]), digest, tuple(reasons), heat, supporters)

  return [hit(n) for n in np.argsort(-scores, kind="stable")]


def _supporter(model: Model, row: int, gain: float) -> Supporter:
  thumbnail = model.sample.thumbnails[row] if model.sample.thumbnails else None
  return Supporter(str(model.sample.names[row]) or "unnamed", thumbnail or None, float(gain))
