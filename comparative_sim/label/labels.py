"""A cautious decision for every photograph and category, beside the best guesses.

P: photographs.
"""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from comparative_sim.index.photographs import Photograph
from comparative_sim.label import best, counting, progress, tables
from comparative_sim.label.best import Best
from comparative_sim.label.counting import Count
from comparative_sim.label.decisions import NO, UNSURE, YES
from comparative_sim.label.progress import Progress
from comparative_sim.label.season import Season
from comparative_sim.label.verdicts import HOLDS, LACKS

FILE, BEST_FILE = "labels.csv", "best.csv"
COLUMNS = ("image", "category", "probability", "decision", "source", "time", "camera", "event")

_DECISIONS = np.array([NO, UNSURE, YES], object)


@dataclasses.dataclass(frozen=True)
class Labelled:
  """One category in some photographs."""

  category: str
  probabilities: np.ndarray  # [P] NaN: there is too little evidence. Only a person gives 0 or 1.
  decisions: np.ndarray  # [P] "yes", "no" or "unsure"
  is_marked: np.ndarray  # [P] an answer or a mark decided, and not the model.
  count: Count
  advice: str  # How to get further, if that is needed.


class Labels(NamedTuple):
  """Some categories in the same photographs, which are in the order of their names."""

  photographs: Sequence[Photograph]
  categories: Sequence[Labelled]
  notes: Sequence[str]  # What was left out.
  best: Best  # Among all categories.
  progress: Progress


def labels(season: Season, categories: Sequence[str]) -> Labels:
  (positions, photographs), done, found = season.by_name, progress.progress(season), []
  for category in categories:
    column = season.column(category)
    count, is_marked = done.species[column].count, season.judged(column).verdicts >= LACKS
    arrays = (each[positions] for each in (*decided(season, column), is_marked))
    found.append(Labelled(category, *arrays, count, count.advice))
  return Labels(photographs, found, season.notes, best.best(season), done)


def decided(season: Season, column: int) -> tuple[np.ndarray, np.ndarray]:
  """Returns the probabilities [P] and decisions [P]. A person overrides the model."""
  judged, config = season.judged(column), season.config
  probabilities, is_open = tables.rounded(judged.probabilities), judged.verdicts < LACKS
  if not judged.finds or counting.is_unbounded(season, judged):
    probabilities[:] = np.nan
  probabilities[~is_open] = judged.verdicts[~is_open] == HOLDS
  # Any one photograph is unlikely to hold a rare thing. So a `no` goes only to the least likely,
  # as long as they are together expected to hold a small share of all finds.
  rising = np.sort(probabilities[~np.isnan(probabilities)])
  within = np.searchsorted(rising.cumsum(), config.no * rising.sum() + 0.5)
  is_no = probabilities < min(config.no, np.append(rising, 1)[within])
  signs = (probabilities >= config.yes).astype(int) - is_no
  signs[~is_open] = 2 * probabilities[~is_open] - 1
  return probabilities, _DECISIONS[signs + 1]


def write(folder: Path, labels: Labels) -> None:
  """Writes both tables."""
  photographs, rows = labels.photographs, labels.best
  owners, listed = np.arange(len(photographs)), [each.category for each in labels.categories]
  blocks = (
    (owners, [each.category] * len(owners), each.probabilities, each.decisions, each.is_marked)
    for each in labels.categories
  )
  tables.write(folder / FILE, COLUMNS, photographs, listed, blocks)
  block = rows.owners, rows.categories.tolist(), rows.probabilities, None, rows.is_marked
  header = [column for column in COLUMNS if column != "decision"]
  tables.write(folder / BEST_FILE, header, photographs, rows.categories, [block])
