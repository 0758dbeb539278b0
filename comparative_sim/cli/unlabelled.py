"""Negatives from photographs without outlines: a random window is seldom the thing sought."""

import dataclasses
from pathlib import Path

import numpy as np

from comparative_sim.annotations import reading
from comparative_sim.errors import InputError
from comparative_sim.features import windows
from comparative_sim.model.sample import UNLABELLED
from comparative_sim.photos import images
from comparative_sim.photos.regions import Photo
from comparative_sim.progress import log

_MOST_PHOTOS = 256
_WINDOWS = 4096


def negatives(folder: Path, seed: int) -> list[Photo]:
  """Returns some of the folder's photographs, with random windows as nameless training regions."""
  random = np.random.default_rng(seed)
  found = reading.read_photos(folder).photos
  drawn = np.sort(random.permutation(len(found))[:_MOST_PHOTOS])
  photos = [found[number] for number in drawn if _is_whole(found[number])]
  if not photos:
    raise InputError(f"None of the photographs in {folder} can be read. Check --unlabelled.")

  def with_windows(photo: Photo) -> Photo:
    boxes = windows.propose(photo.width, photo.height).tolist()
    chosen = random.permutation(len(boxes))[: _WINDOWS // len(photos)].tolist()
    regions = [windows.Window(UNLABELLED, tuple(boxes[n]), number=n) for n in chosen]
    name = f"unlabelled: {photo.id}"
    return dataclasses.replace(photo, id=name, regions=tuple(regions), split="train")

  log.info(f"Drawing negatives from {len(photos):,} unlabelled photographs.")
  return [with_windows(photo) for photo in photos]


def _is_whole(photo: Photo) -> bool:
  try:
    return photo.path is not None and bool(images.header(photo.path, decode=True))
  except InputError as error:
    log.warning(f"Skipped {photo.id}: {error}")
    return False
