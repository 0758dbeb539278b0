"""An index's networks as one object, which is all that the rest of the library knows of them.

W: boxes, T: texts, D: the size of a vector.
"""

import dataclasses
import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np
from PIL import Image

from comparative_sim.configs import index as configs
from comparative_sim.features import (
  cache,
  columns,
  crops,
  custom,
  encoders,
  format_1,
  presets,
  proposers,
  stages,
  texts,
)
from comparative_sim.features.columns import BOXES, CROPS, MOTION, WHOLE, Column, Described
from comparative_sim.features.format_1 import parts_of_format_1 as parts_of_format_1
from comparative_sim.features.presets import CODEBOOK_PHOTOS as CODEBOOK_PHOTOS
from comparative_sim.features.recipes import Decoded, Network, Recipe
from comparative_sim.features.stages import Stage
from comparative_sim.features.weights import Unusable
from comparative_sim.photos.regions import Photo

# To add a kind of network, subclass `OfBoxes` or `OfViews`, and list it here and in `presets`.
_KINDS: dict[str, type[Network]] = {
  each.kind: each
  for each in (
    proposers.Detector,
    proposers.Windows,
    encoders.PatchMeans,
    encoders.Histograms,
    encoders.Meaning,
    encoders.ClassToken,
    custom.Custom,
  )
}
_NEARLY_ALL = 0.9  # The share of a picture's area from which a box is seen as the whole.
_CANVAS_SHARE = 0.35  # Of the side of the grey photograph that a crop is laid on.


class Networks:
  """A proposer, if there is one, and the encoders. Weights are loaded when first needed."""

  def __init__(
    self,
    preset: str,
    networks: Iterable[Network],
    crop_count: int = 0,
    templates: Sequence[str] | None = None,
    motion: bool | None = None,
  ):
    """`motion` is None for an index that was made before there was that choice."""
    self.preset, self._motion = preset, motion
    self._all = sorted(networks, key=lambda each: (list(_KINDS).index(each.kind), each.column))
    self._templates = templates or configs.get_config().templates
    self._proposer = next(
      (each for each in self._all if isinstance(each, proposers.Detector | proposers.Windows)), None
    )
    self._box_encoders = [each for each in self._all if isinstance(each, encoders.OfBoxes)]
    self._views = [each for each in self._all if isinstance(each, encoders.OfViews)]
    self._detector = self._proposer if isinstance(self._proposer, proposers.Detector) else None
    self._crop_count = crop_count if self._detector else 0
    self._readers = {
      each.column: texts.Reader(
        each, proposers.TEMPLATES if each is self._detector else self._templates
      )
      for each in self._all
    }

  @classmethod
  def create(
    cls,
    preset: presets.Preset = None,
    detector: presets.Model | None = None,
    encoder: presets.Encoders = None,
    photos: Sequence[Photo] = (),
  ) -> "Networks":
    """Returns the networks of a new index, having downloaded what is missing.

    Args:
      preset: a name, or a config as `configs.index` makes them.
      detector: a name on the hub or a folder, in place of the preset's.
      encoder: likewise, in place of the preset's model of the same family; or a `columns.Encoder`,
        in place of its view encoders; or a list of those.
      photos: about `CODEBOOK_PHOTOS` photographs, if the preset `needs_photos`.
    """
    return cls("", ()).extended(preset or configs.DEFAULT, detector, encoder, photos)

  @classmethod
  def restore(
    cls,
    recipes: Mapping[str, Recipe],
    detector: presets.Model | None = None,
    encoder: presets.Encoders = None,
  ) -> Self:
    """Undoes `recipes`. What is given must be the same networks, perhaps in another place."""
    networks = [_network(recipe) for recipe in recipes.values() if "kind" in recipe]
    preset = (recipes.get(BOXES) or next(iter(recipes.values())))["preset"]
    of_crops = recipes.get(CROPS, {"count": 0})
    networks = presets.reopened(networks, detector, encoder)
    return cls(preset, networks, of_crops["count"], None, of_crops.get(MOTION))

  @classmethod
  def of_format_1(cls, settings: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Self:
    return cls(settings["preset"], format_1.networks(settings, arrays))

  def extended(
    self,
    preset: presets.Preset = None,
    detector: presets.Model | None = None,
    encoder: presets.Encoders = None,
    photos: Sequence[Photo] = (),
  ) -> "Networks":
    """Returns these networks with what is asked for added or replaced, as `presets.extended`."""
    config = presets.config_of(preset) if preset else None
    networks = presets.extended(self._all, config, detector, encoder, photos)
    if config and (config.proposer or not self._proposer):
      return Networks(config.preset, networks, config.crops, config.templates, config.motion)
    motion = self._motion is not False
    return Networks(self.preset, networks, self._crop_count, self._templates, motion)

  def adopting(self, recipes: Mapping[str, Recipe]) -> "Networks":
    """Returns the networks of some `recipes`, with those of these that they do not replace."""
    replaced = (BOXES, CROPS) if BOXES in recipes else ()
    kept = {n: each for n, each in self.recipes.items() if n.rpartition(".")[2] not in replaced}
    return self.restore(kept | dict(recipes))

  @functools.cached_property
  def columns(self) -> tuple[Column, ...]:
    return tuple(
      Column(each.column, each not in self._views, each.size, each.reads_text, each.fingerprint)
      for each in self._all
      if each.size
    )

  @property
  def reads_text(self) -> bool:
    return any(each.reads_text for each in self._all)

  @property
  def least_size(self) -> tuple[int, int]:
    """At which a photograph must be decoded for `describe`."""
    return stages.least_size(self._all)

  @property
  def proposer(self) -> str | None:
    """Its kind, "detections" or "windows", or None if there are only whole photographs."""
    return self._proposer.kind if self._proposer else None

  @functools.cached_property
  def stages(self) -> tuple[Stage, ...]:
    found = [stages.of_wholes(self._views)] if self._views else []
    if self._proposer:
      views, reader = self._views if self._crop_count else [], self._readers[self._proposer.column]
      found += [
        stages.of_boxes(self._proposer, self._box_encoders, views, self._crop_count, reader)
      ]
    return tuple(found)

  @functools.cached_property
  def motion_stage(self) -> Stage | None:
    """It stands in for all `stages` where a photograph has a fixed background."""
    parts = [name for stage in self.stages for name in stage.parts]
    if not (self._motion and self._detector and CROPS in parts):
      return None
    reader = self._readers[self._detector.column]
    return stages.of_motion(self._detector, self._views, self._crop_count, reader, parts)

  def stage(self, name: str) -> Stage:
    return next(each for each in (*self.stages, self.motion_stage) if each and each.name == name)

  @functools.cached_property
  def part_types(self) -> dict[str, np.dtype]:
    """The type of each part that is made. Without crops, a column of views has only one part."""
    types = {name: columns.record_type(each.size) for each in self.columns for name in each.parts}
    found = {name: types.get(name, columns.PLACE) for each in self.stages for name in each.parts}
    return found | ({MOTION: columns.MOVEMENT} if self.motion_stage else {})

  @functools.cached_property
  def recipes(self) -> dict[str, Recipe]:
    """All that `restore` needs, by part. A part must be made again if its fingerprint changes."""
    found: dict[str, Any] = {}

    def add(name: str, values: Mapping[str, Any], *depends_on: object) -> None:
      found[name] = {**values, "preset": self.preset, "fingerprint": cache.key(name, *depends_on)}

    for each in self._views:
      add(stages.part(each, WHOLE), _values(each), each.fingerprint)
    if proposer := self._proposer:
      add(BOXES, _values(proposer), proposer.fingerprint)
      if self._detector:
        add(stages.part(proposer, BOXES), {}, proposer.fingerprint)
      for encoder in self._box_encoders:
        add(
          stages.part(encoder, BOXES), _values(encoder), encoder.fingerprint, proposer.fingerprint
        )
      if CROPS in self.part_types:
        values = {"count": self._crop_count, MOTION: self._motion}
        add(CROPS, values, proposer.fingerprint, self._crop_count)
        for each in self._views:
          add(stages.part(each, CROPS), {}, each.fingerprint, found[CROPS]["fingerprint"])
    if self.motion_stage:
      add(MOTION, {}, found[CROPS]["fingerprint"])
    return found

  def describe(
    self,
    image: Image.Image,
    size: tuple[int, int],
    boxes: np.ndarray | Sequence[Sequence[int]],
    views: Sequence[bool] | None = None,
  ) -> list[Described]:
    """Describes any `boxes` [W, 4] of a picture. One that is exactly all of it is taken for a crop.

    Args:
      image: the picture, which may have been reduced.
      size: its full width and height, in which boxes are stated.
      boxes: they need not be among those that the proposer finds.
      views: whether each box gets the columns of views, which take a pass for each box.
    """
    boxes = np.array(boxes, int).reshape(-1, 4)
    found: list[dict[str, Any]] = [{} for _ in boxes]

    def enter(chosen: np.ndarray, records: Mapping[str, np.ndarray]) -> None:
      for row, number in enumerate(np.flatnonzero(chosen)):
        found[number] |= {name: each[row] for name, each in records.items()}

    is_crop = (boxes == (0, 0, *size)).all(1) & bool(self._detector)
    if not is_crop.all():
      enter(~is_crop, self._of_boxes((image, size), boxes[~is_crop]))
    if is_crop.any():
      canvas, box = _on_canvas(image, size, self.least_size)
      records = self._of_boxes((canvas, canvas.size), np.array([box] * is_crop.sum()))
      records[BOXES]["box"] = boxes[is_crop]
      enter(is_crop, records)
    is_seen = np.ones(len(boxes), bool) if views is None else np.array(views, bool)
    seen = [
      image if box[2:].prod() >= _NEARLY_ALL * size[0] * size[1] else crops.cut(image, size, box)
      for box in boxes[is_seen]
    ]
    enter(is_seen, {each.column: stages.view_records(each, seen) for each in self._views})
    return list(found)

  def describe_picture(self, image: Image.Image) -> Described:
    """Describes an example that is itself a crop."""
    return self.describe(image, image.size, [(0, 0, *image.size)])[0]

  def embed_texts(self, column: Column, names: Sequence[str]) -> np.ndarray:
    """Returns the vectors [T, D] of names or short phrases, for a column that reads text."""
    return self._readers[column.name].embed(names)

  def phrases(self, column: Column, description: str) -> list[str]:
    """Breaks a description into runs of words that the column's network can read."""
    return self._readers[column.name].phrases(description)

  def vocabulary(self, column: Column) -> np.ndarray:
    """Returns the vectors [T, D] of everyday names. Only a detector's column has any."""
    if self._detector and column.name == self._detector.column:
      return self._detector.vocabulary.astype(np.float32)
    return np.empty((0, column.size), np.float32)

  def calibration(self, column: Column) -> tuple[float, float] | None:
    """Returns the scale and offset that turn a text's score into the network's own log odds.

    It is None for a column that reads no text, and for a user's network.
    """
    network = next(each for each in self._all if each.column == column.name)
    if isinstance(network, encoders.Meaning):
      return network.calibration[0], network.calibration[1]
    return (1.0, 0.0) if network is self._detector else None

  def _of_boxes(self, picture: Decoded, boxes: np.ndarray) -> dict[str, np.ndarray]:
    """Returns the places of the boxes, and their records by column."""
    found = {BOXES: columns.places(boxes)}
    if self._detector:
      detections = self._detector.detect([picture])[0].standing_for(boxes)
      found[BOXES]["objectness"] = detections.objectness
      found[self._detector.column] = detections.records
    for encoder in self._box_encoders:
      found[encoder.column] = columns.quantised(encoder.embed_boxes([picture], [boxes])[0])
    return found


def needs_photos(preset: presets.Preset) -> bool:
  """Tells whether the preset's networks learn from a sample of the photographs."""
  return "histograms" in presets.config_of(preset).box_encoders


def described(parts: columns.Parts) -> list[Described]:
  """Returns each box of some parts of boxes, such as those of `parts_of_format_1`."""
  named = {name.removesuffix(f".{BOXES}"): part for name, part in parts.items()}
  return [dict(zip(named, row, strict=True)) for row in zip(*named.values(), strict=True)]


def _values(network: Network) -> dict[str, Any]:
  return {"kind": network.kind, **network.values}


def _network(recipe: Recipe) -> Network:
  if recipe["kind"] not in _KINDS:
    raise Unusable(
      f"This index was made with a network of the kind {recipe['kind']!r}, which this release "
      "does not know. Upgrade comparative-sim."
    )
  kind = _KINDS[recipe["kind"]]
  fields = dataclasses.fields(kind)
  return kind(**{field.name: recipe[field.name] for field in fields if field.compare})


def _on_canvas(
  image: Image.Image, size: tuple[int, int], canvas_size: tuple[int, int]
) -> tuple[Image.Image, tuple[int, int, int, int]]:
  """The detector describes a thing that fills the picture quite unlike the same in a scene."""
  canvas = Image.new("RGB", canvas_size, (128, 128, 128))
  scale = _CANVAS_SHARE * canvas.width / max(size)
  width, height = (max(1, round(side * scale)) for side in size)
  x, y = (canvas.width - width) // 2, (canvas.height - height) // 2
  canvas.paste(image.resize((width, height), Image.Resampling.BICUBIC), (x, y))
  return canvas, (x, y, width, height)
