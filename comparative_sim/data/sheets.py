"""Tables as people save them: with titles, gaps, and columns in any order."""

import codecs
import contextlib
import dataclasses
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from rapidfuzz.distance import OSA

from comparative_sim import names
from comparative_sim.data.cells import FORMULA, HEAD_ROWS, Row, lines, readings
from comparative_sim.errors import InputError
from comparative_sim.progress import log

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)


@dataclasses.dataclass(frozen=True)
class Record:
  """A row below the header. `record[column]` is the stripped cell, or "" where there is none."""

  number: int
  cells: dict[str, str]

  def __getitem__(self, column: str) -> str:
    return self.cells.get(column, "")


def read_rows(path: Path) -> list[Row]:
  """Returns the rows that are not empty; of a workbook, those of the first sheet that has any."""
  return next(filter(None, map(list, readings(path))), [])


def read_records(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> list[Record]:
  """Returns the rows below the first row that names every `required` column.

  Columns come in any order and letter case. Those that were not asked for are ignored.
  """
  for rows in readings(path):
    if header := next((row for row in head(rows) if set(required) <= set(titles(row))), None):
      return _records(path, header, rows, [*required, *optional])
  first = [", ".join(filter(None, row.cells))[:80] for row in read_rows(path)[:1]]
  found = f"Its first row is {first[0]!r}" if first else "It is empty"
  raise InputError(
    f"{path} has no header row with the columns {' and '.join(map(repr, required))}. {found}. "
    "Put the columns' names above the first entry."
  )


def read_lines(path: Path) -> list[str]:
  """Returns the entries of a plain list, without empty lines and those that start with "#".

  Separators stay, except for the empty cells and the quotes that a spreadsheet adds.
  """
  entries = (line.strip().strip(",;\t ") for line in lines(path))
  entries = (re.sub(r'^"((?:[^"]|"")*)"$', lambda m: m[1].replace('""', '"'), e) for e in entries)
  return [entry.strip() for entry in entries if entry.strip() and not entry.startswith("#")]


def read_names(path: Path) -> list[str]:
  """Returns a list of names, without the notes that a spreadsheet holds in other columns."""
  # A spreadsheet gives every row as many cells. Otherwise a comma is part of a name.
  rows = read_rows(path) if Path(path).suffix.lower() == ".csv" else []
  if rows and all(len(row.cells) > 1 for row in rows):
    firsts = (next(filter(None, map(str.strip, row.cells))) for row in rows)
    return [name for name in firsts if not name.startswith("#")]
  return [line.partition("\t")[0] for line in read_lines(path)]


def head(rows: Iterator[Row]) -> Iterator[Row]:
  """Yields the rows that may be the header. `rows` goes on after the last one that is taken."""
  with contextlib.suppress(InputError):  # Quotes make no sense under the wrong separator.
    yield from itertools.islice(rows, HEAD_ROWS)


def titles(header: Row) -> list[str]:
  """Returns the folded names of the columns."""
  return [names.fold(cell).strip("#: ") for cell in header.cells]


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
  """Writes a table that `read_rows` reads back. Text stays text in a spreadsheet; None is empty."""
  text = "".join(",".join(map(_field, row)) + "\n" for row in itertools.chain([header], rows))
  try:
    # Excel needs the byte order mark to see UTF-8, and other programs prefer none.
    Path(path).write_bytes(text.encode("ascii" if text.isascii() else "utf-8-sig", "replace"))
  except OSError as error:
    raise InputError(f"Cannot write {path}: {error.strerror}. Choose another place.") from error


def refuse_another(path: Path, header: Sequence[str]) -> None:
  """Lets a command replace its own earlier table at `path`, but no other file."""
  own = ",".join(header).encode()
  if Path(path).is_file():
    with Path(path).open("rb") as file:
      start = file.read(len(own) + len(codecs.BOM_UTF8)).removeprefix(codecs.BOM_UTF8)
    if start and not start.startswith(own):
      raise InputError(f"{path} already holds something else. Choose another file, or delete it.")


def _field(value: object) -> str:
  text = "" if value is None else str(value)
  if isinstance(value, str) and FORMULA.match(text) and not _NUMBER.fullmatch(text):
    text = "'" + text
  if re.search(r'^ |^sep=|[",;|\t\r\n]', text, re.IGNORECASE):
    text = '"' + text.replace('"', '""') + '"'
  return text


def _check_header(path: Path, header: Row, columns: list[str]) -> None:
  """Refuses columns whose cells would be lost unnoticed: repeated, numbered or misspelt ones."""
  place, stated = f"{path}, row {header.number}", titles(header)
  others = [title for title in stated if title and title not in columns]
  for column in columns:
    numbered = [title for title in others if title.rstrip("0123456789 ._") == column]
    if stated.count(column) + len(numbered) > 1:
      raise InputError(f"{place}: several columns are named {column!r}. Join them into one.")
    alike = [title for title in others if OSA.distance(title, column) < 2]
    if alike and column not in stated and len(column) > 4:
      raise InputError(
        f"{place}: there is a column {alike[0]!r}. Name it {column!r} if that is meant, or else "
        "something less alike."
      )
  if others:
    log.info(f"{place}: ignoring the columns {', '.join(map(repr, others))}.")


def _records(path: Path, header: Row, rows: Iterable[Row], columns: list[str]) -> list[Record]:
  _check_header(path, header, columns)
  stated = titles(header)
  width = max(i for i, title in enumerate(stated, 1) if title)
  records, too_long = [], []
  for row in rows:
    cells = {t: cell.strip() for t, cell in zip(stated, row.cells, strict=False) if t in columns}
    if "".join(row.cells[width:]).strip():
      too_long.append(str(row.number))
    elif any(cells.values()) and titles(row) != stated:  # Joined files repeat their header.
      records.append(Record(row.number, cells))
  if too_long:
    raise InputError(
      f"{path}, row {', '.join(too_long)}: more cells than the header's {width} columns. Put "
      "several names in one cell as a; b, with double quotes around a cell that holds the "
      "separator. Or give the extra column a name."
    )
  return records
