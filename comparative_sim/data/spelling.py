"""Points out names that are probably one name. Nothing is merged without an alias."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from rapidfuzz.distance import OSA

from comparative_sim import names

_PLURAL_ENDINGS = (
  *(("s", ""), ("es", ""), ("ies", "y"), ("ves", "f"), ("ves", "fe")),
  *(("men", "man"), ("people", "person"), ("children", "child"), ("mice", "mouse")),
  *(("feet", "foot"), ("teeth", "tooth"), ("geese", "goose")),
)
_LONGEST = 60  # Longer names are not compared letter by letter.


class Suspect(NamedTuple):
  """A name that may be meant as another."""

  name: str
  other: str
  kind: str  # "plural", "punctuation", "numbered" or "misspelling"


def suspects(counts: Mapping[str, int]) -> list[Suspect]:
  """Returns the likely plurals and misspellings among names, given with their counts."""
  shown = {names.fold(name): name for name in sorted(counts, key=lambda n: (-counts[n], n))}
  found: dict[frozenset[str], Suspect] = {}
  for name, other, kind in (*_forms(list(shown)), *_typos({n: counts[shown[n]] for n in shown})):
    found.setdefault(frozenset((name, other)), Suspect(shown[name], shown[other], kind))
  return sorted(found.values())


def _forms(commonest_first: list[str]) -> Iterator[tuple[str, str, str]]:
  known = set(commonest_first)
  by_letters: dict[str, str] = {}
  by_stem: dict[str, str] = {}
  for name in commonest_first:
    for plural, singular in _PLURAL_ENDINGS:
      other = name.removesuffix(plural) + singular
      if name.endswith(plural) and len(other) > 2 and other in known:
        yield name, other, "plural"
    if (other := by_letters.setdefault(re.sub(r"[\W_]", "", name) or name, name)) != name:
      yield name, other, "punctuation"
    stem = name.rstrip("0123456789").rstrip("-_ #")
    if (
      len(stem) > 2 and (other := stem if stem in known else by_stem.setdefault(stem, name)) != name
    ):
      yield name, other, "numbered"


def _typos(counts: dict[str, int]) -> Iterator[tuple[str, str, str]]:
  """Yields names one keystroke from a commoner one. `counts` has the commonest first."""
  # Two such names are equal once at most one letter is taken from each.
  by_remainder: dict[str, list[str]] = defaultdict(list)
  for name in counts:
    if not 3 <= len(name) <= _LONGEST or re.search(r"\d", name):
      continue
    remainders = {name, *(name[:i] + name[i + 1 :] for i in range(len(name)))}
    for other in sorted({other for each in remainders for other in by_remainder[each]}):
      # Short words have many real neighbours: "cap", "cup".
      is_telling = min(len(name), len(other)) > 5 or sorted(name) == sorted(other)
      is_rare = max(len(name), len(other)) > 3 and counts[name] * 3 <= counts[other]
      if OSA.distance(name, other) == 1 and (is_telling or is_rare):
        yield name, other, "misspelling"
    for each in remainders:
      by_remainder[each].append(name)
