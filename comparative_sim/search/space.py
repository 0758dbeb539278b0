"""Turns stored records into the vectors in which a search learns, measured against a sample.

N: rows, S: the sample's rows, E: the size of a meaning, D: the size of an appearance.
"""

import functools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from ml_collections import ConfigDict
from scipy import sparse

from comparative_sim.features import columns as stored
from comparative_sim.features.columns import BOXES, EVENT, MOTION, Column, Described

# [N] by column. Zeros: not computed. Boxes also have places under BOXES, and views may have their
# EVENT and MOTION.
Records = Mapping[str, np.ndarray]

KEYS = ("dimensions", "neighbours", "sharpness", "own_weight", "attention")
SAMPLE = 8192  # Rows from which a collection's spread is estimated.
_NEIGHBOURHOOD = 2048  # So many of those can be neighbours.
_SURELY = 20.0  # The log odds that something is there, in a photograph that a person took.


class Rows(NamedTuple):
  """Boxes or views, ready to be scored."""

  # [N, E] the vector and bias of each column that reads text, then the log odds that the row shows
  # a distinct thing, and then 1. Whatever a text says of a row is linear in this.
  meaning: np.ndarray
  appearance: np.ndarray  # [N, D] of unit length

  def take(self, which: np.ndarray | slice | int) -> "Rows":
    return Rows(*(np.asarray(part[which], np.float32) for part in self))


class Space(NamedTuple):
  """Whitening plays down what all of the collection has in common."""

  columns: Sequence[Column]
  means: Sequence[np.ndarray]  # [size] of each column
  whitenings: Sequence[np.ndarray]  # [size, dimensions]

  def rows(self, records: Records) -> Rows:
    return Rows(self.meaning(records), self.appearance(records))

  def meaning(self, records: Records) -> np.ndarray:
    """Returns that part [N, E] of the rows."""
    read = [records[column.name] for column in self.columns if column.reads_text]
    ends = np.cumsum([each["values"].shape[1] + 1 for each in read], dtype=int)
    found = np.empty((len(records[self.columns[0].name]), ends.max(initial=0) + 2), np.float32)
    # Most of the time for boxes is spent here, so each column is written in its place.
    for each, place in zip(read, np.split(found, ends, 1), strict=False):
      np.multiply(each["values"], sound(each["step"])[:, None], out=place[:, :-1])
      place[:, -1] = sound(each["bias"])
    found[:, -2], found[:, -1] = _presence(records), 1
    return found

  def appearance(self, records: Records) -> np.ndarray:
    """Returns that part [N, D] of the rows. The columns that a row has count equally."""
    read = [records[column.name] for column in self.columns]
    ends = np.cumsum([whitening.shape[1] for whitening in self.whitenings])
    found = np.empty((len(read[0]), ends[-1]), np.float32)
    lengths = unit(np.array([sound(each["step"]) > 0 for each in read], np.float32).T).T
    for n, place in enumerate(np.split(found, ends[:-1], 1)):
      values = read[n]["values"].astype(np.float32)
      values *= 1 / _lengths(values)
      values -= self.means[n]
      whitened = values @ self.whitenings[n]
      np.multiply(whitened, lengths[n, :, None] / _lengths(whitened), out=place)
    return found


class Sample:
  """Random rows of a collection, against which any row of their level is measured."""

  def __init__(self, columns: Sequence[Column], records: Records, config: ConfigDict):
    self.columns, self.records, self._config = columns, records, config
    self.space = _estimate(columns, records, config)
    self._is_smoothed = not columns[0].of_boxes and config.neighbours > 0

  def rows(self, records: Records) -> Rows:
    rows = self.space.rows(records)
    return self._neighbours.smoothed(rows, _events(records)) if self._is_smoothed else rows

  def rows_of(self, described: Sequence[Described]) -> Rows:
    """Returns a row for each example or mark."""
    types = {column.name: stored.record_type(column.size) for column in self.columns}
    if self.columns[0].of_boxes:
      types[BOXES] = stored.PLACE
    else:
      types |= {EVENT: stored.EVENT_KEY, MOTION: stored.MOVEMENT}
    records = {name: np.zeros(len(described), dtype) for name, dtype in types.items()}
    records.get(MOTION, np.zeros(0))[:] = np.nan
    for number, each in enumerate(described):
      for name in records.keys() & each.keys():
        records[name][number] = each[name]
    return self.rows(records)

  @functools.cached_property
  def background(self) -> Rows:
    """Ordinary rows, in random order."""
    return self.rows(self._first)

  @property
  def _first(self) -> Records:
    return {name: records[:_NEIGHBOURHOOD] for name, records in self.records.items()}

  @functools.cached_property
  def _neighbours(self) -> "_Neighbours":
    return _Neighbours(self.space.rows(self._first), _events(self._first), self._config)


class _Neighbours:
  """A kind is a cluster, so a row is averaged with its neighbours, and with theirs.

  A row of the sample counts only for those that would be among its own nearest. So a common kind
  does not swallow a rare one beside it. Views of one event are no neighbours.
  """

  def __init__(self, rows: Rows, events: np.ndarray, config: ConfigDict):
    self._appearance, self._events, self._config = rows.appearance, events, config
    cosines = self._cosines(rows, events)
    np.fill_diagonal(cosines, -1)
    last = min(config.neighbours, len(cosines))
    self._radii = np.partition(cosines, -last, 1)[:, -last] - 1e-4
    self._values = np.hstack(rows)
    weights, own = self._weights(cosines)
    self._once = weights @ self._values + own * self._values

  def smoothed(self, rows: Rows, events: np.ndarray) -> Rows:
    weights, own = self._weights(self._cosines(rows, events))
    twice = weights @ self._once + own * (weights @ self._values + own * np.hstack(rows))
    meaning, appearance = np.split(twice, [rows.meaning.shape[1]], 1)
    meaning[:, -2:] = rows.meaning[:, -2:]
    return Rows(np.ascontiguousarray(meaning), unit(appearance))

  def _cosines(self, rows: Rows, events: np.ndarray) -> np.ndarray:
    cosines = rows.appearance @ self._appearance.T
    for row in np.flatnonzero(np.isin(events, self._events) & (events != 0)):
      cosines[row, self._events == events[row]] = -1
    return cosines

  def _weights(self, cosines: np.ndarray) -> tuple[sparse.csr_array, np.ndarray]:
    """Returns the share [N, S] of each neighbour, and that [N, 1] of the row itself."""
    rows, others = np.divmod(np.flatnonzero(cosines >= self._radii), cosines.shape[1])
    weights = np.exp(self._config.sharpness * (cosines[rows, others] - 1))
    totals = (self._config.own_weight + np.bincount(rows, weights, len(cosines))).astype(np.float32)
    shares = sparse.csr_array((weights / totals[rows], (rows, others)), cosines.shape)
    return shares, self._config.own_weight / totals[:, None]


def drawn(count: int) -> np.ndarray:
  """Returns the numbers of a sample of so many rows, in random order."""
  return np.random.default_rng(0).choice(count, min(SAMPLE, count), replace=False)


def unit(vectors: np.ndarray) -> np.ndarray:
  return vectors / _lengths(vectors)


def softplus(values: np.ndarray) -> np.ndarray:
  """NumPy's logaddexp takes five times as long."""
  return np.maximum(values, 0) + np.log1p(np.exp(-np.minimum(np.abs(values), 20)))


def sound(values: np.ndarray) -> np.ndarray:
  """One damaged number, such as NaN, must not spoil every score."""
  return np.where(np.abs(values) < 1e4, values, np.float32(0))


def _estimate(columns: Sequence[Column], sample: Records, config: ConfigDict) -> Space:
  means, whitenings = [], []
  for column in columns:
    vectors = unit(sample[column.name]["values"].astype(np.float32))
    # The extra row keeps a lone photograph from being its own mean, and so from vanishing.
    means.append(vectors.sum(0) / (len(vectors) + 1))
    centred = vectors - means[-1]
    variances, axes = np.linalg.eigh(centred.T @ centred / len(vectors))
    # Views may be of few kinds, which vary in few directions, and whitening would flatten the kinds
    # themselves. So their typical variance is one of the strong ones.
    strong = variances[:-1].clip(0) + 1e-12
    floor = np.average(strong, weights=None if column.of_boxes else strong)
    whitening = (axes / np.sqrt(variances.clip(0) + floor))[:, ::-1][:, : config.dimensions]
    whitenings.append(np.ascontiguousarray(whitening, np.float32))
  return Space(columns, means, whitenings)


def _presence(records: Records) -> np.ndarray | float:
  if BOXES in records:
    return sound(records[BOXES]["objectness"])
  return np.nan_to_num(records[MOTION]["presence"], nan=_SURELY) if MOTION in records else _SURELY


def _events(records: Records) -> np.ndarray:
  """Returns each row's key [N], or 0 if it is not known."""
  count = len(next(iter(records.values())))
  return records[EVENT]["key"] if EVENT in records else np.zeros(count, np.int64)


def _lengths(vectors: np.ndarray) -> np.ndarray:
  return np.maximum(np.sqrt(np.einsum("...d,...d->...", vectors, vectors)), 1e-12)[..., None]
