import json

import numpy as np
import pytest

from comparative_sim.errors import InputError
from comparative_sim.features import descriptors
from comparative_sim.features.picture import Picture


@pytest.fixture(params=descriptors.KINDS)
def descriptor(request, photos):
  kind = request.param
  settings = {"words": 12} if kind in ("sift", "scene") else {}
  if kind in ("dinov2", "siglip"):
    settings["model"] = str(request.getfixturevalue(f"tiny_{kind}"))
  return descriptors.create(kind, settings, photos, 0)


def test_a_state_gives_the_same_rows_and_cache_entries(descriptor, photos):
  settings, arrays = descriptors.to_state(descriptor)
  restored = descriptors.from_state(json.loads(json.dumps(settings)), arrays)
  before, after = (
    d.describe(Picture(photos[0]), photos[0].regions) for d in (descriptor, restored)
  )
  np.testing.assert_array_equal(after, before)
  assert restored.fingerprint == descriptor.fingerprint


def test_any_shape_of_image_gets_finite_rows(descriptor, save_photo):
  for width, height in [(1, 1), (3, 2000), (2000, 2), (900, 700)]:
    pixels = np.random.default_rng(0).integers(256, size=(height, width, 3))
    photo = save_photo(pixels, (0, 0, width, height), (width - 1, height - 1, 1, 1))
    rows = descriptor.describe(Picture(photo), photo.regions)
    assert rows.shape == (2, descriptor.size) and rows.dtype == np.float32
    assert np.isfinite(rows).all()


def test_a_state_of_the_first_format_loads():
  state = {"kind": "sift", "version": 1, "words": 2, "step": 5, "patch": 12, "pixels": 10_000}
  restored = descriptors.from_state(state, {"codebook": np.eye(2, 128, dtype=np.float32)})
  assert (restored.size, restored.step, restored.codebook.shape) == (2, 5, (2, 128))


def test_a_state_of_a_later_format_asks_for_an_upgrade():
  with pytest.raises(InputError, match="Upgrade"):
    descriptors.from_state({"kind": "phog", "version": 99}, {})


def test_equal_settings_share_a_fingerprint_and_others_do_not():
  four, also_four, five = (descriptors.create("phog", {"bins": n}, [], 0) for n in (4, 4.0, 5))
  assert four.fingerprint == also_four.fingerprint != five.fingerprint


@pytest.mark.parametrize(
  ("kind", "settings", "message"),
  [
    ("surf", {}, "no descriptor 'surf'. Choose one of sift"),
    ("sift", {"word": 5}, "no setting 'word'.*'words'"),
    ("sift", {"words": 1}, "whole number from 2 to 10,000, got 1"),
    ("sift", {"words": 2.5}, "whole number"),
    ("sift", {"words": "800"}, "whole number"),
    ("sift", {"words": True}, "whole number"),
    ("sift", {"words": None}, "whole number"),
    ("siglip", {"margin": float("nan")}, "a number from 0 to 2"),
    ("dinov2", {"model": 3}, "of type str"),
  ],
)
def test_bad_settings_are_named(kind, settings, message):
  with pytest.raises(InputError, match=message):
    descriptors.create(kind, settings, [], 0)
