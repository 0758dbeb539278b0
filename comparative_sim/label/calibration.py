"""How far a category's log odds are off, going by judged visits that the learner had not seen.

They can be off in two ways. All may be shifted, and some finds may be overlooked: those lie thinly
among the photographs that the learner rejects. Both numbers are put on a grid, so that their
posterior is exact, and the log odds are put into bins, so that its cost does not grow with the
collection. N: photographs, B: bins, G: points of the grid.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from ml_collections import ConfigDict
from scipy import special

SEEN = -3.0  # The log odds from which a find does not count as overlooked.

_STEP = 0.5
BINS = np.arange(-14, 8.1, _STEP)
_SHIFTS = np.arange(-10, 8.1, 0.25)
_RATES = np.arange(-16, 2.1, 0.75)  # Log odds of an overlooked find.
_SHARPNESSES = np.linspace(-2, 1, 13)  # Logarithms of the factor on all log odds.
_SHARPNESS_SPREAD = 0.3
_SIMULATIONS = 2000


class Calibration(NamedTuple):
  """One category's posterior."""

  chances: np.ndarray  # [G, B] that a photograph holds it
  posterior: np.ndarray  # [G]

  def probabilities(self, log_odds: np.ndarray) -> np.ndarray:
    """Returns the posterior mean [N]."""
    return special.expit(np.interp(log_odds, BINS, special.logit(self.posterior @ self.chances)))

  def totals(self, log_odds: np.ndarray, frames: np.ndarray | None = None) -> np.ndarray:
    """Simulates how many of some photographs [N] hold it. So many `frames` [N] go together."""
    random, counts = np.random.default_rng(0), histogram(log_odds)
    if not counts.any():
      return np.zeros(_SIMULATIONS)
    levels = (np.arange(_SIMULATIONS) + 0.5) / _SIMULATIONS
    points = np.searchsorted(self.posterior.cumsum(), levels)
    means = (self.chances @ counts)[points]
    burst = (self.chances @ histogram(log_odds, frames))[points] / means
    # A binomial with the mean and the variance of the sum.
    trials = np.ceil(means**2 / (self.chances**2 @ counts)[points] / burst)
    drawn = random.binomial(trials.astype(int), np.minimum(means / burst / trials, 1))
    return np.minimum(np.rint(drawn * burst), len(log_odds))


def histogram(log_odds: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
  """Returns the sum [B] of the weights [N] in each bin."""
  bins = np.rint((log_odds.clip(BINS[0], BINS[-1]) - BINS[0]) / _STEP).astype(int)
  return np.bincount(bins, weights, len(BINS))


def sharpness(chances: Callable[[float], np.ndarray], yes: np.ndarray, no: np.ndarray) -> float:
  """Returns the factor on the scores' log odds that all categories share.

  Args:
    chances: the judged photographs' probabilities [N, K] under a sharpness.
    yes: [N, K] the weight of each verdict that a photograph holds a category.
    no: [N, K] likewise, that it does not.
  """
  factors, fits = np.exp(_SHARPNESSES), -0.5 * (_SHARPNESSES / _SHARPNESS_SPREAD) ** 2
  for number, each in enumerate(factors):
    # A rare surprise is an overlooked find, or a slip of the hand, and says nothing of this.
    held = chances(each).clip(special.expit(2 * SEEN), special.expit(-2 * SEEN))
    fits[number] += (yes * np.log(held) + no * np.log1p(-held)).sum()
  return float(factors @ special.softmax(fits))


def fitted(
  visits: np.ndarray, yes: np.ndarray, no: np.ndarray, finds: int, missed: float, config: ConfigDict
) -> Calibration:
  """Returns a category's posterior.

  Args:
    visits: [B] the collection's visits, by their log odds.
    yes: [B] the judged visits that hold it, by their held-out log odds.
    no: [B] likewise, those that do not.
    finds: in how many visits it has been found.
    missed: how many finds a person came upon that the learner would have overlooked.
    config: `config.label`.
  """
  chances, of_yes, of_no = _grid(config.temper)
  share = config.overlooked + missed / (finds - missed + 1)
  overlooked = share * (visits @ special.expit(BINS) + 1) + 1 / (finds + 1) ** 2
  most = visits.sum() * (0.1 if finds else 0.02)
  centre = np.log(min(overlooked, most) / (visits @ _spread(config.temper))) if most else 0
  rates = special.softmax(-0.5 * ((_RATES - centre) / config.overlooked_spread) ** 2)
  rates[0] += 1  # It is as likely that none is overlooked.
  prior = np.outer(special.softmax(-np.abs(_SHIFTS) / config.shift), rates / 2).ravel()
  if not finds:  # It may well be absent, unless the learner is confident of some visits.
    prior[0] += np.exp(-visits @ special.expit(BINS) ** 2)
  return Calibration(chances, special.softmax(np.log(prior + 1e-300) + of_yes @ yes + of_no @ no))


def _spread(temper: float) -> np.ndarray:
  """Returns how the odds of an overlooked find depend on the bin [B]."""
  return np.exp(temper * np.minimum(BINS, SEEN))


@functools.lru_cache(4)
def _grid(temper: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
  """Returns the chances [G, B] of a find, and the logarithms of those and of their opposites."""
  odds = np.exp(_SHIFTS[:, None, None] + BINS) + np.exp(_RATES[:, None]) * _spread(temper)
  odds = odds.reshape(-1, len(BINS))
  return odds / (1 + odds), -np.log1p(1 / odds), -np.log1p(odds)
