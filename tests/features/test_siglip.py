import numpy as np
import pytest

from comparative_sim.features import descriptors, extraction


@pytest.mark.parametrize(
  ("box", "square"),
  [
    ((80, 45, 40, 10), np.s_[24:76, 74:126]),  # 1.3 times the longer side.
    ((99, 49, 1, 1), np.s_[42:57, 92:107]),  # At least 0.075 of the image.
    ((0, 0, 40, 10), np.s_[:31, :46]),
  ],
)
def test_a_region_is_seen_in_a_square(box, square, save_photo, tiny_siglip):
  pixels = np.random.default_rng(0).integers(256, size=(100, 200, 3))
  crop = pixels[square]
  photos = [save_photo(pixels, box), save_photo(crop, (0, 0, *crop.shape[1::-1]))]
  siglip = descriptors.create("siglip", {"model": str(tiny_siglip)}, [], 0)
  np.testing.assert_allclose(*extraction.describe(photos, {"": siglip})[""][:], atol=1e-5)
