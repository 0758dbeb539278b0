"""Measures a grid of search's settings against the truth."""

import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from comparative_sim import configuration, names, progress
from comparative_sim.annotations import sheets
from comparative_sim.errors import InputError
from comparative_sim.index import truth
from comparative_sim.index.categories import Query
from comparative_sim.search import measuring
from comparative_sim.search.searching import Searcher

MOST_CELLS = 1024


class Cell(NamedTuple):
  values: Mapping[str, Any]  # By config key.
  measures: Sequence[measuring.Measures]  # Of each category.

  @property
  def mean(self) -> measuring.Measures:
    return measuring.means(self.measures)


def sweep(
  searcher: Searcher,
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
  configs = [configuration.of_index(config, "search", **cell).search for cell in cells]
  measured: list[list[measuring.Measures]] = [[] for _ in cells]
  for own, settings in progress.track(zip(measured, configs, strict=True), "Measuring", len(cells)):
    for search in searcher.learn(queries, examples, settings, alone=alone):
      if objects := annotated.objects.get(names.fold(search.query.category)):
        own.append(measuring.of_search(search, objects))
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
    return [*map(shown, cell.values.values()), *figures, len(gaps)]

  header = [*cells[0].values, *measuring.Measures._fields, "gap_error", "categories"]
  sheets.write_csv(path, header, map(row, cells))


def shown(value: Any) -> Any:
  """A kernel or a loss that is a function goes by its name."""
  return getattr(value, "__name__", value)
