"""What `Index.export` takes from the model."""

import csv
import json

import pytest

import comparative_sim as cs
from tests.search import world


@pytest.fixture
def taught(species):
  for category in ("a0", "b0"):
    world.mark(species, category, "right", category, 3)
    for relative in (1, 2, 3):
      world.mark(species, category, "wrong", f"{category[0]}{relative}", 2)
  return species


def rows(path):
  return list(csv.DictReader(path.read_text().splitlines()))


def test_predictions_are_the_labels(taught, tmp_path):
  taught.label(out=tmp_path / "labels")
  fields = ("image", "decision", "source")
  labelled = {
    (row["category"], *map(row.get, fields), float(row["probability"]))
    for row in rows(tmp_path / "labels/labels.csv")
    if row["decision"] != "no"
  }
  exported = rows(taught.export("csv", tmp_path / "out", predicted=True).path)
  assert {(r["name"], *map(r.get, fields), float(r["probability"])) for r in exported} == labelled
  assert sum(row["source"] == "model" and row["decision"] == "yes" for row in exported) == 6


def test_timelapse_gets_the_finds_and_no_other_photograph_even_from_a_model_alone(taught, tmp_path):
  taught.export("model", model := tmp_path / "model")
  photos = world.save(tmp_path / "new", ["a0", "k1"], [7, 8])
  index = cs.Index.build(photos, tmp_path / "new.index", model=model, encoder=world.Network())
  document = json.loads(
    index.export("megadetector", tmp_path / "out", predicted=True).path.read_text()
  )
  names = document["classification_categories"]
  found = {
    image["file"]: [names[each["classifications"][0][0]] for each in image["detections"]]
    for image in document["images"]
  }
  assert found == {"a0-7.png": ["a0"], "a0-8.png": ["a0"]}


def test_too_little_evidence_predicts_nothing(species, tmp_path):
  world.mark(species, "k1", "right", "a0")
  done = species.export("megadetector", tmp_path / "out", predicted=True)
  assert (done.boxes, done.predicted, done.photographs) == (1, 0, 1)


def test_a_photograph_with_an_unmarked_find_is_not_trained_on(taught, tmp_path):
  taught.ask(cs.Query("ear tag", use_name=False))
  digest, photo = taught.photos(5, 1, "b0-")[0]
  taught.mark("ear tag", digest, (0, 0, 2, 2), "right")
  taught.export("yolo", tmp_path / "out")
  subsets = {row["image"]: row["subset"] for row in rows(tmp_path / "out/originals.csv")}
  assert [name for name, subset in subsets.items() if subset == "unfinished"] == [photo.id]


def test_a_photograph_is_finished_once_its_other_boxes_are_judged(scenes, tmp_path):
  for hit in scenes.search("serval", top=8).hits:
    if hit.digest not in {mark.digest for mark in scenes.marks()}:
      scenes.mark("serval", hit.digest, hit.box, "right")
  asked = {m.digest for m in scenes.marks() if scenes.others("serval", m.digest)}
  assert scenes.export("coco", tmp_path / "before").subsets["unfinished"] == len(asked) > 0
  marked = {mark.digest for mark in scenes.marks()}
  while left := [hit for digest in marked for hit in scenes.others("serval", digest)]:
    for hit in left:
      scenes.mark("serval", hit.digest, hit.box, "right")
  assert "unfinished" not in scenes.export("coco", tmp_path / "after").subsets


def test_marks_are_exported_without_the_networks(taught, tmp_path):
  assert cs.Index(taught.path).export("coco", tmp_path / "out").boxes == 6
