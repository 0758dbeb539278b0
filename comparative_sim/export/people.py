"""Which photographs show a person, and so stay out of what is made for sending. P: photographs."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

import numpy as np

from comparative_sim import names, progress
from comparative_sim.errors import InputError
from comparative_sim.features import columns
from comparative_sim.index import kinds
from comparative_sim.index.answers import Known
from comparative_sim.index.collection import Collection
from comparative_sim.index.marks import RIGHT
from comparative_sim.index.snapshot import Snapshot

if TYPE_CHECKING:
  from comparative_sim.label.season import Season

# A name's own score is low where an animal fills the picture. What the words "a person and" add to
# a scene's score is not. docs/export.md has the figures.
_SCENES = ("an animal", "a forest", "a room")
_WITH, _WITHOUT = "a photo of a person and {}.", "a photo of {}."
# In each network's log odds, under the templates of `configs.index`. A blurred crop of fur or grass
# says less than a whole photograph.
_PROBABLE = {columns.WHOLE: 1.0, columns.CROPS: 1.8, columns.BOXES: -2.2}
_BLOCK = 2**14  # Vectors that are in memory at once.


def is_person(category: str) -> bool:
  return kinds.of(category) == kinds.PERSON


def left_out(
  collection: Collection,
  categories: Iterable[str] | None,
  among: Iterable[int | None] | None,
  seasons: Callable[[None], Season],
) -> frozenset[int]:
  """Returns what `shown` does and what `label` takes for people, unless they `are_wanted`."""
  if are_wanted(collection, categories):
    return frozenset()
  guessed: list[int] = []
  if collection.snapshot().is_trap or any(is_person(q.category) for q in collection.queries()):
    with contextlib.suppress(InputError):  # There is no category, or `shown` gives the warning.
      season = seasons(None)
      of_people = np.array([*map(is_person, season.outcomes.names)])
      is_likely = of_people[season.chances.argmax(1)] | (season.chances @ of_people >= 0.5)
      likely = season.snapshot.numbers[is_likely & season.is_seen].tolist()
      # The learner takes a fox for a person once it has been shown the two together.
      guessed = [n for n in likely if n not in season.known or not season.known[n].holds]
  return shown(collection, among, guessed)


def are_wanted(collection: Collection, categories: Iterable[str] | None) -> bool:
  """Tells whether people are among the `categories` or, for None, all that the index is about."""
  if categories is not None:
    return any(map(is_person, categories))
  queries = collection.queries()
  return bool(queries) and all(is_person(query.category) for query in queries)


def shown(
  collection: Collection, among: Iterable[int | None] | None = None, guessed: Iterable[int] = ()
) -> frozenset[int]:
  """Returns the numbers of the photographs in which a person is known or probable.

  Args:
    collection: the index. If its networks cannot be loaded, it warns and goes by what was said.
    among: the photographs that matter. The vectors of other events are not read. None: all.
    guessed: the photographs that the learner takes for people.
  """
  snapshot, known = collection.snapshot(), collection.known()
  marks = (mark for mark in collection.marks() if is_person(mark.category))
  said = {number for number, each in known.items() if any(map(is_person, each.holds))}
  said |= {m.photograph for m in marks if m.photograph and m.verdict == RIGHT}  # Gone ones too.
  is_found = np.isin(snapshot.numbers, [*said, *guessed])
  matters = np.isin(snapshot.numbers, snapshot.numbers if among is None else [*filter(None, among)])
  try:
    is_found |= _are_seen(snapshot, np.isin(snapshot.events, snapshot.events[matters]))
  except InputError as error:
    progress.log.warning(f"Only the people whom you have marked were left out. {error}")
  denied = {number for number, each in known.items() if _is_denied(each)} - said
  is_found &= ~np.isin(snapshot.numbers, list(denied))
  # Whoever is in one frame of a burst is probably in the others.
  probable = snapshot.numbers[np.isin(snapshot.events, snapshot.events[is_found])]
  return frozenset(said.union(probable.tolist()) - denied)


def note(count: int) -> str:
  return (
    f"Left out, since they show a person, or probably do: {names.counted(count, 'photograph')}. "
    "--keep_people keeps them."
  )


def _is_denied(known: Known) -> bool:
  """Whoever answers "fox" is naming the animal, and may well pass over the walker behind it."""
  return any(map(is_person, known.lacks)) or (known.is_complete and not known.holds)


def _are_seen(snapshot: Snapshot, which: np.ndarray) -> np.ndarray:
  """Returns [P] whether any view or box speaks for a person, in the photographs of a mask [P]."""
  networks, found = snapshot.networks, np.zeros(len(snapshot), bool)
  for column in networks.columns:
    if not (calibration := networks.calibration(column)):
      continue
    if column.of_boxes:  # A detector's box shows one thing, so the name will do.
      [text] = networks.embed_texts(column, [kinds.PERSON])
    else:
      texts = [template.format(scene) for template in (_WITH, _WITHOUT) for scene in _SCENES]
      with_one, without = np.split(networks.embed_texts(column, texts), 2)
      text = calibration[0] * (with_one - without).mean(0)
    for kind, least in _PROBABLE.items():
      if not (part := snapshot.parts.get(column.part(kind))):
        continue
      counts = part.counts * which
      owners = np.repeat(np.arange(len(snapshot)), counts)
      rows = np.arange(len(owners)) + (part.starts - counts.cumsum() + counts)[owners]
      for start in range(0, len(rows), _BLOCK):
        records = part.records[rows[start : start + _BLOCK]]
        scores = columns.dequantised(records) @ text + records["bias"]
        found[owners[start : start + _BLOCK][scores >= least]] = True
  return found
