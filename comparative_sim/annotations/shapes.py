"""Shapes as tools draw or paint them, and the regions that they cover in an image.

Coordinates are continuous: pixel (0, 0) is the square from (0, 0) to (1, 1).
"""

import dataclasses
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from pycocotools import mask as coco_mask
from scipy.sparse import csgraph, csr_array

from comparative_sim.errors import InputError
from comparative_sim.photos.regions import Box, Region

MAX_POINTS = 100_000  # Of one polygon.
MAX_COORDINATE = 1_000_000
MAX_PERIMETER = 5_000_000  # Drawing a polygon takes memory in proportion to this.
_GRID = 5  # pycocotools draws in fifths of a pixel. On its grid, float32 changes no mask.

Bounds = tuple[float, float, float, float]  # left, top, right, bottom


@dataclasses.dataclass(frozen=True, slots=True)
class Polygons:
  """The outline of a union of polygons."""

  rings: tuple[bytes, ...]  # Each float32 [P, 2], in the image's coordinates.

  def draw(self, box: Box) -> np.ndarray:
    mask = self.fill(box)
    return mask if mask.any() else ~mask  # A sliver can miss every pixel's centre.

  def fill(self, box: Box) -> np.ndarray:
    x, y, width, height = box
    # The margin keeps coordinates positive: pycocotools rounds negative ones differently.
    rings = [(_unpack(ring) - (x - 1, y - 1)).ravel().tolist() for ring in self.rings]
    runs = coco_mask.merge(coco_mask.frPyObjects(rings, height + 1, width + 1))
    return np.ascontiguousarray(coco_mask.decode(runs)[1:, 1:], bool)


@dataclasses.dataclass(frozen=True, slots=True)
class Bitmap:
  """The outline of any set of pixels, as its runs along the rows of its box."""

  edges: bytes  # int32 [runs, 2]: where each run starts and ends in the flattened box.

  def draw(self, box: Box) -> np.ndarray:
    _, _, width, height = box
    lengths = np.diff(np.frombuffer(self.edges, np.int32), prepend=0, append=width * height)
    return runs(lengths, height, width)


class Shape(NamedTuple):
  """A shape that is not yet clipped to its image."""

  bounds: Bounds
  outline: Polygons | Bitmap | None  # None: the shape fills its bounds.


class Relative(NamedTuple):
  """Two corners of a box, or a polygon's points, as fractions of an image's width and height."""

  values: tuple[float, ...]  # x, y, x, y, ...

  def within(self, width: int, height: int) -> Shape:
    points = (coordinates(self.values) * (width, height)).round(6)
    return rectangle(points) if len(points) == 2 else polygon(points)


def relative(values: Sequence[float]) -> Relative:
  """Returns a shape in fractions, which may reach a little past the image."""
  if (farthest := max(values, key=abs)) > 2 or farthest < -1:
    raise InputError(f"its coordinates should be fractions from 0 to 1, but one is {farthest:g}")
  return Relative(tuple(values))


def coordinates(values: Any) -> np.ndarray:
  """Returns points [P, 2] from numbers or their text, flat or in pairs."""
  try:
    points = np.array(values, float)
    if points.ndim > 1 and points.shape[1:] != (2,):
      raise ValueError("they are not pairs")
    points = points.reshape(-1, 2)
  except (TypeError, ValueError, OverflowError) as error:
    raise InputError(f"its coordinates are not pairs of numbers: {values!r:.60}") from error
  if len(points) > MAX_POINTS:
    raise InputError(f"it has {len(points):,} points, and the limit is {MAX_POINTS:,}")
  if not np.abs(points).max(initial=0) <= MAX_COORDINATE:
    raise InputError(f"a coordinate is missing, not a number, or beyond {MAX_COORDINATE:,}")
  return points


def polygon(values: Any) -> Shape:
  """Returns the polygon through three or more points."""
  points = coordinates(values)
  if len(points) < 3:
    raise InputError(f"a polygon needs 3 points, and it has {len(points)}")
  xs, ys = points.T.tolist()
  left, top, right, bottom = bounds = min(xs), min(ys), max(xs), max(ys)
  if len(points) <= 5 and _is_upright_rectangle(xs, ys):
    return Shape(bounds, None)
  may_be_long = len(points) * (right - left + bottom - top) > MAX_PERIMETER
  if may_be_long and np.abs(np.diff(points, axis=0)).sum() > MAX_PERIMETER:
    raise InputError(f"its outline is longer than the limit of {MAX_PERIMETER:,} pixels")
  snapped = np.floor(points * _GRID + 0.5) / _GRID
  return Shape(bounds, Polygons((snapped.astype(np.float32).tobytes(),)))


def rectangle(corners: Any, degrees: float = 0) -> Shape:
  """Returns the rectangle between two opposite corners, turned clockwise about its centre."""
  points = coordinates(corners)
  if len(points) != 2:
    raise InputError(f"a rectangle needs 2 corners, and it has {len(points)}")
  (left, right), (top, bottom) = map(sorted, points.T.tolist())
  if not degrees:
    return Shape((left, top, right, bottom), None)
  return _turned(np.array([[left, top], [right, top], [right, bottom], [left, bottom]]), degrees)


def ellipse(centre: Any, radii: Any, degrees: float = 0) -> Shape:
  """Returns an ellipse, turned clockwise about its centre, as a polygon of 128 sides."""
  angles = np.linspace(0, 2 * np.pi, 128, endpoint=False)
  circle = np.stack([np.cos(angles), np.sin(angles)], axis=1)
  return _turned(coordinates(centre) + coordinates(radii) * circle, degrees)


def pixels(mask: np.ndarray, x: int = 0, y: int = 0) -> Shape:
  """Returns the true pixels of a boolean mask whose top left corner is at (x, y)."""
  rows, columns = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
  if not len(rows):
    raise InputError("its mask is empty")
  left, top, right, bottom = map(int, (columns[0], rows[0], columns[-1] + 1, rows[-1] + 1))
  mask = mask[top:bottom, left:right]
  edges = np.flatnonzero(np.diff(mask.ravel(), prepend=False, append=False))
  outline = None if mask.all() else Bitmap(edges.astype(np.int32).tobytes())
  return Shape((x + left, y + top, x + right, y + bottom), outline)


def runs(lengths: Any, rows: int, columns: int) -> np.ndarray:
  """Returns the mask [rows, columns] whose runs, row by row, are false, true, false, ..."""
  try:
    counts = np.array(lengths, np.int32)
  except (TypeError, ValueError, OverflowError) as error:
    raise InputError("its mask's run lengths are not whole numbers") from error
  if counts.ndim != 1 or counts.min(initial=0) < 0 or counts.sum() != rows * columns:
    raise InputError("its mask's run lengths do not fit its size")
  return np.repeat(np.arange(len(counts)) % 2 == 1, counts).reshape(rows, columns)


def region(name: str, parts: Sequence[Shape], width: int, height: int) -> Region:
  """Returns the union of the parts, clipped to an image of the given size."""
  lefts, tops, rights, bottoms = zip(*(part.bounds for part in parts), strict=True)
  left, top, right, bottom = min(lefts), min(tops), max(rights), max(bottoms)
  if left == right or top == bottom:
    raise InputError("it has no area")
  if left >= width or top >= height or right <= 0 or bottom <= 0:
    raise InputError(f"it lies outside the {width} x {height} image")
  (x, w), (y, h) = _span(left, right, width), _span(top, bottom, height)
  box = x, y, w, h
  inside = left >= 0 and top >= 0 and right <= width and bottom <= height
  if len(parts) == 1 and (inside or parts[0].outline is None):
    return Region(name, box, parts[0].outline)
  polygons = [part.outline for part in parts if isinstance(part.outline, Polygons)]
  if inside and len(polygons) == len(parts):
    return Region(name, box, Polygons(tuple(ring for each in polygons for ring in each.rings)))
  mask = np.zeros((h, w), bool)
  for part in parts:
    mask |= _draw(part, box)
  if not mask.any():
    raise InputError(f"it covers no pixel of the {width} x {height} image")
  return region(name, [pixels(mask, x, y)], width, height)


def _span(start: float, end: float, size: int) -> tuple[int, int]:
  """Returns the first pixel and the count of those whose centres lie between; at least one."""
  first = min(max(math.floor(start + 0.5), 0), size - 1)
  return first, max(min(math.floor(end + 0.5), size) - first, 1)


def _draw(shape: Shape, box: Box) -> np.ndarray:
  if isinstance(shape.outline, Polygons):
    return shape.outline.fill(box)
  left, top, right, bottom = shape.bounds
  xs, ys = np.arange(box[2]) + box[0] + 0.5, np.arange(box[3]) + box[1] + 0.5
  columns, rows = (left < xs) & (xs <= right), (top < ys) & (ys <= bottom)
  mask = np.outer(rows, columns)
  if shape.outline is not None:
    own = shape.outline.draw((0, 0, int(right - left), int(bottom - top)))
    within = np.ix_((ys[rows] - top).astype(int), (xs[columns] - left).astype(int))
    mask[np.ix_(rows, columns)] = own[within]
  return mask


def _turned(points: np.ndarray, degrees: float) -> Shape:
  cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
  centre = points.mean(axis=0)
  return polygon(((points - centre) @ [[cos, sin], [-sin, cos]] + centre).round(6))


def _is_upright_rectangle(xs: list[float], ys: list[float]) -> bool:
  straight = all(xs[i] == xs[i - 1] or ys[i] == ys[i - 1] for i in range(len(xs)))
  return straight and len(set(xs)) == len(set(ys)) == 2 and len(set(zip(xs, ys, strict=True))) == 4


def _unpack(ring: bytes) -> np.ndarray:
  return np.frombuffer(ring, np.float32).reshape(-1, 2)


class Component(NamedTuple):
  """An instance, or 8-connected pixels of one value that belong to no instance."""

  value: int
  area: int
  is_instance: bool
  shape: Shape


def components(classes: np.ndarray, instances: np.ndarray | None = None) -> Iterator[Component]:
  """Yields the components of a map [height, width], by value. Instance 0 is no instance.

  All classes are cut at once, on the R runs of equal pixels, which are far fewer than the pixels.
  """
  begins = np.ones(classes.shape, bool)
  begins[:, 1:] = classes[:, 1:] != classes[:, :-1]
  if instances is not None:
    begins[:, 1:] |= instances[:, 1:] != instances[:, :-1]
  starts = np.flatnonzero(begins)
  lengths = np.diff(starts, append=classes.size)
  values = classes.ravel()[starts]
  owners = np.zeros_like(starts) if instances is None else instances.ravel()[starts]
  groups = np.where(owners, 0, _connect(starts, values, owners, classes.shape))

  order = np.lexsort((groups, owners, values))
  keys = np.stack([values, owners, groups])[:, order]
  firsts = np.flatnonzero(np.r_[True, np.diff(keys).any(axis=0)])
  shapes = _run_shapes(starts[order], lengths[order], firsts, classes.shape[1])
  areas = np.add.reduceat(lengths[order], firsts)
  value, owner, _ = keys[:, firsts]
  return map(Component, value.tolist(), areas.tolist(), (owner != 0).tolist(), shapes)


def _connect(
  starts: np.ndarray, values: np.ndarray, owners: np.ndarray, shape: tuple[int, ...]
) -> np.ndarray:
  """Returns a number [R] that runs share if a chain of equal, touching runs joins them."""
  height, width = shape
  rows, columns = np.divmod(starts, width)
  # Where two runs touch, the one that starts later does so with its first pixel.
  probes = [
    (rows + down).clip(0, height - 1) * width + (columns - back).clip(0)
    for down, back in itertools.product((-1, 1), (0, 1))
  ]
  near = np.searchsorted(starts, probes, "right").T - 1  # [R, 4]
  equal = (values[near] == values[:, None]) & (owners[near] == owners[:, None])
  near = np.where(equal, near, np.arange(len(starts))[:, None]).ravel()
  graph = csr_array((np.ones(len(near)), near, np.arange(0, len(near) + 1, 4)), (len(starts),) * 2)
  return csgraph.connected_components(graph, directed=False)[1]


def _run_shapes(
  starts: np.ndarray, lengths: np.ndarray, firsts: np.ndarray, width: int
) -> Iterator[Shape]:
  """Yields the shape of each stretch of runs. `firsts` are the runs at which one begins."""
  rows, columns = np.divmod(starts, width)
  counts = np.diff(firsts, append=len(starts))
  lefts, tops = np.minimum.reduceat(columns, firsts), rows[firsts]
  rights, bottoms = np.maximum.reduceat(columns + lengths, firsts), rows[firsts + counts - 1] + 1
  left, top, own_width = np.repeat([lefts, tops, rights - lefts], counts, axis=1)
  offsets = (rows - top) * own_width + columns - left
  edges = np.stack([offsets, offsets + lengths], axis=1).astype(np.int32)
  is_box = np.add.reduceat(lengths, firsts) == (rights - lefts) * (bottoms - tops)
  facts = np.stack([lefts, tops, rights, bottoms, firsts, firsts + counts, is_box], axis=1)
  for *bounds, first, end, fills_box in facts.tolist():
    yield Shape(tuple(bounds), None if fills_box else Bitmap(edges[first:end].tobytes()))
