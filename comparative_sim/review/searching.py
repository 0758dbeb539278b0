"""Requests for what to look at: hits, photographs, and the count."""

import itertools
import re

from comparative_sim import names
from comparative_sim.review import replies, requests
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
  return {"hits": [*map(replies.of_hit, ranking.hits)], "notes": notes}


def others(request: Request) -> object:
  """Returns the likely unmarked boxes of each of some photographs."""
  given = request.json()
  category, digests = requests.name(given), requests.texts(given, "digests")
  found = (request.index.others(category, digest, request.config) for digest in digests)
  return [[*map(replies.of_hit, boxes)] for boxes in found]


def count(request: Request) -> object:
  given = request.json()
  category, where = requests.name(given), requests.where(given)
  return replies.of_count(request.index.count(category, where=where, config=request.config))


def photos(request: Request) -> object:
  given = request.json()
  contains, offset = requests.field(given, "contains", str), requests.number(given, "offset", 0)
  if where := requests.where(given):
    snapshot, wanted = request.index.snapshot(), names.fold(contains)
    kept = snapshot.selected(where)[0].nonzero()[0]
    met = (
      each
      for start in range(0, len(kept), 512)
      for each in snapshot.photographs(kept[start:][:512])
    )
    named = (
      (each.digest, each.photo) for each in met if not wanted or wanted in names.fold(each.photo.id)
    )
    found = [*itertools.islice(named, offset, offset + PHOTOS_A_PAGE)]
  else:
    found = request.index.photos(offset, PHOTOS_A_PAGE, contains)
  return [replies.of_photo(digest, photo) for digest, photo in found]


def choices(request: Request) -> object:
  """Returns what a filter can name."""
  snapshot = request.index.snapshot()
  stations = [station.name for station in request.index.stations()]
  return {"folders": snapshot.folders, "stations": stations, "cameras": snapshot.cameras}


def try_filter(request: Request) -> object:
  """Returns how many photographs a filter keeps. One that keeps none is an error."""
  snapshot = request.index.snapshot()
  if not (where := requests.where(request.json())):
    return {"photographs": len(snapshot), "undated": 0}
  kept, undated = snapshot.selected(where)
  return {"photographs": int(kept.sum()), "undated": int(undated)}
