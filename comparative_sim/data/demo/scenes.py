"""Writes the demo: synthetic scenes as LabelMe XML, and the tables that go with them."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image

from comparative_sim import progress
from comparative_sim.data import sheets
from comparative_sim.data.demo import painting, patterns
from comparative_sim.data.demo.catalogue import COMMON, RARE, STRANGER, Thing
from comparative_sim.data.demo.figures import FIGURES
from comparative_sim.errors import InputError

_TRAINING_SCENES = {"savanna": 33, "farm": 38, "reef": 29}
_TEST_SCENES = {"savanna": 22, "farm": 22, "reef": 16}
_TEST_REGIONS = 9  # Of each name, common or rare.
_PHOTOS = {"savanna": 14, "farm": 8, "reef": 8}
_PHOTO_REGIONS = 6  # Of each common name, and of the stranger.

Plan = list[tuple[str, list[Thing]]]  # Each scene's setting and things.


class Demo(NamedTuple):
  """Where the demo's parts are."""

  data: Path  # JPEG and LabelMe XML files, with train.txt and test.txt.
  similar: Path
  partition: Path
  photos: Path  # JPEG files with no annotation. What they show is in photos.csv, beside them.


def write(folder: Path, seed: int = 0) -> Demo:
  """Draws the demo into `folder`. The same seed gives the same files."""
  folder = Path(folder)
  demo = Demo(*(folder / name for name in ("scenes", "similar.csv", "partition.csv", "photos")))
  rng = np.random.default_rng(seed)
  things = COMMON + RARE
  try:
    _write_split(demo.data, "train", _deal(_TRAINING_SCENES, things, None, rng), rng)
    _write_split(demo.data, "test", _deal(_TEST_SCENES, things, _TEST_REGIONS, rng), rng)
    _write_photos(demo.photos, _deal(_PHOTOS, (*COMMON, STRANGER), _PHOTO_REGIONS, rng), rng)
  except OSError as error:
    raise InputError(
      f"Cannot write the demo to {folder}: {error.strerror or error}. Choose another place."
    ) from error
  sheets.write_csv(demo.similar, ["category", "aspect", "similar", "type"], _similarity_rows())
  sheets.write_csv(demo.partition, ["name", "partition"], ((t.name, t.setting) for t in things))
  return demo


def _deal(
  scenes: dict[str, int], things: Sequence[Thing], copies: int | None, rng: Generator
) -> Plan:
  """Deals `copies` of each thing, or else its training examples, among its setting's scenes."""
  plan: Plan = []
  for setting, count in scenes.items():
    hands: list[list[Thing]] = [[] for _ in range(count)]
    for thing in (thing for thing in things if thing.setting == setting):
      # Going round the emptiest scenes first keeps them even, and repeats a name only if it must.
      emptiest = np.argsort([len(hand) + rng.random() for hand in hands])
      for number in np.resize(emptiest, copies or thing.examples):
        hands[number].append(thing)
    plan += [(setting, [hand[i] for i in rng.permutation(len(hand))]) for hand in hands]
  return [plan[i] for i in rng.permutation(len(plan))]


def _draw(
  folder: Path, prefix: str, plan: Plan, rng: Generator
) -> Iterator[tuple[Path, list[tuple[str, np.ndarray]]]]:
  """Saves each scene as a JPEG file, and yields its path and named outlines."""
  folder.mkdir(parents=True, exist_ok=True)
  for number, (setting, things) in enumerate(progress.track(plan, "Drawing scenes"), 1):
    pixels, outlines = painting.scene(setting, things, rng)
    path = folder / f"{prefix}_{number:03}.jpg"
    Image.fromarray(pixels).save(path, quality=92)
    yield path, outlines


def _write_split(folder: Path, split: str, plan: Plan, rng: Generator) -> None:
  stems = []
  for path, outlines in _draw(folder, split, plan, rng):
    path.with_suffix(".xml").write_bytes(_labelme(path, outlines))
    stems.append(path.stem)
  (folder / f"{split}.txt").write_text("\n".join(stems) + "\n", "ascii")


def _write_photos(folder: Path, plan: Plan, rng: Generator) -> None:
  rows = [
    (path.name, name, *cv2.boundingRect(outline.astype(np.int32)))
    for path, outlines in _draw(folder, "photo", plan, rng)
    for name, outline in outlines
  ]
  sheets.write_csv(folder.with_suffix(".csv"), ["image", "name", "x", "y", "width", "height"], rows)


def _labelme(image: Path, outlines: Sequence[tuple[str, np.ndarray]]) -> bytes:
  def add(parent: ElementTree.Element, tag: str, **children: object) -> ElementTree.Element:
    element = ElementTree.SubElement(parent, tag)
    for child, value in children.items():
      ElementTree.SubElement(element, child).text = str(value)
    return element

  root = ElementTree.Element("annotation")
  add(root, "filename").text = image.name
  add(root, "folder").text = image.parent.name
  add(root, "source", sourceImage="Synthetic")
  add(root, "imagesize", nrows=painting.HEIGHT, ncols=painting.WIDTH)
  for number, (name, outline) in enumerate(outlines):
    polygon = add(add(root, "object", name=name, deleted=0, id=number), "polygon")
    for x, y in outline:
      add(polygon, "pt", x=x, y=y)
  return ElementTree.tostring(root)


def _similarity_rows() -> Iterator[tuple[str, str, str, str]]:
  """Yields the general rows as the catalogue gives them, and the others from shared traits."""
  for rare in RARE:
    yield rare.name, "general", rare.like, rare.type
    for aspect, trait in _traits(rare).items():
      alike = [common.name for common in COMMON if _traits(common).get(aspect) == trait]
      yield rare.name, aspect, "; ".join(alike), ""


def _traits(thing: Thing) -> dict[str, object]:
  traits = {
    "texture": patterns.spots if thing.pattern is patterns.rosettes else thing.pattern,
    "shape": FIGURES[thing.figure].family,
    "scene": thing.setting,
    "colour": thing.colour,
  }
  return {**traits, "striped": True} if thing.pattern is patterns.stripes else traits
