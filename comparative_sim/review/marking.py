"""Requests that read and change the marks."""

import itertools

from starlette.background import BackgroundTask
from starlette.responses import JSONResponse, Response

from comparative_sim.errors import InputError
from comparative_sim.index import marks
from comparative_sim.index.collection import Change, Stale
from comparative_sim.index.marks import Mark
from comparative_sim.photos.regions import Box
from comparative_sim.review import answers, categories, requests
from comparative_sim.review.requests import Conflict, Request

_CHANGED = "Its photograph has been marked elsewhere since, and those marks stay."


def state(request: Request) -> object:
  index = request.index
  with request.writing:
    queries, marked = index.queries(), sorted(index.marks(), key=lambda mark: mark.changed or 0)
  return {
    "folder": index.root.name,
    "photographs": len(index),
    "readsText": index.reads_text,
    "maxUpload": requests.MAX_UPLOAD,
    "marksHeader": {"format": marks.FORMAT, "format_version": marks.FORMAT_VERSION},
    "queries": [*map(answers.of_query, queries)],
    "marks": [*map(answers.of_mark, marked)],
  }


def edit(request: Request) -> Response:
  """Changes the marks of some pictures from all of those `before` to those `after`.

  A tab that has missed any mark of a picture may not change that picture, so it can neither
  overwrite a verdict nor put a second box on an object. Sending a change twice does no harm.
  """
  given, index = request.json(), request.index
  changes: list[Change] = []
  with request.writing:
    category = categories.stored(request, requests.name(given)).category
    marked = index.marks(category)
    for picture in requests.field(given, "pictures", list):
      digest = requests.field(picture, "digest", str)
      before, after = _verdicts(picture, "before"), _verdicts(picture, "after")
      present = {mark.box: mark.verdict for mark in marked if mark.digest == digest}
      if present not in (before, after):
        raise Conflict(_CHANGED)
      old, new = (
        [Mark(category, "", None, *pair, digest=digest) for pair in one.items() - other.items()]
        for one, other in ((present, after), (after, present))
      )
      changes += itertools.starmap(Change, itertools.zip_longest(old, new))
    try:
      index.apply(changes)
    except Stale as error:
      raise Conflict(_CHANGED) from error
  return JSONResponse(None, background=BackgroundTask(index.keep_crops))


def add_example(request: Request) -> object:
  given = request.parameters
  category = categories.stored(request, requests.name(given)).category
  box = requests.box(given["box"]) if "box" in given else None
  return answers.of_mark(request.index.add_example(category, request.body, box))


def _verdicts(picture: object, side: str) -> dict[Box, str]:
  found = {
    requests.box(requests.field(mark, "box", list)): requests.field(mark, "verdict", str)
    for mark in requests.field(picture, side, list)
  }
  if not set(found.values()) <= set(marks.VERDICTS):
    raise InputError(f"A verdict is one of {', '.join(marks.VERDICTS)}.")
  return found
