"""Searches a run's test photographs without their outlines, and scores the search with them.

  python experiments/search_photos.py --workdir=runs/dinov2

Prints the median rank of the first photograph that holds a category: for the run, for a run that
has only a few crops of each prototype and the bare photographs, and for a random order.
"""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from absl import app, flags, logging
from PIL import Image

from comparative_sim.cli import pool, preparing, restoring, run, searching
from comparative_sim.data import images
from comparative_sim.data.reading import Source
from comparative_sim.data.regions import Photo, PhotoSet
from comparative_sim.data.similarity import writing
from comparative_sim.data.similarity.table import GENERAL, Category
from comparative_sim.model import sample
from comparative_sim.model.model import Model

_WORKDIR = flags.DEFINE_string("workdir", None, "A run on annotated photographs.", required=True)
_CROPS = flags.DEFINE_integer("crops", 10, "Crops of each prototype.", 1)
_SHUFFLES = 200


def main(_: Sequence[str]) -> None:
  logging.set_verbosity(logging.WARNING)
  trained = restoring.restore(Path(_WORKDIR.value))
  model, dataset = trained.model, trained.split(preparing.read(trained.record.source))
  photos = [photo for photo in dataset.photos if photo.split == "test"]
  training = PhotoSet("", tuple(photo for photo in dataset.photos if photo.split != "test"))
  holds = np.array([np.isin(model.categories, [r.name for r in p.regions]) for p in photos])
  groups = {"No example": model.examples == 0, "Few examples": model.examples > 0}

  def medians(scores: np.ndarray) -> pd.Series:
    ranks = np.sum(scores >= np.where(holds, scores, -np.inf).max(0), 0)
    return pd.Series({name: np.median(ranks[g & holds.any(0)]) for name, g in groups.items()})

  with tempfile.TemporaryDirectory() as scratch:
    bare = _linked(photos, Path(scratch) / "photos")
    rows = {"The run": medians(_best_windows(model, bare))}
    from_crops = _from_crops(model, training, bare, Path(scratch))
    rows[f"{_CROPS.value} crops a prototype"] = medians(_best_windows(from_crops, bare))
  random = np.random.default_rng(0)
  rows["Chance"] = sum(medians(random.random(holds.shape)) for _ in range(_SHUFFLES)) / _SHUFFLES
  print(f"Median rank among {len(photos):,} photographs\n{pd.DataFrame(rows).T.round(1)}")


def _linked(photos: Sequence[Photo], folder: Path) -> Path:
  """Makes a folder of the photographs alone, in their order."""
  folder.mkdir()
  for number, photo in enumerate(photos):
    (folder / f"{number:07}{photo.path.suffix}").symlink_to(photo.path.resolve())
  return folder


def _best_windows(model: Model, folder: Path) -> np.ndarray:
  """Returns the score [photographs, C] by which `rank` places each photograph's first hit."""
  found = pool.read(model, Source(folder))
  scored = searching.scored(model, found.stream(range(len(found))), range(len(model.table)))
  return np.array([scores.max(0) for _, scores in scored])


def _from_crops(model: Model, training: PhotoSet, bare: Path, scratch: Path) -> Model:
  table = tuple(Category(c.name, {GENERAL: c.aspects[GENERAL]}) for c in model.table)
  prototypes = {name for category in table for name in category.aspects[GENERAL].similar}
  regions = list(training.regions())
  for row in sample.at_most(_CROPS.value, training.index.names, model.config.seed):
    photo, region = regions[row]
    if region.name in prototypes:
      x, y, width, height = region.box
      path = scratch / "crops" / region.name / f"{row}.png"
      path.parent.mkdir(parents=True, exist_ok=True)
      Image.fromarray(images.load(photo)[y : y + height, x : x + width]).save(path)
  writing.write(table, scratch / "similar.csv")
  job = preparing.Job(
    Source(scratch / "crops"), scratch / "similar.csv", unlabelled=bare, config=model.config
  )
  run.run(job, scratch / "run")
  return restoring.restore(scratch / "run").model


if __name__ == "__main__":
  app.run(main)
