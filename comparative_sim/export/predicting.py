"""The model's decisions as boxes, for an export. P: photographs."""

from collections.abc import Iterator, Sequence

import numpy as np

from comparative_sim.export.contents import Prediction
from comparative_sim.index.marks import RIGHT, Mark
from comparative_sim.label.decisions import NO, YES
from comparative_sim.label.labels import Labelled, Labels
from comparative_sim.search import ranking
from comparative_sim.search.scores import Scores

_BLOCK = 1024  # Photographs whose boxes are in memory at once.


def predicted(labels: Labels, scores: Scores) -> Iterator[Prediction]:
  """Yields each `yes` and `unsure` with its photograph's best box, and a few of the `no`.

  Those are as many as it takes to name every category and photograph that was decided on.
  """
  is_named = np.False_
  for each in labels.categories:
    is_decided = ~np.isnan(each.probabilities) & (each.probabilities < 1)
    yield from _boxed(labels, each, scores, is_decided & (each.decisions != NO))
    is_no = is_decided & (each.decisions == NO)
    for at in np.flatnonzero(is_no & (~is_named | (is_no.cumsum() == 1))):
      number = labels.photographs[at].number
      yield Prediction(each.category, number, None, each.probabilities[at], NO)
    is_named = is_named | is_decided


def likely(
  labels: Labels, scores: Scores, marks: Sequence[Mark], yes: float
) -> Iterator[Prediction]:
  """Yields the boxes that a person has probably left unmarked in the photographs with `marks`.

  They are those of which the review page asks at a find, and the other categories' `yes`.
  """
  numbers = np.array([each.number for each in labels.photographs])
  is_judged = np.isin(numbers, [mark.photograph or 0 for mark in marks])
  for each in labels.categories:
    right = (m.photograph or 0 for m in marks if (m.category, m.verdict) == (each.category, RIGHT))
    has_box, search = np.isin(numbers, list(right)), scores.search(each.category)
    yield from _boxed(labels, each, scores, is_judged & ~has_box & (each.decisions == YES))
    for number in numbers[has_box].tolist():
      for hit in ranking.others(search, scores.snapshot.positions([number])[0]):
        yield Prediction(each.category, number, hit.box, yes, YES)


def _boxed(
  labels: Labels, labelled: Labelled, scores: Scores, which: np.ndarray
) -> Iterator[Prediction]:
  if not len(places := np.flatnonzero(which)):
    return
  search = scores.search(labelled.category)
  for block in np.split(places, range(_BLOCK, len(places), _BLOCK)):
    by_digest = {labels.photographs[at].digest: at for at in block}
    positions = scores.snapshot.positions(labels.photographs[at].number for at in block)
    for hit in ranking.best_of_each(search, np.sort(positions)):
      at = by_digest[hit.digest or ""]
      told = labelled.probabilities[at], labelled.decisions[at]
      yield Prediction(labelled.category, labels.photographs[at].number, hit.box, *told)
