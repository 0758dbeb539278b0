"""Surface patterns. Each maps pixel coordinates [H, W] to the amount of ink [H, W], from 0 to 1."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

Pattern = Callable[[np.ndarray, np.ndarray, Generator], np.ndarray]


def noise(shape: tuple[int, ...], width: float, height: float, rng: Generator) -> np.ndarray:
  """Returns smooth noise of about unit variance, with blobs `width` by `height` pixels."""
  coarse = rng.standard_normal((int(shape[0] / height) + 2, int(shape[1] / width) + 2), np.float32)
  return cv2.resize(coarse, (shape[1], shape[0]), interpolation=cv2.INTER_CUBIC)


def _inside(distance: np.ndarray) -> np.ndarray:
  """Turns a signed distance in pixels into ink with a smooth edge."""
  return np.clip(0.5 + distance, 0, 1)


def _nearest_two(x: np.ndarray, y: np.ndarray, spacing: float, rng: Generator) -> np.ndarray:
  """Returns the distances [2, H, W] to the nearest two points of a jittered grid."""
  jitter = rng.uniform(0.2, 0.8, (2, 32, 32)).astype(np.float32)
  across, down = np.mgrid[-1:2, -1:2].reshape(2, 9, 1, 1).astype(np.float32)
  column, row = np.floor(x / spacing) + across, np.floor(y / spacing) + down
  dx, dy = jitter[:, row.astype(int) % 32, column.astype(int) % 32]
  return np.sort(np.hypot((column + dx) * spacing - x, (row + dy) * spacing - y), axis=0)[:2]


def spots(x: np.ndarray, y: np.ndarray, rng: Generator) -> np.ndarray:
  return _inside(2.3 - _nearest_two(x, y, 7.5, rng)[0])


def rosettes(x: np.ndarray, y: np.ndarray, rng: Generator) -> np.ndarray:
  distance = _nearest_two(x, y, 8.5, rng)[0]
  return _inside(2.9 - distance) * (1 - 0.6 * _inside(1.5 - distance))


def stripes(x: np.ndarray, y: np.ndarray, rng: Generator) -> np.ndarray:
  return _inside(1.5 * np.sin(0.8 * x + 0.7 * noise(x.shape, 18, 14, rng)) - 0.3)


def plates(x: np.ndarray, y: np.ndarray, rng: Generator) -> np.ndarray:
  first, second = _nearest_two(x, y, 10, rng)
  return _inside((second - first) / 2 - 0.9)


def scales(x: np.ndarray, y: np.ndarray, rng: Generator) -> np.ndarray:
  along = (y + 4 * (x // 6 % 2)) % 8 - 4
  return 0.7 * _inside(0.7 - np.abs(np.hypot(6 - x % 6, along) - 5))


def bricks(x: np.ndarray, y: np.ndarray, rng: Generator) -> np.ndarray:
  joint = np.minimum(np.abs(y % 6 - 3), np.abs((x + 6 * ((y + 3) // 6 % 2)) % 12 - 6))
  return 0.7 * _inside(0.6 - joint)


def fur(x: np.ndarray, y: np.ndarray, rng: Generator) -> np.ndarray:
  return np.clip(0.2 + 0.13 * noise(x.shape, 9, 1.6, rng), 0, 1)


def wool(x: np.ndarray, y: np.ndarray, rng: Generator) -> np.ndarray:
  return 0.4 * _inside(0.8 - np.abs(_nearest_two(x, y, 8, rng)[0] - 3.2))


def leaves(x: np.ndarray, y: np.ndarray, rng: Generator) -> np.ndarray:
  return 0.7 * _inside(0.8 * noise(x.shape, 3.5, 3, rng))
