"""What a person has shown: examples, marks and answers, as weighted rows for the learner.

C: categories, M: distinct rows.
"""

import collections
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from comparative_sim import names
from comparative_sim.features.columns import EVENT, Described
from comparative_sim.index.answers import EMPTY, Known
from comparative_sim.index.categories import Query
from comparative_sim.index.marks import RIGHT, SIMILAR, WRONG
from comparative_sim.search.space import Rows, Sample
from comparative_sim.search.views import Views


class Shown(NamedTuple):
  """One verdict on one box or view."""

  category: str  # Folded.
  verdict: str
  digest: str  # Of its photograph's file, if it has one.
  described: Described


class Evidence(NamedTuple):
  """Each row's part for each category."""

  rows: Rows  # [M]
  events: np.ndarray  # [M] keys
  is_own: np.ndarray  # [C, M] it is the category,
  is_other: np.ndarray  # [C, M] it is not,
  is_taken: np.ndarray  # [C, M] since it is another category,
  is_similar: np.ndarray  # [C, M] it is like it, which the words do not say,
  is_like: np.ndarray  # [C, M] or it is one of the likes that they name.

  def without(self, events: np.ndarray) -> "Evidence":
    """Returns the same rows, with nothing known of those of some `events`."""
    is_hidden = np.isin(self.events, events)
    return Evidence(self.rows, self.events, *(each & ~is_hidden for each in self[2:]))

  def weights(self, has_part: np.ndarray) -> np.ndarray:
    """Returns weights [C, M] by which an event counts once, however many rows it has."""
    events = np.unique(self.events, return_inverse=True)[1]
    counts = np.array([np.bincount(events, each)[events] for each in has_part])
    return (has_part / np.maximum(counts, 1)).astype(np.float32)


def of_level(
  shown: Iterable[Shown],
  asked: Sequence[Query],
  synonyms: Sequence[Collection[str]],
  sample: Sample,
) -> Evidence:
  """Sorts what was `shown`. A find of one category is evidence against all but its `synonyms`."""
  own = [names.fold(query.category) for query in asked]
  numbers: dict[bytes, int] = {}
  described: list[Described] = []
  said: dict[tuple[str, str], list[int]] = collections.defaultdict(list)
  for category, verdict, _, each in shown:
    key = b"".join(each[c.name].tobytes() for c in sample.columns if c.name in each)
    if key:
      if key not in numbers:
        numbers[key] = len(described)
        described.append(each)
      said[category, verdict].append(numbers[key])

  def having(categories: Iterable[str], *verdicts: str) -> np.ndarray:
    found = np.zeros(len(described), bool)
    found[[n for name in categories for v in verdicts for n in said.get((name, v), ())]] = True
    return found

  finds = having({name for name, _ in said}, RIGHT)
  reads_text, parts = any(column.reads_text for column in sample.columns), []
  for name, query, same in zip(own, asked, synonyms, strict=True):
    # A right box and a wrong one can share a view, which then does hold the category.
    is_own = having([name], RIGHT)
    if name == EMPTY:
      is_own &= ~having({other for other, _ in said} - {EMPTY}, RIGHT)
    is_taken = finds & ~having({*same} - {name}, RIGHT)
    is_other = having([name], WRONG, SIMILAR) | is_taken
    is_like = having(map(names.fold, query.like), RIGHT)
    is_similar = having([name], SIMILAR) | (is_like & (not reads_text))
    parts.append((is_own, *(each & ~is_own for each in (is_other, is_taken, is_similar, is_like))))
  keys = [each[EVENT]["key"] if EVENT in each else 0 for each in described]
  events = np.array([key or n + 1 for n, key in enumerate(keys)], np.int64)
  return Evidence(sample.rows_of(described), events, *np.array(parts).transpose(1, 0, 2))


def of_photographs(
  known: Mapping[int, Known], boxed: Collection[tuple[str, int | None, bool]], views: Views
) -> Iterator[Shown]:
  """Yields what is `known` of whole photographs. A mark on a frame thus teaches its visit too.

  `boxed` has each mark's category and photograph, and whether it is right. With no fixed background
  its box says all, and the rest of the photograph would mislead.
  """
  verdicts: dict[tuple[str, str, int], str] = {}
  positions = views.level.snapshot.positions(known).tolist()
  for (number, each), position in zip(known.items(), positions, strict=True):
    if position < 0 or (main := int(views.main[position])) < 0:
      continue
    # What a lesser frame lacks, its visit may still hold.
    row = int(views.row_of[views.level.starts[position]]) if views.lag[position] else main
    for name in sorted(each.holds | each.lacks):
      holds = name in each.holds
      if views.is_pooled[position] or (name, number, holds) not in boxed:
        key = (names.fold(name), RIGHT, main) if holds else (names.fold(name), WRONG, row)
        verdicts.setdefault(key, each.digest)
    if each.is_complete and not each.holds:
      verdicts.setdefault((EMPTY, RIGHT, row), each.digest)
  described = views.described(np.array([row for *_, row in verdicts], int))
  for ((name, verdict, _), digest), view in zip(verdicts.items(), described, strict=True):
    yield Shown(name, verdict, digest, view)
