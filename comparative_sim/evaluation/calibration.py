"""The paper's calibration, which puts the scores of different machines on one scale."""

from typing import NamedTuple

import numpy as np


class Calibration(NamedTuple):
  """Each machine's weakest and strongest response [...] on one set of regions, labels unseen."""

  low: np.ndarray
  high: np.ndarray

  def __call__(self, scores: np.ndarray) -> np.ndarray:
    """Maps `scores` [N, ...] linearly, so that `low` becomes 0 and `high` becomes 1."""
    return (scores - self.low) / np.where(self.high > self.low, self.high - self.low, 1)

  def take(self, index: np.ndarray | tuple[np.ndarray, ...]) -> "Calibration":
    return Calibration(self.low[index], self.high[index])
