"""`evaluate`: restore the checkpoint and measure it, without training."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from comparative_sim import configuration
from comparative_sim.cli import layout, preparing, restoring, results
from comparative_sim.data.reading import Source
from comparative_sim.errors import InputError
from comparative_sim.storage import workdir

_ADJUSTABLE = ("test_regions_per_name", "table_levels", "memory_mb")


def evaluate(
  path: Path,
  source: Source | None = None,
  out: Path | None = None,
  config: configuration.Source = None,
  overrides: Mapping[str, Any] | None = None,
) -> str:
  """Renews the workdir's results. Those of other data or settings get a folder of their own."""
  overrides = overrides or {}
  if fixed := [key for key in overrides if key not in _ADJUSTABLE]:
    raise InputError(
      f"--config.{fixed[0]} cannot change after training. These can: {', '.join(_ADJUSTABLE)}."
    )
  run = restoring.restore(path, config)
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

  features = restoring.features(model, dataset, model.aspects)
  synthetic = is_own and run.record is not None and run.record.synthetic
  apart = path / layout.EVALUATIONS / source.data.resolve().stem
  out = out or (path if is_own and not overrides else apart)
  with workdir.updating(out, replaces=layout.RESULTS) as staging:
    title = results.title(source, synthetic)
    summary = results.write(staging, model, dataset, features, title, synthetic)
  return f"{summary}\n\nOpen {out / layout.REPORT}. The numbers are beside it, in metrics.json."


def _recorded_source(run: restoring.Run, path: Path) -> Source:
  if run.record is None:
    raise InputError(f"{path} does not say what data it was trained on. Name some with --data.")
  if not run.record.source.data.exists():
    raise InputError(f"The run's data is no longer at {run.record.source.data}. Pass --data.")
  return run.record.source
