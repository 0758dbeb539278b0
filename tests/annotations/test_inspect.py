"""What `inspect` prints and writes."""

import json
import re

import numpy as np
import pytest

from comparative_sim.annotations import splits
from comparative_sim.cli import inspect
from tests.annotations.documents import coco, labelme, picture, shape
from tests.annotations.writers import save


@pytest.fixture
def dataset(tmp_path, read):
  corner = [[0, 0], [4, 0], [4, 2], [2, 2], [2, 4], [0, 4]]
  picture(tmp_path / "train/a.jpg")
  save(tmp_path / "train/a.json", labelme(shape(), shape("polygon", corner), shape("line")))
  save(tmp_path / "test/b.json", labelme(shape(label="cats"), image="b.jpg"))
  return read(need_images=False)


def test_the_json_has_every_count(dataset):
  assert json.loads(json.dumps(inspect.facts_of(dataset))) == {
    "format": "labelme_json",
    "images": 2,
    "regions": 3,
    "images_not_found": 1,
    "missing_by_folder": {"": ["b.jpg"]},
    "test_copies": {},
    "split": {"train": {"images": 1, "regions": 2}, "test": {"images": 1, "regions": 1}},
    "names": {"cat": 2, "cats": 1},
    "suspects": [{"name": "cats", "other": "cat", "kind": "plural"}],
    "skipped": [
      {"item": "train/a.json, shape 3", "reason": "points and lines cover no area", "count": 1}
    ],
  }


def test_the_text_shows_the_split_the_tail_and_every_doubt(dataset):
  text = inspect.as_text(dataset)
  assert "3 (2 train, 1 test)" in text and "1 image not found" in text
  assert re.search(r"^1 +1 +1\n2 to 5 +1 +2$", text, re.MULTILINE)
  assert "'cats' (1) and 'cat' (2): plural?" in text
  assert "train/a.json, shape 3: points and lines" in text


def test_the_table_of_regions_gives_the_area_of_each_mask(dataset, tmp_path):
  inspect.write_regions(dataset, tmp_path / "regions.csv")
  assert (tmp_path / "regions.csv").read_text().splitlines() == [
    "image,name,x,y,width,height,area",
    "a.jpg,cat,2,3,10,6,60",
    "a.jpg,cat,0,0,4,4,12",
    "b.jpg,cats,2,3,10,6,60",
  ]


def test_a_feature_file_has_no_boxes_and_cannot_steer_the_terminal(tmp_path, read):
  np.savez(tmp_path / "a.npz", features=np.ones((1, 5)), names=["\x1b[2J"], images=["a"])
  text = inspect.as_text(data := read())
  assert "Features  5" in text and "\x1b" not in text
  inspect.write_regions(data, tmp_path / "regions.csv")
  assert (tmp_path / "regions.csv").read_text().endswith("a,\x1b[2J,,,,,\n")


@pytest.mark.parametrize("stated", ["shots/b.jpg", "b.jpg", "/home/kim/b.jpg"])
def test_missing_images_are_listed_with_the_folder_they_belong_in(tmp_path, read, stated):
  document = coco()
  document["images"].append({"id": 2, "file_name": stated, "width": 40, "height": 30})
  save(tmp_path / "all.json", document)
  picture(tmp_path / "shots/a.jpg")
  text = inspect.as_text(read(need_images=False))
  assert "1 image not found. Put it in shots, or name its folder with --images.\n  b.jpg" in text
  assert "Nothing was skipped" not in text
  assert "Put it in shots" in read(strict=False).skipped[0].reason


def test_identical_files_on_both_sides_of_a_split_are_named(tmp_path, read, caplog):
  pixels = np.zeros((30, 40), np.uint8)
  for name in ("train/cat/a.bmp", "train/dog/b.bmp", "test/cat/c.bmp"):
    picture(tmp_path / name, pixels)
  pixels[-1, 0] = 1  # The file's size and its end stay the same.
  picture(tmp_path / "test/dog/d.bmp", pixels)
  data = read()
  assert splits.copies(data) == {"test/cat/c.bmp": "train/cat/a.bmp"}
  assert "test/cat/c.bmp = train/cat/a.bmp" in inspect.as_text(data)
  splits.assign(data, 0.3, seed=0)
  assert "1 test image is byte for byte the same" in caplog.text
