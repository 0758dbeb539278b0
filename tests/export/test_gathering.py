"""Exports of a real index."""

import csv
import json
import os
import shlex
import shutil

import pytest
import yaml
from PIL import Image

from comparative_sim.cli import main
from comparative_sim.errors import InputError
from comparative_sim.index import marks
from comparative_sim.index.filters import Filter
from comparative_sim.index_api import Index
from tests.export.world import BOX, OTHER_BOX, files, in_coco, scene

TIMES = {"a.jpg": "08:00:00", "b.jpg": "08:00:02", "c.jpg": "20:00:00", "site/d.jpg": None}
CONFIRMED = [*((name, "serval", BOX) for name in list(TIMES)[:3]), ("site/d.jpg", "lynx", BOX)]


@pytest.fixture
def root(tmp_path):
  (tmp_path / "photos/site").mkdir(parents=True)
  for seed, (name, time) in enumerate(TIMES.items()):
    exif = Image.Exif()
    if time:
      exif[0x0110], exif.get_ifd(0x8769)[0x9003] = "Trap", f"2024:05:06 {time}"
    scene(9 * seed).save(tmp_path / "photos" / name, exif=exif)
  return tmp_path / "photos"


@pytest.fixture
def index(root):
  index = Index.build(root, root.with_name("index"), preset="windows")
  for name, category, box in CONFIRMED:
    index.mark(category, marks.digest(root / name), box, "right")
  index.mark("serval", marks.digest(root / "site/d.jpg"), OTHER_BOX, "similar")
  index.add_example("serval", scene(70), BOX, "right")
  return index


def originals(out):
  rows = csv.DictReader((out / "originals.csv").read_text().splitlines())
  return {row["image"]: row for row in rows}


def test_a_burst_lies_on_one_side(index, out):
  done = index.export("coco", out)
  assert (in_coco(done.path), done.lost) == (CONFIRMED, ())
  a, b, c, _ = originals(out).values()
  assert a["subset"] == b["subset"] != c["subset"]
  assert (a["event"], a["time"], a["camera"]) == (b["event"], "2024-05-06 08:00:00", "Trap")


def test_categories_and_filters(index, out):
  done = index.export("coco", out / "1", ["SERVAL"], where=Filter(after="2024-05-06 12:00"))
  assert (in_coco(done.path), done.undated) == (CONFIRMED[2:3], 1)
  done = index.export("coco", out / "2", where=Filter(folder="site"))
  assert in_coco(done.path) == CONFIRMED[3:]


def test_class_numbers_outlast_the_marks_and_a_new_name(index, out):
  for mark in index.marks("serval"):
    index.unmark(mark.id)
  index.rename("lynx", "caracal")
  settings = yaml.safe_load(index.export("yolo", out).path.read_bytes())
  assert settings["names"] == {0: "serval", 1: "caracal"}
  assert [text[:2] for text in files(out / "labels").values()] == [b"1 "]


def test_an_export_within_the_indexed_folder_outlasts_its_originals(index, root):
  index.export("yolo", out := root / "labelled")
  before = sorted(files(out / "images").values())
  (root / "a.jpg").unlink()
  (root / "c.jpg").rename(root / "site/c.jpg")
  index = Index.build(root, index.path)
  assert len(index) == 3
  done = index.export("yolo", out, ["serval"])
  assert (done.boxes, done.kept, sorted(files(out / "images").values())) == (4, (), before)
  assert "site/c.jpg" in originals(out)
  [lost] = index.export("csv", out).lost
  assert "a.jpg" in lost.image


def test_another_file_of_the_same_picture_stands_in_for_a_deleted_one(index, root, out):
  (root / "tagged.jpg").write_bytes((root / "a.jpg").read_bytes() + b"a keyword")
  index = Index.build(root, index.path)
  (root / "a.jpg").unlink()
  assert in_coco(index.export("coco", out).path)[-1] == ("tagged.jpg", "serval", BOX)


def test_marks_go_whole_to_another_index_and_a_part_does_not_replace_them(index, root, out):
  path = index.export("marks", out).path
  whole = path.read_bytes()
  (elsewhere := shutil.copytree(root, root.with_name("elsewhere")) / "a.jpg").unlink()
  other = Index.build(elsewhere.parent, root.with_name("other"), preset="windows")
  other.import_marks(path)
  said = [
    sorted((m.category, m.digest, m.box, m.verdict) for m in i.marks()) for i in (index, other)
  ]
  assert said[0] == said[1]
  done = other.export("coco", out)
  assert (in_coco(done.path), len(done.lost)) == (CONFIRMED[1:], 1)

  index.unmark(index.marks("serval")[0].id)
  assert index.export("marks", out).kept == ()
  assert path.read_bytes() != whole
  whole = path.read_bytes()
  [kept] = index.export("marks", out, ["lynx"]).kept
  assert kept.read_bytes() == whole
  assert {each["category"] for each in json.loads(path.read_bytes())["marks"]} == {"lynx"}


def test_the_marks_of_another_index_on_the_same_photographs_are_kept(index, root, out):
  other = Index(shutil.copytree(index.path, root.with_name("other")))
  other.change(other.marks()[0].id, verdict="wrong")
  theirs = other.export("marks", out).path.read_bytes()
  index.change(index.marks()[0].id, verdict="similar")
  [kept] = index.export("marks", out).kept
  assert kept.read_bytes() == theirs
  assert os.fsencode(root.parent) not in theirs


def test_a_mark_on_a_photograph_with_a_person_is_written_without_its_crop(index, root, out):
  index.confirm(marks.digest(root / "c.jpg"), "walker", True)
  for keep_people in (False, True):
    done = index.export("marks", out, keep_people=keep_people)
    bare = [
      each["image"] for each in json.loads(done.path.read_bytes())["marks"] if "crop" not in each
    ]
    assert (bare, done.people, done.answers) == (["c.jpg"] * (not keep_people), not keep_people, 1)


def test_refusals_write_nothing(index, out):
  for format, how, message in [
    ("voc", {}, "coco, yolo, csv, megadetector"),
    ("coco", {"categories": ["servl"]}, "serval"),
    ("coco", {"categories": ["lynx"], "where": Filter(camera="Trap")}, "nothing to export"),
    ("marks", {"where": Filter(folder="site")}, "neither a filter"),
    ("marks", {"predicted": True}, "nor predictions"),
    ("records", {"interval": float("nan")}, "number of minutes"),
    ("coco", {"interval": 60}, "no effect on coco"),
  ]:
    with pytest.raises(InputError, match=message):
      index.export(format, out, **how)
  assert not out.exists()


def test_the_command_says_what_it_wrote_and_what_is_amiss(index, root, out, capsys):
  def export(*flags, out=out):
    assert main.execute(["export", f"--index={index.path}", f"--out={out}", *flags]) == 0
    return capsys.readouterr().out

  said = export("--format=YOLO", "--before=2024-05-06 12:00")
  assert "2 annotations of 1 category, on 2 photographs" in said
  assert "1 photograph with no time" in said
  assert "2 in train, 0 in val.\nThere are too few photographs" in said
  said = export("--format=yolo", "--category=lynx")
  assert "3 annotations of 2 categories" in said
  assert "already held" in said
  said = export()
  assert "in train, 1 in val" in said
  assert "That is too few" in said
  assert "no box to validate on: lynx." in said
  assert main.execute(shlex.split(said.partition("To check them: comparative-sim")[2])) == 0
  assert "No pictures were copied" in export(out=root)
  assert "6 marks of 2 categories" in export("--format=marks")
  (root / "c.jpg").unlink()
  assert "gone or has changed: 1. The first is on c.jpg" in export("--format=megadetector")
