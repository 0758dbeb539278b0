"""Paints one scene: a backdrop, and up to six things in two rows."""

import itertools
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator

from comparative_sim.data.demo.catalogue import PALETTES, Thing
from comparative_sim.data.demo.figures import FIGURES
from comparative_sim.data.demo.patterns import noise

WIDTH, HEIGHT = 320, 240
_PLACES = [(x, y) for y in (130, 228) for x in (56, 160, 264)]  # Of the feet; the back row first.
_FINE = 4  # Figures are drawn this many times too large, and shrunk for smooth edges.
_MARGIN = 5  # Around a figure's square, in its units.
_DARK = (38, 30, 32)

# The sky at the top and at the horizon, then each band of land: its height and its colour.
_BACKDROPS = {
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


def scene(
  setting: str, things: Sequence[Thing], rng: Generator
) -> tuple[np.ndarray, list[tuple[str, np.ndarray]]]:
  """Returns RGB pixels [HEIGHT, WIDTH, 3], and each thing's name and outline [P, (x, y)]."""
  canvas = _backdrop(setting, rng)
  places = sorted(rng.choice(len(_PLACES), len(things), replace=False))
  scenery_first = sorted(things, key=lambda t: FIGURES[t.figure].family not in ("tree", "building"))
  outlines = [
    (thing.name, _paint(canvas, thing, _PLACES[place], rng))
    for thing, place in zip(scenery_first, places, strict=True)
  ]
  canvas += 2 * rng.standard_normal((HEIGHT, WIDTH, 1), np.float32)  # A camera's grain.
  return canvas.clip(0, 255).astype(np.uint8), outlines


def _backdrop(setting: str, rng: Generator) -> np.ndarray:
  sky, bands = _BACKDROPS[setting]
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


def _paint(canvas: np.ndarray, thing: Thing, place: tuple[int, int], rng: Generator) -> np.ndarray:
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


def _pattern(thing: Thing, width: int, height: int, rng: Generator) -> np.ndarray:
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
