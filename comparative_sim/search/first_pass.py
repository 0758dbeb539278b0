"""A large level's first pass: FAISS scans short codes of all rows for a few worth exact scores.

A score is not linear, but each of its sources is high only where some linear probe is high: a
text, or the direction of some examples. One scan of inner products serves them all. The codes can
always be made again, so a file that cannot be read or written is only a delay.

N: rows, F: the size of a meaning and an appearance together, R: the size of what is coded.
"""

import contextlib
import pickle
import uuid
import zipfile
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from comparative_sim import progress
from comparative_sim.features.columns import BOXES, Column
from comparative_sim.search.space import Records, Rows, Space

FORMAT_VERSION = 1
_PARTS = {
  True: 128,
  False: 256,
}  # Of a box's code and a view's. Each has four bits for two numbers.
_TRAINING_ROWS = 16_384
_BLOCK_ROWS = 16_384
_GROWTH = 4  # The codes are learned again when the level has grown so many times.
_UNSTORED = 0.1  # The share of new codes from which a search stores them.


class Source(Protocol):
  """What is needed of a `Level`."""

  name: str
  columns: list[Column]
  starts: np.ndarray
  codes: "Codes | None"

  @property
  def space(self) -> Space: ...
  def __len__(self) -> int: ...
  def numbers(self, positions: np.ndarray) -> np.ndarray: ...
  def records(self, numbers: np.ndarray) -> Records: ...


class Codes(NamedTuple):
  key: str  # Of the files and settings that they were made from.
  learned_from: int  # So many rows.
  space: Space  # As it was then.
  projection: np.ndarray  # [F, R] from a row to what is coded
  adjoint: np.ndarray  # [F, R] from a probe to the vector that is scanned for
  entries: np.ndarray  # [photographs, (number, stamp, rows)] in the order of the codes
  scanner: Any  # A FAISS index.


class FirstPass:
  """Codes for every row of a level."""

  def __init__(self, level: Source, entries: np.ndarray, path: Path, key: str):
    """Codes what the stored codes lack. `entries` are as in `Codes`, for the level's photographs."""
    self._level, self._path = level, path
    codes = level.codes if level.codes and level.codes.key == key else _load(path, key, level)
    if codes is None or len(level) > _GROWTH * codes.learned_from:
      codes = _learn(level, key)
    is_new = entries[:, 2] > 0
    is_new[(positions := _positions(codes.entries, entries))[positions >= 0]] = False
    self.codes = _extended(codes, level, entries, np.flatnonzero(is_new))
    self._positions = _positions(self.codes.entries, entries)
    self._ends = self.codes.entries[:, 2].cumsum()
    self._is_stored = not is_new.any() and codes is not level.codes
    if entries[is_new, 2].sum() > _UNSTORED * len(level):
      self.store()
    # A probe is a direction in today's space, which has other axes than that of the codes.
    blocks = (
      np.linalg.pinv(then) @ now
      for then, now in zip(codes.space.whitenings, level.space.whitenings, strict=True)
    )
    self._turns = list(blocks)

  def shortlist(self, probes: Rows, count: int) -> np.ndarray:
    """Returns the numbers of about the `count` best rows for each probe, in order."""
    edges = np.cumsum([len(turn) for turn in self._turns])[:-1]
    pieces = zip(np.split(probes.appearance, edges, 1), self._turns, strict=True)
    flat = np.hstack([probes.meaning, *(piece @ turn.T for piece, turn in pieces)])
    found = np.unique(self.codes.scanner.search(flat @ self.codes.adjoint, count)[1])
    found = found[found >= 0]
    entries = np.searchsorted(self._ends, found, "right")
    slots = found - self._ends[entries] + self.codes.entries[entries, 2]
    positions = self._positions[entries]
    return np.unique((self._level.starts[positions] + slots)[positions >= 0])

  def store(self) -> None:
    import faiss

    if self._is_stored:
      return
    codes, draft = self.codes, self._path.with_suffix(f".{uuid.uuid4().hex}.tmp")
    arrays = codes._asdict() | {"scanner": faiss.serialize_index(codes.scanner)}
    del arrays["space"]
    for field in Space._fields[1:]:
      arrays |= {f"{field}{n}": value for n, value in enumerate(getattr(codes.space, field))}
    with contextlib.suppress(OSError):
      self._path.parent.mkdir(exist_ok=True)
      try:
        with draft.open("wb") as file:
          np.savez(file, format_version=FORMAT_VERSION, **arrays)
        draft.replace(self._path)
      finally:
        draft.unlink(missing_ok=True)
    self._is_stored = True


def _load(path: Path, key: str, level: Source) -> Codes | None:
  import faiss

  try:
    with np.load(path) as stored:
      if stored["format_version"] != FORMAT_VERSION or stored["key"] != key:
        return None
      numbers = range(len(level.columns))
      means, whitenings, lengths = ([stored[f"{f}{n}"] for n in numbers] for f in Space._fields[1:])
      return Codes(
        key,
        int(stored["learned_from"]),
        Space(level.columns, means, whitenings, lengths),
        *(stored[name] for name in ("projection", "adjoint", "entries")),
        faiss.deserialize_index(stored["scanner"]),
      )
  except (OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile, pickle.PickleError):
    return None


def _learn(level: Source, key: str) -> Codes:
  """Product quantisation of the rows' principal components."""
  import faiss

  drawn = np.random.default_rng(0).choice(len(level), min(_TRAINING_ROWS, len(level)), False)
  rows = level.space.rows(level.records(np.sort(drawn)))
  # A text's score should be coded as finely as the appearance, whatever their units.
  spread = np.sqrt(rows.meaning.var(0).sum()) or 1
  units = np.repeat(np.float32([1.5 / spread, 1]), [part.shape[1] for part in rows])[:, None]
  flat = np.hstack(rows)
  axes = np.linalg.eigh(np.cov(flat.T * units, dtype=np.float32))[1][:, ::-1]
  parts = min(_PARTS[level.name == BOXES], len(axes) // 4 * 2)
  # Each part gets a strong component and a weak one, so that none has too much to code.
  strong, weak = np.arange(parts), np.arange(2 * parts - 1, parts - 1, -1)
  axes = axes[:, np.column_stack([strong, weak]).ravel()]
  scanner = faiss.IndexPQFastScan(2 * parts, parts, 4, faiss.METRIC_INNER_PRODUCT)
  scanner.train(flat @ (axes * units))
  none = np.empty((0, 3), np.int64)
  return Codes(key, len(level), level.space, axes * units, axes / units, none, scanner)


def _extended(codes: Codes, level: Source, entries: np.ndarray, new: np.ndarray) -> Codes:
  """Returns the codes with those of the photographs at the positions `new`."""
  import faiss

  if not len(new):
    return codes
  # Another thread may be scanning the old ones.
  scanner = faiss.clone_index(codes.scanner) if codes is level.codes else codes.scanner
  numbers = level.numbers(new)
  for start in progress.track(range(0, len(numbers), _BLOCK_ROWS), "Preparing quick search"):
    rows = codes.space.rows(level.records(numbers[start : start + _BLOCK_ROWS]))
    scanner.add(np.hstack(rows) @ codes.projection)
  return codes._replace(entries=np.vstack([codes.entries, entries[new]]), scanner=scanner)


def _positions(coded: np.ndarray, entries: np.ndarray) -> np.ndarray:
  """Returns where each of the `coded` entries is among today's, or -1 if it is outdated."""
  found = np.searchsorted(entries[:, 0], coded[:, 0]).clip(max=len(entries) - 1)
  return np.where((entries[found] == coded).all(1), found, -1)
