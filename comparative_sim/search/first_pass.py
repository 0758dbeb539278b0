"""The first pass over many boxes: FAISS scans short codes of all for a few worth exact scores.

A box's score is linear, so one scan of inner products gives it roughly. The codes can always be
made again, so a file that cannot be read or written is only a delay.

N: rows, F: the size of a meaning and an appearance together, R: the size of what is coded.
"""

import contextlib
import uuid
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from etils import epy

from comparative_sim import progress
from comparative_sim.search.levels import Level
from comparative_sim.search.space import Rows, Space

with epy.lazy_imports():  # A small index never needs it.
  import faiss

FORMAT_VERSION = 3  # Of the file, which is a FAISS index and then an .npz archive.
_PARTS = 128  # Of a code. Each part has four bits for two numbers.
_TRAINING_ROWS = 16_384
_BLOCK_ROWS = 2048  # So many are coded at once, while they are in the processor's cache.
_GROWTH = 4  # The codes are learned again when so many times more rows have been coded.
_UNSTORED = 0.01  # The share of new codes from which a search stores them.


class Codes(NamedTuple):
  key: str  # Of the files and settings that they were made from.
  learned_from: int  # So many rows.
  space: Space  # As it was then.
  projection: np.ndarray  # [F, R] from a row to what is coded
  adjoint: np.ndarray  # [F, R] from a probe to the vector that is scanned for
  entries: np.ndarray  # [photographs, (number, stamp, rows)] in the order of the codes
  scanner: Any  # A FAISS index.


class FirstPass:
  """Codes for every box of a level."""

  def __init__(self, level: Level, space: Space, path: Path, key: str):
    """Codes what the file at `path` lacks. Probes will be in that `space`."""
    self._starts, self._path = level.starts, path
    # A record that is made again gets a new place, so these change with a photograph's boxes.
    stamps = sum(part.starts + part.counts for part in level.parts)
    entries = np.column_stack([level.snapshot.numbers, stamps, level.counts])
    codes = _load(path, key, level)
    if codes is None or max(len(level), codes.scanner.ntotal) > _GROWTH * codes.learned_from:
      codes = _learn(level, space, key)
    is_new = entries[:, 2] > 0
    is_new[(positions := _positions(codes.entries, entries))[positions >= 0]] = False
    self.codes = _extended(codes, level, entries, np.flatnonzero(is_new))
    self._positions = _positions(self.codes.entries, entries)
    self._counts = self.codes.entries[:, 2].copy()
    self._firsts = self._counts.cumsum() - self._counts
    self._is_stored = not is_new.any()
    if entries[is_new, 2].sum() > _UNSTORED * len(level):
      self.store()
    # Today's space may have other axes than that of the codes.
    self._adjoint = self.codes.adjoint.copy()
    ends = len(self._adjoint) - np.cumsum([0, *(w.shape[1] for w in codes.space.whitenings[::-1])])
    pairs = zip(codes.space.whitenings[::-1], space.whitenings[::-1], strict=True)
    for end, start, (then, now) in zip(ends, ends[1:], pairs, strict=False):
      turn = now.T @ then / (then**2).sum(0)  # The axes of a whitening are orthogonal.
      self._adjoint[start:end] = turn @ self._adjoint[start:end]

  def scan(self, probe: Rows, count: int, allowed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the numbers of about the `count` best boxes for a probe, and their rough scores.

    Those fall, and are off by a constant. `allowed` [P] is a mask of photographs.
    """
    is_wanted, settings = (self._positions >= 0) & allowed[self._positions], None
    if not is_wanted.all():
      bits = np.packbits(np.repeat(is_wanted, self._counts), bitorder="little")
      selector = faiss.IDSelectorBitmap(len(bits), faiss.swig_ptr(bits))
      settings = faiss.SearchParameters()
      settings.sel = selector
    vectors = np.hstack(probe).astype(np.float32)[None] @ self._adjoint
    vectors = vectors[vectors.any(1)]  # FAISS would divide by their spread, which is 0.
    scores, found = self.codes.scanner.search(vectors, count, params=settings)
    scores, found = scores[found >= 0], found[found >= 0]
    entries = np.searchsorted(self._firsts, found, "right") - 1
    return self._starts[self._positions[entries]] + found - self._firsts[entries], scores

  def store(self) -> None:
    if self._is_stored:
      return
    codes, draft = self.codes, self._path.with_suffix(f".{uuid.uuid4().hex}.tmp")
    arrays: dict[str, Any] = codes._asdict()
    del arrays["space"], arrays["scanner"]
    for field in Space._fields[1:]:
      arrays |= {f"{field}{n}": value for n, value in enumerate(getattr(codes.space, field))}
    with contextlib.suppress(OSError):
      self._path.parent.mkdir(exist_ok=True)
      try:
        with draft.open("wb") as file:
          writer = faiss.PyCallbackIOWriter(file.write)  # type: ignore[attr-defined]
          faiss.write_index(codes.scanner, writer)
          np.savez(file, format_version=FORMAT_VERSION, **arrays)
        draft.replace(self._path)
      finally:
        draft.unlink(missing_ok=True)
    self._is_stored = True


def _load(path: Path, key: str, level: Level) -> Codes | None:
  """Inside the archive, the codes would be copied twice more."""
  try:
    with path.open("rb") as file, np.lib.npyio.NpzFile(file) as stored:
      if stored["format_version"] != FORMAT_VERSION or stored["key"] != key:
        return None
      numbers = range(len(level.columns))
      means, whitenings = ([stored[f"{f}{n}"] for n in numbers] for f in Space._fields[1:])
      projection, adjoint, entries = stored["projection"], stored["adjoint"], stored["entries"]
      learned_from, space = int(stored["learned_from"]), Space(level.columns, means, whitenings)
      file.seek(0)
      scanner = faiss.read_index(faiss.PyCallbackIOReader(file.read))  # type: ignore[attr-defined]
      return Codes(key, learned_from, space, projection, adjoint, entries, scanner)
  except (OSError, EOFError, KeyError, ValueError, RuntimeError, zipfile.BadZipFile):
    return None


def _learn(level: Level, space: Space, key: str) -> Codes:
  """Product quantisation of the rows' principal components."""
  drawn = np.random.default_rng(0).choice(len(level), min(_TRAINING_ROWS, len(level)), False)
  rows = space.rows(level.records(np.sort(drawn)))
  # A text's score should be coded as finely as the appearance, whatever their units.
  spread = np.sqrt(rows.meaning.var(0).sum()) or 1
  units = np.repeat([1.5 / spread, 1], [part.shape[1] for part in rows]).astype(np.float32)[:, None]
  flat = np.hstack(rows)
  axes = np.linalg.eigh(np.cov(flat.T * units, dtype=np.float32))[1][:, ::-1]
  parts = min(_PARTS, -(-len(axes) // 4) * 2)
  axes = np.pad(axes, ((0, 0), (0, 3)))  # A network may have only a handful of dimensions.
  # Each part gets a strong component and a weak one, so that none has too much to code.
  strong, weak = np.arange(parts), np.arange(2 * parts - 1, parts - 1, -1)
  axes = axes[:, np.column_stack([strong, weak]).ravel()]
  scanner = faiss.IndexPQFastScan(2 * parts, parts, 4, faiss.METRIC_INNER_PRODUCT)
  scanner.train(flat @ (axes * units))
  none = np.empty((0, 3), np.int64)
  return Codes(key, len(level), space, axes * units, axes / units, none, scanner)


def _extended(codes: Codes, level: Level, entries: np.ndarray, new: np.ndarray) -> Codes:
  """Returns the codes with those of the photographs at the positions `new`."""
  if not len(new):
    return codes
  numbers, width = level.numbers(new), sum(each.shape[1] for each in codes.space.whitenings)
  of_meaning, of_appearance = codes.projection[:-width], codes.projection[-width:]
  for start in progress.track(range(0, len(numbers), _BLOCK_ROWS), "Preparing the boxes"):
    rows = codes.space.rows(level.records(numbers[start : start + _BLOCK_ROWS]))
    codes.scanner.add(rows.meaning @ of_meaning + rows.appearance @ of_appearance)
  return codes._replace(entries=np.vstack([codes.entries, entries[new]]))


def _positions(coded: np.ndarray, entries: np.ndarray) -> np.ndarray:
  """Returns where each of the `coded` entries is among today's, or -1 if it is outdated."""
  found = np.searchsorted(entries[:, 0], coded[:, 0]).clip(max=len(entries) - 1)
  return np.where((entries[found] == coded).all(1), found, -1)
