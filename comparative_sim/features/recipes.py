"""What an index stores of each of its networks, so that it can run the same one again.

T: texts, D: the size of a vector.
"""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, TypeAlias

import numpy as np
from PIL import Image

from comparative_sim.features import cache, weights

Recipe: TypeAlias = Mapping[str, Any]  # JSON values and arrays, among them a "fingerprint".
# A photograph's upright pixels, which may have been reduced, and its full width and height.
Decoded: TypeAlias = tuple[Image.Image, tuple[int, int]]

_NOT_OF_VECTORS = ("model", "calibration")  # Where the weights lie, and how scores are read.


@dataclasses.dataclass(frozen=True, eq=False)
class Network:
  """A proposer or an encoder. Its fields are its recipe, and making one loads nothing.

  Indexes rely on the same fields giving the same vectors in every release. So another computation
  is another kind.
  """

  kind: ClassVar[str]
  least_size: ClassVar[tuple[int, int]]  # At which a photograph must be decoded.
  has_revision: ClassVar[bool] = False  # Its weights are known, so what it gives can be cached.

  size: int  # D

  @property
  def column(self) -> str:
    """The name of its column."""
    return self.kind

  @property
  def reads_text(self) -> bool:
    return False

  @property
  def values(self) -> dict[str, Any]:
    fields = dataclasses.fields(self)
    return {field.name: getattr(self, field.name) for field in fields if field.compare}

  @functools.cached_property
  def fingerprint(self) -> str:
    """A hash of all that its vectors depend on."""
    values = (value for name, value in self.values.items() if name not in _NOT_OF_VECTORS)
    return cache.key(self.kind, *values)

  def fits(self, text: str) -> bool:
    """Tells whether it reads the text to its end."""
    return True

  def read(self, texts: Sequence[str], templates: Sequence[str]) -> np.ndarray:
    """Returns the vectors [T, D] of texts, if it `reads_text`."""
    raise NotImplementedError


@dataclasses.dataclass(frozen=True, eq=False)
class Pretrained(Network):
  family: ClassVar[str]  # The `model_type` of its weights.
  option: ClassVar[str] = "encoder"  # With which a user names them.
  has_revision = True

  model: str  # A name on the Hugging Face hub, or a folder.
  revision: str

  def checked(self, model: str | None = None) -> str:
    """Returns the name of its weights, or another name, having checked that it means those."""
    model = model or self.model
    if (found := weights.revision(model)) != self.revision:
      raise weights.Unusable(
        f"This index was made with other weights: its {self.option} is {self.model} at revision "
        f"{self.revision[:12]}, and {model} is now {found[:12]}. Name the same weights with "
        f"--{self.option}, or give the new ones to `index`, which makes the vectors again."
      )
    return model
