"""Requests for visits to answer about, and for how far the naming has come."""

import numpy as np

from comparative_sim import names
from comparative_sim.label.decisions import EMPTY, UNKNOWN
from comparative_sim.review import categories, replies, requests
from comparative_sim.review.replies import Data
from comparative_sim.review.requests import Request

MAX_VISITS = 96
_NAMED_A_PAGE = 48


def questions(request: Request) -> object:
  given = request.json()
  count, skip = _count(given), requests.texts(given, "skip")
  found = request.index.questions(count, requests.where(given), skip=skip, config=request.config)
  return {"visits": replies.of_questions(found, request.index.known())}


def sheet(request: Request) -> object:
  """With no category, it takes the one that the most visits are guessed to hold."""
  given, index, config = request.json(), request.index, request.config
  where, skip = requests.where(given), requests.texts(given, "skip")
  if given.get("category") is not None:
    category = requests.name(given)
  else:
    species = [each for each in index.progress(where, config=config).species if each.guessed]
    if not species:
      return {"category": None, "visits": []}
    category = max(species, key=lambda each: (each.category != UNKNOWN, each.guessed)).category
  found = index.sheet(category, _count(given), where, skip=skip, config=config)
  return {"category": category, "visits": replies.of_questions(found, index.known())}


def spot_check(request: Request) -> object:
  found = request.index.spot_check(requests.where(request.json()), config=request.config)
  return {"visits": replies.of_questions(found, request.index.known())}


def check(request: Request) -> object:
  """Returns the photographs of one category's check that wait for a yes or a no."""
  given, index = request.json(), request.index
  # A check is stored, and must not bring a deleted category back.
  category = categories.stored(request, requests.name(given)).category
  drawn = index.check(category, where=requests.where(given), config=request.config)
  unanswered = replies.of_answer([], 1)
  return {"visits": [replies.of_visit([hit], ()) | unanswered for hit in drawn]}


def named(request: Request) -> object:
  """Returns answered visits, the latest first, and `next`, the `after` of the following page."""
  given, index = request.json(), request.index
  where, known, snapshot = requests.where(given), index.known(), index.snapshot()
  category = given.get("category") and names.fold(requests.name(given))
  answered = {
    number: each
    for number, each in known.items()
    if each.is_complete and (not category or category in map(names.fold, each.holds or [EMPTY]))
  }
  positions = snapshot.positions(answered)
  is_kept = np.append(snapshot.selected(where)[0] if where else np.ones(len(snapshot), bool), False)
  latest: dict[int, str] = {}  # By event, the date and digest of its last answer.
  for each, position in zip(answered.values(), positions.tolist(), strict=True):
    if is_kept[position]:
      event = snapshot.events[position]
      latest[event] = max(latest.get(event, ""), f"{each.changed:015} {each.digest}")
  after = requests.field(given, "after", str) if given.get("after") else "~"
  page = sorted((key for key in latest.values() if key < after), reverse=True)[:_NAMED_A_PAGE]
  found = index.visits([key.split()[1] for key in page], where, config=request.config)
  following = page[-1] if len(page) == _NAMED_A_PAGE else None
  return {"visits": replies.of_questions(found, known), "next": following}


def known(request: Request) -> object:
  """Returns what has been said of one visit, or of one category in it."""
  given = request.json()
  digests = set(requests.texts(given, "digests"))
  said = [each for each in request.index.known().values() if each.digest in digests]
  about = None if given.get("about") is None else requests.name(given, "about")
  return replies.of_answer(said, len(digests), about)


def progress(request: Request) -> object:
  found = request.index.progress(requests.where(request.json()), config=request.config)
  return {
    "visits": found.visits,
    "named": found.named,
    "accuracy": found.accuracy._asdict() | {"sentence": found.accuracy.sentence},
    "species": [
      {"category": each.category, "guessed": each.guessed} | replies.of_count(each.count)
      for each in found.species
    ],
    "notes": [*found.notes],
  }


def _count(given: Data) -> int:
  return min(requests.number(given, "count", 1), MAX_VISITS)
