"""Which scorer a report compares, in what order, and what it calls them."""

from comparative_sim.evaluation.evaluation import FINAL, MAIN, Evaluation, Group, Scorer
from comparative_sim.reports.context import Context

BOX = Scorer("box", MAIN.method)
NAME = Scorer("name", MAIN.method)
PAPER_METHODS = (MAIN, Scorer(FINAL, "baseline1"), Scorer(FINAL, "baseline2"))
VARIANTS = (Scorer(FINAL, "unpartitioned"), Scorer(FINAL, "undiscounted"))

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


def key(scorer: Scorer) -> str:
  """Returns what files call one of `methods`."""
  return scorer.method if scorer.aspect == FINAL else scorer.aspect


def label(scorer: Scorer) -> str:
  """Returns what people call one of `methods`."""
  return _METHODS[key(scorer)][0]


def meaning(scorer: Scorer) -> str:
  return _METHODS[key(scorer)][1]


def methods(evaluation: Evaluation) -> list[Scorer]:
  """Returns the comparative method, then the baselines, controls and variants that were run."""
  present = {MAIN, *(s for s in evaluation.results if s.aspect == FINAL or s in (BOX, NAME))}
  return sorted(present, key=lambda scorer: list(_METHODS).index(key(scorer)))


def paper_methods(evaluation: Evaluation) -> list[Scorer]:
  """Returns the comparative method, and those of the paper's two baselines that were run."""
  return [scorer for scorer in methods(evaluation) if scorer in PAPER_METHODS]


def aspects(evaluation: Evaluation, context: Context) -> list[str]:
  """Returns the aspects that were scored apart; none unless there are several."""
  views = dict.fromkeys(scorer.aspect for scorer in evaluation.results if scorer.aspect != FINAL)
  own = [view for view in views if view != BOX.aspect or view in context.fusion]
  return own if len(own) > 1 else []
