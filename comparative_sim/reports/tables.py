"""The summary tables, their caveats and their terms, which the console and the page each lay out.

A tie or a loss is said as plainly as a win.
"""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from scipy import special

from comparative_sim.evaluation.evaluation import (
  FINAL,
  HIT_RANK,
  MAIN,
  Evaluation,
  Group,
  Metric,
  ScoreKey,
)
from comparative_sim.evaluation.metrics import Estimate
from comparative_sim.names import counted
from comparative_sim.reports import comparison
from comparative_sim.reports.comparison import MIN_REGIONS, RunInfo

Verdict = Literal["ahead", "tie", "behind", "unknown"]

HEADINGS: dict[Metric, str] = {
  "auc": "Balanced\nAUC",
  "ap": "AP",
  "precision_at_10": "Precision\nat 10",
  "best_rank": "Best\nrank",
  "hit_rate": f"In the\ntop {HIT_RANK}",
  "prototype_auc": "AUC against\nprototypes",
  "matching": "Matching\naccuracy",
}
HEADLINES: tuple[Metric, ...] = ("auc", "ap", "precision_at_10")
FOOTNOTE = f"* Rests on fewer than {MIN_REGIONS} test regions, too few to trust."

_MAX_TYPES = 12
_NEGLIGIBLE = 0.001  # The last digit shown. A steady lead smaller than this is still a tie.
_PHRASES: dict[Verdict, str] = {"ahead": "is ahead of", "tie": "ties with", "behind": "is behind"}


class TableCell(NamedTuple):
  """One cell of a table."""

  text: str = "-"
  error: str = ""  # The standard error.
  is_rough: bool = False  # It rests on too few regions.
  is_best: bool = False  # In its column.
  verdict: Verdict = "unknown"


Rows = dict[str, list[TableCell]]  # By label.


class TextTable(NamedTuple):
  """Labelled rows under one header, in sections. A lone section's heading is empty."""

  title: str
  header: Sequence[str]  # The first heads the labels.
  sections: dict[str, Rows]

  @property
  def cells(self) -> list[TableCell]:
    return [cell for rows in self.sections.values() for row in rows.values() for cell in row]


def accuracy(evaluation: Evaluation, metrics: Sequence[Metric]) -> TextTable:
  """Every method's means, by group of categories (the paper's Fig. 2 and Table 4)."""
  is_certain = len(evaluation.truth.names) <= HIT_RANK
  metrics = [m for m in metrics if evaluation.mean(m).count and (m != "hit_rate" or not is_certain)]
  scorers = comparison.methods(evaluation)
  labels = [*map(comparison.label, scorers), "Chance"]
  sections = {}
  for group, heading in _group_headings(evaluation).items():
    columns = [
      [*_column(evaluation, m, scorers, group), chance(evaluation, m, group)] for m in metrics
    ]
    sections[heading] = _rows(labels, columns)
  title = (
    f"Each category ranks {counted(len(evaluation.truth.names), 'test region')}. Mean over "
    "categories ± standard error"
  )
  return TextTable(title, ["Method", *(HEADINGS[metric] for metric in metrics)], sections)


def differences(evaluation: Evaluation) -> TextTable:
  """The comparative method's paired lead over each of the others, and whether it is real."""
  wanted: tuple[Metric, ...] = ("auc", "ap", "prototype_auc", "matching")
  metrics = [metric for metric in wanted if evaluation.mean(metric).count]
  rivals = comparison.methods(evaluation)[1:]

  def lead(metric: Metric, rival: ScoreKey, group: Group) -> TableCell:
    difference = evaluation.advantage(metric, rival, group)
    cell = _cell(difference, evaluation.support(metric, group), "+z.3f")
    return cell._replace(verdict=verdict(difference))

  sections = {
    heading: {comparison.label(r): [lead(metric, r, group) for metric in metrics] for r in rivals}
    for group, heading in _group_headings(evaluation).items()
  }
  title = (
    "The comparative method minus each of the others, paired by category. It is a tie when the "
    f"difference's 95% interval holds zero, or the difference is under {_NEGLIGIBLE}"
  )
  return TextTable(title, ["Lead over", *(HEADINGS[metric] for metric in metrics)], sections)


def aspects(evaluation: Evaluation, run: RunInfo) -> list[TextTable]:
  """Each aspect and their fusion, on the same categories (the paper's Tables 2 and 3).

  If some categories lack an aspect, a second table has each aspect on all that have it.
  """
  scored = comparison.aspects(evaluation, run)
  measured: list[tuple[Metric, ScoreKey]] = [
    ("auc", s) for s in comparison.paper_methods(evaluation)
  ]
  measured.append(("ap", MAIN))
  header = ["Aspect", *(f"{metric.upper()}\n{comparison.label(s)}" for metric, s in measured)]
  shared = comparison.with_aspects(evaluation, scored)
  own = {aspect: comparison.with_aspects(evaluation, [aspect]) for aspect in scored}
  tables = []
  if scored and shared.any():
    listed = [*scored, FINAL]
    columns = [
      _column(evaluation, metric, [ScoreKey(aspect, scorer.method) for aspect in listed], shared)
      for metric, scorer in measured
    ]
    columns.append([TableCell(_number(run.fusion.get(aspect, math.nan))) for aspect in listed])
    title = f"On the {comparison.share(evaluation, shared.sum())} that have every aspect"
    rows = _rows([*scored, "All, fused"], columns)
    tables.append(TextTable(title, [*header, "Fusion\nweight"], {"": rows}))
  if any(members.sum() > shared.sum() for members in own.values()):
    rows = {
      aspect: [
        *(mean(evaluation, metric, ScoreKey(aspect, s.method), members) for metric, s in measured),
        TableCell(f"{members.sum():,}"),
      ]
      for aspect, members in own.items()
    }
    title = "Each aspect on all the categories that have it, so the rows do not compare"
    tables.append(TextTable(title, [*header, "Categories"], {"": rows}))
  return tables


def likenesses(evaluation: Evaluation, run: RunInfo) -> TextTable:
  """How many categories have each similarity type, with a few of them (the paper's Table 1)."""
  truth = evaluation.truth
  types = dict(list(comparison.by_type(run.table).items())[:_MAX_TYPES])
  rest = ~np.any([~evaluation.members("all"), *types.values()], axis=0)
  if rest.any():
    types["Any other, or none" if types else "Not given"] = rest
  rows = {}
  for kind, members in types.items():
    indices = np.flatnonzero(members)
    sample = indices[:: math.ceil(len(indices) / 3)]
    likes = (f"{truth.categories[i]}: {', '.join(truth.prototypes[i]) or '-'}" for i in sample)
    rows[kind] = [TableCell("\n".join(likes)), TableCell(f"{len(indices):,}")]
  title = "Some categories and their prototypes, by how close the closest is said to be (Table 1)"
  return TextTable(title, ["Similarity type", "For example", "Categories"], {"": rows})


def settings(run: RunInfo) -> TextTable:
  """Each method's numbers in Eq. 2 and 3, and its discount if any method has one."""
  keys = list(dict.fromkeys(key for values in run.settings.values() for key in values))
  header = ["Method", *(key.replace("_", "\n").capitalize() for key in keys)]
  has_discount = any(map(any, run.discount.values()))
  header += ["Discount,\nno example", "Discount,\nwith examples"] * has_discount
  rows = {}
  for method in run.discount if has_discount else run.settings:
    values = [run.settings[method.removesuffix("_discounted")][key] for key in keys]
    values += run.discount[method] if has_discount else []
    rows[comparison.label(ScoreKey(FINAL, method))] = [
      TableCell(f"{value:.4g}") for value in values
    ]
  title = "The settings of each method" + " in the general aspect" * bool(run.fusion)
  return TextTable(title, header, {"": rows})


def mean(
  evaluation: Evaluation, metric: Metric, scorer: ScoreKey, group: Group | np.ndarray
) -> TableCell:
  """Returns the mean over `group`; of ranks, the median."""
  support = evaluation.support(metric, group)
  if metric == "best_rank":
    cell = _cell(Estimate(evaluation.median_rank(scorer, group), math.nan, 0), support, ",.1f")
    return cell._replace(text=cell.text.removesuffix(".0"))
  value = evaluation.mean(metric, scorer, group)
  if metric == "hit_rate":
    return _cell(value, support, ".0%")._replace(error="")
  return _cell(value, support)


def chance(evaluation: Evaluation, metric: Metric, group: Group) -> TableCell:
  return TableCell(_number(evaluation.chance(metric, group)))


def verdict(difference: Estimate) -> Verdict:
  """Judges a paired difference by whether its 95% interval, from Student's t, holds zero."""
  if math.isnan(difference.standard_error):
    return "unknown"
  margin = special.stdtrit(difference.count - 1, 0.975) * difference.standard_error
  if abs(difference.mean) <= max(margin, _NEGLIGIBLE):
    return "tie"
  return "ahead" if difference.mean > 0 else "behind"


def standings(evaluation: Evaluation) -> dict[str, str]:
  """Places the method among its baselines and controls, by the label of each group.

  Not over all categories: baseline 1 loses there merely because it guesses with no example.
  """
  rivals = [s for s in comparison.methods(evaluation)[1:] if s not in comparison.ABLATIONS]

  def standing(metric: Metric, group: Group) -> str:
    verdicts = {rival: verdict(evaluation.advantage(metric, rival, group)) for rival in rivals}
    return "; it ".join(
      f"{phrase} {_listed(labels)}"
      for kind, phrase in _PHRASES.items()
      if (labels := [comparison.label(r).lower() for r in rivals if verdicts[r] == kind])
    )

  found = {}
  for group, label in comparison.groups(evaluation).items():
    if group != "all" and (auc := standing("auc", group)):
      ap = standing("ap", group)
      by_ap = "The same holds in AP." if ap == auc else f"In AP, it {ap}."
      found[label] = f"In AUC, the comparative method {auc}. {by_ap}"
  return found


def caveats(evaluation: Evaluation, run: RunInfo) -> list[str]:
  """Returns what a reader must know before believing the means."""
  found = []
  if run.synthetic:
    found.append("The data is synthetic. These figures say nothing about real photographs.")
  for group, label in comparison.groups(evaluation).items():
    if group != "all" and (regions := evaluation.support("auc", group)) < MIN_REGIONS:
      found.append(
        f'The figures under "{label}" rest on only {counted(regions, "test region")}, too few to '
        "trust."
      )
  if (regions := len(evaluation.truth.names)) < run.all_test_regions:
    found.append(
      f"Evaluated on a seeded sample of at most {run.config['test_regions_per_name']} test regions "
      f"a name: {regions:,} of {run.all_test_regions:,}. Balanced AUC allows that, but AP, "
      "precision, ranks and matching describe only the sample, which is easier to search."
    )
  if 0 < (measured := evaluation.mean("auc").count) < len(run.table):
    left_out = comparison.share(evaluation, len(run.table) - measured)
    found.append(f"Left out of the means for want of test regions: {left_out}.")
  return found


def terms(evaluation: Evaluation, run: RunInfo) -> dict[str, str]:
  """Returns the meaning of the words in the tables, and of each method that was run."""
  found = {
    "Example": "a training region of the category itself",
    "Prototypes": "the names that a category is said to be like",
    "Balanced AUC": "how often a true region beats another; all names weigh the same",
    "AP": "average precision, the mean of the precision at each true region's rank",
  }
  if counts := evaluation.test_counts[evaluation.test_counts > 0].tolist():
    most = np.minimum(counts, 10).mean() / min(10, len(evaluation.truth.names))
    limit = f"; its mean cannot pass {most:.2f}" * bool(most < 1)
    found["Precision at 10"] = f"the top ten's share of true regions{limit}"
  found["Best rank"] = "the place of the first true region; for a group, the median"
  found["AUC against prototypes"] = "below 0.5, the prototypes outscore the category itself"
  if any(map(any, run.discount.values())) or ScoreKey(FINAL, "undiscounted") in evaluation.results:
    found["Discount"] = "a penalty on regions recognised as a common name; not in the paper"
  if ScoreKey(FINAL, "unpartitioned") in evaluation.results:
    found["Partition"] = "groups of names; a category is trained against its own group"
  for scorer in comparison.methods(evaluation):
    is_discounted = any(run.discount.get(comparison.key(scorer), ()))
    found[comparison.label(scorer)] = comparison.meaning(scorer) + " (discounted)" * is_discounted
  return found


def extent(evaluation: Evaluation, group: Group) -> str:
  """Returns how many categories and regions a group's means rest on."""
  categories = counted(evaluation.mean("auc", MAIN, group).count, "category")
  return f"{categories}, with {counted(evaluation.support('auc', group), 'test region')}"


def _group_headings(evaluation: Evaluation) -> dict[Group, str]:
  groups = comparison.groups(evaluation)
  return {group: f"{label}: {extent(evaluation, group)}" for group, label in groups.items()}


def _column(
  evaluation: Evaluation, metric: Metric, scorers: Sequence[ScoreKey], group: Group | np.ndarray
) -> list[TableCell]:
  """Returns each scorer's mean. Those that show the best value are marked, unless all do."""
  cells = [mean(evaluation, metric, scorer, group) for scorer in scorers]
  shown = {cell.text for cell in cells if cell != TableCell()}
  if len(shown) < 2:
    return cells
  choose = min if metric == "best_rank" else max
  best = choose(shown, key=lambda text: float(text.replace(",", "").removesuffix("%")))
  return [cell._replace(is_best=cell.text == best) for cell in cells]


def _rows(labels: Sequence[str], columns: Sequence[Sequence[TableCell]]) -> Rows:
  return {label: [column[row] for column in columns] for row, label in enumerate(labels)}


def _cell(value: Estimate, support: int, form: str = ".3f") -> TableCell:
  if math.isnan(value.mean):
    return TableCell()
  error = "" if math.isnan(value.standard_error) else f"{value.standard_error:.3f}"
  return TableCell(format(value.mean, form), error, is_rough=support < MIN_REGIONS)


def _number(value: float) -> str:
  return TableCell().text if math.isnan(value) else f"{value:.3f}"


def _listed(items: list[str]) -> str:
  return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))
