"""The names list of a set of label maps: which name each value, or each colour, stands for."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from comparative_sim import names
from comparative_sim.annotations import sheets
from comparative_sim.annotations.formats import base
from comparative_sim.errors import InputError
from comparative_sim.progress import log

FILE_NAME = re.compile(
  r"(((class|label)[-_]?)?names|label_?map|_?classes|labels|categories|class_dict|id2label"
  r"|label_colou?rs|objectInfo\d*)\.(txt|csv|tsv|xlsx|json)|.*\.names",
  re.IGNORECASE,
)
_BACKGROUND = re.compile(r"_*(back ?ground|bg|unlabell?ed|void|ignore)_*")
_TITLES = {
  "name": re.compile(r"((class|label|category)[ _]?)?names?|class|label|category"),
  "value": re.compile(r"((class|label|pixel)[ _]?)?(id|idx|index|value)"),
  "r": re.compile(r"r|red"),
  "g": re.compile(r"g|green"),
  "b": re.compile(r"b|blue"),
}
_GAP = r"[\s,;:|]+"
_COLOUR = rf"(?P<r>\d{{1,3}}){_GAP}(?P<g>\d{{1,3}}){_GAP}(?P<b>\d{{1,3}})"
_LINES = (
  rf"(?P<name>.+?){_GAP}{_COLOUR}(:.*)?",
  rf"{_COLOUR}{_GAP}(?P<name>.+)",
  rf"(?P<value>\d{{1,9}})[.)]?{_GAP}(?P<name>.+)",
  r"(?P<name>.+?)[,;:|\t] *(?P<value>\d{1,9})",
)

_Row = Mapping[str, Any]  # A `name`, with its `value`, or its `r`, `g` and `b`, or both.


class Legend(NamedTuple):
  """Names by value, and values by colour. A background has the name ""."""

  names: dict[int, str]
  colours: dict[int, int]  # 0xRRGGBB to value
  is_numbered: bool = True  # False: the list gives colours alone, and the values are its order.


_VOC_NAMES = """aeroplane bicycle bird boat bottle bus car cat chair cow diningtable dog horse
motorbike person pottedplant sheep sofa train tvmonitor"""
PASCAL_VOC = Legend(dict(enumerate(["", *_VOC_NAMES.split()])), {})


def read(path: Path) -> Legend:
  """Reads one name a line, from value 0 on, or rows that give a value or a colour too."""
  if path.suffix.lower() == ".json":
    return _from_json(path)
  if rows := _table(path) or _fitting_lines(path, sheets.read_lines(path)):
    return _from_rows(path, rows)
  return _from_list(path, sheets.read_numbered_names(path))


def _table(path: Path) -> list[_Row]:
  """Returns the rows below a header that has a column of names, and one of values or colours."""
  for rows in sheets.readings(path):
    for header in sheets.head(rows):
      columns = {
        key: column
        for column, title in reversed([*enumerate(sheets.titles(header))])
        for key, pattern in _TITLES.items()
        if pattern.fullmatch(title)
      }
      if columns.keys() >= {"name", "value"} or columns.keys() >= {"name", *"rgb"}:
        return [{key: row.cell(column) for key, column in columns.items()} for row in rows]
  return []


def _fitting_lines(path: Path, lines: list[str]) -> list[_Row]:
  """Returns the matches of the first pattern that fits most lines. It must then fit them all."""
  if lines and not _name(lines[0]):  # A bare "background" starts a plain list.
    return []
  if lines and re.fullmatch(r"\D*[,;|\t]\D*", lines[0]):  # A header.
    lines = lines[1:]
  for pattern in _LINES:
    matches = {line: re.fullmatch(pattern, line.replace('"', "")[:1000]) for line in lines}
    odd = [line for line, match in matches.items() if not match]
    if 2 * len(odd) < len(matches):
      if odd:
        raise InputError(
          f"{path}: the line {odd[0]!r:.60} lacks the value or colour that the others give. "
          "Mend it, or start it with '#'."
        )
      return [match.groupdict() for line in lines if (match := matches[line])]
  return []


def _from_json(path: Path) -> Legend:
  try:
    document = base.load_json(path)
  except InputError as error:
    raise InputError(f"{path}: {error}.") from error
  if isinstance(document, list) and all(isinstance(name, str) for name in document):
    return _from_list(path, document)
  if not isinstance(document, dict) or not {*map(type, document.values())} <= {str, int}:
    raise InputError(f'{path} is not a list of names, or an object such as {{"1": "cat"}}.')
  pairs = ((k, v) if isinstance(v, str) else (v, k) for k, v in document.items())
  return _from_rows(path, ({"value": value, "name": name} for value, name in pairs))


def _from_rows(path: Path, rows: Iterable[_Row]) -> Legend:
  by_value, colours, is_numbered = {}, {}, False
  for position, row in enumerate(rows):
    is_numbered |= "value" in row
    try:
      value = _whole(row.get("value", position))
      if row.keys() >= {*"rgb"}:
        colours[int.from_bytes(bytes(_whole(row[channel]) for channel in "rgb"))] = value
    except ValueError as error:
      raise InputError(
        f"{path}: the value or the colour in {', '.join(map(str, row.values()))!r:.60} cannot be "
        "read. Write whole numbers; those of a colour go from 0 to 255."
      ) from error
    if value > 0 and not row["name"].strip():
      raise InputError(f"{path}: the value {value} has no name. Name it, or call it 'void'.")
    by_value[value] = _name(row["name"])
  return Legend({0: ""} | by_value, colours, is_numbered)


def _whole(cell: object) -> int:
  """A spreadsheet may show 128 as 128.0 or 1.28E+02."""
  if not (number := float(str(cell))).is_integer():
    raise ValueError(cell)
  return int(number)


def _from_list(path: Path, listed: list[str]) -> Legend:
  if listed[:1] == ["__ignore__"]:  # labelme gives it the value -1.
    listed = listed[1:]
  if listed[1:] and _TITLES["name"].fullmatch(names.fold(listed[0])) and not _name(listed[1]):
    listed = listed[1:]  # A header, since the background comes next.
  if not listed:
    raise InputError(f"{path} lists no name. Write one name a line, starting with 'background'.")
  if _name(listed[0]):
    log.warning(
      f"{path}: the first line, {listed[0]!r}, stands for the value 0, which is unlabelled. If it "
      "is meant for the value 1, put a line 'background' above it. If 0 is a class, number the "
      "lines: '0 road'."
    )
  return Legend(dict(enumerate(map(_name, listed))) | {0: ""}, {})


def _name(text: str) -> str:
  return "" if _BACKGROUND.fullmatch(names.fold(text)) else text.strip()
