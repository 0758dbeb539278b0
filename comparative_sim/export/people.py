"""Which photographs show a person, and so stay out of what is made for sending. P: photographs."""

import re
from collections.abc import Iterable

import numpy as np

from comparative_sim import names, progress
from comparative_sim.errors import InputError
from comparative_sim.features import columns
from comparative_sim.index.answers import Known
from comparative_sim.index.collection import Collection
from comparative_sim.index.snapshot import Snapshot

# A name is of people if it starts with one of the first, or ends in one of either.
_PERSON = (
  "persons?|people|humans?|homo sapiens|mens|mensen|persoon|personen|personnes?|humains?|mensch"
  "|menschen|personas?|humanos?|pessoas?|人"
)
_SOMEBODY = (
  "m[ae]n|wom[ae]n|child|children|boys?|girls?|staff|(walk|hik|jogg|bik|hunt|poach|rang|research"
  "|farm|herd|work|villag)ers?|(cycl|tour)ists?|visitors?|pedestrians?"
)
_NAME = re.compile(rf"({_PERSON})( .*)?|(.* )?({_PERSON}|{_SOMEBODY})")
_BETWEEN_NOUNS = re.compile(r"\s*[(),/+&]\s*| (?:and|with|on|or) ")

# A name's own score is low where an animal fills the picture. What the words "a person and" add to
# a scene's score is not. docs/export.md has the figures.
_SCENES = ("an animal", "a forest", "a room")
_WITH, _WITHOUT = "a photo of a person and {}.", "a photo of {}."
_PROBABLE = 1.5  # In the network's log odds.
_BLOCK = 2**14  # Vectors that are in memory at once.


def is_person(category: str) -> bool:
  """Tells whether a category is of people, as "dog walker" is and "man orchid" is not."""
  return any(map(_NAME.fullmatch, _BETWEEN_NOUNS.split(names.fold(category).replace("_", " "))))


def are_wanted(collection: Collection, categories: Iterable[str] | None) -> bool:
  """Tells whether people are among the `categories` or, for None, all that the index is about."""
  if categories is not None:
    return any(map(is_person, categories))
  queries = collection.queries()
  return bool(queries) and all(is_person(query.category) for query in queries)


def shown(collection: Collection, guessed: Iterable[int] = ()) -> frozenset[int]:
  """Returns the numbers of the photographs in which a person is known or probable.

  Args:
    collection: the index. If its networks cannot be loaded, it warns and goes by what was said.
    guessed: the photographs that a learned category of people was found in.
  """
  snapshot, known = collection.snapshot(), collection.known()
  said = {number for number, each in known.items() if any(map(is_person, each.holds))}
  # Whoever is in one frame of a burst is probably in the others.
  is_probable = np.isin(snapshot.events, snapshot.events[np.isin(snapshot.numbers, list(said))])
  try:
    is_probable |= _evidence(snapshot) >= _PROBABLE
  except InputError as error:
    progress.log.warning(f"Only the people whom you have marked were left out. {error}")
  probable = {*snapshot.numbers[is_probable].tolist(), *guessed}
  return frozenset(said | {n for n in probable if n not in known or not _is_denied(known[n])})


def _is_denied(known: Known) -> bool:
  """Whoever answers "fox" is naming the animal, and may well pass over the walker behind it."""
  return any(map(is_person, known.lacks)) or (known.is_complete and not known.holds)


def _evidence(snapshot: Snapshot) -> np.ndarray:
  """Returns [P] how far each photograph's likeliest view speaks for a person."""
  networks, found = snapshot.networks, np.full(len(snapshot), -np.inf)
  for column in networks.columns:
    if column.of_boxes or not (calibration := networks.calibration(column)):
      continue
    texts = [template.format(scene) for template in (_WITH, _WITHOUT) for scene in _SCENES]
    with_one, without = np.split(networks.embed_texts(column, texts), 2)
    direction = calibration[0] * (with_one - without).mean(0)
    for part in (snapshot.parts[name] for name in column.parts if name in snapshot.parts):
      owners = np.repeat(np.arange(len(snapshot)), part.counts)
      rows = np.arange(len(owners)) + (part.starts - part.counts.cumsum() + part.counts)[owners]
      for start in range(0, len(rows), _BLOCK):
        vectors = columns.dequantised(part.records[rows[start : start + _BLOCK]])
        np.maximum.at(found, owners[start : start + _BLOCK], vectors @ direction)
  return found
