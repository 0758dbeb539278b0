"""Spreads the first looks while a name is in doubt, so that they try several kinds of thing."""

import numpy as np

from comparative_sim.features.columns import BOXES
from comparative_sim.search import learner
from comparative_sim.search.levels import VIEWS
from comparative_sim.search.retrieval import Found
from comparative_sim.search.scoring import Category
from comparative_sim.search.training import Evidence

_CONSIDERED = 64  # Photographs, from which the first looks are taken.


def means_little(category: Category) -> bool:
  """Tells whether there is a name, and nothing in the collection matches it well."""
  views, boxes = (category.scorers.get(name) for name in (VIEWS, BOXES))
  if not (views and views.learned.said.name) or views.learned.name_peak >= category.config.doubt:
    return False
  # Standard deviations would not do for boxes: a common thing stands out from none of them.
  if not (boxes and boxes.learned.said.name):
    return True
  return boxes.words.unscaled(float(boxes.learned.name_peak)) < category.config.box_doubt


def strength(category: Category, evidence: Evidence) -> float:
  """Returns how widely to look: not at all once something is found, or while the name is good."""
  if evidence[learner.OWN] or VIEWS not in category.scorers:
    return 0.0
  if evidence[learner.WRONG] or evidence[learner.SIMILAR]:
    return category.config.spread_after_failure
  return category.config.spread * means_little(category)


def spread(category: Category, found: Found, strength: float) -> Found:
  """Puts first some photographs that are each chosen as if those before were wrong.

  A photograph takes the score of the place that it moves to, so scores still fall down the list.
  """
  config, head = category.config, found.take(slice(_CONSIDERED))
  best = np.arange(len(head.positions)), head.scores.scores.argmax(1)
  views, clarity = head.scores.views[best], head.scores.clarity[best]
  appearance = category.levels[VIEWS].rows(views.clip(0)).appearance * (views >= 0)[:, None]
  resemblance = (appearance @ appearance.T).clip(0) ** 2
  left, first = head.scores.scores[best].copy(), []
  for _ in range(min(config.first_looks, len(left))):
    first.append(int(left.argmax()))
    left -= strength * clarity * resemblance[first[-1]]
    left[first[-1]] = -np.inf
  moved = found.take(
    np.append(first, np.delete(np.arange(len(found.positions)), first)).astype(int)
  )
  shift = found.scores.scores.max(1) - moved.scores.scores.max(1)
  return moved._replace(scores=moved.scores._replace(scores=moved.scores.scores + shift[:, None]))
