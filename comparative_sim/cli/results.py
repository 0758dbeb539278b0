"""Measures a model on a data set's test regions: the result files, and the console's summary."""

import dataclasses
import json
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from comparative_sim import configuration, names
from comparative_sim.annotations.reading import DataSpec
from comparative_sim.annotations.similarity import GENERAL, Table
from comparative_sim.cli import inspect, layout
from comparative_sim.evaluation import evaluation as evaluations
from comparative_sim.evaluation.evaluation import (
  FINAL,
  MAIN,
  Evaluation,
  GroundTruth,
  ScoreBlock,
  ScoreKey,
)
from comparative_sim.features import descriptors
from comparative_sim.model import sample, score
from comparative_sim.model.model import Aspect, Model
from comparative_sim.photos.regions import Dataset, PhotoSet
from comparative_sim.progress import log
from comparative_sim.reports import comparison, files, page, tables
from comparative_sim.reports.comparison import RunInfo
from comparative_sim.storage import ownership, workdir

MAX_STORED_SCORES = 25_000_000  # Regions x categories; 100 MB a method.
SCORES_VERSION = 1
_WIDTH = 80
_MAX_NAMED = 10  # Categories in the notice of a stale report.


def title(source: DataSpec, synthetic: bool) -> str:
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
  features: score.Features,
  title: str,
  synthetic: bool,
) -> str:
  """Writes `layout.RESULTS` into `folder`. Returns the main tables as text."""
  rows = test_rows(dataset, model.config.test_regions_per_name, model.config.seed)
  table = _used_table(model)
  truth = _ground_truth(model, table, dataset, rows)
  if len(rows):
    log.info(f"Evaluating on {names.counted(len(rows), 'test region')}.")
  blocks = _stored(score.blocks(model, features, rows), folder, model, truth)
  evaluation = evaluations.evaluate(truth, blocks)

  regions = list(dataset.regions()) if isinstance(dataset, PhotoSet) else None
  config, fused = configuration.to_json(model.config), model.fusion[MAIN.method]
  run = RunInfo(
    title=title,
    synthetic=synthetic,
    data_summary=inspect.one_line(dataset),
    config_name=_config_name(config),
    config=config,
    features=_features(model),
    table=table,
    training_counts=model.sample.counts,
    all_test_regions=int(dataset.index.is_test.sum()),
    skipped=dataset.skipped,
    notes=model.notes,
    settings={method: setting._asdict() for method, setting in model.general.settings.items()},
    discount=model.discount,
    fusion=fused if len(fused) > 1 else {},
    regions=regions and [regions[row] for row in rows],
  )
  log.info("Writing the report.")
  files.write(folder, evaluation, run)
  page.write(folder, evaluation, run)
  if not len(rows):
    trained = names.counted(len(model.table), "category")
    return f"Trained {trained} on all of the data, so nothing was tested."
  return summary(evaluation, run)


def summary(evaluation: Evaluation, run: RunInfo) -> str:
  """Returns the main tables as plain text, with their terms and, last, their caveats."""
  if not evaluation.mean("auc").count:
    return "No category could be measured: that takes a test region of its own and one other."
  shown = [
    tables.accuracy(evaluation, [*tables.HEADLINES, "best_rank", "prototype_auc"]),
    *tables.aspects(evaluation, run)[:1],
  ]
  parts = [_laid_out(table) for table in shown]
  cells = [cell for table in shown for cell in table.cells]
  if images := len(evaluation.correspondence.sizes):
    matched = {
      comparison.label(scorer).lower(): tables.mean(evaluation, "matching", scorer, "all")
      for scorer in comparison.paper_methods(evaluation)
    }
    cells += matched.values()
    listed = ", ".join(f"{label} {_text(cell).strip()}" for label, cell in matched.items())
    parts.append(
      f"Accuracy in matching each image's names to its regions, in {names.counted(images, 'image')}"
      f": {listed}, chance {evaluation.chance('matching'):.3f}."
    )
  terms = [f"{term}: {meaning}." for term, meaning in tables.terms(evaluation, run).items()]
  caveats = [tables.FOOTNOTE] * any(cell.is_rough for cell in cells)
  parts += ["\n".join(terms), "\n".join(caveats + tables.caveats(evaluation, run))]
  lines = "\n\n".join(filter(None, parts)).splitlines()
  return "\n".join(textwrap.fill(line, _WIDTH, subsequent_indent="  ") for line in lines)


def mark_stale(path: Path, staging: Path, categories: Sequence[str]) -> str:
  """Makes a workdir's results say that `categories` were taught after they were measured.

  Call it inside an update of `path`. Returns a sentence for the console, or "" with no results.
  """
  for metrics in sorted(path.glob(f"{layout.EVALUATIONS}/*/{files.METRICS}")):
    with workdir.updating(metrics.parent) as apart:
      _stage_stale(metrics.parent, apart, categories)
  return _stage_stale(path, staging, categories)


def _stage_stale(folder: Path, staging: Path, categories: Sequence[str]) -> str:
  """Stages marked copies of those of the report and the metrics that are as we wrote them."""
  hashes = ownership.read_hashes(folder)
  has_metrics, has_report = (
    ownership.owner(folder, name, hashes) is ownership.Owner.US
    for name in (files.METRICS, layout.REPORT)
  )
  changed, is_renewable = list(categories), True
  if has_metrics:
    metrics = json.loads((folder / files.METRICS).read_bytes())
    changed = list(dict.fromkeys([*metrics.get("changed_since", ()), *changed]))
    is_renewable = metrics["test_regions"] > 0  # Or `evaluate` would find nothing to test.
    files.write_metrics(staging / files.METRICS, metrics | {"changed_since": changed})
  if has_report:
    more = f" and {len(changed) - _MAX_NAMED:,} more" * (len(changed) > _MAX_NAMED)
    notice = (
      "This report is out of date. Since it was made, the run has been taught "
      f"{', '.join(f'“{name}”' for name in changed[:_MAX_NAMED])}{more}."
    ) + " To renew it and the files beside it, run “comparative-sim evaluate”." * is_renewable
    marked = page.with_notice((folder / layout.REPORT).read_text("utf-8"), notice)
    (staging / layout.REPORT).write_text(marked, "utf-8", "replace")
  if not (folder / layout.REPORT).exists():
    return ""
  advice = f" To renew it: {layout.command('evaluate', workdir=folder)}" * is_renewable
  return f"{folder / layout.REPORT} is now out of date.{advice}"


def _laid_out(table: tables.TextTable) -> str:
  """Only the first column of figures keeps its standard errors, so that a line fits a terminal."""
  headings = [heading.rpartition("\n")[::2] for heading in table.header]
  lines = [[f"{part} " for part in line] for line in zip(*headings, strict=True)]
  for heading, rows in table.sections.items():
    lines += [[heading]] if heading else []
    for label, (first, *rest) in rows.items():
      error = f"± {first.error} " if first.error else " " * 8
      lines.append([f"  {label}" if heading else label, _text(first) + error, *map(_text, rest)])
  full = [line for line in lines if len(line) > 1]
  widths = [max(map(len, column)) for column in zip(*full, strict=True)]
  laid = (
    " ".join([name.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]) for name, *rest in lines
  )
  return "\n".join([f"{table.title}.", *map(str.rstrip, laid)])


def _text(cell: tables.TableCell) -> str:
  return cell.text + ("*" if cell.is_rough else " ")


def _config_name(config: Mapping[str, Any]) -> str:
  """Returns the built-in config that is nearest to `config`, with the keys that differ."""
  own = dict(_flattened(config))
  changes = {}
  for name in configuration.BUILT_IN:
    theirs = dict(_flattened(configuration.to_json(configuration.get_config(name))))
    changes[name] = [
      *(f"{key}={value}" for key, value in own.items() if theirs.get(key, ()) != value),
      *(f"no {key}" for key in theirs if key not in own),
    ]
  nearest = min(changes, key=lambda name: len(changes[name]))
  return nearest + f", with {', '.join(changes[nearest])}" * bool(changes[nearest])


def _flattened(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
  for key, value in values.items():
    if isinstance(value, Mapping):
      yield from _flattened(value, f"{prefix}{key}.")
    elif key not in ("seed", "format_version"):  # The report gives the seed by itself.
      yield prefix + key, value


def _features(model: Model) -> dict[str, str]:
  """Says what describes a region in each aspect, leaving out the controls."""
  found = {}
  for name, aspect in model.aspects.items():
    if aspect.role != "control":
      words = ["a feature file"]
      if aspect.descriptor:
        state, _ = descriptors.to_state(aspect.descriptor)
        words = [getattr(aspect.descriptor, "model", state["kind"])]
      if isinstance(aspect, Aspect):
        words += [
          f"{aspect.rows.shape[1]:,} numbers a region",
          f"{aspect.space.kernel.name} kernel",
        ]
      found[name] = ", ".join(words)
  return found


def _used_table(model: Model) -> Table:
  """Returns the table with only the likenesses that training used, by the model's aspects."""
  used = {
    name: model.likenesses(name)
    for name, aspect in model.aspects.items()
    if isinstance(aspect, Aspect) and aspect.role != "control"
  }
  return tuple(
    dataclasses.replace(
      category, aspects={name: like for name in used if (like := used[name][column])}
    )
    for column, category in enumerate(model.table)
  )


def _ground_truth(model: Model, table: Table, dataset: Dataset, rows: np.ndarray) -> GroundTruth:
  index = dataset.index
  spelling = {names.fold(name): name for name in (*model.sample.counts, *model.categories)}

  def spell(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(spelling.get(names.fold(text), text) for text in texts)

  distinct, codes = np.unique(index.names[rows], return_inverse=True)
  return GroundTruth(
    categories=model.categories,
    examples=model.examples,
    prototypes=tuple(spell(category.aspects[GENERAL].similar) for category in table),
    names=np.array(spell(distinct.tolist()), str)[codes],
    images=index.images[rows],
    seed=model.config.seed,
  )


def _stored(
  blocks: Iterable[ScoreBlock], folder: Path, model: Model, truth: GroundTruth
) -> Iterator[ScoreBlock]:
  """Passes the blocks on, and then writes their final scores as `scores.npz`."""
  shape = len(truth.names), len(truth.categories)
  if shape[0] * shape[1] > MAX_STORED_SCORES:
    log.info(f"{layout.SCORES} is left out: it would pass {MAX_STORED_SCORES:,} scores a method.")
    yield from blocks
    return
  scores = {method: np.empty(shape, np.float32) for method in model.methods}
  for block in blocks:
    for method, array in scores.items():
      array[:, block.columns] = block.scores[ScoreKey(FINAL, method)]
    yield block
  labels = {"categories": np.array(truth.categories), "names": truth.names, "images": truth.images}
  arrays = {"format_version": np.array(SCORES_VERSION), **labels, **scores}
  np.savez(folder / layout.SCORES, allow_pickle=False, **arrays)
