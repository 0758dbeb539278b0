"""Some categories as they were learned together, and their scores. Each is made when first needed.

C: categories, of which the last is `empty`. P: photographs, N: rows or boxes.
"""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from concurrent import futures

import numpy as np
from ml_collections import ConfigDict

from comparative_sim.index.answers import EMPTY, Known
from comparative_sim.index.categories import Query
from comparative_sim.index.marks import Mark
from comparative_sim.index.snapshot import Snapshot
from comparative_sim.search import evidence, training, words
from comparative_sim.search.boxes import Boxes
from comparative_sim.search.evidence import Evidence, Shown
from comparative_sim.search.gains import Gains
from comparative_sim.search.levels import Level
from comparative_sim.search.prior import Hypotheses, Prior
from comparative_sim.search.space import Rows, softplus
from comparative_sim.search.table import Table
from comparative_sim.search.training import Trained
from comparative_sim.search.views import Views
from comparative_sim.search.words import ABSENT

_LITTLE = -3.0  # If a name scores no more anywhere, the user is told. It changes no score.


@dataclasses.dataclass(eq=False)
class Scorer:
  """The categories that are measured against one collection. It has views, boxes or both."""

  asked: Sequence[Query]
  shown: Sequence[Shown]
  views: Views | None
  boxes: Boxes | None
  gains: Gains | None  # If it has both.
  weighed: Callable[[], tuple[Prior, Hypotheses]]  # The words, and what they say of the views.
  config: ConfigDict

  @property
  def levels(self) -> list[Level]:
    return [source.level for source in (self.views, self.boxes) if source]

  def prepare(self) -> None:
    """Scores the views while a large index's first pass is read, which a process does once."""
    if self.views and self.boxes and self.boxes.is_large and not self.boxes.coded and self.asked:
      with futures.ThreadPoolExecutor(1) as pool:
        rows = pool.submit(lambda: self.rows)
        _ = self.boxes.first_pass(), self.box_words
        rows.result()

  @functools.cached_property
  def of_views(self) -> Evidence:
    assert self.views
    synonyms = [*self.weighed()[0].words.synonyms, ()]
    return evidence.of_level(self.shown, [*self.asked, Query(EMPTY)], synonyms, self.views.sample)

  @functools.cached_property
  def trained(self) -> Trained:
    return self.train(self.of_views)

  def train(self, given: Evidence) -> Trained:
    assert self.views
    prior = self.weighed()[0]
    return training.train(prior.of, prior.doubts, given, self.views.sample.background, self.config)

  @functools.cached_property
  def rows(self) -> np.ndarray:
    """The scores [C, N] of all views and visits."""
    assert self.views
    return self.trained.scores(self.weighed()[1], self.views.table)

  @functools.cached_property
  def fits(self) -> list[float]:
    """[C - 1] the network's own log odds for the view that each one's words fit best, or 0."""
    prior = self.weighed()[0]
    own = prior.peaks[: len(self.asked)]
    of_likes = np.where(prior.words.likes > 0, prior.peaks, ABSENT).max(1, initial=ABSENT)
    best = own + prior.doubts[:-1, 0] * (of_likes - own).clip(0)
    return np.where(best > ABSENT, best, 0).tolist()

  @functools.cached_property
  def of_boxes(self) -> Evidence:
    assert self.boxes
    synonyms = self.weighed()[0].words.synonyms if self.views else [set() for _ in self.asked]
    return evidence.of_level(self.shown, self.asked, synonyms, self.boxes.sample)

  @functools.cached_property
  def probes(self) -> Rows:
    return self.train_boxes(self.of_boxes)

  @functools.cached_property
  def box_words(self) -> np.ndarray:
    """The vectors [C - 1, E] whose products with a box's meaning are the words' scores."""
    assert self.boxes
    config, networks = self.config, self.boxes.level.snapshot.networks
    vectors = words.of_boxes(self.asked, self.boxes.sample, networks, config.objectness)
    vectors[:, -1] -= config.box_level
    return config.box_weight * vectors

  def train_boxes(self, given: Evidence) -> Rows:
    """Returns the vectors [C - 1] whose products with a box's row are its scores."""
    assert self.boxes
    sample, vectors = self.boxes.sample, self.box_words

    def prior(rows: Table) -> Hypotheses:
      return Hypotheses(name := rows.texts(vectors), name, name[0])

    machine, _, slopes, *_ = training.train(
      prior, 0 * vectors[:, :1], given, sample.background, self.config, is_linear=True
    )
    return Rows(slopes * vectors, np.asarray(machine.coefficients @ machine.centers))


@dataclasses.dataclass(eq=False)
class Search:
  """One category of a scorer."""

  snapshot: Snapshot
  query: Query
  name: str  # As the index spells it.
  marks: Sequence[Mark]
  known: Mapping[int, Known]
  scorer: Scorer
  number: int  # Among the scorer's categories.

  @property
  def searchable(self) -> np.ndarray:
    """[P] it has views or boxes."""
    return np.any([level.counts > 0 for level in self.scorer.levels], 0)

  @property
  def probe(self) -> Rows | None:
    """What scores its boxes, if anything does."""
    has_one = self.scorer.boxes and self.number < len(self.scorer.asked)
    return self.scorer.probes.take(slice(self.number, self.number + 1)) if has_one else None

  @functools.cached_property
  def doubt(self) -> np.ndarray:
    """[P] what a photograph loses because its visit may be empty."""
    views, rows = self.scorer.views, self.scorer.rows
    assert views
    return softplus(rows[-1, views.main]) * (self.number < len(self.scorer.asked))

  def of_boxes(self, numbers: np.ndarray) -> np.ndarray:
    """Returns the boxes' own scores, in the shape of their `numbers`. That of -1 is -inf."""
    found = np.full(numbers.shape, -np.inf, np.float32)
    if self.scorer.boxes and (numbers >= 0).any() and (probe := self.probe):
      found[numbers >= 0] = self.scorer.boxes.scores(probe, numbers[numbers >= 0])[0]
    return found

  @property
  def fit(self) -> float:
    return [*self.scorer.fits, 0.0][self.number]

  @property
  def means_little(self) -> bool:
    """Whether it has only its name to go on, and nothing in the collection matches that well."""
    scorer = self.scorer
    if not (self.query.use_name and scorer.views and self.number < len(scorer.asked)):
      return False
    is_weak = ABSENT < scorer.weighed()[0].peaks[self.number] < _LITTLE
    return is_weak and not scorer.of_views.is_own[self.number].any()
