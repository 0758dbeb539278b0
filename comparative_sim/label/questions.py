"""Which visits to ask about. V: visits, K: outcomes, D: the size of an appearance."""

import itertools
import numbers
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from comparative_sim.errors import InputError
from comparative_sim.features.columns import CROPS, PLACE
from comparative_sim.index.photographs import Photograph
from comparative_sim.index.snapshot import Snapshot
from comparative_sim.label.season import Season
from comparative_sim.search.hits import Hit

_GUESSES = 9  # One for each number key.
_CANDIDATES = 512  # Visits whose appearance is read, of the open ones and of the named ones.


class Question(NamedTuple):
  """One visit, to be answered with `Index.answer`."""

  digests: tuple[str, ...]  # All of its frames. The first shows the thing best.
  guesses: tuple[tuple[str, float], ...]  # Names and their probabilities, the likeliest first.
  frames: tuple[Hit, ...]  # In the same order. A box is on the thing, or is the whole frame.
  event: int


def questions(season: Season, count: int, skip: Iterable[str]) -> list[Question]:
  return _first(count, asked(season, _by_worth(season, season.open_visits(skip))))


def sheet(season: Season, category: str, count: int, skip: Iterable[str]) -> list[Question]:
  """Returns open visits whose best guess is the category, the surest first."""
  column, visits = season.column(category), season.open_visits(skip)
  visits = visits[season.of_visits[visits].argmax(1) == column]
  surest = visits[np.argsort(-season.of_visits[visits, column], kind="stable")]
  return _first(count, asked(season, surest))


def about(season: Season, digests: Iterable[str]) -> list[Question]:
  """Returns the question about each of these photographs' visits, whether it is named or not."""
  return [*asked(season, season.visits_of(digests))]


def asked(season: Season, visits: Iterable[int]) -> Iterator[Question]:
  """Yields the question about each visit that still has a file to show."""
  snapshot, scores = season.snapshot, season.scores
  for visit in visits:
    chances, positions = season.of_visits[visit], season.frames(visit)
    likeliest = np.argsort(-chances, kind="stable")[:_GUESSES].tolist()
    # For "empty", the frame to look at is the one that speaks most against it.
    own, places = scores.frames[positions], _places(snapshot, positions)
    shown = own[:, likeliest[0]] if likeliest[0] < own.shape[1] else own.max(1)
    # Before a fixed camera, the pixels tell better than the score which frame shows the thing.
    is_fixed = (places["box"][:, 2] > 0) & snapshot.has_background[positions]
    clarity = np.where(is_fixed, places["objectness"], -np.inf)
    photographs = snapshot.photographs(positions)
    is_gone = np.array([*map(snapshot.is_gone, photographs)])
    if is_gone.all():
      continue
    order = np.lexsort((-shown, -clarity, is_gone)).tolist()
    frames = tuple(_frame(photographs[n], places[n], shown[n]) for n in order)
    guesses = tuple((season.outcomes.names[c], float(chances[c])) for c in likeliest)
    yield Question(
      tuple(photographs[n].digest for n in order), guesses, frames, photographs[0].event
    )


def _first(count: int, found: Iterator[Question]) -> list[Question]:
  if not isinstance(count, numbers.Integral) or count < 1:
    raise InputError(f"`count` must be a whole number of at least 1; got {count!r}.")
  return [*itertools.islice(found, count)]


def _places(snapshot: Snapshot, positions: np.ndarray) -> np.ndarray:
  """Returns the `PLACE` of each photograph's first crop, or an empty one."""
  found = np.zeros(len(positions), PLACE)
  if crops := snapshot.parts.get(CROPS):
    has_one = crops.counts[positions] > 0
    found[has_one] = crops.records[crops.starts[positions[has_one]]]
  return found


def _frame(photograph: Photograph, place: np.void, score: float) -> Hit:
  photo = photograph.photo
  box = tuple(place["box"].tolist()) if place["box"][2] else (0, 0, photo.width, photo.height)
  return Hit(
    photo,
    box,
    float(np.nan_to_num(score)),
    photograph.digest,
    time=photograph.time,
    camera=photograph.camera or None,
    event=photograph.event,
  )


def _by_worth(season: Season, visits: np.ndarray) -> Iterator[int]:
  """Yields the visits, first those that are in doubt and unlike all that were asked before."""
  chances = season.of_visits[visits]
  unknown = chances[:, season.outcomes.unknown].copy()
  chances[:, season.outcomes.unknown] = 0  # To be sure of that is to need an answer.
  second, first = np.partition(chances, -2, axis=1)[:, -2:].T
  doubt = 1 - first + second + unknown
  named = np.flatnonzero(season.is_named & season.most(season.is_seen))
  known = _looks(season, named[:: len(named) // _CANDIDATES + 1])
  order = np.argsort(-doubt, kind="stable")
  for some in np.split(order, range(_CANDIDATES, len(order), _CANDIDATES)):
    looks, nearest = _looks(season, visits[some]), np.zeros(len(some))
    worth = doubt[some] + season.config.novelty * (1 - (looks @ known.T).max(1, initial=0))
    is_left = np.ones(len(some), bool)
    for _ in some:
      chosen = np.where(is_left, worth * (1 - nearest), -np.inf).argmax()
      yield visits[some[chosen]]
      is_left[chosen], nearest = False, np.maximum(nearest, looks @ looks[chosen])


def _looks(season: Season, visits: np.ndarray) -> np.ndarray:
  """Returns the appearance [V, D] of the frame of each visit that fits a name best."""
  match = np.nan_to_num(season.scores.match, nan=-np.inf)
  frames = map(season.frames, visits.tolist())
  return season.scores.appearance(np.array([each[match[each].argmax()] for each in frames], int))
