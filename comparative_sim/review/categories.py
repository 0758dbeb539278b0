"""Requests that make, reword, rename, merge and delete categories."""

from comparative_sim import names
from comparative_sim.errors import InputError
from comparative_sim.index.categories import Query
from comparative_sim.review import replies, requests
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
  return {"query": replies.of_query(after)}


def merge(request: Request) -> object:
  given = request.json()
  with request.writing:
    old, new = (stored(request, requests.name(given, key)) for key in ("category", "into"))
    done = request.index.rename(old.category, new.category)
  return {"moved": done.moved, "conflicts": len(done.conflicts)}


def forget(request: Request) -> None:
  """Deletes a category, if it has no more `marks` and `answers` than the person was told."""
  given = request.json()
  with request.writing:
    category = stored(request, requests.name(given)).category
    if any(count > requests.number(given, kind, 0) for kind, count in work(request).items()):
      raise Conflict(f"{category} has been given more marks or answers, so it was not deleted.")
    request.index.forget(category)


def work(request: Request) -> dict[str, int]:
  """Returns how many marks and answers would go with a category."""
  index, category = request.index, stored(request, requests.name(request.json())).category
  about = sum(category in (each.about, *(each.categories or ())) for each in index.answers())
  return {"marks": len(index.marks(category)), "answers": about}


def add_checklist(request: Request) -> object:
  with request.file() as path, request.writing:
    had = len(request.index.queries())
    listed = request.index.ask_all(path)
    return {"names": len(listed), "added": len(request.index.queries()) - had}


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
