"""Requests for what to look at: hits, a check, photographs, and the count."""

import re

from comparative_sim.review import answers, categories, requests
from comparative_sim.review.requests import Request

MAX_HITS = 2000
PHOTOS_A_PAGE = 96
_ROUTINE = re.compile(r"Left out: \d")  # The note that marked hits are not offered again.
_FLAG = re.compile(r" \(--\w+\)")  # The page has a field for each flag that a note names.


def hits(request: Request) -> object:
  """Returns the best hit of each event, leaving out the photographs in `skip`."""
  given = request.json()
  ranking = request.index.search(
    requests.name(given),
    top=min(requests.number(given, "top", 1), MAX_HITS),
    keep_confirmed=requests.field(given, "several", bool),
    config=request.config,
    where=requests.where(given),
    by_event=True,
    skip=requests.texts(given, "skip"),
  )
  notes = [_FLAG.sub("", note) for note in ranking.notes if not _ROUTINE.match(note)]
  return {"hits": [*map(answers.of_hit, ranking.hits)], "notes": notes}


def others(request: Request) -> object:
  """Returns the likely unmarked boxes of each of some photographs."""
  given = request.json()
  category, digests = requests.name(given), requests.texts(given, "digests")
  found = (request.index.others(category, digest, request.config) for digest in digests)
  return [[*map(answers.of_hit, boxes)] for boxes in found]


def check(request: Request) -> object:
  given = request.json()
  # A check is stored, and must not bring a deleted category back.
  category = categories.stored(request, requests.name(given)).category
  drawn = request.index.check(category, where=requests.where(given), config=request.config)
  return [*map(answers.of_hit, drawn)]


def count(request: Request) -> object:
  given = request.json()
  category, where = requests.name(given), requests.where(given)
  found = request.index.count(category, where=where, config=request.config)
  return {
    "photographs": _tally(found.confirmed, found.estimate, found.low, found.high),
    "events": _tally(
      found.confirmed_events, found.estimate_events, found.low_events, found.high_events
    ),
  }


def _tally(found: int, *totals: float | None) -> answers.Data:
  """`totals` are an estimate and its interval, which the page gives as how many are missed."""
  return {"found": found, "missed": [round(each - found) for each in totals if each is not None]}


def photos(request: Request) -> object:
  given = request.json()
  contains, offset = requests.field(given, "contains", str), requests.number(given, "offset", 0)
  if where := requests.where(given):
    snapshot = request.index.snapshot()
    kept = {each.digest for each in snapshot.photographs(snapshot.selected(where)[0].nonzero()[0])}
    named = request.index.photos(0, len(request.index), contains)
    found = [pair for pair in named if pair[0] in kept][offset : offset + PHOTOS_A_PAGE]
  else:
    found = request.index.photos(offset, PHOTOS_A_PAGE, contains)
  return [answers.of_photo(digest, photo) for digest, photo in found]


def choices(request: Request) -> object:
  """Returns what a filter can name."""
  snapshot = request.index.snapshot()
  return {"folders": list(snapshot.folders), "cameras": list(snapshot.cameras)}


def try_filter(request: Request) -> object:
  """Returns how many photographs a filter keeps. One that keeps none is an error."""
  snapshot = request.index.snapshot()
  if not (where := requests.where(request.json())):
    return {"photographs": len(snapshot), "undated": 0}
  kept, undated = snapshot.selected(where)
  return {"photographs": int(kept.sum()), "undated": int(undated)}
