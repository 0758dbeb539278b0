"""The things of the demo's world: their patterns and silhouettes, their homes and their likes.

A pattern maps pixel coordinates [H, W] to the amount of ink [H, W], from 0 to 1. A silhouette lies
on a square 100 units wide, with y pointing down. Animals face right.
"""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

Pattern = Callable[[np.ndarray, np.ndarray, Generator], np.ndarray]


def noise(shape: tuple[int, ...], width: float, height: float, rng: Generator) -> np.ndarray:
  """Returns smooth noise of about unit variance, with blobs `width` by `height` pixels."""
  coarse = rng.standard_normal((int(shape[0] / height) + 2, int(shape[1] / width) + 2), np.float32)
  return cv2.resize(coarse, (shape[1], shape[0]), interpolation=cv2.INTER_CUBIC)


def _inside(distance: np.ndarray) -> np.ndarray:
  """Turns a signed distance in pixels into ink with a smooth edge."""
  return np.clip(0.5 + distance, 0, 1)


def _nearest_two(x: np.ndarray, y: np.ndarray, spacing: float, rng: Generator) -> np.ndarray:
  """Returns the distances [2, H, W] to the nearest two points of a jittered grid."""
  jitter = rng.uniform(0.2, 0.8, (2, 32, 32)).astype(np.float32)
  across, down = np.mgrid[-1:2, -1:2].reshape(2, 9, 1, 1).astype(np.float32)
  column, row = np.floor(x / spacing) + across, np.floor(y / spacing) + down
  dx, dy = jitter[:, row.astype(int) % 32, column.astype(int) % 32]
  return np.sort(np.hypot((column + dx) * spacing - x, (row + dy) * spacing - y), axis=0)[:2]


def spots(x: np.ndarray, y: np.ndarray, rng: Generator) -> np.ndarray:
  return _inside(2.3 - _nearest_two(x, y, 7.5, rng)[0])


def rosettes(x: np.ndarray, y: np.ndarray, rng: Generator) -> np.ndarray:
  distance = _nearest_two(x, y, 8.5, rng)[0]
  return _inside(2.9 - distance) * (1 - 0.6 * _inside(1.5 - distance))


def stripes(x: np.ndarray, y: np.ndarray, rng: Generator) -> np.ndarray:
  return _inside(1.5 * np.sin(0.8 * x + 0.7 * noise(x.shape, 18, 14, rng)) - 0.3)


def plates(x: np.ndarray, y: np.ndarray, rng: Generator) -> np.ndarray:
  first, second = _nearest_two(x, y, 10, rng)
  return _inside((second - first) / 2 - 0.9)


def scales(x: np.ndarray, y: np.ndarray, rng: Generator) -> np.ndarray:
  along = (y + 4 * (x // 6 % 2)) % 8 - 4
  return 0.7 * _inside(0.7 - np.abs(np.hypot(6 - x % 6, along) - 5))


def bricks(x: np.ndarray, y: np.ndarray, rng: Generator) -> np.ndarray:
  joint = np.minimum(np.abs(y % 6 - 3), np.abs((x + 6 * ((y + 3) // 6 % 2)) % 12 - 6))
  return 0.7 * _inside(0.6 - joint)


def fur(x: np.ndarray, y: np.ndarray, rng: Generator) -> np.ndarray:
  return np.clip(0.2 + 0.13 * noise(x.shape, 9, 1.6, rng), 0, 1)


def wool(x: np.ndarray, y: np.ndarray, rng: Generator) -> np.ndarray:
  return 0.4 * _inside(0.8 - np.abs(_nearest_two(x, y, 8, rng)[0] - 3.2))


def leaves(x: np.ndarray, y: np.ndarray, rng: Generator) -> np.ndarray:
  return 0.7 * _inside(0.8 * noise(x.shape, 3.5, 3, rng))


class Figure(NamedTuple):
  """Strokes are separated by ";". Points "x,y,radius" make a tapered line, and "x,y" a polygon."""

  family: str  # Figures of one family are alike in shape.
  coat: str  # Strokes that carry the pattern.
  trim: str = ""  # Strokes behind those, in the second colour.
  marks: str = ""  # Dark strokes on top: eyes, doors and windows.


_PAWS = (
  "25,66,9 20,84,4.5 20,97,3.5 24,98,3; 32,68,7 33,85,4 37,98,3.2;"
  "60,68,7 58,85,4 57,98,3.2; 66,66,8 69,84,4.5 72,97,3.5 76,98,3;"
)
_HOOVES = (
  "24,55,10 19,76,4 19,98,2.8; 30,58,7 30,78,3.5 34,98,2.6;"
  "58,58,7 57,78,3.5 55,98,2.6; 64,55,8 67,78,3.5 70,98,2.8;"
)
_TREE_TRUNK = "50,98,5 50,70,3.5 36,44,2; 50,70,3.5 64,44,2"

FIGURES = {
  "cat": Figure(
    "feline",
    _PAWS + "28,60,14 46,61,14 63,59,15 78,49,10 85,46,11 92,50,6; 18,54,3 7,60,3 4,44,2.8;"
    "77,41 78,29 85,37; 85,37 91,29 93,42",
    marks="88,44,1.5; 96,48,1.5",
  ),
  "long-eared cat": Figure(
    "feline",
    _HOOVES + "27,53,14 46,54,14 62,52,14 77,36,8 82,32,10 90,36,5; 16,47,3.5 8,62,3;"
    "76,26,4.5 73,14,3.5; 85,24,4.5 88,13,3.5",
    marks="85,31,1.5; 94,35,1.4",
  ),
  "maned cat": Figure(
    "feline",
    _PAWS + "28,60,14 46,61,14 62,60,15; 84,46,10 92,50,6; 18,54,2.5 7,62,2 5,74,2",
    "78,47,20 74,60,13; 5,76,4",
    "87,44,1.5; 96,48,1.5",
  ),
  "dog": Figure(
    "feline",
    _PAWS + "28,60,13 46,60,12 63,60,15 76,42,9 80,37,10 94,41,4.5; 18,54,3 10,46,2.5 9,34,2",
    marks="83,35,1.5; 97,40,2; 74,32,3 71,45,3.5",
  ),
  "horse": Figure(
    "hoofed",
    _HOOVES + "28,49,15 45,51,15 61,49,15 78,20,8 93,32,5; 75,16 76,4 82,13",
    "72,14,5 56,36,5; 16,42,3 8,54,4.5 8,74,2.5",
    "83,20,1.5",
  ),
  "antelope": Figure(
    "hoofed",
    _HOOVES + "28,52,13 45,53,13 61,52,13 75,32,5.5 79,27,7 91,33,3.5; 17,45,3 10,50,2",
    "76,23,2.2 70,12,1.8 73,2,1; 81,22,2.2 79,12,1.8 84,3,1",
    "82,26,1.5",
  ),
  "giraffe": Figure(
    "long-necked",
    "28,62,9 24,80,4 24,99,3; 35,64,6 37,82,3.5 39,99,3; 55,60,7 54,80,3.5 53,99,3;"
    "60,58,8 64,80,3.5 66,99,3; 31,57,12 56,52,15 68,26,7 75,12,6.5 88,17,3.5",
    "72,8,1.3 70,1,1.6; 77,7,1.3 77,1,1.6; 21,52,1.5 14,70,2",
    "79,11,1.3",
  ),
  "llama": Figure(
    "long-necked",
    "30,60,16 58,60,16 68,42,9 70,20,8; 16,50,5",
    "26,70,5 23,98,3; 36,70,5 38,98,3; 54,70,5 53,98,3; 63,70,5 66,98,3; 74,19,6 86,23,4;"
    "68,13,2.5 66,3,1.6; 74,13,2.5 75,3,1.6",
    "80,18,1.3",
  ),
  "sheep": Figure(
    "hoofed",
    "28,62,19; 44,58,20; 60,60,20; 36,70,15; 54,70,15; 10,56,5",
    "27,78,4 25,98,3; 37,78,4 38,98,3; 55,78,4 54,98,3; 64,76,4 67,98,3; 82,48,9 92,56,5.5;"
    "80,40,3 72,36,2",
    "87,48,1.5",
  ),
  "hen": Figure(
    "bird",
    "46,64,23 68,48,11 72,32,10; 34,60,16 16,36,8; 30,62,12 10,52,6",
    "68,21,4; 74,19,4; 80,28 92,34 80,38; 42,84,2 42,98,1.8 49,99,1.5; 54,84,2 55,98,1.8 62,99,1.5",
    "75,30,1.6",
  ),
  "duck": Figure(
    "bird",
    "12,58,4 34,72,17 58,72,19; 68,62,8 70,44,6.5 73,36,11",
    "82,37,4 96,40,2.5; 42,88,2 42,98,2 50,99,2; 54,88,2 56,98,2 64,99,2",
    "76,33,1.6",
  ),
  "ostrich": Figure(
    "bird",
    "14,40,8 32,50,17 52,50,19",
    "64,48,5 74,34,3.5 73,10,3 76,8,5.5 88,10,1.5; 38,64,4 34,82,2.2 38,99,2 44,99,1.5;"
    "50,64,4 54,82,2.2 54,99,2 61,99,1.5",
    "77,7,1.3",
  ),
  "turtle": Figure(
    "shelled",
    "10,84 13,68 22,55 36,48 52,48 66,55 75,68 78,84 44,89",
    "74,78,6 88,70,8 93,72,6; 24,84,7 17,96,4.5; 62,84,7 70,96,4.5; 12,82,3 2,86,1",
    "91,68,1.5",
  ),
  "fish": Figure(
    "fish",
    "22,60,6 44,60,20 62,60,23 84,61,11",
    "26,60 2,40 8,60 2,80; 36,46 50,27 72,42; 44,76 46,91 64,80",
    "84,56,2.4",
  ),
  "tall fish": Figure(
    "fish",
    "26,56,6 56,56,26 84,57,7; 34,48 28,12 70,36; 34,64 28,98 70,76",
    "28,56 6,40 10,56 6,72",
    "78,52,2.4",
  ),
  "round fish": Figure("fish", "24,60,5 58,60,31", "26,60 6,46 6,74; 86,62,5 93,62,3", "76,52,3"),
  "shark": Figure(
    "fish",
    "14,60,4 42,60,14 66,60,16 95,61,4; 18,60 2,34 8,60 3,78; 42,50 46,26 66,48; 56,70 48,90 72,70",
    marks="84,56,1.6",
  ),
  "star": Figure(
    "armed",
    "50,56,17 50,12,5; 50,56,17 92,43,5; 50,56,17 76,92,5; 50,56,17 24,92,5; 50,56,17 8,43,5",
  ),
  "octopus": Figure(
    "armed",
    "50,32,24 50,52,17; 40,58,7 22,72,5 8,64,2.5; 44,62,7 34,84,5 20,92,2.5; 50,62,7 52,96,3;"
    "56,62,7 68,84,5 82,90,2.5; 60,58,7 80,70,5 93,60,2.5",
    marks="42,47,2.4; 58,47,2.4",
  ),
  "round tree": Figure("tree", "50,26,23; 28,44,20; 72,44,20; 50,50,20", _TREE_TRUNK),
  "flat tree": Figure("tree", "14,40,11 50,34,19 86,40,11; 34,24,11 66,24,11", _TREE_TRUNK),
  "conifer": Figure(
    "tree", "50,0 72,36 28,36; 50,18 81,60 19,60; 50,38 90,85 10,85", "50,98,4.5 50,80,4"
  ),
  "house": Figure(
    "building",
    "12,48 88,48 88,100 12,100",
    "3,49 22,18 78,18 97,49; 66,8 74,8 74,20 66,20",
    "26,72 39,72 39,100 26,100; 58,62 74,62 74,77 58,77",
  ),
  "barn": Figure(
    "building",
    "10,100 10,50 26,26 50,16 74,26 90,50 90,100",
    "7,52,3 24,24,3 50,13,3 76,24,3 93,52,3",
    "39,72 61,72 61,100 39,100; 50,40,5",
  ),
  "tower": Figure(
    "building",
    "31,28 69,28 75,100 25,100",
    "24,29 50,0 76,29",
    "45,84 55,84 55,100 45,100; 50,44,3.5 50,52,3.5",
  ),
}


# The colours of a coat, of its pattern and of its trim.
PALETTES = {
  "gold": ((232, 178, 84), (66, 40, 22), (140, 82, 36)),
  "orange": ((238, 124, 44), (52, 32, 28), (214, 84, 36)),
  "white": ((244, 240, 230), (44, 42, 48), (104, 92, 88)),
  "brown": ((168, 108, 62), (70, 40, 24), (84, 54, 36)),
  "grey": ((160, 168, 180), (58, 64, 80), (118, 108, 116)),
  "green": ((122, 174, 78), (32, 90, 52), (120, 98, 58)),
  "red": ((200, 74, 58), (250, 224, 196), (112, 60, 56)),
}


class DrawnThing(NamedTuple):
  name: str
  setting: str
  figure: str
  pattern: Pattern
  colour: str
  examples: int  # Its regions in the training scenes.
  like: str = ""  # For a rare thing, what a person would say that it is like.
  type: str = ""


_SAME, _NEAR, _FAR, _VERY_FAR = "synonymous", "near synonymous", "different", "very different"

COMMON = (
  DrawnThing("acacia", "savanna", "flat tree", leaves, "green", 44),
  DrawnThing("zebra", "savanna", "horse", stripes, "white", 38),
  DrawnThing("leopard", "savanna", "cat", rosettes, "gold", 30),
  DrawnThing("giraffe", "savanna", "giraffe", plates, "gold", 22),
  DrawnThing("oak", "farm", "round tree", leaves, "green", 48),
  DrawnThing("sheep", "farm", "sheep", wool, "white", 36),
  DrawnThing("house", "farm", "house", bricks, "red", 28),
  DrawnThing("horse", "farm", "horse", fur, "brown", 24),
  DrawnThing("hen", "farm", "hen", scales, "orange", 20),
  DrawnThing("cod", "reef", "fish", scales, "grey", 42),
  DrawnThing("clownfish", "reef", "fish", stripes, "orange", 32),
  DrawnThing("starfish", "reef", "star", spots, "red", 26),
  DrawnThing("turtle", "reef", "turtle", plates, "green", 20),
)

RARE = (
  DrawnThing("cheetah", "savanna", "cat", spots, "gold", 0, "leopard", _NEAR),
  DrawnThing("tiger", "savanna", "cat", stripes, "orange", 0, "leopard; zebra", _FAR),
  DrawnThing("lion", "savanna", "maned cat", fur, "gold", 3, "leopard; horse", _NEAR),
  DrawnThing("okapi", "savanna", "antelope", stripes, "brown", 0, "zebra; giraffe", _NEAR),
  DrawnThing("antelope", "savanna", "antelope", fur, "brown", 6, "horse", _FAR),
  DrawnThing("ostrich", "savanna", "ostrich", scales, "grey", 2, "hen", _FAR),
  DrawnThing("tortoise", "savanna", "turtle", plates, "brown", 0, "turtle", _SAME),
  DrawnThing("guinea fowl", "savanna", "hen", spots, "grey", 1, "hen", _NEAR),
  DrawnThing("pony", "farm", "horse", fur, "grey", 0, "horse", _SAME),
  DrawnThing("llama", "farm", "llama", wool, "white", 0, "sheep; giraffe", _FAR),
  DrawnThing("goat", "farm", "antelope", fur, "white", 4, "sheep; horse", _NEAR),
  DrawnThing("dalmatian", "farm", "dog", spots, "white", 0, "leopard", _VERY_FAR),
  DrawnThing("duck", "farm", "duck", scales, "gold", 5, "hen", _NEAR),
  DrawnThing("pine", "farm", "conifer", leaves, "green", 0, "oak; acacia", _NEAR),
  DrawnThing("barn", "farm", "barn", bricks, "brown", 2, "house", _NEAR),
  DrawnThing("tower", "farm", "tower", bricks, "grey", 0, "house", _FAR),
  DrawnThing("angelfish", "reef", "tall fish", stripes, "gold", 0, "clownfish", _NEAR),
  DrawnThing("pufferfish", "reef", "round fish", spots, "gold", 3, "cod; starfish", _FAR),
  DrawnThing("shark", "reef", "shark", fur, "grey", 1, "cod", _FAR),
  DrawnThing("octopus", "reef", "octopus", spots, "orange", 0, "starfish", _VERY_FAR),
  DrawnThing("snapper", "reef", "fish", scales, "red", 4, "cod", _SAME),
)

# It appears only in the photographs that have no annotation, for a search to find.
STRANGER = DrawnThing("serval", "savanna", "long-eared cat", spots, "gold", 0, "leopard", _NEAR)
