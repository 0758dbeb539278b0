"""Giving an image's names to its regions."""

import numpy as np
from scipy import optimize

UNMATCHED = -1


def match(scores: np.ndarray, seed: int | np.random.Generator) -> np.ndarray:
  """Returns the column [regions] of each region in the assignment with the highest total score.

  Args:
    scores: [regions, names], calibrated. A name that stands twice is two columns. With more
      regions than names, some regions get `UNMATCHED`.
    seed: breaks ties. Names usually come in their regions' order, which would give the answer
      away, so both axes are shuffled first.
  """
  scores = np.asarray(scores)
  random = np.random.default_rng(seed)
  regions, names = (random.permutation(size) for size in scores.shape)
  rows, columns = optimize.linear_sum_assignment(scores[regions][:, names], maximize=True)
  assignment = np.full(len(regions), UNMATCHED)
  assignment[regions[rows]] = names[columns]
  return assignment
