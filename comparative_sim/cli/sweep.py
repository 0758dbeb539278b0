"""Try a grid of settings, for a run or, with --index, for search.

comparative-sim sweep --data=features.npz --grid=A=1,4 --grid=seed=0,1 --workdir=runs/grid
"""

from __future__ import annotations

import json
import statistics
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from etils import epy

from comparative_sim.cli import layout, options, run, search_sweep
from comparative_sim.errors import InputError

with epy.lazy_imports():
  from comparative_sim import configuration, progress
  from comparative_sim.cli import preparing, results
  from comparative_sim.evaluation import metrics
  from comparative_sim.features import cache
  from comparative_sim.model import sweep as sweeping
  from comparative_sim.reports import sweep as report

if TYPE_CHECKING:
  import numpy as np
  from ml_collections import ConfigDict

  from comparative_sim.cli.preparing import Job, Prepared
  from comparative_sim.model.sweep import Grid, Values


def declare(flags: options.Parser) -> None:
  flags.texts("grid", "KEY=A,B", "Values to try for a config key. Repeat it for more keys.")
  run.declare(flags)
  search_sweep.declare(flags)


def main(args: options.Arguments) -> str:
  grid = {}
  for axis in options.items(args.grid):
    key, _, text = axis.partition("=")
    if not (values := [configuration.parse(v.strip()) for v in text.split(",") if v.strip()]):
      raise InputError(f"--grid={axis} has no values. Write it as --grid=regularization=0.01,0.1.")
    grid[key.strip()] = values
  if args.index:
    return search_sweep.main(args, grid)
  search_sweep.refuse_flags(args)
  return sweep(run.job_of(args), args.workdir, grid, overwrite=args.overwrite)


def sweep(job: Job, path: Path, grid: Grid | None = None, *, overwrite: bool = False) -> str:
  """Measures every cell, and makes a full run of the one that validates best."""
  grid = grid or sweeping.DEFAULT_GRID
  outer, inner = sweeping.cells(grid)
  for key, values in grid.items():
    for value in values:
      job.settings(**{key: value})
  with run.staged(job, path, overwrite, grid, layout.SWEEP) as staging:
    filled = run.with_data(job, staging)
    assert filled.source is not None
    dataset = preparing.read(filled.source)
    cells, eligible, first_split = [], [], None
    for shared in outer:
      config = job.settings(dataset, **shared, tune=False)
      prepared = preparing.prepare(filled, dataset, config)
      found = list(_cells(prepared, config, shared, inner, staging))
      cells += found
      # Another split validates on images that are tested in the first, so it has no vote.
      split = cache.key(prepared.dataset.index.is_test)
      first_split = first_split or split
      eligible += found if split == first_split else []
      progress.log.info(f"Measured {len(cells):,} of {len(inner) * len(outer):,} settings.")
    chosen = _best(eligible)
    report.write(staging, cells, chosen)
    config = job.settings(dataset, **chosen.values, tune=False)
    prepared = preparing.prepare(filled, dataset, config)
    summary = run.finish(filled.source, prepared, config, staging, synthetic=job.source is None)
  choice = " ".join(f"--config.{key}={value}" for key, value in chosen.values.items())
  return summary and (
    f"{summary}\n\nChosen on validation images, with an AUC of {chosen.validation_auc:.3f}: "
    f"{choice}\nEvery cell is in {path / 'sweep.csv'}. {run.next_step(job, prepared, path)}"
  )


def _cells(
  prepared: Prepared, config: ConfigDict, shared: Values, inner: Sequence[Values], staging: Path
) -> Iterator[report.Combination]:
  """Measures the cells a chunk at a time. A chunk that an interrupted sweep finished is read."""
  swept = sweeping.Sweep(prepared.problem, config)
  rows = results.test_rows(prepared.dataset, config.test_regions_per_name, config.seed)
  test = prepared.features["general"][rows], prepared.dataset.index.names[rows]
  for chunk in swept.chunks(inner):
    saved = staging / f".cells-{cache.key(shared, chunk)}.json"
    if saved.exists():
      progress.log.info(f"Resuming: {len(chunk):,} settings were measured before.")
    else:
      tested = swept.test_auc(swept.train(chunk), *test)
      means = [
        [float(area), _mean(column), _mean(column[swept.examples == 0])]
        for area, column in zip(swept.validation_auc(chunk), tested.T, strict=True)
      ]
      draft = saved.with_suffix(".tmp")
      draft.write_text(json.dumps(means), "ascii")
      draft.replace(saved)
    for values, areas in zip(chunk, json.loads(saved.read_bytes()), strict=True):
      yield report.Combination(values | shared, *areas)


def _mean(areas: np.ndarray) -> float | None:
  found = metrics.estimate(areas)
  return found.mean if found.count else None


def _best(cells: Sequence[report.Combination]) -> report.Combination:
  """Returns the first cell of the setting with the best mean over seeds. No seed is chosen."""
  by_setting: dict[str, list[report.Combination]] = {}
  for cell in cells:
    by_setting.setdefault(repr({**cell.values, "seed": None}), []).append(cell)
  return max(by_setting.values(), key=lambda s: statistics.mean(c.validation_auc for c in s))[0]
