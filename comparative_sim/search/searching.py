"""Gathers an index's words, marks and answers for the learner, and keeps what stays the same."""

import functools
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from ml_collections import ConfigDict

from comparative_sim import names
from comparative_sim.errors import InputError, NothingToGoOn
from comparative_sim.features import texts
from comparative_sim.features.columns import BOXES, Described
from comparative_sim.index import kinds
from comparative_sim.index.answers import EMPTY, Known
from comparative_sim.index.categories import Query
from comparative_sim.index.collection import Collection
from comparative_sim.index.marks import RIGHT, SIMILAR, Mark
from comparative_sim.index.portable import Home
from comparative_sim.index.snapshot import Snapshot
from comparative_sim.search import evidence, space, views, words
from comparative_sim.search import examples as outside
from comparative_sim.search.boxes import Boxes
from comparative_sim.search.evidence import Shown
from comparative_sim.search.gains import Gains
from comparative_sim.search.levels import VIEWS, Level
from comparative_sim.search.prior import Hypotheses, Prior
from comparative_sim.search.scores import Scores
from comparative_sim.search.scoring import Scorer, Search
from comparative_sim.search.views import Views

_KEPT = 3  # Priors, and trained categories: the checklist's, and those of the latest searches.

T = TypeVar("T")


class _Levels(NamedTuple):
  key: object
  views: Views | None
  boxes: Boxes | None
  gains: Gains | None
  priors: list[tuple[object, tuple[Prior, Hypotheses]]]


class Searcher:
  """Learns categories from an index as it is now. Threads may share it."""

  def __init__(self, index: Collection):
    self._index, self._lock = index, threading.RLock()
    self._snapshot: Snapshot | None = None
    self._levels: dict[Home | None, _Levels] = {}
    self._described: dict[object, Described] = {}
    self._trained: list[tuple[object, list[Search]]] = []

  def learn(
    self, queries: Sequence[Query], examples: Any, config: ConfigDict, alone: bool = False
  ) -> list[Search]:
    """Returns the queries that have anything to go on. `config` is `config.search`.

    With `alone`, each is learned as if it had been asked by itself.
    """
    given = outside.read(self._index.networks, examples, queries, config)
    found: list[Search] = []
    for group in [[query] for query in queries] if alone else [queries] * bool(queries):
      named = {names.fold(n) for q in group for n in (q.category, *q.like, *q.unlike)}
      searches = self._searches(group, [each for each in given if each.category in named], config)
      found += filter(_has_lead, searches)
    if queries and not found:
      raise self.refusal(queries[0])
    return found

  def scores(self, queries: Sequence[Query], config: ConfigDict) -> Scores:
    """Scores the queries and all stored categories and, on a trap, people and vehicles."""
    listed = [q for q in self._listed(queries) if names.fold(q.category) != EMPTY]
    if not listed:
      raise InputError(f"There is no category but {EMPTY!r}. Give a checklist (--similar).")
    searches = self._searches(listed, [], config)
    return Scores(searches[0].snapshot, searches)

  def prepare(self, config: ConfigDict) -> None:
    """Stores what makes a large index quick to search."""
    if len(snapshot := self._index.snapshot()) and not snapshot.unfinished:
      levels = self._current(snapshot, None, config)
      if levels.views and len(levels.views) > views.MOST_HELD:
        _ = levels.views.table
      if levels.boxes and levels.boxes.is_large:
        levels.boxes.first_pass().store()

  def refusal(self, query: Query) -> NothingToGoOn:
    cure = (
      "Use its name, say what it is like, describe it, or give an example."
      if self._index.reads_text
      else "This index's networks read no words, so give examples of it or of its likes."
    )
    return NothingToGoOn(f"There is nothing to go on for {query.category!r}. {cure}")

  def _listed(self, queries: Sequence[Query]) -> list[Query]:
    """Returns all that a photograph may hold."""
    found = {names.fold(query.category): query for query in (*self._index.queries(), *queries)}
    if self._index.snapshot().is_trap:
      lacking = {kinds.PERSON, kinds.VEHICLE} - {kinds.of(name) for name in found}
      found |= {name: Query(name) for name in sorted(lacking)}
    return list(found.values())

  def _searches(
    self, queries: Sequence[Query], examples: Sequence[Shown], config: ConfigDict
  ) -> list[Search]:
    index = self._index
    state = index.snapshot(), index.marks(), index.known()
    make = functools.partial(self._posed, *state, queries, examples, config)
    if examples:
      return make()
    key = list(queries), config.items(), index.queries(), index.model.lessons, state
    return self._remembered(self._trained, key, make)

  def _posed(
    self,
    snapshot: Snapshot,
    marks: Sequence[Mark],
    known: Mapping[int, Known],
    queries: Sequence[Query],
    examples: Sequence[Shown],
    config: ConfigDict,
  ) -> list[Search]:
    index, model = self._index, self._index.model
    rivals = [query.category for query in self._listed(queries) if query.use_name]
    spellings = {names.fold(query.category): query.category for query in index.queries()}
    by_name: dict[str, list[Mark]] = {}
    for mark in marks:
      by_name.setdefault(names.fold(mark.category), []).append(mark)
    answered = {each.digest for each in known.values()}
    carried = [
      Shown(name, *each)
      for name in model.marks
      for each in model.carried(name, by_name.get(name, ()))
      if BOXES in each.described or each.digest not in answered
    ]
    shown = [*carried, *examples, *self._marked(snapshot, marks)]
    boxed = {(mark.category, mark.photograph, mark.verdict == RIGHT) for mark in marks}

    @functools.cache
    def scorer(home: Home | None) -> Scorer:
      levels = self._current(snapshot, home, config)
      asked = [q for q in dict.fromkeys(queries) if model.home_of(q.category) is home]
      asked = [query for query in asked if names.fold(query.category) != EMPTY]
      others = [*rivals, *(model.rivals if home else ())]
      others = sorted(
        {names.fold(name): name for name in others if names.fold(name) != EMPTY}.values()
      )
      weighed = functools.cache(lambda: self._weighed(levels, asked, others, config))
      told = evidence.of_photographs(known, boxed, levels.views) if levels.views else ()
      sources = levels.views, levels.boxes, levels.gains
      return Scorer(asked, [*shown, *told], *sources, weighed, config)

    found = []
    for query in queries:
      key, own = names.fold(query.category), scorer(model.home_of(query.category))
      number = len(own.asked) if key == EMPTY else own.asked.index(query)
      name = spellings.get(key, query.category)
      found.append(Search(snapshot, query, name, by_name.get(key, []), known, own, number))
    return found

  def _marked(self, snapshot: Snapshot, marks: Sequence[Mark]) -> Iterator[Shown]:
    with self._lock:
      self._follow(snapshot)
      kept = self._described
    new = [mark for mark in marks if not kept.get((mark.digest, mark.box))]
    for mark, described in zip(new, self._index.described(new) if new else (), strict=True):
      kept[mark.digest, mark.box] = described
    for mark in marks:
      if described := kept[mark.digest, mark.box]:
        yield Shown(names.fold(mark.category), mark.verdict, mark.digest or "", described)

  def _weighed(
    self, levels: _Levels, asked: Sequence[Query], others: Sequence[str], config: ConfigDict
  ) -> tuple[Prior, Hypotheses]:
    own = levels.views
    assert own

    def weigh() -> tuple[Prior, Hypotheses]:
      said = words.of_views(asked, others, own.sample, own.level.snapshot.networks)
      prior = Prior(said, own.reference, own.sample.background, config)
      return prior, prior.of(own.table)

    return self._remembered(levels.priors, (asked, others, config.items()), weigh)

  def _remembered(self, kept: list[tuple[object, T]], key: object, make: Callable[[], T]) -> T:
    """Returns what is `kept` under the key, or else makes it. The latest used comes last."""
    with self._lock:
      found = [pair for pair in kept if pair[0] == key]
    pair = found[0] if found else (key, make())
    with self._lock:
      kept[:] = [*(each for each in kept if each is not pair), pair][-_KEPT:]
    return pair[1]

  def _follow(self, snapshot: Snapshot) -> None:
    """Another process may be adding to the index."""
    if snapshot is not self._snapshot:
      self._index.check_model(snapshot.networks)
      self._snapshot, self._levels, self._described = snapshot, {}, {}
      self._trained.clear()

  def _current(self, snapshot: Snapshot, home: Home | None, config: ConfigDict) -> _Levels:
    key, folder = [config[each] for each in space.KEYS], self._index.cache_folder
    with self._lock:
      self._follow(snapshot)
      if not (found := self._levels.get(home)) or found.key != key:
        of_views, of_boxes = (Level(name, snapshot, home) for name in (VIEWS, BOXES))
        seen = Views(of_views, config, folder) if len(of_views) else None
        boxes = Boxes(of_boxes, config, folder) if len(of_boxes) else None
        gains = Gains(of_views, boxes) if seen and boxes else None
        self._levels[home] = found = _Levels(key, seen, boxes, gains, [])
    if not (found.views or found.boxes):
      cure = " ".join(snapshot.notes()) or "Run `index`, or wait for it."
      raise InputError(f"The index {self._index.path} holds no photograph to search yet. {cure}")
    return found


def _has_lead(search: Search) -> bool:
  """Tells whether anything says what to look for, and not only what to avoid."""
  query, scorer = search.query, search.scorer
  if names.fold(query.category) == EMPTY:
    return bool(scorer.views)
  has_words = query.use_name or texts.has_words(query.description) or query.like
  if has_words and any(column.reads_text for level in scorer.levels for column in level.columns):
    return True
  wanted = {(names.fold(name), RIGHT) for name in (query.category, *query.like)}
  wanted.add((names.fold(query.category), SIMILAR))
  return any(each[:2] in wanted for each in scorer.shown)
