"""How many photographs and visits hold a category, with an interval. P: photographs."""

import math
from typing import NamedTuple

import numpy as np

from comparative_sim import names
from comparative_sim.label.judging import Judged
from comparative_sim.label.season import Season
from comparative_sim.label.verdicts import HOLDS, LACKS

_ENOUGH = 4  # Visits, from which verdicts of one kind say something.
_LEAST_LEAD = 0.7  # Chance gives 0.5, and a perfect ranking 1.
_NO_WORDS = "There is nothing to go on. Say what it is like, or mark or give an example."


class Count(NamedTuple):
  """A category's photographs and events. Each total includes what is confirmed."""

  confirmed: int
  confirmed_events: int
  checked: int  # Photographs that were drawn for a check, and answered.
  estimate: float | None = None  # None: there is nothing to go on.
  low: int | None = None  # The ends of a 95% interval.
  high: int | None = None
  estimate_events: float | None = None
  low_events: int | None = None
  high_events: int | None = None
  pending: int = 0  # Photographs that were drawn for a check, and are not answered.
  advice: str = ""  # What the estimate lacks, and how to get further.
  is_probably_absent: bool = False

  @property
  def sentence(self) -> str:
    """The number of visits in words."""
    if self.estimate_events is None or self.high_events is None:
      return "not known"
    if self.low_events == self.high_events == self.confirmed_events:
      return names.counted(self.confirmed_events, "visit")
    if self.is_probably_absent:
      return f"probably not here; at most {names.counted(self.high_events, 'visit')}"
    visits = names.counted(round(self.estimate_events), "visit")
    return f"about {visits} ({self.low_events:,} to {self.high_events:,})"


def count(season: Season, column: int) -> Count:
  """Adds simulated finds among the photographs that nobody has judged to the confirmed ones."""
  judged, allowed = season.judged(column), season.allowed
  is_confirmed, is_open = (judged.verdicts == HOLDS) & allowed, unjudged(season, judged)
  is_drawn = np.isin(season.snapshot.numbers, list(judged.drawn)) & allowed & season.is_seen
  has_find, visits = season.most(is_confirmed), season.visits[is_open]
  frames = np.bincount(visits)[visits]
  best = season.most(np.where(is_open, judged.log_odds, np.nan))
  if column == season.outcomes.empty:  # One empty frame does not make an empty visit.
    is_taken = season.most(judged.verdicts == LACKS)
    has_find &= ~is_taken & np.isnan(best)
    best[is_taken] = np.nan
  confirmed, found = int(is_confirmed.sum()), int(has_find.sum())
  checked, pending = int((is_drawn & ~is_open).sum()), int((is_drawn & is_open).sum())
  if not judged.finds and judged.asked < _ENOUGH and not _has_words(season, column):
    return Count(confirmed, found, checked, pending=pending, advice=_NO_WORDS)

  # An absent thing still has best hits, and the best hits do not show how good the next ones are.
  has_floor = bool(judged.finds) and judged.asked >= _ENOUGH
  is_left = bool(is_open.any())
  more = judged.calibration.totals(judged.log_odds[is_open], frames)
  photographs = _summary(confirmed, more, has_floor, is_left)
  more = judged.calibration.totals(best[~np.isnan(best) & ~has_find])
  estimate, low, high = _summary(found, more, has_floor, is_left)
  events = min(estimate, photographs[0]), min(low, photographs[1]), min(high, photographs[2])
  is_absent = not events[0] and (judged.rejections >= _ENOUGH or not is_left)
  told = "" if is_absent or not is_left else advice(season, judged)
  return Count(confirmed, found, checked, *photographs, *events, pending, told, is_absent)


def _summary(
  confirmed: int, more: np.ndarray, has_floor: bool, is_left: bool
) -> tuple[float, int, int]:
  """Returns the median and the 95% interval of a total, given simulations of the further finds."""
  low, middle, high = np.quantile(more, (0.025, 0.5, 0.975)).tolist()
  high = max(high, 0 if confirmed or not is_left else 1)  # One find can never be ruled out.
  return confirmed + middle, confirmed + math.floor(low) * has_floor, confirmed + math.ceil(high)


def _has_words(season: Season, column: int) -> bool:
  if column >= len(season.scores.names):
    return True
  query = season.scores.search(season.outcomes.names[column]).query
  return season.snapshot.networks.reads_text and any(
    (query.use_name, query.like, query.description)
  )


def unjudged(season: Season, judged: Judged) -> np.ndarray:
  """Tells of which photographs [P] that the filter keeps the model has to decide."""
  return (judged.verdicts < LACKS) & season.allowed & season.is_seen


def advice(season: Season, judged: Judged) -> str:
  """Says why the model may not decide of a category yet, and what helps. It is empty if it may."""
  if not judged.finds:
    if judged.rejections >= _ENOUGH:
      return "None has been found so far. A check shows how many there can still be."
    return "None is confirmed yet, so this rests on words alone. Answer or mark some photographs."
  if judged.asked < _ENOUGH and judged.lead < _LEAST_LEAD:
    return "The model would have missed most of your finds. Mark more of them, or do a check."
  # After only right marks, every frame of their camera may look like a find.
  if judged.rejections < _ENOUGH:
    is_likely = season.most(judged.probabilities >= season.config.yes)
    if (is_likely & (season.most(judged.verdicts) != HOLDS)).sum() >= judged.finds:
      return (
        "Too few photographs without it have been judged to show where it ends. Go on until the "
        "hits turn wrong, or do a check."
      )
  return ""
