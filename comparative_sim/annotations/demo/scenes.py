"""Paints the demo's scenes, and writes them as LabelMe XML with the tables that go with them."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image

from comparative_sim import progress
from comparative_sim.annotations import sheets
from comparative_sim.annotations.demo import world
from comparative_sim.annotations.demo.world import (
  COMMON,
  FIGURES,
  PALETTES,
  RARE,
  STRANGER,
  DrawnThing,
  noise,
)
from comparative_sim.errors import InputError

_TRAINING_SCENES = {"savanna": 33, "farm": 38, "reef": 29}
_TEST_SCENES = {"savanna": 22, "farm": 22, "reef": 16}
_TEST_REGIONS = 9  # Of each name, common or rare.
_PHOTOS = {"savanna": 14, "farm": 8, "reef": 8}
_PHOTO_REGIONS = 6  # Of each common name, and of the stranger.


WIDTH, HEIGHT = 320, 240
_PLACES = [(x, y) for y in (130, 228) for x in (56, 160, 264)]  # Of the feet; the back row first.
_FINE = 4  # Figures are drawn this many times too large, and shrunk for smooth edges.
_MARGIN = 5  # Around a figure's square, in its units.
_DARK = (38, 30, 32)

# The sky at the top and at the horizon, then each band of land: its height and its colour.
_LANDSCAPES = {
  "savanna": (
    ((244, 170, 112), (254, 232, 180)),
    ((78, (206, 150, 128)), (100, (226, 200, 136)), (168, (208, 180, 116))),
  ),
  "farm": (
    ((122, 186, 236), (222, 240, 248)),
    ((76, (148, 184, 178)), (100, (178, 208, 130)), (168, (152, 192, 112))),
  ),
  "reef": (
    ((126, 212, 226), (62, 156, 200)),
    ((140, (52, 136, 184)), (178, (44, 116, 166)), (216, (218, 204, 164))),
  ),
}

Plan = list[tuple[str, list[DrawnThing]]]  # Each scene's setting and things.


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
    sheets.write_csv(demo.similar, ["category", "aspect", "similar", "type"], _similarity_rows())
    sheets.write_csv(demo.partition, ["name", "partition"], ((t.name, t.setting) for t in things))
  except OSError as error:
    raise InputError(
      f"Cannot write the demo to {folder}: {error.strerror or error}. Choose another place."
    ) from error
  return demo


def _deal(
  scenes: dict[str, int], things: Sequence[DrawnThing], copies: int | None, rng: Generator
) -> Plan:
  """Deals `copies` of each thing, or else its training examples, among its setting's scenes."""
  plan: Plan = []
  for setting, count in scenes.items():
    hands: list[list[DrawnThing]] = [[] for _ in range(count)]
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
    pixels, outlines = scene(setting, things, rng)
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
  add(root, "imagesize", nrows=HEIGHT, ncols=WIDTH)
  for number, (name, outline) in enumerate(outlines):
    polygon = add(add(root, "object", name=name, deleted=0, id=number), "polygon")
    for x, y in outline:
      add(polygon, "pt", x=x, y=y)
  return ElementTree.tostring(root)


def _similarity_rows() -> Iterator[tuple[str, str, str, str]]:
  """Yields the general rows as `world` gives them, and the others from shared traits."""
  for rare in RARE:
    yield rare.name, "general", rare.like, rare.type
    for aspect, trait in _traits(rare).items():
      alike = [common.name for common in COMMON if _traits(common).get(aspect) == trait]
      yield rare.name, aspect, "; ".join(alike), ""


def _traits(thing: DrawnThing) -> dict[str, object]:
  traits = {
    "texture": world.spots if thing.pattern is world.rosettes else thing.pattern,
    "shape": FIGURES[thing.figure].family,
    "scene": thing.setting,
    "colour": thing.colour,
  }
  return {**traits, "striped": True} if thing.pattern is world.stripes else traits


def scene(
  setting: str, things: Sequence[DrawnThing], rng: Generator
) -> tuple[np.ndarray, list[tuple[str, np.ndarray]]]:
  """Returns RGB pixels [HEIGHT, WIDTH, 3], and each thing's name and outline [P, (x, y)]."""
  canvas = _landscape(setting, rng)
  places = sorted(rng.choice(len(_PLACES), len(things), replace=False))
  scenery_first = sorted(things, key=lambda t: FIGURES[t.figure].family not in ("tree", "building"))
  outlines = [
    (thing.name, _paint(canvas, thing, _PLACES[place], rng))
    for thing, place in zip(scenery_first, places, strict=True)
  ]
  canvas += 2 * rng.standard_normal((HEIGHT, WIDTH, 1), np.float32)  # A camera's grain.
  return canvas.clip(0, 255).astype(np.uint8), outlines


def _landscape(setting: str, rng: Generator) -> np.ndarray:
  sky, bands = _LANDSCAPES[setting]
  y = np.arange(HEIGHT, dtype=np.float32)[:, None]
  canvas = np.full((HEIGHT, WIDTH, 3), sky[0], np.float32)
  _blend(canvas, sky[1], np.minimum(y / bands[0][0], 1))
  cloud_size = (24, 300) if setting == "reef" else (70, 16)  # Under water: shafts of light.
  _blend(canvas, (255, 255, 255), np.clip(0.2 * noise(canvas.shape, *cloud_size, rng), 0, 1))
  for height, colour in bands:
    ridge = height + 5 * noise((1, WIDTH), 70, 1, rng)[:1]
    _blend(canvas, colour, np.clip(y - ridge, 0, 1))
  canvas += (4 * (y / HEIGHT) ** 2 * noise(canvas.shape, 2, 5, rng))[..., None]  # Grass or sand.
  return canvas * rng.uniform(0.95, 1.03, 3).astype(np.float32)


def _paint(
  canvas: np.ndarray, thing: DrawnThing, place: tuple[int, int], rng: Generator
) -> np.ndarray:
  """Paints a thing with its feet near `place`, and returns its outline."""
  width = int(rng.integers(86, 112))
  height = int(width * rng.uniform(0.92, 1.08))
  left = np.clip(place[0] - width // 2 + rng.integers(-8, 9), 0, WIDTH - width)
  swims = thing.setting == "reef"
  top = np.clip(place[1] - height + rng.integers(-24 if swims else -4, 11), 0, HEIGHT - height)
  window = canvas[top : top + height, left : left + width]

  figure, facing = FIGURES[thing.figure], rng.choice([-1, 1])
  coat, trim, marks = (
    cv2.resize(_mask(strokes, rng), (width, height), interpolation=cv2.INTER_AREA)[:, ::facing]
    / np.float32(255)
    for strokes in (figure.coat, figure.trim, figure.marks)
  )
  whole = np.maximum(coat, trim)
  if not swims:
    shadow = np.zeros_like(whole)
    cv2.ellipse(shadow, (width // 2, int(0.95 * height)), (width // 3, 2), 0, 0, 360, (0.35,), -1)
    _blend(window, _DARK, cv2.blur(shadow, (9, 3)))

  coat_colour, ink, trim_colour = np.array(PALETTES[thing.colour]) * rng.uniform(0.93, 1.05, 3)
  paint = np.full_like(window, trim_colour)
  _blend(paint, coat_colour, coat)
  _blend(paint, ink, coat * _pattern(thing, width, height, rng))
  _blend(paint, _DARK, marks)
  rounded = cv2.GaussianBlur(whole, (0, 0), 3)  # Darker at the rim, and lit from above.
  paint *= (0.72 + 0.3 * rounded - 0.9 * (rounded - np.roll(rounded, -1, 0)))[..., None] ** 0.6
  _blend(window, paint, whole)

  solid = (whole > 0.3).astype(np.uint8)
  contours, _ = cv2.findContours(solid, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
  return cv2.approxPolyDP(max(contours, key=cv2.contourArea), 0.8, True)[:, 0] + (left, top)


def _pattern(thing: DrawnThing, width: int, height: int, rng: Generator) -> np.ndarray:
  """Returns the thing's pattern [height, width], at a size and slant of this one's own."""
  y, x = (np.mgrid[:height, :width] * rng.uniform(0.8, 1.25)).astype(np.float32)
  slant = rng.normal(0, 0.03 if FIGURES[thing.figure].family == "building" else 0.2)
  return thing.pattern(x + slant * y, y - slant * x, rng)


def _mask(strokes: str, rng: Generator) -> np.ndarray:
  """Draws the strokes of a `Figure`, each point a little out of place, as 0 and 255."""
  mask = np.zeros((_FINE * (100 + 2 * _MARGIN),) * 2, np.uint8)
  for stroke in filter(None, strokes.split(";")):
    points = np.array([point.split(",") for point in stroke.split()], float)
    points[:, :2] += _MARGIN + rng.uniform(-0.8, 0.8, (len(points), 2))
    if points.shape[1] == 2:
      cv2.fillPoly(mask, [(_FINE * points).astype(np.int32)], (255,))
      continue
    discs = [
      cv2.ellipse2Poly((x, y), (radius, radius), 0, 0, 360, 15)
      for x, y, radius in (_FINE * points).astype(int).tolist()
    ]
    for pair in itertools.pairwise([discs[0], *discs]):
      cv2.fillConvexPoly(mask, cv2.convexHull(np.concatenate(pair)), (255,))
  return mask


def _blend(pixels: np.ndarray, colour: Sequence[int] | np.ndarray, amount: np.ndarray) -> None:
  pixels += (np.asarray(colour, np.float32) - pixels) * amount[..., None]
