"""Every kind of source gives the same records."""

import json

import numpy as np
import pytest
from PIL import Image

from comparative_sim.errors import InputError
from comparative_sim.index import marks
from comparative_sim.search import example_reader


def picture(path, shade=0):
  path.parent.mkdir(parents=True, exist_ok=True)
  Image.new("RGB", (40, 30), (shade, 9, 9)).save(path)
  return path


def test_a_crop_is_the_same_in_every_form(tmp_path):
  turned = Image.Exif()
  turned[0x0112] = 6
  pixels = np.random.default_rng(0).integers(0, 255, (30, 40, 3), np.uint8)
  Image.fromarray(pixels).save(path := tmp_path / "a.png", exif=turned)
  with Image.open(path) as image:
    for source in (tmp_path, path, str(path), [path], image, [image], path.read_bytes()):
      (example,) = example_reader.read(source, ["serval"])
      assert (example.name, example.box, example.is_crop) == ("serval", (0, 0, 30, 40), True)
      np.testing.assert_array_equal(example.picture((99, 99)), np.rot90(pixels, -1))


def test_subfolders_are_names_and_a_limit_does_not_depend_on_other_names(tmp_path):
  for name in ("Serval", "leopard", "goat"):
    for number in range(4):
      picture(tmp_path / name / f"{number}.png")
  found = example_reader.read(tmp_path, ["serval"], ["Leopard"], most=3, most_of_others=1)
  assert sorted(each.name for each in found) == ["Leopard", "serval", "serval", "serval"]
  alone = example_reader.read(tmp_path, ["serval"], most=3)
  assert alone == [each for each in found if each.name == "serval"]


def test_annotated_data_gives_its_training_boxes(tmp_path):
  for side in ("train", "test"):
    picture(tmp_path / f"{side}.png")
    document = {
      "images": [{"id": 1, "file_name": f"{side}.png", "width": 40, "height": 30}],
      "categories": [{"id": 1, "name": "serval"}],
      "annotations": [{"id": 1, "image_id": 1, "category_id": 1, "bbox": [1, 2, 20, 10]}],
    }
    (tmp_path / f"instances_{side}.json").write_text(json.dumps(document))
  (example,) = example_reader.read(tmp_path, ["serval"])
  assert (example.photo.path.name, example.box) == ("train.png", (1, 2, 20, 10))


def test_a_marks_file_gives_its_verdicts_on_unchanged_photographs(tmp_path):
  path = picture(tmp_path / "a.png")
  made = [
    marks.Mark(name, "a.png", path, (n, 0, 9, 9), verdict, digest=marks.digest(path))
    for n, (name, verdict) in enumerate([("serval", "wrong"), ("serval", "right"), ("x", "right")])
  ]
  marks.write(tmp_path / "marks.json", made)
  found = example_reader.read(tmp_path / "marks.json", ["serval"])
  assert [(each.box[0], each.verdict) for each in found] == [(0, "wrong"), (1, "right")]
  picture(path, shade=200)
  with pytest.raises(InputError, match="content differs"):
    example_reader.read(tmp_path / "marks.json", ["serval"])


@pytest.mark.parametrize(("size", "turns"), [((40, 30), 0), ((30, 40), -1)])
def test_a_mark_keeps_its_frame_when_a_sidecar_turns_the_photograph(tmp_path, size, turns):
  pixels = np.random.default_rng(0).integers(0, 255, (30, 40, 3), np.uint8)
  Image.fromarray(pixels).save(path := tmp_path / "a.png")
  (tmp_path / "a.png.xmp").write_text(
    '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF '
    'xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><rdf:Description '
    'xmlns:tiff="http://ns.adobe.com/tiff/1.0/" tiff:Orientation="6"/></rdf:RDF></x:xmpmeta>'
  )
  example = example_reader.of_mark(marks.Mark("serval", "a.png", path, (0, 0, 9, 9), "right", size))
  np.testing.assert_array_equal(example.picture((99, 99)), np.rot90(pixels, turns))


def test_bad_sources_are_named(tmp_path):
  crop = picture(tmp_path / "crops/a.png")
  picture(tmp_path / "named/serval/a.png")
  np.savez(tmp_path / "rows.npz", features=np.ones((2, 3)), names=["a", "a"])
  for source, categories, expected in [
    (tmp_path / "nothing", ["a"], "no file or folder"),
    ([tmp_path / "nothing"], ["a"], "no file"),
    (crop.parent, ["a", "b"], "which crop shows what"),
    (tmp_path / "named", ["servl"], "'serval'"),
    (tmp_path / "rows.npz", ["a"], "feature file"),
    (3, ["a"], "got a int"),
    (b"no picture", ["a"], "The picture"),
  ]:
    with pytest.raises(InputError, match=expected):
      example_reader.read(source, categories)
