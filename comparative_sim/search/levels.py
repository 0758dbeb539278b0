"""An index's rows at one level: all of its boxes, or all of its views.

Rows are numbered photograph by photograph. A photograph's first view is the whole of it.
P: photographs, N: rows.
"""

import abc
import functools
import threading
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from ml_collections import ConfigDict

from comparative_sim.features import cache, columns
from comparative_sim.features.columns import BOXES, CROPS, WHOLE, Column, Described
from comparative_sim.index.portable import Excerpt, Home
from comparative_sim.index.snapshot import Snapshot
from comparative_sim.search import first_pass, space
from comparative_sim.search.space import Records, Rows, Space

VIEWS = "views"
# A level with no more rows is kept in memory and scored in full. A view costs more than a box.
MOST_HELD = {BOXES: 65_536, VIEWS: 8192}
_SAMPLE = 8192  # Rows from which the collection's spread is estimated.
_NO_ROWS = Excerpt((), {}, np.zeros(0, int), np.zeros(0, int))


class Population(abc.ABC):
  """Rows against which a category can be learned."""

  def __init__(self, name: str, columns: Sequence[Column], counts: np.ndarray, config: ConfigDict):
    """`name` is BOXES or VIEWS, `counts` [P] are of rows, and `config` is that level's."""
    self.name, self.columns, self._config = name, columns, config
    self.counts, self.starts = counts, np.cumsum(counts) - counts
    self._length = int(counts.sum())

  def __len__(self) -> int:
    return self._length

  @abc.abstractmethod
  def records(self, numbers: np.ndarray) -> Records: ...

  @functools.cached_property
  def sample(self) -> np.ndarray:
    """The numbers of some rows, in random order."""
    return np.random.default_rng(0).choice(len(self), min(_SAMPLE, len(self)), replace=False)

  @functools.cached_property
  def own_space(self) -> Space:
    return space.estimate(self.columns, self.records(self.sample), self._config)

  @functools.cached_property
  def space(self) -> Space:
    """That of `rows`."""
    return self.own_space

  @functools.cached_property
  def background(self) -> Rows:
    """The rows of `sample`."""
    return self.rows(self.sample)

  def owners(self, numbers: np.ndarray) -> np.ndarray:
    """Returns the position [N] of each row's photograph."""
    return np.searchsorted(self.starts, numbers, "right") - 1

  def numbers(self, positions: np.ndarray) -> np.ndarray:
    """Returns the numbers [N] of all rows of some photographs."""
    counts = self.counts[positions]
    offsets = self.starts[positions] - counts.cumsum() + counts
    return np.repeat(offsets, counts) + np.arange(counts.sum())

  def rows(self, numbers: np.ndarray) -> Rows:
    is_all = len(numbers) == len(self) and (np.diff(numbers) == 1).all()
    return self._held if is_all else self._held.take(numbers)

  def rows_of(self, described: Iterable[Described]) -> Rows:
    """Returns a row for each example or mark that any of this level's columns has seen."""
    seen = [each for each in described if any(column.name in each for column in self.columns)]
    types = {column.name: columns.record_type(column.size) for column in self.columns}
    types |= {BOXES: columns.PLACE} if self.name == BOXES else {}
    records = {name: np.zeros(len(seen), dtype) for name, dtype in types.items()}
    for number, each in enumerate(seen):
      for name in records.keys() & each.keys():
        records[name][number] = each[name]
    return self.space.rows(records)

  def shortlist(self, probes: Rows, count: int, allowed: np.ndarray | None = None) -> np.ndarray:
    """Returns rows' numbers, among which are about the best `count` for each linear probe.

    `allowed` [P] is a mask of photographs.
    """
    return np.arange(len(self)) if allowed is None else self.numbers(np.flatnonzero(allowed))

  @functools.cached_property
  def _held(self) -> Rows:
    return self.space.rows(self.records(np.arange(len(self))))


class Reference(Population):
  """What a model has kept of the collection on which it was taught."""

  def __init__(self, name: str, excerpt: Excerpt, config: ConfigDict):
    super().__init__(name, excerpt.columns, excerpt.counts, config)
    self._records, self.sample = excerpt.records, excerpt.sample

  def records(self, numbers: np.ndarray) -> Records:
    return {name: records[numbers] for name, records in self._records.items()}


class Level(Population):
  """Reads the rows of the columns that are complete, and finds those worth a closer look."""

  def __init__(
    self,
    name: str,
    snapshot: Snapshot,
    config: ConfigDict,
    folder: Path,
    reference: Reference | None = None,
  ):
    """`folder` may hold a first pass. A `reference` gives the columns, space and background."""
    self._snapshot, self._folder, self._reference = snapshot, folder, reference
    used = _complete(snapshot, name == BOXES) if reference is None else reference.columns
    kinds = [BOXES] if name == BOXES else [WHOLE, CROPS]
    self._kinds = [k for k in kinds if all(c.part(k) in snapshot.parts for c in used)]
    # [kinds, P]. A row needs all of its columns, and a crop needs the whole.
    self._counts = np.zeros((len(self._kinds), len(snapshot)), np.int64)
    for number, kind in enumerate(self._kinds if used else ()):
      counts = np.min([snapshot.parts[column.part(kind)].counts for column in used], 0)
      self._counts[number] = counts * (self._counts[0] > 0 if number else 1)
    super().__init__(name, used, self._counts.sum(0), config)
    self.is_large = len(self) > MOST_HELD[name]
    self.codes: first_pass.Codes | None = None  # An earlier snapshot's may be put here.
    self._coded: first_pass.FirstPass | None = None
    self._coding = threading.Lock()

  @property
  def reference(self) -> Population:
    """The rows against which its categories are learned."""
    return self if self._reference is None else self._reference

  @functools.cached_property
  def space(self) -> Space:
    return self.own_space if self._reference is None else self._reference.space

  @functools.cached_property
  def background(self) -> Rows:
    return self.rows(self.sample) if self._reference is None else self._reference.background

  def rows(self, numbers: np.ndarray) -> Rows:
    return self.space.rows(self.records(numbers)) if self.is_large else super().rows(numbers)

  def records(self, numbers: np.ndarray) -> Records:
    found = {
      c.name: self._read(numbers, c.parts, columns.record_type(c.size)) for c in self.columns
    }
    return found | ({BOXES: self.places(numbers)} if self.name == BOXES else {})

  def places(self, numbers: np.ndarray) -> np.ndarray:
    """Returns where rows are, as `PLACE` records [N]. That of a whole photograph is empty."""
    return self._read(numbers, [BOXES] if self.name == BOXES else [None, CROPS], columns.PLACE)

  def shortlist(self, probes: Rows, count: int, allowed: np.ndarray | None = None) -> np.ndarray:
    if self.is_large:
      return np.unique(self._first_pass().scan(probes, count, allowed)[0])
    return super().shortlist(probes, count, allowed)

  def scan(self, probe: Rows, count: int, allowed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As `shortlist` for one probe, with each row's rough score, which is off by a constant."""
    if self.is_large:
      return self._first_pass().scan(probe, count, allowed)
    numbers, held = self.shortlist(probe, count, allowed), self._held
    scores = held.meaning @ probe.meaning[0] + held.appearance @ probe.appearance[0]
    return numbers, scores[numbers]

  def prepare(self) -> None:
    """Stores a large level's first pass, so that the next search need not make it."""
    if self.is_large:
      self._first_pass().store()

  def _first_pass(self) -> first_pass.FirstPass:
    with self._coding:  # It may take minutes, which no second thread should spend too.
      if not self._coded:
        parts = [self._snapshot.parts[c.part(kind)] for c in self.columns for kind in self._kinds]
        key = cache.key([part.generation for part in parts], [self._config[k] for k in space.KEYS])
        # A record that is made again gets a new place, so these change with a photograph's rows.
        stamps = sum(part.starts + part.counts for part in parts)
        entries = np.column_stack([self._snapshot.numbers, stamps, self.counts])
        self._coded = first_pass.FirstPass(self, entries, self._folder / f"{self.name}.codes", key)
        self.codes = self._coded.codes
      return self._coded

  def _read(self, numbers: np.ndarray, parts: Sequence[str | None], dtype: np.dtype) -> np.ndarray:
    """Reads each row from the part of its kind."""
    owners = self.owners(numbers)
    slots, found = numbers - self.starts[owners], np.zeros(len(numbers), dtype)
    plain = np.dtype((np.void, dtype.itemsize))  # NumPy copies these far faster than fields.
    for name, counts in zip(parts, self._counts[:, owners], strict=False):
      if name and (here := (slots >= 0) & (slots < counts)).any():
        part = self._snapshot.parts[name]
        found.view(plain)[here] = part.records.view(plain)[part.starts[owners[here]] + slots[here]]
      slots = slots - counts
    return found


def of_snapshot(
  snapshot: Snapshot, config: ConfigDict, folder: Path, home: Home | None
) -> dict[str, Level]:
  """Returns both levels, given `config.search`. With a `home`, they are as a model sees them."""
  found = {}
  for name in (BOXES, VIEWS):
    reference = Reference(name, home.levels.get(name, _NO_ROWS), config[name]) if home else None
    found[name] = Level(name, snapshot, config[name], folder, reference)
  return found


def _complete(snapshot: Snapshot, of_boxes: bool) -> list[Column]:
  """A column that is still being added joins in when it has caught up with the others."""
  own = [column for column in snapshot.networks.columns if column.of_boxes == of_boxes]
  lacking = [snapshot.unfinished.get(column.parts[0], 0) for column in own]
  return [column for column, count in zip(own, lacking, strict=True) if count == min(lacking)]
