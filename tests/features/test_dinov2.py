import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from comparative_sim.annotations import reading
from comparative_sim.features import descriptors, dinov2, extraction, transformer
from comparative_sim.photos import images


def describe(photos, model, **settings):
  descriptor = descriptors.create("dinov2", {"model": str(model), **settings}, [], 0)
  return extraction.describe(photos, {"dinov2": descriptor})["dinov2"]


@pytest.fixture
def passes(monkeypatch):
  """The height and width of each image that goes through the network."""
  shapes, encode = [], dinov2.encode
  monkeypatch.setattr(
    dinov2,
    "encode",
    lambda net, image: shapes.append(image.shape[:2]) or encode(net, image),
  )
  return shapes


@given(st.integers(1, 9000), st.integers(1, 9000), st.integers(1, 5000))
def test_the_grid_keeps_to_the_budget(width, height, patches):
  rows, columns = dinov2.grid(width, height, patches)
  assert patches / 2 < rows * columns <= patches


@given(st.integers(500, 2000), st.integers(500, 2000))
def test_the_grid_keeps_the_aspect_ratio(width, height):
  rows, columns = dinov2.grid(width, height, 768)
  assert columns / rows == pytest.approx(width / height, rel=0.1)


def test_rows_are_means_of_tokens_from_one_pass(save_photo, tiny_dinov2, passes):
  pixels = np.random.default_rng(0).integers(256, size=(56, 84, 3))
  photo = save_photo(pixels, (14, 28, 42, 28), (70, 0, 1, 1))
  rows = describe([photo], tiny_dinov2, pixels=56 * 84)
  assert passes == [(56, 84)]
  _, tokens = dinov2.encode(dinov2.load(str(tiny_dinov2)), images.load(photo))
  np.testing.assert_allclose(rows, [tokens[2:, 1:4].mean((0, 1)), tokens[0, 5]], atol=1e-5)


def test_a_crop_gets_fewer_pixels_than_a_photograph(save_photo, tiny_dinov2, passes):
  pixels = np.zeros((60, 80, 3))
  describe([save_photo(pixels, (0, 0, 80, 60)), save_photo(pixels, (0, 0, 40, 30))], tiny_dinov2)
  assert sorted(passes) == [(168, 224), (336, 448)]


def test_mixed_aspect_ratios_share_one_compiled_shape(save_photo, tiny_dinov2):
  photos = [save_photo(np.zeros((60, width, 3)), (0, 0, 9, 9)) for width in range(20, 200, 25)]
  transformer._compiled_block(np.dtype("float32")).clear_cache()
  describe(photos, tiny_dinov2)
  assert transformer._compiled_block(np.dtype("float32"))._cache_size() == 1


def test_cached_rows_need_no_network(photos, tiny_dinov2, monkeypatch):
  first = describe(photos[:2], tiny_dinov2)
  monkeypatch.setattr(dinov2, "load", lambda model: pytest.fail("loaded the weights"))
  np.testing.assert_array_equal(describe(photos[:2], tiny_dinov2), first)


def test_rows_agree_with_the_published_features(real_data, real_dinov2, tmp_path):
  for name in ("images/0003.jpg", "labels/0003.png", "names.txt"):  # The whole set is slow to read.
    (tmp_path / "nyu" / name).parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(real_data / "nyu" / name, tmp_path / "nyu" / name)
  (photo,) = reading.read(reading.DataSpec(tmp_path / "nyu")).photos
  published = np.load(real_data / "nyu/features/dinov2.npz")
  here = published["images"] == photo.path.stem
  by_box = dict(zip(map(tuple, published["boxes"][here]), published["features"][here], strict=True))
  expected = np.float32([by_box[region.box] for region in photo.regions])
  errors = np.linalg.norm(describe([photo], real_dinov2) - expected, axis=1)
  assert (errors < 0.1 * np.linalg.norm(expected, axis=1)).all()
