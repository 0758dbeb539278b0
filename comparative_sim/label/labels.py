"""A decision for every photograph and category, and their table. P: photographs."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from ml_collections import ConfigDict

from comparative_sim.annotations import sheets
from comparative_sim.index.photographs import Photograph
from comparative_sim.label.counting import Count
from comparative_sim.label.decisions import NO, UNSURE, YES
from comparative_sim.label.judging import Judged
from comparative_sim.search.prior import sigmoid

FILE = "labels.csv"
COLUMNS = ("image", "category", "probability", "decision", "source", "time", "camera", "event")

_DIGITS = 4
_DECISIONS = np.array([NO, UNSURE, YES], object)


@dataclasses.dataclass(frozen=True)
class Labelled:
  """One category in some photographs."""

  category: str
  probabilities: np.ndarray  # [P] NaN: there is too little evidence. Only a mark gives 0 or 1.
  decisions: np.ndarray  # [P] "yes", "no" or "unsure"
  is_marked: np.ndarray  # [P] a mark decided, and not the model.
  count: Count
  advice: str  # How to get further, if that is needed.


class Labels(NamedTuple):
  """Some categories in the same photographs, which are in the order of their names."""

  photographs: Sequence[Photograph]
  categories: Sequence[Labelled]
  notes: Sequence[str]  # What was left out.


def decided(judged: Judged, config: ConfigDict) -> tuple[np.ndarray, np.ndarray]:
  """Returns the probabilities [P] and decisions [P]. A mark overrides the model."""
  least = 10.0**-_DIGITS
  probabilities = np.asarray(sigmoid(judged.log_odds)).round(_DIGITS).clip(least, 1 - least)
  probabilities[probabilities < judged.credit.least] = np.nan
  signs = (probabilities >= config.yes).astype(int) - (probabilities < config.no)
  probabilities[judged.is_confirmed], signs[judged.is_confirmed] = 1, 1
  probabilities[judged.is_rejected], signs[judged.is_rejected] = 0, -1
  return probabilities, _DECISIONS[signs + 1]


def of_judged(judged: Judged, positions: np.ndarray, count: Count, config: ConfigDict) -> Labelled:
  probabilities, decisions = (each[positions] for each in decided(judged, config))
  is_marked = (judged.is_confirmed | judged.is_rejected)[positions]
  advice = judged.credit.advice if not is_marked.all() else ""
  return Labelled(judged.search.query.category, probabilities, decisions, is_marked, count, advice)


def unknown(category: str, photographs: int, advice: str) -> Labelled:
  """Returns the labels of a category with nothing to go on."""
  decisions, is_marked = _DECISIONS[np.ones(photographs, int)], np.zeros(photographs, bool)
  nothing = np.full(photographs, np.nan)
  return Labelled(category, nothing, decisions, is_marked, Count(0, 0, 0), advice)


def write(path: Path, labels: Labels) -> None:
  """There may be millions of rows, so each photograph's cells are made only once."""
  photographs, named = labels.photographs, [each.category for each in labels.categories]
  texts = [*named, *(text for each in photographs for text in (each.photo.id, each.camera))]
  cell = sheets.text_writer(texts)
  starts = [cell(each.photo.id) for each in photographs]
  ends = [f"{each.time or ''},{cell(each.camera)},{each.event}\n" for each in photographs]
  # A row's probability has few digits, so its text is looked up too.
  numbers = np.array([*(f"{n / 10**_DIGITS:.{_DIGITS}f}" for n in range(10**_DIGITS)), "1", ""])
  numbers[0] = "0"
  with path.open("w", encoding=sheets.encoding_for(texts), errors="replace", newline="") as file:
    file.write(",".join(COLUMNS) + "\n")
    for each in labels.categories:
      steps = np.nan_to_num(np.rint(each.probabilities * 10**_DIGITS), nan=-1).astype(int)
      sources = np.where(each.is_marked, "mark", "model").tolist()
      name, columns = cell(each.category), (numbers[steps].tolist(), each.decisions, sources)
      file.writelines(
        f"{start},{name},{probability},{decision},{source},{end}"
        for start, probability, decision, source, end in zip(starts, *columns, ends, strict=True)
      )
