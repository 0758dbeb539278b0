"""Brings an index of an earlier format up to date, without a network or a photograph.

A catalogue of format 2 gains what it lacks in one transaction, and so does its backup.

For format 1, the new files are written beside the old ones, and one rename then replaces the
catalogue. It knew a photograph by its file's digest, so its pixels, time and camera wait for the
next `index`.
"""

import atexit
import contextlib
import io
import json
import os
import re
import shutil
import sqlite3
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from comparative_sim import names, progress
from comparative_sim.errors import InputError
from comparative_sim.features import format_1
from comparative_sim.features.networks import Networks, described, parts_of_format_1
from comparative_sim.index import (
  catalogue,
  categories,
  checksums,
  crops,
  identities,
  mark_table,
  marks,
  schema,
  teaching,
  vectors,
)
from comparative_sim.index.catalogue import Catalogue, Database
from comparative_sim.index.categories import Query
from comparative_sim.index.frames import Frame
from comparative_sim.index.pictures import Source
from comparative_sim.photos import images

DECODED_AT = "format_1_size"  # A setting: the size at which signatures were made.
KEPT = "catalogue.format1.sqlite"  # The old catalogue, if not all of it could be read.

_OLD_FILES = re.compile(r"rows\.bin|first-pass-[0-9a-f]{32}\.faiss")
_EXTENSIBLE = range(2, schema.FORMAT_VERSION + 1)  # The formats that only lack something.
_BATCH = 512  # Photographs whose rows are converted together.
_PATIENCE = 600  # Seconds to wait for another process that is converting the same index.


def opened(folder: Path) -> Catalogue:
  """Returns the catalogue of an index of any known format."""
  if not catalogue.exists(folder):
    raise InputError(
      f"There is no index at {folder}. Check the path, or make one with `index --data=PHOTOS`."
    )
  version = catalogue.version(path := folder / catalogue.DATABASE)
  has_backup = catalogue.version(folder / catalogue.BACKUP) in _EXTENSIBLE
  if version is None and not has_backup:
    raise InputError(
      f"{path} is damaged, or is another program's. Copy the index again, or choose another."
    )
  if version and version > schema.FORMAT_VERSION:
    raise InputError(
      f"The index {folder} has format version {version}, and this release reads 1 to "
      f"{schema.FORMAT_VERSION}. Upgrade comparative-sim."
    )
  if version == 1 and not has_backup:  # Beside a backup, which format 1 never had, it is damaged.
    if not os.access(folder, os.W_OK):
      raise InputError(
        f"The index {folder} is from an earlier release, and must be converted once. Copy it to a "
        "folder where you may write."
      )
    with catalogue.indexing(folder, _PATIENCE):
      if catalogue.version(path) == 1:
        _convert(folder)
        delete_old_files(folder)
  for each in (path, folder / catalogue.BACKUP):
    # One that is too damaged for this is replaced by the other, like any damaged one.
    with contextlib.suppress(sqlite3.Error, UnicodeError, MemoryError):
      if _lacks_something(each):
        if os.access(folder, os.W_OK):
          _extend(each)
        elif each == path:
          return _with_stand_in(folder)
  return Catalogue(folder)


def delete_old_files(folder: Path) -> None:
  for path in folder.iterdir():
    if _OLD_FILES.fullmatch(path.name):
      with contextlib.suppress(OSError):
        path.unlink()


def former_orientation(
  source: Source, size: tuple[int, int], signature: bytes, is_same_file: bool
) -> int | None:
  """Returns how the file's pixels were turned when they gave `signature`, or None if they did not.

  `size` is the setting `DECODED_AT`.
  """
  found = source.decode_anew(size)
  stored = images.unturned(found.picture, found.orientation)
  wanted = np.frombuffer(signature, np.uint8).astype(int)
  distances = {
    each: np.abs(_signature(images.turned(stored, each)) - wanted).sum()
    for each in (found.orientation, *range(1, 9))
  }
  best = min(distances, key=distances.__getitem__)
  return best if is_same_file or not distances[best] else None


def _lacks_something(path: Path) -> bool:
  if (version := catalogue.version(path)) != schema.FORMAT_VERSION:
    return version in _EXTENSIBLE
  with catalogue.translated(path), catalogue.connected(path) as database:
    return bool(_short_tables(database) or _missing_indexes(database))


def _with_stand_in(folder: Path) -> Catalogue:
  """An index that may only be read is searched through an extended copy of its catalogue."""
  copy = Path(tempfile.mkdtemp()) / catalogue.DATABASE
  atexit.register(shutil.rmtree, copy.parent, ignore_errors=True)
  with catalogue.translated(copy):
    catalogue.copy(folder / catalogue.DATABASE, copy)
  _extend(copy)
  return Catalogue(folder, copy)


def _extend(path: Path) -> None:
  """Adds the tables, columns and indexes that a catalogue lacks."""
  lock = catalogue.write_lock(path.parent)
  with lock, catalogue.translated(path), catalogue.connected(path) as database:
    database.execute("BEGIN IMMEDIATE")
    for table, present in _short_tables(database).items():
      if present:
        _add_columns(database, table, present)
      for statement in () if present else schema.creation(table):
        database.execute(statement)
    for index in _missing_indexes(database):
      database.execute(f"DROP INDEX IF EXISTS {index.split(' ON ')[0].split()[-1]}")
      database.execute(f"CREATE {index}")
    database.execute(f"PRAGMA user_version = {schema.FORMAT_VERSION}")
    database.execute("COMMIT")


def _short_tables(database: Database) -> dict[str, list[str]]:
  """Returns the columns of each table that lacks its last ones. Any other difference is damage."""
  found = {}
  for table in schema.TABLES:
    present = [name for _, name, *_ in database.execute(f"PRAGMA table_info({table})")]
    if present == schema.columns(table)[:-1][: len(present)]:
      found[table] = present
  return found


def _missing_indexes(database: Database) -> list[str]:
  present = {text for (text,) in database.execute("SELECT sql FROM sqlite_master")}
  return [index for index in schema.INDEXES if f"CREATE {index}" not in present]


def _add_columns(database: Database, table: str, present: list[str]) -> None:
  """The checksum is shifted, and not made anew, so that earlier damage still shows."""
  for column in schema.TABLES[table][len(present) - 1 :]:
    database.execute(f"ALTER TABLE {table} ADD COLUMN {column}")
  old, new = (checksums.total(database, table, each) for each in (present, schema.columns(table)))
  database.execute("UPDATE checksums SET total = total + ? WHERE name = ?", [new - old, table])


def _signature(picture: Image.Image) -> np.ndarray:
  grey, *colours = picture.resize((32, 32), Image.Resampling.BILINEAR).convert("YCbCr").split()
  return np.frombuffer(grey.tobytes() + b"".join(c.reduce(4).tobytes() for c in colours), np.uint8)


def _convert(folder: Path) -> None:
  path = folder / catalogue.DATABASE
  try:
    with catalogue.translated(path), catalogue.connected(path) as old:
      tables = {
        table: old.execute(f"SELECT * FROM {table} ORDER BY rowid").fetchall()
        for table in ("settings", "files", "photographs", "queries", "marks")
      }
    settings = dict(tables["settings"])
    recipe = json.loads(settings["proposer"]), dict(np.load(io.BytesIO(settings["arrays"])))
    root = [os.fsencode(text) for text in json.loads(settings["root"])]
  except InputError:
    raise
  except (sqlite3.Error, KeyError, ValueError) as error:
    raise InputError(f"{path} is damaged ({error}). Copy the index again.") from error
  networks, row_type = Networks.of_format_1(*recipe), format_1.row_type(*recipe)
  changed = min(path.stat().st_mtime_ns // 10**6, catalogue.now())  # No mark is later.

  vectors.delete_unused(folder, ())  # What an interrupted conversion left.
  with catalogue.creating(folder) as database:
    catalogue.store_setting(database, DECODED_AT, (768, 768) if networks.reads_text else (640, 480))
    catalogue.insert(database, "roots", absolute=root[0], relative=root[1], prefix=b"")
    vectors.store_recipes(database, networks.recipes)
    usable = [row for row in tables["photographs"] if row[-1] is None]
    _convert_photographs(database, usable, tables["files"])
    _convert_rows(database, folder, networks, row_type, usable)
    if unread := _convert_marks(database, networks, row_type, tables, changed):
      shutil.copyfile(path, folder / KEPT)
      progress.log.warning(
        f"{names.counted(unread, 'mark')} of {folder} could not be read, as the old catalogue is "
        f"damaged. It is kept as {KEPT}."
      )


def _convert_photographs(database: Database, usable: list[Any], files: list[Any]) -> None:
  numbers = {}
  for number, text, width, height, _, _, signature, _ in usable:
    numbers[text], digest = number, bytes.fromhex(text)
    values = {"width": width, "height": height, "signature": signature, "name": text[:12].encode()}
    catalogue.insert(
      database, "photographs", number=number, digest=digest, was_indexed=True, **values
    )
    catalogue.insert(database, "digests", digest=digest, photograph=number, since=0)
  for name, size, mtime_ns, ctime_ns, text in files:
    if text in numbers:  # The others could not be decoded, and get another try.
      catalogue.insert(
        database, "files", root=1, name=name, size=size, mtime_ns=mtime_ns, ctime_ns=ctime_ns,
        sidecar=0, digest=bytes.fromhex(text), photograph=numbers[text], camera="", since=0,
        is_twin=False,
      )  # fmt: skip
  identities.settle(database, numbers.values())


def _convert_rows(
  database: Database, folder: Path, networks: Networks, row_type: np.dtype, usable: list[Any]
) -> None:
  """Rows that are cut off or spoilt are left out, so that `index` makes them again."""
  if not (folder / "rows.bin").is_file():
    return
  parts = vectors.load(database, folder, networks.part_types)
  with (folder / "rows.bin").open("rb") as file:
    for first in progress.track(range(0, len(usable), _BATCH), "Converting the index"):
      sound = {}
      for number, _, _, _, start, stop, _, _ in usable[first : first + _BATCH]:
        file.seek(start * row_type.itemsize)
        content = file.read(size := (stop - start) * row_type.itemsize)
        if len(content) == size and _is_sound(rows := np.frombuffer(content, row_type), number):
          sound[number] = parts_of_format_1(rows)
      for name, part in parts.items():
        spans = vectors.append(part, [each[name] for each in sound.values()])
        spans["photograph"] = list(sound)
        vectors.store_spans(database, part, spans)


def _is_sound(rows: np.ndarray, number: int | None = None) -> bool:
  fields = ("objectness", "shift", "scale", "steps")
  is_own = number is None or bool((rows["photograph"] == number).all())
  return is_own and all(np.isfinite(rows[field]).all() for field in fields)


def _convert_marks(
  database: Database, networks: Networks, row_type: np.dtype, tables: dict[str, Any], changed: int
) -> int:
  """Returns how many marks could not be read."""
  known, unread = {}, 0
  for key, text in tables["queries"]:
    with contextlib.suppress(ValueError, TypeError):
      query = Query(**json.loads(text))
      known[key] = categories.store(
        database, categories.enter(database, query.category).number, query
      )
  for number, key, digest, box, size, verdict, row, thumbnail in tables["marks"]:
    try:
      category = known.get(key) or categories.enter(database, json.loads(key))
      box, size, digest = json.loads(box), json.loads(size), bytes.fromhex(digest)
      is_box = marks.are_pixels(box, [0, 0, 1, 1]) and marks.are_pixels(size, [1, 1])
    except (ValueError, TypeError):
      is_box = False
    if not is_box or verdict not in marks.VERDICTS:
      unread += 1
      continue
    box, name = tuple(box), category.query.category
    photograph = identities.awaited(database, digest, Frame(tuple(size), None), "").number
    mark_table.store(
      database,
      mark_table.StoredMark(number, category.number, photograph, box, verdict, changed, name),
    )
    if thumbnail:
      crops.store(database, photograph, box, marks.Crop(thumbnail, box))
    if len(row) == row_type.itemsize and _is_sound(rows := np.frombuffer(row, row_type)):
      teaching.store(database, networks, photograph, box, described(parts_of_format_1(rows))[0])
  return unread
