"""From photographs to the rows that `fit` and `score` take. N: regions, D: features."""

import os
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from comparative_sim import configuration
from comparative_sim.annotations import shapes
from comparative_sim.annotations.similarity import GENERAL
from comparative_sim.configs import FOR_PHOTOS
from comparative_sim.errors import InputError
from comparative_sim.features import descriptors, extraction
from comparative_sim.features.base import Descriptor
from comparative_sim.model import score
from comparative_sim.model.model import Model
from comparative_sim.photos import images as pictures
from comparative_sim.photos.regions import Photo, Region

_BATCH = 16  # Images that are on disk at a time, if they came from memory.


def embed(
  images: Any,
  model: Model | None = None,
  *,
  boxes: Any = None,
  masks: Any = None,
  config: configuration.Source = FOR_PHOTOS,
) -> Any:
  """Describes photographs, or regions of them, in order. Pictures are turned upright first.

  Args:
    images: a PIL image or a path, or a list of them.
    model: a run that was trained on photographs. The rows are then those that it scores.
    boxes: for each image, [n, 4] x, y, width and height in pixels. By default, the whole image.
    masks: or, for each image, booleans [n, height, width].
    config: without a `model`, its general aspect names the descriptor.

  Returns:
    Rows [N, D]. For a model that fuses several aspects, a mapping from each to its rows.
  """
  if boxes is not None and masks is not None:
    raise InputError("Pass `boxes` or `masks`, not both.")
  given = masks if boxes is None else boxes
  if isinstance(images, str | os.PathLike | Image.Image):
    images, given = [images], None if given is None else [given]
  images = list(images)
  outlines = [None] * len(images) if given is None else list(given)
  if len(outlines) != len(images):
    raise InputError(
      f"There are {len(images):,} images, and boxes or masks for {len(outlines):,}. Give each "
      "image a list of its own, which may be empty."
    )
  by_aspect = _descriptors(model, config)

  def photo(number: int, folder: Path) -> Photo:
    path = _as_file(images[number], folder / f"{number}.tiff")
    width, height = pictures.header(path).upright_size
    try:
      regions = _regions(outlines[number], width, height, are_masks=masks is not None)
    except InputError as error:
      raise InputError(f"A box or mask of image {number} cannot be used: {error}.") from error
    return Photo(str(number), path, width, height, regions)

  parts = {name: [np.empty((0, each.size), np.float32)] for name, each in by_aspect.items()}
  for start in range(0, len(images), _BATCH):
    with tempfile.TemporaryDirectory() as folder:
      photos = [photo(n, Path(folder)) for n in range(len(images))[start : start + _BATCH]]
      for name, described in extraction.describe(photos, by_aspect).items():
        parts[name].append(described[:])
  rows = {name: np.concatenate(found) for name, found in parts.items()}
  return rows if len(rows) > 1 else rows[GENERAL]


def _descriptors(model: Model | None, config: configuration.Source) -> Mapping[str, Descriptor]:
  if model is None:
    settings = configuration.get_config(config)
    general = settings.aspects.general
    if general.descriptor in ("sift", "scene"):
      raise InputError(
        "SIFT words need the codebook of a trained run. Pass that run as `model`, or use another "
        f'descriptor, such as config="{FOR_PHOTOS}".'
      )
    return {GENERAL: descriptors.create(general.descriptor, general.settings.to_dict(), [], 0)}
  if not isinstance(model, Model):
    raise InputError("`model` must come from `load`. Pass regions as boxes=... or masks=....")
  needed = score.needed(model)
  found = {name: descriptor for name in needed if (descriptor := model.aspects[name].descriptor)}
  if len(found) < len(needed):
    raise InputError(
      "This model was trained on your own features, so it cannot describe photographs. If they "
      "came from `embed`, call that again without a model."
    )
  return found


def _as_file(image: Any, spare: Path) -> Path:
  """An image in memory is saved without loss, so that it is read exactly as a file would be."""
  if isinstance(image, str | os.PathLike):
    if not Path(image).is_file():
      raise InputError(f"There is no file {image}. Pass photographs one by one, not their folder.")
    return Path(image)
  if not isinstance(image, Image.Image):
    raise InputError(
      f"`images` takes PIL images and paths; got a {type(image).__name__}. For an array of "
      "pixels, use PIL.Image.fromarray."
    )
  upright = ImageOps.exif_transpose(image)
  upright = upright.convert("RGBA") if upright.has_transparency_data else upright
  upright.save(spare, compression="raw")
  return spare


def _regions(outlines: Any, width: int, height: int, *, are_masks: bool) -> tuple[Region, ...]:
  if outlines is None:
    return (Region("", (0, 0, width, height)),)
  shape = (height, width) if are_masks else (4,)
  try:
    values = np.asarray(outlines, bool if are_masks else float)
  except (TypeError, ValueError) as error:
    raise InputError(f"each must be numbers of the shape {shape}") from error
  if values.size and shape not in (values.shape, values.shape[1:]):
    raise InputError(f"each must have the shape {shape}, and together they have {values.shape}")
  values = values.reshape(-1, *shape)
  if not are_masks and (values[:, 2:] <= 0).any():
    raise InputError("a box is x, y, width, height, with a width and a height above 0")
  parts = (
    shapes.pixels(value) if are_masks else shapes.rectangle([value[:2], value[:2] + value[2:]])
    for value in values
  )
  return tuple(shapes.region("", [part], width, height) for part in parts)
