import contextlib
import hashlib
import io
import itertools
import json
import os
import shutil
import sqlite3
import subprocess
import sys

import numpy as np
import pytest

from comparative_sim.errors import InputError
from comparative_sim.features import columns
from comparative_sim.features.networks import Stage
from comparative_sim.index import catalogue, checksums, migration, schema
from comparative_sim.index.categories import Query
from comparative_sim.index.collection import Collection
from tests.index.helpers import (
  BOX,
  FIXTURES,
  Colours,
  Home,
  difference,
  draw,
  judged,
  picture,
  shown,
  sidecar,
)

ROW = np.dtype(
  [
    ("photograph", "<u4"), ("box", "<i4", 4), ("objectness", "<f4"), ("shift", "<f4"),
    ("scale", "<f4"), ("steps", "<f4", 2), ("embedding", "i1", 16), ("appearance", "i1", 16),
  ]
)  # fmt: skip


@pytest.fixture
def old(tmp_path):
  return shutil.copytree(FIXTURES / "index1", tmp_path / "my.index")


def check_whole(index):
  assert shown(index) == [photo.id for _, photo in index.photos()] == ["a.png", "b/c.png"]
  assert index.queries() == [Query("blob", like=("spot",), use_name=False)]
  assert judged(index) == [("a.png", (110, 31, 40, 37), "right")]
  rows, parts = np.fromfile(FIXTURES / "index1/rows.bin", ROW), index.snapshot().parts
  for name, field in (("boxes", "box"), ("patches.boxes", "appearance")):
    part = parts[name]
    assert part.counts.tolist() == [16, 16]
    records = np.concatenate([part.records[start : start + 16] for start in part.starts])
    np.testing.assert_array_equal(records[field if name == "boxes" else "values"], rows[field])


def test_format_1_opens_whole_without_networks_or_photographs(old):
  check_whole(Collection(old))
  check_whole(index := Collection(old))
  assert not (old / "rows.bin").exists()
  with contextlib.closing(sqlite3.connect(FIXTURES / "index1/catalogue.sqlite")) as database:
    (row,) = np.frombuffer(database.execute("SELECT row FROM marks").fetchone()[0], ROW)
  (described,) = index.described(index.marks())
  np.testing.assert_allclose(
    columns.dequantised(described["patches"][None])[0], row["appearance"] * row["steps"][1]
  )


def edit(old, statement, *values):
  with contextlib.closing(sqlite3.connect(old / "catalogue.sqlite")) as database, database:
    database.execute(statement, values)


def add_old_mark(old, digest, box, size, verdict="wrong", thumbnail=None):
  row = np.fromfile(old / "rows.bin", ROW)[3].tobytes()
  values = digest, json.dumps(box), json.dumps(size), verdict, row, thumbnail
  edit(old, "INSERT INTO marks VALUES (NULL, '\"blob\"', ?, ?, ?, ?, ?, ?)", *values)


def test_dropped_pictures_and_marks_of_gone_photographs_keep_their_vectors(old):
  picture(7).save(stream := io.BytesIO(), "JPEG")
  add_old_mark(old, "e" * 64, [5, 5, 160, 120], [300, 200], "similar", stream.getvalue())
  edit(old, "DELETE FROM files WHERE name = ?", b"a.png")
  index = Collection(old)
  gone, dropped = index.marks()
  assert (gone.image, gone.path, gone.photograph) == ("(gone: f294f576c055)", None, 1)
  assert (dropped.image, dropped.id, dropped.verdict) == ("", 2, "similar")
  assert difference(index.thumbnail(dropped.id), picture(7)) < 4
  rows = np.fromfile(FIXTURES / "index1/rows.bin", ROW)
  described = index.described([gone, dropped])
  np.testing.assert_array_equal(described[1]["patches"]["values"], rows["appearance"][3])
  assert described[0].keys() == described[1].keys() == {"boxes", "detections", "patches", "event"}


def test_damaged_rows_and_marks_of_format_1_cost_only_themselves(old, caplog):
  add_old_mark(old, "e" * 64, "[1, 2", [300, 200])
  os.truncate(old / "rows.bin", 2000)
  before = (old / "catalogue.sqlite").read_bytes()
  index = Collection(old)
  assert (shown(index), len(index), len(index.marks())) == (["a.png"], 2, 1)
  assert "1 mark of" in caplog.text
  assert (old / migration.KEPT).read_bytes() == before


KILLED_AT_EACH_STEP = """
import os, shutil, signal, sys
from comparative_sim.index import catalogue, checksums, vectors
from comparative_sim.index.collection import Collection

def fatal(function):
  def call(*arguments):
    global left
    if not (left := left - 1):
      os.kill(os.getpid(), signal.SIGKILL)
    return function(*arguments)
  return call

for module, name in ((os, "fsync"), (os, "replace"), (os, "unlink"), (checksums, "update")):
  setattr(module, name, fatal(getattr(module, name)))
for step in range(1, 99):
  folder = shutil.copytree(sys.argv[1], f"{sys.argv[2]}/{step}")
  if not os.fork():
    left = step
    Collection(folder)
    os._exit(0)
  if not os.wait()[1]:
    break
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="It needs fork.")
def test_a_conversion_that_is_killed_at_any_step_is_all_or_nothing(tmp_path):
  words = [sys.executable, "-c", KILLED_AT_EACH_STEP, FIXTURES / "index1", tmp_path]
  subprocess.run(words, check=True)
  versions = []
  for folder in tmp_path.iterdir():
    versions.append(catalogue.version(folder / "catalogue.sqlite"))
    for name in ("catalogue.sqlite", "rows.bin") if versions[-1] == 1 else ():
      assert (folder / name).read_bytes() == (FIXTURES / "index1" / name).read_bytes()
    check_whole(Collection(folder))
    assert len(list((folder / "vectors").iterdir())) == 3
  assert min(versions.count(1), versions.count(3)) > 3


@pytest.mark.parametrize("change", ["none", "keyword", "sidecar", "another picture"])
def test_old_photographs_gain_their_identity_at_the_next_update(old, tmp_path, change):
  picture(0).save(first := draw(tmp_path / "photos/a.png", 0))
  digest = hashlib.sha256(first.read_bytes()).hexdigest()  # It may differ with Pillow's release.
  for table in ("files", "photographs", "marks"):
    edit(old, f"UPDATE {table} SET digest = ? WHERE digest LIKE 'f294%'", digest)
  if change == "sidecar":
    sidecar(first, 3)
  elif change != "none":
    draw(first, 0 if change == "keyword" else 5, time="2024:03:01 10:00:00", Model="Trap")
  index, passes = Collection(old), []
  with pytest.MonkeyPatch.context() as patch:  # The fixture's networks are not to be had.
    patch.setattr(Stage, "describe", lambda _, new, have: [passes.append(1) or {} for _ in new])
    Home(tmp_path, None).update()
  (mark,), (found,) = index.marks(), index.snapshot().photographs([0])
  box = (10, 52, 40, 37) if change == "sidecar" else (110, 31, 40, 37)
  assert (mark.box, mark.path) == (box, None if change == "another picture" else first)
  assert (found.number == 1) == (change != "another picture")
  assert shown(index) == (["a.png"] if change in ("none", "keyword") else [])
  assert bool(passes) == (change in ("sidecar", "another picture"))
  assert found.camera == ("" if change in ("none", "sidecar") else "Trap")
  assert bool(index.photo(digest)) == (change != "another picture")


def test_format_2_opens_whole(tmp_path):
  index = Collection(shutil.copytree(FIXTURES / "index2", tmp_path / "my.index"), encoder=Colours())
  assert index.queries() == [Query("blob", like=("spot",)), Query("café")]
  assert index.class_numbers() == {"blob": 0, "café": 2}
  assert judged(index) == [("a.png", BOX, "right"), ("", (0, 0, 160, 120), "similar")]
  assert shown(index) == ["a.png", "b/c.png"]
  assert str(index.snapshot().photographs([1])[0].time) == "2024-03-01 10:00:00"
  assert difference(index.thumbnail(index.marks()[1].id), picture(2)) < 4
  assert not list(index.path.glob("damaged*"))
  # The same pixels in another file are still the same photograph.
  draw(tmp_path / "photos/moved.bmp", 0)
  assert Home(tmp_path, Colours()).update().described == 0
  assert judged(index, "blob") == [("moved.bmp", BOX, "right")]


def test_format_2_is_searched_where_it_cannot_be_changed(tmp_path, monkeypatch):
  folder = shutil.copytree(FIXTURES / "index2", tmp_path / "my.index")
  monkeypatch.setattr(os, "access", lambda path, mode: path != folder)
  index = Collection(folder, encoder=Colours())
  assert (shown(index), len(index.marks()), len(index.known())) == (["a.png", "b/c.png"], 2, 1)
  with pytest.raises(InputError, match="where you may write"):
    index.forget("blob")
  assert catalogue.version(folder / "catalogue.sqlite") == 2


@pytest.mark.parametrize("is_lost", [False, True])
@pytest.mark.parametrize("finished", [0, 1])
def test_an_interrupted_extension_of_format_2_loses_nothing(
  tmp_path, finished, is_lost, monkeypatch
):
  folder = shutil.copytree(FIXTURES / "index2", tmp_path / "my.index")
  shutil.copy(folder / "catalogue.sqlite", folder / "backup.sqlite")
  calls, real = itertools.count(), migration._missing_indexes

  def interrupted(database):
    if database.in_transaction and next(calls) == finished:
      raise KeyboardInterrupt
    return real(database)

  with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
    patch.setattr(migration, "_missing_indexes", interrupted)
    Collection(folder, encoder=Colours())
  if is_lost:
    (folder / "catalogue.sqlite").unlink()
  index = Collection(folder, encoder=Colours())
  index.answer(index.marks()[0].digest, ["blob"])
  (folder / "catalogue.sqlite").unlink()
  index = Collection(folder, encoder=Colours())
  assert (len(index.marks()), len(index.answers())) == (2, 1)


def test_a_later_format_is_refused_and_left_alone(home):
  edit(home / "my.index", "PRAGMA user_version = 4")
  before = (home / "my.index/catalogue.sqlite").read_bytes()
  for attempt in (home.open, home.update):
    with pytest.raises(InputError, match=r"format version 4.*Upgrade"):
      attempt()
  assert (home / "my.index/catalogue.sqlite").read_bytes() == before


@pytest.mark.parametrize("is_damaged", [False, True])
def test_a_catalogue_and_its_backup_gain_what_the_schema_adds(home, index, is_damaged, monkeypatch):
  index.answer(digest := index.photos()[0][0], ["fox"])
  path = home / "my.index/catalogue.sqlite"
  if is_damaged:
    path.write_bytes(path.read_bytes().replace(b'"category": "fox"', b'"category": "fix"'))
  added = {"categories": (*schema.TABLES["categories"], "colour TEXT"), "later": ("size INT",)}
  monkeypatch.setattr(schema, "TABLES", schema.TABLES | added)
  monkeypatch.setattr(schema, "INDEXES", (*schema.INDEXES, "INDEX later_by_size ON later (size)"))
  monkeypatch.setattr(checksums, "_triggers", checksums._triggers.__wrapped__)
  home.open().confirm(digest, "deer", True)
  assert len(list(path.parent.glob("damaged*"))) == is_damaged
  path.unlink()
  assert [each.holds for each in home.open().known().values()] == [{"fox", "deer"}]
