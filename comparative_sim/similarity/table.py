"""What each category is like, aspect by aspect."""

import dataclasses
from collections.abc import Mapping

GENERAL = "general"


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
