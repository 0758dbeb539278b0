"""A checklist: the names that a season may hold, with what each is like."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from comparative_sim import names
from comparative_sim.annotations import similarity
from comparative_sim.index.categories import Query
from comparative_sim.label.decisions import EMPTY, UNKNOWN


def read(path: Path, stored: Sequence[Query]) -> list[Query]:
  """Returns its categories, with any `stored` words that it does not replace."""
  earlier = {names.fold(query.category): query for query in stored}
  rows = {names.fold(row.name): row for row in similarity.read(path)}
  return [
    worded(earlier.get(key) or Query(row.name), row)
    for key, row in rows.items()
    if key not in (EMPTY, UNKNOWN)  # These are always among the guesses, and are no things.
  ]


def worded(query: Query, row: similarity.CategoryLikes) -> Query:
  """Returns the query with the words of a table's row. What the row does not say stays."""
  general = row.aspects.get(similarity.GENERAL)
  likenesses = [general] if general and general.similar else row.aspects.values()
  return dataclasses.replace(
    query,
    like=tuple(name for each in likenesses for name in each.similar) or query.like,
    unlike=tuple(name for each in likenesses for name in each.dissimilar) or query.unlike,
    description=row.description or query.description,
  )
