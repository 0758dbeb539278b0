"""Answers queries on one index: from words, examples and marks to a scorer, and then to hits."""

import os
import threading
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from etils import epy

from comparative_sim import names
from comparative_sim.errors import InputError
from comparative_sim.index import marks
from comparative_sim.search import engine, first_pass, ledger, proposals, retrieval
from comparative_sim.search import query as queries
from comparative_sim.search.catalogue import Catalogue
from comparative_sim.search.hits import Ranking
from comparative_sim.search.query import Evidence, Query, Scorer, Settings, Words

with epy.lazy_imports():  # A plain search needs none of these, and has few seconds.
  from comparative_sim.data import reading
  from comparative_sim.search import examples as outside
  from comparative_sim.search import truth

Examples = Mapping[str, np.ndarray]  # Rows, by folded name.


class Searcher:
  """Keeps what many queries share. Threads may share it."""

  def __init__(self, catalogue: Catalogue, proposer: proposals.Proposer):
    self.catalogue, self.proposer, self.settings = catalogue, proposer, Settings()
    self._lock = threading.Lock()
    self._state: tuple[object, retrieval.Snapshot] | None = None
    self._vectors: dict[str, np.ndarray] = {}

  def ranking(
    self,
    asked: Query,
    examples: Examples,
    top: int,
    keep_confirmed: bool = False,
    exact: bool = False,
  ) -> Ranking:
    """Returns the `top` hits, having learned from the category's marks."""
    if top < 1:
      raise InputError(f"`top` must be at least 1; got {top}.")
    snapshot, judged = self.snapshot(), ledger.judged(self.catalogue, asked.category)
    words, evidence = self.words(asked), self.evidence(asked, examples, judged, snapshot)
    scorer = self.scorer(asked, words, evidence, snapshot)
    marked = [each.mark for each in judged if each.mark.image]
    right = self.catalogue.entries("digest", [m.digest for m in marked if m.verdict == marks.RIGHT])
    confirmed = None if keep_confirmed else [entries[0].signature for entries in right.values()]
    gone: list[str] = []
    photographs = snapshot.photographs(scorer, top, gone, exact)
    peaks = engine.best(photographs, top, retrieval.suppression(snapshot.rows), marked, confirmed)
    hits = [retrieval.explained(peak, scorer, asked, words, evidence) for peak in peaks]
    notes = engine.notes(len(marked), len(confirmed or ()))
    if gone:
      notes.append(f"Left out: files that are gone or changed since indexing, such as {gone[0]}.")
    return Ranking(asked.category, asked.like, hits, notes)

  def measure(
    self, asked: Query, examples: Examples, annotated: "truth.Truth", compare: bool = True
  ) -> "truth.Comparison | None":
    """Measures a search of every photograph, marked or not. None: the category is in none."""
    if not (objects := annotated.objects.get(names.fold(asked.category))):
      return None
    snapshot, judged = self.snapshot(), ledger.judged(self.catalogue, asked.category)
    spans, suppress = self.catalogue.spans(), retrieval.suppression(snapshot.rows)

    def measured(scorer: Scorer) -> truth.Measures:
      hits = truth.peaks(snapshot.rows, snapshot.scores(scorer), spans, suppress)
      return truth.measure(hits, objects)

    words, evidence = self.words(asked), self.evidence(asked, examples, judged, snapshot)
    ours = measured(self.scorer(asked, words, evidence, snapshot))
    if not (compare and len(words.name)):
      return truth.Comparison(len(objects), ours, None)
    return truth.Comparison(
      len(objects), ours, measured(queries.name_alone(words.name, snapshot.background))
    )

  def scorer(
    self, asked: Query, words: Words, evidence: Evidence, snapshot: retrieval.Snapshot
  ) -> Scorer:
    if not queries.has_lead(words, evidence):
      cure = (
        "Use its name, say what it is like, describe it, or give an example."
        if self.proposer.reads_text
        else "An index of the preset windows reads no words, so give examples of it or its likes."
      )
      raise queries.NoLead(f"There is nothing to go on for {asked.category!r}. {cure}")
    scorer = queries.learn(words, evidence, snapshot.background, self.settings)
    # Expansion takes the best hits to be right, which ends when a person says that some are not.
    if not words.are_named or len(evidence.wrong.looks) or len(evidence.similar.looks):
      return scorer
    best = snapshot.leaders(scorer)
    return queries.expanded(scorer, best, snapshot.background, self.settings.expansion)

  def snapshot(self, first: first_pass.FirstPass | None = None) -> retrieval.Snapshot:
    """Returns the index as it is now: another process may be adding to it.

    A caller that has already loaded the `first` pass can hand it over.
    """
    with self._lock:
      stamp = first_pass.stamp(self.catalogue)
      rows = self.catalogue.rows(self.proposer.row_type)
      key = stamp, len(rows), stamp or self.catalogue.spans().tobytes()
      if self._state is None or self._state[0] != key:
        is_same = self._state is not None and stamp is not None and self._state[1].stamp == stamp
        first = self._state[1].first if self._state and is_same else first
        self._state = None  # Two first passes might not fit in memory.
        first = first or first_pass.load(self.catalogue)
        self._state = key, retrieval.Snapshot(self.catalogue, rows, first, stamp)
      return self._state[1]

  def examples(self, asked: Sequence[Query], given: Any) -> Examples:
    """Describes a path, a `DataSpec`, or crops of the first category."""
    if given is None:
      return {}
    if isinstance(given, str | os.PathLike):
      given = reading.DataSpec(Path(given))
    if isinstance(given, reading.DataSpec):
      others = [name for query in asked for name in (*query.like, *query.unlike)]
      return outside.read(self.proposer, given, [query.category for query in asked], others)
    return {names.fold(asked[0].category): outside.of_crops(self.proposer, given)}

  def embed(self, asked: Sequence[Query]) -> None:
    """Embeds the texts of some queries together, which is quicker than one by one."""
    texts = (text for query in asked for part in self._texts(query) for text in part)
    if new := [text for text in dict.fromkeys(texts) if text not in self._vectors]:
      assert isinstance(self.proposer, proposals.Detector)
      self._vectors |= dict(zip(new, self.proposer.embed(new), strict=True))

  def words(self, asked: Query) -> Words:
    self.embed([asked])
    size = self.proposer.row_type["embedding"].shape[0]
    vectors = ([self._vectors[text] for text in part] for part in self._texts(asked))
    parts = *vectors, self.proposer.vocabulary
    return Words(*(np.array(part, np.float32).reshape(len(part), size) for part in parts))

  def evidence(
    self,
    asked: Query,
    examples: Examples,
    judged: Sequence[ledger.Judged],
    snapshot: retrieval.Snapshot,
  ) -> Evidence:
    def rows_of(some: Iterable[ledger.Judged], verdict: str) -> np.ndarray:
      content = b"".join(row for mark, row in some if mark.verdict == verdict)
      return np.frombuffer(content, self.proposer.row_type)

    none = rows_of((), marks.RIGHT)

    def named(wanted: Iterable[str]) -> np.ndarray:
      """Boxes that were confirmed as another category are examples of it."""
      given = (examples.get(names.fold(name), none)[: queries.MOST_OF_A_LIKE] for name in wanted)
      confirmed = (rows_of(ledger.judged(self.catalogue, name), marks.RIGHT) for name in wanted)
      return np.concatenate([none, *given, *confirmed])

    own = np.append(examples.get(names.fold(asked.category), none), rows_of(judged, marks.RIGHT))
    marked = (rows_of(judged, verdict) for verdict in (marks.SIMILAR, marks.WRONG))
    return Evidence(
      *map(snapshot.space.features, (own, named(asked.like), named(asked.unlike), *marked))
    )

  def _texts(self, asked: Query) -> list[Sequence[str]]:
    """Returns the texts of the name, the description, the likes and the unlikes."""
    if not isinstance(self.proposer, proposals.Detector):
      return [()] * 4
    phrases = self.proposer.phrases(asked.description)
    return [[asked.category] * asked.use_name, phrases, asked.like, asked.unlike]
