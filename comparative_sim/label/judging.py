"""What the model and the marks say of each photograph. P: photographs."""

import collections
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from ml_collections import ConfigDict

from comparative_sim.index.marks import RIGHT, Mark
from comparative_sim.index.snapshot import Snapshot
from comparative_sim.label import classifier, credit
from comparative_sim.label.classifier import Classifier
from comparative_sim.label.credit import Credit
from comparative_sim.label.expectation import Expectation
from comparative_sim.search.levels import Level
from comparative_sim.search.ranking import Search

_BLOCK = 1024  # Photographs whose rows are in memory at once.


class Judged(NamedTuple):
  """One category in the photographs of a snapshot."""

  search: Search
  classifier: Classifier
  credit: Credit
  log_odds: np.ndarray  # [P] the model's. NaN: it was not asked for, or has no vectors.
  is_confirmed: np.ndarray  # [P] it has a right mark.
  is_rejected: np.ndarray  # [P] it has only other marks.

  @property
  def is_seen(self) -> np.ndarray:
    """Tells which photographs [P] have been classified."""
    return ~np.isnan(self.log_odds)

  def expectation(self, config: ConfigDict) -> Expectation:
    return Expectation.of(self.log_odds[self.is_seen], self.credit.is_full, config)


def judge(searches: Iterable[Search], allowed: np.ndarray, config: ConfigDict) -> list[Judged]:
  """Classifies the `allowed` [P] photographs. Their rows are read once for all categories."""
  found, by_level = [], collections.defaultdict(list)
  for search in searches:
    snapshot, marks = search.snapshot, search.marks
    is_confirmed = having(snapshot, (mark for mark in marks if mark.verdict == RIGHT))
    is_rejected = having(snapshot, marks) & ~is_confirmed
    level, fitted = classifier.level_of(search), classifier.of_search(search, config)
    earned, unknown = (
      credit.earned(fitted, level.background, config),
      np.full(len(snapshot), np.nan),
    )
    found.append(Judged(search, fitted, earned, unknown, is_confirmed, is_rejected))
    by_level[level].append(found[-1])
  for level, some in by_level.items():
    positions = np.flatnonzero(allowed & (level.counts > 0))
    values = log_odds(level, positions, [each.classifier for each in some])
    for each, own in zip(some, values, strict=True):
      each.log_odds[positions] = own
  return found


def log_odds(level: Level, positions: np.ndarray, classifiers: Sequence[Classifier]) -> np.ndarray:
  """Returns those of each photograph's likeliest row [classifiers, P]."""
  found = np.empty((len(classifiers), len(positions)))
  for start in range(0, len(positions), _BLOCK):
    block = positions[start : start + _BLOCK]
    rows, counts = level.rows(level.numbers(block)), level.counts[block]
    for own, each in zip(found, classifiers, strict=True):
      own[start : start + _BLOCK] = np.maximum.reduceat(
        each.log_odds(rows), counts.cumsum() - counts
      )
  return found


def having(snapshot: Snapshot, marks: Iterable[Mark]) -> np.ndarray:
  """Tells which photographs [P] have one of the `marks`."""
  return np.isin(snapshot.numbers, [mark.photograph or 0 for mark in marks])
