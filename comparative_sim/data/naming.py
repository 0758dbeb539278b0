"""Gives each name one spelling, and applies the user's aliases and list of names to drop."""

import dataclasses
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

import numpy as np

from comparative_sim import names
from comparative_sim.data import sheets
from comparative_sim.data.cells import Row
from comparative_sim.data.regions import Dataset, FeatureSet, Region, RegionIndex, Skipped
from comparative_sim.errors import InputError
from comparative_sim.progress import log

_OLD_TITLES = {"alias", "from", "old", "old name", "original", "source", "variant"}
_NEW_TITLES = {"to", "new", "new name", "canonical", "target", "replacement"}


def read_aliases(path: Path) -> dict[str, str]:
  """Returns the name that each folded alias stands for, with chains followed to their end.

  The table has two columns, `alias` and `name`. Without a header, the alias comes first.
  """
  aliases: dict[str, str] = {}
  problems = []
  for row, alias, name in _alias_rows(path):
    if not alias or not name:
      problems.append(f"row {row.number} is not an alias and a name: {', '.join(row.cells)!r:.60}")
    elif names.fold(aliases.setdefault(names.fold(alias), names.tidy(name))) != names.fold(name):
      problems.append(f"row {row.number} gives {alias!r} a second name")
  if problems:
    raise InputError(f"{path}: {'; '.join(problems)}. Write one row an alias, under 'alias,name'.")
  return {alias: _follow(path, alias, aliases) for alias in aliases}


def read_dropped(path: Path) -> set[str]:
  """Returns the folded names of a list with one name a line, saved as text or as a table."""
  return set(map(names.fold, sheets.read_names(path)))


def clean(dataset: Dataset, aliases: Mapping[str, str], dropped: Collection[str]) -> Dataset:
  """Returns the data set under its final names. Of several spellings, the commonest is kept."""
  if isinstance(dataset, FeatureSet):
    counts = Counter(dataset.index.names.tolist())
  else:
    counts = Counter(region.name for _, region in dataset.regions())
  final = _final_names(counts, aliases, dropped)
  gone = [name for name in sorted(counts) if name not in final]
  skipped = dataset.skipped + tuple(
    Skipped(f"{counts[name]:,} regions named {name!r}", "listed in --drop") for name in gone
  )
  if gone and not final:
    raise InputError("--drop lists every name in the data. Take some off the list.")
  if isinstance(dataset, FeatureSet):
    renamed = np.array([final.get(name, "") for name in dataset.index.names.tolist()])
    keep = renamed != "" if gone else slice(None)  # A slice leaves mapped features on disk.
    _, images, is_test, boxes = dataset.index
    index = RegionIndex(
      renamed[keep], images[keep], is_test[keep], None if boxes is None else boxes[keep]
    )
    return dataclasses.replace(
      dataset, features=dataset.features[keep], index=index, skipped=skipped
    )
  photos = tuple(
    dataclasses.replace(
      photo,
      regions=tuple(
        Region(final[r.name], r.box, r.outline) for r in photo.regions if r.name in final
      ),
    )
    for photo in dataset.photos
  )
  return dataclasses.replace(dataset, photos=photos, skipped=skipped)


def _alias_rows(path: Path) -> Iterator[tuple[Row, str, str]]:
  """Yields each row with its alias and its name. Both are empty if it has cells to spare."""
  rows = sheets.read_rows(path)
  for position, header in enumerate(rows):
    if columns := _alias_columns(sheets.titles(header)):
      width = max(column for column, title in enumerate(sheets.titles(header), 1) if title)
      for row in rows[position + 1 :]:
        if "".join(row.cells[width:]).strip():
          yield row, "", ""
        elif sheets.titles(row) != sheets.titles(header):
          yield row, row.cell(columns[0]), row.cell(columns[1])
      return
  for row in rows:
    filled = [cell for cell in row.cells if cell.strip()]
    yield (row, filled[0], filled[1]) if len(filled) == 2 else (row, "", "")


def _alias_columns(titles: list[str]) -> tuple[int, int] | None:
  """Returns the columns of the alias and the name, if the row is a header."""
  for old_titles, new_titles in ((_OLD_TITLES, _NEW_TITLES | {"name"}), ({"name"}, _NEW_TITLES)):
    old = [column for column, title in enumerate(titles) if title in old_titles]
    new = [column for column, title in enumerate(titles) if title in new_titles]
    if old and new:
      return old[0], new[0]
  return None


def _follow(path: Path, alias: str, aliases: Mapping[str, str]) -> str:
  chain = [alias]
  while (name := names.fold(aliases[chain[-1]])) in aliases and name != chain[-1]:
    if name in chain:
      raise InputError(f"{path}: the aliases {chain} go in a circle. Remove one of those rows.")
    chain.append(name)
  return aliases[chain[-1]]


def _final_names(
  counts: Counter[str], aliases: Mapping[str, str], dropped: Collection[str]
) -> dict[str, str]:
  """Returns the final name of each spelling that is not dropped."""
  spellings = {names.fold(name): name for name in aliases.values()}
  final = {}
  for name in sorted(counts, key=lambda name: (-counts[name], name.swapcase())):
    meant = aliases.get(names.fold(name), names.tidy(name.encode(errors="replace").decode()))
    if names.fold(name) not in dropped and names.fold(meant) not in dropped:
      final[name] = spellings.setdefault(names.fold(meant), meant)
  known = {*map(names.fold, counts), *spellings}
  if unused := sorted({*aliases, *dropped} - known):
    log.warning(
      f"--aliases or --drop has names that are not in the data: {', '.join(unused[:10])}."
    )
  return final
