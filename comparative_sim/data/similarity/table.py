"""What each category is like, aspect by aspect."""

import dataclasses
from collections.abc import Mapping

GENERAL = "general"
NEIGHBOURS = "neighbours"  # Rows that are drafted from the category's name, where a table has none.
NAME = "name"  # No rows at all: the aspect goes by the category's name.


@dataclasses.dataclass(frozen=True)
class Likeness:
  """The names that one category resembles in one aspect."""

  similar: tuple[str, ...]
  dissimilar: tuple[str, ...] = ()  # Empty: every name that is not similar.


@dataclasses.dataclass(frozen=True)
class Category:
  """Everything that the table says of one category."""

  name: str
  aspects: Mapping[str, Likeness]
  type: str = ""  # How close its closest prototype is, such as "near synonymous".
  description: str = ""


Table = tuple[Category, ...]
