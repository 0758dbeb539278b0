"""Every category's score of every photograph, for labels, questions and counts.

It is the score of the photograph's best hit in a search. P: photographs, C: categories.
"""

import dataclasses
import functools
from collections.abc import Sequence

import numpy as np

from comparative_sim import names
from comparative_sim.index.answers import EMPTY
from comparative_sim.index.categories import Query
from comparative_sim.index.snapshot import Snapshot
from comparative_sim.search.evidence import Evidence
from comparative_sim.search.prior import Hypotheses
from comparative_sim.search.scoring import Scorer, Search
from comparative_sim.search.space import Rows, unit
from comparative_sim.search.table import Table
from comparative_sim.search.words import ABSENT

_FOLDS = 4
_BLOCK = 1024  # Photographs whose boxes are in memory at once.


@dataclasses.dataclass(eq=False)
class Scores:
  """Uncalibrated log odds, with the categories competing. NaN: a photograph has no vectors."""

  snapshot: Snapshot
  searches: Sequence[Search]
  is_held_out: bool = False

  @property
  def names(self) -> tuple[str, ...]:
    return tuple(search.name for search in self.searches)

  def search(self, category: str) -> Search:
    if names.fold(category) == EMPTY:
      first, number = self.searches[0], len(self._first.asked)
      return Search(self.snapshot, Query(category), category, (), first.known, self._first, number)
    return next(each for each in self.searches if names.fold(each.name) == names.fold(category))

  def held_out(self) -> "Scores":
    """Returns the scores with each judged event's from a machine that has not seen it."""
    return dataclasses.replace(self, is_held_out=True)

  @functools.cached_property
  def frames(self) -> np.ndarray:
    """[P, C] each frame's own score, given that something is there."""
    if len(self._scored) == 1:
      return self._scored[self._first][0]
    return np.column_stack([self._scored[each.scorer][0][:, each.number] for each in self.searches])

  @functools.cached_property
  def log_odds(self) -> np.ndarray:
    """[P, C] the best score of its visit."""
    views = self._first.views
    return views.of_visits(self.frames) if views else self.frames

  @property
  def empty(self) -> np.ndarray:
    """[P] that its visit holds nothing."""
    return self._scored[self._first][1]

  @functools.cached_property
  def match(self) -> np.ndarray:
    """[P] how well any name fits it, in the network's own log odds."""
    if not (views := self._first.views):
      return self.frames.max(1)
    return views.of_frames(self._first.weighed()[1].match[None], 0)[:, 0]

  def appearance(self, positions: np.ndarray) -> np.ndarray:
    """Returns the unit vectors [n, D] of some photographs or their visits."""
    if views := self._first.views:
      return views.table.rows.take(views.main[positions]).appearance
    boxes = self._first.boxes
    assert boxes
    return unit(boxes.sample.rows(boxes.level.records(boxes.level.starts[positions])).appearance)

  @property
  def _first(self) -> Scorer:
    return self.searches[0].scorer

  @functools.cached_property
  def _scored(self) -> dict[Scorer, tuple[np.ndarray, np.ndarray]]:
    """Each scorer's scores [P, C], and the log odds [P] of an empty visit."""
    scorers = dict.fromkeys(search.scorer for search in self.searches)
    return {each: (self._of_views if each.views else self._of_boxes)(each) for each in scorers}

  def _of_views(self, scorer: Scorer) -> tuple[np.ndarray, np.ndarray]:
    views = scorer.views
    assert views
    rows = scorer.rows.copy() if self.is_held_out else scorer.rows
    gains = scorer.gains.of_all(scorer.probes, scorer.fits) if scorer.gains else None
    for fold, positions in self._folds(scorer.of_views) if self.is_held_out else ():
      positions = positions[views.main[positions] >= 0]
      numbers = views.level.numbers(positions)
      own = np.union1d(views.row_of[numbers], views.main[positions])
      said = Hypotheses(*(each[..., own] for each in scorer.weighed()[1]))
      trained = scorer.train(scorer.of_views.without(fold))
      rows[:, own] = trained.scores(said, Table(views.table.rows.take(own)))
      if scorer.gains and gains is not None and np.isin(scorer.of_boxes.events, fold).any():
        probes = scorer.train_boxes(scorer.of_boxes.without(fold))
        gains[:, numbers] = scorer.gains.of_some(probes, scorer.fits, positions)
    frames = views.of_frames(rows[:-1], scorer.config.crop_cost, gains)
    return frames, np.where(views.main >= 0, rows[-1, views.main], np.nan)

  def _of_boxes(self, scorer: Scorer) -> tuple[np.ndarray, np.ndarray]:
    boxes = scorer.boxes
    assert boxes
    level, found = boxes.level, np.full((len(self.snapshot), len(scorer.asked)), np.nan, np.float32)

    def enter(probes: Rows, positions: np.ndarray) -> None:
      positions = positions[level.counts[positions] > 0]
      for start in range(0, len(positions), _BLOCK):
        counts = level.counts[block := positions[start : start + _BLOCK]]
        scores = boxes.scores(probes, level.numbers(block))
        found[block] = np.maximum.reduceat(scores.T, counts.cumsum() - counts)

    enter(scorer.probes, np.arange(len(self.snapshot)))
    for fold, positions in self._folds(scorer.of_boxes) if self.is_held_out else ():
      enter(scorer.train_boxes(scorer.of_boxes.without(fold)), positions)
    return found, np.full(len(self.snapshot), ABSENT)

  def _folds(self, given: Evidence) -> list[tuple[np.ndarray, np.ndarray]]:
    """Splits this index's judged events. Returns each fold's keys, and its photographs' positions.

    A category's finds are dealt out in turn, so that no fold takes all of them.
    """
    is_here = np.isin(given.events, self._keys)
    ordered = given.events[is_here][np.argsort(given.is_own.argmax(0)[is_here], kind="stable")]
    events = np.array([*dict.fromkeys(ordered.tolist())], np.int64)
    folds = (events[start::_FOLDS] for start in range(min(_FOLDS, len(events))))
    return [(fold, np.flatnonzero(np.isin(self._keys, fold))) for fold in folds]

  @functools.cached_property
  def _keys(self) -> np.ndarray:
    return self.snapshot.event_keys(self.snapshot.numbers)
