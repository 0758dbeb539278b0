"""An index's scores and verdicts at one moment, from which all of this package works.

A *visit* is an event. P: photographs, V: visits, K: outcomes.
"""

import collections
import functools
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from ml_collections import ConfigDict
from scipy import special

from comparative_sim import names
from comparative_sim.errors import InputError
from comparative_sim.index.collection import Collection
from comparative_sim.index.filters import Filter
from comparative_sim.index.marks import RIGHT, Mark
from comparative_sim.index.photographs import Photograph
from comparative_sim.label import calibration, verdicts
from comparative_sim.label.calibration import Calibration
from comparative_sim.label.outcomes import Outcomes
from comparative_sim.label.verdicts import DOUBTED, HOLDS, LACKS
from comparative_sim.search.scores import Scores

CHECK_NOTE, CHECK_VERSION = "check", 1


class Judged(NamedTuple):
  """One outcome in all photographs."""

  verdicts: np.ndarray  # [P] as in `verdicts`
  log_odds: np.ndarray  # [P] before its own calibration. NaN: a photograph has no vectors.
  calibration: Calibration
  # By the number of each photograph that its checks drew: when it was last marked before, or 0.
  drawn: dict[int, int]
  finds: int  # Visits and outside examples that showed it to the learner,
  rejections: int  # and those that showed what it is not.
  asked: float  # Visits that were judged in an answer or a check, and not picked by a person.
  lead: float  # The share of the other visits that a held-out find outranks, on average.

  @property
  def probabilities(self) -> np.ndarray:
    """[P] the model's, whatever the verdicts say."""
    return self.calibration.probabilities(self.log_odds)


class Season:
  """The photographs that a filter keeps. What was judged anywhere in the index calibrates them."""

  def __init__(self, index: Collection, scores: Scores, where: Filter | None, config: ConfigDict):
    """`config` is `config.label`."""
    self.index, self.scores, self.config = index, scores, config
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
    return self._chances(self.config.sharpness)

  @functools.cached_property
  def of_visits(self) -> np.ndarray:
    """[V, K] the same for each visit."""
    return self.most(self.chances)

  @functools.cached_property
  def held_out(self) -> Scores:
    return self.scores.held_out()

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

  def _chances(self, sharpness: float) -> np.ndarray:
    return self.outcomes.chances(self.scores, np.arange(len(self.snapshot)), sharpness)

  def _drawn(self, name: str) -> dict[int, int]:
    stored = self.index.notes(name).get(CHECK_NOTE, {"version": CHECK_VERSION, "drawn": []})
    if stored["version"] != CHECK_VERSION:
      raise InputError("A newer version made this category's checks. Upgrade comparative-sim.")
    return dict(stored["drawn"])

  @functools.cached_property
  def _judged(self) -> list[Judged]:
    """Calibrates every outcome: first the sharpness that they share, and then each by itself."""
    columns, drawn = range(len(self.outcomes)), [*map(self._drawn, self.outcomes.names)]
    table = np.array(
      [
        verdicts.with_wrong_boxes(self.verdicts.table[:, c], self.snapshot, self.marks(c), drawn[c])
        for c in columns
      ]
    )
    positions = np.flatnonzero(table.any(0) & self.is_seen)
    said, visits = table[:, positions].T, np.unique(self.visits[positions], return_inverse=True)[1]
    # A visit counts once, however many of its frames were judged.
    frames = np.zeros(said.shape)
    np.add.at(frames, visits, said >= DOUBTED)
    weights = (said >= DOUBTED) / np.maximum(frames[visits], 1)
    weights[:, self.outcomes.unknown] = 0  # What an answer names is unknown no longer.
    yes, no = weights * (said == HOLDS), weights * (said != HOLDS)

    unseen = self.held_out if len(positions) else self.scores
    held_out = functools.partial(self.outcomes.chances, unseen, positions)
    sharpness = calibration.sharpness(held_out, yes, no, self.config) if len(positions) else None
    chances = self._chances(sharpness) if sharpness else self.chances
    log_odds, before = (
      special.logit(chances).T,
      special.logit(held_out(sharpness or self.config.sharpness)),
    )
    found = []
    for c in columns:
      # A person may mark any photograph that they come upon, so such a find says how much the
      # learner overlooks, but not how common finds are among photographs with its score.
      chosen = {mark.photograph for mark in self.marks(c)} - drawn[c].keys()
      is_chosen = np.isin(self.snapshot.numbers[positions], [each or 0 for each in chosen])
      is_missed = is_chosen & (before[:, c] < calibration.SEEN)
      finds, rejections = self._shown(c, table[c])
      of_visits = self.most(log_odds[c])
      fitted = calibration.fitted(
        calibration.histogram(of_visits[~np.isnan(of_visits)]),
        calibration.histogram(before[:, c], yes[:, c] * ~is_missed),
        calibration.histogram(before[:, c], no[:, c]),
        finds,
        yes[is_missed, c].sum(),
        self.config,
      )
      others = np.sort(of_visits[~np.isnan(of_visits) & (self.most(table[c]) != HOLDS)])
      ranks = np.searchsorted(others, before[:, c]) / max(len(others), 1)
      lead = np.average(ranks, weights=yes[:, c]) if yes[:, c].any() else 1.0
      shown = finds, rejections, weights[~is_chosen, c].sum(), lead
      found.append(Judged(table[c], log_odds[c], fitted, drawn[c], *shown))
    return found

  def _shown(self, column: int, said: np.ndarray) -> tuple[int, int]:
    """Counts the finds and the rejections here, among outside examples, and in a model."""
    marks, of_visits = self.marks(column), self.most(said)
    outside = self.snapshot.positions(mark.photograph for mark in marks) < 0
    others = [mark for mark, is_outside in zip(marks, outside, strict=True) if is_outside]
    carried = self.index.model.carried(self.outcomes.names[column], marks)
    elsewhere = {(each.verdict == RIGHT, each.digest) for each in (*others, *carried)}
    finds = int((of_visits == HOLDS).sum()) + sum(is_right for is_right, _ in elsewhere)
    return finds, int(np.count_nonzero(of_visits)) + len(elsewhere) - finds
