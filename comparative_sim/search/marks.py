"""The file in which a gallery saves which hits are right and which are wrong."""

import dataclasses
import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from comparative_sim.data.regions import Box
from comparative_sim.errors import InputError

FORMAT = "comparative-sim marks"
FORMAT_VERSION = 1
MAX_BYTES = 20 * 2**20  # About 80,000 marks.
_CURE = "Save the marks from the gallery again."
_FIELDS: dict[str, tuple[str, Callable[[Any], bool]]] = {
  "category": ("a name", lambda value: isinstance(value, str) and bool(value.strip())),
  "image": ("text", lambda value: isinstance(value, str)),
  "path": ("the path of an image", lambda value: isinstance(value, str | None)),
  "box": ("[x, y, width, height] in whole pixels", lambda value: _are_pixels(value, [0, 0, 1, 1])),
  "right": ("true or false", lambda value: isinstance(value, bool)),
  "size": ("[width, height]", lambda value: value is None or _are_pixels(value, [1, 1])),
  "upright": ("true or false", lambda value: isinstance(value, bool)),
}


@dataclasses.dataclass(frozen=True)
class Mark:
  """A person's verdict on one hit."""

  category: str
  image: str  # The photograph's id.
  path: Path | None  # Absolute. None: the hit had no picture.
  box: Box
  right: bool
  # The frame of the box, as in `Photo`: annotations may be drawn on a resized or unturned image.
  size: tuple[int, int] | None = None  # Width and height. None: the file's own.
  upright: bool = True


def is_marks_file(path: Path) -> bool:
  """Returns whether `path` names the format. A damaged file counts, so that `read` explains it."""
  try:
    with Path(path).open("rb") as file:
      start = file.read(MAX_BYTES)
  except OSError:
    return False
  return f'"{FORMAT}"' in start.decode(json.detect_encoding(start), "replace")


def read(path: Path) -> list[Mark]:
  """Returns the marks in `path`. Of several marks on one hit, the last stands."""
  path = Path(path)
  document = _load(path)
  if not isinstance(document, dict) or document.get("format") != FORMAT:
    raise InputError(f'{path} is not a marks file. Make one with "Save marks" in a gallery.')
  if (version := document.get("format_version")) != FORMAT_VERSION:
    raise InputError(
      f"{path} has format version {version!r}, and this program reads {FORMAT_VERSION}. "
      "Upgrade comparative-sim, or rank and mark again."
    )
  entries = document.get("marks")
  if not isinstance(entries, list) or not entries:
    raise InputError(f"{path} holds no marks. Mark some hits right or wrong, then save again.")
  marks = (_mark(path, number, entry) for number, entry in enumerate(entries, 1))
  return list({(mark.category, mark.image, mark.path, mark.box): mark for mark in marks}.values())


def write(path: Path, marks: Iterable[Mark]) -> None:
  """Writes marks as a gallery does."""
  entries = [dataclasses.asdict(mark) for mark in marks]
  document = {"format": FORMAT, "format_version": FORMAT_VERSION, "marks": entries}
  path.write_text(json.dumps(document, default=str), "ascii")


def _load(path: Path) -> Any:
  try:
    if path.stat().st_size > MAX_BYTES:
      raise InputError(f"{path} is over {MAX_BYTES >> 20} MB, the limit for marks. Split it.")
    return json.loads(path.read_bytes())
  except OSError as error:
    raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
  except json.JSONDecodeError as error:
    raise InputError(f"{path}, line {error.lineno}: not JSON ({error.msg}). {_CURE}") from error
  except UnicodeError as error:
    raise InputError(f"{path}: the encoding is not UTF-8. {_CURE}") from error


def _mark(path: Path, number: int, entry: Any) -> Mark:
  fields = {"size": None, "upright": True, **(entry if isinstance(entry, dict) else {})}
  for key, (expected, is_valid) in _FIELDS.items():
    if key not in fields or not is_valid(fields[key]):
      found = json.dumps(fields[key])[:60] if key in fields else "missing"
      raise InputError(f'{path}, mark {number}: "{key}" is {found}; expected {expected}. {_CURE}')
  x, y, width, height = map(int, fields["box"])
  size = fields["size"]
  return Mark(
    category=fields["category"],
    image=fields["image"],
    path=(path.parent / fields["path"]).absolute() if fields["path"] else None,
    box=(x, y, width, height),
    right=fields["right"],
    size=(int(size[0]), int(size[1])) if size else None,
    upright=fields["upright"],
  )


def _are_pixels(values: Any, least: list[int]) -> bool:
  return (
    isinstance(values, list)
    and len(values) == len(least)
    and all(type(value) in (int, float) and value % 1 == 0 for value in values)
    and all(value >= bound for value, bound in zip(values, least, strict=True))
  )
