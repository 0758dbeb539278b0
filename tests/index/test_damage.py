import os
import shutil

import numpy as np
import pytest

from comparative_sim.errors import InputError
from comparative_sim.index import catalogue, snapshot
from comparative_sim.index.categories import Query
from tests.index.helpers import BOX, OTHER_BOX, digest_of, draw, picture, shown


def spoil(path, kind, record_size):
  content = bytearray(path.read_bytes())
  if kind == "missing":
    return path.unlink()
  if kind == "cut":
    del content[-3:]
  else:
    spoilt = bytes(record_size) if kind == "zeroed" else np.float32("nan").tobytes()
    content[-record_size : len(content) - record_size + len(spoilt)] = spoilt
  return path.write_bytes(content)


@pytest.mark.parametrize("is_large", [False, True])
@pytest.mark.parametrize("kind", ["cut", "zeroed", "nan", "missing"])
def test_damaged_vectors_are_left_out_and_made_again(home, index, kind, is_large, monkeypatch):
  if is_large:
    monkeypatch.setattr(snapshot, "_ALWAYS_CHECKED_BYTES", 0)
  mark = index.mark("cat", digest_of(index, "trip1/3.jpg"), BOX, "right")
  (before,), (path,) = index.snapshot().parts.values(), (home / "my.index/vectors").iterdir()
  expected, count = before.records[before.starts], 4 if kind == "missing" else 1
  spoil(path, kind, expected.itemsize)
  assert (index.snapshot().damaged, len(shown(index))) == (count, 4 - count)
  assert "are damaged" in index.snapshot().notes()[0]
  assert len(index.described([mark])[0].keys() - {"event"}) == 2
  update = home.update()
  (after,) = index.snapshot().parts.values()
  assert (update.repaired, update.described, index.snapshot().notes()) == (count, count, [])
  np.testing.assert_array_equal(after.records[after.starts], expected)
  assert after.starts[-1] >= len(expected)  # No place is used twice.
  assert index.marks() == [mark]


def test_a_large_copied_index_is_read_through_only_once(home, monkeypatch):
  monkeypatch.setattr(snapshot, "_ALWAYS_CHECKED_BYTES", 0)
  shutil.copytree(home / "my.index", home / "copy.index", copy_function=shutil.copy)
  assert [len(home.open("copy.index").snapshot().verified) for _ in range(2)] == [1, 0]


def test_damaged_boxes_take_their_vectors_with_them(boxed):
  before = boxed.open().snapshot()
  counts = {name: part.counts.tolist() for name, part in before.parts.items()}
  spoil(next((boxed / "my.index/vectors").glob("boxes.*")), "zeroed", 20)
  parts = boxed.open().snapshot().parts
  assert {name for name, part in parts.items() if not part.counts[-1]} >= {
    "boxes", "detections.boxes", "patches.boxes",
  }  # fmt: skip
  assert parts["meaning.whole"].counts.all()
  assert boxed.update().repaired == 1
  assert {name: p.counts.tolist() for name, p in boxed.open().snapshot().parts.items()} == counts


@pytest.fixture
def worked(index):
  index.ask(Query("cat", like="lynx"))
  index.mark("cat", digest_of(index, "trip0/0.jpg"), BOX, "right")
  index.unmark(index.mark("cat", digest_of(index, "trip1/1.jpg"), OTHER_BOX, "wrong").id)
  index.add_example("dog", picture(9, (20, 20)), verdict="similar")
  index.set_notes("dog", {"version": 1})
  return everything(index)


def everything(index):
  thumbnails = [index.thumbnail(mark.id) for mark in index.marks()]
  return index.queries(), index.marks(), thumbnails, index.notes("dog"), shown(index)


def test_any_changed_byte_of_the_catalogue_is_harmless_or_repaired(home, worked):
  path = home / "my.index/catalogue.sqlite"
  sound = path.read_bytes()
  used = np.flatnonzero(np.frombuffer(sound, np.uint8))
  words = [sound.index(word) for word in (b"[10, 20, 40, 30]right", b"lynx", b"similar", b"CSIM")]
  for place in [*words, *np.random.default_rng(0).choice(used[used > 100], 40)]:
    path.write_bytes(sound[:place] + bytes([sound[place] ^ 1]) + sound[place + 1 :])
    assert everything(home.open()) == worked, place
  assert len(list(path.parent.glob("damaged-*.sqlite"))) > 20


@pytest.mark.parametrize("size", [None, 0, 5000])
def test_a_lost_or_cut_catalogue_comes_back_from_the_backup(home, worked, size, caplog):
  path = home / "my.index/catalogue.sqlite"
  path.unlink() if size is None else os.truncate(path, size)
  assert everything(home.open()) == worked
  assert "restored from its backup" in caplog.text
  assert home.update().described == 0


def test_damage_under_an_open_index_does_not_reach_the_backup(home, index, worked):
  path = home / "my.index/catalogue.sqlite"
  path.write_bytes(path.read_bytes().replace(b"[10, 20, 40, 30]right", b"[10, 20, 40; 30]right"))
  index.ask(Query("fox"))
  with pytest.raises(InputError, match="has been restored"):
    index.marks()
  assert (index.marks(), index.queries()[-1]) == (worked[1], Query("fox"))


@pytest.mark.parametrize("repair", ["a mark", "an update"])
def test_a_damaged_backup_is_made_again(home, index, worked, repair):
  os.truncate(home / "my.index/backup.sqlite", 5000)
  if repair == "a mark":
    index.change(1, verdict="wrong")
  else:
    home.update()
  expected = everything(index)
  (home / "my.index/catalogue.sqlite").unlink()
  assert everything(home.open()) == expected


def test_damage_to_both_is_explained_and_nothing_is_replaced(home, worked):
  paths = list((home / "my.index").glob("*.sqlite"))
  for path in paths:
    path.write_bytes(path.read_bytes().replace(b"lynx", b"minx"))
  before = [path.read_bytes() for path in paths]
  with pytest.raises(InputError, match=r"categories are not as they were.*no sound backup"):
    home.open()
  assert [path.read_bytes() for path in paths] == before


def test_a_commit_survives_a_power_cut_as_far_as_sqlite_can_promise(home):
  with catalogue.Catalogue(home / "my.index").writing() as database:
    assert database.execute("PRAGMA synchronous").fetchone() == (3,)  # EXTRA


def test_the_disk_that_a_photograph_takes_beside_its_vectors(home):
  def size():
    return sum(path.stat().st_size for path in (home / "my.index").glob("*.sqlite"))

  before = size()
  for number in range(200):
    draw(home / f"photos/2024/site 12/100RECNX/IMG_{number:04}.jpg", 10 + number, (16, 12))
  home.update()
  assert (size() - before) / 200 < 1500
