"""What an index stores, against the towers called one picture at a time."""

import numpy as np
import pytest
from comparative_sim.configs import index as presets
from PIL import Image
from scipy.special import logsumexp

from comparative_sim.features import crops, dinov2, owlvit, picture, proposers, siglip, windows
from comparative_sim.features.columns import MOVEMENT, dequantised
from comparative_sim.features.networks import Networks


@pytest.fixture(scope="module")
def networks():
  return Networks.create("quick")


@pytest.fixture(scope="module")
def parts(networks, pictures, index_parts):
  return index_parts(networks, pictures)


@pytest.fixture
def passes(monkeypatch):
  """The name of each tower that is run."""
  made = []

  def count(module, name):
    run = getattr(module, name)
    monkeypatch.setattr(module, name, lambda *given: made.append(name) or run(*given))

  count(owlvit, "detect"), count(dinov2, "encode"), count(siglip, "embed_images")
  return made


def assert_stored(records, vectors):
  """Each value is within half a step of eight bits."""
  gaps = np.abs(dequantised(records) - vectors).max(1)
  np.testing.assert_array_less(gaps, np.abs(vectors).max(1) / 240)


def views(models, image):
  square = picture.resized(image, 32, 32, Image.Resampling.BILINEAR)
  meaning = siglip.embed_images(siglip.load_image_tower(models["siglip"]), square[None])
  token, _ = dinov2.encode(dinov2.load(models["dinov2"]), picture.resized(image, 224, 224))
  return {"meaning": meaning, "appearance": token[None] / np.linalg.norm(token)}


def logits(models, image, names):
  """Returns the detector's own boxes, and its logits [T, W]."""
  found = owlvit.detect(owlvit.load_detector(models["owlvit"]), picture.resized(image, 128, 128))
  sums = [owlvit.embed_texts(models["owlvit"], [n, f"a photo of a {n}"]).sum(0) for n in names]
  texts = sums / np.linalg.norm(sums, axis=1, keepdims=True)
  return found.boxes, (texts @ found.embeddings.T + found.shifts) * found.scales


def test_every_part_has_its_type_and_its_recipe(networks, parts):
  types = {name: part.dtype for name, part in parts[0].items()}
  assert types | {"motion": MOVEMENT} == networks.part_types
  assert networks.recipes.keys() == networks.part_types.keys()
  assert {name for column in networks.columns for name in column.parts} < parts[0].keys()


def test_views_are_the_towers_unit_vectors(tiny_presets, pictures, parts):
  for (image, size), found in zip(pictures, parts, strict=True):
    (box,) = found["crops"]["box"]
    for kind, view in (("whole", image), ("crops", crops.cut(image, size, box))):
      for column, vectors in views(tiny_presets, view).items():
        assert_stored(found[f"{column}.{kind}"], vectors)
        assert not found[f"{column}.{kind}"]["bias"].any()


def test_a_text_scores_its_logit_less_the_vocabulary_s(networks, tiny_presets, pictures, parts):
  column = networks.columns[0]
  for (image, size), found in zip(pictures, parts, strict=True):
    places, records = found["boxes"], found["detections.boxes"]
    boxes, expected = logits(tiny_presets, image, ["serval", *crops.KINDS])
    numbers = [proposers.in_pixels(boxes, size).tolist().index(b) for b in places["box"].tolist()]
    texts = np.vstack([networks.embed_texts(column, ["serval"]), networks.vocabulary(column)])
    scores = texts @ dequantised(records).T + records["bias"]
    np.testing.assert_allclose(scores[0] + places["objectness"], expected[0, numbers], atol=0.02)
    np.testing.assert_allclose(logsumexp(scores[1:], 0), 0, atol=0.02)
    chosen = crops.chosen(places["box"], expected[1:, numbers], size, 1)
    np.testing.assert_array_equal(found["crops"], places[chosen])


@pytest.mark.parametrize(("pixels", "side"), [(0, 16), (64 * 196, 8)])
def test_a_box_is_the_mean_of_the_patches_under_it(tiny_presets, pictures, pixels, side):
  config, image = presets.get_config("quick"), pictures[0][0].resize((96, 96))
  config.box_pixels = pixels
  (found,) = Networks.create(config).describe(image, (192, 192), [(96, 0, 48, 96)], [False])
  network = dinov2.load(tiny_presets["dinov2"])
  tokens = dinov2.encode(network, picture.resized(image, 14 * side, 14 * side))[1]
  mean = tokens[: side // 2, side // 2 : side * 3 // 4].mean((0, 1))
  assert_stored(np.array([found["patches"]]), mean[None])


@pytest.mark.parametrize(
  ("missing", "remade", "towers"),
  [
    ([], [], set()),
    (["meaning.whole", "meaning.crops"], [], {"embed_images"}),
    (["patches.boxes"], [], {"encode"}),
    (["detections.boxes"], [], {"detect"}),
    (["crops"], ["meaning.crops", "appearance.crops"], {"encode", "embed_images"}),
    (
      ["boxes"],
      ["detections.boxes", "patches.boxes", "crops", "meaning.crops", "appearance.crops"],
      {"detect", "encode", "embed_images"},
    ),
  ],
)
def test_only_what_is_missing_is_made(networks, pictures, parts, passes, missing, remade, towers):
  have = [parts[0], {name: part for name, part in parts[1].items() if name not in missing}]
  first, second = (stage.describe(pictures[:2], have) for stage in networks.stages)
  assert first[0] == second[0] == {} and set(passes) == towers
  found = first[1] | second[1]
  assert found.keys() == {*missing, *remade}
  for name, part in found.items():
    if "." in name:
      np.testing.assert_allclose(dequantised(part), dequantised(parts[1][name]), atol=0.02)
    else:
      np.testing.assert_array_equal(part["box"], parts[1][name]["box"])


def test_a_photograph_may_have_no_crop(networks, pictures, index_parts):
  dot = Image.new("RGB", (1, 1)), (1, 1)
  first, second = index_parts(networks, [dot, pictures[0]])
  assert [len(each["meaning.crops"]) for each in (first, second)] == [0, 1]
  assert first["crops"].dtype == second["crops"].dtype and len(first["crops"]) == 0


def test_a_given_box_is_seen_in_its_square_or_as_the_whole(networks, tiny_presets, pictures, parts):
  (image, size), best = pictures[0], parts[0]["boxes"][0]
  boxes = [best["box"], (20, 30, 60, 40), (2, 2, 316, 236)]
  stored, small, large = networks.describe(image, size, boxes, [False, True, True])
  assert stored.keys() == {"boxes", "detections", "patches"}
  assert stored["boxes"]["objectness"] == pytest.approx(best["objectness"], abs=1e-4)
  for column in ("detections", "patches"):
    assert_stored(np.array([stored[column]]), dequantised(parts[0][f"{column}.boxes"][:1]))
  for found, view in ((small, crops.cut(image, size, np.array(boxes[1]))), (large, image)):
    for column, vectors in views(tiny_presets, view).items():
      assert_stored(np.array([found[column]]), vectors)


def test_a_crop_is_a_view_as_it_is_and_a_box_on_grey(networks, tiny_presets, pictures):
  image, canvas = pictures[0][0], Image.new("RGB", (768, 768), (128, 128, 128))
  canvas.paste(image.resize((269, 202), Image.Resampling.BICUBIC), (249, 283))
  (expected,) = networks.describe(canvas, canvas.size, [(249, 283, 269, 202)], [False])
  found = networks.describe_picture(image)
  assert found["boxes"]["box"].tolist() == [0, 0, 160, 120]
  assert all(found[column] == expected[column] for column in ("detections", "patches"))
  assert_stored(np.array([found["meaning"]]), views(tiny_presets, image)["meaning"])


def test_windows_need_no_network(photos, pictures, index_parts, passes):
  networks = Networks.create("windows", photos=photos)
  (found,) = index_parts(networks, pictures[:1])
  np.testing.assert_array_equal(found["boxes"]["box"], windows.propose(320, 240))
  lengths = np.linalg.norm(dequantised(found["histograms.boxes"]), axis=1)
  np.testing.assert_allclose(lengths, 2**0.5, atol=0.02)  # The roots of two histograms.
  assert networks.describe_picture(pictures[0][0]).keys() == {"boxes", "histograms"}
  assert (networks.proposer, networks.reads_text, passes) == ("windows", False, [])


def test_a_run_gets_the_boxes_that_an_index_keeps(photos, index_parts):
  photo = picture.Picture(photos[0])
  (found,) = index_parts(Networks.create(), [(Image.fromarray(photo.pixels), (96, 64))])
  boxes = proposers.detected_boxes(photo, proposers.detector_model())
  np.testing.assert_array_equal(boxes, found["boxes"]["box"])
