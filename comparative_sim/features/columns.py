"""What networks make of a photograph, in a form that names no network.

A proposer finds a photograph's *boxes*, and picks a few of them as *crops*. The whole photograph
and its crops are its *views*. Each encoder's vectors are a *column*, either of boxes or of views.
An index stores them in *parts*, each of which is some records for each photograph:

  "boxes", "crops"            where they are, as `PLACE` records
  "NAME.boxes"                a column of boxes: a record for each box
  "NAME.whole", "NAME.crops"  a column of views: one record, and a record for each crop
  "motion"                    one `MOVEMENT` record

A frame with a fixed background has no boxes. Its crops are what differs from that background, and
its views may be copies of those of a near twin.

N: records, W: boxes, K: crops, D: the size of a vector.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
from PIL import Image

WHOLE, BOXES, CROPS, MOTION = "whole", "boxes", "crops", "motion"

PLACE = np.dtype(
  [
    ("box", "<i4", 4),  # x, y, width and height, in the upright photograph at its full size
    ("objectness", "<f4"),  # The log odds that it holds a distinct thing.
  ]
)

# Both are NaN for a photograph that has no fixed background.
MOVEMENT = np.dtype(
  [
    ("weight", "<f4"),  # How well the frame shows a moving thing, from 0 to about 1.
    ("presence", "<f4"),  # The log odds, from pixels alone, that something is there.
  ]
)

# A marked box's event, by a key that is the same in every index. The frames of one burst are no
# separate pieces of evidence.
EVENT, EVENT_KEY = "event", np.dtype([("key", "<i8")])

Parts = Mapping[str, np.ndarray]  # One photograph's records, by the part's name.
# One box as the learner sees it: a record of each column by the column's name, and its `PLACE`
# under BOXES. That of a mark also has its `EVENT`. A column that was not computed for it is
# absent.
Described = Mapping[str, np.void]

_SAME_THING = 0.5  # The IoU from which a crop shows what is in a box.


@runtime_checkable
class Encoder(Protocol):
  """A network of the user's own. If it reads words, it also has `embed_texts(texts)`."""

  name: str

  def embed_images(self, pictures: Sequence[Image.Image]) -> Any:
    """Returns vectors [N, D] of upright RGB pictures."""


class Column(NamedTuple):
  """One encoder's vectors. A text's score for a record is its vector . the text's + its bias."""

  name: str
  of_boxes: bool  # If not, it is of views.
  size: int
  reads_text: bool
  fingerprint: str  # Vectors can be compared only if this is the same.

  @property
  def parts(self) -> tuple[str, ...]:
    return tuple(self.part(kind) for kind in ((BOXES,) if self.of_boxes else (WHOLE, CROPS)))

  def part(self, kind: str) -> str:
    """Returns the name of its part for WHOLE, BOXES or CROPS."""
    return f"{self.name}.{kind}"


def places(boxes: np.ndarray, objectness: np.ndarray | float = 0.0) -> np.ndarray:
  """Returns `boxes` [W, 4] as `PLACE` records."""
  records = np.zeros(len(boxes), PLACE)
  records["box"], records["objectness"] = boxes, objectness
  return records


def motion(weight: float = np.nan, presence: float = np.nan) -> np.ndarray:
  """Returns a photograph's part MOTION."""
  return np.array([(weight, presence)], MOVEMENT)


def record_type(size: int) -> np.dtype:
  """A vector in eight bits, as `values` times `step`."""
  return np.dtype([("step", "<f4"), ("bias", "<f4"), ("values", "i1", (size,))])


def quantised(vectors: np.ndarray, bias: np.ndarray | float = 0.0) -> np.ndarray:
  """Returns the records [N] of `vectors` [N, D]."""
  records = np.zeros(len(vectors), record_type(vectors.shape[1]))
  records["step"] = steps = np.abs(vectors).max(1, initial=1e-12) / 127
  records["values"], records["bias"] = np.round(vectors / steps[:, None]), bias
  return records


def dequantised(records: np.ndarray) -> np.ndarray:
  """Returns the vectors [N, D] of `records` [N]."""
  return records["values"] * records["step"][:, None]


def view_of(boxes: np.ndarray, crops: np.ndarray) -> np.ndarray:
  """Returns the view [..., W] that shows each of `boxes` [..., W, 4] best.

  0 is the whole photograph, and k + 1 is the k-th of `crops` [..., K, 4]. Empty crops are padding.
  """
  boxes, crops = boxes[..., :, None, :].astype(float), crops[..., None, :, :].astype(float)
  near = np.maximum(boxes[..., :2], crops[..., :2])
  far = np.minimum(boxes[..., :2] + boxes[..., 2:], crops[..., :2] + crops[..., 2:])
  shared = np.maximum(far - near, 0).prod(-1)
  overlaps = shared / np.maximum(boxes[..., 2:].prod(-1) + crops[..., 2:].prod(-1) - shared, 1)
  whole = np.full((*overlaps.shape[:-1], 1), _SAME_THING)
  return np.concatenate([whole, overlaps], -1).argmax(-1)
