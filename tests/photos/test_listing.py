"""Every file under a folder of photographs is listed, or accounted for."""

import contextlib
import os
import sqlite3
import sys

import pytest

from comparative_sim.photos import files, images
from tests.annotations.documents import picture, xmp
from tests.annotations.writers import save


def listed(folder):
  return [each.name for each in files.photographs(folder).photographs]


def test_odd_names_hide_no_photograph(tmp_path):
  folders = ["#1#", ".2024", "old~", "~$site", "catalogued", "configured"]
  names = [".owl.jpg", *(f"{folder}/a.jpg" for folder in folders)]
  others = ["catalogued/catalogue.sqlite", "configured/config.json", "configured/checkpoint/x"]
  for name in names + others:
    save(tmp_path / name, "")
  assert sorted(listed(tmp_path)) == sorted(names)


def test_every_file_is_accounted_for_once(tmp_path):
  clutter = ["@eaDir/a.jpg", ".Trash-1000/files/a.jpg", "b/._a.jpg", "index/a.jpg"]
  others = [".DS_Store", "b/Thumbs.db", "b/ranking.csv", "b/hits.json", "b/a.mov~", "README"]
  for name in ["a.jpg", "b/a.JPG", *clutter, *others]:
    save(tmp_path / name, "")
  with contextlib.closing(sqlite3.connect(tmp_path / "index/catalogue.sqlite")) as database:
    database.execute(f"PRAGMA application_id = {int.from_bytes(b'CSIM')}")
  (tmp_path / "b/up").symlink_to(tmp_path)
  os.mkfifo(tmp_path / "pipe.jpg")
  listing = files.photographs(tmp_path)
  assert listed(tmp_path) == ["a.jpg", "b/a.JPG"]
  assert listing.passed_over.total() == len(others)
  assert listing.left_out == {
    ".Trash-1000": "a recycle bin",
    "@eaDir": "a folder of thumbnails or previews",
    "b/._a.jpg": "a file of macOS's notes on another file",
    "b/up": "a link to a folder that it lies in",
    "index": "an index of comparative-sim",
    "pipe.jpg": "not an ordinary file",
  }
  assert listed(tmp_path / "@eaDir") == ["a.jpg"]


def test_our_own_pictures_are_left_out_and_the_users_among_them_are_not(tmp_path):
  for name in ("out/images/train/a.jpg", "out/images/train/mine.jpg", "images/train/a.jpg"):
    save(tmp_path / name, "")
  written = {"format_version": 1, "files": {"images/train/a.jpg": "0"}}
  save(tmp_path / "out/.comparative-sim.json", written)
  assert listed(tmp_path) == ["images/train/a.jpg", "out/images/train/mine.jpg"]
  reasons = files.photographs(tmp_path).left_out
  assert reasons == {"out/images/train/a.jpg": "a picture that comparative-sim wrote"}
  assert len(listed(tmp_path / "out")) == 2  # The user asks for this very folder.
  assert len(files.Tree(tmp_path).pictures) == 3  # An export is a data set.
  save(tmp_path / "out/.comparative-sim.json", "{")
  assert len(listed(tmp_path)) == 3


def test_a_raw_file_is_paired_with_the_jpeg_of_its_name_and_folder(tmp_path):
  names = ["Shot.DNG", "a/lone.nef", "b/lone.jpg", "shot.jpg", "shot.tif"]
  for name in names:
    save(tmp_path / name, "")
  assert listed(tmp_path) == names
  assert files.photographs(tmp_path).twins == {"Shot.DNG": "shot.jpg"}


def test_a_sidecar_that_comes_changes_or_goes_shows_in_the_listing(tmp_path):
  picture(tmp_path / "a.jpg")
  seen = files.photographs(tmp_path).photographs
  for orientation in (6, 8):
    os.utime(save(tmp_path / "a.jpg.xmp", xmp(orientation)), (orientation, orientation))
    seen += files.photographs(tmp_path).photographs
  (tmp_path / "a.jpg.xmp").unlink()
  assert len(set(seen)) == 3 and files.photographs(tmp_path).photographs == seen[:1]


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems refuse such names.")
def test_a_latin_1_name_is_listed_and_opens(tmp_path, read):
  name = os.fsdecode("éléphant.png".encode("latin-1"))
  picture(tmp_path / name)
  assert listed(tmp_path) == [name]
  assert images.decode(tmp_path / name, (9, 9)).size == (40, 30)
  assert read().photos[0].id.isprintable()


def test_a_date_of_1601_can_be_stored(tmp_path, monkeypatch):
  class Entry:
    """A file on a Windows drive. Other file systems cannot hold its date."""

    name = "a.jpg"
    is_symlink = is_dir = staticmethod(lambda: False)

    def stat(self):
      times = dict.fromkeys(["st_mtime_ns", "st_ctime_ns"], -11_644_473_600 * 10**9)
      return os.stat_result((0o100644, 0, 0, 1, 0, 0, 5, 0, 0, 0), times)

  with monkeypatch.context() as patch:
    patch.setattr(os, "scandir", lambda folder: [Entry()])
    (found,) = files.photographs(tmp_path).photographs
  with contextlib.closing(sqlite3.connect(":memory:")) as database:
    assert database.execute("SELECT ?, ?, ?, ?, ?", found).fetchone() == found
