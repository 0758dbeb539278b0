"""Measures a grid of search's settings against the truth."""

import collections
import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from ml_collections import ConfigDict

from comparative_sim import configuration, names, progress
from comparative_sim.annotations import sheets
from comparative_sim.errors import InputError
from comparative_sim.features.columns import BOXES
from comparative_sim.index import truth
from comparative_sim.index.categories import Query
from comparative_sim.index_api import Index
from comparative_sim.search import evidence, measuring, training
from comparative_sim.search.levels import VIEWS

MOST_CELLS = 1024
_AT_ONCE = 16  # Settings in one call of the learner.


class Cell(NamedTuple):
  values: Mapping[str, Any]  # By config key.
  measures: Sequence[measuring.Measures]  # Of each category.

  @property
  def mean(self) -> measuring.Measures:
    return measuring.means(self.measures)


def sweep(
  index: Index,
  queries: Sequence[Query],
  annotated: truth.Truth,
  grid: Mapping[str, Sequence[Any]],
  *,
  config: configuration.Source = None,
  examples: Any = None,
  alone: bool = False,
) -> list[Cell]:
  """Returns a cell for each combination of the `grid`'s values.

  With `alone`, each category is searched as if by itself, and not with the others as rivals.
  """
  if stray := [key for key in grid if not key.startswith("search.")]:
    raise InputError(f"{stray[0]!r} is not a setting of search. Those begin with 'search.'.")
  if (count := np.prod([len(values) for values in grid.values()], dtype=float)) > MOST_CELLS:
    raise InputError(f"The grid has {count:,.0f} cells, and the limit is {MOST_CELLS:,}.")
  if not any(names.fold(query.category) in annotated.objects for query in queries):
    hint = names.hint(queries[0].category, annotated.objects)
    raise InputError(f"The truth has no {queries[0].category!r} in an indexed photograph. {hint}")
  cells = [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]
  configs = [configuration.get_config(config, **cell).search for cell in cells]
  groups = collections.defaultdict(list)
  for number, each in enumerate(configs):
    groups[_problem_of(each)].append(number)
  batches = [g[n : n + _AT_ONCE] for g in groups.values() for n in range(0, len(g), _AT_ONCE)]

  measured: list[list[measuring.Measures]] = [[] for _ in cells]
  for batch in batches:
    shown = evidence.examples(index.networks, examples, queries, configs[batch[0]])
    learned = index.learn_under([configs[n] for n in batch], queries, shown, are_rivals=not alone)
    for searches in progress.track(learned, f"Measuring {names.counted(len(batch), 'setting')}"):
      if objects := annotated.objects.get(names.fold(searches[0].query.category)):
        for number, search in zip(batch, searches, strict=True):
          measured[number].append(measuring.of_search(search, objects))
  if not measured[0]:
    raise InputError("There is nothing to go on for any of the categories that the truth has.")
  return list(map(Cell, cells, measured))


def best(cells: Sequence[Cell]) -> Cell:
  return max(cells, key=lambda cell: cell.mean.photo_ap)


def write(path: Path, cells: Sequence[Cell]) -> None:
  """Writes each cell's means, and the paired standard error of its gap to the best photo AP."""
  top = np.array([each.photo_ap for each in best(cells).measures])

  def row(cell: Cell) -> list[Any]:
    gaps = top - [each.photo_ap for each in cell.measures]
    error = gaps.std(ddof=1) / np.sqrt(len(gaps)) if len(gaps) > 1 else np.nan
    figures = (None if np.isnan(each) else round(float(each), 6) for each in (*cell.mean, error))
    return [*cell.values.values(), *figures, len(gaps)]

  header = [*cells[0].values, *measuring.Measures._fields, "gap_error", "categories"]
  sheets.write_csv(path, header, map(row, cells))


def _problem_of(config: ConfigDict) -> tuple[Any, ...]:
  """Returns what cells must agree on to be trained in one call."""
  levels = [training.problem_of(config[name]) for name in (BOXES, VIEWS)]
  return (*levels, config.examples, config.like_examples, config.close_looks)
