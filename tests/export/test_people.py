"""No picture of a person leaves, unless people are what was asked for."""

import numpy as np
import pytest
from PIL import Image

from comparative_sim.cli import main
from comparative_sim.errors import InputError
from comparative_sim.export import people
from comparative_sim.features.networks import Networks
from comparative_sim.index import kinds, marks
from comparative_sim.index_api import Index
from tests.export.world import BOX, OTHER_BOX, files, in_coco, scene

TIMES = {"both": "08:00:00", "next": "08:00:01", "answered": "12:00:00", "alone": "20:00:00"}


@pytest.mark.parametrize(
  ("kind", "names"),
  [
    ("person", "People; Human (Homo sapiens); dog walker; person with dog; human_activity; Mensch"),
    ("vehicle", "vehicle; Cars; mountain bike"),
    ("animal", "non-human primate; man orchid; old man's beard; caracal; German shepherd; caiman"),
  ],
)
def test_the_kind_of_a_name(kind, names):
  assert {name: kinds.of(name) for name in names.split("; ")} == dict.fromkeys(
    names.split("; "), kind
  )


@pytest.fixture
def index(tmp_path):
  (root := tmp_path / "photos").mkdir()
  for seed, (name, time) in enumerate(TIMES.items()):
    exif = Image.Exif()
    exif.get_ifd(0x8769)[0x9003] = f"2024:05:06 {time}"
    scene(9 * seed).save(root / f"{name}.jpg", exif=exif)
  index = Index.build(root, tmp_path / "index", preset="windows")
  digests = {name: marks.digest(root / f"{name}.jpg") for name in TIMES}
  for digest in digests.values():
    index.mark("fox", digest, BOX, "right")
  index.mark("walker", digests["both"], OTHER_BOX, "right")
  index.answer([digests["answered"]], ["fox", "person"])
  return index


def names_in(done):
  return sorted({name.removesuffix(".jpg") for name, _, _ in in_coco(done.path)})


def test_people_are_left_out_unless_they_are_wanted(index, out, capsys):
  assert names_in(index.export("coco", out / "1", ["fox", "walker"])) == sorted(TIMES)
  assert names_in(index.export("coco", out, keep_people=True)) == sorted(TIMES)
  done = index.export("coco", out)
  assert (names_in(done), done.people, done.categories) == (["alone"], 3, ("fox",))
  assert len(files(out / "images")) == 1
  command = ["export", f"--index={index.path}", f"--out={out}/2", "--format=yolo", "--category=fox"]
  assert main.execute(command) == 0
  assert "a person, or probably do: 3 photographs. --keep_people" in capsys.readouterr().out

  index.confirm([marks.digest(index.root / "next.jpg")], "person", False)
  assert names_in(index.export("coco", out)) == ["alone", "next"]
  for name in ("alone", "next"):
    index.confirm([marks.digest(index.root / f"{name}.jpg")], "person", True)
  with pytest.raises(InputError, match=r"4 photographs\. --keep_people"):
    index.export("coco", out)


def test_marks_go_out_where_the_networks_cannot_be_loaded(scenes, out, monkeypatch, caplog):
  def refuse(*_):
    raise InputError("The weights are missing.")

  first, second = (digest for digest, _ in scenes.photos(0, 2))
  for digest in (first, second):
    scenes.mark("fox", digest, (1, 1, 20, 20), "right")
  scenes.confirm([first], "person", True)
  monkeypatch.setattr(Networks, "embed_texts", refuse)
  done = Index(scenes.path).export("coco", out)
  assert (done.photographs, done.people) == (1, 1)
  assert "Only the people whom you have marked" in caplog.text


def test_a_person_beside_an_animal_is_found_with_no_mark(real_data, real_presets, tmp_path):
  """The person is cut from a room, and stands in a frame of a fox."""
  (root := tmp_path / "photos").mkdir()
  frame = Image.open(sorted((real_data / "traps/netherlands/HV0406").iterdir())[1]).convert("RGB")
  frame.save(root / "fox.jpg")
  room, labels = (
    Image.open(real_data / f"nyu/{n}") for n in ("images/0226.jpg", "labels/0226.png")
  )
  mask = Image.fromarray(np.asarray(labels) == 331)
  box = mask.getbbox()
  frame.paste(room.convert("L").crop(box), (640 - box[2] + box[0], 150), mask.crop(box))
  frame.save(root / "both.jpg")
  index = Index.build(root, tmp_path / "index", preset="whole")
  assert people.shown(index) == {index.photograph(marks.digest(root / "both.jpg")).number}
