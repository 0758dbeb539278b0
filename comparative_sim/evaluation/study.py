"""What an evaluation is given. R: test regions, C: categories."""

import dataclasses
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

FINAL = "final"


class Series(NamedTuple):
  """One way to score every region for every category."""

  view: str  # `FINAL`, after any fusion and discount, or the name of one aspect.
  method: str


class ScoreBlock(NamedTuple):
  """Calibrated scores of all test regions for a run of consecutive categories."""

  columns: slice
  scores: Mapping[Series, np.ndarray]  # [R, columns]; NaN where a category lacks the aspect


@dataclasses.dataclass(frozen=True)
class Study:
  """The categories and the test regions. A name is spelled the same wherever it stands."""

  categories: tuple[str, ...]
  examples: np.ndarray  # [C] training regions of each category
  prototypes: tuple[tuple[str, ...], ...]  # [C] the names that each is like
  names: np.ndarray  # [R] Unicode
  images: np.ndarray  # [R] Unicode
  seed: int = 0
