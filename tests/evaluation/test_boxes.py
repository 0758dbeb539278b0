import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from pycocotools import mask

from comparative_sim.evaluation import boxes as geometry
from comparative_sim.features import windows


@given(st.integers(0, 1000))
def test_peaks_fall_in_score_and_do_not_overlap(seed):
  random = np.random.default_rng(seed)
  boxes, scores = random.integers(1, 40, (50, 4)), random.normal(size=50)
  scores[:10] = -np.inf
  tops, numbers, shown = zip(*geometry.peaks(boxes, scores, 50, votes=seed % 2), strict=True)
  assert list(tops) == sorted(tops, reverse=True)
  assert tops[0] == scores.max()
  assert min(numbers) >= 10
  overlaps = mask.iou(np.float64(shown), np.float64(shown), [0] * len(shown))
  assert np.triu(overlaps, 1).max() <= 0.3


def test_windows_vote_for_a_box_that_fits_better_than_any_of_them():
  boxes, thing = windows.propose(320, 240), np.array([101, 67, 75, 48])
  overlaps = geometry.iou(boxes, thing)
  (peak,) = geometry.peaks(boxes, overlaps, 1, votes=True)
  assert geometry.iou(peak.box[None], thing) > overlaps.max()


def test_heat_is_highest_at_the_best_window():
  boxes = np.array([[0, 0, 96, 48], [0, 0, 24, 24], [72, 24, 24, 24]])
  heat = geometry.heat(boxes, np.array([0, 0, 1]), 96, 48)
  row, column = np.unravel_index(heat.argmax(), heat.shape)
  assert heat.shape == (24, 48)
  assert (row >= 12, column >= 36) == (True, True)
