import dataclasses

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from comparative_sim.features.picture import Picture
from comparative_sim.photos.regions import Photo, Region


@dataclasses.dataclass(frozen=True)
class Speckles:
  seed: int

  def draw(self, box):
    mask = np.random.default_rng(self.seed).random((box[3], box[2])) < 0.5
    mask[0, 0] = True
    return mask


@st.composite
def cases(draw):
  width, height = draw(st.integers(1, 30)), draw(st.integers(1, 30))
  x, y = draw(st.integers(0, width - 1)), draw(st.integers(0, height - 1))
  box = x, y, draw(st.integers(1, width - x)), draw(st.integers(1, height - y))
  outline = draw(st.none() | st.builds(Speckles, st.integers(0, 9)))
  grid = draw(st.integers(1, 12)), draw(st.integers(1, 12))
  return Photo("", None, width, height), Region("", box, outline), grid


def under_the_mask(values, photo, region):
  """Enlarges the mask and the grid to a common size, where no cell is shared."""
  x, y, width, height = region.box
  mask = np.zeros((photo.height, photo.width), bool)
  mask[y : y + height, x : x + width] = region.mask()
  fine_mask = mask.repeat(values.shape[0], 0).repeat(values.shape[1], 1)
  return values.repeat(photo.height, 0).repeat(photo.width, 1)[fine_mask]


@given(cases())
def test_means_are_exact_area_averages(case):
  photo, region, grid = case
  vectors = np.random.default_rng(0).normal(size=(*grid, 3)).astype(np.float32)
  expected = under_the_mask(vectors.astype(float), photo, region).mean(0)
  np.testing.assert_allclose(Picture(photo).means(vectors, [region]), [expected], atol=1e-5)


@given(cases())
def test_histograms_are_exact_area_shares(case):
  photo, region, grid = case
  labels = np.random.default_rng(0).integers(5, size=grid)
  counts = np.bincount(under_the_mask(labels, photo, region), minlength=5)
  found = Picture(photo).histograms(labels, 5, [region])
  np.testing.assert_allclose(found, [counts / counts.sum()], atol=1e-6)
