"""From a category's marks to calibrated log odds.

A search's score is relative to the collection, and has been fitted to every mark, so it cannot be
calibrated on them. Kernel ridge regression on the same rows can: what it would have said of a
mark, had it not seen that mark's event, has a closed form.

M: marks, N: rows, E: the size of a meaning.
"""

from typing import NamedTuple

import numpy as np
from ml_collections import ConfigDict

from comparative_sim.features.columns import BOXES, EVENT
from comparative_sim.label import bayes
from comparative_sim.search import learner
from comparative_sim.search.levels import VIEWS, Level
from comparative_sim.search.ranking import Search
from comparative_sim.search.space import Rows

_SAME_ROW = 0.9999  # The cosine from which two rows are one.
_MOST_OF_A_ROLE = 256  # The latest so many are kept, as each costs a product with every row.


class Marked(NamedTuple):
  """The rows that a person has judged."""

  rows: Rows
  roles: np.ndarray  # [M] as in `learner`
  events: np.ndarray  # [M] keys

  @property
  def is_right(self) -> np.ndarray:
    return self.roles == learner.OWN

  @property
  def shares(self) -> np.ndarray:
    """[M] weights by which an event counts once for each verdict, however many frames it has."""
    is_right = self.is_right
    return 1 / ((self.events[:, None] == self.events) & (is_right[:, None] == is_right)).sum(1)

  def take(self, which: np.ndarray) -> "Marked":
    return Marked(self.rows.take(which), self.roles[which], self.events[which])

  def events_with(self, *roles: int) -> int:
    return len(np.unique(self.events[np.isin(self.roles, roles)]))


class Regression(NamedTuple):
  """A row's nearness to the right marks: about 1 at those, and 0 at the wrong and the unrelated."""

  marked: Marked
  inverse: np.ndarray  # [M, M] of the marks' kernel matrix, with the ridge
  weights: np.ndarray  # [M]
  finds: int  # Events with a right mark.
  name: np.ndarray  # [E] gives a row's standard score for the name.
  config: ConfigDict

  def features(self, rows: Rows) -> np.ndarray:
    """Returns 1, the nearness and the name's score [N, 3]."""
    kernel = _kernel(rows.appearance, self.marked.rows.appearance, self.config.gamma)
    # A few finds cover less of their kind, so another one is less near to them.
    nearness = kernel @ self.weights * (1 + self.config.few / max(self.finds, 1))
    return np.column_stack([np.ones_like(nearness), nearness, rows.meaning @ self.name])

  def without(self, events: np.ndarray) -> "Regression":
    """Returns what would have been learned without the marks of one event, or of several."""
    own = np.isin(self.marked.events, events)
    change = self.inverse[:, own] @ np.linalg.solve(self.inverse[own][:, own], self.weights[own])
    finds = self.finds - len(set(self.marked.events[own & self.marked.is_right]))
    return self._replace(weights=self.weights - change, finds=finds)


class Classifier(NamedTuple):
  """One category's log odds, as a function of a row's vectors alone."""

  regression: Regression
  held_out: np.ndarray  # [M, 3] each mark's features, without its event
  calibration: bayes.Belief

  def log_odds(self, rows: Rows) -> np.ndarray:
    """Returns those [N] of a row's being the category."""
    return self.calibration.log_odds(self.regression.features(rows))

  def without(self, events: np.ndarray) -> "Classifier":
    return self._replace(regression=self.regression.without(events))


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
  appearance, is_right, finds = (
    marked.rows.appearance,
    marked.is_right,
    marked.events_with(learner.OWN),
  )
  gram = _kernel(appearance, appearance, config.gamma).astype(float)
  inverse = np.linalg.inv(gram + config.ridge * np.eye(len(gram)))
  regression = Regression(marked, inverse, inverse @ is_right, finds, name, config)
  held_out = np.zeros((len(gram), 3))
  for event in np.unique(marked.events):
    own = marked.events == event
    held_out[own] = regression.without(event).features(marked.rows.take(own))
  # Without a lone find there is nothing to be near to, so it says nothing of the slope.
  weights = marked.shares * (~is_right | (finds > 1))
  means = np.array([config.bias, config.slope, config.name_slope])
  spreads = np.array([config.bias_spread, config.slope_spread, config.name_slope_spread])
  calibration = bayes.posterior(
    bayes.Belief(means, np.diag(spreads**2)),
    bayes.Observed(held_out, is_right, weights, np.zeros(len(gram))),
  )
  return Classifier(regression, held_out, calibration)


def is_among(rows: Rows, others: Rows) -> np.ndarray:
  """Tells which `rows` [N] are one of the `others`."""
  return (rows.appearance @ others.appearance.T).max(1, initial=0) >= _SAME_ROW


def _marked(search: Search, level: Level) -> Marked:
  judged = [
    (role, box)
    for role, boxes in search.evidence.items()
    for box in boxes[-_MOST_OF_A_ROLE:]
    if any(column.name in box for column in level.columns)
  ]
  keys = np.array([box[EVENT]["key"] if EVENT in box else 0 for _, box in judged], np.int64)
  marked = Marked(
    level.rows_of(box for _, box in judged),
    np.array([role for role, _ in judged], int),
    np.where(keys, keys, 1 + np.arange(len(keys))),
  )
  # A right box and a wrong one can share a view, which then does hold the category.
  return marked.take(marked.is_right | ~is_among(marked.rows, marked.rows.take(marked.is_right)))


def _kernel(rows: np.ndarray, centers: np.ndarray, gamma: float) -> np.ndarray:
  """Unrelated rows have 0, so that whatever is unlike every mark scores as a wrong one does."""
  return np.expm1(gamma * (rows @ centers.T)) / np.float32(np.expm1(gamma))
