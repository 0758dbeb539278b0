"""Tables as people save them: text or Excel, with titles, gaps and columns in any order."""

import contextlib
import csv
import dataclasses
import io
import itertools
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from pathlib import Path
from typing import Any, NamedTuple

import ftfy
from rapidfuzz.distance import OSA

from comparative_sim import names
from comparative_sim.errors import InputError
from comparative_sim.progress import log

MAX_BYTES = 200 * 2**20  # Of a file, and of a workbook once unpacked.
_HEAD_ROWS = 100  # The header is among these, and they settle the separator.
_HEAD_BYTES = 2**18
_ZIP = b"PK\x03\x04"  # How an .xlsx file starts.
_EXCEL_ROWS = 2**20
_SEPARATORS = "\t;,|"  # In order of preference, when the rows fit two equally well.
_DECLARED = re.compile(r'\Asep=(.)[^\w"\r\n]*(\r\n?|\n)', re.IGNORECASE)  # Excel does not show it.
_RESAVE = 'Save it as "CSV UTF-8" or as .xlsx.'

_FORMULA = re.compile(r"'*[=+\-@\t\r]")  # A spreadsheet runs it, unless an apostrophe comes first.
# A spreadsheet that is set to another separator would cut such a cell, unless it is quoted.
_OTHER_SEPARATOR = re.compile(r"^ |^sep=|[;|\t\r]", re.IGNORECASE)
NUMERIC = re.compile(r"[-+., ]*\d[-+\d.,eE\s]*")  # A number, however it is written.
_DECIMAL_COMMA = re.compile(r"\s*[-+]?(0,\d+|\d+,(\d{1,2}|\d{4,})|\d+,\d+[eE][-+]?\d+)\s*")
_SWAP_MARKS = str.maketrans(",.", ".,")  # Beside decimal commas, "5.000" is not five.
_NO_VALUE = re.compile(r"#?n[/.]?a\.?|nan|null|<na>|[-\u2010-\u2015_?./]*", re.IGNORECASE)
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)


class Row(NamedTuple):
  """A row that is not empty."""

  number: int  # As a spreadsheet shows it: the first is 1.
  cells: tuple[str, ...]

  def cell(self, column: int) -> str:
    """Returns the stripped cell, or "" past the end of the row."""
    return self.cells[column].strip() if column < len(self.cells) else ""


def readings(path: Path, whole: bool = True) -> Iterator[Iterator[Row]]:
  """Yields each way to read the file, the likeliest first: one a sheet, or one a separator.

  Unless `whole`, only the start of a text file is read, for telling what kind of table it is.
  """
  data = _load(path, whole)
  if data.startswith(_ZIP):
    yield from map(_numbered, _worksheets(path, data))
    return
  text = _decode(path, data, warn=whole)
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


def _load(path: Path, whole: bool = True) -> bytes:
  try:
    with Path(path).open("rb") as file:
      start = file.read(_HEAD_BYTES)
      if not whole and not start.startswith(_ZIP):
        is_cut = len(start) == _HEAD_BYTES and b"\0" not in start  # Perhaps inside a letter.
        return start.rpartition(b"\n")[0] or start if is_cut else start
      _check_size(path, Path(path).stat().st_size)
      return start + file.read(MAX_BYTES)
  except OSError as error:
    raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error


def _check_size(path: Path, size: int) -> None:
  if size > MAX_BYTES:
    raise InputError(
      f"{path} holds {size >> 20} MB, and the limit for a table is {MAX_BYTES >> 20} MB. "
      "Keep only the rows of the images that you have; or save features as an .npz file."
    )


def _decode(path: Path, data: bytes, warn: bool = True) -> str:
  try:
    text, encoding = ftfy.guess_bytes(data)
  except UnicodeError as error:
    raise InputError(f"{path} is cut short or its encoding is damaged. {_RESAVE}") from error
  if "\0" in text:
    raise InputError(f"{path} is not text in a known encoding. {_RESAVE}")
  if warn and not encoding.startswith("utf"):
    log.warning(f"{path} is read as Western European text. Do its names look wrong? {_RESAVE}")
  return text.lstrip("\ufeff")


def _fit(text: str, separator: str) -> tuple[int, int]:
  """Returns how many of the first rows the separator splits, and how many into equal widths."""
  widths: Counter[int] = Counter()
  with contextlib.suppress(InputError):  # Quotes make no sense under the wrong separator.
    for row in itertools.islice(_split(Path(), text, separator), _HEAD_ROWS):
      widths[len(row)] += len(row) > 1
  return widths.total(), max(widths.values(), default=0)


def _split(path: Path, text: str, separator: str) -> Iterator[list[str]]:
  stream = io.StringIO(text, newline="")
  number = 1
  try:
    for cells in csv.reader(stream, delimiter=separator, skipinitialspace=True, strict=True):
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
  filled = ((n, cells) for n, cells in enumerate(rows, 1) if any(map(str.strip, cells)))
  # A table that is pasted from a chat or a README stands between lines of three backticks.
  return (Row(n, tuple(cells)) for n, cells in filled if not cells[0].startswith("```"))


@dataclasses.dataclass(frozen=True)
class NamedRow:
  """A row below the header. `row[column]` is the stripped cell, or "" where there is none."""

  number: int
  cells: dict[str, str]

  def __getitem__(self, column: str) -> str:
    return self.cells.get(column, "")


def read_rows(path: Path) -> list[Row]:
  """Returns the rows that are not empty; of a workbook, those of the first sheet that has any."""
  return next(filter(None, map(list, readings(path))), [])


def read_columns(
  path: Path, required: Sequence[str], optional: Sequence[str] = ()
) -> list[NamedRow]:
  """Returns the rows below the first row that names every `required` column.

  Columns come in any order and letter case. Those that were not asked for are ignored.
  """
  for rows in readings(path):
    if header := next((row for row in head(rows) if set(required) <= set(titles(row))), None):
      return named_rows(path, header, rows, [*required, *optional])
  raise no_header(path, required)


def has_columns(path: Path, required: Sequence[str]) -> bool:
  return any(set(required) <= set(titles(row)) for rows in readings(path) for row in head(rows))


def no_header(path: Path, required: Sequence[str]) -> InputError:
  first = [", ".join(filter(None, row.cells))[:80] for row in read_rows(path)[:1]]
  found = f"Its first row is {first[0]!r}" if first else "It is empty"
  return InputError(
    f"{path} has no header row with the columns {' and '.join(map(repr, required))}. {found}. "
    "Put the columns' names above the first entry."
  )


def frame_columns(
  frame: Any, source: str, required: Sequence[str], optional: Sequence[str] = ()
) -> list[NamedRow]:
  """Like `read_columns`, for a pandas DataFrame. Rows count from 0, and a cell may be a list."""
  if any(frame.index.names):  # Such as `index_col="category"`.
    frame = frame.reset_index()
  header = Row(0, tuple(map(str, frame.columns)))
  if not set(required) <= set(titles(header)):
    raise InputError(
      f"{source} needs the columns {' and '.join(map(repr, required))}, but it has "
      f"{', '.join(map(repr, header.cells)) or 'none'}."
    )
  values = frame.astype(object).where(frame.notna(), "").itertuples(index=False)
  rows = (Row(number, tuple(map(_cell_text, row))) for number, row in enumerate(values))
  return named_rows(source, header, rows, [*required, *optional])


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


def read_numbered_names(path: Path) -> list[str]:
  """Returns a list of names whose positions stand for them, and which may thus have no gap."""
  filled = [number for number, line in enumerate(lines(path), 1) if line.strip(" \t,;")]
  if gaps := sorted(set(range(1, max(filled, default=0) + 1)) - set(filled)):
    raise InputError(
      f"{path}, line {gaps[0]} is empty, so the values of the names after it are in doubt. "
      "Remove it, or write a name there."
    )
  return read_names(path)


def number_reader(cells: Iterable[str]) -> Callable[[str], float]:
  """Returns what reads these cells' numbers, which have decimal points or decimal commas."""
  # "1,234" alone could be either; one cell such as "0,5" settles it for the table.
  commas = any(_DECIMAL_COMMA.fullmatch(cell) for cell in cells if "," in cell)

  def read(cell: str) -> float:
    try:
      return float(cell.translate(_SWAP_MARKS) if commas else cell)
    except ValueError:
      example = "1234,5" if commas else "1234.5"
      raise InputError(f"{cell!r:.40} is not a number. Write it as {example}") from None

  return read


def head(rows: Iterator[Row]) -> Iterator[Row]:
  """Yields the rows that may be the header. `rows` goes on after the last one that is taken."""
  with contextlib.suppress(InputError):  # Quotes make no sense under the wrong separator.
    yield from itertools.islice(rows, _HEAD_ROWS)


def is_blank(cell: str) -> bool:
  """Tells whether a cell is empty, or holds what people, R, Excel or pandas write for that."""
  return bool(_NO_VALUE.fullmatch(cell.strip()))


def titles(header: Row) -> list[str]:
  """Returns the folded names of the columns."""
  return [names.fold(cell).strip("#: ") for cell in header.cells]


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
  """Writes a table that `read_rows` reads back. Text stays text in a spreadsheet; None is empty."""
  stream = io.StringIO()
  plain = csv.writer(stream, lineterminator="\n")
  quoted = csv.writer(stream, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
  for row in itertools.chain([header], rows):
    cells = [_as_text(cell) if isinstance(cell, str) else cell for cell in row]
    is_at_risk = any(isinstance(cell, str) and _OTHER_SEPARATOR.search(cell) for cell in cells)
    (quoted if is_at_risk else plain).writerow(cells)
  text = stream.getvalue()
  Path(path).write_bytes(text.encode(encoding_for([text]), "replace"))


def text_writer(texts: Iterable[str]) -> Callable[[str], str]:
  """Returns what makes a cell of any of these `texts`, for a table too long for `write_csv`."""
  if any(_OTHER_SEPARATOR.search(text) or not {*text}.isdisjoint(',"\n') for text in texts):
    return lambda text: '"{}"'.format(_as_text(text).replace('"', '""'))
  return _as_text


def encoding_for(texts: Iterable[str]) -> str:
  """Excel needs the byte order mark to see UTF-8, and other programs prefer none."""
  return "ascii" if all(text.isascii() for text in texts) else "utf-8-sig"


def raise_all(source: str, problems: Sequence[str]) -> None:
  """Raises one error that lists every problem of a table, if there is any."""
  if len(problems) == 1:
    raise InputError(f"{source}, {problems[0]}")
  if problems:
    raise InputError("\n  ".join([f"{source} has several problems:", *problems]))


def _cell_text(value: object) -> str:
  if isinstance(value, Iterable) and not isinstance(value, str):
    return "; ".join(map(_cell_text, sorted(value) if isinstance(value, Set) else value))
  # pandas turns whole numbers into floats in a column that has gaps.
  return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _as_text(cell: str) -> str:
  return "'" + cell if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell


def _check_header(path: Path | str, header: Row, columns: list[str]) -> None:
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


def named_rows(
  path: Path | str, header: Row, rows: Iterable[Row], columns: list[str]
) -> list[NamedRow]:
  """Returns those `columns` of the rows below a header."""
  _check_header(path, header, columns)
  stated = titles(header)
  width = max(i for i, title in enumerate(stated, 1) if title)
  found, too_long = [], []
  for row in rows:
    cells = {t: cell.strip() for t, cell in zip(stated, row.cells, strict=False) if t in columns}
    if "".join(row.cells[width:]).strip():
      too_long.append(str(row.number))
    elif any(cells.values()) and titles(row) != stated:  # Joined files repeat their header.
      found.append(NamedRow(row.number, cells))
  if too_long:
    raise InputError(
      f"{path}, row {', '.join(too_long)}: more cells than the header's {width} columns. Put "
      "several names in one cell as a; b, with double quotes around a cell that holds the "
      "separator. Or give the extra column a name."
    )
  return found
