"""Train, evaluate and write a report. Without --data, run the synthetic demo.

comparative-sim run --data=annotations --similar=similar.csv --workdir=runs/first
"""

from __future__ import annotations

import contextlib
import dataclasses
import json
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from etils import epy

from comparative_sim import names
from comparative_sim.cli import layout, options
from comparative_sim.configs import FOR_DEMO, FOR_PHOTOS
from comparative_sim.errors import InputError
from comparative_sim.version import __version__

with epy.lazy_imports():
  import jax

  from comparative_sim import configuration, progress
  from comparative_sim.annotations import reading, similarity
  from comparative_sim.annotations.demo import scenes
  from comparative_sim.cli import preparing, restoring, results
  from comparative_sim.features import cache, processes
  from comparative_sim.model import tune
  from comparative_sim.storage import checkpoint, workdir

if TYPE_CHECKING:
  from ml_collections import ConfigDict

  from comparative_sim.cli.preparing import Job, Prepared
  from comparative_sim.model.model import Model


def declare(flags: options.Parser) -> None:
  flags.output("workdir", "DIR", "The folder of the run.", required=True)
  flags.path("data", "PATH", "A data set's folder or annotation file, or a feature file.")
  flags.path("similar", "FILE", "A table of category and similar. Without it, one is drafted.")
  flags.text(
    "config",
    "NAME",
    f"One of sift, paper, aspects, {FOR_PHOTOS} and best, or a file. --config.KEY=VALUE "
    f"sets a key. Default: {FOR_PHOTOS}, which downloads 88 MB; for the demo, "
    f"{FOR_DEMO}.",
  )
  flags.overrides()
  flags.path(
    "partition", "FILE", "A table of name and partition, to take negatives from a category's own."
  )
  flags.path("unlabelled", "DIR", "Photographs without outlines, to draw negatives from.")
  flags.switch("overwrite", "Replace the run that is there, with all that `add` taught it.")
  options.declare_reading(flags)
  options.declare_job(flags)


def main(args: options.Arguments) -> str:
  return run(job_of(args), args.workdir, overwrite=args.overwrite)


def job_of(args: options.Arguments) -> Job:
  options.join_job(args)
  files = args.similar, args.partition, args.unlabelled
  return preparing.Job(options.source(args), *files, args.config, args.overrides, args.inputs)


def run(job: Job, path: Path, *, overwrite: bool = False) -> str:
  """Fills the workdir at `path`. Returns the results, and what to do next."""
  with staged(job, path, overwrite, "run") as staging:
    filled = with_data(job, staging)
    assert filled.source is not None
    dataset = preparing.read(filled.source)
    config = job.settings(dataset)
    prepared = preparing.prepare(filled, dataset, config)
    summary = finish(filled.source, prepared, config, staging, synthetic=job.source is None)
  return summary and f"{summary}\n\n{next_step(job, prepared, path)}"


@contextlib.contextmanager
def staged(
  job: Job, path: Path, overwrite: bool, command: object, more_files: Sequence[str] = ()
) -> Iterator[Path]:
  """Yields the folder to fill. What the same command left there when it was killed is kept."""
  job.settings()  # A mistyped key is refused first.
  if job.source is None and (job.similar or job.partition or job.unlabelled):
    raise InputError("--similar, --partition and --unlabelled need --data. The demo has its own.")
  if not processes.is_first():
    with tempfile.TemporaryDirectory() as scratch:
      yield Path(scratch)
    return
  own = [layout.DEMO] if job.source is None else [] if job.similar else [layout.DRAFT]
  written = [checkpoint.FOLDER, layout.CONFIG, restoring.ORIGIN, *layout.RESULTS, *own, *more_files]
  with workdir.updating(
    path,
    replaces=written,
    outdates=[name for name in layout.OF_A_RUN if name not in written],
    inputs=job.inputs,
    overwrite=overwrite,
    # All processes must train together, so one cannot skip what it finished earlier.
    resume=_fingerprint(job, path, command) if jax.process_count() == 1 else None,
  ) as staging:
    if added := "; ".join(_added_categories(path)):
      progress.log.warning(f"This replaces what `add` taught {path}: {added}. Ctrl-C keeps it.")
    yield staging


def with_data(job: Job, staging: Path) -> Job:
  """Returns the job, with the demo as its data if it has none."""
  if job.source is not None:
    return job
  progress.log.info("There is no --data, so this is the demo, on synthetic scenes.")
  demo = scenes.write(staging / layout.DEMO)
  return dataclasses.replace(job, source=reading.DataSpec(demo.data), similar=demo.similar)


def finish(
  source: reading.DataSpec,
  prepared: Prepared,
  config: ConfigDict,
  staging: Path,
  *,
  synthetic: bool,
) -> str:
  """Trains, and writes every file of a run. Returns the results, or "" if another process does."""
  model = _trained(prepared, config, staging / checkpoint.FOLDER)
  if not processes.is_first():
    return ""
  text = json.dumps(configuration.to_json(config), indent=2)
  (staging / layout.CONFIG).write_text(text + "\n", "ascii")
  restoring.DataOrigin(source, restoring.digest(prepared.dataset), synthetic).write(staging)
  if prepared.drafted:
    similarity.write(prepared.drafted, staging / layout.DRAFT)
  title = results.title(source, synthetic)
  return results.write(staging, model, prepared.dataset, prepared.features, title, synthetic)


def next_step(job: Job, prepared: Prepared, path: Path) -> str:
  draft = f"The drafted table is {path / layout.DRAFT}: edit it, and pass it as --similar.\n"
  photos = path / layout.DEMO / "photos" if job.source is None else "PHOTOS"
  category = prepared.problem.table[0].name
  search = layout.command("rank", workdir=path, data=photos, category=category, out=path / "found")
  return (
    f"{draft if prepared.drafted else ''}"
    f"Open {path / layout.REPORT}. To search new images: {search}"
  )


def _added_categories(path: Path) -> Sequence[str]:
  if (path / checkpoint.FOLDER).exists():
    with contextlib.suppress(InputError):  # A run that cannot be read may still be replaced.
      return checkpoint.load(path).added
  return ()


def _trained(prepared: Prepared, config: ConfigDict, folder: Path) -> Model:
  if folder.exists():
    with contextlib.suppress(InputError):  # It was not finished, or needs a kernel function.
      model = checkpoint.read(folder)
      progress.log.info("Resuming from the model that the interrupted run had trained.")
      return model
  progress.log.info(f"Training {names.counted(len(prepared.problem.table), 'category')}.")
  model = tune.tuned_fit(prepared.problem, config)
  model = dataclasses.replace(model, notes=(*prepared.notes, *model.notes))
  if processes.is_first():
    checkpoint.write(folder, model)
  return model


def _fingerprint(job: Job, path: Path, command: object) -> str:
  """Changes with the settings, and whenever a file that the job names is touched."""
  named = [job.similar, job.partition, job.unlabelled, *vars(job.source or job).values()]
  roots = [root.resolve() for root in named if isinstance(root, Path)]
  home = path.resolve()
  stamps = [
    (str(file), status.st_size, status.st_mtime_ns)
    for root in roots
    for file in sorted([root, *root.rglob("*")])
    if (root.is_relative_to(home) or not file.is_relative_to(home)) and file.is_file()
    if (status := file.stat())
  ]
  config = configuration.to_json(job.settings())
  return cache.key(__version__, command, job.source, job.overrides, config, stamps)
