"""The features in which a search learns, which are measured against the collection itself.

N: rows, E: the size of an embedding, D: the size of an appearance.
"""

from typing import NamedTuple

import numpy as np

_SAMPLE_ROWS = 8192  # From which the collection's spread is estimated.
_BACKGROUND_ROWS = 2048
_SHRINKAGE = (0.5, 2.0)  # Of embeddings and appearances, in units of their mean variance.
_EMBEDDING_LENGTH = 0.5  # Beside an appearance's 1. The appearance tells more from an example.


class Features(NamedTuple):
  """Rows, ready to be scored."""

  semantics: np.ndarray  # [N, E + 1] a text's logit is `semantics` . (its vector, 1)
  objectness: np.ndarray  # [N]
  looks: np.ndarray  # [N, E + D] the embedding and the appearance, whitened and of fixed lengths

  def take(self, which: np.ndarray | slice) -> "Features":
    return Features(*(field[which] for field in self))

  def logits(self, texts: np.ndarray) -> np.ndarray:
    """Returns the detector's logits [T, N] for `texts` [T, E]."""
    return texts @ self.semantics[:, :-1].T + self.semantics[:, -1]

  def shares(self, texts: np.ndarray) -> np.ndarray:
    """Returns each text's odds [T, N] against the whole vocabulary."""
    log_odds = self.logits(texts)
    log_odds -= self.objectness
    return np.exp(log_odds.clip(-30, 30, out=log_odds), out=log_odds)


class Space(NamedTuple):
  """Whitening plays down what all of the collection's boxes have in common."""

  background: np.ndarray  # Rows that stand for the whole collection.
  embedding_mean: np.ndarray  # [E]
  embedding_whitening: np.ndarray  # [E, E]
  appearance_mean: np.ndarray  # [D]
  appearance_whitening: np.ndarray  # [D, D]

  def features(self, rows: np.ndarray) -> Features:
    embeddings, appearances = dequantised(rows)
    semantics = np.column_stack([embeddings, rows["shift"]]) * rows["scale"][:, None]
    looks = np.hstack(
      [
        unit((embeddings - self.embedding_mean) @ self.embedding_whitening) * _EMBEDDING_LENGTH,
        unit((appearances - self.appearance_mean) @ self.appearance_whitening),
      ]
    )
    return Features(semantics, np.array(rows["objectness"]), looks)


def dequantised(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
  """Returns the embeddings [N, E] and appearances [N, D] that `rows` hold in eight bits."""
  return rows["embedding"] * rows["steps"][:, :1], rows["appearance"] * rows["steps"][:, 1:]


def estimate(rows: np.ndarray, spans: np.ndarray) -> Space:
  """Returns the space of an index's `rows`, given `Catalogue.spans`."""
  drawn = rows[sample(spans, _SAMPLE_ROWS)]
  pairs = map(_whitening, dequantised(drawn), _SHRINKAGE)
  return Space(drawn[:_BACKGROUND_ROWS], *(array for pair in pairs for array in pair))


def sample(spans: np.ndarray, count: int) -> np.ndarray:
  """Draws up to `count` row numbers. The draw depends on the photographs' content alone."""
  _, starts, stops = spans.T
  ends = np.cumsum(stops - starts)
  places = np.random.default_rng(0).choice(ends[-1], min(count, ends[-1]), replace=False)
  photographs = np.searchsorted(ends, places, "right")
  return stops[photographs] - (ends[photographs] - places)


def _whitening(vectors: np.ndarray, shrinkage: float) -> tuple[np.ndarray, np.ndarray]:
  mean = vectors.mean(0)
  centred = vectors - mean
  variances, axes = np.linalg.eigh(centred.T @ centred / len(vectors))
  floor = shrinkage * variances.sum() / max(len(variances), 1) + 1e-12
  return mean, axes / np.sqrt(variances.clip(0) + floor)


def unit(vectors: np.ndarray) -> np.ndarray:
  lengths = np.sqrt(np.einsum("nd,nd->n", vectors, vectors))
  return vectors / np.maximum(lengths, 1e-12)[:, None]
