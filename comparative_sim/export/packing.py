"""Gathers what learned categories rest on into a model, and exports that."""

import itertools
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from comparative_sim import names, progress
from comparative_sim.errors import InputError
from comparative_sim.export import destination
from comparative_sim.export.writing import Exported
from comparative_sim.index import model_files
from comparative_sim.index.categories import Query
from comparative_sim.index.collection import Collection
from comparative_sim.index.portable import Carried, Excerpt, Home, Lesson, Portable
from comparative_sim.search import training
from comparative_sim.search.levels import Level
from comparative_sim.search.ranking import Search
from comparative_sim.storage import workdir


def write(
  collection: Collection, queries: Sequence[Query], searches: Iterable[Search], out: Path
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
  marks = [each for name in model.lessons for each in model.marks[name]]
  return Exported(
    out,
    boxes=len(marks),
    photographs=len({each.digest for each in marks}),
    categories=tuple(lesson.query.category for lesson in model.lessons.values()),
    kept=tuple(kept),
  )


def packed(collection: Collection, searches: Iterable[Search]) -> Portable:
  """A category that came with the collection's model keeps its home, and gains the new marks."""
  earlier, queries = collection.model, []
  needed: dict[Level, list[np.ndarray]] = {}
  for search in searches:
    queries.append(search.query)
    levels, scorers, config = search.category
    for name in () if earlier.home_of(search.query.category) else scorers:
      drawn = training.drawn(levels[name], scorers[name].words, search.evidence, config[name])
      needed.setdefault(levels[name], []).extend(drawn[1:])
  here = Home({level.name: _excerpt(level, each) for level, each in needed.items()})
  mentioned = (name for q in queries for name in (q.category, *q.like, *q.unlike))
  rivals = [*earlier.rivals, *(query.category for query in collection.queries() if query.use_name)]
  return Portable(
    {names.fold(q.category): Lesson(q, earlier.home_of(q.category) or here) for q in queries},
    {key: _marks(collection, key) for key in dict.fromkeys(map(names.fold, mentioned))},
    list(dict.fromkeys(rivals)),
    collection.networks.recipes if needed else earlier.recipes,
  )


def _excerpt(level: Level, drawn: Sequence[np.ndarray]) -> Excerpt:
  numbers = np.unique(np.concatenate([level.sample, *drawn]))
  counts = np.unique(level.owners(numbers), return_counts=True)[1]
  return Excerpt(level.columns, level.records(numbers), counts, numbers.searchsorted(level.sample))


def _marks(collection: Collection, category: str) -> list[Carried]:
  marks = collection.marks(category)
  pairs = zip(marks, collection.described(marks) if marks else (), strict=True)
  own = (Carried(mark.verdict, mark.digest or "", box) for mark, box in pairs if box)
  return [*collection.model.carried(category, marks), *own]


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
