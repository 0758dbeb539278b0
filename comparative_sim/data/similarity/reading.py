"""Reads the similarity table from a file, or from Python mappings."""

from collections.abc import Iterable, Iterator, Mapping, Set
from pathlib import Path

from comparative_sim import names
from comparative_sim.data import sheets
from comparative_sim.data.similarity import checking
from comparative_sim.data.similarity.checking import Statement
from comparative_sim.data.similarity.table import GENERAL, Table
from comparative_sim.data.similarity.vocabulary import Vocabulary
from comparative_sim.errors import InputError


def read(path: Path, known: Mapping[str, int], aliases: Mapping[str, str] | None = None) -> Table:
  """Reads a similarity table, and spells its names as the data does.

  Args:
    path: Separated text or an Excel workbook.
    known: Every name in the data, with its number of training regions.
    aliases: New names by old name, applied to the table's names.

  Raises:
    InputError: Lists every bad row.
  """
  vocabulary = Vocabulary(known, aliases or {})
  records = sheets.read_records(
    path, ("category", "similar"), ("aspect", "dissimilar", "type", "description")
  )
  statements = [
    Statement(
      place=f"row {record.number}",
      category=vocabulary.spell(record["category"]),
      aspect=record["aspect"],
      similar=vocabulary.split(record["similar"]),
      dissimilar=vocabulary.split(record["dissimilar"]),
      type=record["type"],
      description=record["description"],
    )
    for record in records
  ]
  return checking.build(str(path), statements, vocabulary)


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
  return checking.build("The similarity table", statements, vocabulary)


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
    return sorted(map(str, value))
  is_scalar = isinstance(value, str) or getattr(value, "ndim", None) == 0
  if isinstance(value, Iterable) and not is_scalar:
    return list(map(str, value))
  return [] if value is None else vocabulary.split(str(value))
