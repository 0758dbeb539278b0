"""Means over categories, with their standard errors."""

import dataclasses
import math

import numpy as np


@dataclasses.dataclass(frozen=True)
class Estimate:
  """A mean over `count` categories. It needs one category, and its error two; else NaN."""

  mean: float
  standard_error: float
  count: int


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
