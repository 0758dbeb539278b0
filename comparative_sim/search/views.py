"""The rows on which photographs are judged: each distinct view, and each visit of a fixed camera.

A visit's row is a weighted mean of all its views. A photograph's *main* row is that of its visit
or, with no fixed background, the whole of it. P: photographs, V: views, N: rows, C: categories.
"""

import contextlib
import functools
import uuid
import zlib
from pathlib import Path

import numpy as np
from ml_collections import ConfigDict
from scipy import sparse

from comparative_sim import progress
from comparative_sim.features import cache, columns
from comparative_sim.features.columns import EVENT, MOTION, Described
from comparative_sim.search import levels, space, words
from comparative_sim.search.levels import Level
from comparative_sim.search.space import Records, Rows, Sample
from comparative_sim.search.table import Table

MOST_HELD = 8192  # Rows. More are kept in a file, in half precision.
FORMAT_VERSION = 2  # Of that file.
_BLOCK = 2048  # Rows that are made at once.
_STILL = 0.01  # The weight of a frame in which nothing moves.


class Views:
  """An index's rows, which are all scored exactly."""

  def __init__(self, level: Level, config: ConfigDict, folder: Path):
    """`folder` may hold the rows of a large index."""
    self.level, self._config, self._folder = level, config, folder
    snapshot, self._owners = level.snapshot, np.repeat(np.arange(len(level.counts)), level.counts)
    self.seen = np.flatnonzero(level.counts)
    self._events = np.unique(snapshot.events, return_inverse=True)[1]
    motion = snapshot.motion
    has_background = self._most(snapshot.has_background)
    self.is_pooled = has_background & (level.counts > 0)  # [P]
    self._weights = np.nan_to_num(motion["weight"]) + _STILL
    # [P] 0 for the frame that shows its visit best, and less for the others.
    self.lag = np.log(self._weights / self._most(self._weights)) * self.is_pooled
    self._presence = self._most(motion["presence"])
    if snapshot.is_trap:  # Then even a frame with no background may be empty.
      self._presence = np.nan_to_num(self._presence)

    # The frames of a burst may share their vectors, and so their rows.
    pooled = np.flatnonzero(self.is_pooled[self._owners])
    keys = np.arange(len(level))
    keys[pooled] = (self._events[self._owners[pooled]] + 1 << 32) + self._checksums(pooled)
    _, singles, self.row_of = np.unique(keys, return_index=True, return_inverse=True)
    self._members = pooled[np.argsort(self._events[self._owners[pooled]], kind="stable")]
    visits, self._starts, self._sizes = np.unique(
      self._events[self._owners[self._members]], return_index=True, return_counts=True
    )
    self._singles, self._firsts = len(singles), np.append(singles, self._members[self._starts])
    self.main = np.full(len(snapshot), -1)  # [P]
    self.main[self.seen] = self.row_of[level.starts[self.seen]]
    self.main[self.is_pooled] = len(singles) + visits.searchsorted(self._events[self.is_pooled])
    self.is_part = self.row_of != self.main[self._owners]  # [V]

  def __len__(self) -> int:
    return len(self._firsts)

  @functools.cached_property
  def sample(self) -> Sample:
    if excerpt := self.level.excerpt:
      records = {name: each[excerpt.sample] for name, each in excerpt.records.items()}
    else:
      records = dict(self.records(space.drawn(len(self))))
    return Sample(self.level.columns, records, self._config)

  @functools.cached_property
  def table(self) -> Table:
    if len(self) <= MOST_HELD:
      return Table(self.sample.rows(self.records(np.arange(len(self)))))
    return Table(self._parts(self._stored()), is_large=True)

  @functools.cached_property
  def reference(self) -> Table:
    """The rows in which words are weighed: those of a model's home, or else the index's own."""
    excerpt = self.level.excerpt
    return Table(self.sample.rows(excerpt.records)) if excerpt else self.table

  def records(self, rows: np.ndarray) -> Records:
    found, is_visit = dict(self.level.records(self._firsts[rows])), rows >= self._singles
    if is_visit.any():
      for name, records in self._pooled(rows[is_visit] - self._singles).items():
        found[name][is_visit] = records
    owners, snapshot = self._owners[self._firsts[rows]], self.level.snapshot
    found[MOTION] = np.zeros(len(rows), columns.MOVEMENT)
    found[MOTION]["presence"] = self._presence[owners]
    return found | {EVENT: snapshot.event_keys(snapshot.numbers[owners]).view(columns.EVENT_KEY)}

  def described(self, rows: np.ndarray) -> list[Described]:
    """Returns rows as the learner takes examples."""
    records = self.records(rows)
    return [dict(zip(records, row, strict=True)) for row in zip(*records.values(), strict=True)]

  def of_frames(
    self, scores: np.ndarray, cost: float, gains: np.ndarray | None = None
  ) -> np.ndarray:
    """Returns each photograph's scores [P, C], given the rows' [C, N], or NaN if it has no view.

    A view other than its main row counts at a `cost`. Boxes add their `gains` [C, V].
    """
    by_row, level = np.ascontiguousarray(scores.T), self.level
    found = by_row[self.main] + self.lag[:, None]
    for slot in range(level.counts.max()):
      positions = np.flatnonzero(level.counts > slot)
      positions = positions[self.is_part[level.starts[positions] + slot]]
      alone = by_row[self.row_of[level.starts[positions] + slot]] - np.float32(cost)
      if gains is not None and slot:
        alone += gains[:, level.starts[positions] + slot].T
      found[positions] = np.maximum(found[positions], alone, out=alone)
      if gains is not None and not slot:
        found[self.seen] += gains[:, level.starts[self.seen]].T
    found[self.main < 0] = np.nan
    return found

  def of_visits(self, frames: np.ndarray) -> np.ndarray:
    """Gives each frame of a fixed camera the best [P, C] of its visit's scores [P, C]."""
    pooled, found = np.flatnonzero(self.is_pooled), frames.copy()
    order = pooled[np.argsort(self._events[pooled], kind="stable")]
    _, starts, sizes = np.unique(self._events[order], return_index=True, return_counts=True)
    found[order] = np.repeat(np.maximum.reduceat(frames[order], starts), sizes, 0)
    return found

  def _most(self, values: np.ndarray) -> np.ndarray:
    """Returns the largest [P] of the `values` [P] in each photograph's event, ignoring NaN."""
    found = np.empty_like(values)
    found[self._events] = values
    np.fmax.at(found, self._events, values)
    return found[self._events]

  def _checksums(self, views: np.ndarray) -> np.ndarray:
    blocks = np.split(views, range(_BLOCK, len(views), _BLOCK)) if len(views) else []
    read = (self.level.records(block)[self.level.columns[0].name] for block in blocks)
    lines = (line.data for each in read for line in each.view(np.uint8).reshape(len(each), -1))
    return np.fromiter(map(zlib.crc32, lines), np.int64, len(views))

  def _pooled(self, visits: np.ndarray) -> Records:
    """A view counts by how much moves in its frame, and by how clearly it shows an animal."""
    sizes = self._sizes[visits]
    members = self._members[levels.runs(self._starts[visits], sizes)]
    records, ends = self.level.records(members), np.append(0, sizes.cumsum())
    clarity = words.clarity(self.level.columns, records, self.level.snapshot.networks)
    clarity -= np.repeat(np.maximum.reduceat(clarity, ends[:-1]), sizes)
    weights = self._weights[self._owners[members]] * np.exp(self._config.attention * clarity)
    weights /= np.repeat(np.add.reduceat(weights, ends[:-1]), sizes)
    means = sparse.csr_array((weights, np.arange(len(members)), ends))
    return {
      name: columns.quantised(means @ columns.dequantised(each), means @ each["bias"])
      for name, each in records.items()
    }

  def _parts(self, numbers: np.ndarray) -> Rows:
    """Returns the rows in a file's `numbers`.

    All appearances come first. Both parts are then aligned, and JAX reads them without a copy.
    """
    end = len(self) * self.sample.background.appearance.shape[1]
    parts = np.split(np.asarray(numbers), [end])[::-1]
    return Rows(*(part.reshape(len(self), -1) for part in parts))

  def _stored(self) -> np.ndarray:
    """Reads the rows from their file, or makes them. A file that cannot be written is a delay."""
    level, excerpt = self.level, self.level.excerpt
    home = cache.key(*excerpt.records.values())[:8] if excerpt else "own"
    spans = (each for part in level.parts for each in (part.generation, part.starts, part.counts))
    settings = [self._config[key] for key in space.KEYS]
    key = cache.key(FORMAT_VERSION, *spans, self._events, self._weights, self._presence, settings)
    path = self._folder / f"views-{home}-{key}.npy"
    with contextlib.suppress(OSError, ValueError, EOFError):
      return np.load(path, "r")
    made = np.empty(len(self) * sum(part.shape[1] for part in self.sample.background), np.float16)
    meaning, appearance = self._parts(made)
    for start in progress.track(range(0, len(self), _BLOCK), "Preparing the views"):
      block = np.arange(start, min(start + _BLOCK, len(self)))
      meaning[block], appearance[block] = self.sample.rows(self.records(block))
    draft = path.with_name(f"views-{home}-{uuid.uuid4().hex}.npy")
    with contextlib.suppress(OSError):
      self._folder.mkdir(exist_ok=True)
      for outdated in self._folder.glob(f"views-{home}-*.npy"):
        outdated.unlink()
      np.save(draft, made)
      return np.load(draft.replace(path), "r")
    return made
