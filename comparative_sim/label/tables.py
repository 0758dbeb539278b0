"""Writes tables with a row for a photograph and a category. N: rows."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from comparative_sim.annotations import sheets
from comparative_sim.index.photographs import Photograph

_DIGITS = 4

# Some rows [N]: their photographs' places, categories, probabilities, decisions if the table has
# those, and whether a person decided.
Block = tuple[np.ndarray, Sequence[str], np.ndarray, np.ndarray | None, np.ndarray]


def rounded(probabilities: np.ndarray) -> np.ndarray:
  """Returns the model's probabilities as they are written. It is never certain."""
  least = 10.0**-_DIGITS
  return probabilities.astype(float).round(_DIGITS).clip(least, 1 - least)


def write(
  path: Path,
  header: Sequence[str],
  photographs: Sequence[Photograph],
  categories: Iterable[str],
  blocks: Iterable[Block],
) -> None:
  """There may be millions of rows, so the cells of each photograph and name are made only once."""
  listed = set(categories)
  texts = [*listed, *(text for each in photographs for text in (each.photo.id, each.camera))]
  cell = sheets.text_writer(texts)
  starts = np.array([cell(each.photo.id) for each in photographs], object)
  ends = np.array([f"{p.time or ''},{cell(p.camera)},{p.event}\n" for p in photographs], object)
  cells = {name: cell(name) for name in listed}
  numbers = np.array(["0", *(f"{n / 10**_DIGITS:.{_DIGITS}f}" for n in range(1, 10**_DIGITS))])
  numbers = np.append(numbers, ["1", ""])
  with path.open("w", encoding=sheets.encoding_for(texts), errors="replace", newline="") as file:
    file.write(",".join(header) + "\n")
    for owners, named, probabilities, decisions, is_marked in blocks:
      steps = np.nan_to_num(np.rint(probabilities * 10**_DIGITS), nan=-1).astype(int)
      columns = [starts[owners], map(cells.get, named), numbers[steps].tolist()]
      columns += [] if decisions is None else [decisions]
      columns += [np.where(is_marked, "mark", "model").tolist(), ends[owners]]
      file.writelines(map(",".join, zip(*columns, strict=True)))
