"""The model's decisions as boxes, for an export. P: photographs."""

import collections
from collections.abc import Iterator, Sequence

import numpy as np

from comparative_sim import progress
from comparative_sim.export.contents import MOST_PREDICTED, Prediction
from comparative_sim.index.marks import RIGHT, Mark
from comparative_sim.label import best, counting, labels
from comparative_sim.label.decisions import EMPTY, NO, YES
from comparative_sim.label.season import Season
from comparative_sim.search import ranking

_BLOCK = 1024  # Photographs whose boxes are in memory at once.
_SURELY_EMPTY = 0.9  # More than a `yes`, since saying so erases another program's boxes.


def predicted(season: Season, categories: Sequence[str]) -> Iterator[Prediction]:
  """Yields the best box of each `yes` and `unsure`, unless a person has confirmed a box there."""
  advised = collections.defaultdict(list)
  for category in categories:
    advised[counting.count(season, season.column(category)).advice].append(repr(category))
  for advice in filter(None, advised):
    progress.log.warning(
      f"The predictions for {', '.join(advised[advice])} are incomplete. {advice}"
    )
  for category in categories:
    column = season.column(category)
    probabilities, decisions = labels.decided(season, column)
    is_open = season.allowed & ~np.isnan(probabilities) & ~_has_box(season, column)
    yield from _boxed(season, category, is_open & (decisions != NO))


def likely(season: Season, marks: Sequence[Mark]) -> Iterator[Prediction]:
  """Yields the boxes that a person has probably left unmarked in the photographs with `marks`.

  They are those of which the review page asks at a find, and the other categories' `yes`.
  """
  numbers = season.snapshot.numbers
  is_judged = np.isin(numbers, [mark.photograph or 0 for mark in marks])
  for category in sorted({mark.category for mark in marks if mark.verdict == RIGHT}):
    column, search = season.column(category), season.scores.search(category)
    has_box, is_yes = _has_box(season, column), labels.decided(season, column)[1] == YES
    yield from _boxed(season, category, is_judged & is_yes & ~has_box)
    for position in np.flatnonzero(has_box & season.is_seen).tolist():
      for hit in ranking.others(search, position):
        yield Prediction(category, int(numbers[position]), hit.box, season.config.yes, YES)


def empty(season: Season) -> frozenset[int]:
  """Returns the photographs in which the model is sure that there is nothing."""
  rows = best.best(season)
  owners = rows.owners[(rows.categories == EMPTY) & (rows.probabilities >= _SURELY_EMPTY)]
  return frozenset(rows.photographs[owner].number for owner in owners)


def _has_box(season: Season, column: int) -> np.ndarray:
  right = [mark.photograph or 0 for mark in season.marks(column) if mark.verdict == RIGHT]
  return np.isin(season.snapshot.numbers, right)


def _boxed(season: Season, category: str, which: np.ndarray) -> Iterator[Prediction]:
  """Yields the best box of the photographs in the mask [P]."""
  if not len(positions := np.flatnonzero(which & season.is_seen)):
    return
  search = season.scores.search(category)
  probabilities, decisions = labels.decided(season, season.column(category))
  probabilities[probabilities == 1] = MOST_PREDICTED  # An answer is sure of all but the box.
  for block in np.split(positions, range(_BLOCK, len(positions), _BLOCK)):
    photographs = zip(season.snapshot.photographs(block), block, strict=True)
    places = {each.digest: (each.number, position) for each, position in photographs}
    for hit in ranking.best_of_each(search, block):
      number, at = places[hit.digest or ""]
      yield Prediction(category, number, hit.box, probabilities[at], decisions[at])
