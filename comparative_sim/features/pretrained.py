"""What the descriptors that use a pretrained network share."""

import dataclasses
from collections.abc import Sequence
from typing import Self

from comparative_sim.data.regions import Photo
from comparative_sim.features import base, cache, weights


@dataclasses.dataclass(frozen=True, eq=False)
class Pretrained(base.Descriptor):
  """Its weights are fetched at the start, but loaded only for a row that is not in the cache."""

  model: str  # A name on the Hugging Face hub, or a folder.

  def prepared(self, training_photos: Sequence[Photo], seed: int) -> Self:
    located = dataclasses.replace(self, model=weights.locate(self.model))
    _ = located.size  # Refuses a model of another family before the long download.
    weights.fetch(located.model, weights.TENSORS)
    return located

  def _hash(self) -> str:
    return cache.key(super()._hash(), weights.identity(self.model))
