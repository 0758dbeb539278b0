"""The names in the data, and how to find them in what a person typed."""

import re
from collections import Counter
from collections.abc import Mapping

from rapidfuzz import fuzz, process

from comparative_sim import names

_SEPARATOR = re.compile(r"\s*([;,|\n、\uff0c\uff1b])\s*")  # With those of Chinese and Japanese.


class Vocabulary:
  """Looks names up whatever their case, spacing or alias."""

  def __init__(self, known: Mapping[str, int], aliases: Mapping[str, str]):
    self._aliases = {_key(old): new for old, new in aliases.items()}
    self._spellings: dict[str, str] = {}
    self.training_regions: Counter[str] = Counter()  # By the data's spelling.
    for name, count in known.items():
      self.training_regions[self._spellings.setdefault(_key(str(name)), str(name))] += count
    self._most_pieces = 1 + max(
      (len(_SEPARATOR.findall(key)) for key in (*self._spellings, *self._aliases)), default=0
    )

  def __contains__(self, name: str) -> bool:
    return name in self.training_regions

  def spell(self, typed: str) -> str:
    """Returns the name as the data spells it, or tidied if the data lacks it."""
    name = self._aliases.get(_key(typed), typed)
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
    return [name for name in found if name.strip()]

  def near(self, name: str) -> str | None:
    """Returns a known name of which `name` may be a misspelling or the plural."""
    match = process.extractOne(
      _key(name), list(self._spellings), scorer=fuzz.ratio, score_cutoff=85
    )
    return self._spellings[match[0]] if match else None

  def _knows(self, typed: str) -> bool:
    return _key(typed) in self._spellings or _key(typed) in self._aliases


def _key(name: str) -> str:
  return _SEPARATOR.sub(r"\1", names.fold(name))
