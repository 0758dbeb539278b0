"""Joins views and boxes into hits' scores, and finds a category's best photographs.

P: photographs, W: a photograph's boxes, V: its views.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import special

from comparative_sim.features import columns
from comparative_sim.search import gains, space
from comparative_sim.search.scoring import Search

_BLOCK = 128  # Photographs of a large index whose boxes are scored at once.
_LARGE = 0.25  # The share of the frame up to which a box is the more prominent as it grows.


class Found(NamedTuple):
  """The boxes of some photographs. An empty box stands for a whole photograph."""

  positions: np.ndarray  # [P] in the snapshot
  boxes: np.ndarray  # [P, W, 4]
  scores: np.ndarray  # [P, W] -inf is padding.
  rows: np.ndarray  # [P, W] the view or visit that counted for each box, or -1
  numbers: np.ndarray  # [P, W] its number among the index's boxes, or -1

  def take(self, which: np.ndarray | slice) -> "Found":
    return Found(*(field[which] for field in self))

  def joined(self, other: "Found") -> "Found":
    """Returns the photographs of both, best first."""
    width = max(self.scores.shape[1], other.scores.shape[1])
    found = Found(*map(np.concatenate, zip(self.widened(width), other.widened(width), strict=True)))
    return found.take(np.lexsort((found.positions, -found.scores.max(1))))

  def widened(self, width: int) -> "Found":
    gap = [(0, 0), (0, width - self.scores.shape[1]), (0, 0)]
    pairs = zip(self[1:], (0, -np.inf, -1, -1), strict=True)
    return Found(self.positions, *(np.pad(a, gap[: a.ndim], constant_values=b) for a, b in pairs))


def batches(search: Search, allowed: np.ndarray, exact: bool = False) -> Iterator[Found]:
  """Yields the `allowed` [P] photographs, best first. Take only as many batches as are needed.

  Boxes are scored only in the photographs that can still win.
  """
  allowed, boxes = allowed & search.searchable, search.scorer.boxes
  if not exact:
    search.scorer.prepare()
  if boxes and search.probe and (exact or not boxes.is_large):
    yield scored(search, np.flatnonzero(allowed))
    return
  bounds = _bounds(search, allowed)
  order = np.flatnonzero(allowed)[np.argsort(-bounds[allowed], kind="stable")]
  waiting, ceiling = scored(search, order[:0]), np.inf
  for start in range(0, len(order), _BLOCK):
    waiting = waiting.joined(scored(search, order[start : start + _BLOCK]))
    rest = bounds[order[start + _BLOCK :][:1]].max(initial=-np.inf)
    ready, waiting = (
      waiting.take(is_ready := waiting.scores.max(1) >= rest),
      waiting.take(~is_ready),
    )
    # A photograph that passed its bound is no longer put above an earlier batch.
    if len(ready.positions):
      yield ready._replace(scores=np.minimum(ready.scores, ceiling))
      ceiling = min(ceiling, ready.scores[-1].max())


def spread(search: Search, found: Found) -> Found:
  """Puts first some photographs that are each chosen as if those before it were wrong.

  A photograph takes the score of the place that it moves to, so scores still fall down the list.
  """
  views, config, best = search.scorer.views, search.scorer.config, found.scores.max(1)
  assert views
  rows = found.rows[np.arange(len(best)), found.scores.argmax(1)][:_BLOCK]
  appearance = views.table.rows.take(rows).appearance * (rows >= 0)[:, None]
  losses = config.margin * config.wrong_weight * (appearance @ appearance.T).clip(0) ** 2
  left, first = best[:_BLOCK].copy(), []
  for _ in range(min(config.neighbours, len(left))):
    first.append(int(left.argmax()))
    left -= losses[first[-1]]
    left[first[-1]] = -np.inf
  moved = found.take(np.append(first, np.delete(np.arange(len(best)), first)).astype(int))
  return moved._replace(scores=moved.scores + (best - moved.scores.max(1))[:, None])


def scored(search: Search, positions: np.ndarray) -> Found:
  """Scores every box of some photographs, and returns them best first."""
  views, boxes = search.scorer.views, search.scorer.boxes
  has_boxes = boxes.level.counts[positions] > 0 if boxes and search.probe else positions < 0
  plain = _of_views(search, positions[~has_boxes]) if views else None
  if plain and not has_boxes.any():
    return plain.joined(plain.take(slice(0)))
  found = _of_boxes(search, positions[has_boxes])
  return found.joined(plain or found.take(slice(0)))


def _bounds(search: Search, allowed: np.ndarray) -> np.ndarray:
  """Returns a score [P] that each photograph's best box does not pass."""
  views, boxes, probe = search.scorer.views, search.scorer.boxes, search.probe
  seen = np.zeros(len(allowed), np.float32)
  if views:
    frames = views.of_frames(search.scorer.rows[[search.number]], search.scorer.config.crop_cost)
    seen = np.nan_to_num(frames[:, 0]) - search.doubt
  if not (boxes and probe):
    return seen
  if not views:
    return boxes.bounds(probe, allowed, lambda best: best)
  has_boxes, fit = boxes.level.counts > 0, search.fit
  return boxes.bounds(probe, allowed, lambda best: seen + has_boxes * gains.of_boxes(fit, best))


def _seen(search: Search, positions: np.ndarray) -> Found:
  """Returns the photographs' views. The first is the whole, or the visit if that says more."""
  views, own = search.scorer.views, search.scorer.rows[search.number]
  assert views
  numbers, main = views.level.padded(positions), views.main[positions]
  rows = np.where(numbers >= 0, views.row_of[numbers], -1)
  cost = np.float32(search.scorer.config.crop_cost) * views.is_part[numbers]
  scores = np.where(numbers >= 0, own[rows] - cost, -np.inf)
  of_main = np.where(main >= 0, own[main] + views.lag[positions], 0)
  rows[:, 0] = np.where(of_main >= scores[:, 0], main, rows[:, 0])
  scores[:, 0] = np.maximum(of_main, scores[:, 0])
  scores -= search.doubt[positions, None]
  return Found(positions, views.level.places(numbers)["box"], scores, rows, np.full_like(rows, -1))


def _of_views(search: Search, positions: np.ndarray) -> Found:
  """With no boxes, the crops are the hits, and the first of them stands for the whole too."""
  found = _seen(search, positions)
  if found.scores.shape[1] > 1:
    has_crop = found.rows[:, 1] >= 0
    is_better = has_crop & (found.scores[:, 0] >= found.scores[:, 1])
    for field in (found.scores, found.rows):
      field[is_better, 1] = field[is_better, 0]
    found.scores[has_crop, 0] = -np.inf
  return found


def _of_boxes(search: Search, positions: np.ndarray) -> Found:
  """Scores photographs that have boxes."""
  assert search.scorer.boxes
  level = search.scorer.boxes.level
  numbers = level.padded(positions)
  places, own = level.places(numbers), search.of_boxes(numbers)
  if not search.scorer.views:
    return Found(positions, places["box"], own, np.full_like(numbers, -1), numbers)
  seen = _seen(search, positions)
  shown_in = columns.view_of(places["box"], seen.boxes[:, 1:])
  # A box is in the whole photograph too, so its crop counts only if that is the better view.
  chosen = np.where(np.take_along_axis(seen.scores, shown_in, 1) > seen.scores[:, :1], shown_in, 0)
  of_view, rows = (np.take_along_axis(each, chosen, 1) for each in (seen.scores, seen.rows))
  # A view's best box says whether the thing is in it. Its subject, which also counts being a
  # distinct thing, says better where. Other boxes are parts of that, or what stands around it.
  added, favour = gains.of_boxes(search.fit, own, False), own + _prominence(search, places)
  for view in range(seen.scores.shape[1]):
    is_candidate = chosen == view if view else np.isfinite(own)
    subjects = np.where(is_candidate, favour, -np.inf).argmax(1)
    here = np.flatnonzero(chosen[np.arange(len(own)), subjects] == view)
    best = np.where(chosen == view, own, -np.inf).max(1)
    added[here, subjects[here]] = gains.of_boxes(search.fit, best[here])
  scores = of_view + added
  # The whole's subject may have gone to a crop. The photograph is no less likely for that.
  first, whole = scores.argmax(1), seen.scores[:, 0] + gains.of_boxes(search.fit, own.max(1))
  np.maximum.at(scores, (np.arange(len(own)), first), whole)
  return Found(positions, places["box"], scores, rows, numbers)


def _prominence(search: Search, places: np.ndarray) -> np.ndarray:
  """Returns how likely each box [P, W] is to be its photograph's subject, in log odds.

  In a close-up, that is a large one.
  """
  boxes = places["box"].astype(np.float32)
  frames = (boxes[..., :2] + boxes[..., 2:]).max(1, keepdims=True).prod(-1)
  shares = (boxes[..., 2:].prod(-1) + 1) / (frames + 1)
  distinctness = search.scorer.config.box_weight * space.sound(places["objectness"])
  return distinctness + special.expit(search.fit) * np.log(shares.clip(0, _LARGE))
