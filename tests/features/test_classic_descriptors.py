import dataclasses

import numpy as np
import pytest
from scipy.cluster.vq import vq

from comparative_sim.errors import InputError
from comparative_sim.features import descriptors, extraction, handcrafted, sift
from comparative_sim.features.picture import Picture
from comparative_sim.photos.regions import Photo, Region

WORDS = {"words": 12}


def rows_of(photo, kind, training_photos=(), **settings):
  descriptor = descriptors.create(kind, settings, training_photos, 0)
  return extraction.describe([photo], {kind: descriptor})[kind]


def stripes(size=64):
  """Upright stripes, 4 pixels wide."""
  return np.broadcast_to((np.arange(size) // 4 % 2 * 255)[:, None], (size, size, 3)).astype("u1")


def test_sift_bins_follow_the_direction_of_edges():
  def by_direction(pixels):
    return np.square(sift.on_grid(pixels, 8, 16)).reshape(-1, 8).sum(0) / 64

  assert by_direction(stripes())[[0, 4]].sum() == pytest.approx(1, abs=0.01)
  assert by_direction(stripes().swapaxes(0, 1).copy())[[2, 6]].sum() == pytest.approx(1, abs=0.01)


def test_sift_rows_count_the_nearest_words_under_the_box(photos):
  descriptor = descriptors.create("sift", WORDS | {"step": 8}, photos, 0)
  picture = Picture(photos[0])
  inside = sift.on_grid(picture.pixels, 8, 16)[:4, :6].reshape(24, 128)
  expected = np.bincount(vq(inside, descriptor.codebook)[0], minlength=12) / 24
  np.testing.assert_allclose(descriptor.describe(picture, photos[0].regions)[0], expected)


def test_the_codebook_depends_on_the_training_pixels_and_the_seed_alone(photos, monkeypatch):
  def learn(training_photos, seed=0):
    return descriptors.create("sift", WORDS, training_photos, seed).codebook

  monkeypatch.setattr(sift.cache, "read", lambda key: None)
  first = learn(photos[:3])
  for held_out in photos[3:]:
    held_out.path.write_bytes(photos[0].path.read_bytes())
  renamed = [dataclasses.replace(photo, id="other", regions=()) for photo in photos[2::-1]]
  np.testing.assert_array_equal(learn(renamed), first)
  assert not np.array_equal(learn(photos[:2]), first)
  assert not np.array_equal(learn(photos[:3], seed=1), first)


def test_describing_test_photographs_leaves_the_codebook_and_other_rows_alone(photos):
  descriptor = descriptors.create("sift", WORDS, photos[:3], 0)
  before = descriptor.codebook.copy()
  together = extraction.describe(photos[::-1], {"sift": descriptor})["sift"]
  np.testing.assert_array_equal(descriptor.codebook, before)
  alone = descriptor.describe(Picture(photos[0]), photos[0].regions)
  np.testing.assert_array_equal(together[-3:], alone)


def test_sift_and_scene_share_one_cached_codebook(photos, monkeypatch):
  first = descriptors.create("sift", WORDS, photos, 0)
  monkeypatch.setattr(sift.Sift, "_learn_codebook", lambda *_: pytest.fail("learned twice"))
  scene = descriptors.create("scene", WORDS, photos, 0)
  np.testing.assert_array_equal(scene.codebook, first.codebook)


def test_scene_rows_are_the_whole_image_for_every_region(photos):
  whole = dataclasses.replace(photos[0], regions=(Region("", (0, 0, 96, 64)),))
  expected = rows_of(whole, "sift", photos, **WORDS).repeat(3, 0)
  np.testing.assert_array_equal(rows_of(photos[0], "scene", photos, **WORDS), expected)


def test_sift_needs_training_photographs():
  with pytest.raises(InputError, match="training split"):
    descriptors.create("sift", {}, [], 0)


def test_sift_learns_from_one_blank_photograph(save_photo):
  blank = save_photo(np.zeros((9, 9, 3)), (0, 0, 9, 9))
  assert rows_of(blank, "sift", [blank], **WORDS).sum() == pytest.approx(1)


def test_phog_places_edges_by_direction_and_cell(save_photo):
  pixels = np.zeros((64, 64, 3))
  pixels[4:28, 36:60] = stripes(24)
  pixels[40:56, 8:24] = 255
  striped, whole = rows_of(save_photo(pixels, (40, 8, 16, 16), (0, 0, 64, 64)), "phog", levels=1)
  upright = np.eye(8)[0]
  np.testing.assert_allclose(striped, np.r_[upright / 2, np.tile(upright / 8, 4)], atol=1e-6)
  cells = whole[8:].reshape(2, 2, 8)
  assert cells.any(-1).tolist() == [[False, True], [True, False]]
  assert cells[1, 0, 0] == pytest.approx(cells[1, 0, 4])  # A square's sides.


def test_phog_of_a_flat_region_is_zero(save_photo):
  assert not rows_of(save_photo(np.full((20, 20, 3), 90), (0, 0, 9, 9)), "phog").any()


def test_colour_gives_each_colour_its_share(save_photo):
  pixels = np.full((10, 40, 3), 128)
  pixels[:, :10] = 255, 0, 0
  red, mixed = rows_of(save_photo(pixels, (0, 0, 10, 10), (0, 0, 40, 10)), "colour")
  expected = np.zeros((5, 9, 9))
  expected[2, 8, 8] = 0.25  # Red is L 53, a 80, b 67.
  expected[2, 4, 4] = 0.75  # Grey is L 54, a 0, b 0.
  np.testing.assert_allclose(mixed, expected.ravel())
  assert red.reshape(5, 9, 9)[2, 8, 8] == 1


def test_geometry_sees_size_shape_and_height_but_not_resolution_or_side():
  boxes = [(10, 10, 40, 20), (300, 10, 40, 20), (10, 10, 20, 40), (10, 400, 40, 20)]
  rows = rows_of(Photo("", None, 640, 480, tuple(Region("", box) for box in boxes)), "geometry")
  doubled = rows_of(Photo("", None, 1280, 960, (Region("", (20, 20, 80, 40)),)), "geometry")
  np.testing.assert_allclose(doubled[0], rows[0])
  overlaps = np.minimum(rows[0], rows).sum(1)
  assert overlaps[1] == pytest.approx(1) and 0 < overlaps[2] < 0.5 and overlaps[3] == 0


def test_geometry_from_boxes_takes_the_images_to_reach_as_far_as_they_do():
  boxes = np.array([(10, 10, 40, 20), (600, 400, 40, 80)])
  expected = handcrafted.Geometry().of_boxes(boxes, 640, 480)
  np.testing.assert_array_equal(handcrafted.from_boxes(boxes), expected)
