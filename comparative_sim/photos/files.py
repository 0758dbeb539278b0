"""The files of a data set or of a folder of photographs, without the clutter among them."""

import functools
import hashlib
import os
import re
import stat
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from pathlib import Path
from typing import NamedTuple

from comparative_sim.errors import InputError
from comparative_sim.photos import clutter, images, sidecars, videos

IMAGE_FOLDER = re.compile(r"(JPEG|PNG)?images?|imgs?|photos?|pictures?|frames?", re.IGNORECASE)
UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}(-|__)")  # Label Studio adds it to a file's name.

_OF_A_SEARCH = {"ranking.csv", "hits.json"}  # These may have been written among photographs.
_HEAD_BYTES = 2**14


class Listed(NamedTuple):
  """The file of a photograph or a clip, as its folder lists it."""

  name: str  # Its path from the folder that was walked, with forward slashes.
  size: int
  # These three only tell that something has changed. Each fits a signed 64-bit integer.
  mtime_ns: int
  ctime_ns: int
  sidecar: int = 0  # A stamp of its XMP sidecar; 0 if it has none.


class Listing(NamedTuple):
  """What lies under a folder. Every file is here, or lies in a folder that is."""

  photographs: list[Listed]
  passed_over: Counter[str]  # The other files, by suffix in lower case.
  unreadable: dict[str, str]  # Folders that cannot be listed and dead links, each with the reason.
  left_out: dict[str, str]  # Folders and image files that are clutter, each with the reason.
  # The picture beside a RAW file, or beside what may be a Live Photo's clip. All are listed above.
  twins: dict[str, str]


class Tree:
  """The files under a folder, or one file."""

  def __init__(self, path: Path):
    if not os.path.exists(path):  # noqa: PTH110 (`Path.exists` raises for some names)
      raise InputError(f"{path} does not exist. Check the path.")
    self.path = Path(os.path.abspath(path))  # noqa: PTH100 (`resolve` would follow links)
    self.is_file = not self.path.is_dir()
    self.root = self.path.parent if self.is_file else self.path
    self.unlisted: dict[str, str] = {}  # Folders that cannot be listed, each with the reason.
    self.left_out: dict[str, str] = {}  # Folders that are clutter, each with the reason.
    self.files = [self.path] if self.is_file else list(self._data_files())

  def _data_files(self) -> Iterator[Path]:
    for name, entry, beside, _ in _walk(self.root, self.unlisted, self.left_out, _of_data_folder):
      if _is_image(name):
        is_clutter = bool(clutter.of_image(entry.name))
      else:
        has_results = "/" in name and beside.keys() >= _OF_A_SEARCH
        is_clutter = has_results or clutter.is_stray(entry.name)
      if not is_clutter:
        yield self.root / name

  def ending(self, *suffixes: str) -> list[Path]:
    """Returns the files that have one of the suffixes, in any letter case."""
    return [path for path in self.files if path.name.lower().endswith(suffixes)]

  @functools.cached_property
  def pictures(self) -> list[Path]:
    """The image files. Where a camera saved a shot as both RAW and JPEG, only the JPEG."""
    found = self.ending(*images.SUFFIXES)
    twins = _twins([path.as_posix() for path in found])
    return [path for path in found if path.as_posix() not in twins]

  @functools.cached_property
  def picture_folders(self) -> set[Path]:
    return {path.parent for path in self.pictures}

  def folders(self, path: Path) -> tuple[str, ...]:
    """Returns the folders between the root and a file; none if it lies elsewhere."""
    depth = len(self.root.parts)
    return path.parts[depth:-1] if path.parts[:depth] == self.root.parts else ()

  def label(self, path: Path) -> str:
    """Returns the short form in which messages name a file."""
    return str(path.relative_to(self.root) if path.is_relative_to(self.root) else path)


def photographs(folder: Path) -> Listing:
  """Lists the image and video files under a folder, in order of name, without opening any."""
  listing = Listing([], Counter(), {}, {}, {})
  walk = _walk(folder, listing.unreadable, listing.left_out, clutter.of_folder)
  for name, entry, beside, is_output in walk:
    try:
      status = entry.stat()  # Fails for a dead link, which may lead to an unplugged drive.
      if not (_is_image(name) or videos.is_clip(name)):
        listing.passed_over[suffix(entry.name)] += 1
      elif reason := clutter.OUTPUT if is_output else clutter.of_image(entry.name):
        listing.left_out[name] = reason
      elif stat.S_ISREG(status.st_mode):
        times = _in_64_bits(status.st_mtime_ns), _in_64_bits(status.st_ctime_ns)
        stamp = _sidecar_stamp(entry.name, beside)
        listing.photographs.append(Listed(name, status.st_size, *times, stamp))
      else:
        listing.left_out[name] = "not an ordinary file"
    except OSError as error:
      listing.unreadable[name] = error.strerror or str(error)
  listing.twins.update(_twins([each.name for each in listing.photographs]))
  return listing


def first_existing(paths: Iterable[Path]) -> Path | None:
  """Returns the first path that is a file. A path from an annotation may not even be valid."""
  return next(filter(os.path.isfile, paths), None)


def head(path: Path) -> bytes:
  """Returns the start of a file, for telling formats apart. UTF-16 then looks like ASCII."""
  try:
    with path.open("rb") as file:
      return file.read(_HEAD_BYTES).replace(b"\0", b"")
  except OSError:
    return b""  # The reader reports it.


def stem(name: str) -> str:
  """Returns a name or path without its image suffix. Other dots are part of the name."""
  return name.rpartition(".")[0] if name.lower().endswith(images.SUFFIXES) else name


def suffix(name: str) -> str:
  """Returns a file name's suffix in lower case, such as ".mat", or "" if it has none."""
  return name[name.rindex(".") :].lower() if "." in name else ""


def _is_image(name: str) -> bool:
  return name.lower().endswith(images.SUFFIXES)


def _in_64_bits(nanoseconds: int) -> int:
  """Wraps dates outside 1678 to 2262, such as Windows' 1601, so that they still differ."""
  return (nanoseconds + 2**63) % 2**64 - 2**63


def _sidecar_stamp(name: str, beside: Mapping[str, os.DirEntry]) -> int:
  sidecar = sidecars.find(name, lambda each: each in beside and beside[each].is_file())
  if sidecar is None:
    return 0
  status = beside[sidecar].stat()
  hashed = hashlib.sha256(f"{status.st_size} {status.st_mtime_ns}".encode()).digest()
  return int.from_bytes(hashed[:8]) >> 1 or 1


def _twins(paths: list[str]) -> dict[str, str]:
  """Returns, for each RAW or MOV file that has one, the developed picture of its stem beside it."""

  def shot(path: str) -> tuple[str, str]:
    folder, _, name = path.rpartition("/")
    return folder, unicodedata.normalize("NFC", name.rpartition(".")[0]).casefold()

  if not (raws := [path for path in paths if suffix(path) in (*images.RAW_SUFFIXES, ".mov")]):
    return {}
  others = [p for p in paths if _is_image(p) and suffix(p) not in images.RAW_SUFFIXES]
  others.sort(key=lambda path: suffix(path) in (".jpg", ".jpeg"))  # The camera's own comes last.
  developed = {shot(path): path for path in others}
  return {raw: developed[shot(raw)] for raw in raws if shot(raw) in developed}


def _of_data_folder(name: str) -> str | None:
  """A backup of annotations would double them, whereas an index merges copies of a photograph."""
  return clutter.of_folder(name) or ("hidden, or a backup" if clutter.is_stray(name) else None)


class _Found(NamedTuple):
  name: str  # Its path from the root.
  entry: os.DirEntry
  beside: Mapping[str, os.DirEntry]  # All that its folder holds.
  is_output: bool  # We wrote it, into a folder below the root.


def _walk(
  root: Path,
  unlisted: dict[str, str],
  left_out: dict[str, str],
  of_folder: Callable[[str], str | None],
) -> Iterator[_Found]:
  """Yields each file, in order. Follows links, but not in circles.

  Args:
    root: The folder. It is entered whatever it is, since the user named it.
    unlisted: Gets the folders that cannot be listed, each with the reason.
    left_out: Gets the folders that are not entered, each with the reason.
    of_folder: Gives the reason not to enter a folder of some name, if there is one.
  """

  def walk(folder: Path, prefix: str, above: Set[str], outputs: Set[str]) -> Iterator[_Found]:
    try:
      entries = {entry.name: entry for entry in os.scandir(folder)}
    except OSError as error:
      if not above:
        raise InputError(f"Cannot list {folder}: {error.strerror}. Check the path.") from error
      unlisted[prefix[:-1]] = error.strerror or str(error)
      return
    if (real := os.path.realpath(folder)) in above:
      left_out[prefix[:-1]] = "a link to a folder that it lies in"
      return
    if above and (reason := clutter.by_content(folder, entries.keys())):
      left_out[prefix[:-1]] = reason
      return
    if above and (written := clutter.outputs(folder, entries.keys())):
      outputs = outputs | {f"{prefix}{name}" for name in written}
    for own_name, entry in sorted(entries.items()):
      name = prefix + own_name
      # A listing tells plain folders apart at no cost, but `is_dir` raises for a link in a circle.
      if not (os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()):  # noqa: PTH112
        yield _Found(name, entry, entries, name in outputs)
      elif reason := of_folder(own_name):
        left_out[name] = reason
      else:
        yield from walk(Path(entry), f"{name}/", above | {real}, outputs)

  return walk(Path(root), "", set(), set())
