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
_BANISHED = "banished"  # A setting: the keys of the categories of models that were forgotten.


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
      given = getattr(self, field)
      object.__setattr__(self, field, () if given is None else listed(given))
    for field, default in (("description", ""), ("use_name", True)):
      if getattr(self, field) is None:
        object.__setattr__(self, field, default)
    if max(map(len, (self.category, self.description, *self.like, *self.unlike))) > _LONGEST:
      raise InputError(f"A name or a description has at most {_LONGEST:,} characters. Shorten it.")
    if both := set(map(names.fold, self.like)) & set(map(names.fold, self.unlike)):
      raise InputError(f"{self.category!r} is both like and unlike {min(both)!r}. Choose one.")

  @property
  def is_bare(self) -> bool:
    """Whether it has only a name."""
    return self == Query(self.category)

  def renaming(self, old: str, new: str) -> "Query":
    """Returns it with `new` for `old` among its likes and unlikes, unless it speaks of both."""
    spoken = {names.fold(name) for name in (self.category, *self.like, *self.unlike)}
    is_taken = names.fold(new) in spoken - {names.fold(old)}

    def renamed(given: tuple[str, ...]) -> tuple[str, ...]:
      if is_taken:
        return tuple(name for name in given if names.fold(name) != names.fold(old))
      return tuple(new if names.fold(name) == names.fold(old) else name for name in given)

    return dataclasses.replace(self, like=renamed(self.like), unlike=renamed(self.unlike))

  def merging(self, other: "Query") -> "Query":
    """Returns it with the words of both. Where they disagree, its own stand."""
    own, taken = {names.fold(each.category) for each in (self, other)}, (*self.like, *self.unlike)
    spoken = own | set(map(names.fold, taken))

    def joined(first: tuple[str, ...], second: tuple[str, ...]) -> tuple[str, ...]:
      kept = (name for name in first if names.fold(name) not in own)
      return *kept, *(name for name in second if names.fold(name) not in spoken)

    texts = [self.description, "" if other.description in self.description else other.description]
    return Query(
      self.category,
      joined(self.like, other.like),
      joined(self.unlike, other.unlike),
      "; ".join(filter(None, texts)),
      (other if self.is_bare else self).use_name,
    )


class Category(NamedTuple):
  """A category in an index."""

  number: int  # It is never given to another.
  query: Query


def listed(words: str | Iterable[str]) -> tuple[str, ...]:
  """Returns the distinct names of a list, or of a text such as "leopard; cat"."""
  items = words.split(";") if isinstance(words, str) else map(str, words)
  return tuple({names.fold(item): names.tidy(item) for item in items if item.strip()}.values())


def chosen(given: str | Iterable[str], stored: Iterable[str]) -> tuple[str, ...]:
  """As `listed`, where each text may hold several names, and a stored name may hold a ";"."""
  whole = {tuple(map(names.fold, name.split(";"))): name for name in stored if ";" in name}
  found = []
  for text in [given] if isinstance(given, str) else given:
    parts = str(text).split(";")
    while parts:
      fitting = (key for key in whole if key == tuple(map(names.fold, parts[: len(key)])))
      key = max(fitting, key=len, default=None)
      found.append(whole[key] if key else parts[0])
      del parts[: len(key) if key else 1]
  return listed(found)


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


def banish(database: Database, number: int) -> None:
  """Notes all names that a category has had, so that no model brings it back."""
  rows = database.execute(
    "SELECT key FROM categories WHERE number = :number "
    "UNION SELECT key FROM former_names WHERE category = :number",
    {"number": number},
  )
  keys = {*(catalogue.setting(database, _BANISHED) or ()), *(key for (key,) in rows)}
  catalogue.store_setting(database, _BANISHED, sorted(keys))


def is_banished(database: Database, name: str) -> bool:
  """To use the name again lifts that."""
  is_noted = _key(name) in (catalogue.setting(database, _BANISHED) or ())
  return is_noted and not (find(database, name) or once_called(database, name))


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
