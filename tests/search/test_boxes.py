import itertools

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from pycocotools import mask

from comparative_sim.search import boxes as geometry


@given(st.integers(0, 1000))
def test_peaks_fall_in_score_and_do_not_overlap(seed):
  random = np.random.default_rng(seed)
  boxes, scores = random.integers(1, 40, (50, 4)), random.normal(size=50)
  scores[:10] = -np.inf
  tops, shown = zip(*geometry.peaks(boxes, scores, 50, tolerance=seed % 2 * 0.3), strict=True)
  assert list(tops) == sorted(tops, reverse=True)
  assert tops[0] == scores.max()
  assert min(shown) >= 10
  overlaps = mask.iou(boxes.astype(float), boxes.astype(float), [0] * 50)
  assert all(overlaps[pair] <= 0.3 for pair in itertools.combinations(shown, 2))


def test_a_peak_is_shown_by_the_whole_thing():
  boxes = np.array([[10, 10, 5, 5], [5, 5, 20, 20], [0, 0, 99, 99], [50, 50, 5, 5], [70, 5, 5, 5]])
  assert geometry.peaks(boxes, np.array([1, 0.95, 0.1, 0, 0]), 1, tolerance=0.3) == [(1, 1)]


def test_heat_is_highest_at_the_best_window():
  boxes = np.array([[0, 0, 96, 48], [0, 0, 24, 24], [72, 24, 24, 24]])
  heat = geometry.heat(boxes, np.array([0, 0, 1]), 96, 48)
  row, column = np.unravel_index(heat.argmax(), heat.shape)
  assert heat.shape == (24, 48)
  assert (row >= 12, column >= 36) == (True, True)
