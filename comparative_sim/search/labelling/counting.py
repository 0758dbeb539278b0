"""How many photographs hold a category, with an interval.

The model's log odds are taken to be off by an unknown smooth function of themselves. The answers
of a check narrow that function down, and the photographs that nobody judged are then simulated.

P: photographs, S: simulations, K: knots.
"""

from typing import NamedTuple

import numpy as np
from ml_collections import ConfigDict

from comparative_sim.search.labelling import bayes, classifier, judging
from comparative_sim.search.labelling.checking import Check
from comparative_sim.search.labelling.judging import Judged
from comparative_sim.search.prior import sigmoid

_LEAST_CHECKED = 10  # For an estimate, if the marks do not calibrate the model.
_SIMULATIONS = 2000
_KNOTS = np.arange(-10.0, 7.0, 2.0)  # In log odds.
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


def count(judged: Judged, check: Check, allowed: np.ndarray, config: ConfigDict) -> Count:
  """Counts among the `allowed` [P] photographs."""
  events, is_confirmed = judged.search.snapshot.events, judged.is_confirmed & allowed
  is_answered = check.is_answered & ~np.isnan(judged.log_odds)
  found = np.unique(events[is_confirmed])
  known = Count(int(is_confirmed.sum()), len(found), int(is_answered.sum()))
  is_open = check.is_open & ~np.isnan(judged.log_odds)
  if is_open.any() and judged.classifier.lack and known.checked < _LEAST_CHECKED:
    return known
  random = np.random.default_rng(0)
  errors = _errors(judged, np.flatnonzero(is_answered), config, random)
  log_odds = judged.log_odds[is_open]
  open_events, owners, sizes = np.unique(events[is_open], return_inverse=True, return_counts=True)
  best = np.full(len(open_events), -np.inf)
  np.maximum.at(best, owners, log_odds)
  best = best[~np.isin(open_events, found)]
  photographs = known.confirmed + _simulated(log_odds, sizes[owners], errors, random)
  visits = len(found) + _simulated(best, np.ones(len(best)), errors, random)
  return Count(*known[:3], *_summary(photographs), *_summary(visits))


def _errors(
  judged: Judged, answered: np.ndarray, config: ConfigDict, random: np.random.Generator
) -> np.ndarray:
  """Returns draws [S, K] of what the log odds lack at each knot."""
  snapshot, level = judged.search.snapshot, classifier.level_of(judged.search)
  # The answers are marks, which the model has learned from.
  unseen = map(judged.classifier.without, snapshot.event_keys(snapshot.numbers[answered]))
  pairs = zip(answered[:, None], unseen, strict=True)
  log_odds = np.array([judging.log_odds(level, one, [each]).item() for one, each in pairs])
  gaps = _KNOTS[:, None] - _KNOTS
  covariance = config.shift**2 + config.bend**2 * np.exp(-np.abs(gaps) / 4)
  answers = judged.is_confirmed[answered]
  observed = bayes.Observed(_between_knots(log_odds), answers, np.ones(len(answers)), log_odds)
  prior = bayes.Belief(np.zeros(len(_KNOTS)), covariance)
  return bayes.sample(prior, observed, _SIMULATIONS, random)


def _simulated(
  log_odds: np.ndarray, frames: np.ndarray, errors: np.ndarray, random: np.random.Generator
) -> np.ndarray:
  """Returns totals [S] of some photographs, each of which is in an event of so many `frames`."""
  steps, places, counts = np.unique(
    np.round(log_odds / _STEP), return_inverse=True, return_counts=True
  )
  chances = sigmoid(_STEP * steps + errors @ _between_knots(_STEP * steps).T)
  # The frames of a burst stand or fall together.
  bursts = np.ceil(counts**2 / np.bincount(places, frames)).astype(int)
  return random.binomial(bursts, chances) @ (counts / bursts)


def _between_knots(log_odds: np.ndarray) -> np.ndarray:
  """Returns the weights [P, K] of linear interpolation."""
  return np.column_stack([np.interp(log_odds, _KNOTS, knot) for knot in np.eye(len(_KNOTS))])


def _summary(totals: np.ndarray) -> tuple[float, int, int]:
  low, middle, high = np.quantile(totals, (0.025, 0.5, 0.975))
  return float(middle), int(np.floor(low)), int(np.ceil(high))
