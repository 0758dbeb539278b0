"""The words about a category."""

import dataclasses
from collections.abc import Iterable

from comparative_sim import names
from comparative_sim.errors import InputError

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


def listed(words: str | Iterable[str]) -> tuple[str, ...]:
  """Returns the distinct names of a list, or of a text such as "leopard; cat"."""
  items = words.split(";") if isinstance(words, str) else map(str, words)
  return tuple({names.fold(item): names.tidy(item) for item in items if item.strip()}.values())
