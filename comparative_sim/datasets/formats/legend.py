"""The names list of a set of label maps: which name each value, or each colour, stands for."""

import re
from pathlib import Path
from typing import NamedTuple

from comparative_sim import names
from comparative_sim.datasets import sheets
from comparative_sim.errors import InputError
from comparative_sim.progress import log

FILE_NAME = re.compile(
  r"((class|label)[-_]?)?names\.(txt|csv)|(label_?map|classes|labels|categories)\.(txt|csv)"
  r"|(class_dict|_classes)\.csv|label_colou?rs\.txt|.*\.names",
  re.IGNORECASE,
)
_BACKGROUND = re.compile(r"_*(back ?ground|bg|unlabell?ed|void|ignore)_*")
_GAP = r"[\s,;:]+"
_COLOUR = rf"(?P<r>\d{{1,3}}){_GAP}(?P<g>\d{{1,3}}){_GAP}(?P<b>\d{{1,3}})"
_COLOURED = (rf"(?P<name>.+?){_GAP}{_COLOUR}(:.*)?", rf"{_COLOUR}{_GAP}(?P<name>.+)")
_NUMBERED = (
  rf"(?P<value>\d{{1,9}}){_GAP}(?P<name>.+)",
  r"(?P<name>.+?)[,;:\t] *(?P<value>\d{1,9})",
)


class Legend(NamedTuple):
  """Names by value, and values by colour. A background has the name ""."""

  names: dict[int, str]
  colours: dict[int, int]  # 0xRRGGBB to value


_VOC_NAMES = """aeroplane bicycle bird boat bottle bus car cat chair cow diningtable dog horse
motorbike person pottedplant sheep sofa train tvmonitor"""
PASCAL_VOC = Legend(dict(enumerate(["", *_VOC_NAMES.split()])), {})


def read(path: Path) -> Legend:
  """Reads one name a line, from value 0 on, or lines that give a value or a colour too."""
  lines = [line for line in sheets.read_lines(path) if not line.startswith("#")]
  if rows := _matches(_COLOURED, lines):
    colours = [int(row["r"]) << 16 | int(row["g"]) << 8 | int(row["b"]) for row in rows]
    by_value = {value: _name(row["name"]) for value, row in enumerate(rows)}
    return Legend(by_value, {colour: value for value, colour in enumerate(colours)})
  if rows := _matches(_NUMBERED, lines):
    return Legend({0: ""} | {int(row["value"]): _name(row["name"]) for row in rows}, {})
  numbers = [row.number for row in sheets.read_rows(path)]
  if not lines or numbers[-1] != len(numbers):
    gap = min(set(range(1, len(numbers) + 2)) - set(numbers))
    raise InputError(
      f"{path}, line {gap} is empty, so the values of the names after it are in doubt. "
      "Remove it, or write a name there."
    )
  if lines[0] == "__ignore__":  # labelme gives it the value -1.
    lines = lines[1:]
  if lines and _name(lines[0]):
    log.warning(
      f"{path}: the first line, {lines[0]!r}, stands for the value 0, which is unlabelled. If it "
      "is meant for the value 1, put a line 'background' above it. If 0 is a class, number the "
      "lines: '0 road'."
    )
  return Legend(dict(enumerate(map(_name, lines))) | {0: ""}, {})


def _matches(patterns: tuple[str, ...], lines: list[str]) -> list[re.Match[str]]:
  """Returns the matches of the first pattern that fits every line, but perhaps a header."""
  for pattern in patterns:
    rows = [re.fullmatch(pattern, line.replace('"', "")[:1000]) for line in lines]
    if len(rows) > 1 and all(rows[1:]) and (rows[0] or re.search(r"[,;\t]", lines[0])):
      return [row for row in rows if row]
  return []


def _name(text: str) -> str:
  return "" if _BACKGROUND.fullmatch(names.fold(text)) else text
