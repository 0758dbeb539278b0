"""A person's verdicts on boxes, and the file that carries them."""

import dataclasses
import hashlib
import json
import re
from collections.abc import Callable, Hashable, Iterable
from pathlib import Path
from typing import Any

from comparative_sim import names
from comparative_sim.data.regions import Box, Photo
from comparative_sim.errors import InputError

RIGHT, WRONG, SIMILAR = VERDICTS = ("right", "wrong", "similar")  # The last: like it, but not it.
WITHDRAWN = "withdrawn"  # Only in a file, where it takes back an earlier mark on the same box.

FORMAT = "comparative-sim marks"
FORMAT_VERSION = 2  # Version 1 has no `similar` or `digest`, and its `right` is never null.
MAX_BYTES = 20 * 2**20  # About 60,000 marks.
_CURE = "Save the marks from the gallery again."
_OPTIONAL = {"similar": False, "size": None, "upright": True, "digest": None}
_FIELDS: dict[str, tuple[str, Callable[[Any], bool]]] = {
  "category": ("a name", lambda value: isinstance(value, str) and bool(value.strip())),
  "image": ("text", lambda value: isinstance(value, str)),
  "path": ("the path of an image", lambda value: isinstance(value, str | None)),
  "box": ("[x, y, width, height] in whole pixels", lambda value: are_pixels(value, [0, 0, 1, 1])),
  "right": ("true or false, or null", lambda value: isinstance(value, bool | None)),
  "similar": ("true or false", lambda value: isinstance(value, bool)),
  "size": ("[width, height]", lambda value: value is None or are_pixels(value, [1, 1])),
  "upright": ("true or false", lambda value: isinstance(value, bool)),
  "digest": ("a SHA-256 in hex", lambda value: value is None or _is_digest(value)),
}


@dataclasses.dataclass(frozen=True)
class Mark:
  """A person's verdict on one box."""

  category: str
  image: str  # The photograph's id. Empty: a picture from outside the searched folder.
  path: Path | None  # Absolute. None: the hit had no picture, or it has been deleted.
  box: Box
  verdict: str  # One of VERDICTS.
  # The frame of the box, as in `Photo`: annotations may be drawn on a resized or unturned image.
  size: tuple[int, int] | None = None  # Width and height. None: the file's own.
  upright: bool = True
  digest: str | None = None  # Of the photograph's file; see `digest`.
  id: int | None = None  # Its number in an index.

  def is_on(self, photo: Photo, digest: str | None) -> bool:
    """Returns whether the mark was made on `photo`, whose file has that digest.

    A mark without a digest goes by its file or, if that is gone, by its name and size.
    """
    if self.digest and digest:
      return self.digest == digest
    if self.path and photo.path and self.path.exists() and photo.path.exists():
      return self.path.samefile(photo.path)
    return self.image == photo.id and self.size in (None, (photo.width, photo.height))


def digest(path: Path) -> str:
  """Returns the SHA-256 of a file in hex. It is how a mark knows its photograph."""
  try:
    with path.open("rb") as file:
      return hashlib.file_digest(file, "sha256").hexdigest()
  except OSError as error:
    raise InputError(f"Cannot read {path}: {error.strerror}. Check the file.") from error


def is_marks_file(path: Path) -> bool:
  """Returns whether `path` names the format. A damaged file counts, so that `read` explains it."""
  try:
    with Path(path).open("rb") as file:
      start = file.read(MAX_BYTES)
  except OSError:
    return False
  return f'"{FORMAT}"' in start.decode(json.detect_encoding(start), "replace")


def read(path: Path, *, withdrawn: bool = False) -> list[Mark]:
  """Returns the marks in `path`. Of several marks on one box, the last stands.

  Those that take a mark back are returned only if `withdrawn` asks for them.
  """
  path = Path(path)
  document = _load(path)
  if not isinstance(document, dict) or document.get("format") != FORMAT:
    raise InputError(
      f'{path} is not a marks file: it lacks "format": "{FORMAT}". A gallery saves such files.'
    )
  if (version := document.get("format_version")) not in (1, FORMAT_VERSION):
    raise InputError(
      f"{path} has format version {version!r}, and this program reads the numbers 1 to "
      f"{FORMAT_VERSION}. Upgrade comparative-sim, or search and mark again."
    )
  entries = document.get("marks")
  if not isinstance(entries, list) or not entries:
    raise InputError(f"{path} holds no marks. Mark some hits right or wrong, then save again.")
  found = (_mark(path, number, entry) for number, entry in enumerate(entries, 1))
  latest = {key(mark): mark for mark in found}.values()
  return [mark for mark in latest if withdrawn or mark.verdict != WITHDRAWN]


def write(path: Path, marks: Iterable[Mark]) -> None:
  """Writes marks as a gallery does."""
  document = {"format": FORMAT, "format_version": FORMAT_VERSION, "marks": [*map(entry, marks)]}
  path.write_text(json.dumps(document), "ascii")


def entry(mark: Mark) -> dict[str, object]:
  """Returns the mark as a file holds it."""
  return {
    "category": mark.category,
    "image": mark.image,
    "path": mark.path and str(mark.path),
    "digest": mark.digest,
    "size": mark.size and [int(side) for side in mark.size],
    "upright": mark.upright,
    "box": [int(value) for value in mark.box],
    "right": None if mark.verdict == WITHDRAWN else mark.verdict == RIGHT,
    "similar": mark.verdict == SIMILAR,
  }


def key(mark: Mark) -> Hashable:
  """Returns what two verdicts on the same box of the same photograph have in common."""
  return names.fold(mark.category), mark.digest or (mark.image, mark.path), mark.box


def are_pixels(values: Any, least: list[int]) -> bool:
  """Returns whether a JSON value is a list of whole numbers, each no smaller than its bound."""
  return (
    isinstance(values, list)
    and len(values) == len(least)
    and all(type(value) in (int, float) and value % 1 == 0 for value in values)
    and all(value >= bound for value, bound in zip(values, least, strict=True))
  )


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


def _mark(path: Path, number: int, given: Any) -> Mark:
  fields: dict[str, Any] = {**_OPTIONAL, **(given if isinstance(given, dict) else {})}
  for name, (expected, is_valid) in _FIELDS.items():
    if name not in fields or not is_valid(fields[name]):
      found = json.dumps(fields[name])[:60] if name in fields else "missing"
      raise InputError(f'{path}, mark {number}: "{name}" is {found}; expected {expected}. {_CURE}')
  x, y, width, height = map(int, fields["box"])
  size = fields["size"]
  verdicts = {None: WITHDRAWN, True: RIGHT, False: SIMILAR if fields["similar"] else WRONG}
  return Mark(
    category=names.tidy(fields["category"]),
    image=fields["image"],
    path=(path.parent / fields["path"]).absolute() if fields["path"] else None,
    box=(x, y, width, height),
    verdict=verdicts[fields["right"]],
    size=(int(size[0]), int(size[1])) if size else None,
    upright=fields["upright"],
    digest=fields["digest"] and fields["digest"].lower(),
  )


def _is_digest(value: Any) -> bool:
  return isinstance(value, str) and bool(re.fullmatch("[0-9a-fA-F]{64}", value))
