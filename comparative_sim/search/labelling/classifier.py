"""From a category's marks to calibrated log odds.

A search's score is relative to the collection, and has been fitted to every mark, so it cannot be
calibrated on them. Kernel ridge regression on the same rows can: what it would have said of a
mark, had it not seen that mark's event, has a closed form.

M: marks, N: rows, E: the size of a meaning, D: the size of an appearance.
"""

from typing import NamedTuple

import numpy as np
from ml_collections import ConfigDict

from comparative_sim import names
from comparative_sim.features.columns import BOXES, EVENT
from comparative_sim.search import learner
from comparative_sim.search.labelling import bayes
from comparative_sim.search.levels import VIEWS, Level
from comparative_sim.search.ranking import Search
from comparative_sim.search.space import Rows

_LEAST_RIGHT, _LEAST_WRONG = 2, 4  # Events with such a mark.
_SAME_ROW = 0.9999  # The cosine from which two rows are one.


class Marked(NamedTuple):
  """The rows that a person has judged."""

  rows: Rows
  is_right: np.ndarray  # [M]
  events: np.ndarray  # [M] keys


class Classifier(NamedTuple):
  """One category's log odds, as a function of a row's vectors alone."""

  marked: Marked
  inverse: np.ndarray  # [M, M] of the marks' kernel matrix, with the ridge
  weights: np.ndarray  # [M]
  name: np.ndarray  # [E] the name's score of a row, in standard deviations
  gamma: float
  calibration: bayes.Belief

  @property
  def lack(self) -> str:
    """Says what is missing before its log odds may be believed, if anything is."""
    right, wrong = (
      len(np.unique(self.marked.events[self.marked.is_right == verdict])) for verdict in (1, 0)
    )
    wanted = [
      f"{names.counted(least - count, f'more {kind} hit')}"
      for kind, count, least in (("right", right, _LEAST_RIGHT), ("wrong", wrong, _LEAST_WRONG))
      if count < least
    ]
    cure = f"Mark at least {' and '.join(wanted)}, in separate events."
    return f"There is too little evidence to decide. {cure}" if wanted else ""

  def log_odds(self, rows: Rows) -> np.ndarray:
    """Returns those [N] of a row's being the category."""
    nearness = _kernel(rows.appearance, self.marked.rows.appearance, self.gamma) @ self.weights
    return self.calibration.log_odds(_features(nearness, rows.meaning @ self.name))

  def without(self, event: int) -> "Classifier":
    """Returns what would have been learned without the marks of one event."""
    return self._replace(weights=_held_out(self.inverse, self.weights, self.marked.events == event))


def level_of(search: Search) -> Level:
  """Returns the rows that are classified: views, unless the index has only boxes."""
  return search.category.levels[VIEWS if VIEWS in search.category.scorers else BOXES]


def of_search(search: Search, config: ConfigDict) -> Classifier:
  level = level_of(search)
  name = search.category.scorers[level.name].words.name.sum(0)
  scores = level.background.meaning @ name
  name[-1] -= scores.mean()
  return fit(_marked(search, level), name / max(scores.std(), 1e-6), config)


def fit(marked: Marked, name: np.ndarray, config: ConfigDict) -> Classifier:
  appearance, is_right, events = marked.rows.appearance, marked.is_right, marked.events
  gram = _kernel(appearance, appearance, config.gamma).astype(float)
  inverse = np.linalg.inv(gram + config.ridge * np.eye(len(gram)))
  weights, nearness = inverse @ is_right, np.zeros(len(gram))
  for event in np.unique(events):
    own = events == event
    nearness[own] = gram[own] @ _held_out(inverse, weights, own)
  # An event counts once for each verdict, however many frames it has.
  shares = 1 / ((events[:, None] == events) & (is_right[:, None] == is_right)).sum(1)
  features = _features(nearness, marked.rows.meaning @ name)
  means = np.array([config.bias, config.slope, config.name_slope])
  spreads = np.array([config.bias_spread, config.slope_spread, config.name_slope_spread])
  calibration = bayes.posterior(
    bayes.Belief(means, np.diag(spreads**2)),
    bayes.Observed(features, is_right, shares, np.zeros(len(gram))),
  )
  return Classifier(marked, inverse, weights, name, config.gamma, calibration)


def _marked(search: Search, level: Level) -> Marked:
  judged = [
    (role == learner.OWN, box)
    for role, boxes in search.evidence.items()
    for box in boxes
    if any(column.name in box for column in level.columns)
  ]
  rows = level.rows_of(box for _, box in judged)
  is_right = np.array([is_own for is_own, _ in judged], bool)
  keys = np.array([box[EVENT]["key"] if EVENT in box else 0 for _, box in judged], np.int64)
  events = np.where(keys, keys, 1 + np.arange(len(keys)))
  # A right box and a wrong one can share a view, which then does hold the category.
  cosines = rows.appearance @ rows.appearance[is_right].T
  kept = is_right | (cosines.max(1, initial=0) < _SAME_ROW)
  return Marked(rows.take(kept), is_right[kept], events[kept])


def _kernel(rows: np.ndarray, centers: np.ndarray, gamma: float) -> np.ndarray:
  """Unrelated rows have 0, so that whatever is unlike every mark scores as a wrong one does."""
  return np.expm1(gamma * (rows @ centers.T)) / np.float32(np.expm1(gamma))


def _held_out(inverse: np.ndarray, weights: np.ndarray, which: np.ndarray) -> np.ndarray:
  return weights - inverse[:, which] @ np.linalg.solve(inverse[which][:, which], weights[which])


def _features(nearness: np.ndarray, named: np.ndarray) -> np.ndarray:
  return np.column_stack([np.ones_like(nearness), nearness, named])
