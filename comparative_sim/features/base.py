"""What every descriptor is. N: regions, D: a descriptor's size."""

import abc
import dataclasses
import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from comparative_sim.features import cache, weights
from comparative_sim.photos.regions import Photo, Region

if TYPE_CHECKING:  # A model on plain arrays needs no image decoder.
  from comparative_sim.features.picture import Picture


def setting(default: float, low: float, high: float) -> Any:
  """Declares a field that users may set to a number from `low` to `high`."""
  return dataclasses.field(default=default, metadata={"range": (low, high)})


def learned() -> Any:
  """Declares a field that holds an array, which `prepared` fills in."""
  return dataclasses.field(default_factory=lambda: np.empty(0), repr=False)


def recorded(default: object) -> Any:
  """Declares a field that is saved with a model, but that users do not set."""
  return dataclasses.field(default=default, kw_only=True, metadata={"recorded": True})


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
  def describe(self, picture: "Picture", regions: Sequence[Region]) -> np.ndarray:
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
    return cache.key(type(self).__name__, *self.values.values())


@dataclasses.dataclass(frozen=True, eq=False)
class PretrainedDescriptor(Descriptor):
  """Its weights are fetched at the start, but loaded only for a row that is not in the cache."""

  usual_preprocessing: ClassVar[weights.Preprocessing]  # That of the family's first models.

  model: str  # A name on the Hugging Face hub, or a folder.
  revision: str = recorded("")  # The weights that a saved model was trained on.
  reads_preprocessor: bool = recorded(True)  # Models saved in format 1 did not.
  reads_processor: bool = recorded(True)  # Models saved without this field did not.

  def prepared(self, training_photos: Sequence[Photo], seed: int) -> Self:
    located = dataclasses.replace(self, model=weights.locate(self.model))
    _ = self.size, located.preprocessing  # Refuses what is not supported before the long download.
    weights.fetch_tensors(located.model)
    return dataclasses.replace(located, revision=weights.revision(located.model))

  @functools.cached_property
  def preprocessing(self) -> weights.Preprocessing:
    """How images are made ready. Every row needs this, so the weights are checked here."""
    if self.revision and self.revision != weights.revision(self.model):
      raise weights.Unavailable(
        f"The files in {self.model} are not those that this model was trained on. Put those "
        "back, or train again."
      )
    if not self.reads_preprocessor:
      return self.usual_preprocessing
    return weights.preprocessing(self.model, self.usual_preprocessing, self.reads_processor)

  @functools.cached_property
  def fingerprint(self) -> str:
    shared = {field.name for field in dataclasses.fields(PretrainedDescriptor)}
    settings = [value for name, value in self.values.items() if name not in shared]
    revision = weights.revision(self.model)
    return cache.key(type(self).__name__, revision, self.preprocessing, *settings)
