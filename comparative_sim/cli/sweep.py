"""`sweep`: as `run`, over a grid of settings."""

import itertools
import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from comparative_sim.cli import preparing, results, run
from comparative_sim.cli.preparing import Job, Prepared
from comparative_sim.errors import InputError
from comparative_sim.evaluation.estimates import estimate
from comparative_sim.features import cache
from comparative_sim.model import validation
from comparative_sim.model.methods import Setting
from comparative_sim.model.sample import Labels
from comparative_sim.model.sweeping import Sweep
from comparative_sim.progress import log
from comparative_sim.reports import sweep as report
from comparative_sim.reports.sweep import Cell

Grid = Mapping[str, Sequence[Any]]  # The values of each config key.
Values = dict[str, Any]

DEFAULT_GRID: Grid = {"regularization": (0.01, 0.03, 0.1, 0.3), "A": (0.25, 0.5, 1, 2, 4, 8)}
MAX_CELLS = 10_000


def sweep(job: Job, path: Path, grid: Grid | None = None, *, overwrite: bool = False) -> str:
  """Measures every cell, and makes a full run of the one that validates best.

  The fields of `Setting` are vmapped. Any other key, such as `seed`, `budget` or `kernel`,
  changes the centres or the shapes, and forms an outer loop.
  """
  grid = grid or DEFAULT_GRID
  _check(job, grid)
  inner = _combinations({key: grid[key] for key in grid if key in Setting._fields})
  outer = _combinations({key: grid[key] for key in grid if key not in Setting._fields})
  with run.staged(job, path, overwrite, grid) as staging:
    filled = run.with_data(job, staging)
    assert filled.source is not None
    dataset = preparing.read(filled.source)
    cells, eligible, first_split = [], [], None
    for shared in outer:
      prepared = preparing.prepare(filled, dataset, job.settings(**shared, tune=False))
      found = list(_cells(prepared, shared, inner, staging))
      cells += found
      # Another split validates on images that are tested in the first, so it has no vote.
      split = cache.key(prepared.dataset.index.is_test)
      first_split = first_split or split
      eligible += found if split == first_split else []
      log.info(f"Measured {len(cells):,} of {len(inner) * len(outer):,} settings.")
    chosen = _best(eligible)
    report.write(staging, cells, chosen)
    prepared = preparing.prepare(filled, dataset, job.settings(**chosen.values, tune=False))
    summary = run.finish(filled, prepared, staging, synthetic=job.source is None)
  choice = " ".join(f"--config.{key}={value}" for key, value in chosen.values.items())
  return summary and (
    f"{summary}\n\nChosen on validation images, with an AUC of {chosen.validation_auc:.3f}: "
    f"{choice}\nEvery cell is in {path / 'sweep.csv'}. {run.next_step(job, prepared, path)}"
  )


def _check(job: Job, grid: Grid) -> None:
  if (count := np.prod([len(values) for values in grid.values()], dtype=float)) > MAX_CELLS:
    raise InputError(f"The grid has {count:,.0f} cells, and the limit is {MAX_CELLS:,}. Thin it.")
  for key, values in grid.items():
    if key == "tune" or key.startswith(("tuning.", "discount", "learn_fusion", "methods")):
      raise InputError(f"{key!r} does not change what a sweep measures. Take it out of --grid.")
    for value in values:
      job.settings(**{key: value})


def _combinations(grid: Grid) -> list[Values]:
  return [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]


def _cells(
  prepared: Prepared, shared: Values, inner: Sequence[Values], staging: Path
) -> Iterator[Cell]:
  """Measures the cells a chunk at a time. A chunk that an interrupted sweep finished is read."""
  lesson, config = prepared.lesson, prepared.config
  plan = validation.plan(lesson.labels, lesson.table, config)
  if plan is None:
    raise InputError(
      f"A sweep chooses on held-out training images, and fewer than {validation.MIN_CATEGORIES} "
      "categories have examples there. Add rows for names that have examples, or use `run`."
    )
  index = prepared.dataset.index
  rows = results.test_rows(prepared.dataset, config.test_regions_per_name, config.seed)
  test = Labels(index.names[rows], index.images[rows], rows)
  swept = Sweep(lesson)
  size = swept.chunk_size(plan)
  for chunk in (inner[start : start + size] for start in range(0, len(inner), size)):
    saved = staging / f".cells-{cache.key(shared, chunk)}.json"
    if saved.exists():
      log.info(f"Resuming: {len(chunk):,} settings were measured before.")
    else:
      settings = [Setting.of(config)._replace(**values) for values in chunk]
      tested = swept.test_auc(swept.train(settings), test)
      means = [
        [float(area), _mean(column), _mean(column[swept.examples == 0])]
        for area, column in zip(swept.validation_auc(settings, plan), tested.T, strict=True)
      ]
      draft = saved.with_suffix(".tmp")
      draft.write_text(json.dumps(means), "ascii")
      draft.replace(saved)
    for values, areas in zip(chunk, json.loads(saved.read_bytes()), strict=True):
      yield Cell(values | shared, *areas)


def _mean(areas: np.ndarray) -> float | None:
  found = estimate(areas)
  return found.mean if found.count else None


def _best(cells: Sequence[Cell]) -> Cell:
  """Returns the first cell of the setting with the best mean over seeds. No seed is chosen."""
  by_setting: dict[str, list[Cell]] = {}
  for cell in cells:
    by_setting.setdefault(repr({**cell.values, "seed": None}), []).append(cell)
  return max(by_setting.values(), key=lambda same: np.mean([c.validation_auc for c in same]))[0]
