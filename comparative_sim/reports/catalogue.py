"""The report's table of categories, and what opens under each row (the paper's Fig. 3)."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from comparative_sim.evaluation.evaluation import MAIN, Evaluation, Metric, Result, Scorer
from comparative_sim.reports import crops, drawing, lineup, rendering
from comparative_sim.reports.context import Context

MAX_PICTURED = 300  # Categories with crops; each takes about 35 kB.
_CROP_SIZE = 88


class Column(NamedTuple):
  """One column of the table."""

  title: str
  decimals: int | None  # None: the column holds text.
  values: Sequence[Any]  # [C]; None where a category has no value


def data(evaluation: Evaluation, context: Context) -> dict[str, Any]:
  """Returns what the page's script shows, as JSON values. Regions go by their row in the study."""
  methods = lineup.paper_methods(evaluation)
  outcomes = list(zip(*(evaluation.results[scorer] for scorer in methods), strict=True))
  rows = [_rows(of_category) for of_category in outcomes]
  return {
    "columns": [column._asdict() for column in _columns(evaluation, context)],
    "hasExamples": evaluation.members("few_example").tolist(),
    "methods": [{"label": lineup.label(s), "colour": drawing.colour(s)} for s in methods],
    "likeness": [
      [[aspect, like.similar, like.dissimilar] for aspect, like in category.aspects.items()]
      for category in context.table
    ],
    "outcomes": [[_outcome(outcome) for outcome in of_category] for of_category in outcomes],
    "names": {row: str(evaluation.truth.names[row]) for row in set().union(*rows)},
    "crops": _crops(context, rows),
  }


def _columns(evaluation: Evaluation, context: Context) -> list[Column]:
  study = evaluation.truth

  def measured(title: str, measure: Metric, scorer: Scorer = MAIN) -> Column:
    values = evaluation.values(measure, scorer).round(3).tolist()
    decimals = 0 if measure == "best_rank" else 3
    return Column(title, decimals, [None if math.isnan(value) else value for value in values])

  variants = [scorer for scorer in lineup.VARIANTS if scorer in evaluation.results]
  columns = [
    Column("Category", None, study.categories),
    measured("AUC", "auc"),
    *(measured(lineup.label(s), "auc", s) for s in lineup.paper_methods(evaluation)[1:]),
    measured("Best rank", "best_rank"),
    measured("Against prototypes", "prototype_auc"),
    *(measured(f"Same, {lineup.label(s).lower()}", "prototype_auc", s) for s in variants),
    Column("Training regions", 0, np.asarray(study.examples).tolist()),
    Column("Test regions", 0, evaluation.test_counts.tolist()),
    Column("Like", None, [", ".join(like) for like in study.prototypes]),
    Column("Type", None, [category.type or None for category in context.table]),
  ]
  return [column for column in columns if any(value is not None for value in column.values)]


def _outcome(outcome: Result) -> dict[str, Any]:
  return {
    "top": outcome.top,
    "best": outcome.best_region,
    "rank": None if outcome.best_region is None else int(outcome.best_rank),
    "roc": None if outcome.roc is None else (outcome.roc * 200).round().astype(int).tolist(),
  }


def _rows(outcomes: Sequence[Result]) -> set[int]:
  """Returns the regions that one category's outcomes show."""
  rows = (row for outcome in outcomes for row in (*outcome.top, outcome.best_region))
  return {row for row in rows if row is not None}


def _crops(context: Context, rows: Sequence[set[int]]) -> dict[int, str]:
  """Returns the crops of the regions of all categories, or of an evenly spaced sample of them."""
  if context.test_regions is None:
    return {}
  sample = np.linspace(0, len(rows) - 1, min(len(rows), MAX_PICTURED)).round().astype(int)
  wanted = sorted(set().union(*(rows[category] for category in sample)))
  pictures = crops.thumbnails([context.test_regions[row] for row in wanted], _CROP_SIZE)
  return dict(zip(wanted, map(rendering.data_uri, pictures), strict=True))
