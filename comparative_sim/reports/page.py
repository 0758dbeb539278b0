"""`report.html`, with its table of categories (the paper's Fig. 3), and its figures as files."""

import html
import itertools
import json
import math
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from comparative_sim.evaluation.evaluation import MAIN, CategoryResult, Evaluation, Metric, ScoreKey
from comparative_sim.photos.regions import Skipped
from comparative_sim.reports import charts, comparison, crops, illustrations, rendering, tables
from comparative_sim.reports.comparison import MIN_REGIONS, RunInfo
from comparative_sim.version import __version__

MAX_PICTURED = 300  # Categories with crops; each takes about 35 kB.
_MAX_SKIPPED = 200
_CROP_SIZE = 88


class TableColumn(NamedTuple):
  """One column of the table of categories."""

  title: str
  decimals: int | None  # None: the column holds text.
  values: Sequence[Any]  # [C]; None where a category has no value


def write(folder: Path, evaluation: Evaluation, run: RunInfo) -> None:
  """Writes `report.html` and `figures/` into `folder`."""
  counts = evaluation.test_counts
  rendering.write(
    folder / "report.html",
    "report.html",
    run=run,
    evaluation=evaluation,
    version=__version__,
    config=json.dumps(run.config, ensure_ascii=False),
    headlines=_headlines(evaluation),
    caveats=tables.caveats(evaluation, run),
    standings=tables.standings(evaluation),
    terms=tables.terms(evaluation, run),
    footnote=tables.FOOTNOTE,
    accuracy=tables.accuracy(evaluation, list(tables.HEADINGS)),
    differences=tables.differences(evaluation),
    aspects=tables.aspects(evaluation, run),
    likenesses=tables.likenesses(evaluation, run),
    settings=tables.settings(run),
    figures=_figures(folder / "figures", evaluation, run),
    categories=_categories(evaluation, run),
    min_regions=MIN_REGIONS,
    rough=int(np.sum((counts > 0) & (counts < MIN_REGIONS))),
    skipped=_some_of_each(run.skipped),
  )


def with_notice(page: str, notice: str) -> str:
  """Returns a written report with `notice` at its top, in place of any that this put there."""
  paragraph = f'<p class="notice" id="stale" role="alert">{html.escape(notice)}</p>'
  place = '<header>(<p class="notice" id="stale".*?</p>)?'
  return re.sub(place, lambda _: f"<header>{paragraph}", page, count=1)


def _headlines(evaluation: Evaluation) -> list[dict[str, Any]]:
  return [
    {
      "label": label,
      "extent": tables.extent(evaluation, group),
      "figures": [
        (
          tables.HEADINGS[metric].replace("\n", " "),
          tables.mean(evaluation, metric, MAIN, group),
          tables.chance(evaluation, metric, group).text,
        )
        for metric in tables.HEADLINES
      ],
    }
    for group, label in comparison.groups(evaluation).items()
  ]


def _figures(
  folder: Path, evaluation: Evaluation, run: RunInfo
) -> dict[str, list[tuple[str, str]]]:
  """Saves every figure. Returns the caption and data URI of each, by section of the page."""
  folder.mkdir(parents=True, exist_ok=True)
  with charts.styled():
    sections = {
      "accuracy": charts.accuracy(evaluation, run),
      "aspects": charts.aspects(evaluation, run),
      "matching": charts.matching(evaluation),
      "matches": () if run.regions is None else illustrations.matches(evaluation, run.regions),
      "long_tail": illustrations.long_tail(evaluation, run),
    }
    return {
      section: [(drawn.caption, charts.save(folder, drawn)) for drawn in figures]
      for section, figures in sections.items()
    }


def _categories(evaluation: Evaluation, run: RunInfo) -> dict[str, Any]:
  """Returns what the page's script shows, as JSON values. Regions go by their row."""
  methods = comparison.paper_methods(evaluation)
  results = list(zip(*(evaluation.results[scorer] for scorer in methods), strict=True))
  shown = [
    {row for result in own for row in (*result.top, result.best_region) if row is not None}
    for own in results
  ]
  pictures, unpictured = {}, []
  if run.regions is not None:
    order = _most_telling_first(evaluation).tolist()
    rows = sorted(set().union(*(shown[category] for category in order[:MAX_PICTURED])))
    thumbnails = crops.thumbnails([run.regions[row] for row in rows], _CROP_SIZE)
    pictures = dict(zip(rows, map(rendering.data_uri, thumbnails), strict=True))
    unpictured = order[MAX_PICTURED:]
  return {
    "columns": [column._asdict() for column in _columns(evaluation, run)],
    "hasExamples": evaluation.members("few_example").tolist(),
    "methods": [{"label": comparison.label(s), "colour": charts.colour(s)} for s in methods],
    "likeness": [
      [[aspect, like.similar, like.dissimilar] for aspect, like in category.aspects.items()]
      for category in run.table
    ],
    "results": [[_result(result) for result in own] for own in results],
    "names": {row: str(evaluation.truth.names[row]) for row in set().union(*shown)},
    "crops": pictures,
    "unpictured": unpictured,
  }


def _most_telling_first(evaluation: Evaluation) -> np.ndarray:
  """Orders the categories [C] from the worst by any metric, with a few of the best among them."""

  def places(values: np.ndarray) -> np.ndarray:
    return np.sort(values).searchsorted(values, "right")  # From 1, behind all ties. NaN comes last.

  metrics: tuple[Metric, ...] = ("auc", "ap", "prototype_auc")
  from_worst = [*map(evaluation.values, metrics), -evaluation.values("best_rank")]
  from_best = 4 * places(-evaluation.values("auc"))
  return np.min([*map(places, from_worst), from_best], axis=0).argsort(kind="stable")


def _columns(evaluation: Evaluation, run: RunInfo) -> list[TableColumn]:
  def measured(title: str, metric: Metric, scorer: ScoreKey = MAIN) -> TableColumn:
    title += "" if scorer == MAIN else f", {comparison.label(scorer).lower()}"
    values = evaluation.values(metric, scorer).round(6).tolist()  # Tiny APs must still sort.
    decimals = {"best_rank": 0, "precision_at_10": 1}.get(metric, 3)
    return TableColumn(title, decimals, [None if math.isnan(value) else value for value in values])

  truth, against = evaluation.truth, "AUC against prototypes"
  columns = [
    TableColumn("Category", None, truth.categories),
    measured("AUC", "auc"),
    measured("AP", "ap"),
    measured("Precision at 10", "precision_at_10"),
    measured("Best rank", "best_rank"),
    TableColumn("Test regions", 0, evaluation.test_counts.tolist()),
    TableColumn("Examples", 0, truth.examples.tolist()),
    *(measured("AUC", "auc", scorer) for scorer in comparison.PAPER_METHODS[1:]),
    *(measured(against, "prototype_auc", scorer) for scorer in (MAIN, *comparison.ABLATIONS)),
    TableColumn("Prototypes", None, [", ".join(like) for like in truth.prototypes]),
    TableColumn("Similarity type", None, [category.type or None for category in run.table]),
  ]
  return [column for column in columns if any(value is not None for value in column.values)]


def _result(result: CategoryResult) -> dict[str, Any]:
  return {
    "top": result.top,
    "best": result.best_region,
    "rank": None if result.best_region is None else int(result.best_rank),
    "roc": None if result.roc is None else (result.roc * 200).round().astype(int).tolist(),
  }


def _some_of_each(skipped: Sequence[Skipped]) -> list[Skipped]:
  """Returns a bounded selection, in which a common reason does not crowd out a rare one."""
  turns: dict[str, itertools.count[int]] = defaultdict(itertools.count)
  by_turn = sorted(skipped, key=lambda item: next(turns[item.reason]))
  return sorted(by_turn[:_MAX_SKIPPED], key=lambda item: item.reason)
