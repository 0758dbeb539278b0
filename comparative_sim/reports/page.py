"""`report.html`, and its figures as files."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from comparative_sim.data.regions import Skipped
from comparative_sim.evaluation.evaluation import Evaluation
from comparative_sim.reports import (
  catalogue,
  charts,
  drawing,
  findings,
  grids,
  lineup,
  long_tail,
  matched,
  rendering,
)
from comparative_sim.reports.context import Context

_MAX_SKIPPED = 200


def write(folder: Path, evaluation: Evaluation, context: Context) -> None:
  """Writes `report.html` and `figures/` into `folder`."""
  has_many = context.test_regions is not None and len(context.table) > catalogue.MAX_PICTURED
  rendering.write(
    folder / "report.html",
    "report.html",
    context=context,
    evaluation=evaluation,
    headlines=findings.headlines(evaluation),
    standings=findings.standings(evaluation),
    differences=findings.differences(evaluation),
    methods={lineup.label(s): lineup.meaning(s) for s in lineup.methods(evaluation)},
    accuracy=grids.accuracy(evaluation),
    search=grids.search(evaluation),
    aspects=grids.aspects(evaluation, context),
    similarity=grids.similarity(evaluation, context),
    settings=grids.settings(context),
    figures=_figures(folder / "figures", evaluation, context),
    catalogue=catalogue.data(evaluation, context),
    pictured=catalogue.MAX_PICTURED if has_many else None,
    skipped=_some_of_each(context.skipped),
  )


def _figures(
  folder: Path, evaluation: Evaluation, context: Context
) -> dict[str, list[tuple[str, str]]]:
  """Saves every figure. Returns the caption and data URI of each, by section of the page."""
  folder.mkdir(parents=True, exist_ok=True)
  regions = context.test_regions
  with drawing.styled():
    sections = {
      "accuracy": charts.accuracy(evaluation, context),
      "aspects": charts.aspects(evaluation, context),
      "matching": charts.matching(evaluation),
      "matched": () if regions is None else matched.plates(evaluation, regions),
      "long_tail": long_tail.plates(context),
    }
    return {
      section: [(plate.caption, drawing.save(folder, plate)) for plate in plates]
      for section, plates in sections.items()
    }


def _some_of_each(skipped: Sequence[Skipped]) -> list[Skipped]:
  """Returns a bounded selection, in which a common reason does not crowd out a rare one."""
  turns: dict[str, itertools.count[int]] = defaultdict(itertools.count)
  by_turn = sorted(skipped, key=lambda item: next(turns[item.reason]))
  return sorted(by_turn[:_MAX_SKIPPED], key=lambda item: item.reason)
