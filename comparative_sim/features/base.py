"""What every descriptor is. N: regions, D: a descriptor's size."""

import abc
import dataclasses
import functools
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np

from comparative_sim.data.regions import Photo, Region
from comparative_sim.features import cache
from comparative_sim.features.picture import Picture


def setting(default: float, low: float, high: float) -> Any:
  """Declares a field that users may set to a number from `low` to `high`."""
  return dataclasses.field(default=default, metadata={"range": (low, high)})


def learned() -> Any:
  """Declares a field that holds an array, which `prepared` fills in."""
  return dataclasses.field(default_factory=lambda: np.empty(0), repr=False)


@dataclasses.dataclass(frozen=True, eq=False)
class Descriptor(abc.ABC):
  """A way to turn a region into a vector. Its fields are plain settings and learned arrays.

  Saved models and cached rows rely on the same fields giving the same rows in every release. So
  another computation is another kind, or a new setting whose default keeps the old rows.
  """

  costly: ClassVar[bool] = False  # Every region takes its own pass through a network.
  whole_image: ClassVar[bool] = False  # All regions of a photograph get the same row.
  reads_pixels: ClassVar[bool] = True  # If not, no image is needed and nothing is cached.

  @property
  @abc.abstractmethod
  def size(self) -> int:
    """The length D of a row."""

  @abc.abstractmethod
  def describe(self, picture: Picture, regions: Sequence[Region]) -> np.ndarray:
    """Returns the float32 rows [N, D] of some regions of one photograph."""

  def prepared(self, training_photos: Sequence[Photo], seed: int) -> Self:
    """Returns the descriptor ready for use, having learned or fetched whatever it needs."""
    return self

  @property
  def values(self) -> dict[str, Any]:
    """Every field, by name."""
    return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

  @functools.cached_property
  def fingerprint(self) -> str:
    """A hash of all that the rows depend on, besides the photograph and the region."""
    return self._hash()

  def _hash(self) -> str:
    """Extend this, not `fingerprint`: other threads would see the value that `super()` caches."""
    return cache.key(type(self).__name__, *self.values.values())
