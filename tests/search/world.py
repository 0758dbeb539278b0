"""A made-up collection of species in families, and a network that knows some of their names.

The species "a0" to "a3" are the family "a", and so on. A photograph is one flat colour, from which
the network reads its species and its number.
"""

import itertools
import string
import zlib

import numpy as np
from PIL import Image

FAMILIES, RELATIVES, EACH = 16, 4, 6
SPECIES = [f"{f}{n}" for f in string.ascii_lowercase[:FAMILIES] for n in range(RELATIVES)]
SIZE = 128
FRAME = (0, 0, 8, 8)
UNKNOWN = "dhole"  # As is any text that names no species.

_AXES = np.eye(SIZE)


def direction(species):
  """Relatives have a cosine of a half, and others of 0."""
  number = SPECIES.index(species)
  return (_AXES[number // RELATIVES] + _AXES[FAMILIES + number]) / np.sqrt(2)


class Network:
  name = "made up"

  def embed_images(self, pictures):
    return [self._seen(*picture.getpixel((0, 0))) for picture in pictures]

  def embed_texts(self, texts):
    return [self._read(text.split()) for text in texts]

  def _seen(self, species, number, _):
    noise = np.random.default_rng([species, number]).normal(size=SIZE) / np.sqrt(SIZE)
    return _AXES[-1] + direction(SPECIES[species % len(SPECIES)]) + 0.4 * noise

  def _read(self, words):
    if known := [direction(word) for word in words if word in SPECIES]:
      return np.sum(known, 0)
    # A little of every species, and not much of any.
    shares = np.random.default_rng(zlib.crc32(" ".join(words).encode())).random(len(SPECIES))
    return np.append(np.zeros(FAMILIES), shares) @ _AXES[: FAMILIES + len(SPECIES)]


def picture(species, number=EACH):
  """By default, one that is not in the collection."""
  return Image.new("RGB", FRAME[2:], (SPECIES.index(species), number, 0))


def save(folder, species=SPECIES, numbers=range(EACH)):
  folder.mkdir(exist_ok=True)
  for name, number in itertools.product(species, numbers):
    picture(name, number).save(folder / f"{name}-{number}.png")
  return folder


def species_of(hits):
  return [hit.photo.id[:2] for hit in hits]


def mark(index, category, verdict, species, count=1):
  """Marks the first photographs of a species."""
  photos = index.photos(0, count, f"{species}-")
  return [index.mark(category, digest, FRAME, verdict) for digest, _ in photos]


def scores(index, category, **keywords):
  """Returns every hit's score, by its photograph and box."""
  hits = index.search(category, top=3 * len(index), **keywords).hits
  return {(hit.photo.id, hit.box): hit.score for hit in hits}


def by_species(index, category, **keywords):
  """Returns the mean score of each species."""
  found = scores(index, category, **keywords)
  left = {name[:2] for name, _ in found}  # A species may have been marked to the last.
  return {
    s: np.mean([v for (n, _), v in found.items() if n[:2] == s]) for s in SPECIES if s in left
  }
