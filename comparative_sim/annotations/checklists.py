"""A plain list of names, which serves as a similarity table that gives no likes."""

import re
from collections.abc import Sequence
from pathlib import Path

from comparative_sim.annotations import sheets
from comparative_sim.annotations.sheets import NamedRow, Row
from comparative_sim.errors import InputError

# What the column of names may be titled, the likeliest first.
_TITLES = (
  *("category", "categories", "common name", "english name", "vernacular name", "species"),
  *("species name", "name", "names", "scientific name", "taxon", "species list", "checklist"),
  *("espèce", "espèces", "especie", "especies", "soort", "soorten"),
)
# These are titles only in the first row, as a list may have such a name. R writes the last two.
_FIRST_TITLES = ("class", "classes", "label", "labels", "x", "v1")
# A table with such a column says more than a list does, or is no list.
_NOT_OF_A_LIST = re.compile(r"(un|a)?likes?\b|looks? like|resembl|(?!dis)similar|image$|file")
_BULLET = re.compile(r"^([-*•·–]|\d+[.)])\s+(\[[ xX]?\]\s+)?")  # noqa: RUF001
_OTHER_CELL = re.compile(r"[\t;|]|,(?! )")


def read(path: Path, optional: Sequence[str]) -> list[NamedRow]:
  """Returns a row for each name, which is its "category". A header may name `optional` columns."""
  for rows in sheets.readings(path):
    for position, header in enumerate(sheets.head(rows)):
      titles = [title.replace("_", " ") for title in sheets.titles(header)]
      choices = _TITLES + _FIRST_TITLES * (position == 0)
      if not (title := next((each for each in choices if each in titles), None)):
        continue
      if any(map(_NOT_OF_A_LIST.match, titles)):
        raise sheets.no_header(path, ("category", "similar"))
      if sum(map(bool, titles)) == 1:
        return _one_column(path, header.number)
      cells = tuple("category" if each == title else each for each in titles)
      below = (row for row in rows if row.cells != header.cells)
      return sheets.named_rows(path, Row(header.number, cells), below, ["category", *optional])
  return _one_column(path, 0)


def _one_column(path: Path, header: int) -> list[NamedRow]:
  """Returns the names below the row `header`. A comma and a space may be part of a name."""
  rows = sheets.read_rows(path)
  is_numbered = len(rows) > 1 and all(row.cell(0).isdecimal() and row.cell(1) for row in rows[1:])
  if is_numbered and not rows[0].cell(0):  # pandas and R number the rows below their header.
    header = max(header, rows[0].number)
  titles = [row.cells for row in rows if row.number == header]
  lines, found = sheets.lines(path), []
  for row in rows:
    cells = [cell.strip() for cell in row.cells[is_numbered:] if cell.strip()]
    if row.number <= header or row.cells in titles or not cells:
      continue
    if cells[0].startswith("#") or cells[-1].endswith(":"):  # A remark, or a heading.
      continue
    line = lines[row.number - 1].strip(",;\t| ")
    if cells[1:] and (is_numbered or _OTHER_CELL.search(line)):
      raise _several(path, row)
    found.append((row, cells, line if cells[1:] else cells[0]))
  if found and not header and all(cells[1:] for _, cells, _ in found):
    raise _several(path, found[0][0])
  return [NamedRow(row.number, {"category": _BULLET.sub("", name)}) for row, _, name in found]


def _several(path: Path, row: Row) -> InputError:
  return InputError(
    f"{path}, row {row.number} has several cells, and there is no header row with the columns "
    "'category' and 'similar'. Put those above a table. In a plain list, write one name a line, "
    "with double quotes around a name that holds a separator."
  )
