"""When to stop: how many of the remaining guesses are right, going by a random sample of them."""

from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from comparative_sim import names
from comparative_sim.errors import InputError
from comparative_sim.label import questions
from comparative_sim.label.questions import Question
from comparative_sim.label.season import Season
from comparative_sim.label.verdicts import HOLDS

NOTE, FORMAT_VERSION = "spot_check", 1


class Accuracy(NamedTuple):
  """The share of the unanswered visits whose best guess is right."""

  checked: int = 0  # Visits that were drawn, and answered.
  right: int = 0  # Those of them that had been guessed rightly when they were drawn.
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


class _Draws(NamedTuple):
  """The spot check of one filter. Each entry is a photograph's number and its visit's guess."""

  entries: list[tuple[int, str]]
  named: int  # The visits that were named before the first draw.


def spot_check(season: Season, more: bool) -> list[Question]:
  """Returns the draws that wait for an answer. With none, or `more`, it draws and stores others."""
  draws, visits = _stored(season)
  is_answered, named = season.is_named[visits], int(season.is_named.sum())
  waiting = [*questions.asked(season, visits[~is_answered])]
  if waiting and not more:
    return waiting
  if named != draws.named + is_answered.sum() or not len(visits):
    # Other answers have changed the guesses, so the earlier draws no longer speak for the rest.
    draws, visits, waiting = _Draws([], named), visits[:0], []
  random = np.random.default_rng([named, len(visits)])
  shuffled = random.permutation(np.setdiff1d(season.open_visits(), visits))
  drawn = [*questions.asked(season, shuffled[: max(season.config.draws - len(waiting), 0)])]
  entries = [*draws.entries, *((each.event, each.guesses[0][0]) for each in drawn)]
  checks = {**_checks(season), repr(season.where): _Draws(entries, draws.named)}
  season.index.set_notes(None, {NOTE: {"version": FORMAT_VERSION, "checks": checks}})
  return [*waiting, *drawn]


def accuracy(season: Season) -> Accuracy:
  """A visit that was passed over may be a hard one, so for the lower end it counts as wrong."""
  draws, visits = _stored(season)
  is_answered = season.is_named[visits]
  answered = np.flatnonzero(is_answered)
  right = sum(_is_right(season, visits[n], draws.entries[n][1]) for n in answered)
  found = Accuracy(len(answered), right, len(visits) - len(answered))
  if not found.checked or not (rest := len(season.open_visits())):
    return found
  wrong, skipped = found.checked - right, int(answered[-1]) + 1 - found.checked
  # The rest are few or many further draws of the same kind. The prior is Jeffreys's.
  low = stats.betabinom.ppf(0.025, rest, right + 0.5, wrong + skipped + 0.5) / rest
  high = stats.betabinom.ppf(0.975, rest, right + 0.5, wrong + 0.5) / rest if wrong else 1.0
  estimate = np.clip((right + 0.5) / (found.checked + 1), low, high)
  return found._replace(estimate=float(estimate), low=float(low), high=float(high))


def _is_right(season: Season, visit: int, guess: str) -> bool:
  holds = (season.verdicts.table[season.frames(visit)] == HOLDS).any(0)
  holds[season.outcomes.empty] &= holds.sum() == 1
  held = [names.fold(season.outcomes.names[column]) for column in np.flatnonzero(holds)]
  return names.fold(guess) in held


def _checks(season: Season) -> dict[str, Any]:
  stored = season.index.notes(None).get(NOTE, {"version": FORMAT_VERSION, "checks": {}})
  if stored["version"] != FORMAT_VERSION:
    raise InputError("A newer version made this index's spot check. Upgrade comparative-sim.")
  return dict(stored["checks"])


def _stored(season: Season) -> tuple[_Draws, np.ndarray]:
  """Returns the draws whose photographs are still there, and their visits."""
  entries, named = _checks(season).get(repr(season.where), ([], 0))
  positions = season.snapshot.positions(number for number, _ in entries)
  kept = [entry for entry, position in zip(entries, positions, strict=True) if position >= 0]
  return _Draws(kept, named), season.visits[positions[positions >= 0]]
