"""Where finds are expected: where the model sees them, and thinly everywhere else.

Marks come from the top of a ranking, so they cannot show what the model overlooks. P: photographs.
"""

from typing import NamedTuple

import numpy as np
from ml_collections import ConfigDict

from comparative_sim.search.prior import sigmoid

_SEEN = -3.0  # The log odds from which a find would not count as overlooked.


class Expectation(NamedTuple):
  offset: float  # Of the log odds of an overlooked find.
  config: ConfigDict

  @classmethod
  def of(cls, log_odds: np.ndarray, is_believed: bool, config: ConfigDict) -> "Expectation":
    """Spreads the overlooked finds over photographs of which the model has these `log_odds` [P]."""
    seen = sigmoid(log_odds).sum()
    # With no credit, anything from one photograph to most of them is possible.
    overlooked = config.overlooked * (seen + 1) if is_believed else seen + len(log_odds) ** 0.25
    weights = np.exp(config.temper * np.minimum(log_odds, _SEEN))
    return cls(float(np.log(min(overlooked, len(log_odds) / 10) / weights.sum())), config)

  def log_odds(self, of_model: np.ndarray) -> np.ndarray:
    return np.logaddexp(of_model, self.offset + self.config.temper * np.minimum(of_model, _SEEN))
