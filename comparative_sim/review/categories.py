"""Requests that make, reword, rename, merge and delete categories."""

from comparative_sim import names
from comparative_sim.errors import InputError
from comparative_sim.index.categories import Query
from comparative_sim.review import answers, requests
from comparative_sim.review.requests import Conflict, Request


def replace(request: Request) -> object:
  """Stores the query `after` in place of `before`, or as a new one. It never merges."""
  given, index = request.json(), request.index
  after = _query(requests.field(given, "after", dict))
  before = _query(given["before"]) if given.get("before") else None
  with request.writing:
    if before and stored(request, before.category) != before:
      raise Conflict(f"The words of {before.category} have been changed elsewhere. Look again.")
    for other in index.queries():
      if other != before and names.fold(other.category) == names.fold(after.category):
        return {"existing": other.category}
    old, new = (before or after).category, after.category
    if old != new:
      index.rename(old, new)
    try:
      index.ask(after)
    except InputError:  # The model cannot read the new name, or the new words.
      if old != new:
        index.rename(new, old)
      raise
  return {"query": answers.of_query(after)}


def merge(request: Request) -> object:
  given = request.json()
  with request.writing:
    old, new = (stored(request, requests.name(given, key)) for key in ("category", "into"))
    done = request.index.rename(old.category, new.category)
  return {"moved": done.moved, "conflicts": len(done.conflicts)}


def forget(request: Request) -> None:
  """Deletes a category, if it has no more `marks` than the person was told."""
  given = request.json()
  with request.writing:
    category = stored(request, requests.name(given)).category
    if len(request.index.marks(category)) > requests.number(given, "marks", 0):
      raise Conflict(f"{category} has been given more marks elsewhere, so it was not deleted.")
    request.index.forget(category)


def stored(request: Request, category: str) -> Query:
  """Returns the category's query. A stale tab must not bring an old name back."""
  for query in request.index.queries():
    if names.fold(query.category) == names.fold(category):
      return query
  raise Conflict(f"{category} has been renamed or deleted elsewhere.")


def _query(given: object) -> Query:
  return Query(
    requests.name(given),
    tuple(requests.texts(given, "like")),
    tuple(requests.texts(given, "unlike")),
    names.tidy(requests.field(given, "description", str)),
    requests.field(given, "useName", bool),
  )
