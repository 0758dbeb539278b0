"""The best guess for every photograph. P: photographs, K: outcomes, R: rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from comparative_sim.index.photographs import Photograph
from comparative_sim.label import tables
from comparative_sim.label.season import Season
from comparative_sim.label.verdicts import HOLDS, LACKS


class Best(NamedTuple):
  """A row for each photograph, and more where it holds several things, the likeliest first."""

  photographs: Sequence[Photograph]  # In the order of their names.
  owners: np.ndarray  # [R] each row's place among those
  categories: np.ndarray  # [R] a name, "empty" or "unknown"
  probabilities: np.ndarray  # [R] Only a person gives 1. NaN: the photograph has no vectors.
  is_marked: np.ndarray  # [R] an answer or a mark decided, and not the model.
  notes: Sequence[str]


def best(season: Season) -> Best:
  """The learner's score chooses the name, and its calibration gives the probability."""
  (positions, photographs), outcomes = season.by_name, season.outcomes
  judged = [*map(season.judged, range(len(outcomes)))]
  verdicts = np.column_stack([each.verdicts[positions] for each in judged])
  chances = np.column_stack([each.probabilities[positions] for each in judged])
  is_held, is_open = verdicts == HOLDS, verdicts < LACKS
  # Whatever is denied of a photograph, it can still be something else.
  guesses = np.where(is_open, np.nan_to_num(season.chances[positions]), -1)
  guesses[:, outcomes.unknown] = np.maximum(guesses[:, outcomes.unknown], 1e-30)
  is_row = is_open & (np.minimum(chances, guesses) >= season.config.yes)
  is_row[:, [outcomes.empty, outcomes.unknown]] = False
  unnamed = np.flatnonzero(~is_held.any(1))
  is_row[unnamed, guesses[unnamed].argmax(1)] = True
  owners, columns = np.nonzero(is_row | is_held)
  order = np.lexsort((-guesses[owners, columns], ~is_held[owners, columns], owners))
  owners, columns = owners[order], columns[order]
  is_marked = is_held[owners, columns]
  probabilities = np.where(is_marked, 1, tables.rounded(chances[owners, columns]))
  categories = np.array(outcomes.names, object)[columns]
  return Best(photographs, owners, categories, probabilities, is_marked, season.notes)
