"""Turns stored records into the vectors in which a search learns, measured against the collection.

N: rows, E: the size of a meaning, D: the size of an appearance.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from ml_collections import ConfigDict

from comparative_sim.features.columns import BOXES, Column

Records = Mapping[str, np.ndarray]  # [N] by column, and places under BOXES. Zeros: not computed.

# The settings on which a space depends.
KEYS = ("dimensions", "shrinkage", "meaning_shrinkage", "variety", "meaning_length")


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
    count = len(records[self.columns[0].name])
    sizes = [(column.size + 1) * column.reads_text for column in self.columns]
    meaning = np.zeros((count, sum(sizes) + 2), np.float32)
    meaning[:, -2] = sound(records[BOXES]["objectness"]) if BOXES in records else 0
    meaning[:, -1] = 1
    widths = np.cumsum([whitening.shape[1] for whitening in self.whitenings])
    appearance = np.empty((count, widths[-1]), np.float32)
    steps = np.array([sound(records[column.name]["step"]) for column in self.columns])
    lengths = unit((steps > 0).T * np.array(self.lengths, np.float32)).T
    # Most of a large search's time is spent here, so each column is written in its place.
    texts, parts = np.split(meaning, np.cumsum(sizes), 1), np.split(appearance, widths, 1)
    for n, column in enumerate(self.columns):
      values = records[column.name]["values"].astype(np.float32)
      if column.reads_text:
        np.multiply(values, steps[n, :, None], out=texts[n][:, :-1])
        texts[n][:, -1] = sound(records[column.name]["bias"])
      values *= 1 / _lengths(values)
      values -= self.means[n]
      whitened = values @ self.whitenings[n]
      np.multiply(whitened, lengths[n, :, None] / _lengths(whitened), out=parts[n])
    return Rows(meaning, appearance)


def estimate(columns: Sequence[Column], sample: Records, config: ConfigDict) -> Space:
  """Returns the space of a `sample` of the collection, given one level's `config`."""
  means, whitenings = [], []
  for column in columns:
    vectors = unit(sample[column.name]["values"].astype(np.float32))
    # The extra row keeps a lone photograph from being its own mean, and so from vanishing.
    means.append(vectors.sum(0) / (len(vectors) + 1))
    centred = vectors - means[-1]
    variances, axes = np.linalg.eigh(centred.T @ centred / len(vectors))
    # The largest variance is left out, since it mostly tells crops from whole photographs.
    directions = (variances[:-1].sum() ** 2 + 1e-12) / (np.square(variances[:-1]).sum() + 1e-12)
    shrinkage = config.meaning_shrinkage if column.reads_text else config.shrinkage
    floor = shrinkage * max(1, config.variety / directions) * variances.mean() + 1e-12
    whitening = (axes / np.sqrt(variances.clip(0) + floor))[:, ::-1][:, : config.dimensions]
    whitenings.append(np.ascontiguousarray(whitening, np.float32))
  lengths = [config.meaning_length if column.reads_text else 1.0 for column in columns]
  return Space(columns, means, whitenings, lengths)


def unit(vectors: np.ndarray) -> np.ndarray:
  return vectors / _lengths(vectors)


def _lengths(vectors: np.ndarray) -> np.ndarray:
  return np.maximum(np.sqrt(np.einsum("...d,...d->...", vectors, vectors)), 1e-12)[..., None]


def sound(values: np.ndarray) -> np.ndarray:
  """One damaged number, such as NaN, must not spoil every score."""
  return np.where(np.abs(values) < 1e4, values, np.float32(0))
