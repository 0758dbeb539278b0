"""Every metric of every scorer, from scores that arrive a few categories at a time.

Axis letters: R test regions, C categories, M regions that take part in the correspondence task.
"""

import dataclasses
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np

from comparative_sim.evaluation import matching, metrics
from comparative_sim.evaluation.metrics import Estimate, estimate

Metric = Literal[
  "auc", "ap", "precision_at_10", "prototype_auc", "best_rank", "hit_rate", "matching"
]
Group = Literal["all", "no_example", "few_example"]

GROUPS: tuple[Group, ...] = ("all", "no_example", "few_example")
FINAL = "final"
HIT_RANK = 50  # A search is a hit when a true region ranks this high.
_TOP = 5  # Top-ranked regions kept for the report.
_ROC_STEPS = 12
_SAMPLE = 4096


class ScoreKey(NamedTuple):
  """One way to score every region for every category."""

  aspect: str  # Its name, or `FINAL` for the score after any fusion and discount.
  method: str


MAIN = ScoreKey(FINAL, "comparative")


class ScoreBlock(NamedTuple):
  """Calibrated scores of all test regions for a run of consecutive categories."""

  columns: slice
  scores: Mapping[ScoreKey, np.ndarray]  # [R, columns]; NaN where a category lacks the aspect


@dataclasses.dataclass(frozen=True)
class GroundTruth:
  """The categories and the test regions. A name is spelled the same wherever it stands."""

  categories: tuple[str, ...]
  examples: np.ndarray  # [C] training regions of each category
  prototypes: tuple[tuple[str, ...], ...]  # [C] the names that each is like
  names: np.ndarray  # [R] Unicode
  images: np.ndarray  # [R] Unicode
  seed: int = 0  # Breaks ties in matching.


class CategoryResult(NamedTuple):
  """One scorer on one category. Without test regions or scores, the defaults stand."""

  auc: float = np.nan
  ap: float = np.nan
  precision_at_10: float = np.nan
  prototype_auc: float = np.nan  # Against the category's own prototypes only.
  best_rank: float = np.nan  # Of the best true region.
  best_region: int | None = None  # Its row.
  top: tuple[int, ...] = ()  # Rows, best first.
  roc: np.ndarray | None = None  # [points, 2] false and true positive rates, thinned


@dataclasses.dataclass(frozen=True)
class Evaluation:
  """The results, and their means over groups of categories."""

  truth: GroundTruth
  test_counts: np.ndarray  # [C] test regions of each category
  results: Mapping[ScoreKey, Sequence[CategoryResult]]  # [C] each
  correspondence: matching.Correspondence
  given: Mapping[ScoreKey, np.ndarray]  # [M] the category that each `FINAL` scorer gave each region

  def values(self, metric: Metric, scorer: ScoreKey = MAIN) -> np.ndarray:
    """Returns the metric [C] of each category, NaN where it has none."""
    count = len(self.truth.categories)
    if scorer not in (self.given if metric == "matching" else self.results):
      return np.full(count, np.nan)
    if metric == "matching":
      return self.correspondence.accuracy(self.given[scorer], count)
    if metric == "hit_rate":
      ranks = self.values("best_rank", scorer)
      return np.where(np.isnan(ranks), np.nan, ranks <= HIT_RANK)
    return np.array([getattr(result, metric) for result in self.results[scorer]], float)

  def members(self, group: Group | np.ndarray) -> np.ndarray:
    """Returns which categories [C] are in `group`, which may be that mask already."""
    if isinstance(group, np.ndarray):
      return group
    has_examples = np.asarray(self.truth.examples) > 0
    return {
      "all": np.ones_like(has_examples),
      "no_example": ~has_examples,
      "few_example": has_examples,
    }[group]

  def mean(
    self, metric: Metric, scorer: ScoreKey = MAIN, group: Group | np.ndarray = "all"
  ) -> Estimate:
    """Returns the mean over the categories of `group` that have the metric."""
    return estimate(self.values(metric, scorer)[self.members(group)])

  def advantage(self, metric: Metric, rival: ScoreKey, group: Group = "all") -> Estimate:
    """Returns the paired difference, the comparative method minus `rival`."""
    return estimate((self.values(metric) - self.values(metric, rival))[self.members(group)])

  def median_rank(self, scorer: ScoreKey = MAIN, group: Group | np.ndarray = "all") -> float:
    """Returns the median rank of the best true region."""
    return metrics.median(self.values("best_rank", scorer)[self.members(group)])

  def support(self, metric: Metric, group: Group | np.ndarray = "all") -> int:
    """Returns the number of the categories' own test regions on which a mean rests."""
    counts = self.test_counts
    if metric == "matching":
      counts = np.bincount(self.correspondence.truth, minlength=len(counts))
    return int(counts[self.members(group) & ~np.isnan(self.values(metric))].sum())

  def chance(self, metric: Metric, group: Group = "all") -> float:
    """Returns the mean to expect of random scores; NaN for ranks."""
    regions = len(self.truth.names)
    half = np.full(len(self.test_counts), 0.5)
    expected = {
      "auc": half,
      "prototype_auc": half,
      "ap": metrics.chance_average_precision(self.test_counts, regions),
      "precision_at_10": self.test_counts / max(regions, 1),
      "matching": self.correspondence.chance(len(self.test_counts)),
    }.get(metric, half * np.nan)
    return estimate(expected[self.members(group) & ~np.isnan(self.values(metric))]).mean


def evaluate(truth: GroundTruth, blocks: Iterable[ScoreBlock]) -> Evaluation:
  """Measures every scorer in `blocks`, holding one block at a time."""
  own, prototypes = _rows_by_category(truth)
  weights = metrics.name_weights(truth.names)
  labels = np.full(len(truth.names), -1)
  for category, rows in enumerate(own):
    labels[rows] = category
  task = matching.correspondence(labels, truth.images, truth.seed)
  results: dict[ScoreKey, list[CategoryResult]] = defaultdict(lambda: [CategoryResult()] * len(own))
  tables: dict[ScoreKey, np.ndarray] = defaultdict(lambda: np.zeros(task.cell_count, np.float32))

  def absorb(block: ScoreBlock) -> None:
    categories = range(len(own))[block.columns]
    places = [task.cells(category) for category in categories]
    for scorer, scores in block.scores.items():
      columns = metrics.columns(np.asarray(scores))
      for category, (cells, rows), column in zip(categories, places, columns, strict=True):
        results[scorer][category] = _measure(column, own[category], prototypes[category], weights)
        if scorer.aspect == FINAL:
          tables[scorer][cells] = np.nan_to_num(column[rows])

  for block in blocks:
    absorb(block)
    del block  # Or two blocks would be alive while the next one is scored.
  return Evaluation(
    truth=truth,
    test_counts=np.array([len(rows) for rows in own], int),
    results={MAIN: results[MAIN], **results},  # `MAIN` stands even if no block came.
    correspondence=task,
    given={scorer: task.solve(cells, truth.seed) for scorer, cells in tables.items()},
  )


def _rows_by_category(truth: GroundTruth) -> tuple[list[np.ndarray], list[np.ndarray]]:
  """Returns the rows of each category's own regions, and of its prototypes' regions."""
  order = np.argsort(truth.names, kind="stable")
  names, starts = np.unique(truth.names[order], return_index=True)
  rows = dict(zip(names.tolist(), np.split(order, starts)[1:], strict=True))

  def rows_of(wanted: Iterable[str]) -> np.ndarray:
    return np.concatenate([order[:0], *(rows[name] for name in sorted(wanted) if name in rows)])

  likes = zip(truth.categories, truth.prototypes, strict=True)
  return (
    [rows_of({category}) for category in truth.categories],
    [rows_of(set(prototypes) - {category}) for category, prototypes in likes],
  )


def _measure(
  scores: np.ndarray, own: np.ndarray, prototypes: np.ndarray, weights: np.ndarray
) -> CategoryResult:
  """Measures `scores` [R], given the rows that matter and the regions' name `weights` [R]."""
  if not len(scores) or np.isnan(scores[0]):
    return CategoryResult()
  top = _top(scores, own)
  curve, ranking = metrics.roc(scores, own, weights), metrics.ranking(scores, own)
  if curve is None or ranking is None:
    return CategoryResult(top=top)
  near = np.concatenate([own, prototypes])
  among_prototypes = metrics.roc(scores[near], np.arange(len(own)), weights[near])
  return CategoryResult(
    auc=curve.area(),
    ap=ranking.average_precision(),
    precision_at_10=ranking.precision_at(10),
    prototype_auc=among_prototypes.area() if among_prototypes else np.nan,
    best_rank=ranking.best_rank(),
    best_region=int(own[scores[own].argmax()]),
    top=top,
    roc=curve.corners(_ROC_STEPS),
  )


def _top(scores: np.ndarray, own: np.ndarray) -> tuple[int, ...]:
  """Returns the best rows. Among equal scores, the category's `own` rows come last."""
  sample = scores[:: len(scores) // _SAMPLE + 1]
  floor = np.sort(sample)[-_TOP:][0]  # The sample's top few bound the whole column's from below.
  rows = np.flatnonzero(scores >= floor)
  order = np.lexsort((np.isin(rows, own, kind="table"), -scores[rows]))
  return tuple(rows[order[:_TOP]].tolist())
