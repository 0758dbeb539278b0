"""When to stop: how many of the remaining guesses are right, going by a random sample of them.

The sample's answers teach the learner too. So each drawn visit is guessed again, by a learner that
has seen every answer but its own, which is how the remaining visits are guessed.
"""

import itertools
from typing import Any, NamedTuple

import numpy as np

from comparative_sim.errors import InputError
from comparative_sim.label import questions
from comparative_sim.label.questions import Question
from comparative_sim.label.season import Season
from comparative_sim.label.verdicts import HOLDS

NOTE, FORMAT_VERSION = "spot_check", 1


class Accuracy(NamedTuple):
  """The share of the unanswered visits whose best guess is right."""

  checked: int = 0  # Visits that were drawn, and answered.
  right: int = 0  # Those of them that the learner guesses rightly without their answer.
  pending: int = 0  # Visits that were drawn, and are not answered.
  estimate: float | None = None  # None: nothing is checked, or nothing is left.
  low: float | None = None  # The ends of a 95% interval.
  high: float | None = None

  @property
  def sentence(self) -> str:
    if self.estimate is None or self.low is None or self.high is None:
      return ""
    low, high = np.floor(100 * self.low), np.ceil(100 * self.high)
    return f"About {self.estimate:.0%} of the rest are right ({low:.0f} to {high:.0f})."


def spot_check(season: Season, more: bool) -> list[Question]:
  """Returns the draws that wait for an answer. With none, or `more`, it draws and stores others."""
  (visits, among), rest = _stored(season), season.open_visits()
  is_answered = season.is_named[visits]
  waiting = [*questions.asked(season, visits[~is_answered])]
  if waiting and not more:
    return waiting
  if len(rest) != among - is_answered.sum():  # The earlier draws were from other visits.
    visits, among, waiting = visits[:0], len(rest), []
  shuffled = np.random.default_rng([len(rest), len(visits)]).permutation(np.setdiff1d(rest, visits))
  wanted = max(season.config.draws - len(waiting), 0)
  drawn = [*itertools.islice(questions.asked(season, shuffled), wanted)]
  events = [*season.events[visits].tolist(), *(each.event for each in drawn)]
  checks = {**_checks(season), repr(season.where): {"drawn": events, "among": among}}
  note = {"version": FORMAT_VERSION, "checks": checks}
  season.index.set_notes(None, season.index.notes(None) | {NOTE: note})
  return [*waiting, *drawn]


def accuracy(season: Season) -> Accuracy:
  (visits, among), rest = _stored(season), len(season.open_visits())
  answered = np.flatnonzero(season.is_named[visits])
  right = sum(_is_right(season, visit) for visit in visits[answered])
  found = Accuracy(len(answered), right, len(visits) - len(answered))
  if not found.checked or not rest:
    return found
  skipped, unchecked = int(answered[-1]) + 1 - found.checked, max(among - found.checked, 1)
  fewest, most = wrong_among(unchecked, right, found.checked - right, skipped)
  # Visits that were named or indexed since then may be the right ones, or the wrong ones.
  most, fewest = most + max(rest - unchecked, 0), fewest - max(unchecked - rest, 0)
  low, high = np.clip([1 - most / rest, 1 - fewest / rest], 0, 1).tolist()
  estimate = min(max((right + 0.5) / (found.checked + 1), low), high)
  return found._replace(estimate=estimate, low=low, high=high)


def wrong_among(visits: int, right: int, wrong: int, skipped: int) -> tuple[float, float]:
  """Returns a 95% interval of the wrong guesses among further `visits`, given a random sample.

  Its ends are cautious in the way of Clopper and Pearson's. A visit that was passed over may be a
  hard one, so it counts as wrong for the upper end.
  """
  from scipy import stats  # Slow to import, and only a spot check needs it.

  fewest = stats.betabinom.ppf(0.025, visits, wrong, right + skipped + 1) if wrong else 0
  return fewest, stats.betabinom.ppf(0.975, visits, wrong + skipped + 1, right) if right else visits


def _is_right(season: Season, visit: int) -> bool:
  positions, outcomes = season.frames(visit), season.outcomes
  holds = (season.verdicts.table[positions] == HOLDS).any(0)
  holds[outcomes.empty] &= holds.sum() == 1
  chances = outcomes.chances(season.held_out, positions)
  return bool(holds[np.fmax.reduce(chances).argmax()])


def _checks(season: Season) -> dict[str, Any]:
  """Returns each filter's spot check."""
  stored = season.index.notes(None).get(NOTE, {"version": FORMAT_VERSION, "checks": {}})
  if stored["version"] != FORMAT_VERSION:
    raise InputError("A newer version made this index's spot check. Upgrade comparative-sim.")
  return dict(stored["checks"])


def _stored(season: Season) -> tuple[np.ndarray, int]:
  """Returns the drawn visits in their order, and the number from which they were drawn."""
  stored = _checks(season).get(repr(season.where), {"drawn": [], "among": 0})
  positions = season.snapshot.positions(stored["drawn"])
  return season.visits[positions[positions >= 0]], stored["among"]
