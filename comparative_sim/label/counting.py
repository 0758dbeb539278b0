"""How many photographs hold a category, with an interval.

The expected log odds are taken to be off by an unknown smooth function of themselves. The answers
of a check narrow that function down, and the photographs that nobody judged are then simulated.

P: photographs, S: simulations, F: the coefficients of the error, R: readings of the answers.
"""

from typing import NamedTuple

import numpy as np
from ml_collections import ConfigDict

from comparative_sim.label import bayes, classifier, judging
from comparative_sim.label.checking import Check
from comparative_sim.label.expectation import Expectation
from comparative_sim.label.judging import Judged
from comparative_sim.search.prior import sigmoid

_LEAST_CHECKED = 10  # For an estimate, if the model is not believed.
_SIMULATIONS = 2000
_KNOTS = np.arange(-10.0, 7.0, 2.0)  # In log odds.
_REACH = 4.0  # The distance over which the errors at two knots are alike.
_STEP = 0.1  # Photographs whose log odds round to one multiple of this are simulated together.


class Count(NamedTuple):
  """A category's photographs and events. Each total includes what is confirmed."""

  confirmed: int
  confirmed_events: int
  checked: int  # Photographs that were drawn for a check, and answered.
  estimate: float | None = None  # None: there is too little evidence.
  low: int | None = None  # The ends of a 95% interval.
  high: int | None = None
  estimate_events: float | None = None
  low_events: int | None = None
  high_events: int | None = None


class Errors(NamedTuple):
  """Draws of how far an expectation is off."""

  expectation: Expectation
  coefficients: np.ndarray  # [S, F]

  @classmethod
  def given(
    cls,
    expectation: Expectation,
    log_odds: np.ndarray,
    answers: np.ndarray,
    random: np.random.Generator,
  ) -> "Errors":
    """`answers` [P] are on photographs of which the model had one of these `log_odds` [R, P]."""
    config, gaps = expectation.config, np.abs(_KNOTS[:, None] - _KNOTS)
    covariance = np.pad(config.shift**2 + config.bend**2 * np.exp(-gaps / _REACH), (0, 1))
    covariance[-1, -1] = config.overlooked_spread**2
    prior, drawn = bayes.Belief(np.zeros(len(covariance)), covariance), []
    for reading in log_odds:
      expected, features = _terms(expectation, reading)
      observed = bayes.Observed(features, answers, np.ones(len(answers)), expected)
      drawn.append(bayes.sample(prior, observed, _SIMULATIONS // len(log_odds), random))
    return cls(expectation, np.vstack(drawn))

  def totals(
    self, log_odds: np.ndarray, frames: np.ndarray, random: np.random.Generator
  ) -> np.ndarray:
    """Returns the finds [S] among some photographs, each in an event of so many `frames` [P]."""
    steps, places, counts = np.unique(
      np.round(log_odds / _STEP), return_inverse=True, return_counts=True
    )
    expected, features = _terms(self.expectation, _STEP * steps)
    chances = sigmoid(expected + self.coefficients @ features.T)
    # The frames of a burst stand or fall together.
    bursts = np.ceil(counts**2 / np.bincount(places, frames)).astype(int)
    return random.binomial(bursts, chances) @ (counts / bursts)


def count(judged: Judged, check: Check, allowed: np.ndarray, config: ConfigDict) -> Count:
  """Counts among the `allowed` [P] photographs."""
  events, is_confirmed = judged.search.snapshot.events, judged.is_confirmed & allowed
  is_open, is_answered = (each & judged.is_seen for each in (check.is_open, check.is_answered))
  found = np.unique(events[is_confirmed])
  known = Count(int(is_confirmed.sum()), len(found), int(is_answered.sum()))
  if not is_open.any():
    return Count(*known[:3], *_summary([known.confirmed]), *_summary([len(found)]))
  if not judged.credit.is_full and known.checked < _LEAST_CHECKED:
    return known

  random, answers = np.random.default_rng(0), is_confirmed[is_answered]
  errors = Errors.given(judged.expectation(config), _held_out(judged, is_answered), answers, random)
  log_odds = judged.log_odds[is_open]
  open_events, owners, sizes = np.unique(events[is_open], return_inverse=True, return_counts=True)
  photographs = known.confirmed + errors.totals(log_odds, sizes[owners], random)
  if sizes.max() == 1 and not np.isin(open_events, found).any():  # Each open one is an event.
    return Count(*known[:3], *_summary(photographs), *_summary(photographs - known[0] + known[1]))
  best = np.full(len(open_events), -np.inf)
  np.maximum.at(best, owners, log_odds)
  best = best[~np.isin(open_events, found)]
  visits = len(found) + errors.totals(best, np.ones(len(best)), random)
  return Count(*known[:3], *_summary(photographs), *_summary(np.minimum(visits, photographs)))


def _held_out(judged: Judged, which: np.ndarray) -> np.ndarray:
  """An answer is a mark, which the model has learned. Returns its log odds [2, P] without that.

  Without its own event alone, the model is flattered: a surprising find leads to others like it,
  which then explain it. Without all later marks too, the model is worse than it is by now.
  """
  snapshot, level = judged.search.snapshot, classifier.level_of(judged.search)
  marks = sorted(judged.search.marks, key=lambda mark: mark.changed or 0)
  keys = snapshot.event_keys(mark.photograph for mark in marks)
  places = {mark.photograph: place for place, mark in enumerate(marks)}
  found = np.zeros((2, which.sum()))
  for number, position in enumerate(np.argwhere(which)):
    since = keys[places[snapshot.numbers[position].item()] :]
    unseen = [judged.classifier.without(events) for events in (since[:1], since)]
    found[:, number] = judging.log_odds(level, position, unseen)[:, 0]
  return found


def _terms(expectation: Expectation, log_odds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
  """Returns the expected log odds [P], and the weight [P, F] of each error in them."""
  expected = expectation.log_odds(log_odds)
  between = [np.interp(expected, _KNOTS, knot) for knot in np.eye(len(_KNOTS))]
  return expected, np.column_stack([*between, 1 - np.exp(log_odds - expected)])


def _summary(totals: np.ndarray | list[int]) -> tuple[float, int, int]:
  low, middle, high = np.quantile(totals, (0.025, 0.5, 0.975))
  return float(middle), int(np.floor(low)), int(np.ceil(high))
