"""The summary tables as text cells, which the console and the page each lay out."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from comparative_sim.evaluation.evaluation import (
  FINAL,
  GROUPS,
  HIT_RANK,
  MAIN,
  Evaluation,
  Group,
  Scorer,
)
from comparative_sim.evaluation.metrics import Estimate, estimate
from comparative_sim.reports import lineup, subsets
from comparative_sim.reports.context import Context

MISSING = "-"
_MAX_TYPES = 12


class Grid(NamedTuple):
  """A table whose first column names its rows."""

  title: str
  header: Sequence[str]
  rows: Sequence[Sequence[str]]

  def without_empty_columns(self) -> "Grid":
    kept = [i for i in range(len(self.header)) if any(row[i] != MISSING for row in self.rows)]
    header, *rows = ([row[i] for i in kept] for row in [self.header, *self.rows])
    return Grid(self.title, header, rows)


def number(value: float, form: str = ".3f") -> str:
  return MISSING if math.isnan(value) else format(value, form)


def rank(value: float) -> str:
  """Returns a rank, or a median of ranks, which may end in a half."""
  return number(value, ",.1f").removesuffix(".0")


def with_error(value: Estimate, form: str = ".3f") -> str:
  if math.isnan(value.standard_error):
    return number(value.mean, form)
  return f"{value.mean:{form}} ± {value.standard_error:.3f}"


def accuracy(evaluation: Evaluation) -> Grid:
  """Mean AUC by group, and matching accuracy (the paper's Fig. 2 and Table 4)."""
  groups = [
    f"{label} ({evaluation.mean('auc', MAIN, group).count:,})"
    for group, label in lineup.GROUP_LABELS.items()
  ]
  rows = [
    [
      lineup.label(scorer),
      *(with_error(evaluation.mean("auc", scorer, group)) for group in GROUPS),
      with_error(evaluation.mean("matching", scorer)),
    ]
    for scorer in lineup.methods(evaluation)
  ]
  title = "Balanced AUC and matching accuracy: mean ± standard error over categories"
  return Grid(title, ["Method", *groups, "Matching"], rows).without_empty_columns()


def search(evaluation: Evaluation) -> Grid:
  """How soon a search finds a true region, and how well it tells one from the prototypes."""

  def hit_rate(scorer: Scorer, group: Group) -> str:
    is_certain = len(evaluation.truth.names) <= HIT_RANK
    return MISSING if is_certain else number(evaluation.mean("hit_rate", scorer, group).mean, ".0%")

  header = ["Method"]
  for measure in ("Rank", f"Top {HIT_RANK}", "Prototypes"):
    header += [f"{measure}\nno example", f"{measure}\nfew"]
  rows = [
    [
      lineup.label(scorer),
      *(rank(evaluation.median_rank(scorer, group)) for group in GROUPS[1:]),
      *(hit_rate(scorer, group) for group in GROUPS[1:]),
      *(number(evaluation.mean("prototype_auc", scorer, group).mean) for group in GROUPS[1:]),
    ]
    for scorer in lineup.methods(evaluation)
  ]
  title = (
    f"Searching {len(evaluation.truth.names):,} test regions, with no example and with few: the "
    f"best true region's median rank, how often it is in the top {HIT_RANK}, and AUC "
    "against the category's own prototypes"
  )
  return Grid(title, header, rows).without_empty_columns()


def aspects(evaluation: Evaluation, context: Context) -> list[Grid]:
  """Each aspect and their fusion, on the same categories (the paper's Tables 2 and 3).

  If some categories lack an aspect, a second table has each aspect on all that have it.
  """
  views = lineup.aspects(evaluation, context)
  if not views:
    return []
  methods = lineup.paper_methods(evaluation)
  header = ["Aspect", "Weight", *map(lineup.label, methods)]

  def row(view: str, members: np.ndarray) -> list[str]:
    aucs = (evaluation.values("auc", Scorer(view, scorer.method))[members] for scorer in methods)
    return [
      "fused" if view == FINAL else view,
      number(context.fusion.get(view, math.nan)),
      *(with_error(estimate(values)) for values in aucs),
    ]

  shared = subsets.with_aspects(evaluation, views)
  own = {view: subsets.with_aspects(evaluation, [view]) for view in views}
  grids = []
  if shared.any():
    title = f"AUC on the categories that have every aspect ({shared.sum():,})"
    grids.append(Grid(title, header, [row(view, shared) for view in [*views, FINAL]]))
  if any(members.sum() > shared.sum() for members in own.values()):
    rows = [[*row(view, members), f"{members.sum():,}"] for view, members in own.items()]
    grids.append(Grid("AUC on all categories that have the aspect", [*header, "Categories"], rows))
  return [grid.without_empty_columns() for grid in grids]


def similarity(evaluation: Evaluation, context: Context) -> Grid:
  """How many categories have each similarity type, with a few of them (the paper's Table 1)."""
  study = evaluation.truth
  types = subsets.by_type(context.table) or {MISSING: evaluation.members("all")}
  rows = []
  for kind, members in list(types.items())[:_MAX_TYPES]:
    indices = np.flatnonzero(members)
    sample = indices[:: math.ceil(len(indices) / 3)]
    likes = (f"{study.categories[i]}: {', '.join(study.prototypes[i])}" for i in sample)
    rows.append([kind, "\n".join(likes), f"{len(indices):,}"])
  title = "What categories are like (Table 1). The table of categories has every entry"
  return Grid(title, ["Type", "For example", "Categories"], rows).without_empty_columns()


def settings(context: Context) -> Grid:
  keys = list(dict.fromkeys(key for values in context.settings.values() for key in values))
  rows = [
    [method, *(number(values.get(key, math.nan), ".4g") for key in keys)]
    for method, values in context.settings.items()
  ]
  return Grid("Settings of each method (Eq. 2 and 3)", ["Method", *keys], rows)
