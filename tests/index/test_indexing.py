import builtins
import csv
import errno
import io
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

from comparative_sim.errors import InputError
from comparative_sim.index import describing, indexing
from comparative_sim.index.collection import Collection
from comparative_sim.photos import images
from tests.index.helpers import (
  BOX,
  Colours,
  Home,
  cut,
  difference,
  digest_of,
  draw,
  judged,
  picture,
  shown,
  sidecar,
)  # fmt: skip

ALL = ["trip0/0.jpg", "trip0/2.jpg", "trip1/1.jpg", "trip1/3.jpg"]


@pytest.fixture
def marked(index):
  return index.mark("cat", digest_of(index, "trip0/0.jpg"), BOX, "right")


def omissions(update, home):
  with update.table.open(encoding="utf-8-sig") as file:
    return {os.path.relpath(r["path"], home / "photos"): r["reason"] for r in csv.DictReader(file)}


def test_an_update_with_nothing_new_opens_no_photograph(home, index, monkeypatch):
  (home / "photos/damaged.jpg").write_bytes(b"\xff\xd8 not much of a picture")
  first, snapshot = home.update(), index.snapshot()
  opened, real = [], io.open
  for module in (io, builtins):
    monkeypatch.setattr(module, "open", lambda f, *a, **k: opened.append(f) or real(f, *a, **k))
  assert home.update() == first
  assert index.snapshot() is snapshot
  new = draw(home / "photos/new.jpg", 9)
  assert [path for path in opened if "photos" in str(path)] == [str(new)]
  opened.clear()
  home.update()
  assert [path for path in opened if "photos" in str(path)] == [new]


def test_a_keyword_keeps_the_photograph_its_marks_and_its_old_digest(home, index, marked):
  draw(marked.path, 0, ImageDescription="seen at the north pond")
  assert not index.snapshot().is_gone(index.photograph(marked.digest))
  assert (home.update().described, home.encoder.seen) == (0, 0)
  (now,) = index.marks()
  assert (now.image, now.photograph, now.changed) == (
    marked.image,
    marked.photograph,
    marked.changed,
  )
  assert index.photograph(marked.digest).digest == now.digest != marked.digest


@pytest.mark.parametrize("orientation", range(2, 9))
def test_a_turn_takes_the_marks_with_it(home, index, marked, orientation):
  turn = sidecar if orientation % 2 else lambda path, to: draw(path, 0, Orientation=to)
  turn(marked.path, orientation)
  assert home.update().described == 1
  mask = Image.new("L", (160, 120))
  mask.paste(255, (10, 20, 50, 50))
  expected = []
  for image in (mask, picture(0)):
    image.getexif()[274] = orientation
    expected.append(ImageOps.exif_transpose(image))
  (now,), (left, top, right, bottom) = index.marks(), expected[0].getbbox()
  assert (now.box, now.size) == ((left, top, right - left, bottom - top), expected[0].size)
  assert difference(index.thumbnail(now.id), cut(expected[1], now.box)) < 5
  turn(marked.path, 1)
  home.update()
  assert judged(index) == [(marked.image, BOX, "right")]


def test_another_picture_at_an_old_path_inherits_nothing(home, index, marked):
  draw(marked.path, 99)
  assert index.snapshot().is_gone(index.photograph(marked.digest))
  assert home.update().described == 1
  assert judged(index) == [("(gone: trip0/0.jpg)", BOX, "right")]
  assert index.photo(marked.digest) is None
  draw(home / "photos/found again.jpg", 0)
  assert home.update().described == 0
  assert judged(index) == [("found again.jpg", BOX, "right")]


def test_a_mark_goes_to_whichever_copy_is_there(home, index, marked):
  copy = Path(shutil.copy(marked.path, home / "photos/trip1/0 - Copy.jpg"))
  update = home.update()
  assert (update.photographs, update.copies, index.snapshot().copies) == (4, 1, 1)
  assert omissions(update, home) == {"trip1/0 - Copy.jpg": f"It is a copy of {marked.path}."}
  assert index.photograph(marked.digest).copies == ("trip1/0 - Copy.jpg",)
  marked.path.unlink()
  for _ in ("before the update", "after it"):
    assert index.marks()[0].path == index.photograph(marked.digest).photo.path == copy
    home.update()
  assert home.encoder.seen == 0


def test_night_frames_are_no_copies(tmp_path):
  ground = np.asarray(picture(0, (2560, 1920)).convert("L")) // 8
  (tmp_path / "photos").mkdir()
  for number in range(3):
    shape = Image.new("L", (2560, 1920))
    ImageDraw.Draw(shape).ellipse((300 + 350 * number, 1200, 323 + 350 * number, 1213), 8)
    Image.fromarray(ground + np.asarray(shape)).save(tmp_path / f"photos/{number}.jpg")
  assert Home(tmp_path, Colours()).update(preset="whole")[:3] == (3, 3, 0)


def test_a_raw_file_and_its_jpeg_are_one_shot_unless_their_times_differ(home, index):
  for stem, seed, time in (("shot", 10, "10:00:00"), ("reused", 12, "11:11:11")):
    draw(home / f"photos/{stem}.jpg", seed, time="2024:03:01 10:00:00")
    raw = draw(home / "raw.jpg", seed + 1, time=f"2024:03:01 {time}")
    raw.rename(home / f"photos/{stem}.dng")  # The content decides how it is decoded.
  update = home.update()
  assert shown(index) == ["reused.dng", "reused.jpg", "shot.jpg", *ALL]
  assert (update.copies, update.described, list(omissions(update, home))) == (1, 3, ["shot.dng"])
  (home / "photos/shot.jpg").unlink()
  home.update()
  assert "shot.dng" in shown(index)


@pytest.mark.parametrize("fault", [MemoryError(), OSError(errno.EIO, "Input/output error")])
def test_a_passing_fault_is_tried_again(home, index, monkeypatch, fault):
  draw(home / "photos/new.jpg", 9)

  def fail(*arguments, **keywords):
    raise fault

  with monkeypatch.context() as patch:
    patch.setattr(images.colours, "as_rgb", fail)
    update = home.update()
  assert list(update.skipped) == list(omissions(update, home)) == ["new.jpg"]
  assert (home.update().skipped, shown(index)) == ({}, ["new.jpg", *ALL])


def test_every_file_is_shown_or_accounted_for(home, index):
  for number, name in enumerate(["#1#/a.jpg", ".2024/b.jpg", "@eaDir/c.jpg", "Éléphant.jpg"], 10):
    draw(home / "photos" / name, number)
  (home / "photos/#1#/catalogue.sqlite").touch()
  (home / "photos/damaged.jpg").write_bytes(b"\xff\xd8")
  (home / "photos/dead.jpg").symlink_to(home / "nowhere")
  assert omissions(home.update(), home).keys() == {"damaged.jpg", "dead.jpg", "@eaDir", "*.sqlite"}
  assert set(shown(index)) == {"#1#/a.jpg", ".2024/b.jpg", "Éléphant.jpg", *ALL}
  assert [photo.id for _, photo in index.photos(contains="éléphant")] == ["Éléphant.jpg"]


@pytest.mark.skipif(sys.platform != "linux", reason="Others refuse such names.")
def test_a_latin_1_name_and_a_date_of_1601(home, index):
  name = os.fsdecode(b"caf\xe9.jpg")
  os.utime(draw(home / "photos" / name, 9), (-11644473600,) * 2)
  (home / "photos" / f"bad {name}").write_bytes(b"no picture")
  assert len(omissions(home.update(), home)) == 1
  index.mark("cat", digest_of(index, name), BOX, "right")
  index.export_marks(home / "marks.json")
  assert (index.import_marks(home / "marks.json"), judged(index)) == ([], [(name, BOX, "right")])


def test_a_subfolder_updates_that_part_and_another_folder_is_added(home, index, marked):
  draw(home / "photos/trip1/new.jpg", 9)
  (home / "photos/trip1/1.jpg").unlink()
  assert home.update("photos/trip1").removed == 1
  draw(home / "elsewhere/trip0/0.jpg", 10)
  home.update("elsewhere/trip0")
  assert shown(index) == ["trip0 (2)/0.jpg", *ALL[:2], "trip1/3.jpg", "trip1/new.jpg"]
  assert index.roots == [home / "photos", home / "elsewhere/trip0"]
  assert index.marks() == [marked]
  assert indexing.remove(home / "my.index", home / "photos") == 4
  assert (shown(index), index.marks()[0].path) == (["0.jpg"], None)
  for folder, cause in (
    ("photos", "not one of the index's"),
    ("elsewhere/trip0", "no photographs"),
  ):
    with pytest.raises(InputError, match=cause):
      indexing.remove(home / "my.index", home / folder)
  assert (home.update().described, index.marks()[0].path) == (0, marked.path)


def test_a_folder_takes_in_its_indexed_subfolders(home):
  for folder in ("photos/trip0", "photos/trip1", "photos"):
    update = home.update(folder, "parts.index", preset="whole")
  index = home.open("parts.index")
  assert (update[:4], shown(index), index.roots) == ((4, 0, 0, 0), ALL, [home / "photos"])


def test_an_unplugged_drive_deletes_nothing_and_a_renamed_folder_is_recognised(home, index, marked):
  (home / "photos").rename(home / "drive")
  with pytest.raises(InputError, match="no folder"):
    home.update()
  (home / "photos").mkdir()  # The mount point.
  with pytest.raises(InputError, match="holds no photograph"):
    home.update()
  assert shown(index) == ALL
  assert not index.snapshot().is_gone(index.photograph(marked.digest))
  assert home.update("drive")[:4] == (4, 0, 0, 0)
  assert (shown(index), index.roots) == (ALL, [home / "drive"])


def test_a_moved_project_keeps_to_its_own_photographs(home, marked):
  (home / "new").mkdir()
  (home / "my.index").rename(home / "new/my.index")
  draw(home / "new/photos/trip0/0.jpg", 50)
  assert home.open("new/my.index").root == home / "photos"
  (home / "new/photos").rename(home / "stranger")
  (home / "photos").rename(home / "new/photos")
  (home / "stranger").rename(home / "photos")
  assert home.open("new/my.index").marks()[0].path == home / "new/photos/trip0/0.jpg"
  shutil.copytree(home / "new", home / "copy")
  assert home.open("copy/my.index").root == home / "copy/photos"
  shutil.rmtree(home / "new/photos")
  assert home.open("new/my.index").root == home / "new/photos"


def test_ctrl_c_keeps_what_was_done_and_what_was_there(home, index, marked, monkeypatch):
  for number in range(4):
    draw(home / f"photos/trip{number % 2}/{number}.jpg", number, Artist="Someone")
  draw(home / "photos/a new one.jpg", 9)

  def interrupted(items, title, total=None):
    for item in items:
      yield item
      if total:
        index.mark("dog", marked.digest, BOX, "wrong")
        with pytest.raises(InputError, match="being indexed"):
          home.update()
        raise KeyboardInterrupt

  with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
    patch.setattr(indexing.progress, "track", interrupted)
    home.update()
  assert (shown(index), len(index.marks())) == (["a new one.jpg", *ALL], 2)
  assert home.update().described == 0


KILLED = """
import os, signal, sys
from pathlib import Path
from comparative_sim.index import indexing, inventory
from tests.index.helpers import Colours, Home

def record(*arguments, real=inventory.record, calls=[]):
  calls.append(real(*arguments))
  return calls[-1] if len(calls) < 4 else os.kill(os.getpid(), signal.SIGKILL)

inventory.record, indexing._MOST_A_COMMIT = record, 2
Home(Path(sys.argv[1]), Colours()).update()
"""


def test_a_killed_update_loses_only_its_last_seconds(home, index):
  for number in range(5):
    draw(home / f"photos/new{number}.jpg", 10 + number)
  killed = subprocess.run([sys.executable, "-c", KILLED, home.path], cwd=Path(__file__).parents[2])
  assert killed.returncode == -signal.SIGKILL
  assert shown(index) == ["new0.jpg", "new1.jpg", *ALL]
  assert home.update()[:2] == (9, 3)
  home.update(index="fresh.index", preset="whole")
  assert vectors_by_name(index) == vectors_by_name(home.open("fresh.index"))


def vectors_by_name(index):
  snapshot = index.snapshot()
  return {
    (each.photo.id, name): records.tobytes()
    for each in snapshot.photographs(range(len(snapshot)))
    for name, records in snapshot.records_of(each.number).items()
  }


def test_whole_photographs_are_ready_first_and_boxes_can_be_added(boxed, monkeypatch):
  boxed.update(index="whole.index", preset="whole")
  index = boxed.open("whole.index")
  mark, before = index.mark("cat", digest_of(index, "0.png"), BOX, "right"), vectors_by_name(index)
  states, run = [], describing.run
  monkeypatch.setattr(
    describing, "run", lambda *given: (states.append(index.snapshot()), run(*given))[1]
  )
  draw(boxed / "photos/new.png", 9)
  assert boxed.update(index="whole.index", preset="default").described == 4
  assert states[-1].unfinished["boxes"] == 4
  assert states[-1].parts["meaning.whole"].counts.tolist() == [1] * 4
  assert (index.snapshot().unfinished, index.marks()) == ({}, [mark])
  assert before.items() < vectors_by_name(index).items()
  for number in (1, 2, 3):
    added, direct = (each.snapshot().records_of(number) for each in (index, boxed.open()))
    assert added.keys() == direct.keys()
    np.testing.assert_allclose(added["boxes"]["objectness"], direct["boxes"]["objectness"], 1e-3)


def test_a_column_is_replaced_and_no_mark_is_touched(home, index, marked):
  class Wider(Colours):
    def embed_images(self, pictures):
      return np.tile(super().embed_images(pictures), 2)

  (before,), example = index.snapshot().parts.values(), index.add_example("cat", picture(9))
  index.described([example])
  index = Collection.build(home / "photos", home / "my.index", encoder=Wider())
  (after,) = index.snapshot().parts.values()
  assert before.generation != after.generation
  assert (shown(index), index.marks()) == (ALL, [marked, example])
  assert len(list((home / "my.index/vectors").iterdir())) == 1
  (column,) = index.networks.columns
  assert [len(each[column.name]["values"]) for each in index.described(index.marks())] == [36, 36]


def test_what_is_no_index_is_refused_and_left_alone(home):
  with pytest.raises(InputError, match="is no index"):
    home.update(index="photos/trip0")
  (home / "photos/trip0/catalogue.sqlite").write_bytes(b"a librarian's")
  with pytest.raises(InputError, match="another program's"):
    home.update(index="photos/trip0")
  assert len(list((home / "photos/trip0").iterdir())) == 3
  with pytest.raises(InputError, match="no index at"):
    home.open("absent")
