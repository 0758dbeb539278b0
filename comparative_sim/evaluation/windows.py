"""From the scores of a photograph's windows to its hits and its heat map. W: windows."""

import numpy as np

_MOST_IOU = 0.3
_MOST_INSIDE = 0.7  # Of the smaller box: a part of a hit is not another hit.
_TOLERANCE = 0.3  # Of a peak's lead over the photograph's median window.
_HEAT_CELLS = 48  # Along the longer side.


def overlapping(boxes: np.ndarray, box: np.ndarray) -> np.ndarray:
  """Tells which `boxes` [W, (x, y, width, height)] show the same thing as `box` [4]."""
  near = np.maximum(boxes[:, :2], box[:2])
  far = np.minimum(boxes[:, :2] + boxes[:, 2:], box[:2] + box[2:])
  shared = (far - near).clip(0).prod(1)
  areas, area = boxes[:, 2:].prod(1), box[2:].prod()
  is_inside = shared > _MOST_INSIDE * np.minimum(areas, area)
  return is_inside | (shared > _MOST_IOU * (areas + area - shared))


def peaks(
  boxes: np.ndarray, scores: np.ndarray, count: int, floor: float = -np.inf
) -> list[tuple[float, int]]:
  """Non-maximum suppression. Returns the score and window of up to `count` peaks above `floor`.

  The purest part of a thing scores highest, so a peak is shown by the largest window over it
  that scores nearly as well. A score of -inf rules a window out.
  """
  found: list[tuple[float, int]] = []
  left = scores.copy()
  while len(found) < count and left.max() > floor:
    top, typical = left.max(), np.median(scores[np.isfinite(scores)])
    around = overlapping(boxes, boxes[left.argmax()])
    is_near = around & (left >= min(top, top - _TOLERANCE * (top - typical)))
    shown = int(np.argmax(boxes[:, 2:].prod(1) * is_near))
    found.append((float(top), shown))
    left[around | overlapping(boxes, boxes[shown])] = -np.inf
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
