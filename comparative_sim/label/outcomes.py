"""What a visit can turn out to be: any of the names, empty, or something that is not listed.

N: photographs, C: the scores' names, K: outcomes.
"""

from collections.abc import Sequence

import numpy as np
from ml_collections import ConfigDict
from scipy import special

from comparative_sim import names
from comparative_sim.label.decisions import EMPTY, UNKNOWN
from comparative_sim.search.scores import Scores


class Outcomes:
  """The scores' names come first. A category called "empty" or "unknown" is that outcome."""

  def __init__(self, listed: Sequence[str]):
    folded = [*map(names.fold, listed)]
    self.names = (*listed, *(each for each in (EMPTY, UNKNOWN) if each not in folded))
    self._columns = {names.fold(name): column for column, name in enumerate(self.names)}
    self.empty, self.unknown = self._columns[EMPTY], self._columns[UNKNOWN]

  def __len__(self) -> int:
    return len(self.names)

  def column(self, name: str) -> int | None:
    return self._columns.get(names.fold(name))

  def chances(
    self, scores: Scores, positions: np.ndarray, sharpness: float, config: ConfigDict
  ) -> np.ndarray:
    """Returns probabilities [N, K], from the scores' log odds times a `sharpness`.

    A row adds up to 1, or to more where the scores see several things.
    """
    shares = np.zeros((len(positions), len(self)), np.float32)
    shares[:, : len(scores.names)] = special.expit(scores.log_odds[positions])
    things = shares.sum(1, keepdims=True)
    shares[:, self.unknown] += np.maximum(1 - things[:, 0], 0)
    shares **= sharpness
    shares[:, self.unknown] += config.unknown
    shares *= np.maximum(things, 1) / shares.sum(1, keepdims=True)
    empty = special.expit(sharpness * scores.empty[positions])
    shares *= 1 - empty[:, None]
    shares[:, self.empty] += empty
    return np.minimum(shares, 1, out=shares)
