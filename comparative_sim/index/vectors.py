"""Each part's records, in one file that only grows, and the spans that say whose they are.

Records are on the disk before the catalogue names them. So a reader never sees half of a
photograph, and a killed writer leaves only records that nobody uses.
"""

import contextlib
import io
import json
import os
import re
import uuid
import zlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from comparative_sim.features.columns import BOXES, CROPS, Parts
from comparative_sim.index import catalogue
from comparative_sim.index.catalogue import Database

FOLDER = "vectors"
SPAN = np.dtype([("photograph", "<u4"), ("start", "<i8"), ("count", "<u4"), ("crc", "<u4")])
MISSING = -1  # The start of a photograph that has no span. One that has no crops has an empty span.

_FILE = re.compile(r".+\.[0-9a-f]{16}\.bin")


class Stored(NamedTuple):
  """One part, as it stood at one moment."""

  number: int
  path: Path
  fingerprint: str
  stamp: str  # Of the file, when it was last known to be sound.
  records: np.ndarray  # [N] a read-only map of as much as the file holds
  spans: np.ndarray  # [photographs + 1] of `SPAN`, by the photograph's number

  def of(self, photograph: int) -> np.ndarray | None:
    """Returns a photograph's records, or None if they are missing or damaged."""
    if photograph >= len(self.spans):
      return None
    _, start, count, crc = self.spans[photograph].tolist()
    found = self.records[start : start + count]
    is_sound = start != MISSING and len(found) == count and zlib.crc32(found.data) == crc
    return np.array(found) if is_sound else None

  def damaged(self, is_thorough: bool) -> np.ndarray:
    """Returns the photographs whose records are cut off or, if it `is_thorough`, changed."""
    spans = self.spans[(self.spans["start"] != MISSING) & (self.spans["count"] > 0)]
    spans = spans[np.argsort(spans["start"])]
    is_bad = spans["start"] + spans["count"] > len(self.records)
    if is_thorough and not is_bad.all():
      size = self.records.itemsize
      with self.path.open("rb") as file:  # Through the map, all of it would count as memory used.
        for row, (_, start, count, crc) in enumerate(spans.tolist()):
          file.seek(start * size)
          is_bad[row] = zlib.crc32(file.read(count * size)) != crc or is_bad[row]
    return spans["photograph"][is_bad]


def recipes(database: Database) -> dict[str, dict[str, Any]]:
  """Returns what `Networks.restore` takes."""
  rows = database.execute("SELECT name, recipe, arrays FROM parts ORDER BY number")
  return {
    name: json.loads(recipe) | (dict(np.load(io.BytesIO(arrays))) if arrays else {})
    for name, recipe, arrays in rows
  }


def store_recipes(database: Database, wanted: Mapping[str, Mapping[str, Any]]) -> None:
  """Makes these the index's parts. One whose fingerprint has changed starts again, empty."""
  kept = update_recipes(database, wanted)
  for name, number in database.execute("SELECT name, number FROM parts").fetchall():
    if name not in kept:
      database.execute("DELETE FROM parts WHERE number = ?", [number])
      database.execute("DELETE FROM spans WHERE part = ?", [number])
  for name, recipe in wanted.items():
    if name not in kept:
      text, arrays = _encoded(recipe)
      file = f"{name}.{uuid.uuid4().hex[:16]}.bin"
      catalogue.insert(
        database, "parts", name=name, recipe=text, arrays=arrays, file=file, stamp=""
      )


def update_recipes(database: Database, wanted: Mapping[str, Mapping[str, Any]]) -> set[str]:
  """Stores the recipes whose fingerprints are the same, such as of weights that have moved."""
  kept = set()
  for name, number, old in database.execute("SELECT name, number, recipe FROM parts").fetchall():
    if name in wanted and wanted[name]["fingerprint"] == json.loads(old)["fingerprint"]:
      catalogue.update(database, "parts", number, recipe=_encoded(wanted[name])[0])
      kept.add(name)
  return kept


def load(database: Database, index: Path, types: Mapping[str, np.dtype]) -> dict[str, Stored]:
  """Returns the parts that have `types`, by name."""
  (last,) = database.execute(
    "SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'photographs'"
  ).fetchone()
  found = {}
  for number, name, recipe, file, known in database.execute(
    "SELECT number, name, recipe, file, stamp FROM parts ORDER BY number"
  ).fetchall():
    if name not in types:
      continue
    rows = database.execute("SELECT records FROM spans WHERE part = ? ORDER BY number", [number])
    written = np.frombuffer(b"".join(records for (records,) in rows), SPAN)[::-1]
    latest = written[np.unique(written["photograph"], return_index=True)[1]]
    spans = missing(range(last + 1))
    spans[latest["photograph"]] = latest
    path, fingerprint = index / FOLDER / file, json.loads(recipe)["fingerprint"]
    found[name] = Stored(number, path, fingerprint, known, _mapped(path, types[name]), spans)
  return found


def places_of(name: str) -> str | None:
  """Returns the part that holds the boxes which this one describes."""
  return next((places for places in (BOXES, CROPS) if name.endswith(f".{places}")), None)


def of_photograph(parts: Mapping[str, Stored], photograph: int) -> Parts:
  """Returns the photograph's sound parts."""
  found = {name: part.of(photograph) for name, part in parts.items()}
  return {
    name: records
    for name, records in found.items()
    if records is not None and found[places_of(name) or name] is not None
  }


def append(part: Stored, records: Sequence[np.ndarray]) -> np.ndarray:
  """Writes some photographs' records to the disk, and returns their spans, with no owner yet.

  A file that was cut gets its length back first. So no place is used twice, and whatever a search
  has cached about a place stays true. Photographs with the same records share one copy.
  """
  spans, size = np.zeros(len(records), SPAN), part.records.itemsize
  with catalogue.translated(part.path):
    if not part.path.exists():
      part.path.parent.mkdir(exist_ok=True)
      part.path.touch()
      catalogue.flush_folder(part.path.parent)
    with part.path.open("r+b") as file:
      used = int((part.spans["start"] + part.spans["count"]).max())
      start = max(-(-file.seek(0, os.SEEK_END) // size), used)
      file.truncate(file.seek(start * size))
      starts: dict[bytes, int] = {}
      for row, each in enumerate(records):
        if (content := each.astype(part.records.dtype, copy=False).tobytes()) not in starts:
          starts[content] = start
          start += file.write(content) // size
        spans[row] = 0, starts[content], len(each), zlib.crc32(content)
      file.flush()
      os.fsync(file.fileno())
  return spans


def store_spans(database: Database, part: Stored, spans: np.ndarray) -> None:
  """Enters spans, of a file that is known to be sound."""
  if len(spans):
    catalogue.insert(database, "spans", part=part.number, records=spans.tobytes())
  catalogue.update(database, "parts", part.number, stamp=stamp(part.path))


def drop(database: Database, *photographs: int) -> None:
  """Forgets all of some photographs' records."""
  for (part,) in database.execute("SELECT number FROM parts").fetchall() if photographs else ():
    catalogue.insert(database, "spans", part=part, records=missing(photographs).tobytes())


def missing(photographs: Iterable[int]) -> np.ndarray:
  """Returns the spans which say that these photographs have no records."""
  numbers = np.fromiter(photographs, np.uint32)
  spans = np.zeros(len(numbers), SPAN)
  spans["photograph"], spans["start"] = numbers, MISSING
  return spans


def compact(database: Database, part: Stored, most_rows: int = 100) -> None:
  """Joins the part's many rows of spans into one, which is quicker to read."""
  (rows,) = database.execute("SELECT count(*) FROM spans WHERE part = ?", [part.number]).fetchone()
  if rows > most_rows:
    database.execute("DELETE FROM spans WHERE part = ?", [part.number])
    store_spans(database, part, part.spans[part.spans["start"] != MISSING])


def delete_unused(index: Path, parts: Iterable[Stored]) -> None:
  """Deletes the files of parts that were replaced."""
  for path in set((index / FOLDER).glob("*.bin")) - {part.path for part in parts}:
    if _FILE.fullmatch(path.name):
      with contextlib.suppress(OSError):  # On Windows, a search may still be using it.
        path.unlink()


def stamp(path: Path) -> str:
  try:
    status = path.stat()
  except OSError:
    return ""
  return f"{status.st_size} {status.st_mtime_ns}"


def size_in(stamp: str) -> int:
  return int(stamp.partition(" ")[0] or 0)


def _mapped(path: Path, dtype: np.dtype) -> np.ndarray:
  with catalogue.translated(path), contextlib.suppress(FileNotFoundError):
    if count := path.stat().st_size // dtype.itemsize:
      return np.asarray(np.memmap(path, dtype, "r", shape=count))
  return np.empty(0, dtype)


def _encoded(recipe: Mapping[str, Any]) -> tuple[str, bytes | None]:
  arrays: dict[str, Any] = {k: v for k, v in recipe.items() if isinstance(v, np.ndarray)}
  np.savez(stream := io.BytesIO(), **arrays)
  text = json.dumps({key: value for key, value in recipe.items() if key not in arrays})
  return text, stream.getvalue() if arrays else None
