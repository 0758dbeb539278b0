"""Which series a report compares, in what order, and what it calls them."""

from comparative_sim.evaluation.evaluation import MAIN, Evaluation, Group
from comparative_sim.evaluation.study import FINAL, Series
from comparative_sim.reports.context import Context

BOX = Series("box", MAIN.method)
NAME = Series("name", MAIN.method)
PAPER_METHODS = (MAIN, Series(FINAL, "baseline1"), Series(FINAL, "baseline2"))
VARIANTS = (Series(FINAL, "unpartitioned"), Series(FINAL, "undiscounted"))

GROUP_LABELS: dict[Group, str] = {
  "all": "All",
  "no_example": "No example",
  "few_example": "Few examples",
}

# By key, in the order of the tables: the label, and what it stands for.
_METHODS = {
  "comparative": ("Comparative", "ranks similar regions above dissimilar ones"),
  "baseline1": ("Baseline 1", "a plain SVM, which guesses when it has no example"),
  "baseline2": ("Baseline 2", "an SVM that takes similar regions for positives"),
  "name": ("Name alone", "the category's name against the crop, with no training"),
  "class_means": ("Class means", "the mean of similar and own regions, less the mean of all"),
  "box": ("Box alone", "the comparative method on the box's size, shape and height only"),
  "unpartitioned": ("No partition", "the comparative method without the partition of names"),
  "undiscounted": ("No discount", "the comparative method without discounting known categories"),
}


def key(series: Series) -> str:
  """Returns what files call one of `methods`."""
  return series.method if series.view == FINAL else series.view


def label(series: Series) -> str:
  """Returns what people call one of `methods`."""
  return _METHODS[key(series)][0]


def meaning(series: Series) -> str:
  return _METHODS[key(series)][1]


def methods(evaluation: Evaluation) -> list[Series]:
  """Returns the comparative method, then the baselines, controls and variants that were run."""
  present = {MAIN, *(s for s in evaluation.outcomes if s.view == FINAL or s in (BOX, NAME))}
  return sorted(present, key=lambda series: list(_METHODS).index(key(series)))


def paper_methods(evaluation: Evaluation) -> list[Series]:
  """Returns the comparative method, and those of the paper's two baselines that were run."""
  return [series for series in methods(evaluation) if series in PAPER_METHODS]


def aspects(evaluation: Evaluation, context: Context) -> list[str]:
  """Returns the aspects that were scored apart; none unless there are several."""
  views = dict.fromkeys(series.view for series in evaluation.outcomes if series.view != FINAL)
  own = [view for view in views if view != BOX.view or view in context.fusion]
  return own if len(own) > 1 else []
