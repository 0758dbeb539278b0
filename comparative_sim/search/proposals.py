"""A photograph's candidate boxes as rows of an index: from the detector, or from fixed windows.

W: boxes, E: the size of an embedding, D: the size of an appearance, T: texts.
"""

import dataclasses
import functools
import importlib.resources
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from PIL import Image

from comparative_sim import names
from comparative_sim.data.regions import Photo, Region
from comparative_sim.errors import InputError
from comparative_sim.features import (
  cache,
  dinov2,
  handcrafted,
  owlvit,
  picture,
  sift,
  weights,
  windows,
)
from comparative_sim.evaluation import boxes as geometry
from comparative_sim.search.catalogue import Catalogue


class OtherWeights(InputError):
  """A network is not the one that made the index."""


class Preset(NamedTuple):
  """How finely the networks look."""

  detector_scale: float  # Of the side that the detector was trained on.
  encoder_pixels: int


DEFAULT, WINDOWS = "default", "windows"
_NETWORK_PRESETS = {DEFAULT: Preset(1, 448 * 336), "quick": Preset(16 / 24, 192 * 14 * 14)}
PRESETS = (*_NETWORK_PRESETS, WINDOWS)

CODEBOOK_PHOTOS = 32  # From which the windows' SIFT words are learned.
BOXES = 72  # Kept of a photograph's detections.
_MOST_IOU = 0.6  # Between kept boxes.
_EMBEDDING_SIZE = 256
_TEMPLATES = ("{}", "a photo of a {}")


def row_type(embedding_size: int, appearance_size: int) -> np.dtype:
  """A box. Its logit for a unit text t is (`embedding` . t + `shift`) x `scale`."""
  return np.dtype(
    [
      ("photograph", "<u4"),  # Its number in the catalogue.
      ("box", "<i4", 4),  # x, y, width, height in the upright photograph
      ("objectness", "<f4"),  # The log-sum-exp of its logits for the vocabulary.
      ("shift", "<f4"),
      ("scale", "<f4"),
      ("steps", "<f4", 2),  # What one unit of each of the next two fields stands for.
      ("embedding", "i1", (embedding_size,)),
      ("appearance", "i1", (appearance_size,)),
    ]
  )


@dataclasses.dataclass(frozen=True, eq=False)
class Detector:
  """OWL-ViT's most object-like boxes, each with its embedding and DINOv2's view of it."""

  preset: str
  models: dict[str, str]  # "detector" and "encoder": a hub name or a folder.
  revisions: dict[str, str]
  appearance_size: int
  basis: np.ndarray  # [512, E] the directions in which embeddings and texts vary
  vocabulary: np.ndarray  # [T, E]

  reads_text = True
  least_size = (768, 768)  # At which a photograph must be decoded.

  @classmethod
  def create(cls, preset: str, detector: str | None, encoder: str | None) -> "Detector":
    """Downloads what is missing."""
    descriptor = dinov2.Dinov2(encoder or dinov2.MODEL).prepared([], 0)
    models = {"detector": owlvit.fetch(detector or owlvit.MODEL), "encoder": descriptor.model}
    revisions = {role: weights.revision(model) for role, model in models.items()}
    arrays = _text_arrays(models["detector"])
    return cls(preset, models, revisions, descriptor.size, *arrays)

  @property
  def row_type(self) -> np.dtype:
    return row_type(self.basis.shape[1], self.appearance_size)

  @functools.cached_property
  def fingerprint(self) -> str:
    return cache.key("rows", self.preset, self.revisions, self.basis, self.vocabulary)

  def model(self, role: str) -> str:
    """Returns a network's name, having checked that it still means the same weights."""
    self.check(role, self.models[role])
    return self.models[role]

  def check(self, role: str, model: str) -> None:
    if (found := weights.revision(model)) != self.revisions[role]:
      raise OtherWeights(
        f"This index was made with other weights: its {role} is {self.models[role]} at revision "
        f"{self.revisions[role][:12]}, and {model} is now {found[:12]}. Name the same weights with "
        f"--{role}, or index into a new folder."
      )

  def describe(
    self, image: Image.Image, size: tuple[int, int], boxes: np.ndarray | None = None, turn: int = 0
  ) -> np.ndarray:
    """Returns the rows of the photograph's candidates, or of the given `boxes` [W, 4].

    Args:
      image: the photograph, which may have been reduced.
      size: its full width and height, in which boxes are stated.
      boxes: each is described through the detection that stands for it best.
      turn: picks one of the local devices.
    """
    scale, pixels = _NETWORK_PRESETS[self.preset]
    devices = jax.local_devices()
    device = devices[turn % len(devices)]
    detector = _placed(owlvit.load_detector, self.model("detector"), device)
    found, objectness = _detect(detector, image, size, scale, self.basis, self.vocabulary)
    if boxes is None:
      kept = geometry.suppressed(found.boxes, objectness, BOXES, _MOST_IOU)
    else:
      # The detector is trained to leave all but one box of an object blank, so overlap alone
      # would often pick a blank one.
      overlaps = np.array([geometry.iou(found.boxes, box) for box in boxes])
      kept = np.argmax(8 * np.log(overlaps + 1e-9) + objectness, 1).tolist()
    boxes = found.boxes[kept] if boxes is None else boxes
    encoder = _placed(dinov2.load, self.model("encoder"), device)
    tokens = dinov2.patch_tokens(encoder, image, pixels)
    appearance = picture.Picture(Photo("", None, *size)).means(tokens, _regions(boxes))
    rows = _rows(boxes, found.embeddings[kept], appearance)
    rows["objectness"], rows["shift"] = objectness[kept], found.shifts[kept]
    rows["scale"] = found.scales[kept]
    return rows

  def embed(self, texts: Sequence[str]) -> np.ndarray:
    """Returns the vectors [T, E] of names or short phrases."""
    model = self.model("detector")
    for text in texts:
      if not self.fits(text):
        raise InputError(
          f"{text!r} is too long for the text model, which reads {owlvit.max_tokens(model) - 2} "
          "word pieces. Shorten it, and put the rest in the description."
        )
    return _embed(model, texts) @ self.basis

  def phrases(self, description: str) -> list[str]:
    """Breaks a description into runs of words that the text model can read."""
    found: list[str] = []
    for sentence in re.split(r"[;.]\s", description):
      found.append("")
      for word in sentence.split():
        if self.fits(_TEMPLATES[-1].format(longer := f"{found[-1]} {word}".strip())):
          found[-1] = longer
        else:
          found.append(word)
    return [phrase for phrase in found if phrase]

  def fits(self, text: str) -> bool:
    model = self.models["detector"]
    return owlvit.count_tokens(model, text) <= owlvit.max_tokens(model)


@dataclasses.dataclass(frozen=True, eq=False)
class Windows:
  """A few hundred fixed windows, with their texture and colour. It needs no download."""

  codebook: np.ndarray  # [words, 128] of SIFT

  preset = WINDOWS
  vocabulary = ()
  reads_text = False
  least_size = (640, 480)
  _TEXTURE = sift.Sift(words=128, step=6)
  _COLOUR = handcrafted.Colour(lightness_bins=3, chroma_bins=5)

  @classmethod
  def create(cls, photos: Sequence[Photo]) -> "Windows":
    return cls(cls._TEXTURE.prepared(photos, seed=0).codebook)

  @property
  def row_type(self) -> np.dtype:
    return row_type(0, self._TEXTURE.size + self._COLOUR.size)

  @functools.cached_property
  def fingerprint(self) -> str:
    return cache.key("rows", self.preset, self.codebook)

  def describe(
    self, image: Image.Image, size: tuple[int, int], boxes: np.ndarray | None = None, turn: int = 0
  ) -> np.ndarray:
    """As `Detector.describe`."""
    boxes = windows.propose(*size) if boxes is None else boxes
    decoded = picture.Picture(Photo("", None, *size))
    decoded.shared("pixels", lambda: np.asarray(image))
    both = dataclasses.replace(self._TEXTURE, codebook=self.codebook), self._COLOUR
    histograms = np.hstack([each.describe(decoded, _regions(boxes)) for each in both])
    return _rows(boxes, histograms[:, :0], np.sqrt(histograms))


Proposer = Detector | Windows


def to_settings(proposer: Proposer) -> dict[str, Any]:
  """Returns the proposer as the settings of a catalogue."""
  fields = {field.name: getattr(proposer, field.name) for field in dataclasses.fields(proposer)}
  arrays = {name: value for name, value in fields.items() if isinstance(value, np.ndarray)}
  plain = {name: value for name, value in fields.items() if name not in arrays}
  return {"proposer": {"preset": proposer.preset, **plain}, "arrays": arrays}


def from_settings(proposer: dict[str, Any], arrays: dict[str, Any]) -> Proposer:
  return Windows(**arrays) if proposer["preset"] == WINDOWS else Detector(**proposer, **arrays)


def stored(
  catalogue: Catalogue, preset: str | None, detector: str | None, encoder: str | None
) -> Proposer:
  """Returns an index's proposer, which must agree with what is given.

  The same weights under another name are recorded as having moved there.
  """
  proposer = from_settings(catalogue.setting("proposer"), catalogue.setting("arrays"))
  if preset not in (None, proposer.preset):
    raise InputError(
      f"This index was made with the preset {proposer.preset}, not {preset}, and their features "
      "do not mix. Leave --preset out, or index into a new folder."
    )
  given = given_models(proposer.preset, detector, encoder)
  if isinstance(proposer, Detector):
    for role, model in given.items():
      proposer.check(role, model)
    models = proposer.models | {role: weights.locate(model) for role, model in given.items()}
    if models != proposer.models:
      proposer = dataclasses.replace(proposer, models=models)
      catalogue.set(**to_settings(proposer))
  return proposer


def given_models(preset: str, detector: str | None, encoder: str | None) -> dict[str, str]:
  given = {role: model for role, model in (("detector", detector), ("encoder", encoder)) if model}
  if given and preset == WINDOWS:
    raise InputError(f"The preset windows uses no network, so it takes no --{next(iter(given))}.")
  return given


def detected_boxes(photo: picture.Picture, model: str) -> np.ndarray:
  """Returns the boxes [W, 4] that an index would keep of a photograph. They are cached."""

  def compute() -> np.ndarray:
    size = photo.photo.width, photo.photo.height
    detector = owlvit.load_detector(model)
    found, objectness = _detect(detector, photo.pixels, size, 1, *_text_arrays(model))
    return found.boxes[geometry.suppressed(found.boxes, objectness, BOXES, _MOST_IOU)]

  return cache.remember(cache.key("boxes", weights.revision(model), photo.key(())), compute)


def in_pixels(boxes: np.ndarray, size: tuple[int, int]) -> np.ndarray:
  """Turns the detector's `boxes` [W, 4] into whole pixels inside a photograph of that `size`."""
  centres, sides = boxes[:, :2] * size, boxes[:, 2:] * size
  near = np.clip(np.round(centres - sides / 2), 0, np.subtract(size, 1))
  far = np.clip(np.round(centres + sides / 2), near + 1, size)
  return np.hstack([near, far - near]).astype(int)


def _detect(
  detector: owlvit.Detector,
  image: Image.Image | np.ndarray,
  size: tuple[int, int],
  scale: float,
  basis: np.ndarray,
  vocabulary: np.ndarray,
) -> tuple[owlvit.Detections, np.ndarray]:
  """Returns all detections, in pixels and in the basis, and their objectness [W]."""
  side = round(scale * len(detector.positions)) * detector.patch
  found = owlvit.detect(
    detector, picture.resized(image, side, side, detector.preprocessing.resample)
  )
  found = found._replace(boxes=in_pixels(found.boxes, size), embeddings=found.embeddings @ basis)
  logits = (vocabulary @ found.embeddings.T + found.shifts) * found.scales
  return found, logits.max(0) + np.log(np.exp(logits - logits.max(0)).sum(0))


@weights.once
def _text_arrays(model: str) -> tuple[np.ndarray, np.ndarray]:
  """Returns `Detector.basis` and `Detector.vocabulary`, in half precision.

  The basis serves both the head's outputs and texts, so it does not depend on any photograph.
  """
  lines = importlib.resources.files(__package__).joinpath("vocabulary.txt").read_text("ascii")
  listed = ";".join(line for line in lines.splitlines() if not line.startswith("#"))
  words = [word.strip() for word in listed.split(";") if word.strip()]
  key = cache.key("vocabulary", weights.revision(model), words)
  texts = cache.remember(key, lambda: _embed(model, words))
  with weights.tensors(model) as read:
    head = read("class_head.dense0.weight").T
  both = np.vstack([head / np.linalg.norm(head), texts / np.linalg.norm(texts)])
  basis = np.linalg.svd(both, full_matrices=False)[2][:_EMBEDDING_SIZE].T.astype(np.float16)
  return basis, (texts @ basis).astype(np.float16)


def _embed(model: str, texts: Sequence[str]) -> np.ndarray:
  """Returns each text's unit mean [T, 512] over the templates."""
  prompts = [template.format(names.tidy(text)) for text in texts for template in _TEMPLATES]
  sums = owlvit.embed_texts(model, prompts).reshape(len(texts), len(_TEMPLATES), -1).sum(1)
  return sums / np.linalg.norm(sums, axis=1, keepdims=True)


@functools.lru_cache(maxsize=32)
def _copy_on(load: Any, model: str, revision: str, device: Any) -> Any:
  def place(leaf: Any) -> Any:
    return jax.device_put(leaf, device) if isinstance(leaf, jax.Array) else leaf

  return jax.tree.map(place, load(model))


def _placed(load: Any, model: str, device: Any) -> Any:
  """Returns a network whose weights are on `device`, so that it runs there."""
  if jax.local_device_count() == 1:
    return load(model)
  return _copy_on(load, model, weights.revision(model), device)


def _regions(boxes: np.ndarray) -> list[Region]:
  return [Region("", tuple(box)) for box in boxes.tolist()]


def _rows(boxes: np.ndarray, embeddings: np.ndarray, appearances: np.ndarray) -> np.ndarray:
  rows = np.zeros(len(boxes), row_type(embeddings.shape[1], appearances.shape[1]))
  rows["box"] = boxes
  for number, (field, values) in enumerate(
    (("embedding", embeddings), ("appearance", appearances))
  ):
    rows["steps"][:, number] = steps = np.abs(values).max(1, initial=1e-12) / 127
    rows[field] = np.round(values / steps[:, None])
  return rows
