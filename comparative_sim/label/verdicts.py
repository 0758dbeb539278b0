"""What answers and marks say of the photographs. P: photographs, K: outcomes."""

import collections
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from comparative_sim.index.answers import Known
from comparative_sim.index.marks import RIGHT, Mark
from comparative_sim.index.snapshot import Snapshot
from comparative_sim.label.outcomes import Outcomes

# A wrong box is evidence for the calibration, but the thing may be elsewhere in its photograph.
OPEN, DOUBTED, LACKS, HOLDS = range(4)


class Verdicts(NamedTuple):
  table: np.ndarray  # [P, K] one of the four above
  is_complete: np.ndarray  # [P] an answer has said all that it holds.


def of_known(snapshot: Snapshot, outcomes: Outcomes, known: Mapping[int, Known]) -> Verdicts:
  table = np.full((len(snapshot), len(outcomes)), OPEN, np.int8)
  is_complete, alike = np.zeros(len(snapshot), bool), collections.defaultdict(list)
  for position, each in zip(snapshot.positions(known).tolist(), known.values(), strict=True):
    if position >= 0:
      alike[each.holds, each.lacks, each.is_complete].append(position)
  for (holds, lacks, is_all), positions in alike.items():
    row = np.full(len(outcomes), LACKS if is_all else OPEN)
    if holds or is_all:
      row[outcomes.empty] = LACKS if holds else HOLDS
    for verdict, some in ((LACKS, lacks), (HOLDS, holds)):
      row[[column for column in map(outcomes.column, some) if column is not None]] = verdict
    table[positions], is_complete[positions] = row, is_all
  return Verdicts(table, is_complete)


def with_wrong_boxes(
  verdicts: np.ndarray, snapshot: Snapshot, marks: Iterable[Mark], drawn: Mapping[int, int]
) -> np.ndarray:
  """Adds a category's wrong and similar marks to its `verdicts` [P].

  One that was made since a check drew its photograph is the answer to that check. `drawn` is as
  in `judging.Judged`.
  """
  wrong = [mark for mark in marks if mark.verdict != RIGHT]
  answers = [m for m in wrong if (m.changed or 1) > drawn.get(m.photograph or 0, np.inf)]
  found = verdicts.copy()
  for verdict, some in ((DOUBTED, wrong), (LACKS, answers)):
    positions = snapshot.positions(mark.photograph for mark in some)
    np.maximum.at(found, positions[positions >= 0], verdict)
  return found
