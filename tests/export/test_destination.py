"""Exporting again, and exporting among the photographs, loses nothing."""

import shutil

import pytest

from comparative_sim.errors import InputError
from comparative_sim.export import Prediction
from comparative_sim.storage import workdir
from tests.export.world import BOX, ODD_NAME, OTHER_BOX, World, files, in_coco, scene

FORMATS = ["coco", "yolo", "csv", "megadetector"]


@pytest.fixture(autouse=True)
def marked(world):
  world.add("a.jpg", ("serval", BOX))
  world.add("turned.jpg", ("serval", BOX), orientation=6)
  world.add("site/c.jpg", ("no", BOX))


def only(folder, pattern):
  [path] = folder.glob(pattern)
  return path


def refused(world, format, out, message, **request):
  before = files(out)
  with pytest.raises(InputError, match=message):
    world.export(format, out, **request)
  assert files(out) == before


@pytest.mark.parametrize("harm", ["deleted", "replaced", "deleted and indexed"])
def test_a_picture_whose_original_is_gone_stays_with_its_labels(harm, world, out):
  world.export("yolo", out)
  before = files(out)
  for number in (1, 2):
    photograph = world.photographs[number]
    scene(50).save(photograph.path) if harm == "replaced" else photograph.path.unlink()
    if "indexed" in harm:
      world.photographs[number] = photograph._replace(path=None)
  done = world.export("yolo", out)
  assert (files(out), done.lost, done.kept) == (before, (), ())
  assert in_coco(world.export("coco", out).path) == [("site/c.jpg", "no", BOX)]
  assert world.export("csv", out).lost == (("serval", "a.jpg", BOX), ("serval", "turned.jpg", BOX))


def test_a_last_copy_that_leaves_the_export_is_kept_for_good(world, out):
  world.export("yolo", out)
  last_copy = only(out, "images/*/turned*").read_bytes()
  (world.root / "turned.jpg").unlink()
  world.take_back(1), world.take_back(2)
  [kept] = world.export("yolo", out).kept
  assert [path.stem for path in out.glob("*/*/*")] == ["site-c_3"] * 2
  world.export("yolo", out)
  assert files(out / "kept") == {kept.name: last_copy}


def test_the_pictures_of_another_index_are_kept(world, out, tmp_path):
  world.export("yolo", out)
  before = set(files(out / "images").values())
  other = World(tmp_path / "others")
  other.add("a.jpg", ("serval", BOX), save=lambda _, path: scene(50).save(path))
  refused(other, "yolo", out, "another index", categories=["serval"])
  other.export("yolo", out)
  assert set(files(out / "kept").values()) == before


def test_an_export_without_a_manifest_loses_no_picture(world, out):
  with workdir.updating(out) as staging:
    shutil.copytree(world.root, staging / "images")
    (staging / "data.yaml").write_text("train: images\nval: images\n")
  last_copy = (world.root / "site/c.jpg").read_bytes()
  (world.root / "site/c.jpg").unlink()
  refused(world, "yolo", out, "older version", categories=["serval"])
  world.export("yolo", out)
  assert files(out / "kept") == {"c.jpg": last_copy}
  assert sorted(path.name for path in (out / "images").iterdir()) == ["train", "val"]


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("part", [{"categories": ["no"]}, {"photographs": {3, 4}}])
def test_a_part_is_added_to_an_earlier_export(format, part, world, out):
  del world.class_numbers[ODD_NAME]
  world.export(format, out)
  before = files(out)
  assert world.export(format, out, **part).has_earlier
  assert files(out) == before
  world.add("d.jpg", ("no", BOX), ("serval", OTHER_BOX))  # Its serval must not become background.
  world.add("e.jpg", ("serval", BOX))
  assert world.export(format, out, **part)[1:4] == (5, 4, ("serval", "no"))


def test_a_part_that_is_repeated_forgets_what_was_taken_back(world, out):
  world.export("csv", out, categories=["serval"])
  world.take_back(1)
  done = world.export("csv", out, categories=["serval"])
  assert (done.boxes, done.categories, done.has_earlier) == (1, ("serval",), False)


def test_a_part_does_not_delete_other_predictions(world, out):
  predicted = [Prediction("serval", 3, OTHER_BOX, 0.9, "yes")]
  world.export("csv", out, predicted=predicted)
  refused(world, "csv", out, "holds predictions", categories=["no"], predicted=[])


def test_coco_and_yolo_in_one_folder_stay_in_step(world, out, tmp_path):
  world.export("yolo", out)
  world.take_back(3)
  world.add("d.jpg", ("serval", BOX))
  world.export("coco", out)
  pictures = {path.relative_to(out / "images").with_suffix("") for path in out.glob("images/*/*")}
  labels = {path.relative_to(out / "labels").with_suffix("") for path in out.glob("labels/*/*")}
  assert pictures == labels
  assert sorted(path.name for path in labels) == ["a_1", "d_4", "turned_2"]


@pytest.mark.parametrize("format", ["coco", "yolo"])
@pytest.mark.parametrize("name", ["labels/*/a_1.txt", "images/*/a_1.jpg", "data.yaml"])
def test_an_edited_file_is_neither_replaced_nor_parted_from_its_fellow(format, name, world, out):
  world.export("yolo", out)
  with only(out, name).open("ab") as file:
    file.write(b"\n")
  world.take_back(1)
  refused(world, format, out, "edited since|changed since")


def test_what_others_add_to_an_export_stays(world, out):
  world.export("yolo", out)
  added = dict.fromkeys(
    ["labels/train.cache", "images/train/mine.jpg", "labels/train/mine.txt"], b""
  )
  for name in added:
    (out / name).touch()
  world.take_back(1)
  assert world.export("yolo", out).kept == ()
  assert added.items() <= files(out).items()


@pytest.mark.parametrize("place", ["photos", "photos/site", "project", "link"])
def test_no_picture_is_written_among_the_photographs(place, world, tmp_path):
  out = tmp_path / place
  if place == "project":
    world = World(out / "images")
    world.add("a.jpg", ("serval", BOX))
  elif place == "link":
    out.symlink_to(world.root)
  elif place == "photos/site":
    world.add("site/images/d.jpg")
  refused(world, "yolo", out, "is an input")
  before = files(out)
  assert world.export("coco", out).subsets == {}
  assert files(out).items() >= before.items()
  assert files(out).keys() - before.keys() == {"annotations.json", "export.manifest"}


@pytest.mark.parametrize("place", ["photos/labelled", "photos/site", "."])
def test_the_folder_may_lie_within_or_around_the_indexed_one(place, world, tmp_path):
  for _ in range(2):
    assert sum(world.export("yolo", tmp_path / place).subsets.values()) == 3


@pytest.mark.parametrize(
  ("text", "message"), [("{", "damaged"), ("[]", "damaged"), ('{"format_version": 2}', "newer")]
)
def test_a_manifest_that_cannot_be_read_stops_the_export(text, message, world, out):
  with workdir.updating(out) as staging:
    (staging / "export.manifest").write_text(text)
  refused(world, "csv", out, message)
