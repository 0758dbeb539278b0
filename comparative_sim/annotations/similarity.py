"""The similarity table, which says what each category is like, and the partition table."""

import dataclasses
import functools
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from pathlib import Path
from typing import TYPE_CHECKING

from etils import epy
from rapidfuzz import fuzz, process
from rapidfuzz.distance import OSA

from comparative_sim import names
from comparative_sim.annotations import sheets
from comparative_sim.errors import InputError
from comparative_sim.progress import log

with epy.lazy_imports():
  from comparative_sim.annotations import checklists

if TYPE_CHECKING:
  import pandas

GENERAL = "general"
NEIGHBOURS = "neighbours"  # Rows that are drafted from the category's name, where a table has none.
NAME = "name"  # No rows at all: the aspect goes by the category's name.

_SEPARATOR = re.compile(r"\s*([;,|\n、\uff0c\uff1b])\s*")  # With those of Chinese and Japanese.
_NOTHING = ("none", "nothing", "nil", "n/a", "not applicable", "unknown", "tbd", "")
_MOST_PROBLEMS = 500  # With more, it is the wrong file or the wrong data.
_USUAL_ASPECTS = (GENERAL, "texture", "shape", "scene")


@dataclasses.dataclass(frozen=True)
class Likeness:
  """The names that one category resembles in one aspect."""

  similar: tuple[str, ...]
  dissimilar: tuple[str, ...] = ()  # Empty: every name that is not similar.


@dataclasses.dataclass(frozen=True)
class CategoryLikes:
  """Everything that the table says of one category."""

  name: str
  aspects: Mapping[str, Likeness]
  type: str = ""  # How close its closest prototype is, such as "near synonymous".
  description: str = ""


Table = tuple[CategoryLikes, ...]


class Vocabulary:
  """Looks names up whatever their case, spacing or alias."""

  def __init__(self, known: Mapping[str, int] | None, aliases: Mapping[str, str]):
    self.is_open = known is None  # There is no data, and any words are a name.
    self._aliases = {_key(old): new for old, new in aliases.items()}
    self._spellings: dict[str, str] = {}
    self.training_regions: Counter[str] = Counter()  # By the data's spelling.
    for name, count in (known or {}).items():
      self.training_regions[self._spellings.setdefault(_key(str(name)), str(name))] += count
    self._most_pieces = 1 + max(
      (len(_SEPARATOR.findall(key)) for key in (*self._spellings, *self._aliases)), default=0
    )

  def __contains__(self, name: str) -> bool:
    return name in self.training_regions

  def spell(self, typed: str) -> str:
    """Returns the name as the data spells it, or tidied if the data lacks it."""
    name = self._aliases.get(_key(typed), typed)
    if self.is_open:  # The first spelling stands.
      return self._spellings.setdefault(_key(name), names.tidy(name))
    return self._spellings.get(_key(name), names.tidy(name))

  def split(self, cell: str) -> list[str]:
    """Returns the names in a cell. A known name stays whole, even if it holds a separator."""
    parts = _SEPARATOR.split(cell)  # Piece, separator, piece, ...
    found, start = [], 0
    while start < len(parts):
      ends = range(start + 1, min(start + 2 * self._most_pieces, len(parts) + 1), 2)
      end = max(e for e in ends if e == start + 1 or self._knows("".join(parts[start:e])))
      found.append("".join(parts[start:end]))
      start = end + 1
    return [name for name in found if self.is_meant(name)]

  def is_meant(self, typed: str) -> bool:
    """Tells a name from a way to say that there is none, unless the data has such a name."""
    if not self.is_open and typed.strip() and self._knows(typed):
      return True
    return not _says_nothing(typed)

  def near(self, name: str) -> str | None:
    """Returns a known name of which `name` may be a misspelling or the plural."""
    match = process.extractOne(
      _key(name), list(self._spellings), scorer=fuzz.ratio, score_cutoff=85
    )
    return self._spellings[match[0]] if match else None

  def _knows(self, typed: str) -> bool:
    return _key(typed) in self._spellings or _key(typed) in self._aliases


@functools.lru_cache(2**16)
def _key(name: str) -> str:
  return _SEPARATOR.sub(r"\1", names.fold(name))


def _says_nothing(cell: str) -> bool:
  return sheets.is_blank(cell) or _keyword(cell).strip("()[]") in _NOTHING


def read(
  table: "Path | pandas.DataFrame",
  known: Mapping[str, int] | None = None,
  aliases: Mapping[str, str] | None = None,
) -> Table:
  """Reads a similarity table, and spells its names as the data does.

  Args:
    table: Separated text, an Excel workbook, or a DataFrame with the same columns. A file may
      also be a plain list of names.
    known: Every name in the data, with its number of training regions. With None there is no
      data: any words will do, and a category may be like nothing.
    aliases: New names by old name, applied to the table's names.

  Raises:
    InputError: Lists every bad row.
  """
  vocabulary = Vocabulary(known, aliases or {})
  columns = ("category", "similar"), ("aspect", "dissimilar", "type", "description")
  if not isinstance(table, str | os.PathLike):
    source, rows = "The DataFrame", sheets.frame_columns(table, "The DataFrame", *columns)
  elif sheets.has_columns(Path(table), columns[0]):
    source, rows = str(table), sheets.read_columns(Path(table), *columns)
  else:
    source, rows = str(table), checklists.read(Path(table), ("similar", *columns[1]))
  statements = [
    Statement(
      place=f"row {row.number}",
      category=vocabulary.spell(row["category"]),
      similar=vocabulary.split(row["similar"]),
      dissimilar=vocabulary.split(row["dissimilar"]),
      **{key: row[key] for key in ("aspect", "type", "description") if not _says_nothing(row[key])},
    )
    for row in rows
  ]
  return build(source, statements, vocabulary)


def from_mapping(
  similar: Mapping, known: Mapping[str, int], dissimilar: Mapping | None = None
) -> Table:
  """Builds a table with the checks of `read`. Categories keep the caller's spelling.

  Args:
    similar: By category: a list of names, a string such as "a; b", or either of those by aspect.
    known: Every name in the data, with its number of training regions.
    dissimilar: In the same form, for some of the same categories.
  """
  vocabulary = Vocabulary(known, {})
  statements = [
    Statement(place, category, aspect, similar=listed)
    for place, category, aspect, listed in _entries("similar", similar, vocabulary)
  ]
  categories = {names.fold(statement.category) for statement in statements}
  unlike = _entries("dissimilar", {} if dissimilar is None else dissimilar, vocabulary)
  for place, category, aspect, listed in unlike:
    if names.fold(category) not in categories:
      raise InputError(f"{place} is not a key of `similar`. {names.hint(category, categories)}")
    statements.append(Statement(place, category, aspect, dissimilar=listed))
  return build("The similarity table", statements, vocabulary)


def _entries(
  argument: str, mapping: Mapping, vocabulary: Vocabulary
) -> Iterator[tuple[str, str, str, list[str]]]:
  """Yields the place, category, aspect and names of each entry."""
  if not isinstance(mapping, Mapping):
    raise InputError(
      f"`{argument}` must map categories to names, as in {{'serval': ['leopard', 'cat']}}; "
      f"got a {type(mapping).__name__}."
    )
  for key, value in mapping.items():
    place = f"{argument}[{str(key)!r}]"
    if isinstance(value, Mapping) and value:
      for aspect, listed in value.items():
        yield f"{place}[{str(aspect)!r}]", str(key), str(aspect), _names(listed, vocabulary)
    else:
      yield place, str(key), GENERAL, _names(value, vocabulary)


def _names(value: object, vocabulary: Vocabulary) -> list[str]:
  if isinstance(value, Set):  # Its order changes from one process to the next.
    value = sorted(map(str, value))
  is_scalar = isinstance(value, str) or getattr(value, "ndim", None) == 0
  if isinstance(value, Iterable) and not is_scalar:
    return list(filter(vocabulary.is_meant, map(str, value)))
  return [] if value is None else vocabulary.split(str(value))


def write(table: Table, path: Path) -> None:
  """Writes a row for each category and aspect. Optional columns appear only if they are used."""
  rows = [
    {
      "category": category.name,
      "aspect": aspect,
      "similar": "; ".join(likeness.similar),
      "dissimilar": "; ".join(likeness.dissimilar),
      "type": category.type if i == 0 else "",
      "description": category.description if i == 0 else "",
    }
    for category in table
    for i, (aspect, likeness) in enumerate((category.aspects or {GENERAL: Likeness(())}).items())
  ]
  used = [key for key in ("dissimilar", "type", "description") if any(row[key] for row in rows)]
  header = ["category", "aspect", "similar", *used]
  sheets.write_csv(path, header, ([row[column] for column in header] for row in rows))


def read_partition(path: Path) -> dict[str, str]:
  """Returns each name's partition. Both are folded."""
  partitions: dict[str, str] = {}
  problems = []
  for row in sheets.read_columns(path, ("name", "partition")):
    name, partition = names.fold(row["name"]), _keyword(row["partition"])
    if not name or not partition:
      problems.append(f"row {row.number}: give both a name and its partition, or remove the row.")
    elif partitions.setdefault(name, partition) != partition:
      problems.append(
        f"row {row.number}: {name!r} is already in {partitions[name]!r}. Keep one partition."
      )
  sheets.raise_all(str(path), problems)
  if not partitions:
    raise InputError(f"{path} lists no name. Add a row for each name, with its partition.")
  return partitions


@dataclasses.dataclass(frozen=True)
class Statement:
  """One row of a file, or one entry of a mapping, as it was typed."""

  place: str  # Such as "row 3".
  category: str
  aspect: str = ""
  similar: Sequence[str] = ()
  dissimilar: Sequence[str] = ()
  type: str = ""
  description: str = ""


def build(source: str, statements: Sequence[Statement], vocabulary: Vocabulary) -> Table:
  """Returns the categories in order of first appearance, named as they were first typed."""
  if not statements:
    raise InputError(f"{source} lists no category. Say what at least one category is like.")
  groups = defaultdict(list)
  for statement in statements:
    groups[names.fold(statement.category)].append(statement)
  table = {key: _merge(source, group, vocabulary) for key, group in groups.items()}

  problems: list[str] = []
  for statement in statements:
    category = table[names.fold(statement.category)]
    problems += (f"{statement.place}: {p}" for p in _problems(statement, category, vocabulary))
    if len(problems) > _MOST_PROBLEMS:
      problems.append("(The rest were not checked.)")
      break
  sheets.raise_all(source, problems)
  for doubt, place in _doubts(statements, vocabulary).items():
    log.warning(f"{source}, {place}: {doubt}")
  return tuple(table.values())


@functools.lru_cache(2**16)
def _keyword(cell: str) -> str:
  """Returns an aspect, a type or a partition, without its case or a closing full stop."""
  return names.fold(cell).rstrip(". ")


def _aspect(statement: Statement) -> str:
  return _keyword(statement.aspect) or GENERAL


def _spelled(typed: Iterable[str], vocabulary: Vocabulary) -> tuple[str, ...]:
  return tuple(dict.fromkeys(map(vocabulary.spell, typed)))


def _merge(source: str, group: Sequence[Statement], vocabulary: Vocabulary) -> CategoryLikes:
  by_aspect = defaultdict(list)
  for statement in group:
    if statement.similar or statement.dissimilar:
      by_aspect[_aspect(statement)].append(statement)
  aspects = {
    aspect: Likeness(
      _spelled((name for s in statements for name in s.similar), vocabulary),
      _spelled((name for s in statements for name in s.dissimilar), vocabulary),
    )
    for aspect, statements in by_aspect.items()
  }
  name = group[0].category
  types = list(dict.fromkeys(_keyword(s.type) for s in group if s.type)) or [""]
  if len(types) > 1:
    log.warning(f"{source}: {name!r} has {len(types)} types. The first, {types[0]!r}, is used.")
  descriptions = dict.fromkeys(names.tidy(s.description) for s in group if s.description)
  return CategoryLikes(name, aspects, types[0], "; ".join(descriptions))


def _doubts(statements: Sequence[Statement], vocabulary: Vocabulary) -> dict[str, str]:
  """Returns what is allowed but looks like a slip, each with the first place where it occurs."""
  doubts: dict[str, str] = {}
  for statement in statements:
    name, aspect = vocabulary.spell(statement.category), _aspect(statement)
    found = [
      f"{aspect!r} is taken as an aspect of its own. Did you mean {usual!r}?"
      for usual in _USUAL_ASPECTS
      if OSA.distance(aspect, usual) == 1
    ]
    if not vocabulary.is_open and name not in vocabulary and (near := vocabulary.near(name)):
      found.append(
        f"{name!r} is not in the data, so it is learned without examples. Did you mean {near!r}?"
      )
    if statement.type and vocabulary.spell(statement.type) in vocabulary:
      found.append(f"{statement.type!r} is in the column 'type'. Does it belong under 'similar'?")
    for doubt in found:
      doubts.setdefault(doubt, statement.place)
  return doubts


def _problems(
  statement: Statement, category: CategoryLikes, vocabulary: Vocabulary
) -> Iterator[str]:
  """Yields what is wrong with one statement, given all that is said of its category."""
  own = vocabulary.spell(category.name)
  if not own:
    yield "the category is empty. Give its name every time."
    return
  regions = vocabulary.training_regions
  likeness = category.aspects.get(_aspect(statement), Likeness(()))
  similar = _spelled(statement.similar, vocabulary)
  dissimilar = _spelled(statement.dissimilar, vocabulary)
  for name in dict.fromkeys(similar + dissimilar):
    if names.fold(name) == names.fold(own):
      relation = "like" if name in similar else "unlike"
      yield f"{own!r} is said to be {relation} itself. Name other things, or remove it."
    elif name in dissimilar and name in likeness.similar and (vocabulary.is_open or regions[name]):
      yield f"{name!r} is both similar and dissimilar to {own!r}. Keep one of the two."
    elif vocabulary.is_open:
      continue
    elif name not in vocabulary:
      yield f"{name!r} is not a name in the training data. {names.hint(name, regions)}"
    elif name in similar and not regions[name]:
      yield f"{name!r} has no training regions, so {own!r} cannot learn from it. Choose another."
  if vocabulary.is_open:
    return
  if dissimilar and all(name in vocabulary and not regions[name] for name in likeness.dissimilar):
    yield f"no name dissimilar to {own!r} has training regions. Add one that has, or list none."
  if not regions[own] and not any(other.similar for other in category.aspects.values()):
    yield f"{own!r} has no training regions and no similar names. Say what it is like."
