"""Requests for what to look at: hits, a check, photographs, and the count."""

from comparative_sim.review import answers, requests
from comparative_sim.review.requests import Request

MAX_HITS = 2000
PHOTOS_A_PAGE = 96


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
  return {"hits": [*map(answers.of_hit, ranking.hits)], "notes": ranking.notes}


def others(request: Request) -> object:
  """Returns the likely unmarked boxes of each of some photographs."""
  given = request.json()
  category, digests = requests.name(given), requests.texts(given, "digests")
  found = (request.index.others(category, digest, request.config) for digest in digests)
  return [[*map(answers.of_hit, boxes)] for boxes in found]


def check(request: Request) -> object:
  given = request.json()
  drawn = request.index.check(
    requests.name(given), where=requests.where(given), config=request.config
  )
  return [*map(answers.of_hit, drawn)]


def count(request: Request) -> object:
  given = request.json()
  found = request.index.count(
    requests.name(given), where=requests.where(given), config=request.config
  )
  return {
    "confirmed": found.confirmed,
    "events": found.confirmed_events,
    "estimate": found.estimate,
    "low": found.low,
    "high": found.high,
  }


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
