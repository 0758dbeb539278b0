"""Photographs of a red box on grey, and the plain values that an index would give for them."""

import hashlib
import json
import os
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from comparative_sim.export import writing
from comparative_sim.export.contents import ExportRequest, ExportSource, Judgement, Original
from comparative_sim.index.answers import Known
from comparative_sim.index.photographs import File
from comparative_sim.index.roots import Root
from tests.export import load

SIZE, BOX, OTHER_BOX = (120, 90), (10, 20, 30, 41), (70, 10, 40, 30)
FRAME = (0, 0, *SIZE)
ODD_NAME = "=1+1, 猫"


def scene(seed):
  pixels = np.full((SIZE[1], SIZE[0], 3), 90, np.uint8)
  pixels[80:, : 4 + 4 * (seed % 28)] = 4 * (seed // 28)
  x, y, width, height = BOX
  pixels[y : y + height, x : x + width] = (250, 10, 10)
  return Image.fromarray(pixels)


class World:
  """Stands in for an index of the folder `root`."""

  def __init__(self, root):
    self.root, self.photographs, self.judgements, self.known = root, {}, [], {}
    self.class_numbers = {"serval": 0, ODD_NAME: 1, "no": 2}

  def add(self, name, *marks, event=None, orientation=1, save=None, **about):
    """Saves a photograph, marks (category, box) as right on it, and returns its number."""
    number, path = len(self.photographs) + 1, self.root / name
    path.parent.mkdir(parents=True, exist_ok=True)
    if save:
      save(scene(number), path)
    elif orientation == 6:
      (exif := Image.Exif())[0x0112] = 6
      scene(number).transpose(Image.Transpose.ROTATE_90).save(path, exif=exif)
    else:
      scene(number).save(path)
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    self.photographs[number] = Original(number, name, path, digest, SIZE, event or number, **about)
    for category, box in marks:
      self.mark(category, number, box)
    return number

  def mark(self, category, number, box, is_right=True):
    self.judgements.append(Judgement(category, number, box, is_right))

  def answer(self, number, *holds):
    self.known[number] = Known(frozenset(holds), frozenset(), True, 0, "")

  def files(self):
    root = Root(self.root, "")
    return [File(root, each.name, (each.number,), 0, 0) for each in self.photographs.values()]

  def take_back(self, number):
    self.judgements = [each for each in self.judgements if each.photograph != number]

  def export(self, format, out, **request):
    numbers = {each.digest: number for number, each in self.photographs.items()}
    of_index = self.class_numbers, [self.root], numbers.get, self.known, self.files
    source = ExportSource(self.photographs, self.judgements, *of_index)
    return writing.write(format, out, source, ExportRequest(**request))


def files(folder):
  """Returns the content of each visible file."""
  found = (path for path in folder.rglob("[!.]*") if path.is_file())
  return {path.relative_to(folder).as_posix(): path.read_bytes() for path in found}


def in_coco(path):
  document = json.loads(path.read_bytes())
  images = {each["id"]: each["file_name"] for each in document["images"]}
  categories = {each["id"]: each["name"] for each in document["categories"]}
  return [
    (images[each["image_id"]], categories[each["category_id"]], tuple(each["bbox"]))
    for each in document["annotations"]
  ]


def loaded(loader, folder):
  python = os.environ.get("COMPARATIVE_SIM_LOADERS", sys.executable)
  done = subprocess.run([python, load.__file__, loader, folder], capture_output=True, text=True)
  if done.returncode == load.MISSING:
    pytest.skip(f"{loader.partition('_')[0]} is not installed")
  assert done.returncode == 0, done.stderr
  return json.loads(done.stdout.splitlines()[-1])


def save_with_sidecar(picture, path):
  picture.rotate(180).save(path)
  path.with_name(f"{path.name}.xmp").write_text(
    '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF '
    'xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><rdf:Description '
    'xmlns:tiff="http://ns.adobe.com/tiff/1.0/" tiff:Orientation="3"/></rdf:RDF></x:xmpmeta>'
  )
