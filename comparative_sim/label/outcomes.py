"""What a visit can turn out to be: any of the names, empty, or something that is not listed.

N: photographs, C: the scores' names, K: outcomes.
"""

import numpy as np
from ml_collections import ConfigDict
from scipy import special

from comparative_sim import names
from comparative_sim.index import kinds
from comparative_sim.label.decisions import EMPTY, UNKNOWN
from comparative_sim.search.scores import Scores

_SAMPLE = 2048  # Photographs from which the share of unlisted things is estimated.
_ROUNDS = 8
_FAR = 60  # Log odds whose exponential is still finite.


class Outcomes:
  """The scores' names come first. A category called "unknown" is that outcome."""

  def __init__(self, scores: Scores, config: ConfigDict):
    folded = [*map(names.fold, scores.names)]
    self.names = (*scores.names, *(each for each in (UNKNOWN, EMPTY) if each not in folded))
    self._columns = {names.fold(name): column for column, name in enumerate(self.names)}
    self.empty, self.unknown = self._columns[EMPTY], self._columns[UNKNOWN]
    # A long checklist covers nearly all visits, unless the collection shows that it does not.
    listed = sum(name not in (kinds.PERSON, kinds.VEHICLE) for name in folded)
    least = config.unknown + (config.short_list / max(listed, 1)) ** 2
    seen = np.flatnonzero(~np.isnan(scores.empty))
    sample, self.unlisted = seen[:: len(seen) // _SAMPLE + 1], max(least, 1.0)
    for _ in range(_ROUNDS):
      shares = self.chances(scores, sample).sum(0)
      things = max(len(sample) - shares[self.empty], 1)
      self.unlisted = max(float(shares[self.unknown] / things), least)

  def __len__(self) -> int:
    return len(self.names)

  def column(self, name: str) -> int | None:
    return self._columns.get(names.fold(name))

  def chances(self, scores: Scores, positions: np.ndarray, sharpness: float = 1.0) -> np.ndarray:
    """Returns probabilities [N, K], from the scores' log odds times the `sharpness`.

    The odds of a set of names are the product of its names' odds. Those of no name, and of each
    name after the first, are also multiplied by the share of the visits that the list leaves out.
    So the names of a full checklist compete, and a few names among many things are independent.
    """
    several = min(self.unlisted, 1 / self.unlisted)
    log_odds = sharpness * scores.log_odds[positions] + np.float32(np.log(several))
    odds = np.exp(log_odds.clip(-_FAR, _FAR))
    none = -np.log1p(odds).sum(1, dtype=float)
    unknown = several * self.unlisted * np.exp(none)
    empty = special.expit(sharpness * scores.empty[positions])
    scale = ((1 - empty) / (unknown - np.expm1(none))).astype(np.float32)
    found = np.zeros((len(positions), len(self)), np.float32)
    found[:, : len(scores.names)] = odds / (1 + odds) * scale[:, None]
    found[:, self.unknown] += unknown * scale
    found[:, self.empty] += empty
    return np.minimum(found, 1, out=found)
