"""What boxes add to the scores of the views that show them.

C: categories, V: views, N: boxes. A category's *fit* is as in `Scorer.fits`.
"""

import functools
from collections.abc import Sequence

import numpy as np
from etils import epy

from comparative_sim.features import columns
from comparative_sim.search.boxes import Boxes
from comparative_sim.search.levels import Level
from comparative_sim.search.space import Rows, softplus

with epy.lazy_imports():  # Only a large index needs it.
  from comparative_sim.photos import parallel


def of_boxes(fit: float, own: np.ndarray, is_subject: bool = True) -> np.ndarray:
  """Returns what boxes add, given their `own` scores.

  Where the words fit some view well, views are close-ups, and the thing is a view's subject.
  Otherwise they are scenes, and the thing is in a box that fits.
  """
  close_up, scene = -softplus(np.array([-fit, fit], np.float32))
  return close_up + softplus(scene + own - close_up) if is_subject else scene + own


class Gains:
  """What each view gets from its best box. The whole of a photograph shows all of its boxes."""

  def __init__(self, views: Level, boxes: Boxes):
    self._views, self._boxes = views, boxes
    self._latest: dict[tuple[bytes, float], np.ndarray] = {}  # An answer changes none of them.

  def of_all(self, probes: Rows, fits: Sequence[float]) -> np.ndarray:
    """Returns the gains [C, V] of categories with these `probes` [C]."""
    keys, known = [*zip(map(bytes, np.hstack(probes)), fits, strict=True)], self._latest
    if new := [number for number, key in enumerate(keys) if key not in known]:
      if self._boxes.is_large:
        alone = [(probes.take(np.array([n])), fits[n]) for n in new]
        found = [*parallel.imap(lambda pair: self._estimated(*pair), alone)]
      else:
        own, everywhere = probes.take(np.array(new)), np.arange(len(self._views.counts))
        found = [*self.of_some(own, [fits[n] for n in new], everywhere)]
      known = known | {keys[n]: each for n, each in zip(new, found, strict=True)}
    self._latest = {key: known[key] for key in keys}
    return np.array([known[key] for key in keys])

  def of_some(self, probes: Rows, fits: Sequence[float], positions: np.ndarray) -> np.ndarray:
    """Returns the gains [C, n] of the views of some photographs, from all of their boxes."""
    numbers, views = self._boxes.level.numbers(positions), self._views.numbers(positions)
    shown_in, scores = self._shown_in(numbers), self._boxes.scores(probes, numbers)
    pairs = zip(fits, scores, strict=True)
    return np.array([self._gains(fit, shown_in, own, -np.inf, views) for fit, own in pairs])

  def _estimated(self, probe: Rows, fit: float) -> np.ndarray:
    numbers, own, usual = self._boxes.estimates(probe)
    return self._gains(fit, self._shown_in(numbers), own, usual, slice(None))

  def _gains(
    self, fit: float, shown_in: np.ndarray, own: np.ndarray, least: float, views: np.ndarray | slice
  ) -> np.ndarray:
    """Returns the gains of some `views`, given the boxes' `own` scores [N]."""
    best = np.full(len(self._views) + 1, least, np.float32)
    for each in shown_in:
      np.maximum.at(best, each, own)
    best = best[:-1][views]
    found = np.where(best > -np.inf, of_boxes(fit, best), best)
    return np.where(self._has_boxes[views], found, 0)

  def _shown_in(self, numbers: np.ndarray) -> np.ndarray:
    """Returns each box's whole photograph and its nearest view [2, N], or -1 if it has none."""
    owners, places = self._boxes.level.owners(numbers), self._boxes.level.places(numbers)
    slots = columns.view_of(places["box"][:, None], self._crops[owners])[:, 0]
    wholes = self._views.starts[owners]
    return np.where(self._views.counts[owners] > 0, [wholes, wholes + slots], -1)

  @functools.cached_property
  def _crops(self) -> np.ndarray:
    """[P, K, 4] of every photograph."""
    numbers = self._views.padded(np.arange(len(self._views.counts)))
    return self._views.places(numbers[:, 1:])["box"]

  @functools.cached_property
  def _has_boxes(self) -> np.ndarray:
    """[V] its photograph has any."""
    return np.repeat(self._boxes.level.counts > 0, self._views.counts)
