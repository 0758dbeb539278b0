"""Photographs, hits, visits, marks and queries as the page's scripts know them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from comparative_sim.index import catalogue
from comparative_sim.index.answers import Known
from comparative_sim.index.categories import Query
from comparative_sim.index.marks import Mark
from comparative_sim.photos.regions import Photo
from comparative_sim.search.hits import Hit

if TYPE_CHECKING:
  from comparative_sim.label.counting import Count
  from comparative_sim.label.questions import Question

Data = dict[str, object]

_MOST_FRAMES = 8  # Of a visit that are shown. An answer goes to all of them.


def of_photo(digest: str | None, photo: Photo) -> Data:
  return {
    "digest": digest,
    "photo": {
      "name": photo.title,
      "width": photo.width,
      "height": photo.height,
      "isClip": photo.frame is not None,
    },
  }


def of_hit(hit: Hit) -> Data:
  return of_photo(hit.digest, hit.photo) | {
    "box": [*map(int, hit.box)],
    "why": hit.reasons,
    "time": hit.time.isoformat() if hit.time else "",
    "camera": hit.camera,
    "frames": [*map(of_hit, hit.frames)],
  }


def of_questions(questions: Iterable[Question], known: Mapping[int, Known]) -> list[Data]:
  questions = list(questions)
  wanted = {digest for question in questions for digest in question.digests}
  by_digest = {each.digest: each for each in known.values() if each.digest in wanted}
  return [
    of_visit(question.frames, question.guesses)
    | of_answer([*filter(None, map(by_digest.get, question.digests))], len(question.digests))
    for question in questions
  ]


def of_visit(frames: Sequence[Hit], guesses: Sequence[tuple[str, float]]) -> Data:
  """The best frame comes first. It is shown with others from all through the visit."""
  best, *others = frames

  def order(hit: Hit) -> tuple[object, ...]:
    return str(hit.time), hit.photo.id, hit.photo.frame or 0

  others.sort(key=order)
  places = np.linspace(0, len(others) - 1, min(len(others), _MOST_FRAMES - 1)).round()
  shown = sorted([best, *(others[int(place)] for place in places)], key=order)
  digests = [frame.digest for frame in frames]
  return of_hit(best) | {"frames": [*map(of_hit, shown)], "digests": digests, "guesses": guesses}


def of_answer(said: Sequence[Known], frames: int, about: str | None = None) -> Data:
  """Returns the names that some of a visit's frames were said to hold, or None if it is open."""
  if about:
    verdicts = [each.says(about) for each in said]
    held, closed = {about} if any(verdicts) else set(), verdicts.count(False)
  else:
    complete = [each.holds for each in said if each.is_complete]
    held, closed = set().union(*complete), len(complete)
  return {
    "names": sorted(held) if held or closed == frames else None,
    "seen": max([catalogue.now(), *(each.changed for each in said)]),
  }


def of_count(count: Count) -> Data:
  def tally(*values: float | None) -> Data:
    rounded = (None if value is None else round(value) for value in values)
    return dict(zip(("found", "estimate", "low", "high"), rounded, strict=True))

  return {
    "photographs": tally(count.confirmed, count.estimate, count.low, count.high),
    "events": tally(
      count.confirmed_events, count.estimate_events, count.low_events, count.high_events
    ),
    "sentence": count.sentence,
    "advice": count.advice,
    "isProbablyAbsent": bool(count.is_probably_absent),
  }


def of_mark(mark: Mark) -> Data:
  data: Data = {"digest": mark.digest, "photo": None}
  if mark.path and mark.size:
    data = of_photo(mark.digest, Photo(mark.image, mark.path, *mark.size, frame=mark.frame))
  return data | {
    "id": mark.id,
    "category": mark.category,
    "box": [*map(int, mark.box)],
    "verdict": mark.verdict,
    "isExample": not mark.image,
  }


def of_query(query: Query) -> Data:
  return {
    "category": query.category,
    "like": query.like,
    "unlike": query.unlike,
    "description": query.description,
    "useName": query.use_name,
  }
