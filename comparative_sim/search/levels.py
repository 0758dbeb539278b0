"""Reads an index's records at one level: all of its boxes, or all of its views.

They are numbered photograph by photograph. A photograph's first view is the whole of it.
P: photographs, N: boxes or views.
"""

from collections.abc import Sequence

import numpy as np

from comparative_sim.features import columns
from comparative_sim.features.columns import BOXES, CROPS, WHOLE, Column
from comparative_sim.index.portable import Home
from comparative_sim.index.snapshot import Snapshot
from comparative_sim.search.space import Records

VIEWS = "views"


class Level:
  """The records of the columns that are complete or, for a model, of those that its `home` has."""

  def __init__(self, name: str, snapshot: Snapshot, home: Home | None):
    self.name, self.snapshot = name, snapshot
    self.excerpt = home.levels.get(name) if home else None
    used = self.excerpt.columns if self.excerpt else () if home else _complete(snapshot, name)
    kinds = [BOXES] if name == BOXES else [WHOLE, CROPS]
    kinds = [k for k in kinds if all(c.part(k) in snapshot.parts for c in used)]
    self.columns, self.parts = used, [snapshot.parts[c.part(k)] for c in used for k in kinds]
    # [kinds, P]. A record needs all of its columns, and a crop needs the whole.
    self._counts = np.zeros((len(kinds), len(snapshot)), np.int64)
    for number, kind in enumerate(kinds if used else ()):
      counts = np.min([snapshot.parts[column.part(kind)].counts for column in used], 0)
      self._counts[number] = counts * (self._counts[0] > 0 if number else 1)
    self.counts = self._counts.sum(0)
    self.starts, self._length = self.counts.cumsum() - self.counts, int(self.counts.sum())

  def __len__(self) -> int:
    return self._length

  def owners(self, numbers: np.ndarray) -> np.ndarray:
    """Returns the position [N] of each one's photograph."""
    return np.searchsorted(self.starts, numbers, "right") - 1

  def numbers(self, positions: np.ndarray) -> np.ndarray:
    """Returns the numbers [N] of all records of some photographs."""
    return runs(self.starts[positions], self.counts[positions])

  def padded(self, positions: np.ndarray) -> np.ndarray:
    """As `numbers`, in a line [P, n] for each photograph, which is filled up with -1."""
    slots = np.arange(self.counts[positions].max(initial=1))
    return np.where(slots < self.counts[positions, None], self.starts[positions, None] + slots, -1)

  def records(self, numbers: np.ndarray) -> Records:
    found = {
      c.name: self._read(numbers, c.parts, columns.record_type(c.size)) for c in self.columns
    }
    return found | ({BOXES: self.places(numbers)} if self.name == BOXES else {})

  def places(self, numbers: np.ndarray) -> np.ndarray:
    """Returns `PLACE` records in the shape of `numbers`. They are empty for a whole, and for -1."""
    found, parts = np.zeros(numbers.shape, columns.PLACE), [None, CROPS]
    found[numbers >= 0] = self._read(
      numbers[numbers >= 0], [BOXES] if self.name == BOXES else parts, columns.PLACE
    )
    return found

  def _read(self, numbers: np.ndarray, parts: Sequence[str | None], dtype: np.dtype) -> np.ndarray:
    """Reads each record from the part of its kind."""
    owners = self.owners(numbers)
    slots, found = numbers - self.starts[owners], np.zeros(len(numbers), dtype)
    plain = np.dtype((np.void, dtype.itemsize))  # NumPy copies these far faster than fields.
    for name, counts in zip(parts, self._counts[:, owners], strict=False):
      if name and (here := (slots >= 0) & (slots < counts)).any():
        part = self.snapshot.parts[name]
        found.view(plain)[here] = part.records.view(plain)[part.starts[owners[here]] + slots[here]]
      slots = slots - counts
    return found


def runs(starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
  """Returns so many numbers from each start on, one run after another."""
  return np.repeat(starts - counts.cumsum() + counts, counts) + np.arange(counts.sum())


def _complete(snapshot: Snapshot, name: str) -> list[Column]:
  """A column that is still being added joins in when it has caught up with the others."""
  own = [column for column in snapshot.networks.columns if column.of_boxes == (name == BOXES)]
  lacking = [snapshot.unfinished.get(column.parts[0], 0) for column in own]
  return [column for column, count in zip(own, lacking, strict=True) if count == min(lacking)]
