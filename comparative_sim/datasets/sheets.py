"""Tables as people save them: separated text or an Excel workbook, with titles and gaps."""

import csv
import dataclasses
import io
import itertools
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import ftfy
from rapidfuzz.distance import OSA

from comparative_sim import names
from comparative_sim.errors import InputError
from comparative_sim.progress import log

MAX_BYTES = 200 * 2**20  # Of a file, and of a workbook once unpacked.
_EXCEL_ROWS = 2**20
_HEAD_ROWS = 100  # The header is among these, and they settle the separator.
_SEPARATORS = "\t;,|"  # In order of preference, when the rows fit two equally well.
_RESAVE = 'Save it as "CSV UTF-8" or as .xlsx.'

# What another alphabet looks like when its bytes are taken for Western European letters.
_GARBLED = re.compile(
  r"[\x80-\x9f¡-¬¯±-³µ-¹¼-¾ƒ†‡ˆ‰‹›˜ÐÞðþ÷][^\W\d]|[^\W\d][\x80-\x9f¡-¨¬¯±¶-¹¼-¿ƒ†‡ˆ‰˜÷]"
  r"|[a-zß-ÿ][À-ÞŠŒŽŸ]|[À-ÿ]{4}|(?<![A-Za-zÀ-ÿ])[¡-ÿ]{2,}(?![A-Za-zÀ-ÿ])|[ÂÃ][\x80-¿]"
)  # fmt: skip  # noqa: RUF001
# A spreadsheet runs such text as a formula, unless an apostrophe comes first.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)


class Row(NamedTuple):
  """A row that is not empty."""

  number: int  # As a spreadsheet shows it: the first is 1.
  cells: tuple[str, ...]


@dataclasses.dataclass(frozen=True)
class Record:
  """A row below the header. `record[column]` is the stripped cell, or "" where there is none."""

  number: int
  cells: dict[str, str]

  def __getitem__(self, column: str) -> str:
    return self.cells.get(column, "")


def read_rows(path: Path) -> list[Row]:
  """Returns the rows that are not empty; of a workbook, those of the first sheet that has any."""
  return next(filter(None, map(list, _readings(path))), [])


def read_records(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> list[Record]:
  """Returns the rows below the first row that names every `required` column.

  Columns come in any order and letter case. Those that were not asked for are ignored.
  """
  for rows in _readings(path):
    for row in itertools.islice(rows, _HEAD_ROWS):
      if set(required) <= set(_titles(row)):
        return _records(path, row, rows, [*required, *optional])
  first = [", ".join(filter(None, row.cells))[:80] for row in read_rows(path)[:1]]
  found = f"Its first row is {first[0]!r}" if first else "It is empty"
  raise InputError(
    f"{path} has no header row with the columns {' and '.join(map(repr, required))}. {found}. "
    "Put the columns' names above the first entry."
  )


def read_lines(path: Path) -> list[str]:
  """Returns the stripped lines of a plain list that are not empty; of a workbook, first cells."""
  data = _load(path)
  if data.startswith(b"PK\x03\x04"):
    lines = [next(filter(str.strip, row.cells)) for row in read_rows(path)]
  else:
    lines = _decode(path, data).splitlines()
  return [line.strip() for line in lines if line.strip()]


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
  """Writes a table that `read_rows` reads back. Text stays text in a spreadsheet; None is empty."""
  text = "".join(",".join(map(_field, row)) + "\n" for row in itertools.chain([header], rows))
  try:
    # Excel needs the byte order mark to see UTF-8, and other programs prefer none.
    Path(path).write_bytes(text.encode("ascii" if text.isascii() else "utf-8-sig", "replace"))
  except OSError as error:
    raise InputError(f"Cannot write {path}: {error.strerror}. Choose another place.") from error


def _field(value: object) -> str:
  text = "" if value is None else str(value)
  if isinstance(value, str) and _FORMULA.match(text) and not _NUMBER.fullmatch(text):
    text = "'" + text
  if re.search(r'^ |^sep=|[",;|\t\r\n]', text, re.IGNORECASE):
    text = '"' + text.replace('"', '""') + '"'
  return text


def _titles(row: Row) -> list[str]:
  return [names.fold(cell).strip("#: ") for cell in row.cells]


def _records(path: Path, header: Row, rows: Iterable[Row], columns: list[str]) -> list[Record]:
  titles = _titles(header)
  for column in columns:
    alike = [title for title in titles if title not in columns and OSA.distance(title, column) < 2]
    if titles.count(column) > 1:
      raise InputError(f"{path}, row {header.number}: two columns are named {column!r}. Keep one.")
    if alike and column not in titles and len(column) > 4:
      raise InputError(
        f"{path}, row {header.number}: there is a column {alike[0]!r}. Name it {column!r} if "
        "that is meant, or else something less alike."
      )
  width = max(i for i, title in enumerate(titles, 1) if title)
  records, too_long = [], []
  for row in rows:
    cells = {t: cell.strip() for t, cell in zip(titles, row.cells, strict=False) if t in columns}
    if "".join(row.cells[width:]).strip():
      too_long.append(str(row.number))
    elif any(cells.values()) and _titles(row) != titles:  # Joined files repeat their header.
      records.append(Record(row.number, cells))
  if too_long:
    raise InputError(
      f"{path}, row {', '.join(too_long)}: more cells than the header's {width} columns. Put "
      "double quotes around a cell that holds the separator, or give the extra column a name."
    )
  return records


def _readings(path: Path) -> Iterator[Iterator[Row]]:
  """Yields each way to read the file, the likeliest first: one a sheet, or one a separator."""
  data = _load(path)
  if data.startswith(b"PK\x03\x04"):
    yield from map(_numbered, _worksheets(path, data))
    return
  text = _decode(path, data)
  if declared := re.match(r'sep=(.)[^\w"\r\n]*(\r\n?|\n)', text, re.IGNORECASE):
    text, separators = text[declared.end() :], [declared[1]]
  else:
    head = text[: 2**20]
    separators = sorted(_SEPARATORS, key=lambda separator: _fit(head, separator), reverse=True)
  for separator in separators:
    yield _numbered(_split(path, text, separator))


def _load(path: Path) -> bytes:
  try:
    with Path(path).open("rb") as file:
      _check_size(path, Path(path).stat().st_size)
      return file.read(MAX_BYTES)
  except OSError as error:
    raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error


def _check_size(path: Path, size: int) -> None:
  if size > MAX_BYTES:
    raise InputError(
      f"{path} holds {size >> 20} MB, and the limit for a table is {MAX_BYTES >> 20} MB. "
      "Check that it is the right file; features of this size belong in an .npz file."
    )


def _decode(path: Path, data: bytes) -> str:
  try:
    text, encoding = ftfy.guess_bytes(data)
  except UnicodeError as error:
    raise InputError(f"{path} is cut short or its encoding is damaged. {_RESAVE}") from error
  if "\0" in text:
    raise InputError(f"{path} is not text in a known encoding. {_RESAVE}")
  if not encoding.startswith("utf"):
    if garbled := _GARBLED.search(text):
      line = len(text[: garbled.end()].splitlines())
      raise InputError(f"{path}, line {line}: the encoding is not UTF-8 or Western. {_RESAVE}")
    log.warning(f"{path} is not UTF-8, so its encoding is taken to be Western European.")
  return text.lstrip("\ufeff")


def _fit(text: str, separator: str) -> tuple[int, int]:
  """Returns how many of the first rows the separator splits, and how many into equal widths."""
  reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
  try:
    widths = Counter(len(row) for row in itertools.islice(reader, _HEAD_ROWS) if len(row) > 1)
  except csv.Error:
    return -1, -1
  return widths.total(), max(widths.values(), default=0)


def _split(path: Path, text: str, separator: str) -> Iterator[list[str]]:
  lines = io.StringIO(text, newline="")
  number = 1
  try:
    for cells in csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True):
      yield [c[1:] if c[:1] == "'" and _FORMULA.match(c) else c for c in cells]
      number += 1
  except (csv.Error, ValueError) as error:
    raise InputError(
      f"{path}, row {number}: {error}. A cell that starts with a double quote must end with one."
    ) from error


def _worksheets(path: Path, data: bytes) -> list[list[list[str]]]:
  import openpyxl  # Slow to import, and seldom needed.

  try:
    _check_size(path, sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist()))
    sheets = []
    with warnings.catch_warnings(action="ignore"):  # About styles and extensions.
      for sheet in openpyxl.load_workbook(io.BytesIO(data), True, data_only=True).worksheets:
        sheet.reset_dimensions()  # Some writers state a wrong size.
        rows = itertools.islice(sheet.iter_rows(values_only=True), _EXCEL_ROWS)
        if sheet.sheet_state == "visible":
          sheets.append([["" if cell is None else str(cell) for cell in row] for row in rows])
    return sheets
  except InputError:
    raise
  except Exception as error:  # openpyxl has no error type of its own.
    raise InputError(f"{path} is not a readable .xlsx workbook ({error}). {_RESAVE}") from error


def _numbered(rows: Iterable[list[str]]) -> Iterator[Row]:
  return (Row(n, tuple(cells)) for n, cells in enumerate(rows, 1) if any(map(str.strip, cells)))
