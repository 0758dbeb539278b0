"""Ranks a pool with a trained run's model, which needs features of its own and so has no index.

The pool is streamed once for each photograph's best score, and then only its best few again.
W: a photograph's boxes, K: categories.
"""

import collections
import contextlib
import dataclasses
import functools
from collections.abc import Hashable, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from comparative_sim import names, progress
from comparative_sim.annotations.similarity import GENERAL, NAME, NEIGHBOURS
from comparative_sim.evaluation import boxes as geometry
from comparative_sim.features import extraction
from comparative_sim.features.base import Descriptor
from comparative_sim.index import marks
from comparative_sim.index.marks import Mark
from comparative_sim.model import score
from comparative_sim.model.model import Model
from comparative_sim.photos.regions import Box, Photo, Region
from comparative_sim.runs.pools import Candidates, Pool
from comparative_sim.search import hits, selection
from comparative_sim.search.hits import Hit, Ranking, Supporter
from comparative_sim.search.selection import Chosen, Scored

_SHORTLIST, _LEAST_SHORTLIST = 2, 64  # A costly aspect looks again at so many times `top`.
_SUPPORTERS = 4
_BATCH_ROWS = 8192
_PHRASES = {NAME: hits.ITS_NAME, NEIGHBOURS: hits.likeness_to(["things with a similar name"])}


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
  for column, scores in zip(columns, best.T, strict=True):
    category = names.fold(model.categories[column])
    own = {mark: photo for mark, photo in concerned if names.fold(mark.category) == category}
    order = np.argsort(-scores, kind="stable")[: np.isfinite(scores).sum()]
    found.append(_ranking(model, column, pool, order.tolist(), top, own, keep_confirmed))
  return found


def _ranking(
  model: Model,
  column: int,
  pool: Pool,
  order: Sequence[int],
  top: int,
  marked: dict[Mark, Photo],
  keep_confirmed: bool,
) -> Ranking:
  """Returns one category's hits, given the photographs in `order` of their best score."""
  identity = functools.cache(pool.identity)
  marked_boxes: dict[Hashable, list[Box]] = collections.defaultdict(list)
  for mark, photo in marked.items():
    marked_boxes[identity(photo)].append(mark.box)
  right = (photo for mark, photo in marked.items() if mark.verdict == marks.RIGHT)
  confirmed = set() if keep_confirmed else set(map(identity, right))

  count = max(_SHORTLIST * top, _LEAST_SHORTLIST) if _costly(model) else top
  with contextlib.closing(pool.stream(order)) as stream:  # type: ignore[type-var]
    photographs = (
      Scored(photo, identity(photo), boxes, scores[:, 0], features)
      for (_, photo, boxes, features), scores in _scored(model, stream, [column])
    )
    chosen, copies = selection.best(photographs, count, pool.suppression, marked_boxes, confirmed)
  notes = selection.notes(len(marked), len(confirmed), copies)
  if _costly(model):
    notes.append(f"The best {len(chosen):,} were ranked again, with the category's name.")
  likeness = model.likenesses()[column]
  like = likeness.similar if likeness else ()
  has_heat = pool.suppression is selection.WINDOWS
  found = _hits(model, column, like, chosen, has_heat) if chosen else []
  return Ranking(model.categories[column], like, found[:top], notes)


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
  """They start small, since only a few photographs may be wanted."""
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


def _costly(model: Model) -> dict[str, Descriptor]:
  found = ((name, model.aspects[name].descriptor) for name in score.needed(model))
  return {name: descriptor for name, descriptor in found if descriptor and descriptor.costly}


def _hits(
  model: Model, column: int, like: Sequence[str], chosen: Sequence[Chosen], has_heat: bool
) -> list[Hit]:
  """Returns the chosen as explained hits, in the order of their scores with every aspect."""
  features = {
    name: np.stack([each.scored.details[name][each.number] for each in chosen])
    for name in chosen[0].scored.details
  }
  scores = np.array([each.score for each in chosen])
  if costly := _costly(model):
    crops = [dataclasses.replace(p.scored.photo, regions=(Region("", p.box),)) for p in chosen]
    features |= {name: extraction.LazyRows(crops, each)[:] for name, each in costly.items()}
    scores = score.final(model, features, np.array([column]))[:, 0]
  shares = score.shares(model, features, column)
  rows, gains = score.supporters(model, features[GENERAL], column, _SUPPORTERS)
  taught = [hits.YOUR_EXAMPLES] * bool(model.examples[column])
  taught += [hits.likeness_to(like)] * bool(like)
  digests = functools.cache(_digest)
  phrases = {GENERAL: " and ".join(taught), **_PHRASES}

  def hit(n: int) -> Hit:
    photo, _, candidates, values, _ = chosen[n].scored
    heat = geometry.heat(candidates, values, photo.width, photo.height) if has_heat else None
    reasons = hits.reasons({phrases.get(a, f"its {a}"): share[n] for a, share in shares.items()})
    pairs = zip(rows[n], gains[n], strict=True)
    supporters = [_supporter(model, row, gain) for row, gain in pairs if gain > 0]
    digest = digests(photo.path)
    return Hit(photo, chosen[n].box, float(scores[n]), digest, reasons, heat, supporters)

  return [hit(n) for n in np.argsort(-scores, kind="stable")]


def _supporter(model: Model, row: int, gain: float) -> Supporter:
  thumbnail = model.sample.thumbnails[row] if model.sample.thumbnails else None
  return Supporter(str(model.sample.names[row]) or "unnamed", thumbnail or None, float(gain))
