"""The folders whose photographs an index holds, and how they are found after a move."""

import contextlib
import itertools
import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple, TypeAlias

from comparative_sim.errors import InputError
from comparative_sim.index import catalogue
from comparative_sim.index.catalogue import Database
from comparative_sim.index.pictures import Source

_SAMPLE = 8  # Files by which a folder is recognised.
_IN_ROOTS = ("files", "former_files", "stations")  # The tables with a `root` and a `name` in it.


class Root(NamedTuple):
  """An indexed folder."""

  path: Path
  prefix: str  # It starts the ids of its photographs. The first folder has none.

  def is_connected(self) -> bool:
    """An unplugged drive looks like a missing or empty folder."""
    try:
      return any(self.path.iterdir())
    except OSError:
      return False


Roots: TypeAlias = Mapping[int, Root]  # By number, the oldest first.


def absolute(path: str | os.PathLike) -> Path:
  return Path(os.path.abspath(path))  # noqa: PTH100 (`resolve` would follow links)


def load(database: Database, index: Path) -> Roots:
  """Returns where the folders are. If the index has moved, they may have moved with it or not."""
  found = {}
  for number, *texts in database.execute("SELECT * FROM roots ORDER BY number").fetchall():
    former, relative, prefix = map(os.fsdecode, texts)
    path = absolute(index / relative)
    if path != Path(former):
      here, there = (_own_files(database, number, each) for each in (path, Path(former)))
      if there > here or not (path.exists() or Root(Path(former), "").is_connected()):
        path = Path(former)
    found[number] = Root(path, prefix)
  return found


def enter(database: Database, index: Path, data: Path) -> tuple[int, str]:
  """Makes `data` part of the index. Returns its root, and how the names of its files start."""
  roots = load(database, index)
  for number, root in roots.items():
    stored = database.execute("SELECT absolute, relative FROM roots WHERE number = ?", [number])
    if stored.fetchone() != _ways(index, root.path) and _own_files(database, number, root.path):
      _locate(database, index, number, root.path)
  for number, root in roots.items():
    if (start := below(data, root.path)) is not None:
      _locate(database, index, number, root.path)
      return number, start
  inner = {n: start for n, root in roots.items() if (start := below(root.path, data))}
  lost = (n for n, root in roots.items() if not _own_files(database, n, root.path))
  renamed = (n for n in lost if _own_files(database, n, data) > _SAMPLE // 2)
  number = next(itertools.chain(inner, renamed), 0) or catalogue.insert(
    database, "roots", prefix=b""
  )
  # Numbers are negated on the way, since a file's new name may be the old name of another.
  for each, start in inner.items():
    for table in _IN_ROOTS:
      database.execute(
        f"UPDATE {table} SET root = ?, name = CAST(? || name AS BLOB) WHERE root = ?",
        [-number, os.fsencode(start), each],
      )
    database.execute("DELETE FROM roots WHERE number = ? AND number != ?", [each, number])
  for table in _IN_ROOTS:
    database.execute(f"UPDATE {table} SET root = ? WHERE root = ?", [number, -number])
  _locate(database, index, number, data)
  return number, ""


def tidy(database: Database, index: Path, taken: Mapping[int, set[str]]) -> None:
  """Drops the folders that have no file left, and gives the others prefixes that keep ids apart.

  `taken` has, for a root whose files are about to be added, the names at its top.
  """
  for (number,) in database.execute("SELECT number FROM roots").fetchall():
    has_files = database.execute("SELECT 1 FROM files WHERE root = ?", [number]).fetchone()
    if not has_files and number not in taken:
      database.execute("DELETE FROM roots WHERE number = ?", [number])
  (first, _), *others = load(database, index).items()
  catalogue.update(database, "roots", first, prefix=b"")
  if not others:
    return
  names = database.execute("SELECT name FROM files WHERE root = ?", [first])
  used = {os.fsdecode(name).partition("/")[0] for (name,) in names} | taken.get(first, set())
  for number, root in others:
    numbered = (f"{root.path.name} ({count})" for count in itertools.count(2))
    choices = itertools.chain([root.prefix[:-1], root.path.name], numbered)
    used.add(name := next(each for each in choices if each and each not in used))
    catalogue.update(database, "roots", number, prefix=os.fsencode(f"{name}/"))


def find(roots: Roots, path: Path) -> int | None:
  return next((n for n, root in roots.items() if below(path, root.path) == ""), None)


def _locate(database: Database, index: Path, number: int, path: Path) -> None:
  whole, relative = _ways(index, path)
  catalogue.update(database, "roots", number, absolute=whole, relative=relative)


def _ways(index: Path, path: Path) -> tuple[bytes, bytes]:
  """Returns a folder's path, and its path from the index."""
  relative = os.path.relpath(path, index) if index.drive == path.drive else path
  return os.fsencode(path), os.fsencode(relative)


def below(path: Path, folder: Path) -> str | None:
  """Returns the way from `folder` to `path`, such as "" or "a/b/", or None if it is not inside."""
  for inner, outer in ((path, folder), (path.resolve(), folder.resolve())):
    if inner.is_relative_to(outer):
      return "".join(f"{part}/" for part in inner.relative_to(outer).parts)
  return None


def _own_files(database: Database, root: int, path: Path) -> float:
  """Returns how many of `_SAMPLE` files of the root lie under `path`, byte for byte."""
  if not path.is_dir():
    return 0
  sample = database.execute(
    "SELECT name, size, digest, frame FROM files WHERE root = ? AND photograph "
    "ORDER BY digest LIMIT ?",
    [root, _SAMPLE],
  ).fetchall()
  count = 0
  for name, size, digest, frame in sample:
    with contextlib.suppress(OSError, InputError):
      file = path / os.fsdecode(name)
      count += file.stat().st_size == size and Source(file, frame=frame).digest == digest
  return count * _SAMPLE / max(len(sample), 1)
