"""Every measure of every series, from scores that arrive a few categories at a time."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

import numpy as np

from comparative_sim.evaluation import auc, correspondence, measures
from comparative_sim.evaluation.correspondence import Correspondence
from comparative_sim.evaluation.estimates import Estimate, estimate, median
from comparative_sim.evaluation.measures import Outcome, Target
from comparative_sim.evaluation.study import FINAL, ScoreBlock, Series, Study

Measure = Literal["auc", "prototype_auc", "best_rank", "hit_rate", "matching"]
Group = Literal["all", "no_example", "few_example"]

GROUPS: tuple[Group, ...] = ("all", "no_example", "few_example")
MAIN = Series(FINAL, "comparative")


@dataclasses.dataclass(frozen=True)
class Evaluation:
  """The results. C: categories, M: regions that take part in the correspondence task."""

  study: Study
  test_counts: np.ndarray  # [C] test regions of each category
  outcomes: Mapping[Series, Sequence[Outcome]]  # [C] each
  correspondence: Correspondence
  given: Mapping[Series, np.ndarray]  # [M] the category that each `FINAL` series gave each region

  def values(self, measure: Measure, series: Series = MAIN) -> np.ndarray:
    """Returns the measure [C] of each category, NaN where it has none."""
    count = len(self.study.categories)
    if series not in (self.given if measure == "matching" else self.outcomes):
      return np.full(count, np.nan)
    if measure == "matching":
      return self.correspondence.accuracy(self.given[series], count)
    if measure == "hit_rate":
      ranks = self.values("best_rank", series)
      return np.where(np.isnan(ranks), np.nan, ranks <= measures.HIT_RANK)
    return np.array([getattr(outcome, measure) for outcome in self.outcomes[series]], float)

  def members(self, group: Group) -> np.ndarray:
    """Returns which categories [C] are in `group`. Few examples means at least one."""
    has_examples = np.asarray(self.study.examples) > 0
    return {
      "all": np.ones_like(has_examples),
      "no_example": ~has_examples,
      "few_example": has_examples,
    }[group]

  def mean(self, measure: Measure, series: Series = MAIN, group: Group = "all") -> Estimate:
    """Returns the mean over the categories of `group` that have the measure."""
    return estimate(self.values(measure, series)[self.members(group)])

  def advantage(self, measure: Measure, rival: Series, group: Group = "all") -> Estimate:
    """Returns the paired difference, the comparative method minus `rival`."""
    return estimate((self.values(measure) - self.values(measure, rival))[self.members(group)])

  def median_rank(self, series: Series = MAIN, group: Group = "all") -> float:
    """Returns the median rank of the best true region."""
    return median(self.values("best_rank", series)[self.members(group)])


def evaluate(study: Study, blocks: Iterable[ScoreBlock]) -> Evaluation:
  """Measures every series in `blocks`, holding one block at a time."""
  targets = _targets(study)
  weights = auc.name_weights(study.names)
  truth = np.full(len(study.names), -1)
  for category, target in enumerate(targets):
    truth[target.own] = category
  task = correspondence.plan(truth, study.images, study.seed)
  outcomes: dict[Series, list[Outcome]] = defaultdict(lambda: [Outcome()] * len(targets))
  tables: dict[Series, np.ndarray] = defaultdict(lambda: np.zeros(task.cell_count, np.float32))

  def absorb(block: ScoreBlock) -> None:
    categories = range(len(targets))[block.columns]
    places = [task.cells(category) for category in categories]
    for series, scores in block.scores.items():
      columns = auc.columns(np.asarray(scores))
      for category, (cells, rows), column in zip(categories, places, columns, strict=True):
        outcomes[series][category] = measures.measure(column, targets[category], weights)
        if series.view == FINAL:
          tables[series][cells] = np.nan_to_num(column[rows])

  for block in blocks:
    absorb(block)
    del block  # Or two blocks would be alive while the next one is scored.
  return Evaluation(
    study=study,
    test_counts=np.array([len(target.own) for target in targets], int),
    outcomes={MAIN: outcomes[MAIN], **outcomes},  # `MAIN` stands even if no block came.
    correspondence=task,
    given={series: task.solve(cells, study.seed) for series, cells in tables.items()},
  )


def _targets(study: Study) -> list[Target]:
  order = np.argsort(study.names, kind="stable")
  names, starts = np.unique(study.names[order], return_index=True)
  rows = dict(zip(names.tolist(), np.split(order, starts)[1:], strict=True))

  def rows_of(wanted: Iterable[str]) -> np.ndarray:
    return np.concatenate([order[:0], *(rows[name] for name in sorted(wanted) if name in rows)])

  return [
    Target(rows_of({category}), rows_of(set(prototypes) - {category}))
    for category, prototypes in zip(study.categories, study.prototypes, strict=True)
  ]
