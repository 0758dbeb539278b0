"""Gives each name one spelling, applies aliases and drops, and points out likely misspellings."""

import dataclasses
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import OSA

from comparative_sim import names
from comparative_sim.annotations import sheets
from comparative_sim.annotations.sheets import Row
from comparative_sim.errors import InputError
from comparative_sim.photos.regions import Dataset, FeatureSet, Region, RegionIndex, Skipped
from comparative_sim.progress import log

_OLD_TITLES = {"alias", "from", "old", "old name", "original", "source", "variant"}
_NEW_TITLES = {"to", "new", "new name", "canonical", "target", "replacement"}
_PLURAL_ENDINGS = (
  *(("s", ""), ("es", ""), ("ies", "y"), ("ves", "f"), ("ves", "fe")),
  *(("men", "man"), ("people", "person"), ("children", "child"), ("mice", "mouse")),
  *(("feet", "foot"), ("teeth", "tooth"), ("geese", "goose")),
)
_LONGEST = 60  # Longer names are not compared letter by letter.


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
    Skipped(f"{names.counted(counts[n], 'region')} named {n!r}", "listed in --drop", counts[n])
    for n in gone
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
        Region(final[r.name], r.box, r.outline, r.whole_image)
        for r in photo.regions
        if r.name in final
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


class Suspect(NamedTuple):
  """A name that may be meant as another."""

  name: str
  other: str
  kind: str  # "plural", "punctuation", "numbered" or "misspelling"


def suspects(counts: Mapping[str, int]) -> list[Suspect]:
  """Returns the likely plurals and misspellings among names, given with their counts."""
  shown = {names.fold(name): name for name in sorted(counts, key=lambda n: (-counts[n], n))}
  found: dict[frozenset[str], Suspect] = {}
  for name, other, kind in (*_forms(list(shown)), *_typos({n: counts[shown[n]] for n in shown})):
    found.setdefault(frozenset((name, other)), Suspect(shown[name], shown[other], kind))
  return sorted(found.values())


def _forms(commonest_first: list[str]) -> Iterator[tuple[str, str, str]]:
  known = set(commonest_first)
  by_letters: dict[str, str] = {}
  by_stem: dict[str, str] = {}
  for name in commonest_first:
    for plural, singular in _PLURAL_ENDINGS:
      other = name.removesuffix(plural) + singular
      if name.endswith(plural) and len(other) > 2 and other in known:
        yield name, other, "plural"
    if (other := by_letters.setdefault(re.sub(r"[\W_]", "", name) or name, name)) != name:
      yield name, other, "punctuation"
    stem = name.rstrip("0123456789").rstrip("-_ #")
    if (
      len(stem) > 2 and (other := stem if stem in known else by_stem.setdefault(stem, name)) != name
    ):
      yield name, other, "numbered"


def _typos(counts: dict[str, int]) -> Iterator[tuple[str, str, str]]:
  """Yields names one keystroke from a commoner one. `counts` has the commonest first."""
  # Two such names are equal once at most one letter is taken from each.
  by_remainder: dict[str, list[str]] = defaultdict(list)
  for name in counts:
    if not 3 <= len(name) <= _LONGEST or re.search(r"\d", name):
      continue
    remainders = {name, *(name[:i] + name[i + 1 :] for i in range(len(name)))}
    for other in sorted({other for each in remainders for other in by_remainder[each]}):
      # Short words have many real neighbours: "cap", "cup".
      is_telling = min(len(name), len(other)) > 5 or sorted(name) == sorted(other)
      is_rare = max(len(name), len(other)) > 3 and counts[name] * 3 <= counts[other]
      if OSA.distance(name, other) == 1 and (is_telling or is_rare):
        yield name, other, "misspelling"
    for each in remainders:
      by_remainder[each].append(name)
