"""A cautious decision for every photograph and category, beside the best guesses.

P: photographs.
"""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from comparative_sim.index import timeline
from comparative_sim.index.photographs import Photograph
from comparative_sim.label import best, counting, progress, tables
from comparative_sim.label.best import Best
from comparative_sim.label.counting import Count
from comparative_sim.label.decisions import EMPTY, NO, UNKNOWN, UNSURE, YES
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
    probabilities, decisions = decided(season, column)
    arrays = probabilities[positions], decisions[positions], is_marked[positions]
    found.append(Labelled(category, *arrays, count, count.advice))
  return Labels(photographs, found, season.notes, best.best(season), done)


def decided(season: Season, column: int) -> tuple[np.ndarray, np.ndarray]:
  """Returns the probabilities [P] and decisions [P]. A person overrides the model."""
  judged, config = season.judged(column), season.config
  probabilities, is_open = tables.rounded(judged.probabilities), judged.verdicts < LACKS
  if counting.advice(season, judged):
    probabilities[:] = np.nan
  probabilities[~is_open] = judged.verdicts[~is_open] == HOLDS
  if judged.recall < config.yes:
    # Any one photograph is unlikely to hold a rare thing. So unless the model has shown that it
    # sees the finds, a `no` goes only to the least likely, which together hide few of them.
    rising = np.sort(probabilities[~np.isnan(probabilities)])
    within = np.searchsorted(rising.cumsum(), config.no * rising.sum() + 0.5)
    is_unearned = (probabilities >= np.append(rising, 1)[within]) & (probabilities < config.no)
    probabilities[is_unearned & is_open] = np.nan
  signs = (probabilities >= config.yes).astype(int) - (probabilities < config.no)
  signs[~is_open] = 2 * probabilities[~is_open] - 1
  return probabilities, _DECISIONS[signs + 1]


def write(folder: Path, labels: Labels) -> None:
  """Writes both tables. They speak of files, so the frames of a clip share their rows."""
  photographs, listed = labels.photographs, [each.category for each in labels.categories]
  files = timeline.distinct(each.photo.id for each in photographs)[1]
  blocks = (_of_files(each, files) for each in labels.categories)
  tables.write(folder / FILE, COLUMNS, photographs, listed, blocks)
  header = [column for column in COLUMNS if column != "decision"]
  block = _best_of_files(labels.best, files)
  tables.write(folder / BEST_FILE, header, photographs, labels.best.categories, [block])


def _of_files(found: Labelled, files: np.ndarray) -> tables.Block:
  """A clip holds what any of its frames holds. `files` [P] numbers the photographs' files."""
  is_marked, kept = found.is_marked, np.arange(len(files))
  if files.max(initial=-1) + 1 < len(files):  # Stills need no sorting.
    is_yes, is_no = found.decisions == YES, found.decisions == NO
    order = np.lexsort((~is_marked, -found.probabilities, ~is_yes, is_no, files))
    kept = order[np.unique(files[order], return_index=True)[1]]
  named = [found.category] * len(kept)
  return kept, named, found.probabilities[kept], found.decisions[kept], is_marked[kept]


def _best_of_files(rows: Best, files: np.ndarray) -> tables.Block:
  """A clip has each name of its frames once, and is empty or unknown only if they have none."""
  own, is_empty = files[rows.owners], rows.categories == EMPTY
  is_nameless = is_empty | (rows.categories == UNKNOWN)
  order = np.lexsort((-rows.probabilities, is_empty, is_nameless, own))
  is_first = np.diff(own[order], prepend=-1) > 0
  order = order[is_first | ~is_nameless[order]]
  pairs = timeline.distinct(zip(own[order].tolist(), rows.categories[order], strict=True))[1]
  kept = order[np.unique(pairs, return_index=True)[1]]
  named = rows.categories[kept].tolist()
  return rows.owners[kept], named, rows.probabilities[kept], None, rows.is_marked[kept]
