"""The words about a category, and the categories that an index keeps."""

import dataclasses
import json
from collections.abc import Iterable
from typing import Any, NamedTuple

from comparative_sim import names, progress
from comparative_sim.errors import InputError
from comparative_sim.index import catalogue
from comparative_sim.index.catalogue import Database

_LONGEST = 1000


@dataclasses.dataclass(frozen=True)
class Query:
  """The words about one category."""

  category: str
  like: tuple[str, ...] = ()
  unlike: tuple[str, ...] = ()
  description: str = ""
  use_name: bool = True  # False: the name means nothing to the model, such as a part number.

  def __post_init__(self) -> None:
    if not isinstance(self.category, str) or not self.category.strip():
      raise InputError(f"A category needs a name, as text; got {self.category!r}.")
    object.__setattr__(self, "category", names.tidy(self.category))
    for field in ("like", "unlike"):
      object.__setattr__(self, field, listed(getattr(self, field)))
    if max(map(len, (self.category, self.description, *self.like, *self.unlike))) > _LONGEST:
      raise InputError(f"A name or a description has at most {_LONGEST:,} characters. Shorten it.")
    if both := set(map(names.fold, self.like)) & set(map(names.fold, self.unlike)):
      raise InputError(f"{self.category!r} is both like and unlike {min(both)!r}. Choose one.")

  @property
  def is_bare(self) -> bool:
    """Whether it has only a name."""
    return self == Query(self.category)


class Category(NamedTuple):
  """A category in an index."""

  number: int  # It is never given to another.
  query: Query


def listed(words: str | Iterable[str]) -> tuple[str, ...]:
  """Returns the distinct names of a list, or of a text such as "leopard; cat"."""
  items = words.split(";") if isinstance(words, str) else map(str, words)
  return tuple({names.fold(item): names.tidy(item) for item in items if item.strip()}.values())


def every(database: Database) -> list[Category]:
  """Returns the categories, the oldest first."""
  rows = database.execute("SELECT number, query FROM categories WHERE is_listed ORDER BY number")
  return [_category(*row) for row in rows]


def names_by_number(database: Database) -> dict[int, str]:
  rows = database.execute("SELECT number, query FROM categories WHERE is_listed ORDER BY number")
  return {number: json.loads(query)["category"] for number, query in rows}


def find(database: Database, name: str) -> Category | None:
  row = database.execute(
    "SELECT number, query FROM categories WHERE is_listed AND key = ?", [_key(name)]
  ).fetchone()
  return row and _category(*row)


def known(database: Database, name: str) -> Category:
  """Returns the category of that name, which must be there."""
  if not (found := find(database, name)):
    hint = names.hint(name, [each.query.category for each in every(database)])
    raise InputError(f"The index has no category {name!r}. {hint}")
  return found


def once_called(database: Database, name: str) -> Category | None:
  """Returns the category that had this name before it was renamed or merged."""
  row = database.execute(
    "SELECT categories.number, query FROM former_names JOIN categories "
    "ON category = categories.number WHERE is_listed AND former_names.key = ?",
    [_key(name)],
  ).fetchone()
  return row and _category(*row)


def enter(database: Database, name: str) -> Category:
  """Returns the category of that name, having added it if it is new."""
  query = Query(name)
  if found := find(database, name):
    own, given = found.query.category, query.category
    if given != own and not _has_spelling(database, found.number, given):
      progress.log.warning(f"{given!r} is taken for the category {own!r}.")
    return found
  row = database.execute("SELECT number FROM categories WHERE key = ?", [_key(name)]).fetchone()
  return store(
    database, row[0] if row else catalogue.insert(database, "categories", key=None), query
  )


def store(database: Database, number: int, query: Query) -> Category:
  """Gives a category its name and words. No listed category may have that name."""
  key, text = _key(query.category), json.dumps(dataclasses.asdict(query))
  database.execute("UPDATE categories SET key = NULL WHERE key = ? AND number != ?", [key, number])
  database.execute("DELETE FROM former_names WHERE key = ?", [key])
  catalogue.update(database, "categories", number, key=key, query=text, is_listed=True)
  return Category(number, query)


def notes(database: Database, number: int) -> dict[str, Any]:
  (text,) = database.execute("SELECT notes FROM categories WHERE number = ?", [number]).fetchone()
  return dict(json.loads(text or "{}"))


def unlist(database: Database, number: int) -> None:
  """Keeps only the name, which gets its class number back if it is used again."""
  catalogue.update(database, "categories", number, query=None, notes=None, is_listed=False)
  database.execute("DELETE FROM former_names WHERE category = ?", [number])


def redirect(database: Database, old: Category, new: Category) -> None:
  """Makes all former names of `old`, and its latest, lead to `new`."""
  database.execute(
    "UPDATE former_names SET category = ? WHERE category = ?", [new.number, old.number]
  )
  if (key := _key(old.query.category)) != _key(new.query.category):
    catalogue.insert(database, "former_names", key=key, category=new.number)


def _has_spelling(database: Database, category: int, name: str) -> bool:
  found = database.execute(
    "SELECT 1 FROM marks WHERE category = ? AND spelling = ?", [category, json.dumps(name)]
  )
  return bool(found.fetchone())


def _key(name: str) -> str:
  return json.dumps(names.fold(name))  # SQLite takes no lone surrogate, and JSON escapes it.


def _category(number: int, query: str) -> Category:
  return Category(number, Query(**json.loads(query)))
