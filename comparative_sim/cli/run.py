"""`run`: read, describe, tune, train, evaluate, report."""

import contextlib
import dataclasses
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

import jax

from comparative_sim import configuration
from comparative_sim.cli import layout, preparing, record, results
from comparative_sim.cli.preparing import Job, Prepared
from comparative_sim.data.demo import scenes
from comparative_sim.data.reading import Source
from comparative_sim.data.similarity import writing
from comparative_sim.errors import InputError
from comparative_sim.features import cache, processes
from comparative_sim.model import fitting
from comparative_sim.model.model import Model
from comparative_sim.progress import log
from comparative_sim.storage import checkpoint, workdir
from comparative_sim.version import __version__


def run(job: Job, path: Path, *, overwrite: bool = False) -> str:
  """Fills the workdir at `path`. Returns the results, and what to do next."""
  config = job.settings()
  with staged(job, path, overwrite, "run") as staging:
    filled = with_data(job, staging)
    assert filled.source is not None
    prepared = preparing.prepare(filled, preparing.read(filled.source), config)
    summary = finish(filled, prepared, staging, synthetic=job.source is None)
  return summary and f"{summary}\n\n{next_step(job, prepared, path)}"


@contextlib.contextmanager
def staged(job: Job, path: Path, overwrite: bool, command: object) -> Iterator[Path]:
  """Yields the folder to fill. What the same command left there when it was killed is kept."""
  if job.source is None and (job.similar or job.partition or job.unlabelled):
    raise InputError("--similar, --partition and --unlabelled need --data. The demo has its own.")
  if not processes.is_first():
    with tempfile.TemporaryDirectory() as scratch:
      yield Path(scratch)
    return
  own = [layout.DEMO] if job.source is None else [] if job.similar else [layout.DRAFT]
  workdir.require_free(path, [*layout.OF_A_RUN, *own], overwrite)
  if added := _added_categories(path):
    log.warning(f"This replaces what `add` taught {path}: {'; '.join(added)}. Ctrl-C keeps it.")
  # All processes must train together, so one cannot skip what it finished earlier.
  fingerprint = _fingerprint(job, path, command) if jax.process_count() == 1 else None
  with workdir.updating(path, replaces=layout.OF_A_RUN, resume=fingerprint) as staging:
    workdir.require_free(path, layout.OF_A_RUN, overwrite)  # Another run may just have ended.
    yield staging


def with_data(job: Job, staging: Path) -> Job:
  """Returns the job, with the demo as its data if it has none."""
  if job.source is not None:
    return job
  log.info("There is no --data, so this is the demo, on synthetic scenes.")
  demo = scenes.write(staging / layout.DEMO)
  return dataclasses.replace(job, source=Source(demo.data), similar=demo.similar)


def finish(job: Job, prepared: Prepared, staging: Path, *, synthetic: bool) -> str:
  """Trains, and writes every file of a run. Returns the results, or "" if another process does."""
  assert job.source is not None
  model = _trained(prepared, staging / checkpoint.FOLDER)
  if not processes.is_first():
    return ""
  config = json.dumps(configuration.to_json(prepared.config), indent=2)
  (staging / layout.CONFIG).write_text(config + "\n", "ascii")
  record.write(staging, record.Record(job.source, record.digest(prepared.dataset), synthetic))
  if not job.similar:
    writing.write(prepared.table, staging / layout.DRAFT)
  features = {name: source.features for name, source in prepared.lesson.sources.items()}
  title = results.title(job.source, synthetic)
  return results.write(staging, model, prepared.dataset, features, title, synthetic)


def next_step(job: Job, prepared: Prepared, path: Path) -> str:
  draft = f"The drafted table is {path / layout.DRAFT}: edit it, and pass it as --similar.\n"
  photos = path / layout.DEMO / "photos" if job.source is None else "PHOTOS"
  search = layout.command(
    "rank", workdir=path, data=photos, category=prepared.table[0].name, out=path / "found"
  )
  return (
    f"{draft if job.source and not job.similar else ''}"
    f"Open {path / layout.REPORT}. To search new images: {search}"
  )


def _added_categories(path: Path) -> list[str]:
  if (path / checkpoint.FOLDER).exists():
    with contextlib.suppress(InputError):  # A run that cannot be read may still be replaced.
      model = checkpoint.load(path)
      later = {column for bank in model.general.banks[1:] for column in bank.columns.tolist()}
      return [name for column, name in enumerate(model.categories) if column in later]
  return []


def _trained(prepared: Prepared, folder: Path) -> Model:
  if folder.exists():
    with contextlib.suppress(InputError):  # It was not finished, or needs a kernel function.
      model = checkpoint.read(folder)
      log.info("Resuming from the model that the interrupted run had trained.")
      return model
  model = fitting.fit(prepared.lesson)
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
