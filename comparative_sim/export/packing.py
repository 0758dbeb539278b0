"""Gathers what learned categories rest on into a model, and exports that."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from comparative_sim import names, progress
from comparative_sim.errors import InputError
from comparative_sim.export import destination
from comparative_sim.export.writing import Exported
from comparative_sim.features.columns import BOXES
from comparative_sim.index import model_files
from comparative_sim.index.answers import EMPTY
from comparative_sim.index.categories import Query
from comparative_sim.index.collection import Collection
from comparative_sim.index.portable import Carried, Excerpt, Home, Lesson, Portable
from comparative_sim.search import space
from comparative_sim.search.levels import VIEWS
from comparative_sim.search.scoring import Scorer, Search
from comparative_sim.storage import workdir


def write(
  collection: Collection, queries: Sequence[Query], searches: Sequence[Search], out: Path
) -> Exported:
  """Writes the `searches` of the `queries` into `out`. An earlier model that knows more is kept."""
  if not queries:
    raise InputError("The index has no category yet, so there is no model. Teach one in `review`.")
  kept = []
  with workdir.updating(out, replaces=[model_files.FOLDER], inputs=collection.roots) as staging:
    model = packed(collection, searches)
    model_files.write(staging / model_files.FOLDER, model)
    if _knows_more(out / model_files.FOLDER, model):
      kept.append(destination.keep(out, model_files.FOLDER))
  for query in queries:
    if not model.home_of(query.category):
      progress.log.warning(f"Left out {query.category!r}, since there is nothing to go on for it.")
  marks = [each for name in model.lessons for each in model.marks.get(name, ())]
  return Exported(
    out,
    boxes=sum(BOXES in each.described for each in marks),
    photographs=len({each.digest for each in marks}),
    categories=tuple(lesson.query.category for lesson in model.lessons.values()),
    kept=tuple(kept),
  )


def packed(collection: Collection, searches: Sequence[Search]) -> Portable:
  """A category that came with the collection's model keeps its home, and gains the new marks.

  It names no category but those, their likes and unlikes, and `empty`.
  """
  earlier, queries = collection.model, [search.query for search in searches]
  local = [each.scorer for each in searches if not earlier.home_of(each.query.category)]
  here = Home(dict(_excerpts(local[0])) if local else {})
  mentioned = {names.fold(name) for q in queries for name in (q.category, *q.like, *q.unlike)}
  marks: dict[str, list[Carried]] = {name: [] for name in sorted(mentioned | {EMPTY})}
  for name, verdict, digest, described in searches[0].scorer.shown:
    marks.get(name, []).append(Carried(verdict, digest, described))
  rivals = [*earlier.rivals, *(query.category for query in collection.queries() if query.use_name)]
  return Portable(
    {names.fold(q.category): Lesson(q, earlier.home_of(q.category) or here) for q in queries},
    marks,
    [name for name in dict.fromkeys(rivals) if names.fold(name) in mentioned],
    collection.networks.recipes if local else earlier.recipes,
  )


def _excerpts(scorer: Scorer) -> Iterator[tuple[str, Excerpt]]:
  """Yields each level's sample, with the views on which the words were weighed."""
  if views := scorer.views:
    sample = space.drawn(len(views))
    rows = np.unique(np.concatenate([sample, *scorer.weighed()[0].decisive]))
    yield VIEWS, Excerpt(views.level.columns, views.records(rows), rows.searchsorted(sample))
  if boxes := scorer.boxes:
    records = boxes.sample.records
    yield BOXES, Excerpt(boxes.level.columns, records, np.arange(len(records[BOXES])))


def _knows_more(earlier: Path, model: Portable) -> bool:
  """One that cannot be read may be of a later format, so it counts as well."""
  try:
    return bool(_subjects(model_files.read(earlier)) - _subjects(model))
  except InputError:
    return model_files.is_model(earlier)


def _subjects(model: Portable) -> set[object]:
  """Returns its categories, and each category and picture on which it has a mark."""
  marked = ((name, each.digest) for name, some in model.marks.items() for each in some)
  return set(itertools.chain(model.lessons, marked))
