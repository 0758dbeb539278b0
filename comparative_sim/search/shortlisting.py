"""Guesses which photographs of a large index score best, so that only those are scored in full.

The first pass can only scan for linear functions of a row, and a score is not linear. So probes
are fitted to the exact scores of some rows, and the rows that they find are scored in turn.
Nothing here knows the score's formula. P: photographs, N: rows, D: the size of an appearance.
"""

import numpy as np

from comparative_sim.features.columns import BOXES
from comparative_sim.search import scoring, space, training
from comparative_sim.search.levels import VIEWS
from comparative_sim.search.scoring import Category
from comparative_sim.search.space import Rows
from comparative_sim.search.training import Scorer

_SAMPLE = 1024  # Random rows, whose exact scores give the first probes.
_FITTED = 512  # A stand-in is fitted to so many of the best rows.
_LEADERS, _GROUPS = 32, 8  # The best views, and the groups of them around which more are sought.
_ROUNDS = 3
# For each photograph that is asked for:
_SCANNED_BOXES = 256
_BOXED_PHOTOGRAPHS = 3  # Whose views are scored because of their boxes.
_VIEWS_A_PROBE = 2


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
  sample = level.background.take(slice(_SAMPLE))
  probe = _stand_in(_features(scorer), sample, scoring.sources(scorer, sample).total)
  numbers, rough = level.scan(probe, _SCANNED_BOXES * count, allowed)
  return _by_photograph(level.owners(numbers), rough, len(allowed))


def _by_views(
  category: Category, allowed: np.ndarray, count: int, by_boxes: np.ndarray
) -> np.ndarray:
  """Returns what each photograph's best view adds [P].

  A view's score has a peak for each kind of thing that may be the category. So this climbs from
  the best views that are known to their neighbours, some rounds over.
  """
  level, scorer = category.levels[VIEWS], category.scorers[VIEWS]
  features, sample = _features(scorer), level.background.take(slice(_SAMPLE))
  probes = _joined(features, _leads(features, sample, scoring.sources(scorer, sample).total))
  numbers = level.shortlist(probes, count // 2, allowed)
  if BOXES in category.scorers:
    numbers = np.union1d(numbers, level.numbers(_best(by_boxes, _BOXED_PHOTOGRAPHS * count)))
  rows = level.rows(numbers)
  scores = scoring.sources(scorer, rows).total
  for _ in range(_ROUNDS if level.is_large and len(numbers) else 0):
    found = level.shortlist(_leads(features, rows, scores), _VIEWS_A_PROBE * count, allowed)
    more = level.rows(new := np.setdiff1d(found, numbers))
    numbers, rows = np.append(numbers, new), _joined(rows, more)
    scores = np.append(scores, scoring.sources(scorer, more).total)
  added = np.add(*scoring.of_views(category, scores))
  return _by_photograph(level.owners(numbers), added, len(allowed))


def _features(scorer: Scorer) -> Rows:
  """Returns the linear functions of a row from which its score is made."""
  words, directions = scorer.words, np.asarray(scorer.learned.directions)
  texts = np.vstack([words.name, words.like, words.unlike, words.objectness])
  return training.probes(texts, directions[directions.any(1)])


def _leads(features: Rows, rows: Rows, scores: np.ndarray) -> Rows:
  """Returns probes for more views like the best of some `rows`, which have those `scores` [N]."""
  leaders = rows.appearance[np.argsort(-scores)[:_LEADERS]]
  near = training.probes(features.meaning[:0], _groups(leaders))
  return _joined(near, _stand_in(_joined(features, near), rows, scores))


def _groups(appearances: np.ndarray) -> np.ndarray:
  """Returns the directions [groups, D] of some rows [N, D]. Each group forms around an outlier."""
  cosines, firsts = appearances @ appearances.T, [0]
  while len(firsts) < min(_GROUPS, len(appearances)):
    firsts.append(cosines[firsts].max(0).argmin())
  members = cosines[firsts].argmax(0) == np.arange(len(firsts))[:, None]
  return space.unit(members.astype(np.float32) @ appearances)


def _stand_in(features: Rows, rows: Rows, scores: np.ndarray) -> Rows:
  """Returns the sum of `features` that comes nearest to the best of the rows' `scores` [N]."""
  best = _best(scores, _FITTED)
  values = rows.meaning[best] @ features.meaning.T + rows.appearance[best] @ features.appearance.T
  weights = np.linalg.lstsq(values - values.mean(0), scores[best] - scores[best].mean(), 1e-4)[0]
  return Rows(*(weights[None] @ part for part in features))


def _by_photograph(owners: np.ndarray, scores: np.ndarray, count: int) -> np.ndarray:
  """Returns each photograph's best of some `scores` [N]. One that has none gets the worst."""
  best = np.full(count, scores.min() if len(scores) else 0, np.float32)
  np.maximum.at(best, owners, scores)
  return best


def _joined(first: Rows, second: Rows) -> Rows:
  return Rows(*map(np.vstack, zip(first, second, strict=True)))


def _best(scores: np.ndarray, count: int) -> np.ndarray:
  """Returns the places of the `count` best `scores`, in any order."""
  return np.argpartition(-scores, min(count, len(scores)) - 1)[:count]
