"""Drawn frames of a camera trap: rough ground, sensor noise, a strip with the time, and a logo."""

import functools
import itertools

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageDraw

SIZE = (320, 240)
BROWN, PALE = (150, 70, 30), (235, 235, 215)

_shots = itertools.count()


@functools.cache
def ground(seed):
  """[height, width, 3], with room around it for a camera that moves."""
  random, size = np.random.default_rng(seed), (SIZE[0] + 64, SIZE[1] + 64)
  layers = (cv2.resize(random.normal(size=(n * 3 // 4, n)), size) for n in (8, 30, 120))
  return np.exp(0.22 * sum(layers))[..., None] * (70, 100, 55)


def frame(*animals, place=0, light=1.0, infrared=False, shift=0, wind=0, strip=True):
  """An animal is a box, or a box and a colour. `wind` shakes the upper left by so many pixels."""
  shot = next(_shots)
  random = np.random.default_rng(shot)
  scene = ground(place)[shift : shift + SIZE[1], shift : shift + SIZE[0]].copy()
  if wind:
    flow = cv2.resize(random.normal(0, wind, (8, 12, 2)), (170, 110))
    flow += np.stack(np.meshgrid(range(170), range(110)), -1)
    scene[:110, :170] = cv2.remap(ground(place), flow.astype("f4"), None, 1, None, 2)
  for each in animals:
    (x, y, width, height), colour = each if len(each) == 2 else (each, BROWN)
    cv2.ellipse(scene, ((x + width / 2, y + height / 2), (width, height), 0), colour, -1)
  if infrared:  # Grey, and lit from the camera.
    scene = (
      scene.mean(2, keepdims=True).repeat(3, 2) * np.linspace(0.4, 1.3, SIZE[1])[:, None, None]
    )
  noise = random.normal(0, 2, (*scene.shape[:2], 1))
  image = Image.fromarray(np.clip(scene * light + noise, 0, 255).astype(np.uint8))
  pen = ImageDraw.Draw(image)
  if strip:
    pen.rectangle((0, 222, 320, 240), "black")
    pen.ellipse((280, 205, 316, 236), "orange")
  if strip is not None:  # Otherwise there is no print at all.
    pen.text((8, 226), f"TRAIL CAM  21 C  2024-05-01  {random.integers(10**8)}", "white")
  return image


def walk(count=5, colour=BROWN, y=130, **keywords):
  """Returns the frames of an animal that crosses, and its boxes."""
  boxes = [(20 + 48 * step, y, 44, 28) for step in range(count)]
  return [frame((box, colour), **keywords) for box in boxes], boxes


def save(folder, images, day=None, first=0):
  """Saves a burst of some day, a second apart, or frames with no time."""
  folder.mkdir(parents=True, exist_ok=True)
  for number, image in enumerate(images, first):
    exif = Image.Exif()
    if day:
      time = f"2024:05:{day:02} 10:00:{number:02}"
      exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = time
    image.save(folder / f"{day or 0:02}_{number:02}.jpg", exif=exif, quality=90)
