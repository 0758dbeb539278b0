"""Each format is read by the programs that it is for, which must see the marked pixels in each box.

COMPARATIVE_SIM_LOADERS names the Python that has the extra `loaders`, if this one does not.
"""

import csv
import zipfile

import cv2
import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO

from comparative_sim import export as exports
from tests.export import load
from tests.export.world import BOX, FRAME, ODD_NAME, SIZE, World, loaded, save_with_sidecar


def save_deep(picture, path):
  cv2.imwrite(str(path), np.asarray(picture)[..., ::-1].astype(np.uint16) * 257)


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
  """Files and names that loaders skip, turn or confuse, and a gap in the class numbers."""
  world = World(tmp_path_factory.mktemp("photos"))
  world.class_numbers = {"serval": 0, "unmarked": 1, ODD_NAME: 3, "no": 4}
  serval = ("serval", BOX)
  for name in ("a.jpg", "a.png", "A.JPG", "site/images/a.jpg", ".2024/猫 #1.jfif", "b.gif"):
    world.add(name, serval)
  for name in ("turned.jpg", "turned.png", "turned.tif", "turned.webp"):
    world.add(name, (ODD_NAME, BOX), orientation=6)
  world.add("deep.png", ("no", BOX), save=save_deep)
  world.add("sidecar.jpg", serval, save=save_with_sidecar)
  world.add("png.jpg", serval, save=lambda picture, path: picture.save(path, "PNG"))
  world.add("cmyk.jpg", serval, save=lambda picture, path: picture.convert("CMYK").save(path))
  empty = world.add("empty.jpg")
  for category in world.class_numbers:
    world.mark(category, empty, FRAME, is_right=False)
  return world


def check(found, world, folder):
  rows = csv.DictReader((folder / "originals.csv").read_text("utf-8-sig").splitlines())
  originals = {row["picture"]: row["image"] for row in rows}
  boxes = {originals[f"images/{subset}/{name}"]: boxes for subset, name, boxes in found}
  assert {subset for subset, _, _ in found} == {"train", "val"}
  assert len(found) == len(boxes) == len(world.photographs)
  for photograph in world.photographs.values():
    marks = (each for each in world.judgements if each.photograph == photograph.number)
    red = pytest.approx(1, abs=0.1)
    expected = [[each.category, *each.box, red] for each in marks if each.is_right]
    assert boxes[photograph.name] == expected, photograph.name


@pytest.mark.parametrize(
  "loader",
  ["ultralytics_yolo", "supervision_yolo", "supervision_coco", "datumaro_coco", "datumaro_yolo"],
)
def test_a_loader_finds_every_box_on_the_marked_pixels_of_the_zip(loader, awkward, out, tmp_path):
  awkward.export(loader.partition("_")[2], out)
  with zipfile.ZipFile(exports.archive(out, tmp_path / "export.zip")) as zipped:
    zipped.extractall(tmp_path / "unzipped")
  check(loaded(loader, tmp_path / "unzipped"), awkward, tmp_path / "unzipped")


def test_so_does_pycocotools_with_a_decoder_that_ignores_exif(awkward, out):
  awkward.export("coco", out)
  found = []
  for subset in ("train", "val"):
    coco = COCO(out / f"annotations/instances_{subset}.json")
    for number, image in coco.imgs.items():
      with Image.open(out / "images" / subset / image["file_name"]) as picture:
        assert picture.size == (image["width"], image["height"]) == SIZE
        rgb = np.asarray(picture)
      boxes = []
      for entry in coco.loadAnns(coco.getAnnIds(number)):
        x, y, width, height = entry["bbox"]
        assert (entry["segmentation"], entry["area"]) == ([], width * height)
        boxes.append([coco.cats[entry["category_id"]]["name"], x, y, x + width, y + height])
      found.append(load.seen(subset, image["file_name"], rgb, boxes))
  check(found, awkward, out)
