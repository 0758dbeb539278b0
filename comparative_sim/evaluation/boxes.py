"""Overlaps, peaks and heat maps of boxes [W, (x, y, width, height)]."""

from typing import NamedTuple

import numpy as np

Box = tuple[int, int, int, int]

_MOST_IOU = 0.3
_MOST_INSIDE = 0.7  # Of the smaller box: a part of a hit is not another hit.
MOST_INSIDE_VOTED = 0.25  # A voted box is rough, so a box that cuts it is a slice of the thing.
_VOTING_TEMPERATURE = 0.2  # As a share of a peak's lead over the photograph's median box.
_HEAT_CELLS = 48  # Along the longer side.


class Peak(NamedTuple):
  """One thing in a photograph."""

  score: float
  number: int  # Of the box that has this score.
  box: np.ndarray  # [4] where the thing is


def iou(boxes: np.ndarray, box: np.ndarray) -> np.ndarray:
  """Returns the intersection over union [W] of `boxes` with `box` [4]."""
  shared, areas, area = _areas(boxes, box)
  return shared / (areas + area - shared)


def overlapping(boxes: np.ndarray, box: np.ndarray, inside: float = _MOST_INSIDE) -> np.ndarray:
  """Tells which `boxes` show the same thing as `box` [4]."""
  shared, areas, area = _areas(boxes, box)
  is_inside = shared > inside * np.minimum(areas, area)
  return is_inside | (shared > _MOST_IOU * (areas + area - shared))


def rescaled(box: Box, frame: tuple[int, int] | None, size: tuple[int, int]) -> Box:
  """Returns a box that was drawn in `frame`, for the same picture at another `size`."""
  across, down = np.divide(size, frame or size)
  x, y = int(box[0] * across), int(box[1] * down)
  return x, y, max(1, int(box[2] * across)), max(1, int(box[3] * down))


def suppressed(boxes: np.ndarray, scores: np.ndarray, count: int, most_iou: float) -> list[int]:
  """Plain non-maximum suppression. Returns up to `count` of the boxes' numbers, best first."""
  kept: list[int] = []
  left = scores.copy()
  while len(kept) < count and left.max() > -np.inf:
    kept.append(int(left.argmax()))
    left[iou(boxes, boxes[kept[-1]]) > most_iou] = -np.inf
  return kept


def peaks(boxes: np.ndarray, scores: np.ndarray, count: int, votes: bool = False) -> list[Peak]:
  """Returns up to `count` distinct things, best first. A score of -inf rules a box out.

  With `votes`, a peak's box is a mean of the boxes around it, in which the better count for more.
  """
  found: list[Peak] = []
  inside = MOST_INSIDE_VOTED if votes else _MOST_INSIDE
  left = scores.copy()
  while len(found) < count and (top := left.max()) > -np.inf:
    number = int(left.argmax())
    box = boxes[number]
    around = overlapping(boxes, box)
    if votes and (lead := top - np.median(scores[np.isfinite(scores)])) > 0:
      weights = np.exp((left[around] - top) / (_VOTING_TEMPERATURE * lead))
      mean = np.average(boxes[around], 0, weights)
      corners = np.round(mean[:2]), np.round(mean[:2] + mean[2:])
      box = np.append(corners[0], corners[1] - corners[0]).astype(int)
      around |= overlapping(boxes, box, inside)
    if not any(overlapping(box[None], each.box, inside) for each in found):
      found.append(Peak(float(top), number, box))
    left[around] = -np.inf
  return found


def heat(boxes: np.ndarray, scores: np.ndarray, width: int, height: int) -> np.ndarray:
  """Returns the mean score [rows, columns] of the windows over each place.

  A window's weight falls off from its centre, and with its area: small windows place things best.
  """

  def profiles(axis: int, extent: int) -> np.ndarray:
    cells = max(1, round(_HEAT_CELLS * extent / max(width, height)))
    places = (np.arange(cells) + 0.5) * extent / cells
    starts, lengths = boxes[:, axis, None], boxes[:, axis + 2, None]
    return np.exp(-4 * ((places - starts) / lengths - 0.5) ** 2) / lengths

  across, down = profiles(0, width), profiles(1, height)
  return (down.T * scores) @ across / (down.T @ across)


def _areas(boxes: np.ndarray, box: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
  near = np.maximum(boxes[:, :2], box[:2])
  far = np.minimum(boxes[:, :2] + boxes[:, 2:], box[:2] + box[2:])
  return np.maximum(far - near, 0).prod(1), boxes[:, 2:].prod(1), box[2:].prod()
