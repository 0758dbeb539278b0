"""Measures a model on a data set's test regions, and writes the result files."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from comparative_sim import names
from comparative_sim.cli import layout
from comparative_sim.data import summary
from comparative_sim.data.reading import Source
from comparative_sim.data.regions import Dataset, PhotoSet
from comparative_sim.data.similarity.table import GENERAL
from comparative_sim.evaluation import evaluation
from comparative_sim.evaluation.evaluation import FINAL, GroundTruth, ScoreBlock, Scorer
from comparative_sim.model import sample, scoring, tasks
from comparative_sim.model.methods import COMPARATIVE
from comparative_sim.model.model import Model
from comparative_sim.progress import log
from comparative_sim.reports import page, tables
from comparative_sim.reports.context import Context

MAX_STORED_SCORES = 25_000_000  # Regions x categories; 100 MB a method.
SCORES_VERSION = 1


def title(source: Source, synthetic: bool) -> str:
  return "Synthetic demo" if synthetic else source.data.resolve().name


def test_rows(dataset: Dataset, per_name: int | None, seed: int) -> np.ndarray:
  """Returns the rows of the regions to evaluate: all test regions, or a sample of each name's."""
  index = dataset.index
  rows = np.flatnonzero(index.is_test)
  return rows[sample.at_most(per_name, index.names[rows], seed)] if per_name else rows


def write(
  folder: Path,
  model: Model,
  dataset: Dataset,
  features: scoring.Features,
  title: str,
  synthetic: bool,
) -> str:
  """Writes `layout.RESULTS` into `folder`. Returns the main tables as text."""
  per_name = model.config.test_regions_per_name
  rows = test_rows(dataset, per_name, model.config.seed)
  study = _study(model, dataset, rows)
  notes = list(model.notes)
  if len(rows) < (total := dataset.index.is_test.sum()):
    notes.append(
      f"Evaluated on a seeded sample of at most {per_name} test regions a name: {len(rows):,} of "
      f"{total:,}. Balanced AUC allows that, but ranks and matching are easier than on all."
    )
    log.info(notes[-1])
  if len(rows):
    log.info(f"Evaluating on {len(rows):,} test regions.")
  measured = evaluation.evaluate(
    study, _stored(scoring.blocks(model, features, rows), folder, model, study)
  )

  regions = list(dataset.regions()) if isinstance(dataset, PhotoSet) else None
  fused = model.fusion[COMPARATIVE]
  context = Context(
    title=title,
    synthetic=synthetic,
    table=model.table,
    training_counts=model.sample.counts,
    data_summary=summary.one_line(dataset),
    skipped=dataset.skipped,
    notes=notes,
    settings={method: setting._asdict() for method, setting in model.general.settings.items()},
    fusion=fused if len(fused) > 1 else {},
    test_regions=regions and [regions[row] for row in rows],
  )
  log.info("Writing the report.")
  tables.write(folder, measured, context)
  page.write(folder, measured, context)
  if not len(rows):
    trained = names.counted(len(model.table), "category")
    return f"Trained {trained} on all of the data, so nothing was tested."
  return tables.console(measured, context)


def _study(model: Model, dataset: Dataset, rows: np.ndarray) -> GroundTruth:
  index = dataset.index
  spelling = {names.fold(name): name for name in (*model.sample.counts, *model.categories)}

  def spell(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(spelling.get(names.fold(text), text) for text in texts)

  distinct, codes = np.unique(index.names[rows], return_inverse=True)
  likenesses = (tasks.likeness(category, GENERAL) for category in model.table)
  return GroundTruth(
    categories=model.categories,
    examples=model.examples,
    prototypes=tuple(spell(likeness.similar if likeness else ()) for likeness in likenesses),
    names=np.array(spell(distinct.tolist()), str)[codes],
    images=index.images[rows],
    seed=model.config.seed,
  )


def _stored(
  blocks: Iterable[ScoreBlock], folder: Path, model: Model, study: GroundTruth
) -> Iterator[ScoreBlock]:
  """Passes the blocks on, and then writes their final scores as `scores.npz`."""
  shape = len(study.names), len(study.categories)
  if shape[0] * shape[1] > MAX_STORED_SCORES:
    log.info(f"{layout.SCORES} is left out: it would pass {MAX_STORED_SCORES:,} scores a method.")
    yield from blocks
    return
  scores = {method: np.empty(shape, np.float32) for method in model.methods}
  for block in blocks:
    for method, array in scores.items():
      array[:, block.columns] = block.scores[Scorer(FINAL, method)]
    yield block
  labels = {"categories": np.array(study.categories), "names": study.names, "images": study.images}
  arrays = {"format_version": np.array(SCORES_VERSION), **labels, **scores}
  np.savez(folder / layout.SCORES, allow_pickle=False, **arrays)
