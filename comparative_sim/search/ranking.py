"""From a learned category to its hits, each with the reasons for it."""

import collections
import dataclasses
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from comparative_sim.features.columns import BOXES
from comparative_sim.index.categories import Query
from comparative_sim.index.marks import RIGHT, Mark
from comparative_sim.index.photographs import Photograph
from comparative_sim.index.snapshot import Snapshot
from comparative_sim.photos.regions import Box
from comparative_sim.search import hits, learner, prior, retrieval, scoring, selection, spreading
from comparative_sim.search import words as texts
from comparative_sim.search.hits import Hit, Ranking
from comparative_sim.search.levels import VIEWS, Level
from comparative_sim.search.retrieval import Found
from comparative_sim.search.scoring import Category
from comparative_sim.search.selection import Chosen, Scored
from comparative_sim.search.training import Evidence

_LOOKED_UP = 32  # Photographs at a time.
_LIKELY = 0.6  # Of the best box's lead over a photograph's median, from which another is likely.
_ORDINARY = 192  # Random rows, against which a hit's reasons are measured.
_ROUNDING = 1e-3  # A smaller gain is no reason.


class Search(NamedTuple):
  """A category as it was learned from one snapshot."""

  snapshot: Snapshot
  query: Query
  marks: Sequence[Mark]
  evidence: Evidence
  category: Category


class _Details(NamedTuple):
  photograph: Photograph
  position: int
  views: np.ndarray  # [W] as in `Scores`
  clarity: np.ndarray  # [W]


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
    keep_confirmed: also look in the photographs that have a right mark.
    by_event: give one hit for a burst, with the best of each other frame as its `frames`.
    exact: skip a large index's first pass.
  """
  snapshot, marked, gone = search.snapshot, _marked(search), list[str]()
  right = [mark.photograph or 0 for mark in search.marks if mark.verdict == RIGHT and mark.path]
  is_confirmed = np.isin(snapshot.numbers, [] if keep_confirmed else right)
  allowed = allowed & ~is_confirmed
  # A photograph without boxes has only one thing to judge.
  allowed &= (search.category.levels[BOXES].counts > 0) | ~np.isin(snapshot.numbers, list(marked))
  offered = _offered(search, ordered(search, allowed, exact), gone)
  if by_event:
    chosen = _one_an_event(offered, top, suppression(snapshot), marked)
    found = _with_frames(search, chosen, allowed)
  else:
    found = explained(search, selection.best(offered, top, suppression(snapshot), marked).chosen)
  notes = selection.notes(sum(map(len, marked.values())), int(is_confirmed.sum()), 0)
  if gone:
    notes.append(f"Left out: files that are gone or changed since indexing, such as {gone[0]}.")
  query = search.query
  return Ranking(query.category, query.like, found, [*advice(search), *notes, *snapshot.notes()])


def ordered(search: Search, allowed: np.ndarray, exact: bool = False) -> Iterator[Found]:
  """Yields the `allowed` [P] photographs in the order in which they are shown."""
  strength = spreading.strength(search.category, search.evidence)
  marked = int(np.isin(search.snapshot.numbers[allowed], list(_marked(search))).sum())
  for number, found in enumerate(retrieval.batches(search.category, allowed, exact, marked)):
    yield _spread(search, found, strength) if strength and not number else found


def best_of_each(search: Search, positions: np.ndarray) -> list[Hit]:
  """Returns the best unmarked box of each of these photographs that has one, best first."""
  if not len(positions):
    return []
  offered = _offered(search, [retrieval.scored(search.category, positions)], [])
  kind, marked = suppression(search.snapshot), _marked(search)
  return explained(
    search, [c for o in offered for c in selection.best([o], 1, kind, marked).chosen]
  )


def others(search: Search, position: int) -> list[Hit]:
  """Returns a photograph's unmarked boxes that are nearly as like the category as its best."""
  category, positions = search.category, np.array([position])
  if not category.levels[BOXES].counts[position]:
    return []
  own = scoring.of_rows(category, BOXES, category.levels[BOXES].numbers(positions))
  least = np.median(own) + _LIKELY * (own.max() - np.median(own))
  offered = _offered(search, [retrieval.scored(category, positions)], [])
  likely = (each._replace(scores=np.where(own >= least, each.scores, -np.inf)) for each in offered)
  kind = suppression(search.snapshot)
  chosen = selection.best(likely, selection.HITS_PER_PHOTO, kind, _marked(search)).chosen
  return explained(search, chosen)


def suppression(snapshot: Snapshot) -> selection.Suppression:
  return selection.WINDOWS if snapshot.networks.proposer == "windows" else selection.DETECTIONS


def advice(search: Search) -> list[str]:
  """Says what is wrong with the words, and what helps."""
  query, found = search.query, []
  if search.snapshot.networks.reads_text and (word := texts.negation(query)):
    found.append(
      f"The model ignores words such as {word!r}, and looks for what follows them. Give what it "
      "should not be as an unlike (--unlike)."
    )
  if (
    query.use_name and not search.evidence[learner.OWN] and spreading.means_little(search.category)
  ):
    cure = "One example helps most." if query.like else "A like (--like) or one example helps."
    found.append(
      f"The name {query.category!r} seems to mean little to the model, or the thing is not in "
      f"these photographs. {cure}"
    )
  return found


def explained(search: Search, chosen: Sequence[Chosen]) -> list[Hit]:
  """Returns the hits, each with the sources that raised it most above an ordinary row."""
  category = search.category
  parts: list[dict[str, float]] = [collections.defaultdict(float) for _ in chosen]
  for name in category.scorers:
    rows = np.array([_row(category.levels[name], each) for each in chosen], int)
    listed = np.flatnonzero(rows >= 0)
    for place, gains in zip(listed.tolist(), _raised(search, name, rows[listed]), strict=True):
      weight = 1.0
      if name == VIEWS and gains:
        clarity = chosen[place].scored.details.clarity[chosen[place].number]
        weight = category.config.view_weight + clarity / sum(gains.values())
      for phrase, gain in gains.items():
        parts[place][phrase] += weight * gain
  return [_hit(each, hits.reasons(own)) for each, own in zip(chosen, parts, strict=True)]


def _row(level: Level, chosen: Chosen) -> int:
  """Returns the number of the row that counted for a hit at one level, or -1."""
  details: _Details = chosen.scored.details
  if level.name == VIEWS:
    return int(details.views[chosen.number])
  return level.starts[details.position] + chosen.number if level.counts[details.position] else -1


def _raised(search: Search, name: str, numbers: np.ndarray) -> Iterator[dict[str, float]]:
  """Yields what each source gave each of some rows, beyond what it gives the collection's."""
  query, scorer = search.query, search.category.scorers[name]
  level, count = search.category.levels[name], len(numbers)
  rows = level.rows(np.append(numbers, level.sample[:_ORDINARY]))
  found = scoring.sources(scorer, rows)
  gains = scoring.Sources(*(part[:count] - part[count:].mean() for part in found))
  by_name = np.asarray(prior.sigmoid(found.name - found.likes))
  named = [hits.ITS_NAME] * query.use_name + ["your description"] * bool(query.description)
  shown = "what you marked as similar"
  if search.evidence[learner.LIKE]:
    shown = hits.likeness_to(query.like)
  elif not search.evidence[learner.SIMILAR]:
    shown = "being a distinct object"
  for n, scores in enumerate(rows.meaning[:count] @ scorer.words.like.T):
    likeness = hits.likeness_to([query.like[scores.argmax()]]) if len(scores) else shown
    parts = collections.Counter({text: gains.prior[n] * by_name[n] / len(named) for text in named})
    parts.update({likeness: gains.prior[n] * (1 - by_name[n])})
    parts.update({likeness if search.evidence[learner.LIKE] else shown: gains.similar[n]})
    parts["looking like other good hits"] = gains.expansion[n]
    parts[hits.YOUR_EXAMPLES] = gains.own[n]
    if search.evidence[learner.WRONG]:
      parts["differing from the wrong hits"] = gains.rest[n]
    yield {phrase: float(gain) for phrase, gain in parts.items() if gain > _ROUNDING}


def _hit(chosen: Chosen, reasons: tuple[str, ...]) -> Hit:
  photograph: Photograph = chosen.scored.details.photograph
  return Hit(
    photograph.photo,
    chosen.box,
    chosen.score,
    photograph.digest,
    reasons,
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


def _spread(search: Search, found: Found, strength: float) -> Found:
  """A photograph that has been judged stays in its place, so that it uses up no first look."""
  is_new = ~np.isin(search.snapshot.numbers[found.positions], list(_marked(search)))
  if is_new.any():
    moved = spreading.spread(search.category, found.take(is_new), strength)
    found.positions[is_new] = moved.positions
    for field, values in zip(found.scores, moved.scores, strict=True):
      field[is_new] = values
  return found


def _offered(search: Search, batches: Iterable[Found], gone: list[str]) -> Iterator[Scored]:
  """Yields the photographs whose files are there, and adds the others' names to `gone`."""
  for batch in batches:
    for start in range(0, len(batch.positions), _LOOKED_UP):
      found = batch.take(slice(start, start + _LOOKED_UP))
      photographs = search.snapshot.photographs(found.positions)
      for photograph, position, *row in zip(
        photographs, found.positions, *found.scores, strict=True
      ):
        if search.snapshot.is_gone(photograph):
          gone.append(photograph.photo.id)
          continue
        boxes, scores, views, clarity = (field[np.isfinite(row[1])] for field in row)
        photo, details = photograph.photo, _Details(photograph, position, views, clarity)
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
  is_frame &= retrieval.searchable(search.category)
  is_frame[[each.scored.details.position for each in chosen]] = False
  frames = best_of_each(search, np.flatnonzero(is_frame))
  frames.sort(key=lambda frame: (frame.time, frame.photo.id))
  return [
    dataclasses.replace(hit, frames=tuple(f for f in frames if f.event == hit.event))
    for hit in found
  ]
