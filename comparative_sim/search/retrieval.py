"""Runs a scorer over an index as it stood at one moment, and explains what it finds."""

import functools
import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from comparative_sim.errors import InputError
from comparative_sim.search import engine, first_pass, query, space
from comparative_sim.search.catalogue import Catalogue, Entry
from comparative_sim.search.engine import Found, Scored
from comparative_sim.search.hits import Hit
from comparative_sim.search.query import Evidence, Query, Scorer, Words
from comparative_sim.search.space import Features

_SHORTLIST = 2048  # Rows that the first pass hands on, at least.
_SHORTLIST_A_HIT = 32
_BLOCK_ROWS = 8192
_BATCH = 32  # Photographs that are looked up and scored together.
_LEADERS = 20  # Hits by which a query is expanded.
_WORTH_SAYING = 0.15  # Of the strongest source's part in a hit's score.


class Snapshot:
  """The rows of an index, and what is worked out from them once for many queries."""

  def __init__(
    self,
    catalogue: Catalogue,
    rows: np.ndarray,
    first: first_pass.FirstPass | None,
    stamp: str | None,
  ):
    self._catalogue, self.rows, self.first, self.stamp = catalogue, rows, first, stamp
    if first is None and not len(spans := catalogue.spans()):
      raise InputError(
        f"The index {catalogue.folder} holds no photograph yet. Run `index`, or wait for it."
      )
    self.space = first.space if first else space.estimate(rows, spans)
    self.background = self.space.features(self.space.background)
    self._coded = min(first.codes.ntotal, len(rows)) if first else 0
    self._latest: tuple[object, np.ndarray, Features] | None = None

  def photographs(
    self, scorer: Scorer, top: int, gone: list[str] | None = None, exact: bool = False
  ) -> Iterator[Scored]:
    """Yields photographs in falling order of their best score.

    Args:
      scorer: one category's.
      top: about how many will be taken.
      gone: receives the names of those that are left out, since their files are gone or changed.
      exact: skips the first pass.
    """
    numbers = self._order(scorer, len(self.rows) if exact else _SHORTLIST_A_HIT * top)
    return self.scored(scorer, numbers, gone)

  def leaders(self, scorer: Scorer) -> np.ndarray:
    """Returns the looks [K, L] of the best photographs' best boxes."""
    found = engine.best(self.photographs(scorer, _LEADERS), _LEADERS, engine.best_box)
    looks = [peak.scored.features.looks[peak.number] for peak in found]
    return np.array(looks, np.float32).reshape(len(looks), self.background.looks.shape[1])

  def scored(
    self, scorer: Scorer, numbers: Iterator[int], gone: list[str] | None = None
  ) -> Iterator[Scored]:
    """Scores all boxes of some photographs. With its drive unplugged, a file is not gone."""
    root = self._catalogue.root
    is_connected = root.is_dir() and any(root.iterdir())
    while batch := list(itertools.islice(numbers, _BATCH)):
      copies = self._catalogue.entries("number", batch)
      for number in filter(copies.__contains__, batch):
        entry = next((e for e in copies[number] if not is_connected or is_there(e)), None)
        if entry:
          features = self._features(entry.rows)
          boxes = self.rows["box"][entry.rows].astype(int)
          yield Scored(
            entry.photo, entry.digest, entry.signature, boxes, scorer(features), features
          )
        elif gone is not None:
          gone.append(copies[number][0].photo.id)

  def scores(self, scorer: Scorer, start: int = 0) -> np.ndarray:
    """Returns the exact score of every row from `start` on."""
    starts = range(start, len(self.rows), _BLOCK_ROWS)
    blocks = (scorer(self._features(slice(first, first + _BLOCK_ROWS))) for first in starts)
    return np.concatenate([np.empty(0, np.float32), *blocks])

  def _order(self, scorer: Scorer, count: int) -> Iterator[int]:
    """Yields photographs' numbers. If the shortlist runs low, a longer one is drawn."""
    count, seen = max(count, _SHORTLIST), set[int]()
    while True:
      is_exact = self.first is None or 16 * count > self._coded
      start = 0 if is_exact else self._coded
      owners, scores = self.rows["photograph"][start:], self.scores(scorer, start)
      floor = -np.inf
      if self.first and not is_exact:
        listed, features = self._shortlist(self.first, scorer, count)
        exact = scorer(features)
        floor = np.median(exact)  # Below that, the first pass has missed too many.
        owners, scores = np.append(owners, listed), np.append(scores, exact)
      starts = np.flatnonzero(np.diff(owners, prepend=0))
      best = np.maximum.reduceat(scores, starts)
      order = np.argsort(-best, kind="stable")
      for number in owners[starts][order[best[order] >= floor]].tolist():
        if number not in seen:
          seen.add(number)
          yield number
      if is_exact:
        return
      count *= 8

  def _shortlist(
    self, first: first_pass.FirstPass, scorer: Scorer, count: int
  ) -> tuple[np.ndarray, Features]:
    """Returns the photographs and features of about `count` rows."""
    # Expansion asks twice with the same sources, and need not scan or read the rows again.
    latest, is_short = self._latest, count == _SHORTLIST
    if is_short and latest and latest[0] is scorer.sources:
      return latest[1:]
    numbers = np.sort(first.shortlist(scorer.linear.weights, count))
    listed = self._catalogue.scattered_rows(self.rows.dtype, numbers[numbers < len(self.rows)])
    found = listed["photograph"], self.space.features(listed)
    self._latest = (scorer.sources, *found) if is_short else None
    return found

  def _features(self, rows: slice) -> Features:
    if rows.start >= self._coded and self._uncoded is not None:
      return self._uncoded.take(slice(rows.start - self._coded, rows.stop - self._coded))
    return self.space.features(self.rows[rows])

  @functools.cached_property
  def _uncoded(self) -> Features | None:
    """Every query scores these rows exactly, so they are kept ready if they are few."""
    is_few = len(self.rows) - self._coded <= first_pass.LEAST_ROWS
    return self.space.features(self.rows[self._coded :]) if is_few else None


def is_there(entry: Entry) -> bool:
  """Tells whether the file still looks like the one that was indexed. It is not opened."""
  try:
    return entry.photo.path is not None and entry.photo.path.stat().st_size == entry.file_size
  except OSError:
    return False


def explained(peak: Found, scorer: Scorer, asked: Query, words: Words, evidence: Evidence) -> Hit:
  """Returns the peak as a hit, with the sources that raised it most."""
  scored, features = peak.scored, peak.scored.features.take(slice(peak.number, peak.number + 1))
  likes: Sequence[str] = asked.like
  if len(words.like):
    likes = [asked.like[features.logits(words.like).argmax()]]
  likeness = f"its likeness to {' or '.join(likes)}"
  shown = {
    "your examples": evidence.own,
    likeness: evidence.like,
    "what you marked as similar": evidence.similar,
  }
  resemblance = {
    phrase: (each.looks @ features.looks[0]).max()
    for phrase, each in shown.items()
    if len(each.looks)
  }
  phrases = {
    query.NAME: "its name",
    query.DESCRIPTION: "your description",
    query.LIKE: likeness,
    query.KIN: f"being a rare thing akin to {' or '.join(likes)}",
    query.UNLIKE: "",  # It only lowers a score.
    query.OBJECTNESS: "being a distinct object",
    query.EXPANSION: "looking like other good hits",
    query.MACHINE: "your examples"
    if len(evidence.own.looks)
    else max(resemblance, key=resemblance.__getitem__, default="differing from the wrong hits"),
  }
  parts = dict.fromkeys(phrases.values(), 0.0)
  for key, source in scorer.parts.items():
    parts[phrases[key]] += float(source(features)[0])
  least = max(0, _WORTH_SAYING * max(parts.values()))
  reasons = sorted((p for p in parts if parts[p] > least), key=parts.__getitem__, reverse=True)
  return Hit(
    scored.photo, peak.box, peak.score, scored.digest, tuple(reasons or ["nothing in particular"])
  )


def suppression(rows: np.ndarray) -> engine.Suppression:
  """Windows, which have no embedding, need their own kind."""
  return engine.of_detections if rows["embedding"].shape[1] else engine.of_windows
