"""What raised each hit above an ordinary row, in plain words. H: hits."""

import collections
from collections.abc import Iterator

import numpy as np

from comparative_sim.search import hits
from comparative_sim.search.evidence import Evidence
from comparative_sim.search.prior import Hypotheses
from comparative_sim.search.scoring import Search
from comparative_sim.search.space import Rows

_ORDINARY = 192  # Rows against which a hit is measured.
_ROUNDING = 1e-3  # A smaller gain is no reason.

Gains = Iterator[tuple[list[str], np.ndarray]]  # Each hit's phrase [H], and its gain [H].


def of_hits(search: Search, rows: np.ndarray, numbers: np.ndarray) -> list[dict[str, float]]:
  """Returns each phrase's part in the score of hits with those `rows` [H] and box `numbers` [H]."""
  found: list[dict[str, float]] = [collections.defaultdict(float) for _ in rows]
  for of_level, own in ((_of_views, rows), (_of_boxes, numbers)):
    listed = np.flatnonzero(own >= 0)
    for phrases, gains in of_level(search, own[listed]) if len(listed) else ():
      for place, phrase, gain in zip(listed, phrases, gains.tolist(), strict=True):
        found[place][phrase] += gain * (gain > _ROUNDING)
  return found


def _of_views(search: Search, rows: np.ndarray) -> Gains:
  scorer, number, count = search.scorer, search.number, len(rows)
  assert scorer.views
  prior, everywhere = scorer.weighed()
  chosen = np.append(rows, np.linspace(0, len(scorer.views) - 1, _ORDINARY).astype(int))
  own = Hypotheses(*(each[..., chosen] for each in everywhere))
  trained = scorer.trained
  by_name, said = (
    trained.words(own._replace(likes=each))[number] for each in (0 * own.likes, own.likes)
  )
  parts = by_name, said - by_name, scorer.rows[number, chosen] - said
  by_name, by_likes, taught = (each[:count] - each[count:].mean() for each in parts)
  yield from _of_name(search, by_name)
  if search.query.like and (likes := np.flatnonzero(prior.words.likes[number:][:1])).size:
    fits = scorer.views.table.rows.take(rows).meaning @ prior.words.vectors[likes].T
    nearest = (prior.words.texts[like] for like in likes[fits.argmax(1)])
    yield [hits.likeness_to([like]) for like in nearest], by_likes
  yield [_teacher(search, scorer.of_views)] * count, taught


def _of_boxes(search: Search, numbers: np.ndarray) -> Gains:
  boxes, probe, query = search.scorer.boxes, search.probe, search.query
  assert boxes and probe
  rows = boxes.sample.rows(boxes.level.records(numbers))
  rows.meaning[:, -2] = boxes.sample.background.meaning[:, -2].mean()
  gaps = Rows(
    *(own - rest.mean(0) for own, rest in zip(rows, boxes.sample.background, strict=True))
  )
  said, taught = (gap @ vector[0] for gap, vector in zip(gaps, probe, strict=True))
  if query.use_name or query.description:
    yield from _of_name(search, said)
  elif query.like:
    yield [hits.likeness_to(query.like)] * len(numbers), said
  yield [_teacher(search, search.scorer.of_boxes)] * len(numbers), taught


def _of_name(search: Search, gains: np.ndarray) -> Gains:
  query = search.query
  named = [hits.ITS_NAME] * query.use_name + ["your description"] * bool(query.description)
  for phrase in named:
    yield [phrase] * len(gains), gains / len(named)


def _teacher(search: Search, shown: Evidence) -> str:
  """Returns what the machine has mainly learned from."""
  if shown.is_own[search.number].any():
    return hits.YOUR_EXAMPLES
  if not (shown.is_similar | shown.is_like)[search.number].any():
    return "differing from the wrong hits"
  has_marks = any(mark.verdict == "similar" for mark in search.marks) or not search.query.like
  return "what you marked as similar" if has_marks else hits.likeness_to(search.query.like)
