"""Merges statements about categories into a table, and reports all that is wrong with them."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from rapidfuzz.distance import OSA

from comparative_sim import names
from comparative_sim.data.similarity.table import GENERAL, Category, Likeness, Table
from comparative_sim.data.similarity.vocabulary import Vocabulary
from comparative_sim.errors import InputError
from comparative_sim.progress import log

_MOST_PROBLEMS = 500  # With more, it is the wrong file or the wrong data.
_USUAL_ASPECTS = (GENERAL, "texture", "shape", "scene")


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
  raise_all(source, problems)
  for doubt, place in _doubts(statements, vocabulary).items():
    log.warning(f"{source}, {place}: {doubt}")
  return tuple(table.values())


def raise_all(source: str, problems: Sequence[str]) -> None:
  """Raises one error that lists every problem, if there is any."""
  if len(problems) == 1:
    raise InputError(f"{source}, {problems[0]}")
  if problems:
    raise InputError("\n  ".join([f"{source} has several problems:", *problems]))


def keyword(cell: str) -> str:
  """Returns an aspect, a type or a partition, without its case or a closing full stop."""
  return names.fold(cell).rstrip(". ")


def _aspect(statement: Statement) -> str:
  return keyword(statement.aspect) or GENERAL


def _spelled(typed: Iterable[str], vocabulary: Vocabulary) -> tuple[str, ...]:
  return tuple(dict.fromkeys(map(vocabulary.spell, typed)))


def _merge(source: str, group: Sequence[Statement], vocabulary: Vocabulary) -> Category:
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
  types = list(dict.fromkeys(keyword(s.type) for s in group if s.type)) or [""]
  if len(types) > 1:
    log.warning(f"{source}: {name!r} has {len(types)} types. The first, {types[0]!r}, is used.")
  descriptions = dict.fromkeys(names.tidy(s.description) for s in group if s.description)
  return Category(name, aspects, types[0], "; ".join(descriptions))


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
    if name not in vocabulary and (near := vocabulary.near(name)):
      found.append(
        f"{name!r} is not in the data, so it is learned without examples. Did you mean {near!r}?"
      )
    if statement.type and vocabulary.spell(statement.type) in vocabulary:
      found.append(f"{statement.type!r} is in the column 'type'. Does it belong under 'similar'?")
    for doubt in found:
      doubts.setdefault(doubt, statement.place)
  return doubts


def _problems(statement: Statement, category: Category, vocabulary: Vocabulary) -> Iterator[str]:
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
    elif name not in vocabulary:
      yield f"{name!r} is not a name in the training data. {names.hint(name, regions)}"
    elif name in similar and not regions[name]:
      yield f"{name!r} has no training regions, so {own!r} cannot learn from it. Choose another."
    elif name in dissimilar and name in likeness.similar:
      yield f"{name!r} is both similar and dissimilar to {own!r}. Keep one of the two."
  if dissimilar and all(name in vocabulary and not regions[name] for name in likeness.dissimilar):
    yield f"no name dissimilar to {own!r} has training regions. Add one that has, or list none."
  if not regions[own] and not any(other.similar for other in category.aspects.values()):
    yield f"{own!r} has no training regions and no similar names. Say what it is like."
