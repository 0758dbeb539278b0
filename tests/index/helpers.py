"""Pictures, an encoder and marks files for the tests of the index."""

import dataclasses
import io
import json
import os
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

from comparative_sim.index import indexing
from comparative_sim.index.collection import Collection

FIXTURES = Path(__file__).parent / "fixtures"
BOX, OTHER_BOX = (10, 20, 40, 30), (100, 60, 50, 50)


class Colours:
  """A user's own network: the picture at 3 x 2 pixels."""

  name = "colours"
  seen = 0

  def embed_images(self, pictures):
    self.seen += sum(picture.size != (256, 256) for picture in pictures)  # Not the trial.
    return [np.asarray(each.resize((3, 2)), float).ravel() + 1 for each in pictures]


@dataclasses.dataclass
class Home:
  """A folder with `photos` and their `my.index`."""

  path: Path
  encoder: Colours | None

  def __truediv__(self, name):
    return self.path / name

  def update(self, data="photos", index="my.index", **keywords):
    return indexing.update(self / index, self / data, encoder=self.encoder, **keywords)

  def open(self, index="my.index"):
    return Collection(self / index, encoder=self.encoder)


def picture(seed, size=(160, 120)):
  """Smooth blobs of colour, which differ from seed to seed."""
  cells = np.random.default_rng(seed).integers(0, 256, (6, 8, 3), np.uint8)
  return Image.fromarray(cells).resize(size, Image.Resampling.BICUBIC)


def draw(path, seed, size=(160, 120), time=None, **tags):
  """Saves a picture with EXIF tags, such as Orientation=6. Tags do not change its pixels."""
  exif = Image.Exif()
  exif.update({ExifTags.Base[name]: value for name, value in tags.items()})
  if time:
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = time
  path.parent.mkdir(parents=True, exist_ok=True)
  picture(seed, size).save(path, exif=exif)
  return path


def sidecar(path, orientation):
  Path(f"{path}.xmp").write_text(
    '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><rdf:Description '
    f'xmlns:tiff="http://ns.adobe.com/tiff/1.0/" tiff:Orientation="{orientation}"/></rdf:RDF>'
  )


def digest_of(index, name):
  return next(digest for digest, photo in index.photos(0, -1) if photo.id == name)


def shown(index):
  """The ids of the photographs that can be searched, by every part that has one record each."""
  snapshot = index.snapshot()
  counts = [part.counts for name, part in snapshot.parts.items() if "crops" not in name]
  return sorted(each.photo.id for each in snapshot.photographs(np.flatnonzero(np.min(counts, 0))))


def judged(index, category=None):
  return [(mark.image, mark.box, mark.verdict) for mark in index.marks(category)]


def marks_file(path, *entries, version=2, age=0):
  """Writes marks as an old gallery did, `age` seconds ago. An entry has some of their fields."""
  plain = {"category": "cat", "image": "", "path": None, "box": BOX, "right": True}
  document = {"format": "comparative-sim marks", "format_version": version}
  path.write_text(json.dumps(document | {"marks": [plain | each for each in entries]}))
  if age:
    os.utime(path, (path.stat().st_mtime - age,) * 2)
  return path


def difference(jpeg, expected):
  """The mean difference in grey levels between a JPEG and a picture."""
  found = Image.open(io.BytesIO(jpeg)).resize(expected.size)
  return np.abs(np.asarray(found, float) - np.asarray(expected, float)).mean()


def cut(image, box):
  return image.crop((box[0], box[1], box[0] + box[2], box[1] + box[3]))
