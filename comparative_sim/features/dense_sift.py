"""SIFT descriptors at chosen places, upright and of one size."""

import cv2
import numpy as np

_BINS_ACROSS = 4
_BIN_WIDTH = 1.5  # OpenCV's, in units of a keypoint's size.


def at(pixels: np.ndarray, points: np.ndarray, patch: int) -> np.ndarray:
  """Returns SIFT [P, 128] of squares `patch` pixels wide, centred on `points` [P, (x, y)]."""
  size = patch / (_BINS_ACROSS * _BIN_WIDTH)
  keypoints = [cv2.KeyPoint(x, y, size, 0) for x, y in points.tolist()]
  _, histograms = cv2.SIFT.create().compute(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), keypoints)
  return histograms / np.maximum(np.linalg.norm(histograms, axis=1, keepdims=True), 1)


def on_grid(pixels: np.ndarray, step: int, patch: int) -> np.ndarray:
  """Returns SIFT [rows, columns, 128] at the centres of cells about `step` pixels wide."""
  ys, xs = (_centres(extent, step) for extent in pixels.shape[:2])
  points = np.stack(np.meshgrid(xs, ys), -1).reshape(-1, 2)
  return at(pixels, points, patch).reshape(len(ys), len(xs), -1)


def _centres(extent: int, step: int) -> np.ndarray:
  cells = max(1, round(extent / step))
  return np.floor((np.arange(cells) + 0.5) * extent / cells)
