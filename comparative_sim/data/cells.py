"""Cuts a file into rows of cells, whether it is separated text or an Excel workbook."""

import contextlib
import csv
import io
import itertools
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import ftfy

from comparative_sim.errors import InputError
from comparative_sim.progress import log

MAX_BYTES = 200 * 2**20  # Of a file, and of a workbook once unpacked.
HEAD_ROWS = 100  # The header is among these, and they settle the separator.
FORMULA = re.compile(r"'*[=+\-@\t\r]")  # A spreadsheet runs this, unless an apostrophe comes first.

_ZIP = b"PK\x03\x04"  # How an .xlsx file starts.
_EXCEL_ROWS = 2**20
_SEPARATORS = "\t;,|"  # In order of preference, when the rows fit two equally well.
_DECLARED = re.compile(r'\Asep=(.)[^\w"\r\n]*(\r\n?|\n)', re.IGNORECASE)  # Excel does not show it.
_RESAVE = 'Save it as "CSV UTF-8" or as .xlsx.'


class Row(NamedTuple):
  """A row that is not empty."""

  number: int  # As a spreadsheet shows it: the first is 1.
  cells: tuple[str, ...]

  def cell(self, column: int) -> str:
    """Returns the stripped cell, or "" past the end of the row."""
    return self.cells[column].strip() if column < len(self.cells) else ""


def readings(path: Path) -> Iterator[Iterator[Row]]:
  """Yields each way to read the file, the likeliest first: one a sheet, or one a separator."""
  data = _load(path)
  if data.startswith(_ZIP):
    yield from map(_numbered, _worksheets(path, data))
    return
  text = _decode(path, data)
  if declared := _DECLARED.match(text):
    text, separators = text[declared.end() :], [declared[1]]
  else:
    head = text[: 2**20]
    separators = sorted(_SEPARATORS, key=lambda separator: _fit(head, separator), reverse=True)
  for separator in separators:
    yield _numbered(_split(path, text, separator))


def lines(path: Path) -> list[str]:
  """Returns the lines of a text file, unsplit; of a workbook, its rows, with tabs."""
  data = _load(path)
  if not data.startswith(_ZIP):
    return _DECLARED.sub("", _decode(path, data)).splitlines()
  sheet = next((sheet for sheet in _worksheets(path, data) if any(map(any, sheet))), [])
  return ["\t".join(row) for row in sheet]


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
    log.warning(f"{path} is read as Western European text. Do its names look wrong? {_RESAVE}")
  return text.lstrip("\ufeff")


def _fit(text: str, separator: str) -> tuple[int, int]:
  """Returns how many of the first rows the separator splits, and how many into equal widths."""
  widths: Counter[int] = Counter()
  with contextlib.suppress(InputError):  # Quotes make no sense under the wrong separator.
    for row in itertools.islice(_split(Path(), text, separator), HEAD_ROWS):
      widths[len(row)] += len(row) > 1
  return widths.total(), max(widths.values(), default=0)


def _split(path: Path, text: str, separator: str) -> Iterator[list[str]]:
  stream = io.StringIO(text, newline="")
  number = 1
  try:
    for cells in csv.reader(stream, delimiter=separator, skipinitialspace=True, strict=True):
      yield [c[1:] if c[:1] == "'" and FORMULA.match(c) else c for c in cells]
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
