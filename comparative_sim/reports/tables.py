"""The results as numbers: on the console, in `metrics.json` and in `categories.csv`."""

import dataclasses
import json
import math
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from comparative_sim.data import sheets
from comparative_sim.evaluation.evaluation import FINAL, GROUPS, MAIN, Evaluation, Metric, Scorer
from comparative_sim.evaluation.metrics import Estimate, estimate
from comparative_sim.reports import grids, lineup, subsets
from comparative_sim.reports.context import Context

FORMAT_VERSION = 1
_AVERAGED: tuple[Metric, ...] = ("auc", "prototype_auc", "hit_rate", "matching")
_PER_CATEGORY: tuple[Metric, ...] = ("auc", "prototype_auc", "best_rank", "matching")
_WIDTH = 80


def console(evaluation: Evaluation, context: Context) -> str:
  """Returns the main tables as plain text."""
  total, measured = len(context.table), evaluation.mean("auc").count
  if not measured:
    return "No category could be measured: that takes a test region of its own and one other."
  shown = [grids.accuracy(evaluation), grids.search(evaluation)]
  parts = [_lay_out(grid) for grid in shown + grids.aspects(evaluation, context)[:1]]
  rivals = (f"{lineup.label(s)}: {lineup.meaning(s)}." for s in lineup.methods(evaluation)[1:])
  parts[0] += "".join(f"\n  {line}" for line in rivals)
  if measured < total:
    left_out = f"{total - measured} of {total} categories"
    parts.append(f"Left out for want of test regions: {left_out}. categories.csv names them.")
  if context.synthetic:
    parts.append("These figures come from synthetic data.")
  return "\n\n".join(parts)


def metrics(evaluation: Evaluation, context: Context) -> dict[str, Any]:
  """Returns every summary as JSON values. What could not be measured is None.

  A mean is a dict of `mean`, `standard_error` and `count`, as in
  `metrics["methods"]["comparative"]["auc"]["no_example"]["mean"]`.
  """
  methods, task = lineup.methods(evaluation), evaluation.correspondence
  return _plain(
    {
      "format_version": FORMAT_VERSION,
      "title": context.title,
      "synthetic": context.synthetic,
      "data": context.data_summary,
      "categories": {group: evaluation.members(group).sum() for group in GROUPS},
      "categories_without_test_regions": np.sum(evaluation.test_counts == 0),
      "test_regions": len(evaluation.truth.names),
      "methods": {lineup.key(scorer): _method(evaluation, context, scorer) for scorer in methods},
      "paired_differences": {
        lineup.key(rival): {
          measure: {group: evaluation.advantage(measure, rival, group) for group in GROUPS}
          for measure in _AVERAGED
        }
        for rival in methods[1:]
      },
      **_aspects(evaluation, context),
      "matching": {
        "images": len(task.sizes),
        "images_left_out": task.images_left_out,
        "chance": estimate(task.chance(len(context.table))),
      },
      "fusion": dict(context.fusion),
      "settings": {method: dict(values) for method, values in context.settings.items()},
      "notes": list(context.notes),
      "skipped": len(context.skipped),
    }
  )


def write(folder: Path, evaluation: Evaluation, context: Context) -> None:
  """Writes `metrics.json` and `categories.csv` into `folder`."""
  text = json.dumps(metrics(evaluation, context), indent=2, allow_nan=False)
  (folder / "metrics.json").write_text(text + "\n", encoding="ascii")
  columns = _category_columns(evaluation, context)
  sheets.write_csv(folder / "categories.csv", list(columns), zip(*columns.values(), strict=True))


def _lay_out(grid: grids.Grid) -> str:
  headings = [heading.split("\n") for heading in grid.header]
  depth = max(map(len, headings))
  header = zip(*(lines + [""] * (depth - len(lines)) for lines in headings), strict=True)
  rows = [*header, *grid.rows]
  widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
  lines = (
    "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]) for name, *cells in rows
  )
  return "\n".join([textwrap.fill(grid.title, _WIDTH), *lines])


def _method(evaluation: Evaluation, context: Context, scorer: Scorer) -> dict[str, Any]:
  return {
    **{m: {group: evaluation.mean(m, scorer, group) for group in GROUPS} for m in _AVERAGED},
    "median_rank": {group: evaluation.median_rank(scorer, group) for group in GROUPS},
    "categories_above_auc": {
      group: subsets.counts_above(evaluation, scorer, evaluation.members(group)) for group in GROUPS
    },
    "auc_by_type": subsets.means(evaluation, "auc", scorer, subsets.by_type(context.table)),
    "auc_by_prototypes": subsets.means(
      evaluation, "auc", scorer, subsets.by_prototypes(evaluation)
    ),
    "matching_by_examples": subsets.means(
      evaluation, "matching", scorer, subsets.by_examples(evaluation)
    ),
  }


def _aspects(evaluation: Evaluation, context: Context) -> dict[str, Any]:
  """Returns AUC by aspect and method, alone and fused. `shared` categories have every aspect."""
  views = lineup.aspects(evaluation, context)
  groups: subsets.Subsets = {group: evaluation.members(group) for group in GROUPS}
  groups["shared"] = subsets.with_aspects(evaluation, views)

  def by_method(view: str) -> dict[str, Any]:
    return {
      scorer.method: {"auc": subsets.means(evaluation, "auc", scorer, groups)}
      for scorer in evaluation.results
      if scorer.aspect == view
    }

  return {
    "aspects": {view: by_method(view) for view in views},
    "fused": by_method(FINAL) if views else {},
  }


def _category_columns(evaluation: Evaluation, context: Context) -> dict[str, Sequence[object]]:
  study = evaluation.truth
  columns: dict[str, Sequence[object]] = {
    "category": study.categories,
    "type": [category.type for category in context.table],
    "similar": ["; ".join(like) for like in study.prototypes],
    "training_regions": np.asarray(study.examples).tolist(),
    "test_regions": evaluation.test_counts.tolist(),
    "note": ["" if count else "no test regions" for count in evaluation.test_counts],
  }

  def add(title: str, measure: Metric, scorer: Scorer) -> None:
    convert = int if measure == "best_rank" else lambda value: round(value, 6)
    values = evaluation.values(measure, scorer).tolist()
    columns[title] = [None if math.isnan(value) else convert(value) for value in values]

  for measure in _PER_CATEGORY:
    for scorer in lineup.methods(evaluation):
      if measure != "matching" or scorer in evaluation.given:
        add(f"{measure}_{lineup.key(scorer)}", measure, scorer)
  for view in lineup.aspects(evaluation, context):
    add(f"auc_aspect_{view}", "auc", Scorer(view, MAIN.method))
  return columns


def _plain(value: Any) -> Any:
  """Returns `value` with estimates as dicts, NumPy numbers as Python's, and NaN as None."""
  if isinstance(value, Estimate):
    value = dataclasses.asdict(value)
  if isinstance(value, dict):
    return {key: _plain(item) for key, item in value.items()}
  if isinstance(value, np.generic):
    value = value.item()
  return None if isinstance(value, float) and not math.isfinite(value) else value
