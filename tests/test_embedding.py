"""`embed`: from photographs to rows."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import comparative_sim as cs
from comparative_sim.annotations import similarity
from comparative_sim.cli import preparing
from comparative_sim.model import score, tune
from comparative_sim.model.problem import TrainingData
from comparative_sim.model.sample import RegionLabels
from tests.model import world
from tests.storage.fixtures import make

FOLDER = Path(make.__file__).parent / "format1"
PHOTO = make.photo(FOLDER)
BOXES = [region.box for region in PHOTO.regions]
COLOUR = {"aspects": {"general": {"descriptor": "colour"}}}


def test_a_loaded_run_gets_the_rows_that_it_was_trained_on(tmp_path):
  model = cs.load(shutil.copytree(FOLDER / "sift", tmp_path / "run"))
  rows = cs.embed(PHOTO.path, model, boxes=BOXES)
  # Another build of OpenCV may give a few patches another word.
  np.testing.assert_allclose(rows, np.load(FOLDER / "sift/expected.npz")["features"], atol=0.05)
  both = cs.embed(
    [Image.open(PHOTO.path), str(PHOTO.path), PHOTO.path], model, boxes=[BOXES[:3], [], BOXES[3]]
  )
  np.testing.assert_allclose(both, rows, atol=1e-6)


def test_a_mask_takes_its_own_pixels_and_the_default_is_the_whole_upright_image():
  pixels = np.zeros((32, 64, 3), np.uint8)
  is_red = np.tri(32, 64, dtype=bool)
  pixels[is_red, 0] = 255
  red = cs.embed(Image.new("RGB", (64, 32), "red"), config=COLOUR)
  image = Image.fromarray(pixels)
  np.testing.assert_allclose(cs.embed(image, masks=[is_red], config=COLOUR), red, atol=0.05)
  sideways = image.transpose(Image.Transpose.ROTATE_90)
  sideways.getexif()[0x0112] = 6
  found = cs.embed(sideways, boxes=[[0, 24, 16, 8], [0, 0, 64, 32]], config=COLOUR)
  np.testing.assert_allclose(found, np.r_[red, cs.embed(image, config=COLOUR)], atol=1e-6)


def test_a_fused_run_scores_and_learns_from_photographs():
  aspects = {"general": {"descriptor": "phog"}, "tone": {"descriptor": "colour", "rows": "general"}}
  config = cs.get_config(world.SMALL, aspects=aspects, learn_fusion=False)
  names = np.array([region.name for region in PHOTO.regions])
  table = similarity.from_mapping({"steep": "upright"}, dict.fromkeys(names.tolist(), 1))
  described = preparing.from_photos([PHOTO], table, config)
  model = tune.tuned_fit(
    TrainingData(RegionLabels(names, names, np.arange(4)), described, table), config
  )
  rows = cs.embed(PHOTO.path, model, boxes=BOXES)
  expected = score.final(model, {n: a.features for n, a in described.items()}, np.arange(1))
  np.testing.assert_allclose(cs.score(model, rows), expected, atol=1e-5)
  grown = cs.add(model, "flat", examples=cs.embed(PHOTO.path, model, boxes=BOXES[2]))
  assert cs.score(grown, rows).argmax(0).tolist() == [0, 2]


def test_the_default_descriptor_is_dinov2(tiny_dinov2):
  config = cs.get_config("dinov2", **{"aspects.general.settings.model": str(tiny_dinov2)})
  rows = cs.embed([PHOTO.path], boxes=[BOXES], config=config)
  assert len(np.unique(rows, axis=0)) == 4 and rows.min() < 0


@pytest.mark.parametrize(
  ("changes", "message"),
  [
    ({"images": FOLDER}, "no file.*not their folder"),
    ({"images": [np.zeros((4, 4))]}, "fromarray"),
    ({"images": [PHOTO.path] * 2, "boxes": [BOXES]}, "2 images, and boxes or masks for 1"),
    ({"boxes": [[0, 0, 5]]}, r"image 0.*shape \(4,\)"),
    ({"boxes": [[9, 9, -5, 5]]}, "above 0"),
    ({"boxes": [[999, 0, 5, 5]]}, "outside the 256 x 64 image"),
    ({"masks": np.zeros((1, 64, 256))}, "mask is empty"),
    ({"masks": np.ones((1, 8, 8))}, r"shape \(64, 256\)"),
    ({"masks": [], "boxes": []}, "not both"),
    ({"model": BOXES}, "boxes="),
    ({"config": "sift"}, "codebook"),
  ],
)
def test_embed_names_what_is_wrong(changes, message):
  with pytest.raises(cs.InputError, match=message):
    cs.embed(**{"images": PHOTO.path, "config": COLOUR} | changes)
