"""An index's boxes. There are many, so their score is linear, and not all are scored.

P: photographs, N: boxes.
"""

import functools
import threading
from collections.abc import Callable
from pathlib import Path

import numpy as np
from ml_collections import ConfigDict

from comparative_sim.features import cache
from comparative_sim.search import first_pass, space
from comparative_sim.search.levels import Level
from comparative_sim.search.space import Rows, Sample

MOST_HELD = 65_536  # So many are kept in memory, and all scored.
_READ = 2048  # Boxes that are read at once, so that they stay in the processor's cache.
_SCANNED = 32_768  # The best boxes that a first pass gives.
_CHECKED = 512  # So many of those show how far its scores are off.
_REFINED = 4096  # So many are then scored exactly.


class Boxes:
  def __init__(self, level: Level, config: ConfigDict, folder: Path):
    """`folder` may hold the first pass of a large index."""
    self.level, self._config, self._folder = level, config, folder
    self.is_large = len(level) > MOST_HELD
    self.coded: first_pass.FirstPass | None = None
    self._coding = threading.Lock()

  @functools.cached_property
  def sample(self) -> Sample:
    if excerpt := self.level.excerpt:
      records = {name: each[excerpt.sample] for name, each in excerpt.records.items()}
    else:
      records = dict(self.level.records(space.drawn(len(self.level))))
    return Sample(self.level.columns, records, self._config)

  def scores(self, probes: Rows, numbers: np.ndarray) -> np.ndarray:
    """Returns the scores [C, N] of some boxes, which are their products with `probes` [C]."""
    if not self.is_large and len(numbers) > _READ:
      held = self._held
      return (probes.meaning @ held.meaning.T + probes.appearance @ held.appearance.T)[:, numbers]
    found, own = [], self.sample.space
    for block in np.split(numbers, range(_READ, len(numbers), _READ)):
      found.append(probes.meaning @ own.meaning(records := self.level.records(block)).T)
      if probes.appearance.any():  # Words alone need none of this, which takes longer.
        found[-1] += probes.appearance @ own.appearance(records).T
    return np.hstack(found)

  def bounds(
    self, probe: Rows, allowed: np.ndarray, joined: Callable[[np.ndarray], np.ndarray]
  ) -> np.ndarray:
    """Returns a score [P] that each `allowed` [P] photograph will hardly pass.

    `joined` gives the photographs' scores [P] from those of their best boxes [P].
    """
    numbers, rough, errors = self._scan(probe, allowed)
    if not len(numbers):
      return joined(np.full(len(allowed), probe.meaning[0, -1]))
    most = rough + errors.max() + errors.std()  # The worst of all boxes is worse than of a few.
    owners, least = self.level.owners(numbers), most.min()

    def of_photographs(of_boxes: np.ndarray) -> np.ndarray:
      best = np.full(len(allowed), least)
      np.maximum.at(best, owners, of_boxes)
      return joined(best)

    # Exact scores for the few scanned boxes of the leaders spare most of them a look at the rest.
    reach = of_photographs(most)[owners]
    leading = np.argsort(-reach, kind="stable")[:_REFINED]
    most[leading] = self.scores(probe, numbers[leading])[0]
    return of_photographs(most)

  def estimates(self, probe: Rows) -> tuple[np.ndarray, np.ndarray, float]:
    """Returns the numbers [N] of the best boxes, and about their scores [N].

    The last value is the median best score of a photograph's boxes, if it has none of those.
    """
    numbers, rough, errors = self._scan(probe, self.level.counts > 0)
    if not len(numbers):
      return numbers, rough, float(probe.meaning[0, -1])
    scores = rough + errors.mean()
    ordinary = np.hstack(self.sample.background) @ np.hstack(probe)[0]
    width = len(self.level) / np.count_nonzero(self.level.counts)
    usual = np.quantile(np.minimum(ordinary, scores.min()), 0.5 ** (1 / width))
    return numbers, scores, float(usual)

  def _scan(self, probe: Rows, allowed: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns the first pass's numbers [N] and rough scores [N], and the errors of some."""
    numbers, rough = self.first_pass().scan(probe.take(0), _SCANNED, allowed)
    some = np.linspace(0, len(numbers) - 1, _CHECKED * bool(len(numbers))).astype(int)
    return numbers, rough, self.scores(probe, numbers[some])[0] - rough[some]

  def first_pass(self) -> first_pass.FirstPass:
    with self._coding:  # It may take minutes, which no second thread should spend too.
      if not self.coded:
        generations = [part.generation for part in self.level.parts]
        key = cache.key(generations, self._config.dimensions)
        path = self._folder / "boxes.codes"
        self.coded = first_pass.FirstPass(self.level, self.sample.space, path, key)
      return self.coded

  @functools.cached_property
  def _held(self) -> Rows:
    return self.sample.rows(self.level.records(np.arange(len(self.level))))
