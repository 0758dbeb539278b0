"""`add` and `rank`, and the loop between them."""

import itertools
import json
import shutil

import numpy as np
import pytest
from PIL import Image, ImageDraw
from pycocotools import mask
from pycocotools.coco import COCO

import comparative_sim as cs
from comparative_sim.features import sift, windows
from comparative_sim.index import marks

BOX = ("x", "y", "width", "height")


def places(rows):
  return [(row["image"], tuple(int(row[key]) for key in BOX)) for row in rows]


def iou(a, b):
  return mask.iou([list(a)], [list(b)], [0]).item()


@pytest.fixture
def search(cli, photo_run, demo, results, tmp_path):
  cli.add(workdir=photo_run, category="serval", like="leopard")

  def rank(**flags):
    defaults = {"data": demo.photos, "category": "Serval", "top": 12, "out": tmp_path / "found"}
    cli.rank(workdir=photo_run, **(defaults | flags))
    return results(tmp_path / "found").rows("ranking.csv")

  return rank


def test_windows_find_the_spotted_cats(cli, photo_job, demo, results, tmp_path):
  job = {flag: value for flag, value in photo_job.items() if ".settings." not in flag}
  run = tmp_path / "run"
  cli.run(workdir=run, unlabelled=demo.photos, **job)
  cli.add(workdir=run, category="serval", like="leopard")
  cli.rank(workdir=run, data=demo.photos, category="serval", top=12, out=tmp_path / "found")
  rows = results(tmp_path / "found").rows("ranking.csv")
  assert list(rows[0]) == ["rank", "image", *BOX, "score", "category"]
  assert [int(row["rank"]) for row in rows] == list(range(1, 13))
  assert (np.diff([float(row["score"]) for row in rows]) <= 0).all()
  truth = results(demo.photos.parent).rows("photos.csv")
  cats = places(row for row in truth if row["name"] in ("serval", "leopard"))
  found = places(rows)
  # Not all six: the demo's turtles are spotted too, and whether they come before the cats depends
  # on the codebook, which varies with the libraries' versions. A random window seldom fits a cat.
  assert sum(any(i == j and iou(a, b) > 0.3 for j, b in cats) for i, a in found[:6]) >= 3
  assert all(i != j or iou(a, b) <= 0.3 for (i, a), (j, b) in itertools.combinations(found, 2))
  coco = COCO(tmp_path / "found/hits.json")
  listed = [(coco.imgs[a["image_id"]]["file_name"], tuple(a["bbox"])) for a in coco.anns.values()]
  assert listed == found


def test_a_second_query_encodes_nothing(search, monkeypatch):
  first = search()
  monkeypatch.delattr(sift, "on_grid")
  assert search(top=5) == first[:5]
  assert len(search(category="tiger")) == 12


def test_marks_from_the_gallery_are_learned_and_left_out(cli, search, photo_run, visit, tmp_path):
  first = places(search())
  for file in (tmp_path / "found").iterdir():
    assert tmp_path.parent.name.encode() not in file.read_bytes(), file
  tab = visit(tmp_path / "found/gallery.html")
  for key in "ynny":
    tab.keyboard.press(key)
  with tab.expect_download() as download:
    tab.get_by_role("button", name="Save marks").click()
  download.value.save_as(tmp_path / "marks.json")
  for said in ("2 examples, 2 wrong hits", "learned before: 4"):  # The same marks count once.
    cli.add(workdir=photo_run, examples=tmp_path / "marks.json")
    assert said in cli.messages
    assert cs.load(photo_run).examples[-1] == 2
  second = places(search())
  assert not any(i == j and iou(a, b) > 0.3 for i, a in first[:4] for j, b in second)


def test_annotated_regions_are_ranked_as_they_are(search, demo, photo_run, results):
  rows = search(data=demo.data, category="lion", top=1000)
  assert len(rows) == results(photo_run).metrics()["test_regions"] + cs.load(photo_run).sample.total
  stored = results(photo_run).scores()
  tested = [float(row["score"]) for row in rows if row["image"].startswith("test")]
  column = stored["comparative"][:, list(stored["categories"]).index("lion")]
  np.testing.assert_allclose(tested, np.sort(column)[::-1], atol=1e-5)


def test_albums_are_not_classes_and_a_damaged_photo_is_skipped(cli, search, demo, tmp_path):
  for number, path in enumerate(sorted(demo.photos.iterdir())[:4]):
    (tmp_path / "albums" / f"202{number % 2}").mkdir(parents=True, exist_ok=True)
    copy = shutil.copy(path, tmp_path / "albums" / f"202{number % 2}")
  with open(copy, "r+b") as file:  # noqa: PTH123
    file.truncate(3000)
  rows = search(data=tmp_path / "albums")
  assert len(rows) == 9
  assert f"Skipped 2021/{path.name}" in cli.messages


def test_every_skipped_photo_is_counted_and_a_sidecar_is_no_annotation(
  cli, photo_run, demo, tmp_path
):
  (pool := tmp_path / "pool").mkdir()
  shutil.copy(next(demo.photos.iterdir()), pool / "a.jpg")
  (pool / "a.jpg.json").write_text('{"title": "a.jpg"}')
  (pool / "cut.jpg").write_bytes((pool / "a.jpg").read_bytes()[:3000])
  (pool / "empty.jpg").touch()
  said = cli.rank(workdir=photo_run, data=pool, category="tiger", out=tmp_path / "found")
  assert "Images skipped: 2." in said
  assert "annotations" not in cli.messages


def test_replacing_a_run_names_what_was_added_to_it(cli, feature_run, feature_job):
  cli.add(workdir=feature_run, category="new", like="common 1")
  cli.run(workdir=feature_run, overwrite=True, **feature_job)
  assert f"This replaces what `add` taught {feature_run}: new." in cli.messages


def test_adding_leaves_the_others_alone(cli, feature_run, feature_job, tmp_path):
  data = np.load(feature_job["data"])
  before = cs.score(cs.load(feature_run), data["features"])
  examples = data["features"][:3] + 5
  np.savez(tmp_path / "new.npz", features=examples, names=["new"] * 3)
  flags = {"category": "new", "like": "common 1; common 2", "examples": tmp_path / "new.npz"}
  cli.add(workdir=feature_run, **flags)
  model = cs.load(feature_run)
  after = cs.score(model, data["features"])
  np.testing.assert_array_equal(after[:, :-1], before)
  assert cs.score(model, examples)[:, -1].min() > np.median(after[:, -1])
  assert "--overwrite" in cli.refusal("add", workdir=feature_run, **flags)
  cli.add(workdir=feature_run, overwrite=True, **flags)
  assert "1 of 9" in cli.evaluate(workdir=feature_run)


def test_crops_are_examples(cli, photo_run, demo, tmp_path):
  (tmp_path / "crops").mkdir()
  for path in sorted(demo.photos.iterdir())[:2]:
    shutil.copy(path, tmp_path / "crops")
  cli.add(workdir=photo_run, category="landscape", examples=tmp_path / "crops")
  assert cs.load(photo_run).examples[-1] == 2


def test_marks_on_a_feature_file(cli, feature_run, feature_job, results, tmp_path):
  query = {"workdir": feature_run, "data": feature_job["data"], "category": "rare 0"}
  cli.rank(**query, top=4, out=tmp_path)
  first = places(results(tmp_path).rows("ranking.csv"))
  entries = [
    {"category": "rare 0", "image": image, "path": None, "box": box, "right": False}
    for image, box in first
  ]
  document = {"format": "comparative-sim marks", "format_version": 1, "marks": entries}
  (tmp_path / "marks.json").write_text(json.dumps(document))
  cli.add(**query, examples=tmp_path / "marks.json")
  cli.rank(**query, top=1000, out=tmp_path)
  second = places(results(tmp_path).rows("ranking.csv"))
  assert len(second) == len(np.load(feature_job["data"])["names"]) - 4
  assert not set(first) & set(second)


def test_bad_input_leaves_the_run_as_it_was(cli, photo_run, demo, results, tmp_path):
  (tmp_path / "empty").mkdir()
  np.savez(tmp_path / "wide.npz", features=np.ones((2, 17)), names=["new", "new"])
  before = results(photo_run).files()
  add = {"workdir": photo_run, "category": "new", "like": "leopard"}
  rank = {"workdir": photo_run, "category": "lion", "data": demo.photos, "out": tmp_path / "out"}
  for verb, flags, expected in [
    ("add", add | {"like": "lepard"}, "'leopard'"),
    ("add", add | {"like": "new"}, "itself"),
    ("add", {"workdir": photo_run, "category": "new"}, "like"),
    ("add", add | {"examples": tmp_path / "empty"}, "empty"),
    ("add", add | {"examples": tmp_path / "wide.npz"}, "17"),
    ("add", add | {"examples": demo.data}, "no region named 'new'"),
    ("rank", rank | {"category": "loin"}, "'lion'"),
    ("rank", rank | {"data": tmp_path / "empty"}, "empty"),
    ("rank", rank | {"data": tmp_path / "wide.npz"}, "17"),
    ("rank", rank | {"top": 0}, "top"),
  ]:
    assert expected in cli.refusal(verb, **flags)
  assert results(photo_run).files() == before
  assert not (tmp_path / "out").exists()


def test_the_detector_can_propose_the_boxes(cli, search, demo, tiny_owlvit, tmp_path):
  (tmp_path / "two").mkdir()
  for path in sorted(demo.photos.iterdir())[:2]:
    shutil.copy(path, tmp_path / "two")
  with Image.open(path) as original:
    original.save(tmp_path / "two/copy.png")
    windows_of_it = set(map(tuple, windows.propose(*original.size).tolist()))
  found = places(search(data=tmp_path / "two", detector=tiny_owlvit))
  assert len({image for image, _ in found}) == 2
  assert not {box for _, box in found} <= windows_of_it


def test_a_burst_shows_every_frame_and_a_copy_shows_once(cli, photo_run, results, tmp_path):
  (tmp_path / "night").mkdir()
  ground = np.random.default_rng(0).integers(15, 45, (24, 32), np.uint8)
  ground = np.asarray(Image.fromarray(ground).resize((640, 480), Image.Resampling.BICUBIC))
  for n in range(6):
    animal = Image.new("L", (640, 480))
    ImageDraw.Draw(animal).ellipse((75 + 87 * n, 300, 86 + 87 * n, 306), 25)
    Image.fromarray(ground + np.asarray(animal)).save(tmp_path / f"night/frame{n}.jpg")
  with Image.open(tmp_path / "night/frame0.jpg") as frame:
    frame.save(tmp_path / "night/same.png")
  said = cli.rank(workdir=photo_run, data=tmp_path / "night", category="lion", out=tmp_path / "out")
  shown = {row["image"] for row in results(tmp_path / "out").rows("photos.csv")}
  assert shown == {f"frame{n}.jpg" for n in range(6)}
  assert "1 exact copy" in said


def test_a_confirmed_photograph_leaves_and_an_unmarked_serval_rises(
  cli, search, photo_run, demo, results, tmp_path
):
  truth = results(demo.photos.parent).rows("photos.csv")
  servals = dict(places(row for row in truth if row["name"] == "serval"))
  first = [image for image, _ in places(search(top=100))]
  *confirmed, last = sorted(servals, key=first.index)
  made = [marks.Mark("serval", n, demo.photos / n, servals[n], "right") for n in confirmed]
  marks.write(tmp_path / "marks.json", made)
  cli.add(workdir=photo_run, examples=tmp_path / "marks.json")
  second = [image for image, _ in places(search(top=100))]
  assert not set(confirmed) & set(second)
  assert second.index(last) < first.index(last)
  assert set(confirmed) <= {image for image, _ in places(search(top=100, keep_confirmed=True))}


def test_another_picture_of_the_same_name_is_not_marked(cli, search, photo_run, demo, tmp_path):
  for card, path in zip("AB", sorted(demo.photos.iterdir()), strict=False):
    (tmp_path / card).mkdir()
    shutil.copy(path, tmp_path / card / "IMG_0.jpg")
  path = tmp_path / "A/IMG_0.jpg"
  made = marks.Mark("serval", path.name, path, (9, 145, 91, 84), "right")
  marks.write(tmp_path / "marks.json", [made])
  cli.add(workdir=photo_run, examples=tmp_path / "marks.json")
  shutil.rmtree(tmp_path / "A")
  assert len(search(data=tmp_path / "B")) == 3
  assert "Left out" not in (tmp_path / "found/gallery.html").read_text("utf-8")


def test_a_training_name_that_is_no_category_can_be_added_as_told(cli, photo_run, demo, tmp_path):
  flags = {"workdir": photo_run, "category": "leopard"}
  query = {"data": demo.photos, "out": tmp_path / "found", "top": 1, **flags}
  assert "training regions" in cli.refusal("rank", **query)
  cli.add(**flags)
  assert "Wrote 1 hit" in cli.rank(**query)
