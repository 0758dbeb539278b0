"""Each format is read back by another's reader, or by hand, and by our own."""

import csv
import dataclasses
import json

import numpy as np
import pytest
import yaml
from PIL import Image
from pycocotools.coco import COCO

from comparative_sim.data import reading
from comparative_sim.data.regions import Photo
from comparative_sim.errors import InputError
from comparative_sim.index import marks
from comparative_sim.search import export, hits
from comparative_sim.search.hits import Hit, Ranking

CONFIRMED = [
  ("2024/trip/a.jpg", "serval", (10, 20, 30, 41)),
  ("2024/trip/a.jpg", "=1+1, 猫", (0, 0, 120, 90)),
  ("a.jpg", "serval", (119, 80, 1, 10)),
  ("a.png", "no", (3, 4, 5, 6)),
  ("turned é.jpg", "serval", (50, 100, 40, 20)),
]


@pytest.fixture
def root(tmp_path):
  for number, name in enumerate({name for name, _, _ in CONFIRMED} | {"other.jpg"}):
    (tmp_path / "photos" / name).parent.mkdir(parents=True, exist_ok=True)
    exif = Image.Exif()
    exif[0x0112] = 6 if name.startswith("turned") else 1
    Image.new("RGB", (120, 90), (40 * number, 0, 0)).save(tmp_path / "photos" / name, exif=exif)
  return tmp_path / "photos"


@pytest.fixture
def marked(root):
  def mark(name, category, box, verdict="right"):
    return marks.Mark(category, name, root / name, box, verdict, digest=marks.digest(root / name))

  others = [mark("other.jpg", "lynx", (1, 1, 5, 5), verdict) for verdict in ("wrong", "similar")]
  dropped = marks.Mark("serval", "", None, (0, 0, 9, 9), "right")
  return [*others, dropped, *(mark(*each) for each in CONFIRMED)]


def in_coco(path):
  coco = COCO(path)
  for entry in coco.anns.values():
    image, (_, _, width, height) = coco.imgs[entry["image_id"]], entry["bbox"]
    assert (entry["segmentation"], entry["area"]) == ([], width * height)
    yield image["file_name"], coco.cats[entry["category_id"]]["name"], tuple(entry["bbox"])


def test_pycocotools_reads_the_coco_file(marked, root, tmp_path):
  done = export.write("coco", tmp_path / "out", marked, root)
  assert list(in_coco(done.path)) == CONFIRMED
  assert done[1:] == (5, 4, ("serval", "=1+1, 猫", "no"), ())


def test_yolo_labels_lie_where_ultralytics_looks(marked, root, tmp_path):
  export.write("yolo", tmp_path / "out", marked, root)
  settings = yaml.safe_load((tmp_path / "out/data.yaml").read_bytes())
  assert settings["names"] == {0: "serval", 1: "=1+1, 猫", 2: "no"}
  pictures = [p for p in (tmp_path / "out" / settings["train"]).rglob("*") if p.is_file()]
  labels = {
    tmp_path / "out/labels" / path.relative_to(tmp_path / "out/images").with_suffix(".txt")
    for path in pictures
  }
  assert sorted(len(path.read_text().splitlines()) for path in labels) == [1, 1, 1, 2]
  turned = np.loadtxt(tmp_path / "out/labels/turned é.txt")
  np.testing.assert_allclose(turned, [0, 70 / 90, 110 / 120, 40 / 90, 20 / 120], atol=1e-6)


def test_a_name_stays_text_in_a_spreadsheet(marked, root, tmp_path):
  path = export.write("csv", tmp_path / "out", marked, root).path
  rows = list(csv.reader(path.read_text("utf-8-sig").splitlines()))
  assert rows[2] == ["2024/trip/a.jpg", "'=1+1, 猫", "0", "0", "120", "90"]


@pytest.mark.parametrize("format", ["coco", "yolo", "csv"])
def test_our_own_reader_gets_the_same_boxes_on_the_same_pictures(format, marked, root, tmp_path):
  export.write(format, tmp_path / "out", marked, root)
  dataset = reading.read(
    reading.DataSpec(tmp_path / "out", images=None if format == "yolo" else root)
  )
  found = {(marks.digest(photo.path), each.name, each.box) for photo, each in dataset.regions()}
  assert found == {(marks.digest(root / name), *rest) for name, *rest in CONFIRMED}


def test_a_box_on_a_photograph_that_is_gone_or_changed_is_left_out(marked, root, tmp_path):
  export.write("yolo", tmp_path / "out", marked, root)
  (root / "a.png").unlink()
  (root / "other.jpg").replace(root / "2024/trip/a.jpg")
  done = export.write("yolo", tmp_path / "out", marked, root)
  assert [mark.image for mark in done.lost] == ["2024/trip/a.jpg", "2024/trip/a.jpg", "a.png"]
  labels = sorted(path.name for path in (tmp_path / "out/labels").rglob("*.txt"))
  assert labels == ["a.txt", "turned é.txt"]


def test_refusals_write_nothing(marked, root, tmp_path):
  (tmp_path / "mine").mkdir()
  (tmp_path / "mine/annotations.json").write_text("{}")
  gone = [dataclasses.replace(mark, path=None) for mark in marked]
  for arguments, message in [
    (("voc", tmp_path / "out", marked), "coco, yolo, csv"),
    (("coco", tmp_path / "out", marked[:3]), "nothing to export"),
    (("coco", tmp_path / "out", gone), "gone or has changed"),
    (("coco", tmp_path / "mine", marked), "something else"),
  ]:
    with pytest.raises(InputError, match=message):
      export.write(*arguments, root)
  assert not (tmp_path / "out").exists()
  assert (tmp_path / "mine/annotations.json").read_text() == "{}"


def test_the_files_of_a_search(tmp_path):
  photo = Photo("a.jpg", tmp_path / "2024/trip/a.jpg", 120, 90)
  found = [
    Hit(photo, (10, 20, 30, 41), np.float32(0.5), None, ("its name",)),
    Hit(photo, (0, 0, 9, 9), 0.25),
  ]
  rankings = [Ranking("serval", (), found), Ranking("lynx", (), found[1:])]
  hits.write_coco(tmp_path / "hits.json", rankings, tmp_path)
  assert next(in_coco(tmp_path / "hits.json")) == CONFIRMED[0]
  entry = json.loads((tmp_path / "hits.json").read_text())["annotations"][0]
  assert (entry["score"], entry["reasons"]) == (0.5, ["its name"])
  hits.write_photos(tmp_path / "photos.csv", rankings)
  lines = (tmp_path / "photos.csv").read_text().splitlines()
  assert lines == ["image,category,score", "a.jpg,serval,0.5", "a.jpg,lynx,0.25"]
