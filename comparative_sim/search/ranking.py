"""From a learned category to its hits, each with the reasons for it."""

import collections
import dataclasses
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from comparative_sim.index.photographs import Photograph
from comparative_sim.index.snapshot import Snapshot
from comparative_sim.photos.regions import Box
from comparative_sim.search import hits, reasons, retrieval, selection, words
from comparative_sim.search.hits import Hit, Ranking
from comparative_sim.search.retrieval import Found
from comparative_sim.search.scoring import Search
from comparative_sim.search.selection import Chosen, Scored

_LOOKED_UP = 32  # Photographs at a time.
_LIKELY = 0.6  # Of the best box's lead over a photograph's median, from which another is likely.


class _Details(NamedTuple):
  photograph: Photograph
  position: int
  rows: np.ndarray  # [W] as in `Found`
  numbers: np.ndarray  # [W]


def ranking(
  search: Search,
  top: int,
  allowed: np.ndarray,
  *,
  keep_confirmed: bool = False,
  by_event: bool = False,
  exact: bool = False,
) -> Ranking:
  """Returns the `top` hits among the `allowed` [P] photographs.

  Args:
    search: the category.
    top: how many hits.
    allowed: a mask over the snapshot.
    keep_confirmed: also look in the photographs that are known to hold the category.
    by_event: give one hit for a burst, with the best of each other frame as its `frames`.
    exact: score every box of a large index.
  """
  snapshot, marked, gone = search.snapshot, _marked(search), list[str]()
  said = {number: each.says(search.name) for number, each in search.known.items()}
  holding = [number for number, holds in said.items() if holds and not keep_confirmed]
  is_confirmed = np.isin(snapshot.numbers, holding)
  is_denied = np.isin(snapshot.numbers, [number for number in said if said[number] is False])
  allowed = allowed & ~is_confirmed & ~is_denied
  offered = _offered(search, _ordered(search, allowed, exact), gone)
  if by_event:
    chosen = _one_an_event(offered, top, suppression(snapshot), marked)
    found = _with_frames(search, chosen, allowed)
  else:
    found = explained(search, selection.best(offered, top, suppression(snapshot), marked).chosen)
  notes = selection.notes(sum(map(len, marked.values())), int(is_confirmed.sum()), 0)
  if gone:
    notes.append(f"Left out: files that are gone or changed since indexing, such as {gone[0]}.")
  query = search.query
  return Ranking(query.category, query.like, found, [*_advice(search), *notes, *snapshot.notes()])


def best_of_each(search: Search, positions: np.ndarray) -> list[Hit]:
  """Returns the best unmarked box of each of these photographs that has one, best first."""
  if not len(positions):
    return []
  offered = _offered(search, [retrieval.scored(search, positions)], [])
  kind, marked = suppression(search.snapshot), _marked(search)
  return explained(
    search, [c for o in offered for c in selection.best([o], 1, kind, marked).chosen]
  )


def others(search: Search, position: int) -> list[Hit]:
  """Returns a photograph's unmarked boxes that are nearly as like the category as its best."""
  found = retrieval.scored(search, np.array([position]))
  own, is_box = search.of_boxes(found.numbers[0]), found.numbers[0] >= 0
  if is_box.any():
    is_likely = own >= (1 - _LIKELY) * np.median(own[is_box]) + _LIKELY * own[is_box].max()
  else:  # The other things that move in a fixed camera's frame.
    is_likely = (found.scores[0] > 0) & (found.boxes[0, :, 2] > 0)
  likely = _offered(search, [found._replace(scores=np.where(is_likely, found.scores, -np.inf))], [])
  kind = suppression(search.snapshot)
  chosen = selection.best(likely, selection.HITS_PER_PHOTO, kind, _marked(search)).chosen
  return explained(search, chosen)


def suppression(snapshot: Snapshot) -> selection.Suppression:
  return selection.WINDOWS if snapshot.networks.proposer == "windows" else selection.DETECTIONS


def _advice(search: Search) -> list[str]:
  """Says what is wrong with the words, and what helps."""
  query, found = search.query, []
  if search.snapshot.networks.reads_text and (word := words.negation(query)):
    found.append(
      f"The model ignores words such as {word!r}, and looks for what follows them. Give what it "
      "should not be as an unlike (--unlike)."
    )
  if search.means_little:
    cure = "One example helps most." if query.like else "A like (--like) or one example helps."
    found.append(
      f"The name {query.category!r} seems to mean little to the model, or the thing is not in "
      f"these photographs. {cure}"
    )
  return found


def explained(search: Search, chosen: Sequence[Chosen]) -> list[Hit]:
  """Returns the hits, each with what raised it most."""
  rows, numbers = (
    np.array([getattr(each.scored.details, field)[each.number] for each in chosen], int)
    for field in ("rows", "numbers")
  )
  return list(map(_hit, chosen, map(hits.reasons, reasons.of_hits(search, rows, numbers))))


def _hit(chosen: Chosen, why: tuple[str, ...]) -> Hit:
  photograph: Photograph = chosen.scored.details.photograph
  return Hit(
    photograph.photo,
    chosen.box,
    chosen.score,
    photograph.digest,
    why,
    time=photograph.time,
    camera=photograph.camera or None,
    event=photograph.event,
  )


def _marked(search: Search) -> Mapping[int, list[Box]]:
  found = collections.defaultdict(list)
  for mark in search.marks:
    if mark.photograph and mark.path:
      found[mark.photograph].append(mark.box)
  return dict(found)


def _ordered(search: Search, allowed: np.ndarray, exact: bool) -> Iterator[Found]:
  """While every mark is a miss, the first hits try several kinds of thing that are new."""
  batches = retrieval.batches(search, allowed, exact)
  scorer = search.scorer
  if search.marks and scorer.views and not scorer.of_views.is_own[search.number].any():
    for found in itertools.islice(batches, 1):
      is_new = ~np.isin(search.snapshot.numbers[found.positions], list(_marked(search)))
      yield retrieval.spread(search, found.take(is_new)).joined(found.take(~is_new))
  yield from batches


def _offered(search: Search, batches: Iterable[Found], gone: list[str]) -> Iterator[Scored]:
  """Yields the photographs whose files are there, and adds the others' names to `gone`."""
  for batch in batches:
    for start in range(0, len(batch.positions), _LOOKED_UP):
      found = batch.take(slice(start, start + _LOOKED_UP))
      photographs = search.snapshot.photographs(found.positions)
      for photograph, position, *line in zip(photographs, *found, strict=True):
        boxes, scores, rows, numbers = (field[np.isfinite(line[1])] for field in line)
        if search.snapshot.is_gone(photograph):
          gone.append(photograph.photo.id)
        elif len(scores):
          photo, details = photograph.photo, _Details(photograph, position, rows, numbers)
          boxes = np.where(boxes[:, 2:3] > 0, boxes, (0, 0, photo.width, photo.height))
          yield Scored(photo, photograph.number, boxes, scores, details)


def _one_an_event(
  offered: Iterable[Scored], top: int, kind: selection.Suppression, marked: Mapping[int, list[Box]]
) -> list[Chosen]:
  """Returns the best unmarked box of each of the `top` events."""
  best: dict[int, Chosen] = {}
  for each in offered:
    if sum(found.score >= each.scores.max() for found in best.values()) >= top:
      break
    event = each.details.photograph.event
    for found in selection.best([each], 1, kind, marked).chosen:
      best[event] = max(best.get(event, found), found, key=lambda chosen: chosen.score)
  return sorted(best.values(), key=lambda chosen: -chosen.score)[:top]


def _with_frames(search: Search, chosen: Sequence[Chosen], allowed: np.ndarray) -> list[Hit]:
  """Returns the hits, each with the best of every other frame of its event."""
  found = explained(search, chosen)
  is_frame = allowed & np.isin(search.snapshot.events, [hit.event or 0 for hit in found])
  is_frame &= search.searchable
  is_frame[[each.scored.details.position for each in chosen]] = False
  frames = best_of_each(search, np.flatnonzero(is_frame))
  frames.sort(key=lambda frame: (str(frame.time), frame.photo.id, frame.photo.frame or 0))
  return [
    dataclasses.replace(hit, frames=tuple(f for f in frames if f.event == hit.event))
    for hit in found
  ]
