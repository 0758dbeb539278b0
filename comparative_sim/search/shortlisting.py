"""Guesses which photographs of a large index score best, so that only those are scored in full.

The first pass can only scan for linear functions of a row, and a score is not linear. So a linear
stand-in is fitted to the exact scores of some rows, and the rows that it finds are scored in turn.
Nothing here knows the score's formula. P: photographs, N: rows.
"""

from typing import NamedTuple

import numpy as np

from comparative_sim.features.columns import BOXES
from comparative_sim.search import scoring, space, training
from comparative_sim.search.levels import VIEWS, Level
from comparative_sim.search.scoring import Category
from comparative_sim.search.space import Rows
from comparative_sim.search.training import Scorer

_SAMPLE = 2048  # Random boxes, to whose best quarter the stand-in is fitted.
# For each photograph that is asked for:
_SCANNED_BOXES = 256
_NEW_VIEWS = 2  # In each round.
_BOXED_PHOTOGRAPHS = 3  # Whose views are scored because of their boxes.
_ROUNDS = 3
_CLUSTERS = 8  # Of the best views, whose directions the stand-in may use.


class _Known(NamedTuple):
  """The rows that have been scored."""

  numbers: np.ndarray  # [N]
  rows: Rows
  scores: np.ndarray  # [N]


def promising(category: Category, allowed: np.ndarray, count: int) -> np.ndarray:
  """Returns the positions of the `count` likeliest of the `allowed` [P] photographs."""
  guesses = np.where(allowed, 0, -np.inf)
  if BOXES in category.scorers:
    guesses += _by_boxes(category, allowed, count)
  if VIEWS in category.scorers:
    guesses += _by_views(category, allowed, count, guesses)
  return np.sort(_best(guesses, count))


def _by_boxes(category: Category, allowed: np.ndarray, count: int) -> np.ndarray:
  """Returns about the score [P] of each photograph's best box, up to a constant."""
  level, scorer = category.levels[BOXES], category.scorers[BOXES]
  rows = level.background.take(slice(_SAMPLE))
  scores = scoring.sources(scorer, rows).total
  best = _best(scores, max(len(scores) // 4, 64))
  probe = _stand_in(_features(scorer), rows.take(best), scores[best])
  numbers, rough = level.scan(probe, _SCANNED_BOXES * count, allowed)
  guesses = np.full(len(allowed), rough.min() if len(rough) else 0, np.float32)
  np.maximum.at(guesses, level.owners(numbers), rough)
  return guesses


def _by_views(
  category: Category, allowed: np.ndarray, count: int, by_boxes: np.ndarray
) -> np.ndarray:
  """Returns what each photograph's best view adds [P]. One that was not reached adds little."""
  level, scorer = category.levels[VIEWS], category.scorers[VIEWS]
  features = _features(scorer)
  numbers = level.shortlist(features, count // 2, allowed)
  if BOXES in category.scorers:
    numbers = np.union1d(numbers, level.numbers(_best(by_boxes, _BOXED_PHOTOGRAPHS * count)))
  known = _scored(level, scorer, numbers)
  for _ in range(_ROUNDS * level.is_large * bool(len(numbers))):
    pass
  added = sum(scoring.of_views(known.scores, category.config))
  guesses = np.full(len(allowed), added.min() if len(added) else 0, np.float32)
  np.maximum.at(guesses, level.owners(known.numbers), added)
  return guesses


def _scored(level: Level, scorer: Scorer, numbers: np.ndarray) -> _Known:
  rows = level.rows(numbers)
  return _Known(numbers, rows, scoring.sources(scorer, rows).total)


def _features(scorer: Scorer) -> Rows:
  """Returns the linear functions of a row from which its score is made."""
  words, directions = scorer.words, scorer.learned.directions
  texts = np.vstack([words.name, words.like, words.unlike, words.objectness])
  return training.probes(texts, directions[directions.any(1)])


def _stand_in(features: Rows, rows: Rows, scores: np.ndarray) -> Rows:
  """Returns the sum of `features` that comes nearest to the `scores` [N] of the `rows`."""
  values = rows.meaning @ features.meaning.T + rows.appearance @ features.appearance.T
  values -= values.mean(0)
  weights = np.linalg.lstsq(values, scores - scores.mean(), 1e-4)[0]
  return Rows(*(weights[None] @ part for part in features))


def _best(scores: np.ndarray, count: int) -> np.ndarray:
  """Returns the places of the `count` best `scores`, in any order."""
  return np.argpartition(-scores, min(count, len(scores)) - 1)[:count]
