"""Turns stored records into the vectors in which a search learns, measured against the collection.

N: rows, E: the size of a meaning, D: the size of an appearance.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from ml_collections import ConfigDict

from comparative_sim.features.columns import BOXES, Column

Records = Mapping[str, np.ndarray]  # [N] by column, and places under BOXES. Zeros: not computed.

KEYS = ("dimensions", "shrinkage", "meaning_length")  # The settings on which a space depends.


class Rows(NamedTuple):
  """Boxes or views, ready to be scored."""

  # [N, E] the vector and bias of each column that reads text, then the objectness, and then 1.
  # Whatever a text says of a row is linear in this.
  meaning: np.ndarray
  appearance: np.ndarray  # [N, D] of unit length

  def take(self, which: np.ndarray | slice) -> "Rows":
    return Rows(self.meaning[which], self.appearance[which])


class Space(NamedTuple):
  """Whitening plays down what all of the collection has in common."""

  columns: Sequence[Column]
  means: Sequence[np.ndarray]  # [size] of each column
  whitenings: Sequence[np.ndarray]  # [size, dimensions]
  lengths: Sequence[float]  # Of each column's part of an appearance.

  def rows(self, records: Records) -> Rows:
    meanings, appearances = [], []
    for column, mean, whitening, length in zip(*self, strict=True):
      found = records[column.name]
      values, steps = found["values"].astype(np.float32), _finite(found["step"])[:, None]
      if column.reads_text:
        meanings += [values * steps, _finite(found["bias"])[:, None]]
      whitened = unit(unit(values) @ whitening - mean @ whitening)
      appearances.append(whitened * (np.float32(length) * (steps > 0)))
    ones = np.ones((len(appearances[0]), 1), np.float32)
    objectness = _finite(records[BOXES]["objectness"])[:, None] if BOXES in records else 0 * ones
    return Rows(np.hstack([*meanings, objectness, ones]), unit(np.hstack(appearances)))


def estimate(columns: Sequence[Column], sample: Records, config: ConfigDict) -> Space:
  """Returns the space of a `sample` of the collection, given one level's `config`."""
  means, whitenings = [], []
  for column in columns:
    vectors = unit(sample[column.name]["values"].astype(np.float32))
    # The extra row keeps a lone photograph from being its own mean, and so from vanishing.
    means.append(vectors.sum(0) / (len(vectors) + 1))
    centred = vectors - means[-1]
    variances, axes = np.linalg.eigh(centred.T @ centred / len(vectors))
    floor = config.shrinkage * variances.mean() + 1e-12
    whitening = (axes / np.sqrt(variances.clip(0) + floor))[:, ::-1][:, : config.dimensions]
    whitenings.append(np.ascontiguousarray(whitening, np.float32))
  lengths = [config.meaning_length if column.reads_text else 1.0 for column in columns]
  return Space(columns, means, whitenings, lengths)


def unit(vectors: np.ndarray) -> np.ndarray:
  lengths = np.sqrt(np.einsum("...d,...d->...", vectors, vectors))
  return vectors / np.maximum(lengths, 1e-12)[..., None]


def _finite(values: np.ndarray) -> np.ndarray:
  """One damaged number must not spoil every score."""
  return np.where(np.isfinite(values), values, np.float32(0))
