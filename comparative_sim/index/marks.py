"""A person's marks and answers, and the file that carries them. docs/index.md gives its format."""

import base64
import dataclasses
import functools
import hashlib
import itertools
import json
import os
import re
import zlib
from collections.abc import Callable, Hashable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from comparative_sim import names
from comparative_sim.errors import InputError
from comparative_sim.index import marks_json
from comparative_sim.index.categories import Query, listed
from comparative_sim.index.marks_json import CURE
from comparative_sim.photos import videos
from comparative_sim.photos.regions import Box, Photo

RIGHT, WRONG, SIMILAR = VERDICTS = ("right", "wrong", "similar")  # The last: like it, but not it.
WITHDRAWN = "withdrawn"  # It takes back an earlier mark on the same box.

FORMAT = "comparative-sim marks"
FORMAT_VERSION = 4  # The earlier ones lack some optional fields, and are read by the same rules.
_SNIFFED_BYTES = 20 * 2**20  # The limit of versions 1 and 2, which may name their format last.
_LAST_TIME = 2**53  # JavaScript's largest whole number.


@dataclasses.dataclass(frozen=True, slots=True)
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
  changed: int | None = None  # When it was last judged, in milliseconds since 1970 in UTC.
  photograph: int | None = None  # Its photograph's lasting number, if that was ever indexed.
  frame: int | None = None  # Its number from 0, if the file is a clip.

  @property
  def title(self) -> str:
    said = "taken back" if self.verdict == WITHDRAWN else self.verdict
    return f"{self.image or 'a picture'} ({said} for {self.category!r})"

  def is_on(self, photo: Photo, digest: str | None) -> bool:
    """Returns whether the mark was made on `photo`, whose file has that digest.

    A mark without a digest goes by its file or, if that is gone, by its name and size.
    """
    if self.digest and digest:
      return self.digest == digest
    if self.frame != photo.frame:
      return False
    if self.path and photo.path and self.path.exists() and photo.path.exists():
      return self.path.samefile(photo.path)
    return self.image == photo.id and self.size in (None, (photo.width, photo.height))


@dataclasses.dataclass(frozen=True, slots=True)
class Answer:
  """What a person said of a whole photograph. It confirms no box."""

  digest: str
  categories: Sequence[str] | None  # What it holds. None takes the answer back.
  about: str | None = None  # The one category of a yes or a no. None: `categories` are all.
  image: str = ""  # The photograph's id. The other fields are as in `Mark`.
  changed: int | None = None
  photograph: int | None = None
  frame: int | None = None

  @property
  def title(self) -> str:
    nothing = "taken back" if self.categories is None else f"no {self.about or 'category'}"
    return f"{self.image or 'a photograph'} ({', '.join(self.categories or [nothing])})"


class Crop(NamedTuple):
  """What is kept of a marked picture, so that the mark can teach without the file."""

  jpeg: bytes
  region: Box  # What it shows, in the frame of the mark's box.


class Entry(NamedTuple):
  """A mark in a file, with what an index adds so that another index can take it whole."""

  mark: Mark
  pixels: str | None = None  # The photograph's identity.
  orientation: int | None = None  # EXIF's number of the turn from those pixels to the frame.
  crop: Callable[[], Crop] | None = None  # It is read when it is needed.
  seal: str | None = None  # Of the mark as it was exported.


class AnswerEntry(NamedTuple):
  """An answer in a file, likewise."""

  answer: Answer
  pixels: str | None = None
  size: tuple[int, int] | None = None
  orientation: int | None = None
  seal: str | None = None


class Document(NamedTuple):
  """All that a marks file holds, in its order."""

  entries: Sequence[Entry]
  queries: Sequence[Query] = ()
  version: int = FORMAT_VERSION
  answers: Sequence[AnswerEntry] = ()

  @property
  def statements(self) -> list[Mark | Answer]:
    return [*(each.mark for each in self.entries), *(each.answer for each in self.answers)]


def digest(path: Path, frame: int | None = None) -> str:
  """Returns the SHA-256 of a file or a clip's frame in hex. By it a mark knows its photograph."""
  if frame is not None:
    return videos.digest(path, frame).hex()
  try:
    with path.open("rb") as file:
      return hashlib.file_digest(file, "sha256").hexdigest()
  except OSError as error:
    raise InputError(f"Cannot read {path}: {error.strerror}. Check the file.") from error


def is_marks_file(path: Path) -> bool:
  """Returns whether `path` names the format. A damaged file counts, so that `read` explains it."""
  try:
    with Path(path).open("rb") as file:
      start = file.read(_SNIFFED_BYTES)
  except OSError:
    return False
  return f'"{FORMAT}"' in start.decode(json.detect_encoding(start), "replace")


def read(path: Path, *, withdrawn: bool = False) -> list[Mark]:
  """Returns the marks in `path`. Of several marks on one box, the latest stands.

  Those that take a mark back are returned only if `withdrawn` asks for them.
  """
  found = latest(each.mark for each in read_document(path).entries)
  return [mark for mark in found if withdrawn or mark.verdict != WITHDRAWN]


def latest(marks: Iterable[Mark]) -> list[Mark]:
  """Keeps the latest mark on each box. Unless both are dated, that is the later in the list."""
  found: dict[Hashable, Mark] = {}
  for mark in marks:
    other = found.setdefault(key(mark), mark)
    if not (mark.changed and other.changed and mark.changed < other.changed):
      refuse_other_spelling(mark, other.category, other.verdict)
      found[key(mark)] = mark
  return list(found.values())


def refuse_other_spelling(mark: Mark, category: str, verdict: str) -> None:
  """Stops `mark` from overwriting a `verdict` that was given for a name such as "CO" for "Co"."""
  if mark.category != category and verdict not in (mark.verdict, WITHDRAWN):
    raise InputError(
      f"{mark.category!r} and {category!r} count as one name, and the box {list(mark.box)} of "
      f"{mark.image or 'a picture'} is {verdict} for {category!r} but {mark.verdict} for "
      f"{mark.category!r}. If they are one category, spell them alike. If they are two, give one "
      "of them another name."
    )


def read_document(path: Path) -> Document:
  """Returns all that the file holds, having checked all of it."""
  path = Path(path)
  document = marks_json.load(path)
  if not isinstance(document, dict) or document.get("format") != FORMAT:
    raise InputError(
      f'{path} is not a marks file: it lacks "format": "{FORMAT}". A gallery saves such files.'
    )
  if (version := document.get("format_version")) not in range(1, FORMAT_VERSION + 1):
    raise InputError(
      f"{path} has format version {_shown(version)}, and this program reads the numbers 1 to "
      f"{FORMAT_VERSION}. Upgrade comparative-sim, or search and mark again."
    )
  lists = {name: document.pop(name, []) for name in ("marks", "categories", "answers")}
  for name, items in lists.items():
    if not isinstance(items, list):
      raise InputError(f'{path}: "{name}" is not a list. {CURE}')
  if not any(lists.values()):
    raise InputError(f"{path} holds no marks. Mark some hits right or wrong, then save again.")
  number = int(document["format_version"])
  for items, parse in zip(lists.values(), (_entry, _query, _answer), strict=True):
    for place, each in enumerate(items):
      items[place] = parse(path, place + 1, each)  # In place, so that memory holds each only once.
  return Document(lists["marks"], lists["categories"], number, lists["answers"])


def write(path: Path, marks: Iterable[Mark]) -> None:
  """Writes marks alone, with their paths."""
  write_document(path, map(Entry, marks), ())


def write_document(
  path: Path,
  entries: Iterable[Entry],
  queries: Iterable[Query],
  answers: Iterable[AnswerEntry] = (),
) -> None:
  """Writes a line for each mark and answer, and holds only one crop in memory."""
  words = [dataclasses.asdict(query) for query in queries]
  header = {"format": FORMAT, "format_version": FORMAT_VERSION, "categories": words}
  lists = {"marks": map(_of_mark, entries), "answers": map(_of_answer, answers)}
  with path.open("w", encoding="ascii") as file:
    file.write(json.dumps(header)[:-1])
    for name, items in lists.items():
      file.write(f', "{name}": [')
      for number, fields in enumerate(items):
        file.write(f"{',' if number else ''}\n{json.dumps(fields)}")
      file.write("\n]")
    file.write("}\n")


def seal(given: Mark | Answer) -> str:
  """Returns a hash of what was said and when, by which an edit of an exported file shows."""
  if isinstance(given, Mark):
    said: list[object] = [given.category, list(given.box), given.verdict]
  else:
    said = [given.about, given.categories and sorted(given.categories)]
  return f"{zlib.crc32(json.dumps([*said, given.changed]).encode()):08x}"


def entry(mark: Mark) -> dict[str, object]:
  """Returns the mark as a file holds it."""
  return {
    "category": mark.category,
    "image": mark.image,
    "digest": mark.digest,
    "size": mark.size and [int(side) for side in mark.size],
    "upright": mark.upright,
    "box": [int(value) for value in mark.box],
    "right": None if mark.verdict == WITHDRAWN else mark.verdict == RIGHT,
    "similar": mark.verdict == SIMILAR,
    "changed": mark.changed,
  } | _given(path=mark.path and str(mark.path), frame=mark.frame)


def key(mark: Mark) -> Hashable:
  """Returns what two verdicts on the same box of the same photograph have in common."""
  return names.fold(mark.category), mark.digest or (mark.image, mark.path, mark.frame), mark.box


def are_pixels(values: Any, least: list[int]) -> bool:
  """Returns whether a JSON value is a list of whole numbers, each no smaller than its bound."""
  return (
    isinstance(values, list)
    and len(values) == len(least)
    and all(type(value) in (int, float) and value % 1 == 0 for value in values)
    and all(bound <= value < 2**31 for value, bound in zip(values, least, strict=True))
  )


def _given(**fields: object) -> dict[str, object]:
  return {name: value for name, value in fields.items() if value is not None}


def _of_mark(given: Entry) -> dict[str, object]:
  crop = given.crop() if given.crop else None
  kept = crop and {"region": crop.region, "jpeg": base64.b64encode(crop.jpeg).decode()}
  added = _given(pixels=given.pixels, orientation=given.orientation, seal=given.seal, crop=kept)
  return entry(given.mark) | added


def _of_answer(given: AnswerEntry) -> dict[str, object]:
  answer, pixels, size, orientation, sealed = given
  return {"image": answer.image, "categories": answer.categories} | _given(
    about=answer.about, frame=answer.frame, changed=answer.changed, digest=answer.digest,
    pixels=pixels, size=size, orientation=orientation, seal=sealed,
  )  # fmt: skip


def _is_box(value: Any) -> bool:
  return are_pixels(value, [0, 0, 1, 1])


def _is_digest(value: Any) -> bool:
  return isinstance(value, str) and bool(re.fullmatch("[0-9a-fA-F]{64}", value))


def _is_file_name(value: Any) -> bool:
  try:
    return isinstance(value, str) and b"\0" not in os.fsencode(value)
  except UnicodeError:
    return False


def _is_time(value: Any) -> bool:
  return type(value) in (int, float) and 0 <= value < _LAST_TIME


def _is_crop(value: Any) -> bool:
  is_placed = isinstance(value, dict) and _is_box(value.get("region"))
  return is_placed and marks_json.is_jpeg(value.get("jpeg"))


def _is_names(value: Any) -> bool:
  return isinstance(value, str) or (
    isinstance(value, list) and all(isinstance(each, str) for each in value)
  )


_REQUIRED = object()
_Fields = dict[str, tuple[str, Callable[[Any], bool], Any]]  # What is expected, a test, a default.
_NAME = "a name", lambda value: isinstance(value, str) and bool(value.strip()), _REQUIRED
_OF_BOTH: _Fields = {
  "size": ("[width, height]", lambda value: are_pixels(value, [1, 1]), None),
  "frame": ("a frame's number", lambda value: are_pixels([value], [0]), None),
  "changed": ("milliseconds since 1970", _is_time, None),
  "pixels": ("a SHA-256 in hex", _is_digest, None),
  "orientation": ("a number from 1 to 8", lambda value: value in range(1, 9), None),
  "seal": ("text", lambda value: isinstance(value, str), None),
}
_OF_A_MARK: _Fields = {
  "category": _NAME,
  "image": ("text", _is_file_name, _REQUIRED),
  "path": ("the path of an image", _is_file_name, None),
  "box": ("[x, y, width, height] in whole pixels", _is_box, _REQUIRED),
  "right": ("true or false, or null", lambda value: isinstance(value, bool | None), _REQUIRED),
  "similar": ("true or false", lambda value: isinstance(value, bool), False),
  "upright": ("true or false", lambda value: isinstance(value, bool), True),
  "digest": ("a SHA-256 in hex", _is_digest, None),
  "crop": ('a "region", and a "jpeg" in Base64', _is_crop, None),
} | _OF_BOTH
_OF_AN_ANSWER: _Fields = {
  "digest": ("a SHA-256 in hex", _is_digest, _REQUIRED),
  "categories": ("a list of names, or null", lambda v: v is None or _is_names(v), _REQUIRED),
  "about": (*_NAME[:2], None),
  "image": ("text", _is_file_name, ""),
} | _OF_BOTH
_OF_A_CATEGORY: _Fields = {
  "category": _NAME,
  "like": ("a list of names", _is_names, ()),
  "unlike": ("a list of names", _is_names, ()),
  "description": ("text", lambda value: isinstance(value, str), ""),
  "use_name": ("true or false", lambda value: isinstance(value, bool), True),
}


def _checked(place: str, given: Any, fields: _Fields) -> dict[str, Any]:
  found = {}
  for name, (expected, is_valid, default) in fields.items():
    found[name] = value = given.get(name, default) if isinstance(given, dict) else default
    if value is _REQUIRED or not (value is default or is_valid(value)):
      shown = "missing" if value is _REQUIRED else _shown(value)
      raise InputError(f'{place}: "{name}" is {shown}; expected {expected}. {CURE}')
  return found


def _shown(value: Any) -> str:
  return "".join(itertools.islice(json.JSONEncoder().iterencode(value), 30))[:60]


def _entry(path: Path, number: int, given: Any) -> Entry:
  fields = _checked(f"{path}, mark {number}", given, _OF_A_MARK)
  verdicts = {None: WITHDRAWN, True: RIGHT, False: SIMILAR if fields["similar"] else WRONG}
  mark = Mark(
    category=names.tidy(fields["category"]),
    image=fields["image"],
    path=(path.parent / fields["path"]).absolute() if fields["path"] else None,
    box=_whole(fields["box"]),
    verdict=verdicts[fields["right"]],
    size=fields["size"] and _whole(fields["size"]),
    upright=fields["upright"],
    digest=fields["digest"] and fields["digest"].lower(),
    changed=int(fields["changed"] or 0) or None,
    frame=fields["frame"] and int(fields["frame"]),
  )
  crop = fields["crop"]
  return Entry(
    mark,
    fields["pixels"] and fields["pixels"].lower(),
    fields["orientation"] and int(fields["orientation"]),
    crop and functools.partial(_crop, path, crop["jpeg"], _whole(crop["region"])),
    fields["seal"],
  )


def _crop(path: Path, jpeg: str, region: Box) -> Crop:
  return Crop(marks_json.jpeg(path, jpeg), region)


def _answer(path: Path, number: int, given: Any) -> AnswerEntry:
  fields = _checked(f"{path}, answer {number}", given, _OF_AN_ANSWER)
  answer = Answer(
    digest=fields["digest"].lower(),
    categories=None if fields["categories"] is None else listed(fields["categories"]),
    about=fields["about"] and names.tidy(fields["about"]),
    image=fields["image"],
    changed=int(fields["changed"] or 0) or None,
    frame=fields["frame"] and int(fields["frame"]),
  )
  return AnswerEntry(
    answer,
    fields["pixels"] and fields["pixels"].lower(),
    fields["size"] and _whole(fields["size"]),
    fields["orientation"] and int(fields["orientation"]),
    fields["seal"],
  )


def _query(path: Path, number: int, given: Any) -> Query:
  fields = _checked(place := f"{path}, category {number}", given, _OF_A_CATEGORY)
  try:
    return Query(**fields)
  except InputError as error:
    raise InputError(f"{place}: {error}") from error


def _whole(values: Iterable[float]) -> Any:
  return tuple(map(int, values))
