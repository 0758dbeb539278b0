"""Balanced AUC, average precision and precision at k, and their means over categories.

Axis letters: R regions, K columns of scores, P distinct scores among a column's positives.
"""

import dataclasses
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

_FEW_LEVELS = 4  # Up to here, comparing every row with every level beats binning.
_ROWS_PER_BIN = 16
_TILE = 1024  # Rows transposed at a time, so that the copy stays in the cache.
_STRIP = 16  # Columns transposed at a time: one cache line of float32.


class Roc(NamedTuple):
  """A ROC curve as one step for each distinct score of the positives, best first."""

  gain: np.ndarray  # [P] share of the positives' weight that has this score
  above: np.ndarray  # [P] share of the negatives' weight that scores higher
  tied: np.ndarray  # [P] share of the negatives' weight that scores the same

  def area(self) -> float:
    """Returns the chance that a positive outscores a negative. A tie counts half."""
    return float(np.clip(1 - self.gain @ (self.above + self.tied / 2), 0, 1))

  def corners(self, steps: int) -> np.ndarray:
    """Returns (false, true) positive rates [points, 2] at both ends of at most `steps` steps."""
    reached = np.cumsum(self.gain)
    corners = np.stack([self.above, reached - self.gain, self.above + self.tied, reached], axis=1)
    if len(corners) > steps:
      corners = corners[np.unique(np.searchsorted(reached, np.linspace(0, reached[-1], steps)))]
    return corners.reshape(-1, 2).clip(0, 1)


class Ranks(NamedTuple):
  """Where the positives stand among all regions, by distinct score, best first."""

  positives: np.ndarray  # [P] positives that have this score
  above: np.ndarray  # [P] regions that score higher
  tied: np.ndarray  # [P] regions that have this score, the positives among them
  regions: int

  def average_precision(self) -> float:
    """Returns the mean precision at the positives. Equal scores count as one threshold."""
    precisions = np.cumsum(self.positives) / (self.above + self.tied)
    return float(self.positives @ precisions / self.positives.sum())

  def precision_at(self, k: int) -> float:
    """Returns the share of positives in the top `k`, on average over the orders of a tie."""
    inside = ((k - self.above) / self.tied).clip(0, 1)
    return float(self.positives @ inside / min(k, self.regions))

  def best_rank(self) -> int:
    """Returns the rank, from 1, of the best positive, behind every negative that it ties."""
    return int(1 + self.above[0] + self.tied[0] - self.positives[0])


@dataclasses.dataclass(frozen=True)
class Estimate:
  """A mean over `count` categories. It needs one category, and its error two; else NaN."""

  mean: float
  standard_error: float
  count: int


def name_weights(names: np.ndarray) -> np.ndarray:
  """Returns 1 / (regions of the same name) [R] for `names` [R]."""
  _, codes, counts = np.unique(names, return_inverse=True, return_counts=True)
  return 1 / counts[codes]


def balanced_auc(scores: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> np.ndarray:
  """Returns the weighted AUC [K] of each column.

  It is NaN where the positives or the negatives have no weight, or a score is NaN.

  Args:
    scores: [R, K].
    positive: [R, K], or [R] for all columns.
    weights: [R], usually from `name_weights`.
  """
  weights = np.asarray(weights, np.float64)
  curves = (roc(*column, weights) for column in _with_positives(scores, positive))
  return np.array([curve.area() if curve else np.nan for curve in curves])


def average_precision(scores: np.ndarray, positive: np.ndarray) -> np.ndarray:
  """Returns the AP [K] of each column, as scikit-learn defines it. Every region weighs the same.

  The arguments are those of `balanced_auc`. It is NaN with no positive, or with a NaN score.
  """
  rankings = (ranking(*column) for column in _with_positives(scores, positive))
  return np.array([found.average_precision() if found else np.nan for found in rankings])


def precision_at(scores: np.ndarray, positive: np.ndarray, k: int = 10) -> np.ndarray:
  """As `average_precision`, for the share [K] of positives among each column's top `k`."""
  rankings = (ranking(*column) for column in _with_positives(scores, positive))
  return np.array([found.precision_at(k) if found else np.nan for found in rankings])


def chance_average_precision(positives: np.ndarray, regions: int) -> np.ndarray:
  """Returns the AP [K] to expect of a random order, given the numbers of `positives` [K]."""
  alone = np.sum(1 / np.arange(1, regions + 1)) / max(regions, 1)  # The mean of 1 / rank.
  return alone + (1 - alone) * (positives - 1) / max(regions - 1, 1)


def estimate(values: np.ndarray) -> Estimate:
  """Returns the mean of those `values` that are not NaN.

  Given the differences between two methods' values, it returns their paired difference.
  """
  known = values[~np.isnan(values)]
  count = len(known)
  return Estimate(
    float(known.mean()) if count else math.nan,
    float(known.std(ddof=1) / math.sqrt(count)) if count > 1 else math.nan,
    count,
  )


def median(values: np.ndarray) -> float:
  """Returns the median of those `values` that are not NaN, or NaN if there are none."""
  known = values[~np.isnan(values)]
  return float(np.median(known)) if len(known) else math.nan


def columns(matrix: np.ndarray) -> Iterator[np.ndarray]:
  """Yields each column [R] of `matrix` [R, K], contiguous in memory."""
  if matrix.flags.f_contiguous:
    yield from matrix.T
    return
  for first in range(0, matrix.shape[1], _STRIP):
    strip = matrix[:, first : first + _STRIP]
    transposed = np.empty(strip.shape[::-1], strip.dtype)
    for row in range(0, len(strip), _TILE):
      transposed[:, row : row + _TILE] = strip[row : row + _TILE].T
    yield from transposed


def ranking(scores: np.ndarray, positives: np.ndarray) -> Ranks | None:
  """Ranks the rows `positives` among `scores` [R]. None if there are none, or a score is NaN."""
  if not len(positives) or np.isnan(scores.min()):
    return None
  levels, counts = np.unique(scores[positives], return_counts=True)
  ordered = np.sort(scores)
  starts, ends = ordered.searchsorted(levels), ordered.searchsorted(levels, "right")
  return Ranks(counts[::-1], len(scores) - ends[::-1], (ends - starts)[::-1], len(scores))


def roc(scores: np.ndarray, positives: np.ndarray, weights: np.ndarray) -> Roc | None:
  """Returns the curve of `scores` [R], or None if a side has no weight or a score is NaN.

  Args:
    scores: [R].
    positives: the row numbers of the positives.
    weights: [R].
  """
  negative_weights = weights.copy()
  negative_weights[positives] = 0
  positive_total, negative_total = weights[positives].sum(), negative_weights.sum()
  if not (positive_total and negative_total) or np.isnan(scores.min()):
    return None
  levels = np.unique(scores[positives])
  gain = np.bincount(levels.searchsorted(scores[positives]), weights[positives])
  above, tied = _weigh_levels(scores, negative_weights, levels)
  return Roc(gain[::-1] / positive_total, above[::-1] / negative_total, tied[::-1] / negative_total)


def _with_positives(
  scores: np.ndarray, positive: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
  """Yields each column [R] of `scores` [R, K], with the row numbers of its positives."""
  scores, positive = np.asarray(scores), np.asarray(positive, bool)
  positive = np.broadcast_to(positive if positive.ndim == 2 else positive[:, None], scores.shape)
  return zip(columns(scores), map(np.flatnonzero, columns(positive)), strict=True)


def _weigh_levels(
  scores: np.ndarray, weights: np.ndarray, levels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
  """Returns the weight of the rows above [P] and at [P] each of the ascending `levels` [P]."""
  if len(levels) <= _FEW_LEVELS:
    return (scores > levels[:, None]) @ weights, (scores == levels[:, None]) @ weights
  # Bins keep the order of the scores, so only a row in a level's own bin needs a closer look.
  count = len(scores) // _ROWS_PER_BIN + 2
  bins, level_bins = (_bin(values, levels, count) for values in (scores, levels))
  is_contested = np.zeros(count + 1, bool)
  is_contested[level_bins] = True
  settled = np.where(is_contested, 0, np.bincount(bins, weights, count + 1))
  close = np.flatnonzero(is_contested[bins])
  scores, weights = scores[close], weights[close]
  beaten = levels.searchsorted(scores)
  is_tied = levels.take(beaten, mode="clip") == scores
  return (
    _from_here_on(settled)[level_bins]
    + _from_here_on(np.bincount(beaten, weights, len(levels) + 1))[1:],
    np.bincount(beaten[is_tied], weights[is_tied], len(levels)),
  )


def _bin(values: np.ndarray, levels: np.ndarray, count: int) -> np.ndarray:
  """Maps `values` to 0..`count` in order, with `levels` spread over all bins but the outer two."""
  low, high = np.clip(levels[np.isfinite(levels)][[0, -1]], -1e30, 1e30, dtype=np.float64)
  with np.errstate(over="ignore"):
    position = np.subtract(values, low, dtype=np.float32)
    position *= np.float32(max(count - 2, 1) / max(high - low, 1e-20))
  position += 1
  return position.clip(0, count, out=position).astype(np.intp)


def _from_here_on(values: np.ndarray) -> np.ndarray:
  return values[::-1].cumsum()[::-1]
