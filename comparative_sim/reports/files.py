"""The results for programs and spreadsheets: `metrics.json` and `categories.csv`."""

import dataclasses
import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from comparative_sim.annotations import sheets
from comparative_sim.evaluation.evaluation import FINAL, GROUPS, MAIN, Evaluation, Metric, ScoreKey
from comparative_sim.evaluation.metrics import Estimate, estimate
from comparative_sim.reports import comparison, tables
from comparative_sim.reports.comparison import MIN_REGIONS, RunInfo, Subsets
from comparative_sim.version import __version__

METRICS = "metrics.json"
FORMAT_VERSION = 1  # Keys and columns may be added to it.
_AVERAGED: tuple[Metric, ...] = (*tables.HEADLINES, "prototype_auc", "hit_rate", "matching")


def write(folder: Path, evaluation: Evaluation, run: RunInfo) -> None:
  """Writes `metrics.json` and `categories.csv` into `folder`."""
  write_metrics(folder / METRICS, _metrics(evaluation, run))
  columns = _category_columns(evaluation, run)
  sheets.write_csv(folder / "categories.csv", list(columns), zip(*columns.values(), strict=True))


def write_metrics(path: Path, metrics: dict[str, Any]) -> None:
  path.write_text(json.dumps(_plain(metrics), indent=2, allow_nan=False) + "\n", encoding="ascii")


def _metrics(evaluation: Evaluation, run: RunInfo) -> dict[str, Any]:
  """Returns every summary, as in `["methods"]["comparative"]["auc"]["no_example"]["mean"]`."""
  methods, task = comparison.methods(evaluation), evaluation.correspondence
  support = {group: evaluation.support("auc", group) for group in GROUPS}
  return {
    "format_version": FORMAT_VERSION,
    "title": run.title,
    "synthetic": run.synthetic,
    "data": run.data_summary,
    "version": __version__,
    "config": run.config_name,
    "features": dict(run.features),
    "seed": evaluation.truth.seed,
    "changed_since": [],  # The categories that `add` has changed since.
    "categories": {group: evaluation.members(group).sum() for group in GROUPS},
    "categories_without_test_regions": np.sum(evaluation.test_counts == 0),
    "test_regions": len(evaluation.truth.names),
    "test_regions_are_a_sample": len(evaluation.truth.names) < run.all_test_regions,
    "true_regions": support,
    "too_few_regions": {group: regions < MIN_REGIONS for group, regions in support.items()},
    "methods": {comparison.key(scorer): _method(evaluation, run, scorer) for scorer in methods},
    "chance": {
      m: {group: evaluation.chance(m, group) for group in GROUPS} for m in tables.HEADLINES
    },
    "paired_differences": {
      comparison.key(rival): {
        metric: {group: evaluation.advantage(metric, rival, group) for group in GROUPS}
        for metric in _AVERAGED
      }
      for rival in methods[1:]
    },
    **_aspects(evaluation, run),
    "matching": {
      "images": len(task.sizes),
      "images_left_out": task.images_left_out,
      "chance": estimate(task.chance(len(run.table))),
    },
    "fusion": dict(run.fusion),
    "settings": {method: dict(values) for method, values in run.settings.items()},
    "discount": {m: dict(zip(GROUPS[1:], pair, strict=True)) for m, pair in run.discount.items()},
    "notes": [*run.notes, *tables.caveats(evaluation, run)],
    "skipped": sum(item.count for item in run.skipped),
  }


def _method(evaluation: Evaluation, run: RunInfo, scorer: ScoreKey) -> dict[str, Any]:
  by_examples = comparison.by_examples(evaluation)
  return {
    **{m: {group: evaluation.mean(m, scorer, group) for group in GROUPS} for m in _AVERAGED},
    "median_rank": {group: evaluation.median_rank(scorer, group) for group in GROUPS},
    "categories_above_auc": {g: comparison.counts_above(evaluation, scorer, g) for g in GROUPS},
    "auc_by_type": _means(evaluation, "auc", scorer, comparison.by_type(run.table)),
    "auc_by_prototypes": _means(evaluation, "auc", scorer, comparison.by_prototypes(evaluation)),
    "matching_by_examples": _means(evaluation, "matching", scorer, by_examples),
  }


def _aspects(evaluation: Evaluation, run: RunInfo) -> dict[str, Any]:
  """Returns means by aspect and method, alone and fused. `shared` categories have every aspect."""
  aspects = comparison.aspects(evaluation, run)
  groups: Subsets = {group: evaluation.members(group) for group in GROUPS}
  groups["shared"] = comparison.with_aspects(evaluation, aspects)

  def by_method(aspect: str) -> dict[str, Any]:
    return {
      scorer.method: {m: _means(evaluation, m, scorer, groups) for m in tables.HEADLINES}
      for scorer in evaluation.results
      if scorer.aspect == aspect
    }

  return {
    "aspects": {aspect: by_method(aspect) for aspect in aspects},
    "fused": by_method(FINAL) if aspects else {},
  }


def _means(
  evaluation: Evaluation, metric: Metric, scorer: ScoreKey, subsets: Subsets
) -> dict[str, Estimate]:
  values = evaluation.values(metric, scorer)
  return {label: estimate(values[members]) for label, members in subsets.items()}


def _category_columns(evaluation: Evaluation, run: RunInfo) -> dict[str, Sequence[object]]:
  truth, counts = evaluation.truth, evaluation.test_counts
  columns: dict[str, Sequence[object]] = {
    "category": truth.categories,
    "type": [category.type for category in run.table],
    "similar": ["; ".join(like) for like in truth.prototypes],
    "training_regions": truth.examples.tolist(),
    "test_regions": counts.tolist(),
    "note": ["" if count else "no test regions" for count in counts],
  }

  def add(title: str, metric: Metric, scorer: ScoreKey) -> None:
    convert = int if metric == "best_rank" else lambda value: round(value, 6)
    values = evaluation.values(metric, scorer).tolist()
    columns[title] = [None if math.isnan(value) else convert(value) for value in values]

  def add_methods(*metrics: Metric) -> None:
    for metric in metrics:
      for scorer in comparison.methods(evaluation):
        if metric != "matching" or scorer in evaluation.given:
          add(f"{metric}_{comparison.key(scorer)}", metric, scorer)

  add_methods("auc", "prototype_auc", "best_rank", "matching")
  for aspect in comparison.aspects(evaluation, run):
    add(f"auc_aspect_{aspect}", "auc", ScoreKey(aspect, MAIN.method))
  add_methods("ap", "precision_at_10")
  columns["too_few_regions"] = (counts < MIN_REGIONS).astype(int).tolist()
  columns["on_a_sample"] = [int(len(truth.names) < run.all_test_regions)] * len(counts)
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
