"""The files of a data set or of a folder of photographs, without the clutter among them."""

import functools
import hashlib
import os
import re
import stat
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from comparative_sim.data import clutter, images, sidecars
from comparative_sim.errors import InputError

IMAGE_FOLDER = re.compile(r"(JPEG|PNG)?images?|imgs?|photos?|pictures?|frames?", re.IGNORECASE)
UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}(-|__)")  # Label Studio adds it to a file's name.

_OF_A_SEARCH = {"ranking.csv", "hits.json"}  # These may have been written among photographs.
_HEAD_BYTES = 2**14


class Listed(NamedTuple):
  """A photograph's file, as its folder lists it."""

  name: str  # Its path from the folder that was walked, with forward slashes.
  size: int
  # These three only tell that something has changed. Each fits a signed 64-bit integer.
  mtime_ns: int
  ctime_ns: int
  sidecar: int = 0  # A stamp of its XMP sidecar; 0 if it has none.


class Listing(NamedTuple):
  """What lies under a folder."""

  photographs: list[Listed]
  passed_over: Counter[str]  # The other files, by suffix in lower case.
  unreadable: dict[str, str]  # Folders that cannot be listed and dead links, each with the reason.
  left_out: dict[str, str]  # Folders and image files that are clutter, each with the reason.
  twins: dict[str, str]  # The developed picture of a RAW file. Both are among `photographs`.


class Tree:
  """The files under a folder, or one file."""

  def __init__(self, path: Path):
    if not os.path.exists(path):  # noqa: PTH110 (`Path.exists` raises for some names)
      raise InputError(f"{path} does not exist. Check the path.")
    self.path = Path(os.path.abspath(path))  # noqa: PTH100 (`resolve` would follow links)
    self.is_file = not self.path.is_dir()
    self.root = self.path.parent if self.is_file else self.path
    self.unlisted: dict[str, str] = {}  # Folders that cannot be listed, each with the reason.
    found = () if self.is_file else _walk(self.root, self.unlisted, {}, with_exports=True)
    self.files = [self.path] if self.is_file else [self.root / name for name, *_ in found]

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
  """Lists the image files under a folder, in order of name, without opening any."""
  listing = Listing([], Counter(), {}, {}, {})
  for name, entry, beside in _walk(folder, listing.unreadable, listing.left_out):
    try:
      status = entry.stat()  # Fails for a dead link, which may lead to an unplugged drive.
      if not _is_image(name):
        listing.passed_over[suffix(entry.name)] += 1
      elif stat.S_ISREG(status.st_mode):
        times = _in_64_bits(status.st_mtime_ns), _in_64_bits(status.st_ctime_ns)
        stamp = _stamp(beside.of(entry.name))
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


def _stamp(sidecar: os.DirEntry | None) -> int:
  if sidecar is None:
    return 0
  status = sidecar.stat()
  hashed = hashlib.sha256(f"{status.st_size} {status.st_mtime_ns}".encode()).digest()
  return int.from_bytes(hashed[:8]) >> 1 or 1


def _twins(paths: list[str]) -> dict[str, str]:
  """Returns, for each RAW file that has one, the developed picture of its stem in its folder."""

  def shot(path: str) -> tuple[str, str]:
    folder, _, name = path.rpartition("/")
    return folder, sidecars.caseless(stem(name))

  if not (raws := [path for path in paths if suffix(path) in images.RAW_SUFFIXES]):
    return {}
  others = [path for path in paths if suffix(path) not in images.RAW_SUFFIXES]
  others.sort(key=lambda path: suffix(path) in (".jpg", ".jpeg"))  # The camera's own comes last.
  developed = {shot(path): path for path in others}
  return {raw: developed[shot(raw)] for raw in raws if shot(raw) in developed}


def _walk(
  root: Path, unlisted: dict[str, str], left_out: dict[str, str], with_exports: bool = False
) -> Iterator[tuple[str, os.DirEntry, sidecars.Folder]]:
  """Yields each file's relative name, its entry and its folder's sidecars, in order.

  It follows links, but not in circles, and records what it does not enter.
  """

  def walk(
    folder: str, prefix: str, above: frozenset[str]
  ) -> Iterator[tuple[str, os.DirEntry, sidecars.Folder]]:
    try:
      entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError as error:
      if not above:
        raise InputError(f"Cannot list {folder}: {error.strerror}. Check the path.") from error
      unlisted[prefix[:-1]] = error.strerror or str(error)
      return
    names, real = {entry.name for entry in entries}, os.path.realpath(folder)
    if real in above:
      left_out[prefix[:-1]] = "a link to a folder that it lies in"
      return
    reason = clutter.by_content(Path(folder), names) if above else None
    if reason and not (with_exports and reason == clutter.EXPORT):
      left_out[prefix[:-1]] = reason
      return
    has_results, beside = bool(above) and names >= _OF_A_SEARCH, sidecars.Folder(entries)
    for entry in entries:
      name = prefix + entry.name
      # A listing tells plain folders apart at no cost, but `is_dir` raises for a link in a circle.
      if os.path.isdir(entry) if entry.is_symlink() else entry.is_dir():  # noqa: PTH112
        if reason := clutter.of_folder(entry.name):
          left_out[name] = reason
        else:
          yield from walk(entry.path, f"{name}/", above | {real})
      elif not _is_image(name):
        if not has_results and not clutter.is_stray(entry.name):
          yield name, entry, beside
      elif reason := clutter.of_image(entry.name):
        left_out[name] = reason
      else:
        yield name, entry, beside

  return walk(str(root), "", frozenset())
