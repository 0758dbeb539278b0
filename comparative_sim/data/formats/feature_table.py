"""Features in a table: a row a region, a column `name`, and a column a feature."""

import dataclasses
import itertools
import re
from pathlib import Path

import numpy as np

from comparative_sim.data import feature_sets, files, sheets
from comparative_sim.data.formats.base import Context
from comparative_sim.data.regions import FeatureSet
from comparative_sim.errors import InputError
from comparative_sim.progress import log

_TITLES = {
  "names": ("name", "names", "label", "labels", "class", "category"),
  "images": ("image", "images", "file", "filename", "file_name", "path", "image_id"),
  "split": ("split", "subset"),
}
_BOX = ("x", "y", "width", "height")
_NOT_FEATURES = re.compile(r"|id|index|unnamed: \d+")
_NUMERIC = re.compile(r"[-+., ]*\d[-+\d.,eE\s]*")
_DECIMAL_COMMA = re.compile(r"\s*[-+]?(0,\d+|\d+,(\d{1,2}|\d{4,})|\d+,\d+[eE][-+]?\d+)\s*")

_SWAP_MARKS = str.maketrans(",.", ".,")  # Beside decimal commas, "5.000" is not five.


def claim(tree: files.Tree) -> list[Path]:
  paths = tree.ending(".csv", ".tsv", ".xlsx")
  if tree.is_file:
    return paths or tree.ending(".txt")
  # Among photographs, a table holds labels or notes. A similarity table holds no features.
  return [] if tree.pictures else [path for path in paths if _may_hold_features(path)]


def read(paths: list[Path], context: Context) -> FeatureSet:
  return feature_sets.gather(paths, context.tree, _read_table)


def _may_hold_features(path: Path) -> bool:
  try:
    titles, rows = _split_off_header(path)
  except InputError:
    return False
  return "similar" not in titles and any(map(_NUMERIC.fullmatch, rows[0].cells))


def _split_off_header(path: Path) -> tuple[list[str], list[sheets.Row]]:
  rows = sheets.read_rows(path)
  for position, row in enumerate(rows[:-1][:100]):
    titles = sheets.titles(row)
    if set(titles) & set(_TITLES["names"]) and sum(map(bool, titles)) > 1:
      return titles, [each for each in rows[position + 1 :] if each.cells != row.cells] or rows[-1:]
  raise InputError(
    f"{path} has no header with a column 'name', or no rows below it. A table of features has the "
    "column 'name', optionally 'image' and 'split', and one column for each feature."
  )


def _read_table(path: Path) -> FeatureSet:
  titles, rows = _split_off_header(path)
  if {"xmin", "ymin"} <= set(titles) or "similar" in titles:
    raise InputError(
      f"{path} is a table of {'similar names' if 'similar' in titles else 'boxes'}, not of "
      "features. Give --data annotations in a supported format, or features."
    )
  for row in rows:
    if "".join(row.cells[len(titles) :]).strip():
      raise InputError(
        f"{path}, row {row.number}: more cells than the header has. Check its commas."
      )
  rows = [row._replace(cells=(*row.cells, *[""] * (len(titles) - len(row.cells)))) for row in rows]
  text = {
    key: titles.index(next(title for title in choices if title in titles))
    for key, choices in _TITLES.items()
    if set(choices) & set(titles)
  }
  box = [titles.index(title) for title in _BOX] if set(_BOX) <= set(titles) else []
  columns = _feature_columns(path, titles, rows, has_box=bool(box))
  arrays = {key: np.array([row.cells[i].strip() for row in rows]) for key, i in text.items()}
  arrays["features"] = _numbers(path, titles, rows, columns)
  if box:
    arrays["boxes"] = _numbers(path, titles, rows, box)
  built = feature_sets.build(path, arrays, [row.number for row in rows])
  return dataclasses.replace(built, columns=tuple(titles[column] for column in columns))


def _feature_columns(
  path: Path, titles: list[str], rows: list[sheets.Row], has_box: bool
) -> list[int]:
  # A second column of names, such as a numeric `label`, must not become a feature.
  taken = {*itertools.chain(*_TITLES.values()), *((*_BOX, "area") if has_box else ())}
  columns = []
  for column, title in enumerate(titles):
    if title in taken or _NOT_FEATURES.fullmatch(title):
      continue
    if any(_NUMERIC.fullmatch(row.cells[column]) for row in rows):
      columns.append(column)
    else:
      log.warning(f"{path}: the column {title!r} holds no numbers, and is not used as a feature.")
  if not columns:
    raise InputError(f"{path} has no columns of features. Add one named column for each feature.")
  return columns


def _numbers(
  path: Path, titles: list[str], rows: list[sheets.Row], columns: list[int]
) -> np.ndarray:
  # "1,234" alone could be either; one cell such as "0,5" settles it for the table.
  commas = any(
    _DECIMAL_COMMA.fullmatch(r.cells[i]) for r in rows for i in columns if "," in r.cells[i]
  )
  values = np.empty((len(rows), len(columns)), np.float32)
  for position, row in enumerate(rows):
    numbers = []
    for column in columns:
      cell = row.cells[column]
      try:
        numbers.append(float(cell.translate(_SWAP_MARKS) if commas else cell))
      except ValueError:
        raise InputError(
          f"{path}, row {row.number}, column {titles[column]!r}: {cell!r:.40} is not a number. "
          f"Write it as 1234{',' if commas else '.'}5, or remove the column if it is not a feature."
        ) from None
    with np.errstate(over="ignore"):  # Infinite values are reported later.
      values[position] = numbers
  return values
