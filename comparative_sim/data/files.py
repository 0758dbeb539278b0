"""The files of a data set or of a folder of photographs, without the clutter among them."""

import functools
import os
import re
import stat
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from comparative_sim.data import images
from comparative_sim.errors import InputError

IMAGE_FOLDER = re.compile(r"(JPEG|PNG)?images?|imgs?|photos?|pictures?|frames?", re.IGNORECASE)
UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}(-|__)")  # Label Studio adds it to a file's name.

_CLUTTER = re.compile(
  r"\..*|~\$.*|.*~|#.*#|__MACOSX|__pycache__|Icon\r|(?i:(eh)?thumbs\.db|desktop\.ini)"
  # The recycle bins, snapshots and previews of Windows, macOS, file servers and Lightroom.
  r"|(?i:\$RECYCLE\.BIN|[#@]recycle|[#~]snapshot)|RECYCLER|System Volume Information|DfsrPrivate"
  r"|Network Trash Folder|Temporary Items|Backups\.backupdb|lost\+found|FOUND\.\d{3}|.*\.lrdata"
  r"|@(eaDir|tmp|sharesnap|Recently-Snapshot|__thumb|Transcode|Syno\w+|GMT[-+].*)",
  re.DOTALL,
)
# A folder that holds one of these sets is our own output, or a Linux desktop's bin.
_NOT_DATA = ({"checkpoint", "config.json"}, {"catalogue.sqlite"}, {"expunged", "files", "info"})
_OF_A_SEARCH = {"ranking.csv", "hits.json"}  # These may have been written among photographs.
_HEAD_BYTES = 2**14


class Listed(NamedTuple):
  """A photograph's file, as its folder lists it."""

  name: str  # Its path from the folder that was walked, with forward slashes.
  size: int
  mtime_ns: int
  ctime_ns: int


class Listing(NamedTuple):
  """What lies under a folder."""

  photographs: list[Listed]
  passed_over: Counter[str]  # The other files, by suffix in lower case.
  unreadable: dict[str, str]  # Folders that cannot be listed and dead links, each with the reason.


class Tree:
  """The files under a folder, or one file."""

  def __init__(self, path: Path):
    if not os.path.exists(path):  # noqa: PTH110 (`Path.exists` raises for some names)
      raise InputError(f"{path} does not exist. Check the path.")
    self.path = Path(os.path.abspath(path))  # noqa: PTH100 (`resolve` would follow links)
    self.is_file = not self.path.is_dir()
    self.root = self.path.parent if self.is_file else self.path
    self.unlisted: dict[str, str] = {}  # Folders that cannot be listed, each with the reason.
    found = () if self.is_file else _walk(self.root, self.unlisted)
    self.files = [self.path] if self.is_file else [self.root / name for name, _ in found]

  def ending(self, *suffixes: str) -> list[Path]:
    """Returns the files that have one of the suffixes, in any letter case."""
    return [path for path in self.files if path.name.lower().endswith(suffixes)]

  @functools.cached_property
  def pictures(self) -> list[Path]:
    """The image files. Where a camera saved a shot as both RAW and JPEG, only the JPEG."""
    found = self.ending(*images.SUFFIXES)
    raws = set(self.ending(*images.RAW_SUFFIXES))
    developed = {path.with_suffix("") for path in found if path not in raws} if raws else ()
    return [path for path in found if path not in raws or path.with_suffix("") not in developed]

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
  listing = Listing([], Counter(), {})
  for name, entry in _walk(folder, listing.unreadable):
    try:
      status = entry.stat()  # Fails for a dead link, which may lead to an unplugged drive.
      if name.lower().endswith(images.SUFFIXES) and stat.S_ISREG(status.st_mode):
        times = status.st_mtime_ns, status.st_ctime_ns
        listing.photographs.append(Listed(name, status.st_size, *times))
      else:
        listing.passed_over[suffix(entry.name)] += 1
    except OSError as error:
      listing.unreadable[name] = error.strerror or str(error)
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


def _walk(
  folder: str | Path, unlisted: dict[str, str], prefix: str = "", above: frozenset = frozenset()
) -> Iterator[tuple[str, os.DirEntry]]:
  """Yields each file's relative name and entry, in order. Follows links, but not in circles."""
  try:
    entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
  except OSError as error:
    if not above:
      raise InputError(f"Cannot list {folder}: {error.strerror}. Check the path.") from error
    unlisted[prefix[:-1]] = error.strerror or str(error)
    return
  names, real = {entry.name for entry in entries}, os.path.realpath(folder)
  if real in above or (above and any(signs <= names for signs in _NOT_DATA)):
    return
  has_results = bool(above) and names >= _OF_A_SEARCH
  for entry in entries:
    if _CLUTTER.fullmatch(entry.name):
      continue
    # A listing tells plain folders apart at no cost, but `is_dir` raises for a link in a circle.
    if os.path.isdir(entry) if entry.is_symlink() else entry.is_dir():  # noqa: PTH112
      yield from _walk(entry.path, unlisted, f"{prefix}{entry.name}/", above | {real})
    elif not has_results or entry.name.lower().endswith(images.SUFFIXES):
      yield prefix + entry.name, entry
