"""A large index's first pass: FAISS scans short codes of all rows for a few worth exact scores.

A query's score is for the most part a linear function of a row's features, so one scan of inner
products serves every query. The codes can always be made again from the rows.

N: rows, F: the size of all features together, R: the size of what is coded.
"""

import uuid
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from comparative_sim import progress
from comparative_sim.search import space as spaces
from comparative_sim.search.catalogue import Catalogue
from comparative_sim.search.space import Features, Space

LEAST_ROWS = 65_536  # A smaller index is scored exactly, which is as quick.

_SETTING = "first_pass"
_PARTS, _PART_SIZE = 128, 2  # A code has four bits for each part.
_TRAINING_ROWS = 32_768
_BLOCK_ROWS = 16_384
_READ_BYTES = 2**24  # Each read waits for Python's lock, if another thread is busy.
_GROWTH = 4  # The space and the codes are learned again when the index has grown so many times.


class FirstPass(NamedTuple):
  space: Space  # Fixed, since the codes are made in it.
  projection: np.ndarray  # [F, R] from features to what is coded
  adjoint: np.ndarray  # [F, R] from a query's weights to the vector that is scanned for
  codes: Any  # A FAISS index of the first `codes.ntotal` rows.

  def shortlist(self, weights: Features, count: int) -> np.ndarray:
    """Returns the numbers of about the `count` best rows, for `weights` of one row."""
    found = self.codes.search(_flat(weights) @ self.adjoint, count)[1][0]
    return found[found >= 0]


def stamp(catalogue: Catalogue) -> str | None:
  """Returns a name that changes whenever the first pass does."""
  return catalogue.setting(f"{_SETTING}_file")


def load(catalogue: Catalogue) -> FirstPass | None:
  """Returns the stored first pass, if there is one and it can be read."""
  if not (stored := catalogue.setting(_SETTING)):
    return None
  import faiss

  try:
    with (catalogue.folder / str(stored["name"])).open("rb") as file:  # FAISS takes ASCII paths.
      codes = faiss.read_index(faiss.PyCallbackIOReader(file.read, _READ_BYTES))  # type: ignore[attr-defined]
  except (OSError, RuntimeError):
    return None
  space = Space(*(stored[field] for field in Space._fields))
  return FirstPass(space, stored["projection"], stored["adjoint"], codes)


def update(catalogue: Catalogue, rows: np.ndarray) -> None:
  """Codes the rows that are new. The caller holds `catalogue.writing`."""
  if len(rows) < LEAST_ROWS or not len(spans := catalogue.spans()):
    return
  import faiss

  learned_from = catalogue.setting(f"{_SETTING}_rows") or 0
  current = load(catalogue) if len(rows) < _GROWTH * learned_from else None
  if current is None:
    current, learned_from = _learn(rows, spans), len(rows)
  elif current.codes.ntotal == len(rows):
    return
  starts = range(current.codes.ntotal, len(rows), _BLOCK_ROWS)
  for start in progress.track(starts, "Preparing quick search"):
    features = current.space.features(rows[start : start + _BLOCK_ROWS])
    current.codes.add(_flat(features) @ current.projection)

  path = catalogue.folder / f"first-pass-{uuid.uuid4().hex}.faiss"
  with path.open("wb") as file:
    faiss.write_index(current.codes, faiss.PyCallbackIOWriter(file.write))  # type: ignore[attr-defined]
  arrays = {"projection": current.projection, "adjoint": current.adjoint, "name": path.name}
  catalogue.set(
    **{
      _SETTING: current.space._asdict() | arrays,
      f"{_SETTING}_file": path.name,
      f"{_SETTING}_rows": learned_from,
    }
  )
  _remove_others(path)


def _learn(rows: np.ndarray, spans: np.ndarray) -> FirstPass:
  """Product quantisation of the features' principal components."""
  import faiss

  space = spaces.estimate(rows, spans)
  features = space.features(rows[np.sort(spaces.sample(spans, _TRAINING_ROWS))])
  # A name's score should be coded as finely as the looks, whatever their units.
  spread = np.sqrt(features.semantics.var(0).sum()) or 1
  one = np.ones_like(features.objectness[:1])
  units = _flat(
    Features(
      np.ones_like(features.semantics[:1]) * 1.5 / spread,
      one * 1.5 / spread,
      np.ones_like(features.looks[:1]),
    )
  ).T
  flat = _flat(features)
  axes = np.linalg.eigh(np.cov(flat.T * units, dtype=np.float32))[1][:, ::-1]
  parts = min(_PARTS, len(axes) // _PART_SIZE // 2 * 2)
  # Each part gets a strong component and a weak one, so that none has too much to code.
  strong, weak = np.arange(parts), np.arange(2 * parts - 1, parts - 1, -1)
  axes = axes[:, np.column_stack([strong, weak]).ravel()]
  codes = faiss.IndexPQFastScan(parts * _PART_SIZE, parts, 4, faiss.METRIC_INNER_PRODUCT)
  codes.train(flat @ (axes * units))
  return FirstPass(space, axes * units, axes / units, codes)


def _flat(features: Features) -> np.ndarray:
  """[N, F]."""
  return np.column_stack(features).astype(np.float32, copy=False)


def _remove_others(path: Path) -> None:
  for other in path.parent.glob(f"first-pass-{'[0-9a-f]' * 32}.faiss"):
    if other != path:
      other.unlink()
