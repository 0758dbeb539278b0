"""A checklist: the names that a season may hold, with what each is like."""

import dataclasses

from comparative_sim.annotations import similarity
from comparative_sim.index.categories import Query


def worded(query: Query, row: similarity.Category) -> Query:
  """Returns the query with the words of a table's row. What the row does not say stays."""
  general = row.aspects.get(similarity.GENERAL)
  likenesses = [general] if general and general.similar else row.aspects.values()
  return dataclasses.replace(
    query,
    like=tuple(name for each in likenesses for name in each.similar) or query.like,
    unlike=tuple(name for each in likenesses for name in each.dissimilar) or query.unlike,
    description=row.description or query.description,
  )
