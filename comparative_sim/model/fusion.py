"""The final score as a weighted mean of calibrated aspects, and how its weights are learned."""

from collections.abc import Mapping

import numpy as np
from scipy import optimize, special

from comparative_sim.data.similarity.table import GENERAL
from comparative_sim.model.validation import Validation

_PAIRS = 20_000
_FLOOR = 1e-3  # Every aspect keeps some weight, for a category that has no other.
_MIN_EPISODES = 10  # With fewer that have an aspect, it keeps its declared weight.


def members(roles: Mapping[str, str]) -> list[str]:
  """Returns the aspects that are fused, given each aspect's role."""
  fused = [name for name, role in roles.items() if role == "fused"] or [GENERAL]
  return fused + [name for name, role in roles.items() if role == "attribute"]


def inputs(scores: Mapping[str, np.ndarray], roles: Mapping[str, str]) -> dict[str, np.ndarray]:
  """Returns the scores [N, K] to fuse. `general` stands in for a fused aspect that is missing.

  A missing attribute stays NaN: most things are neither shiny nor wooden.
  """
  return {
    name: scores[name]
    if roles[name] == "attribute" or name == GENERAL
    else np.where(np.isnan(scores[name]), scores[GENERAL], scores[name])
    for name in members({name: roles[name] for name in scores})
  }


def fuse(scores: Mapping[str, np.ndarray], weights: Mapping[str, float]) -> np.ndarray:
  """Returns the weighted mean [N, K] of those `scores` that are not NaN."""
  if len(scores) == 1:
    return next(iter(scores.values()))
  return np.sum(list(shares(scores, weights).values()), axis=0)


def shares(scores: Mapping[str, np.ndarray], weights: Mapping[str, float]) -> dict[str, np.ndarray]:
  """Returns each aspect's term [N, K] in the weighted mean."""
  total = sum(np.float32(weights[name]) * ~np.isnan(score) for name, score in scores.items())
  return {name: weights[name] * np.nan_to_num(score) / total for name, score in scores.items()}


def learn(
  scores: Mapping[str, np.ndarray],
  roles: Mapping[str, str],
  declared: Mapping[str, float],
  validation: Validation,
  seed: int,
) -> dict[str, float]:
  """Returns the weights that best rank positives above negatives, by a logistic loss on pairs.

  Args:
    scores: each aspect's calibrated scores [R, E] in the validation episodes.
    roles: each aspect's role.
    declared: the weights to keep where there is too little to learn from.
    validation: the episodes.
    seed: draws the pairs.
  """
  present = {name: ~np.isnan(scores[name][0]) for name in declared}
  free = [name for name in declared if present[name].sum() >= _MIN_EPISODES]
  if len(free) < 2:
    return dict(declared)
  informative = np.any([present[name] for name in free if name != GENERAL], axis=0)
  above, below, columns = _pairs(validation.positive & informative, validation.name_weights, seed)
  filled = inputs(scores, roles)
  leads = [filled[name][above, columns] - filled[name][below, columns] for name in free]
  weights = _logistic_regression(np.nan_to_num(np.stack(leads, 1, dtype=float)))
  weights *= sum(declared[name] for name in free) / weights.sum()
  return dict(declared) | dict(zip(free, weights.tolist(), strict=True))


def _pairs(positive: np.ndarray, row_weights: np.ndarray, seed: int) -> np.ndarray:
  """Draws a positive row, a negative row and their column [3, pairs], as balanced AUC counts."""
  random = np.random.default_rng(seed)
  rows, columns = np.nonzero(positive)
  chance = 1 / positive.sum(0)[columns]
  drawn = random.choice(len(rows), _PAIRS, p=chance / chance.sum())
  rivals = random.choice(len(positive), _PAIRS, p=row_weights / row_weights.sum())
  return np.stack([rows[drawn], rivals, columns[drawn]])[:, ~positive[rivals, columns[drawn]]]


def _logistic_regression(leads: np.ndarray) -> np.ndarray:
  """Returns positive weights [A] under which `leads` [pairs, A] tend to have a positive sum."""

  def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
    margins = leads @ weights
    value = np.logaddexp(0, -margins).sum() + weights @ weights / 2
    return value, weights - special.expit(-margins) @ leads

  count = leads.shape[1]
  return optimize.minimize(loss, np.ones(count), jac=True, bounds=[(_FLOOR, None)] * count).x
