"""What each format says, read back by hand and by our own readers."""

import csv
import datetime
import json

import numpy as np
import pytest
import yaml
from PIL import Image

from comparative_sim.annotations import reading
from comparative_sim.errors import InputError
from comparative_sim.export import Prediction
from tests.export.world import BOX, FRAME, ODD_NAME, OTHER_BOX, files, in_coco

CONFIRMED = [
  ("2024/trip/a.jpg", "serval", BOX),
  ("2024/trip/a.jpg", ODD_NAME, FRAME),
  ("a.jpg", "serval", (119, 80, 1, 10)),
  ("a.png", "no", (3, 4, 5, 6)),
  ("turned é.jpg", "serval", OTHER_BOX),
]


@pytest.fixture
def marked(world):
  for name in dict.fromkeys(name for name, _, _ in CONFIRMED):
    marks = [(category, box) for image, category, box in CONFIRMED if image == name]
    world.add(name, *marks, orientation=6 if "turned" in name else 1)
  world.mark("serval", world.add("other.jpg"), BOX, is_right=False)
  return world


def rows(path):
  return list(csv.reader(path.read_text("utf-8-sig").splitlines()))


def subsets(out):
  return {image: subset for _, subset, image, *_ in rows(out / "originals.csv")[1:]}


def labels(out):
  """Returns the class numbers on each original."""
  return {
    image: [
      int(line.split()[0])
      for line in (out / picture.replace("images", "labels", 1))
      .with_suffix(".txt")
      .read_text()
      .splitlines()
    ]
    for picture, _, image, *_ in rows(out / "originals.csv")[1:]
  }


def test_coco_names_the_originals(marked, out):
  done = marked.export("coco", out)
  assert in_coco(done.path) == CONFIRMED
  assert done[:5] == (out / "annotations.json", 5, 4, ("serval", ODD_NAME, "no"), ())


def test_a_name_stays_text_in_a_spreadsheet(world, out):
  world.add("=a.jpg", (ODD_NAME, BOX), camera="@home")
  predicted = [Prediction(ODD_NAME, world.add("b.jpg"), BOX, 0.9, "yes")]
  assert rows(world.export("csv", out).path) == [
    ["image", "name", "x", "y", "width", "height"],
    ["'=a.jpg", f"'{ODD_NAME}", "10", "20", "30", "41"],
  ]
  world.export("yolo", out, predicted=predicted, keep_metadata=True)
  assert rows(out / "originals.csv")[1][2::3] == ["'=a.jpg", "'@home"]
  assert rows(out / "predictions.csv")[1][2] == f"'{ODD_NAME}"


@pytest.mark.parametrize(
  ("format", "file", "on_originals"),
  [
    *(("coco", file, True) for file in ("", "annotations.json")),
    *(("yolo", file, False) for file in ("", "data.yaml")),
    *(("coco", "", False), ("csv", "", True), ("megadetector", "", True)),
  ],
)
def test_our_own_reader_gets_each_box_once(format, file, on_originals, marked, out):
  marked.export(format, out)
  dataset = reading.read(reading.DataSpec(out / file, images=marked.root if on_originals else None))
  originals = {each.path: each.name for each in marked.photographs.values()}
  if not on_originals:
    originals = {out / picture: image for picture, _, image, *_ in rows(out / "originals.csv")}
  found = [(originals[photo.path], each.name, each.box) for photo, each in dataset.regions()]
  assert (sorted(found), dataset.skipped) == (sorted(CONFIRMED), ())


def test_bare_pictures_are_copied_byte_for_byte_and_others_lose_their_turn(marked, out):
  marked.export("yolo", out)
  for picture, _, image, *_ in rows(out / "originals.csv")[1:]:
    is_copy = (out / picture).read_bytes() == (marked.root / image).read_bytes()
    assert is_copy == ("turned" not in image)
    with Image.open(out / picture) as opened:
      assert (opened.size, dict(opened.getexif())) == (FRAME[2:], {})


def test_a_category_keeps_its_number_whatever_else_is_exported(marked, out):
  del marked.class_numbers[ODD_NAME]
  marked.take_back(1)
  names = yaml.safe_load(marked.export("yolo", out, categories=["no"]).path.read_bytes())["names"]
  assert (names, labels(out)) == ({0: "unused 0", 1: "unused 1", 2: "no"}, {"a.png": [2]})
  document = json.loads(marked.export("coco", out, categories=["no"]).path.read_bytes())
  assert [(each["id"], each["name"]) for each in document["categories"]] == [(3, "no")]


def test_a_background_is_a_whole_frame_that_was_wrong_for_every_category(world, out, tmp_path):
  world.add("both.jpg", ("serval", BOX), ("no", OTHER_BOX))
  for name, box, categories in [
    ("one box.jpg", BOX, ["serval", "no"]),
    ("one category.jpg", FRAME, ["serval"]),
    ("empty.jpg", FRAME, ["serval", "no"]),
  ]:
    number = world.add(name)
    for category in categories:
      world.mark(category, number, box, is_right=False)
  world.export("yolo", out)
  assert labels(out) == {"both.jpg": [0, 2], "empty.jpg": []}
  world.export("yolo", tmp_path / "one", categories=["serval"])
  assert labels(tmp_path / "one") == {"both.jpg": [0], "one category.jpg": [], "empty.jpg": []}


def test_an_answer_gives_a_background_or_an_unfinished_picture_and_never_a_box(world, out):
  world.answer(world.add("done.jpg", ("serval", BOX)), "serval")
  world.answer(world.add("half.jpg", ("serval", BOX)), "serval", "no")
  world.answer(world.add("named.jpg"), "serval")
  world.answer(world.add("other.jpg"), "no")
  world.answer(world.add("empty.jpg"))
  wrong = [Prediction("serval", 5, BOX, 0.9, "yes")]
  done = world.export("yolo", out, predicted=wrong, likely=wrong)
  assert labels(out) == {"done.jpg": [0], "half.jpg": [0], "empty.jpg": []}
  assert [name for name, to in subsets(out).items() if to not in ("train", "val")] == ["half.jpg"]
  assert "an answer confirms no box: 2 photographs" in done.notes[0]
  assert [row[0] for row in rows(world.export("csv", out).path)[1:]] == ["done.jpg", "half.jpg"]


def test_a_photograph_with_a_likely_object_that_nobody_judged_does_not_train(world, out):
  half, done, denied, doubtful = (world.add(f"{n}.jpg", ("serval", BOX)) for n in "abcd")
  world.mark("serval", denied, OTHER_BOX, is_right=False)
  likely = [
    *(Prediction("serval", number, OTHER_BOX, 0.9, "yes") for number in (half, denied)),
    Prediction("serval", done, (12, 22, 30, 41), 0.9, "yes"),
    Prediction("no", done, OTHER_BOX, 0.9, "yes"),  # It is not a class of this export.
    Prediction("serval", doubtful, OTHER_BOX, 0.3, "unsure"),
  ]
  assert world.export("yolo", out, likely=likely).predicted == 0
  assert [name for name, to in subsets(out).items() if to not in ("train", "val")] == ["a.jpg"]
  assert (subsets(out)["a.jpg"], labels(out)["a.jpg"]) == ("unfinished", [0])


@pytest.fixture
def predicted(world):
  """Of two events, one validates. Each has a confirmed frame, and one that the model found."""
  time = datetime.datetime(2024, 5, 6, 7, 8, 9)
  world.add("a.jpg", ("serval", BOX), time=time, camera="North")
  world.add("b.jpg", ("serval", BOX))
  world.add("c.jpg", event=1), world.add("d.jpg", event=2), world.add("e.jpg"), world.add("f.jpg")
  world.mark("serval", world.add("g.jpg"), BOX, is_right=False)
  return [
    Prediction("serval", 1, None, 0.2, "no"),
    Prediction("serval", 2, BOX, 0.9, "yes"),
    Prediction("serval", 3, np.array(BOX), np.float32(1), "yes"),
    Prediction("serval", 4, None, 0.75, "yes"),
    Prediction("serval", 5, BOX, 0.4, "unsure"),
    Prediction("serval", 6, BOX, 0.01, "no"),
    Prediction("serval", 7, BOX, 0.9, "yes"),
  ]


def test_predictions_in_a_table(world, predicted, out):
  done = world.export("csv", out, predicted=predicted, keep_metadata=True)
  assert (done.boxes, done.predicted, done.photographs) == (2, 3, 5)
  assert [[row[0], *row[4:]] for row in rows(done.path)] == [
    ["image", "width", "height", "probability", "decision", "source", "time", "camera"],
    ["a.jpg", "30", "41", "1.0", "yes", "mark", "2024-05-06 07:08:09", "North"],
    ["b.jpg", "30", "41", "1.0", "yes", "mark", "", ""],
    ["c.jpg", "30", "41", "1.0", "yes", "model", "", ""],
    ["d.jpg", "120", "90", "0.75", "yes", "model", "", ""],
    ["e.jpg", "30", "41", "0.4", "unsure", "model", "", ""],
  ]


def test_predictions_for_timelapse_never_have_the_confidence_of_a_mark(world, predicted, out):
  document = json.loads(world.export("megadetector", out, predicted=predicted).path.read_bytes())
  found = {each["file"]: [box["conf"] for box in each["detections"]] for each in document["images"]}
  # The others may well hold something, and listing them would erase Timelapse's boxes.
  assert found == {"a.jpg": [1], "b.jpg": [1], "c.jpg": [0.99], "d.jpg": [0.75]}
  box = document["images"][0]["detections"][0]["bbox"]
  np.testing.assert_allclose(box, [10 / 120, 20 / 90, 30 / 120, 41 / 90], atol=1e-6)


def test_predictions_in_coco_have_a_score(world, predicted, out):
  entries = json.loads(world.export("coco", out, predicted=predicted).path.read_bytes())
  found = [(each["image_id"], each["source"], each.get("score")) for each in entries["annotations"]]
  assert found == [(1, "mark", None), (2, "mark", None), (3, "model", 1), (4, "model", 0.75)]


@pytest.mark.parametrize("format", ["coco", "yolo"])
def test_predictions_neither_train_nor_validate_nor_leak(format, world, predicted, out):
  mixed = world.add("h.jpg", ("serval", BOX))
  world.export(
    format, out, predicted=[*predicted, Prediction("serval", mixed, OTHER_BOX, 1, "yes")]
  )
  found = subsets(out)
  assert {(found["a.jpg"], found["c.jpg"]), (found["b.jpg"], found["d.jpg"])} == {
    ("train", "predicted"),
    ("val", "predicted_val"),
  }
  assert (found["h.jpg"], len(found)) == ("predicted", 5)
  if format == "yolo":
    assert rows(out / "predictions.csv")[-1] == ["images/predicted/h_8.jpg", "2", "serval", "1.0"]
  assert len(list(reading.read(reading.DataSpec(out)).regions())) == 2


def test_the_same_marks_give_the_same_files(marked, out, tmp_path):
  for format in ("coco", "yolo", "csv", "megadetector"):
    marked.export(format, out)
  for format in ("megadetector", "csv", "yolo", "coco"):
    marked.export(format, tmp_path / "again")
  assert files(out) == files(tmp_path / "again")


def test_with_nothing_to_export_nothing_is_written(marked, out):
  with pytest.raises(InputError, match="No box among the chosen photographs"):
    marked.export("yolo", out, photographs={5})
  marked.root.rename(marked.root.with_name("unplugged"))
  with pytest.raises(InputError, match=r"gone or has changed, such as 2024/trip/a\.jpg"):
    marked.export("coco", out)
  assert not out.exists()
