"""Measure a trained run again, or on other data.

comparative-sim evaluate --workdir=runs/first
"""

from __future__ import annotations

import dataclasses
from pathlib import Path

from etils import epy

from comparative_sim.cli import layout, options
from comparative_sim.errors import InputError

with epy.lazy_imports():
  from comparative_sim import configuration
  from comparative_sim.annotations import reading
  from comparative_sim.cli import preparing, restoring, results
  from comparative_sim.storage import workdir

_ADJUSTABLE = ("test_regions_per_name", "table_levels", "memory_mb")


def declare(flags: options.Parser) -> None:
  flags.path("workdir", "DIR", "The folder of the run.", required=True)
  flags.path("data", "PATH", "A data set or a feature file. By default, the run's own.")
  flags.output("out", "DIR", "For the results. By default they go into the workdir.")
  options.declare_kernel_file(flags)
  flags.overrides()
  options.declare_reading(flags)


def main(args: options.Arguments) -> str:
  """Renews the workdir's results. Those of other data or settings get a folder of their own."""
  path, source, overrides = args.workdir, options.source(args), args.overrides
  if fixed := [key for key in overrides if key not in _ADJUSTABLE]:
    raise InputError(
      f"--config.{fixed[0]} cannot change after training. These can: {', '.join(_ADJUSTABLE)}."
    )
  run = restoring.restore(path, args.config)
  settings = configuration.get_config(run.model.config, **overrides)
  model = dataclasses.replace(run.model, config=settings)
  is_recorded = source is None
  source = source or _recorded_source(run, path)
  dataset = preparing.read(source)
  is_own = run.trained_on(dataset)
  if is_recorded and not is_own:
    raise InputError(
      f"{source.data} has changed since the run was trained, so its test images are not known. "
      "To evaluate on it as on new data, name it with --data."
    )
  dataset = run.split(dataset)
  if not dataset.index.is_test.any():
    raise InputError("The run trained on all of this data. Name other data with --data.")

  synthetic = is_own and run.origin is not None and run.origin.synthetic
  apart = path / layout.EVALUATIONS / source.data.resolve().stem
  out = args.out or (path if is_own and not overrides else apart)
  inputs = [*args.inputs, *(value for value in vars(source).values() if isinstance(value, Path))]
  with workdir.updating(out, replaces=layout.RESULTS, inputs=inputs, run=path) as staging:
    features = restoring.features(model, dataset, model.aspects)
    title = results.title(source, synthetic)
    summary = results.write(staging, model, dataset, features, title, synthetic)
  return f"{summary}\n\nOpen {out / layout.REPORT}. The numbers are beside it, in metrics.json."


def _recorded_source(run: restoring.Run, path: Path) -> reading.DataSpec:
  if run.origin is None:
    raise InputError(f"{path} does not say what data it was trained on. Name some with --data.")
  if not run.origin.source.data.exists():
    raise InputError(f"The run's data is no longer at {run.origin.source.data}. Pass --data.")
  return run.origin.source
