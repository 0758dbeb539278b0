"""When two spellings are one name, which known names a mistyped one is near, and plurals."""

import functools
import re
import unicodedata
from collections.abc import Iterable

from rapidfuzz import fuzz, process


@functools.lru_cache(2**16)
def tidy(name: str) -> str:
  """Returns the name as it is shown: composed, with no outer or doubled spaces."""
  return " ".join(unicodedata.normalize("NFC", name).split())


@functools.lru_cache(2**16)
def fold(name: str) -> str:
  """Returns the form in which names are compared: case, spacing and Unicode form are gone."""
  return tidy(unicodedata.normalize("NFKC", name).casefold())


def hint(name: str, known: Iterable[str]) -> str:
  """Returns a sentence that lists the known names nearest to `name`."""
  nearest = process.extract(name, sorted(known), scorer=fuzz.ratio, processor=fold, limit=3)
  if not nearest:
    return "There are no known names."
  return f"The nearest known names are {', '.join(repr(match) for match, _, _ in nearest)}."


def counted(number: int, noun: str) -> str:
  """Returns "1 image" or "1,200 categories"."""
  plural = re.sub(r"(?<![aeiou])y$", "i", noun)
  plural += "es" if plural != noun or noun.endswith(("s", "x", "ch", "sh")) else "s"
  return f"{number:,} {noun if number == 1 else plural}"
