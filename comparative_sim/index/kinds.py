"""The three kinds of thing that camera traps' formats tell apart, judged by a category's name."""

import functools
import re

from comparative_sim import names

ANIMAL, PERSON, VEHICLE = "animal", "person", "vehicle"

# A name is of people if it starts with one of the first, or ends in one of either.
_PERSON = (
  "persons?|people|humans?|homo sapiens|mens|mensen|persoon|personen|personnes?|humains?|mensch"
  "|menschen|personas?|humanos?|pessoas?|人"
)
_SOMEBODY = (
  "m[ae]n|wom[ae]n|child|children|boys?|girls?|staff|(walk|hik|jogg|bik|hunt|poach|rang|research"
  "|farm|herd|work|villag)ers?|(cycl|tour)ists?|visitors?|pedestrians?"
)
_NAMES = {
  PERSON: re.compile(rf"({_PERSON})( .*)?|(.* )?({_PERSON}|{_SOMEBODY})"),
  VEHICLE: re.compile(r"(.* )?(vehicle|car|truck|van|tractor|atv|(motor)?bike|(bi|motor)cycle)s?"),
}
_BETWEEN_NOUNS = re.compile(r"\s*[(),/+&]\s*| (?:and|with|on|or) ")


@functools.lru_cache(2**12)
def of(category: str) -> str:
  """A "dog walker" is a person. A "man orchid" counts as an animal, like all that is left."""
  nouns = _BETWEEN_NOUNS.split(names.fold(category).replace("_", " "))
  return next((kind for kind, name in _NAMES.items() if any(map(name.fullmatch, nouns))), ANIMAL)
