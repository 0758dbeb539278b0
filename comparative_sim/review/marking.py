"""Requests that read and change the marks and the answers."""

import functools
import itertools
from collections.abc import Callable, Iterator

from starlette.background import BackgroundTask
from starlette.responses import JSONResponse, Response

from comparative_sim.errors import InputError
from comparative_sim.index import catalogue, marks
from comparative_sim.index.collection import Change, Stale
from comparative_sim.index.editing import Edit, Naming, Step
from comparative_sim.index.marks import Answer, Mark
from comparative_sim.photos.regions import Box
from comparative_sim.review import categories, replies, requests
from comparative_sim.review.requests import Conflict, Request

_CHANGED = "Its photograph has been judged elsewhere since, and that stays."
_SLACK = 100  # Milliseconds by which a change may be dated ahead, to follow the one before it.


def state(request: Request) -> object:
  index, where = request.index, requests.where(request.json())
  with request.writing:
    queries, numbers = index.queries(), index.class_numbers()
    marked = sorted(index.marks(), key=lambda mark: mark.changed or 0)
  listed = [*map(replies.of_mark, marked)]
  if where:
    snapshot = index.snapshot()
    is_kept, positions = (
      snapshot.selected(where)[0],
      snapshot.positions(m.photograph for m in marked),
    )
    for data, position in zip(listed, positions, strict=True):
      data["isOutside"] = not data["isExample"] and bool(position < 0 or not is_kept[position])
  return {
    "folder": index.root.name,
    "photographs": len(index),
    "readsText": index.reads_text,
    "isNaming": any(each.is_complete for each in index.known().values()),
    "maxUpload": requests.MAX_UPLOAD,
    "marksHeader": {"format": marks.FORMAT, "format_version": marks.FORMAT_VERSION},
    "queries": [*map(replies.of_query, queries)],
    "numbers": [*numbers.items()],
    "marks": listed,
  }


def edit(request: Request) -> Response:
  """Stores `answers`, `namings` of boxes and the marks of some `pictures`, all or none.

  A stale tab can neither bring back an old name, since new ones are listed as `made`, nor overrule
  what is later than it has `seen`. Sending a change twice does no harm.
  """
  given: dict[str, object] = {"answers": [], "namings": [], "pictures": [], "made": []}
  given |= requests.record(request)
  made = requests.texts(given, "made")

  @functools.cache
  def name(text: str) -> str:
    return text if text in made else categories.stored(request, text).category

  seen = requests.moment(given, "seen") if given["answers"] else None
  with request.writing:
    steps = [*_answers(given, name), *_namings(given, name), *_changes(request, given, name)]
    return _receipt(request, lambda: request.index.edit(steps, seen), seen or 0)


def revert(request: Request) -> Response:
  """Undoes the change that a `receipt` is for, and gives a receipt for that in turn."""
  receipt = requests.field(request.json(), "receipt", dict)
  try:
    with request.writing:
      return _receipt(request, lambda: request.index.revert(Edit(**receipt)), 0)
  except (TypeError, KeyError, AttributeError, IndexError) as error:
    raise InputError("That is not a receipt of this server.") from error


def add_example(request: Request) -> object:
  given = request.parameters
  category = categories.stored(request, requests.name(given)).category
  box = requests.box(given["box"]) if "box" in given else None
  return replies.of_mark(request.index.add_example(category, request.body, box))


def import_marks(request: Request) -> object:
  with request.file() as path, request.writing:
    return {"sentences": request.index.import_marks(path).sentences()}


def _receipt(request: Request, change: Callable[[], Edit], seen: int) -> Response:
  try:
    done = change()
  except Stale as error:
    raise Conflict(_CHANGED) from error
  has_marks = any(box for rows in done.after.values() for _, box, _ in rows)
  return JSONResponse(
    {"receipt": done._asdict(), "seen": max(seen, catalogue.now()) + _SLACK},
    background=BackgroundTask(request.index.keep_crops) if has_marks else None,
  )


def _answers(given: object, name: Callable[[str], str]) -> Iterator[Step]:
  for answer in requests.field(given, "answers", list):
    digests = requests.texts(answer, "digests")
    about = None if answer.get("about") is None else name(requests.name(answer, "about"))
    held = None if answer.get("after") is None else [*map(name, requests.texts(answer, "after"))]
    yield from (Answer(digest, held, about) for digest in digests)


def _namings(given: object, name: Callable[[str], str]) -> Iterator[Step]:
  for naming in requests.field(given, "namings", list):
    box = requests.box(requests.field(naming, "box", list))
    yield Naming(requests.field(naming, "digest", str), box, name(requests.name(naming)))


def _changes(request: Request, given: object, name: Callable[[str], str]) -> Iterator[Step]:
  """Takes each picture from all of the marks `before` to those `after`.

  A tab that has missed any mark of a picture may not change that picture, so it can neither
  overwrite a verdict nor put a second box on an object.
  """
  marked = functools.cache(request.index.marks)
  for picture in requests.field(given, "pictures", list):
    category, digest = name(requests.name(picture)), requests.field(picture, "digest", str)
    before, after = _verdicts(picture, "before"), _verdicts(picture, "after")
    present = {mark.box: mark.verdict for mark in marked(category) if mark.digest == digest}
    if present not in (before, after):
      raise Conflict(_CHANGED)
    old, new = (
      [Mark(category, "", None, *pair, digest=digest) for pair in one.items() - other.items()]
      for one, other in ((present, after), (after, present))
    )
    yield from itertools.starmap(Change, itertools.zip_longest(old, new))


def _verdicts(picture: object, side: str) -> dict[Box, str]:
  found = {
    requests.box(requests.field(mark, "box", list)): requests.field(mark, "verdict", str)
    for mark in requests.field(picture, side, list)
  }
  if not set(found.values()) <= set(marks.VERDICTS):
    raise InputError(f"A verdict is one of {', '.join(marks.VERDICTS)}.")
  return found
