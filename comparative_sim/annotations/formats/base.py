"""What a format's reader is given, what it hands back, and XML and JSON parsed within limits.

A message says what is wrong; the caller says where.
"""

import contextlib
import dataclasses
import json
import math
import re
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from lxml import etree

from comparative_sim.annotations.shapes import Relative, Shape
from comparative_sim.errors import InputError
from comparative_sim.names import counted
from comparative_sim.photos import files, images, videos
from comparative_sim.photos.regions import FeatureSet, Skipped

NO_AREA = "points and lines cover no area"
EVERY_ORIENTATION = range(1, 9)
MAX_JSON_BYTES = 4 * 2**30  # LVIS's training file has 1 GB.
MAX_XML_BYTES = 2**30

Element: TypeAlias = etree._Element
Parts = list[Shape] | Relative | None  # None: the whole image.


class Instance(NamedTuple):
  """One object, as it was drawn."""

  name: str
  parts: Parts
  place: str = ""  # Where it stands in its file, such as "object 3".


@dataclasses.dataclass(slots=True)
class ImageEntry:
  """What an annotation file says about one image."""

  file: Path
  image_names: Sequence[str]  # Names or paths that the image may have, the likeliest first.
  size: tuple[int, int] | None = None  # width, height
  annotations: list[Instance] = dataclasses.field(default_factory=list)
  subset: str | None = None  # "train", "val" or "test"
  shared_file: bool = False  # The file annotates other images too.
  embedded: bool = False  # The file holds a copy of the image.
  # The EXIF orientations that the tool applies, where nothing else tells.
  orientations: Container[int] = EVERY_ORIENTATION
  frame: int | None = None  # Its number, if the image is a frame of a clip.

  @property
  def place(self) -> str:
    return f"image {self.image_names[0]}" if self.shared_file else ""


class StrictError(InputError):
  """A fault that --strict does not let pass."""


@dataclasses.dataclass
class ReadState:
  """The files being read, the settings, and the record of what is left out."""

  tree: files.Tree
  min_area: int = 0
  strict: bool = False
  images: Path | None = None
  class_level: int | None = None
  used: set[Path] = dataclasses.field(default_factory=set)  # Read, or named in `skipped`.
  skipped: list[Skipped] = dataclasses.field(default_factory=list)
  faults: list[Skipped] = dataclasses.field(default_factory=list)

  def omit(self, file: Path, place: str, reason: str, count: int = 1) -> None:
    """Records something that is left out by design, such as a line."""
    self.used.add(file)
    item = ", ".join(filter(None, [self.tree.label(file), place]))
    self.skipped.append(Skipped(item, reason, count))

  def omit_many(self, file: Path, count: int, noun: str, reason: str) -> None:
    """Records in one line any number of things that are left out for one reason."""
    if count:
      self.omit(file, counted(count, noun), reason, count)

  def fault(self, file: Path, place: str, reason: str) -> None:
    """Records something that is left out because it is damaged; under --strict, stops."""
    self.omit(file, place, reason.rstrip("."))
    self.faults.append(self.skipped[-1])
    if self.strict:
      where = ", ".join(filter(None, [str(file), place]))
      raise StrictError(
        f"{where}: {reason.rstrip('.')}. Mend it, or leave out --strict to skip it."
      )

  @contextlib.contextmanager
  def guard(self, file: Path, place: str = "") -> Iterator[None]:
    """Turns an `InputError` in the block into a fault, so that reading goes on after it."""
    try:
      yield
    except StrictError:
      raise
    except InputError as error:
      self.fault(file, place, str(error))


class Format(NamedTuple):
  """A format's reader. `claim` returns the files to `read`: none if the tree has another format."""

  claim: Callable[[files.Tree], list[Path]]
  read: Callable[[list[Path], ReadState], Iterable[ImageEntry] | FeatureSet]
  # Whether a later format fits the claimed files better, where the user has not chosen.
  gives_way: Callable[[list[Path], files.Tree], bool] = lambda paths, tree: False


def frame(image: str, stated: object) -> int | None:
  """Returns the frame that is stated of a clip. Of any other file it is a note."""
  if not videos.is_clip(image) or stated in (None, ""):
    return None
  if (value := number(stated)) < 0 or value % 1:
    raise InputError(f"its frame is {stated!r:.40}, and not a whole number from 0")
  return int(value)


def own_stem_first(file: Path, stated: str) -> list[str]:
  """Returns image names for a file that annotates one image.

  Tools pair such a file with the image of the same stem. The stated name is often stale.
  """
  if files.stem(stated.replace("\\", "/").rpartition("/")[2]) == file.stem:
    return [stated]
  return [file.stem, stated] if stated else [file.stem]


def signed(tree: files.Tree, suffix: str, sign: bytes) -> list[Path]:
  """Returns all files with the suffix if any starts with the sign, as some may be damaged."""
  paths = tree.files if tree.is_file else tree.ending(suffix)
  return paths if any(re.search(sign, files.head(path), re.DOTALL) for path in paths) else []


def load_xml(path: Path) -> Element:
  """Returns the root element. Entities are not expanded, and nothing is fetched."""
  parser = etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True)
  try:
    root = etree.fromstring(load_bytes(path, MAX_XML_BYTES).lstrip(), parser)
  except etree.XMLSyntaxError as error:
    if "ENCODING" in str(parser.error_log) or "encoding" in error.msg.lower():
      raise InputError(f"line {error.lineno} is not in its encoding. Save it as UTF-8") from error
    raise InputError(f"it is not well-formed XML ({error.msg})") from error
  if next(root.iter(etree.Entity), None) is not None:
    raise InputError("it uses XML entities, which are not expanded. Write their text in place")
  return root


def load_json(path: Path, object_hook: Callable[[dict], Any] | None = None) -> Any:
  """Returns the document. `object_hook` can shrink each object as soon as it is parsed."""
  try:
    return json.loads(load_bytes(path, MAX_JSON_BYTES), object_hook=object_hook)
  except UnicodeError as error:
    raise InputError("its encoding is not UTF-8. Save it as UTF-8") from error
  except RecursionError as error:
    raise InputError("it is nested too deeply") from error
  except InputError:
    raise
  except ValueError as error:
    raise InputError(f"it is not well-formed JSON ({error})") from error


def text(element: Element, path: str) -> str:
  """Returns the stripped text of a descendant, or "" where there is none."""
  return (element.findtext(path) or "").strip()


def field(record: Any, key: str, kind: type | tuple[type, ...]) -> Any:
  """Returns `record[key]`, which must be of the given kind."""
  if not isinstance(record, dict) or key not in record:
    raise InputError(f"it has no {key!r}")
  if not isinstance(record[key], kind):
    raise InputError(f"its {key!r} cannot be {record[key]!r:.40}")
  return record[key]


def number(value: Any) -> float:
  """Returns a finite number from a number or its text."""
  try:
    if math.isfinite(float(value)):
      return float(value)
  except (TypeError, ValueError, OverflowError):
    pass
  raise InputError(f"{value!r:.40} stands where a number should")


def corners(box: Sequence[Any]) -> list[float]:
  """Returns left, top, right and bottom from x, y, width and height."""
  if len(box) != 4:
    raise InputError(f"its 'bbox' is not x, y, width, height: {box!r:.60}")
  x, y, width, height = map(number, box)
  return [x, y, x + width, y + height]


def size(width: Any, height: Any) -> tuple[int, int] | None:
  """Returns a stated image size. Tools that do not know it write nothing, or zeros."""
  try:
    stated = round(number(width)), round(number(height))
  except InputError:
    return None
  if min(stated) < 1:
    return None
  images.check_size("its image", *stated)
  return stated


def load_bytes(path: Path, limit: int) -> bytes:
  """Returns a file's content, unless there is more than `limit`."""
  try:
    if (length := path.stat().st_size) > limit:
      raise InputError(f"it holds {length >> 20} MB, and the limit is {limit >> 20} MB. Split it")
    return path.read_bytes()
  except OSError as error:
    raise InputError(f"it cannot be read ({error.strerror})") from error
