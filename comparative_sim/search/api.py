"""Searching from Python. The command line and the review page do nothing that is not here."""

import dataclasses
import functools
import numbers
import os
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from etils import epy
from ml_collections import ConfigDict

from comparative_sim import configuration, names
from comparative_sim.errors import InputError
from comparative_sim.features import texts
from comparative_sim.features.columns import BOXES
from comparative_sim.index.categories import Query
from comparative_sim.index.collection import Collection
from comparative_sim.index.filters import Filter
from comparative_sim.index.snapshot import Snapshot
from comparative_sim.search import space
from comparative_sim.search.hits import Hit, Ranking
from comparative_sim.search.levels import VIEWS, Level

with epy.lazy_imports():  # Marking and exporting need neither JAX nor the readers.
  from comparative_sim.data import reading
  from comparative_sim.search import evidence, exports, learner, ranking, scoring, training, words
  from comparative_sim.search import truth as truths
  from comparative_sim.search.labelling import checking, counting, judging


class NothingToGoOn(InputError):
  """Nothing says what to look for."""


class Index(Collection):
  """Described photographs that can be searched, with the marks made on them.

  Threads and processes may share it.
  """

  def __init__(self, path: str | os.PathLike, *, detector: Any = None, encoder: Any = None):
    super().__init__(path, detector=detector, encoder=encoder)
    self._levels_lock = threading.Lock()
    self._levels: tuple[Snapshot | None, object, dict[str, Level]] = None, None, {}

  def search(
    self,
    category: str,
    *,
    like: str | Iterable[str] | None = None,
    unlike: str | Iterable[str] | None = None,
    description: str | None = None,
    use_name: bool | None = None,
    examples: Any = None,
    top: int = 50,
    keep_confirmed: bool = False,
    config: configuration.Source = None,
    where: Filter | None = None,
    by_event: bool = False,
    skip: Iterable[str] = (),
  ) -> Ranking:
    """Returns the best hits, using the category's marks. What is not given is as `ask` stored it.

    Args:
      category: what to find, in any words.
      like: what it resembles, as a list or as "a; b".
      unlike: what it should not be taken for.
      description: a few words on how it looks.
      use_name: False if the name means nothing to the model, such as a part number.
      examples: crops, as PIL images or paths; or the path of a folder of crops or annotated data.
      top: how many hits.
      keep_confirmed: also look for further hits in photographs that have a right mark.
      config: as for `get_config`, such as {"search.view_weight": 0.5}.
      where: only photographs of some folder, period or camera.
      by_event: give one hit for a burst, with the best of each other frame as its `frames`.
      skip: the digests of photographs to leave out.
    """
    query = self.worded(
      category, like=like, unlike=unlike, description=description, use_name=use_name
    )
    (found,) = self.search_all(
      [query],
      examples=examples,
      top=top,
      keep_confirmed=keep_confirmed,
      config=config,
      where=where,
      by_event=by_event,
      skip=skip,
    )
    return found

  def search_all(
    self,
    queries: Sequence[Query],
    *,
    examples: Any = None,
    top: int = 50,
    keep_confirmed: bool = False,
    config: configuration.Source = None,
    where: Filter | None = None,
    by_event: bool = False,
    skip: Iterable[str] = (),
  ) -> list[Ranking]:
    """As `search`, for a table of categories. They are trained together, and are rivals.

    Of several categories, one with nothing to go on gets no hits, and a note that says so.
    """
    searches = self.learn(queries, examples=examples, config=config)
    how = {"keep_confirmed": keep_confirmed, "by_event": by_event}
    return self.rankings(queries, searches, top=top, where=where, skip=skip, **how)

  def rankings(
    self,
    queries: Sequence[Query],
    searches: Iterable["ranking.Search"],
    *,
    top: int,
    where: Filter | None = None,
    skip: Iterable[str] = (),
    **how: bool,
  ) -> list[Ranking]:
    """Returns the hits of what `learn` made of the `queries`. `how` is for `ranking.ranking`."""
    if not isinstance(top, numbers.Integral) or top < 1:
      raise InputError(f"`top` must be a whole number of at least 1; got {top!r}.")
    digests = [skip] if isinstance(skip, str) else skip
    skipped = [each.number for each in map(self.photograph, digests) if each]
    found = {}
    for search in searches:
      allowed, undated = search.snapshot.selected(where or Filter())
      allowed &= ~np.isin(search.snapshot.numbers, skipped)
      hits = ranking.ranking(search, top, allowed, **how)
      undecided = f"Left out by the dates: {names.counted(undated, 'photograph')} with no time."
      notes = [*hits.notes, *[undecided] * bool(undated)]
      found[search.query] = dataclasses.replace(hits, notes=notes)
    return [
      found.get(query) or Ranking(query.category, query.like, [], [str(self._refusal(query))])
      for query in queries
    ]

  def others(self, category: str, digest: str, config: configuration.Source = None) -> list[Hit]:
    """Returns the unmarked boxes of one photograph that may well hold the category too."""
    (search,) = self.learn([self.worded(category)], config=config)
    found = self.photograph(digest)
    (position,) = search.snapshot.positions([found and found.number])
    return ranking.others(search, position) if position >= 0 else []

  def count(
    self, category: str, *, where: Filter | None = None, config: configuration.Source = None
  ) -> "counting.Count":
    """Returns how many photographs and events are confirmed, and how many there probably are."""
    settings = configuration.get_config(config).label
    (judged,), allowed = self._judged([self.worded(category)], where, config)
    return counting.count(judged, checking.read(judged, self.notes(category)), allowed, settings)

  def check(
    self, category: str, *, where: Filter | None = None, config: configuration.Source = None
  ) -> list[Hit]:
    """Draws photographs at random, favouring likely ones. Marking all of them narrows the count.

    Each mark answers whether its photograph holds the category anywhere.
    """
    settings = configuration.get_config(config).label
    (judged,), _ = self._judged([query := self.worded(category)], where, config)
    check = checking.read(judged, self.notes(category))
    random = np.random.default_rng([*check.drawn, *(mark.id or 0 for mark in judged.search.marks)])
    hits = ranking.best_of_each(judged.search, checking.draw(judged, check, settings.draws, random))
    offered = judged.search.snapshot.positions(self.photograph(hit.digest).number for hit in hits)
    self.ask(query)
    self.set_notes(category, self.notes(category) | checking.noted(check, judged, offered))
    return hits

  def measure(
    self,
    query: Query,
    truth: str | os.PathLike,
    examples: Any = None,
    config: configuration.Source = None,
  ) -> "truths.Comparison":
    """Measures a search against annotations or a table of image tags, beside the name alone."""
    annotated = truths.read(self, reading.DataSpec(Path(truth)))
    (search,) = self.learn([query], examples=examples, config=config)
    if not (found := truths.compare(search, annotated)):
      hint = names.hint(query.category, annotated.objects)
      raise InputError(f"{truth} has no {query.category!r} in an indexed photograph. {hint}")
    return found

  def worded(self, category: str, **given: Any) -> Query:
    """Returns a category's stored words, with any other fields of `Query` that are not None."""
    query = Query(category)
    stored = (q for q in self.queries() if names.fold(q.category) == names.fold(query.category))
    changes = {field: value for field, value in given.items() if value is not None}
    return dataclasses.replace(next(stored, query), **changes)

  def ask(self, query: Query) -> None:
    """Stores the words about a category, in place of earlier ones."""
    networks = self.networks
    given = [*[query.category] * query.use_name, *query.like, *query.unlike]
    for column in (column for column in networks.columns if column.reads_text and given):
      networks.embed_texts(column, given)  # Refuses what could not be searched.
    super().ask(query)

  def export(
    self,
    format: str,
    out: str | os.PathLike,
    categories: Iterable[str] | None = None,
    *,
    where: Filter | None = None,
  ) -> "exports.Exported":
    """Writes the confirmed boxes into the folder `out`, in one of `exports.FORMATS`."""
    return exports.write(self, format, Path(out), categories, where)

  def learn(
    self, queries: Sequence[Query], *, examples: Any = None, config: configuration.Source = None
  ) -> Iterator["ranking.Search"]:
    """Yields each category as learned from its words, examples and marks, if it has any."""
    settings = configuration.get_config(config).search
    described = evidence.examples(self.networks, examples, queries, settings)
    return (each for (each,) in self.learn_under([settings], queries, described))

  def learn_under(
    self,
    configs: Sequence[ConfigDict],
    queries: Sequence[Query],
    examples: Mapping[str, "evidence.Judged"],
    *,
    are_rivals: bool = True,
  ) -> Iterator[list["ranking.Search"]]:
    """As `learn`, under each of several `config.search` that `training.train` can take at once.

    Without `are_rivals`, each query is learned as if it had been asked by itself.
    """
    if not queries:
      return
    snapshot, levels = self._current_levels(configs[0])
    marks = functools.cache(self.marks)

    @functools.cache
    def judged(name: str) -> "evidence.Judged":
      verdicts = [mark.verdict for mark in marks(name)]
      described = self.described(marks(name)) if verdicts else []
      return [*examples.get(names.fold(name), ()), *zip(verdicts, described, strict=True)]

    used = {name: level for name, level in levels.items() if len(level)}
    reads_text = any(column.reads_text for level in used.values() for column in level.columns)
    shown = {query: evidence.of_query(query, judged) for query in queries}
    asked = [query for query in queries if _has_lead(query, shown[query], reads_text)]
    if not asked:
      raise self._refusal(queries[0])
    named = {
      names.fold(q.category): q for q in (*self.queries(), *queries[: None if are_rivals else 0])
    }
    rivals = [query.category for query in named.values() if query.use_name]
    trained = [
      training.train(
        level,
        words.of_queries(asked, rivals, level, snapshot.networks, configs[0][name]),
        [shown[query] for query in asked],
        [config[name] for config in configs],
      )
      for name, level in used.items()
    ]
    for query, *scorers in zip(asked, *trained, strict=True):
      categories = (
        scoring.Category(levels, dict(zip(used, own, strict=True)), config)
        for config, *own in zip(configs, *scorers, strict=True)
      )
      marked = marks(query.category)
      yield [ranking.Search(snapshot, query, marked, shown[query], each) for each in categories]

  def _judged(
    self, queries: Sequence[Query], where: Filter | None, config: configuration.Source
  ) -> tuple[list["judging.Judged"], np.ndarray]:
    """Returns what is known of the photographs that a filter keeps, and their mask [P]."""
    searches = list(self.learn(queries, config=config))
    allowed, _ = searches[0].snapshot.selected(where or Filter())
    return judging.judge(searches, allowed, configuration.get_config(config).label), allowed

  def _prepare(self) -> None:
    if len(self.snapshot()):
      for level in self._current_levels(configuration.get_config().search)[1].values():
        level.prepare()

  def _current_levels(self, config: ConfigDict) -> tuple[Snapshot, dict[str, Level]]:
    """Another process may be adding to the index, so each query asks for it as it is now."""
    snapshot = self.snapshot()
    key = [config[name][each] for name in (BOXES, VIEWS) for each in space.KEYS]
    with self._levels_lock:
      known, known_key, levels = self._levels
      if known is not snapshot or known_key != key:
        earlier = levels
        levels = {n: Level(n, snapshot, config[n], self.cache_folder) for n in (BOXES, VIEWS)}
        for name, level in earlier.items():
          levels[name].codes = level.codes
        self._levels = snapshot, key, levels
    if not any(map(len, levels.values())):
      cure = " ".join(snapshot.notes()) or "Run `index`, or wait for it."
      raise InputError(f"The index {self.path} holds no photograph to search yet. {cure}")
    return snapshot, levels

  def _refusal(self, query: Query) -> NothingToGoOn:
    cure = (
      "Use its name, say what it is like, describe it, or give an example."
      if self.reads_text
      else "This index's networks read no words, so give examples of it or of its likes."
    )
    return NothingToGoOn(f"There is nothing to go on for {query.category!r}. {cure}")


def _has_lead(query: Query, shown: "training.Evidence", reads_text: bool) -> bool:
  """Tells whether anything says what to look for, and not only what to avoid."""
  has_words = reads_text and bool(query.use_name or texts.has_words(query.description) or query.like)
  return has_words or any(shown[role] for role in (learner.OWN, learner.LIKE, learner.SIMILAR))
