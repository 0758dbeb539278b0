"""A network of the user's own, as a column of views. N: pictures or texts, D: a vector's size."""

import dataclasses
import threading
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from PIL import Image

from comparative_sim.features import cache, columns
from comparative_sim.features.encoders import OfViews
from comparative_sim.features.weights import Unusable

_lock = threading.Lock()  # Photographs are described on several threads, which it may not expect.


@dataclasses.dataclass(frozen=True, eq=False)
class Custom(OfViews):
  """An index stores the network's name and size. The object must be given each time."""

  kind = "custom"
  least_size = (768, 768)

  name: str
  has_text_tower: bool
  encoder: Any = dataclasses.field(default=None, compare=False)

  @classmethod
  def create(cls, encoder: columns.Encoder) -> Self:
    name = name_of(encoder)
    trial = encoder.embed_images([Image.radial_gradient("L").convert("RGB")])
    size = _vectors(f"{name}'s embed_images", trial, 1, None).shape[1]
    return cls(size, name, callable(getattr(encoder, "embed_texts", None)), encoder)

  @property
  def column(self) -> str:
    return f"{self.kind}-{cache.key(self.name)[:8]}"

  @property
  def reads_text(self) -> bool:
    return self.has_text_tower

  @property
  def fingerprint(self) -> str:
    return cache.key(self.kind, self.name, self.size)

  def embed_views(self, images: Sequence[Image.Image]) -> np.ndarray:
    return self._call("embed_images", [image.copy() for image in images])  # It may change them.

  def read(self, texts: Sequence[str], templates: Sequence[str]) -> np.ndarray:
    return self._call("embed_texts", list(texts))

  def _call(self, method: str, inputs: list[Any]) -> np.ndarray:
    if not callable(function := getattr(self.encoder, method, None)):
      raise Unusable(
        f"This index was made with your own network {self.name!r}, whose {method} is needed now. "
        "Open it from Python with that object: Index(path, encoder=...)."
      )
    with _lock:
      return _vectors(f"{self.name}'s {method}", function(inputs), len(inputs), self.size)


def name_of(encoder: Any) -> str:
  """Returns the name of an object, having checked that it is an encoder."""
  if not callable(getattr(encoder, "embed_images", None)):
    raise Unusable(
      "An encoder is a name on the Hugging Face hub, a folder, or an object with a `name` and "
      f"`embed_images(pictures)`; got a {type(encoder).__name__}."
    )
  if not (isinstance(name := getattr(encoder, "name", None), str) and name.strip()):
    raise Unusable(
      f"The encoder {type(encoder).__name__} needs a `name`, such as 'bioclip-2', by which the "
      "index knows it. Change the name whenever its weights change."
    )
  return name


def _vectors(source: str, given: Any, count: int, size: int | None) -> np.ndarray:
  """Returns what the network gave as unit vectors [N, D]."""
  try:
    vectors = np.asarray(given).astype(np.float64, casting="same_kind")
  except (TypeError, ValueError, RuntimeError) as error:
    raise Unusable(
      f"{source} must return an array of numbers, and returned a {type(given).__name__}: {error}"
    ) from error
  if vectors.ndim != 2 or len(vectors) != count or not vectors.size:
    raise Unusable(
      f"{source} must return a row for each input, of the shape [{count}, {size or 'D'}], and "
      f"returned the shape {list(vectors.shape)}."
    )
  if size not in (None, vectors.shape[1]):
    raise Unusable(
      f"{source} returned vectors of {vectors.shape[1]:,} numbers, and this index holds vectors of "
      f"{size:,} under that name. Every picture and text must get the same size."
    )
  if not np.isfinite(vectors).all():
    raise Unusable(f"{source} returned NaN or infinity. Half precision can cause that.")
  if not (lengths := np.linalg.norm(vectors, axis=1, keepdims=True)).all():
    raise Unusable(f"{source} returned a vector of zeros, which is near to nothing.")
  return (vectors / lengths).astype(np.float32)
