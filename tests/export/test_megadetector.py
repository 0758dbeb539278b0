"""The file for Timelapse, which replaces the boxes that it has of every photograph listed."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image, ImageOps

from comparative_sim.export import Prediction
from comparative_sim.index_api import Index
from tests import clips
from tests.export.world import BOX, FRAME, ODD_NAME, OTHER_BOX, loaded, save_with_sidecar, scene


def read(path):
  """Returns each file's detections as kind, confidence and species, or else its failure."""
  document = json.loads(path.read_bytes())
  kinds, species = document["detection_categories"], document["classification_categories"]
  assert kinds == {"1": "animal", "2": "person", "3": "vehicle"}  # So none is renumbered.
  assert not {*kinds.values()} & {*species.values()}
  return {
    each["file"]: each.get("failure")
    or [
      (kinds[d["category"]], d["conf"], *((species[n], p) for n, p in d.get("classifications", ())))
      for d in each["detections"]
    ]
    for each in document["images"]
  }


def test_species_are_classifications(world, out):
  world.class_numbers |= {"Person": 3, "dog walker": 4, "vehicle": 5}
  for name in world.class_numbers:
    world.add(f"{world.class_numbers[name]}.jpg", (name, BOX))
  guesses = [("no", 0.2, "unsure"), ("serval", np.float32(0.75), "yes")]
  number = world.add("guessed.jpg")
  predicted = [Prediction(name, number, BOX, *guess) for name, *guess in guesses]
  assert list(read(world.export("megadetector", out, predicted=predicted).path).values()) == [
    *([("animal", 1, (name, 1))] for name in ("serval", ODD_NAME, "no")),
    [("person", 1)],
    [("person", 1, ("dog walker", 1))],
    [("vehicle", 1)],
    [("animal", 0.75, ("serval", 0.75), ("no", 0.2))],
  ]
  assert loaded("megadetector_validator", out) == []


def test_a_file_has_no_detections_only_if_it_is_believed_empty(world, out):
  world.answer(world.add("half.jpg", ("serval", BOX)), "serval", "no")
  world.answer(world.add("empty.jpg"))
  world.answer(named := world.add("named.jpg"), "serval")
  world.mark("serval", world.add("rejected.jpg"), FRAME, is_right=False)
  doubtful, guessed = world.add("doubtful.jpg"), world.add("guessed empty.jpg")
  known = {"empty.jpg": [], "half.jpg": [("animal", 1, ("serval", 1)), ("animal", 0.99, ("no", 1))]}
  assert read(world.export("megadetector", out).path) == known
  predicted = [
    Prediction("serval", named, OTHER_BOX, 0.99, "yes"),
    Prediction("serval", doubtful, BOX, 0.3, "unsure"),
  ]
  done = world.export("megadetector", out, predicted=predicted, empty={guessed, named})
  more = {"guessed empty.jpg": [], "named.jpg": [("animal", 0.99, ("serval", 1))]}
  assert read(done.path) == known | more


def save_turned(picture, path, orientation):
  turn = {2: Image.Transpose.FLIP_LEFT_RIGHT, 6: Image.Transpose.ROTATE_90}[orientation]
  (exif := Image.Exif())[0x0112] = orientation
  picture.transpose(turn).save(path, exif=exif)


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
  """Two folders, with turned photographs, copies, a clip, and files that cannot be decoded."""
  north, south = (tmp_path_factory.mktemp(name, numbered=False) for name in ("north", "south"))
  save_with_sidecar(scene(10), north / "sidecar.jpg")
  save_turned(scene(20), north / "mirrored.jpg", 2)
  save_turned(scene(30), north / "turned.jpg", 6)
  scene(40).save(south / "turned.jpg")
  (north / "copies").mkdir()
  shutil.copy(north / "sidecar.jpg", north / "copies/no sidecar.jpg")
  shutil.copy(north / "turned.jpg", south / "copy.jpg")
  clips.write(north / "clip.avi", clips.walk(12))
  for name in ("broken.jpg", "broken.mp4"):
    (north / name).write_bytes(b"nothing to see")
  for folder in (north, south):
    index = Index.build(folder, north.with_name("both.index"), preset="windows")
  for each in index.snapshot().photographs(range(len(index))):
    index.mark("serval", each.digest, BOX, "right")
  return index


def test_every_file_is_listed_under_its_own_folder_with_its_box_as_timelapse_shows_it(awkward, out):
  done, (north, south) = awkward.export("megadetector", out), awkward.roots
  places = {north: done.path, south: out / "megadetector/south.json"}
  assert done.notes == tuple(f"For the photographs in {a}, import {b}." for a, b in places.items())
  for root, path in places.items():
    entries = json.loads(path.read_bytes())["images"]
    there = {f.relative_to(root).as_posix() for f in root.rglob("*.*") if f.suffix != ".xmp"}
    assert sorted(each["file"] for each in entries) == sorted(there)
    assert bytes(root) not in path.read_bytes()
    for each in (each for each in entries if each["file"].endswith(".jpg") and each["detections"]):
      picture = Image.open(root / each["file"])
      if picture.getexif().get(0x0112) in (3, 6, 8):
        picture = ImageOps.exif_transpose(picture)
      x, y, width, height = np.multiply(each["detections"][0]["bbox"], picture.size * 2).round()
      inside = np.asarray(picture.crop((x, y, x + width, y + height)))
      assert (inside.shape[:2], (inside[..., 0] > 170).mean() > 0.9) == ((41, 30), True), each


def of_clip(index):
  every = index.snapshot().photographs(range(len(index)))
  return {each.photo.frame: each.number for each in every if each.photo.id == "clip.avi"}


def test_clips_and_failures(awkward, out):
  document = json.loads(awkward.export("megadetector", out).path.read_bytes())
  entries = {each.pop("file"): each for each in document["images"]}
  assert entries["broken.jpg"] == {"detections": None, "failure": "Failure image access"}
  clip, frames = (
    entries["clip.avi"],
    sorted(of_clip(awkward)),
  )
  assert (clip["frame_rate"], clip["frames_processed"]) == (10, frames)
  assert sorted(each["frame_number"] for each in clip["detections"]) == frames != []
  assert loaded("megadetector_validator", out) == []


def test_a_clips_frames_are_pictures_of_a_training_set_and_rows_of_a_table(awkward, out):
  awkward.export("coco", out)
  frames = of_clip(awkward)
  pixels = clips.decoded(awkward.root / "clip.avi")
  for frame, number in frames.items():
    [path] = out.glob(f"images/*/clip_{number}.jpg")
    assert np.abs(np.asarray(Image.open(path), int) - pixels[frame]).mean() < 2
  table = awkward.export("csv", out).path.read_text().splitlines()
  assert table[0].endswith(",frame")
  assert table[1 : len(frames) + 1] == [f"clip.avi,serval,10,20,30,41,{n}" for n in sorted(frames)]
