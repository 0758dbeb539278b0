"""The files of a data set, without the clutter that lies among them."""

import functools
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from comparative_sim.data import images
from comparative_sim.errors import InputError
from comparative_sim.progress import log, track

T = TypeVar("T")
R = TypeVar("R")

_CLUTTER = re.compile(
  r"\..*|~\$.*|.*~|#.*#|__MACOSX|__pycache__|@eaDir|\$RECYCLE\.BIN|System Volume Information"
)
_OUR_OUTPUT = ({"checkpoint", "config.json"}, {"ranking.csv"})
_HEAD_BYTES = 2**14


class Tree:
  """The files under a folder, or one file."""

  def __init__(self, path: Path):
    if not os.path.exists(path):  # noqa: PTH110 (`Path.exists` raises for some names)
      raise InputError(f"{path} does not exist. Check the path.")
    self.path = Path(os.path.abspath(path))  # noqa: PTH100 (`resolve` would follow links)
    self.is_file = not self.path.is_dir()
    self.root = self.path.parent if self.is_file else self.path
    self.files = [self.path] if self.is_file else list(walk(self.root))

  def ending(self, *suffixes: str) -> list[Path]:
    """Returns the files that have one of the suffixes, in any letter case."""
    return [path for path in self.files if path.name.lower().endswith(suffixes)]

  @functools.cached_property
  def pictures(self) -> list[Path]:
    return self.ending(*images.SUFFIXES)

  def folders(self, path: Path) -> tuple[str, ...]:
    """Returns the folders between the root and a file; none if it lies elsewhere."""
    depth = len(self.root.parts)
    return path.parts[depth:-1] if path.parts[:depth] == self.root.parts else ()

  def label(self, path: Path) -> str:
    """Returns the short form in which messages name a file."""
    return os.path.relpath(path, self.root)


def walk(root: Path, _above: frozenset[Path] = frozenset()) -> Iterator[Path]:
  """Yields the files under a folder in order of name. Follows links, but not in circles."""
  try:
    entries = sorted(os.scandir(root), key=lambda entry: entry.name)
  except OSError as error:
    message = f"Cannot list {root}: {error.strerror}. Check its permissions."
    if not _above:
      raise InputError(message) from error
    log.warning(message)
    return
  names = {entry.name for entry in entries}
  if root.resolve() in _above or (_above and any(marks <= names for marks in _OUR_OUTPUT)):
    return
  for entry in entries:
    if _CLUTTER.fullmatch(entry.name) or entry.name == "lost+found":
      continue
    if os.path.isdir(entry):  # noqa: PTH112
      yield from walk(root / entry.name, _above | {root.resolve()})
    else:
      yield root / entry.name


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


def in_threads(work: Callable[[T], R], items: Sequence[T], description: str) -> Iterator[R]:
  """Yields `work(item)` in order, with a bounded number of results waiting."""
  with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
    batches = (items[start : start + 64] for start in range(0, len(items), 64))
    results = (result for batch in batches for result in pool.map(work, batch))
    yield from track(results, description, len(items))
