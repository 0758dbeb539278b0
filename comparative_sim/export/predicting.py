"""The model's decisions as boxes, for an export. P: photographs."""

from collections.abc import Iterator, Sequence

import numpy as np
from ml_collections import ConfigDict

from comparative_sim.export.contents import Prediction
from comparative_sim.label import labels
from comparative_sim.label.decisions import NO, YES
from comparative_sim.label.judging import Judged
from comparative_sim.search import ranking

_BLOCK = 1024  # Photographs whose boxes are in memory at once.


def predicted(categories: Sequence[Judged], config: ConfigDict) -> Iterator[Prediction]:
  """Yields each `yes` and `unsure` with its photograph's best box, and a few of the `no`.

  Those are as many as it takes to name every category and photograph that was decided on.
  """
  is_named = np.False_
  for judged in categories:
    probabilities, decisions = labels.decided(judged, config)
    is_decided = ~(np.isnan(probabilities) | judged.is_confirmed) & judged.is_seen
    yield from _boxed(judged, np.flatnonzero(is_decided & (decisions != NO)), config)
    is_no = is_decided & (decisions == NO)
    for position in np.flatnonzero(is_no & (~is_named | (is_no.cumsum() == 1))):
      number = int(judged.search.snapshot.numbers[position])
      yield Prediction(judged.search.query.category, number, None, probabilities[position], NO)
    is_named = is_named | is_decided


def likely(categories: Sequence[Judged], config: ConfigDict) -> Iterator[Prediction]:
  """Yields the boxes that a person has probably left unmarked in the photographs that were judged.

  They are those of which the review page asks at a find, and the other categories' `yes`.
  """
  for judged in categories:
    search = judged.search
    is_yes = labels.decided(judged, config)[1] == YES
    yield from _boxed(judged, np.flatnonzero(is_yes & ~judged.is_confirmed), config)
    for position in np.flatnonzero(judged.is_confirmed & judged.is_seen).tolist():
      number = int(search.snapshot.numbers[position])
      for hit in ranking.others(search, position):
        yield Prediction(search.query.category, number, hit.box, config.yes, YES)


def _boxed(judged: Judged, positions: np.ndarray, config: ConfigDict) -> Iterator[Prediction]:
  search, (probabilities, decisions) = judged.search, labels.decided(judged, config)
  for block in np.split(positions, range(_BLOCK, len(positions), _BLOCK)):
    photographs = zip(search.snapshot.photographs(block), block, strict=True)
    places = {each.digest: (each.number, position) for each, position in photographs}
    for hit in ranking.best_of_each(search, block):
      number, at = places[hit.digest or ""]
      yield Prediction(search.query.category, number, hit.box, probabilities[at], decisions[at])
