"""Searching from Python. The command line and the review page do nothing that is not here."""

import dataclasses
import functools
import numbers
import os
from collections.abc import Container, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from etils import epy

from comparative_sim import configuration, names
from comparative_sim.errors import InputError
from comparative_sim.index.categories import Query
from comparative_sim.index.collection import Collection
from comparative_sim.index.filters import Filter
from comparative_sim.index.stations import Station
from comparative_sim.search.hits import Hit, Ranking

with epy.lazy_imports():  # Marking and exporting need neither JAX nor the readers.
  from comparative_sim import export as exports
  from comparative_sim.annotations import reading
  from comparative_sim.export import backup, packing, people, survey
  from comparative_sim.index import truth as truths
  from comparative_sim.label import best, checking, checklist, counting, labels, season, stopping
  from comparative_sim.label import progress as progresses
  from comparative_sim.label import questions as asking
  from comparative_sim.reports import detections
  from comparative_sim.search import measuring, ranking, scoring, searching, sweep
  from comparative_sim.search import scores as scored
  from comparative_sim.storage import workdir


class Index(Collection):
  """Described photographs that can be searched, with the marks made on them.

  Threads and processes may share it.
  """

  def __init__(
    self,
    path: str | os.PathLike,
    *,
    detector: Any = None,
    encoder: Any = None,
    model: str | os.PathLike | None = None,
  ):
    super().__init__(path, detector=detector, encoder=encoder, model=model)
    self._latest_season: tuple[object, object, season.Season] | None = None

  @functools.cached_property
  def _searcher(self) -> "searching.Searcher":
    return searching.Searcher(self)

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
      config: as for `get_config`, such as {"search.crop_cost": 1.0}.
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
    searches: Iterable["scoring.Search"],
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
      found[search.query] = dataclasses.replace(hits, notes=[*hits.notes, *_undated(undated)])
    return [
      found.get(query)
      or Ranking(query.category, query.like, [], [str(self._searcher.refusal(query))])
      for query in queries
    ]

  def others(self, category: str, digest: str, config: configuration.Source = None) -> list[Hit]:
    """Returns the unmarked boxes of one photograph that may well hold the category too."""
    (search,) = self.learn([self.worded(category)], config=config)
    found = self.photograph(digest)
    (position,) = search.snapshot.positions([found and found.number])
    return ranking.others(search, position) if position >= 0 else []

  def scores(
    self, queries: Sequence[Query] | None = None, *, config: configuration.Source = None
  ) -> "scored.Scores":
    """Returns every photograph's score for the queries and for all stored categories."""
    return self._searcher.scores(queries or (), configuration.of_index(config).search)

  def questions(
    self,
    count: int = 8,
    where: Filter | None = None,
    *,
    skip: Iterable[str] = (),
    config: configuration.Source = None,
  ) -> list["asking.Question"]:
    """Returns the visits that are most worth an `answer`, but for those with a digest in `skip`."""
    return asking.questions(self._season(where, config), count, skip)

  def sheet(
    self,
    category: str,
    count: int = 24,
    where: Filter | None = None,
    *,
    skip: Iterable[str] = (),
    config: configuration.Source = None,
  ) -> list["asking.Question"]:
    """Returns unanswered visits whose best guess is that name, or "empty", the surest first."""
    return asking.sheet(self._season(where, config), category, count, skip)

  def visits(
    self,
    digests: Iterable[str],
    where: Filter | None = None,
    *,
    config: configuration.Source = None,
  ) -> list["asking.Question"]:
    """Returns the question about the visit of each of these photographs, answered or not."""
    return asking.about(self._season(where, config), digests)

  def spot_check(
    self, where: Filter | None = None, *, more: bool = False, config: configuration.Source = None
  ) -> list["asking.Question"]:
    """Draws visits at random. Once they are answered, `progress` says how many others are right.

    It returns the draws that still wait. Only if there are none, or with `more`, it draws others.
    """
    return stopping.spot_check(self._season(where, config), more)

  def progress(
    self, where: Filter | None = None, *, config: configuration.Source = None
  ) -> "progresses.Progress":
    """Returns how many visits are named, and how many each category probably has."""
    return progresses.progress(self._season(where, config))

  def best(self, where: Filter | None = None, config: configuration.Source = None) -> "best.Best":
    """Returns the best guess for every photograph, with its probability."""
    return best.best(self._season(where, config))

  def label(
    self,
    categories: str | Iterable[str] | None = None,
    *,
    out: str | os.PathLike | None = None,
    where: Filter | None = None,
    interval: float = 30,
    config: configuration.Source = None,
  ) -> "labels.Labels":
    """Gives each photograph a best guess, and a decision for some categories, or for all.

    With `out`, it also writes `best.csv` and `labels.csv` into that folder, and `season.html`, on
    which detections are independent from `interval` minutes on.
    """
    if out is not None:
      files = [labels.FILE, labels.BEST_FILE, detections.FILE]
      with workdir.updating(Path(out), replaces=files, inputs=self.roots) as staging:
        done = self.label(categories, where=where, config=config)
        labels.write(staging, done)
        asked = None if categories is None else [each.category for each in done.categories]
        seen = survey.of(self, done.best, where, asked)
        detections.write(staging / detections.FILE, seen, interval, done.progress.accuracy.sentence)
      return done
    queries = self.queries() if categories is None else [*map(self.query, self.chosen(categories))]
    return labels.labels(self._season(where, config), [query.category for query in queries])

  def count(
    self, category: str, *, where: Filter | None = None, config: configuration.Source = None
  ) -> "counting.Count":
    """Returns how many photographs and events are confirmed, and how many there probably are."""
    found = self._season(where, config, category)
    return counting.count(found, found.column(category))

  def check(
    self,
    category: str,
    *,
    where: Filter | None = None,
    more: bool = False,
    config: configuration.Source = None,
  ) -> list[Hit]:
    """Draws photographs at random, favouring likely ones. To `confirm` them narrows the count.

    It returns the draws that still wait. Only if there are none, or with `more`, it draws others.
    """
    return checking.check(self._season(where, config, category), category, more)

  def measure(
    self,
    query: Query,
    truth: str | os.PathLike,
    examples: Any = None,
    config: configuration.Source = None,
  ) -> "measuring.Comparison":
    """Measures a search against annotations or a table of image tags, beside the name alone."""
    annotated = truths.read(self, reading.DataSpec(Path(truth)))
    (search,) = self.learn([query], examples=examples, config=config)
    if not (found := measuring.compare(search, annotated)):
      hint = names.hint(query.category, annotated.objects)
      raise InputError(f"{truth} has no {query.category!r} in an indexed photograph. {hint}")
    return found

  def sweep(
    self,
    queries: Sequence[Query],
    truth: "str | os.PathLike | reading.DataSpec",
    grid: Mapping[str, Sequence[Any]],
    *,
    examples: Any = None,
    alone: bool = False,
    config: configuration.Source = None,
  ) -> list["sweep.Cell"]:
    """Measures the queries under each combination of some settings' values."""
    spec = truth if isinstance(truth, reading.DataSpec) else reading.DataSpec(Path(truth))
    how = {"examples": examples, "alone": alone, "config": config}
    return sweep.sweep(self._searcher, queries, truths.read(self, spec), grid, **how)

  def stations(self) -> list[Station]:
    """Returns every station by name, with what the table of stations says of it."""
    return self.snapshot().timeline.every_station()

  def worded(self, category: str, **given: Any) -> Query:
    """Returns a category's stored words, with any other fields of `Query` that are not None."""
    query = Query(category)
    stored = (q for q in self.queries() if names.fold(q.category) == names.fold(query.category))
    changes = {field: value for field, value in given.items() if value is not None}
    return dataclasses.replace(next(stored, query), **changes)

  def ask(self, query: Query) -> None:
    """Stores the words about a category, in place of earlier ones."""
    self._check_words([query])
    super().ask(query)

  def ask_all(self, table: str | os.PathLike) -> list[Query]:
    """Stores a checklist, which is a list of names or a table with likes, and returns it.

    What it does not say of a category stays as the index has it.
    """
    stored = self.queries()
    queries = checklist.read(Path(table), stored)
    self._check_words(queries)
    if new := [query for query in queries if query not in stored]:
      self._ask_each(new)
    return queries

  def export(
    self,
    format: str,
    out: str | os.PathLike,
    categories: Iterable[str] | None = None,
    *,
    where: Filter | None = None,
    predicted: bool = False,
    config: configuration.Source = None,
    **options: Any,
  ) -> "exports.Exported":
    """Writes one of `exports.FORMATS` into the folder `out`. `options` are `exports.Options`.

    With `predicted`, it adds what `label` decides. The format "model" holds what was learned.
    """
    how = exports.Options(predicted, **options)
    if format == exports.MODEL:
      if where or predicted:
        raise InputError("A model holds all that was taught, with no filter and no predictions.")
      queries = (
        self.queries() if categories is None else [*map(self.query, self.chosen(categories))]
      )
      return packing.write(self, queries, self.learn(queries, config=config), Path(out))
    seasons = functools.partial(self._season, config=config)
    return exports.write(self, seasons, format, Path(out), categories, where, how)

  def export_marks(
    self,
    path: str | os.PathLike,
    categories: Iterable[str] | None = None,
    without_crops: Container[int] | None = None,
  ) -> int:
    """As in `Collection`. By default, the photographs that show a person give no crops."""
    wanted = (
      None if categories is None else [self.query(n).category for n in self.chosen(categories)]
    )
    private = backup.with_people(self, wanted) if without_crops is None else without_crops
    return super().export_marks(path, wanted, private)

  def with_people(
    self,
    categories: Iterable[str] | None = None,
    *,
    among: Iterable[int | None] | None = None,
    config: configuration.Source = None,
  ) -> frozenset[int]:
    """Returns the photographs, by number, to leave out of what is sent about some categories.

    They show a person, or probably do. There are none if people are among the categories. It
    is quicker if told `among` which photographs to look.
    """
    wanted = None if categories is None else self.chosen(categories)
    return people.left_out(self, wanted, among, functools.partial(self._season, config=config))

  def learn(
    self,
    queries: Sequence[Query],
    *,
    examples: Any = None,
    config: configuration.Source = None,
    alone: bool = False,
  ) -> list["scoring.Search"]:
    """Returns each category as learned from its words, examples and marks, if it has any."""
    settings = configuration.of_index(config, "search").search
    return self._searcher.learn(queries, examples, settings, alone)

  def _check_words(self, queries: Sequence[Query]) -> None:
    """Refuses what could not be searched."""
    networks = self.networks
    given = [text for q in queries for text in (*[q.category] * q.use_name, *q.like, *q.unlike)]
    for column in (column for column in networks.columns if column.reads_text and given):
      networks.embed_texts(column, given)

  def _season(
    self, where: Filter | None, config: configuration.Source, category: str | None = None
  ) -> "season.Season":
    """Scores the stored categories and any other `category`, and keeps that until a change."""
    settings, stored = configuration.of_index(config), self.queries()
    new = [query for query in map(self.worded, filter(None, [category])) if query not in stored]
    if not stored and not new:
      raise InputError(
        "There is no category to label. Give a checklist (--similar) or an exported model, or mark "
        "some hits in `review`."
      )
    key = self.revision, self.snapshot(), id(self.model), new, where or None, settings.to_dict()
    if (latest := self._latest_season) and latest[0] == key:
      return latest[2]
    # Another filter, or the draws of a check, leave the scores as they are.
    taught = *key[1:4], settings.search.to_dict(), stored, self.known(), self.marks()
    if latest and latest[1] == taught:
      scores, held_out = latest[2].scores, latest[2].held_out
    else:
      held_out = (scores := self.scores(new, config=settings)).held_out()
    found = season.Season(self, scores, held_out, where, settings.label)
    self._latest_season = key, taught, found
    return found

  def _prepare(self) -> None:
    self._searcher.prepare(configuration.get_config().search)


def _undated(count: int) -> list[str]:
  note = f"Left out by the dates: {names.counted(count, 'photograph')} with no time."
  return [note] * bool(count)
