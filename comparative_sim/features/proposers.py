"""What finds a photograph's boxes: a detector, or fixed windows.

W: boxes, E: the size of an embedding, T: texts.
"""

import dataclasses
import importlib.resources
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from PIL import Image

from comparative_sim.configs import index as presets
from comparative_sim.evaluation import boxes as geometry
from comparative_sim.features import cache, columns, picture, texts, weights, windows
from comparative_sim.features.recipes import Decoded, Network, Pretrained

TEMPLATES = ("{}", "a photo of a {}")  # The stored vocabulary was read with these.
_MOST_IOU = 0.6  # Between kept boxes.
_EMBEDDING_SIZE = 256
_STRIP = 0.07  # Of a photograph's height.


class Proposals(NamedTuple):
  """Boxes, each with its logit for a unit text t: `vectors` . t + `offsets`."""

  boxes: np.ndarray  # [W, 4]
  objectness: np.ndarray  # [W] the log-sum-exp of the logits for the vocabulary
  vectors: np.ndarray  # [W, E]
  offsets: np.ndarray  # [W]

  def take(self, numbers: Sequence[int] | np.ndarray) -> "Proposals":
    return Proposals(*(field[numbers] for field in self))

  def standing_for(self, boxes: np.ndarray) -> "Proposals":
    """Returns the given boxes, each with the values of the detection that stands for it best."""
    # The detector is trained to leave all but one box of an object blank, so overlap alone would
    # often pick a blank one.
    best = np.argmax(8 * np.log(self._overlaps(boxes) + 1e-9) + self.objectness, 1)
    return self.take(best)._replace(boxes=boxes)

  def found_again(self, boxes: np.ndarray) -> "Proposals":
    """As `standing_for`, for boxes that the same detector once proposed."""
    best = np.argmax(1e4 * self._overlaps(boxes) + self.objectness, 1)
    return self.take(best)._replace(boxes=boxes)

  def off_strips(self, size: tuple[int, int]) -> "Proposals":
    """Leaves out the boxes at the top and bottom, where a trap prints the time and its logo."""
    middles = (self.boxes[:, 1] + self.boxes[:, 3] / 2) / size[1]
    is_inside = np.abs(middles - 0.5) < 0.5 - _STRIP
    return self.take(np.flatnonzero(is_inside)) if is_inside.any() else self

  @property
  def records(self) -> np.ndarray:
    """With these, a text scores the log of its share against the vocabulary."""
    return columns.quantised(self.vectors, self.offsets - self.objectness)

  def _overlaps(self, boxes: np.ndarray) -> np.ndarray:
    return np.array([geometry.iou(self.boxes, box) for box in boxes])


@dataclasses.dataclass(frozen=True, eq=False)
class Detector(Pretrained):
  """OWL-ViT's most object-like boxes. Their embeddings are a column that reads words."""

  kind = "detections"
  family = "owlvit"
  option = "detector"
  least_size = (768, 768)

  scale: float  # Of the side that it was trained on.
  count: int  # Of the boxes that are kept.
  basis: np.ndarray  # [512, E] the directions in which embeddings and texts vary
  vocabulary: np.ndarray  # [T, E]

  @classmethod
  def create(cls, model: str, scale: float, count: int) -> Self:
    basis, vocabulary = _text_arrays(model)
    revision = weights.revision(model)
    return cls(basis.shape[1], model, revision, float(scale), count, basis, vocabulary)

  @property
  def reads_text(self) -> bool:
    return True

  def detect(self, pictures: Sequence[Decoded]) -> list[Proposals]:
    """Returns all of each photograph's detections."""
    from comparative_sim.features import devices, owlvit

    detector = devices.placed(owlvit.load_detector, self.checked())
    side = round(self.scale * len(detector.positions)) * detector.patch
    resample = detector.preprocessing.resample
    squares = [picture.resized(image, side, side, resample) for image, _ in pictures]
    found = devices.each(lambda batch: owlvit.detect(detector, batch), squares, detector.patch)
    basis, vocabulary = self.basis.astype(np.float32), self.vocabulary.astype(np.float32)
    proposals = []
    for (boxes, embeddings, shifts, scales), (_, size) in zip(found, pictures, strict=True):
      vectors, offsets = embeddings @ basis * scales[:, None], shifts * scales
      objectness = log_sum_exp(vocabulary @ vectors.T + offsets)
      proposals.append(Proposals(in_pixels(boxes, size), objectness, vectors, offsets))
    return proposals

  def kept(self, found: Proposals) -> Proposals:
    return found.take(geometry.suppressed(found.boxes, found.objectness, self.count, _MOST_IOU))

  def fits(self, text: str) -> bool:
    from comparative_sim.features import owlvit

    return len(owlvit.tokenize(self.model, text)) <= owlvit.max_tokens(self.model)

  def read(self, texts: Sequence[str], templates: Sequence[str]) -> np.ndarray:
    return _embed(self.checked(), texts) @ self.basis


@dataclasses.dataclass(frozen=True, eq=False)
class Windows(Network):
  """A few hundred fixed windows. They need no download, and have no column of their own."""

  kind = "windows"
  least_size = (640, 480)

  size: int = 0

  def boxes(self, size: tuple[int, int]) -> np.ndarray:
    return windows.propose(*size)


def detector_model(model: str | None = None) -> str:
  """Downloads a detector, by default the presets' one. Returns its name for `detected_boxes`."""
  from comparative_sim.features import owlvit

  return owlvit.fetch(model or presets.MODELS["owlvit"])


def detected_boxes(photo: picture.Picture, model: str) -> np.ndarray:
  """Returns the boxes [W, 4] that an index would keep of a photograph. They are cached."""

  def compute() -> np.ndarray:
    config = presets.get_config()
    detector = Detector.create(model, config.detector_scale, config.boxes)
    decoded = Image.fromarray(photo.pixels), (photo.photo.width, photo.photo.height)
    return detector.kept(detector.detect([decoded])[0]).boxes

  return cache.remember(cache.key("boxes", weights.revision(model), photo.key(())), compute)


def in_pixels(boxes: np.ndarray, size: tuple[int, int]) -> np.ndarray:
  """Turns the detector's `boxes` [W, 4] into whole pixels inside a photograph of that `size`."""
  centres, sides = boxes[:, :2] * size, boxes[:, 2:] * size
  near = np.clip(np.round(centres - sides / 2), 0, np.subtract(size, 1))
  far = np.clip(np.round(centres + sides / 2), near + 1, size)
  return np.hstack([near, far - near]).astype(int)


def log_sum_exp(logits: np.ndarray) -> np.ndarray:
  """[T, W] -> [W]"""
  return logits.max(0) + np.log(np.exp(logits - logits.max(0)).sum(0))


@weights.once
def _text_arrays(model: str) -> tuple[np.ndarray, np.ndarray]:
  """Returns `Detector.basis` and `Detector.vocabulary`, in half precision.

  The basis serves both the head's outputs and texts, so it does not depend on any photograph.
  """
  lines = importlib.resources.files(__package__).joinpath("vocabulary.txt").read_text("ascii")
  listed = ";".join(line for line in lines.splitlines() if not line.startswith("#"))
  words = [word.strip() for word in listed.split(";") if word.strip()]
  key = cache.key("vocabulary", weights.revision(model), words)
  vectors = cache.remember(key, lambda: _embed(model, words))
  with weights.tensors(model) as read:
    head = read("class_head.dense0.weight").T
  both = np.vstack([head / np.linalg.norm(head), vectors / np.linalg.norm(vectors)])
  basis = np.linalg.svd(both, full_matrices=False)[2][:_EMBEDDING_SIZE].T.astype(np.float16)
  return basis, (vectors @ basis).astype(np.float16)


def _embed(model: str, names: Sequence[str]) -> np.ndarray:
  from comparative_sim.features import owlvit

  return texts.mean_over(TEMPLATES, names, lambda prompts: owlvit.embed_texts(model, prompts))
