"""How far a classifier may be believed, going by the marks that it had not seen."""

import math
from typing import NamedTuple

import numpy as np
from ml_collections import ConfigDict

from comparative_sim import names
from comparative_sim.label import classifier
from comparative_sim.label.classifier import Classifier
from comparative_sim.search import learner
from comparative_sim.search.prior import sigmoid
from comparative_sim.search.space import Rows

_LEAST_WRONG = 4  # Events, from which the marks show where a category ends.
_LEAST_YES = 5  # Events, from which the precision of `yes` is known.


class Credit(NamedTuple):
  """The probabilities from `least` up are given, and the others are withheld."""

  least: float = 0.0
  advice: str = ""  # Why some are withheld, and how to get further.

  @property
  def is_full(self) -> bool:
    return not self.advice


def earned(fitted: Classifier, background: Rows, config: ConfigDict) -> Credit:
  """`background` is a sample of the collection that the category was taught on."""
  marked, finds = fitted.regression.marked, fitted.regression.finds
  if not finds:
    return Credit(math.inf, "No hit is marked right yet. Mark two, in separate events.")
  lacking = _LEAST_WRONG - marked.events_with(learner.WRONG, learner.SIMILAR)
  if lacking > 0 and _unmarked_yes(fitted, background, config) >= finds:
    more = names.counted(lacking, "more wrong hit")
    return Credit(math.inf, f"The marks do not show where it ends. Mark {more}, or do a check.")
  if finds == 1:
    agrees = fitted.held_out[marked.is_right, -1].max() >= config.name_agrees
    advice = "One find does not show how much it varies. Mark another, in a separate event."
    return Credit(config.yes if agrees else math.inf, advice)

  chances, shares = sigmoid(fitted.calibration.log_odds(fitted.held_out)), marked.shares
  if (recall := np.average(chances, weights=shares * marked.is_right)) >= config.recall:
    return Credit()
  said_yes = shares * (chances >= config.yes)
  is_precise = said_yes @ marked.is_right >= max(_LEAST_YES, config.precision * said_yes.sum())
  return Credit(
    config.yes if is_precise else math.inf,
    f"The model would have found only {recall:.0%} of your finds by itself. Mark more hits, and "
    "do a check to learn how many are left.",
  )


def _unmarked_yes(fitted: Classifier, background: Rows, config: ConfigDict) -> int:
  """With only right marks, every frame of their camera may look like a find."""
  likely = background.take(sigmoid(fitted.log_odds(background)) >= config.yes)
  return int((~classifier.is_among(likely, fitted.regression.marked.rows)).sum())
