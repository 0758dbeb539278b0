"""A model: categories that were taught on one index, in a form that another can use.

It holds what the learner starts from, and nothing that depends on a score's formula or settings.
Learning from that again takes a moment, and lets further marks join in. N: rows.
"""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from comparative_sim import names
from comparative_sim.evaluation import boxes as geometry
from comparative_sim.features.columns import BOXES, Column, Described
from comparative_sim.features.networks import Networks
from comparative_sim.features.recipes import Recipe
from comparative_sim.index.categories import Query
from comparative_sim.index.mark_table import SAME_OBJECT
from comparative_sim.index.marks import Mark


class Excerpt(NamedTuple):
  """Some of a collection's rows at one level: a random sample, and what the categories point to."""

  columns: Sequence[Column]
  records: Mapping[str, np.ndarray]  # [N] as `search.space.Records`
  sample: np.ndarray  # The numbers of the random ones.


@dataclasses.dataclass(frozen=True, eq=False)
class Home:
  """What stands in for the collection on which categories were taught. It normalises the scores."""

  levels: Mapping[str, Excerpt]


class Lesson(NamedTuple):
  query: Query
  home: Home


class Carried(NamedTuple):
  """A mark without its picture. With no box, it is what was said of a photograph or a visit."""

  verdict: str
  digest: str  # Of the photograph's file.
  described: Described

  def is_judged_again_by(self, mark: Mark) -> bool:
    if mark.digest != self.digest or BOXES not in self.described:
      return False
    return bool(geometry.iou(np.array([mark.box]), self.described[BOXES]["box"])[0] > SAME_OBJECT)


@dataclasses.dataclass(frozen=True)
class Portable:
  """Lessons and marks are by folded name. An index that has no model has an empty one."""

  lessons: Mapping[str, Lesson] = dataclasses.field(default_factory=dict)
  # The oldest first. Those of the categories' likes and unlikes are among them.
  marks: Mapping[str, Sequence[Carried]] = dataclasses.field(default_factory=dict)
  rivals: Sequence[str] = ()  # The names that competed with the categories' own.
  recipes: Mapping[str, Recipe] = dataclasses.field(default_factory=dict)  # Of its networks.
  path: Path | None = None  # From which it was read.

  @property
  def homes(self) -> list[Home]:
    return list(dict.fromkeys(lesson.home for lesson in self.lessons.values()))

  def home_of(self, category: str) -> Home | None:
    lesson = self.lessons.get(names.fold(category))
    return lesson.home if lesson else None

  def fits(self, networks: Networks) -> bool:
    """Tells whether those networks give all the vectors that it needs."""
    excerpts = (excerpt for home in self.homes for excerpt in home.levels.values())
    return all(column in networks.columns for each in excerpts for column in each.columns)

  def joined(self, stored: Iterable[Query]) -> list[Query]:
    """Returns an index's categories, and then its own. Words that the index has come first."""
    found = {names.fold(query.category): query for query in stored}
    for key, (query, _) in self.lessons.items():
      if key not in found or found[key].is_bare:
        found[key] = dataclasses.replace(query, category=found.get(key, query).category)
    return list(found.values())

  def carried(self, category: str, later: Sequence[Mark]) -> list[Carried]:
    """Returns its marks of a category, but for the objects that the `later` ones judge."""
    digests = {mark.digest for mark in later}
    return [
      each
      for each in self.marks.get(names.fold(category), ())
      if not (each.digest in digests and any(map(each.is_judged_again_by, later)))
    ]

  def reworded(self, query: Query) -> Self:
    if not (home := self.home_of(query.category)):
      return self
    changed = {names.fold(query.category): Lesson(query, home)}
    return dataclasses.replace(self, lessons={**self.lessons, **changed})

  def renamed(self, old: str, new: str) -> Self:
    """As `Collection.rename`, which may be a merge."""
    if not (lesson := self.lessons.get(names.fold(old))):
      return self
    rest, key = self.without(old), names.fold(new)
    lesson = lesson._replace(query=dataclasses.replace(lesson.query, category=new))
    marks = [*rest.marks.get(key, ()), *self.marks.get(names.fold(old), ())]
    return dataclasses.replace(
      rest, lessons={key: lesson, **rest.lessons}, marks={**rest.marks, key: marks}
    )

  def without(self, category: str) -> Self:
    key = names.fold(category)
    return dataclasses.replace(
      self,
      lessons={name: each for name, each in self.lessons.items() if name != key},
      marks={name: each for name, each in self.marks.items() if name != key},
      rivals=[name for name in self.rivals if names.fold(name) != key],
    )
