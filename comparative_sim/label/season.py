"""An index's scores and verdicts at one moment, from which all of this package works.

A *visit* is an event. P: photographs, V: visits, K: outcomes.
"""

import collections
import functools
from collections.abc import Iterable

import numpy as np
from ml_collections import ConfigDict

from comparative_sim import names
from comparative_sim.errors import InputError
from comparative_sim.index.collection import Collection
from comparative_sim.index.filters import Filter
from comparative_sim.index.marks import Mark
from comparative_sim.index.photographs import Photograph
from comparative_sim.label import judging, verdicts
from comparative_sim.label.judging import Judged
from comparative_sim.label.outcomes import Outcomes
from comparative_sim.label.verdicts import LACKS
from comparative_sim.search.scores import Scores


class Season:
  """The photographs that a filter keeps. What was judged anywhere in the index calibrates them."""

  def __init__(
    self,
    index: Collection,
    scores: Scores,
    held_out: Scores,
    where: Filter | None,
    config: ConfigDict,
  ):
    """`held_out` is as the `scores` give it, and `config` is `config.label`."""
    self.index, self.scores, self.held_out, self.config = index, scores, held_out, config
    self.snapshot, self.where = scores.snapshot, where or Filter()
    self.allowed, self._undated = self.snapshot.selected(self.where)
    self.is_seen = ~np.isnan(scores.log_odds[:, 0])  # [P] it has vectors.
    self.outcomes, self.known = Outcomes(scores, config), index.known()
    self.verdicts = verdicts.of_known(self.snapshot, self.outcomes, self.known)
    self._order = np.argsort(self.snapshot.events, kind="stable")
    # Each visit's event [V], each photograph's visit [P], and each visit's number of frames [V].
    self.events, self.visits, self.sizes = np.unique(
      self.snapshot.events, return_inverse=True, return_counts=True
    )
    self._starts = self.sizes.cumsum() - self.sizes

  def frames(self, visit: int) -> np.ndarray:
    """Returns the positions of all photographs of a visit."""
    return self._order[self._starts[visit] :][: self.sizes[visit]]

  def most(self, values: np.ndarray) -> np.ndarray:
    """Returns each visit's largest [V, ...] of the photographs' `values` [P, ...], ignoring NaN."""
    ordered = values[self._order]
    return ordered if len(self.events) == len(values) else np.fmax.reduceat(ordered, self._starts)

  @functools.cached_property
  def is_named(self) -> np.ndarray:
    """[V] something is confirmed in it, or all of its frames are answered."""
    holds_something = self.verdicts.table[:, self.outcomes.empty] == LACKS
    return self.most(holds_something) | ~self.most(~self.verdicts.is_complete)

  def open_visits(self, skip: Iterable[str] = ()) -> np.ndarray:
    """Returns the visits that can be asked about, but for those with a digest in `skip`."""
    is_open = self.most(self.allowed & self.is_seen) & ~self.is_named
    is_open[self.visits_of(skip)] = False
    return np.flatnonzero(is_open)

  def visits_of(self, digests: Iterable[str]) -> list[int]:
    """Returns the distinct visits of those photographs that are indexed, in their order."""
    found = map(self.index.photograph, [digests] if isinstance(digests, str) else digests)
    positions = self.snapshot.positions(each.number for each in found if each)
    return [*dict.fromkeys(self.visits[positions[positions >= 0]].tolist())]

  @functools.cached_property
  def chances(self) -> np.ndarray:
    """[P, K] probabilities under the prior's calibration, which needs no held-out scores."""
    return self.outcomes.chances(self.scores, np.arange(len(self.snapshot)))

  @functools.cached_property
  def of_visits(self) -> np.ndarray:
    """[V, K] the same for each visit."""
    return self.most(self.chances)

  def column(self, category: str) -> int:
    if (found := self.outcomes.column(category)) is None:
      hint = names.hint(category, self.outcomes.names)
      raise InputError(f"The index has no category {category!r}. {hint}")
    return found

  def judged(self, column: int) -> Judged:
    return self._judged[column]

  @functools.cached_property
  def by_name(self) -> tuple[np.ndarray, list[Photograph]]:
    """The positions and photographs that the filter keeps, in the order of their names."""
    positions = np.flatnonzero(self.allowed)
    found = self.snapshot.photographs(positions)
    order = sorted(range(len(found)), key=lambda place: found[place].photo.id)
    return positions[order], [found[place] for place in order]

  @property
  def notes(self) -> list[str]:
    """Says what was left out."""
    undated = f"Left out by the dates: {names.counted(self._undated, 'photograph')} with no time."
    return [*[undated] * bool(self._undated), *self.snapshot.notes()]

  def marks(self, column: int) -> list[Mark]:
    return self._marks.get(column, [])

  @functools.cached_property
  def _marks(self) -> dict[int | None, list[Mark]]:
    found = collections.defaultdict(list)
    for mark in self.index.marks():
      found[self.outcomes.column(mark.category)].append(mark)
    return found

  @functools.cached_property
  def _judged(self) -> list[Judged]:
    return judging.judge(self)
