"""Guesses which photographs of a large index score best, so that only those are scored in full.

The first pass can only scan for linear functions of a row, and a score is not linear. So probes
are fitted to the exact scores of some rows, and the rows that they find are scored in turn.
Nothing here knows the score's formula. P: photographs, N: rows, D: the size of an appearance.
"""

import numpy as np

from comparative_sim.features import columns
from comparative_sim.features.columns import BOXES
from comparative_sim.search import scoring, space, training
from comparative_sim.search.levels import VIEWS, Level
from comparative_sim.search.scoring import Category
from comparative_sim.search.space import Rows
from comparative_sim.search.training import Scorer

_SAMPLE = 1024  # Random rows, whose exact scores give the first probes.
_FITTED = 512  # A stand-in is fitted to so many of the best rows.
_LEADERS, _GROUPS = 64, 16  # The best views, and the groups of them around which more are sought.
_ROUNDS, _ROUNDS_WITH_BOXES = 3, 2  # Of that. With boxes, the best photographs lead, not views.
# For each photograph that is asked for:
_SCANNED_BOXES = 256
_WIDER = 3  # Photographs that get a second look for their boxes, and likewise for their views.
_VIEWS_A_PROBE = 2


def promising(category: Category, allowed: np.ndarray, count: int) -> np.ndarray:
  """Returns the positions of the `count` likeliest of the `allowed` [P] photographs."""
  barred, wider = np.where(allowed, 0, -np.inf), min(_WIDER * count, allowed.sum())
  if BOXES not in category.scorers:
    views = _views(category, allowed, count, np.zeros(0, int))
    return np.sort(_best(barred + _by_photograph(category.levels[VIEWS], views), count))
  boxes, rough = _boxes(category, allowed, count)
  by_boxes = barred + (rough.min() if len(rough) else 0)
  by_boxes[category.levels[BOXES].owners(boxes)] = rough
  if VIEWS not in category.scorers:
    return np.sort(_best(by_boxes, count))
  views = _views(category, allowed, count, _best(by_boxes, wider))
  added = scoring.of_views(category, _by_photograph(category.levels[VIEWS], views))
  by_views = barred + np.add(*added)
  positions = np.unique([_best(each, wider) for each in (by_boxes, by_views, by_boxes + by_views)])
  guesses = _together(category, positions, boxes, views)
  # The best photographs need not be those with the best views, so their neighbours get a look too.
  for _ in range(_ROUNDS_WITH_BOXES):
    leaders = positions[_best(guesses, _LEADERS)]
    more = np.setdiff1d(_neighbours(category, leaders, views, allowed, count), positions)
    guesses = np.append(guesses, _together(category, more, boxes, views) if len(more) else [])
    positions = np.append(positions, more)
  return np.sort(positions[_best(guesses, count)])


def _boxes(category: Category, allowed: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
  """Returns the best box of many good photographs, and its rough score, up to a constant."""
  level, scorer = category.levels[BOXES], category.scorers[BOXES]
  sample = level.background.take(slice(_SAMPLE))
  probe = _stand_in(_features(scorer), sample, scoring.sources(scorer, sample).total)
  numbers, rough = level.scan(probe, _SCANNED_BOXES * count, allowed)
  order = np.argsort(-rough)
  best = order[np.unique(level.owners(numbers[order]), return_index=True)[1]]
  return numbers[best], rough[best]


def _views(category: Category, allowed: np.ndarray, count: int, also: np.ndarray) -> np.ndarray:
  """Returns the scores [N] of all views. Those not reached get the least of the others.

  A view's score has a peak for each kind of thing that may be the category. So, without boxes, this
  climbs from the best known views to their neighbours. It `also` scores some photographs' views.
  """
  level, scorer = category.levels[VIEWS], category.scorers[VIEWS]
  features, sample = _features(scorer), level.background.take(slice(_SAMPLE))
  probes = _joined(features, _leads(features, sample, scoring.sources(scorer, sample).total))
  numbers = np.union1d(level.shortlist(probes, count // 2, allowed), level.numbers(also))
  rows = level.rows(numbers)
  scores = scoring.sources(scorer, rows).total
  climbs = level.is_large and len(numbers) and BOXES not in category.scorers
  for _ in range(_ROUNDS if climbs else 0):
    found = level.shortlist(_leads(features, rows, scores), _VIEWS_A_PROBE * count, allowed)
    more = level.rows(new := np.setdiff1d(found, numbers))
    numbers, rows = np.append(numbers, new), _joined(rows, more)
    scores = np.append(scores, scoring.sources(scorer, more).total)
  guesses = np.full(len(level), scores.min() if len(scores) else 0, np.float32)
  guesses[numbers] = scores
  return guesses


def _neighbours(
  category: Category, leaders: np.ndarray, scores: np.ndarray, allowed: np.ndarray, count: int
) -> np.ndarray:
  """Returns the photographs near some `leaders`, given the `scores` [N] of all views."""
  level = category.levels[VIEWS]
  numbers = level.numbers(leaders)
  if not len(numbers):
    return numbers
  order = numbers[np.argsort(-scores[numbers])]
  rows = level.rows(order[np.unique(level.owners(order), return_index=True)[1]])
  near = training.probes(rows.meaning[:0], _groups(rows.appearance))
  return np.unique(level.owners(level.shortlist(near, count, allowed)))


def _together(
  category: Category, positions: np.ndarray, best: np.ndarray, of_views: np.ndarray
) -> np.ndarray:
  """Returns about the scores of some photographs, and completes theirs among `of_views` [N].

  A crop counts only for the boxes that it shows. So those are scored, along with the `best` ones,
  and any other box is taken for an ordinary photograph's best.
  """
  boxes, views = category.levels[BOXES], category.levels[VIEWS]
  counts, seen = views.counts[positions], views.numbers(positions)
  unknown = seen[of_views[seen] == of_views.min()]
  of_views[unknown] = np.maximum(scoring.of_rows(category, VIEWS, unknown), of_views.min())
  is_view = np.arange(counts.max(initial=1)) < counts[:, None]
  places = np.zeros((*is_view.shape, 4), int)
  places[is_view] = views.places(seen)["box"]
  crops = np.repeat(places[:, 1:], boxes.counts[positions], 0)
  ordinary = scoring.typical(category, BOXES)

  def guessed(category: Category, name: str, numbers: np.ndarray) -> np.ndarray:
    if name == VIEWS:
      return of_views[numbers]
    is_shown = columns.view_of(boxes.places(numbers)["box"][:, None], crops)[:, 0] > 0
    chosen, scores = is_shown | np.isin(numbers, best), np.full(len(numbers), ordinary)
    scores[chosen] = scoring.of_rows(category, BOXES, numbers[chosen])
    return scores

  return scoring.of_photographs(category, positions, guessed).scores.max(1)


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


def _by_photograph(level: Level, scores: np.ndarray) -> np.ndarray:
  """Returns each photograph's best [P] of a level's `scores` [N]. With no row it gets the worst."""
  best, has_rows = np.full(len(level.counts), scores.min()), level.counts > 0
  best[has_rows] = np.maximum.reduceat(scores, level.starts[has_rows])
  return best


def _joined(first: Rows, second: Rows) -> Rows:
  return Rows(*map(np.vstack, zip(first, second, strict=True)))


def _best(scores: np.ndarray, count: int) -> np.ndarray:
  """Returns the places of the `count` best `scores`, in any order."""
  return np.argpartition(-scores, min(count, len(scores)) - 1)[:count]
