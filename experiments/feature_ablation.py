"""Compares ways to describe a region with DINOv2, on held-out training images only.

  python experiments/feature_ablation.py --data=$NYU --similar=$NYU/similar.csv

Prints the ablation table of docs/results.md. The first run takes over half an hour on two cores,
and its rows are cached.
"""

import collections
import dataclasses
import functools
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

import feature_variants as variants
import numpy as np
import pandas as pd
from absl import app, flags, logging
from benchmarks import measuring

from comparative_sim import configuration
from comparative_sim.annotations import reading, similarity, splits
from comparative_sim.annotations.similarity import GENERAL, Table
from comparative_sim.evaluation.metrics import estimate
from comparative_sim.features import cache, handcrafted
from comparative_sim.features.picture import Picture
from comparative_sim.model import meaning, problem, sample, tune
from comparative_sim.model.trainer import Solver
from comparative_sim.photos import parallel
from comparative_sim.photos.regions import Photo, PhotoSet

_DATA = flags.DEFINE_string("data", None, "Annotated photographs.", required=True)
_SIMILAR = flags.DEFINE_string("similar", None, "The similarity table.", required=True)

_PARTS = {
  "default": variants.pooled,
  "smaller": functools.partial(variants.pooled, pixels=336 * 252),
  "larger": functools.partial(variants.pooled, pixels=546 * 406),
  "layer 10": functools.partial(variants.pooled, layers=10),
  "mirrored": variants.mirrored,
  "surroundings": variants.surroundings,
  "second crop": variants.second_crop,
}
_SEEDS = 3
_REGIONS_PER_NAME = 64
_MOST_SHOTS = 5


def main(_: Sequence[str]) -> None:
  logging.set_verbosity(logging.ERROR)
  dataset = splits.assign(reading.read(reading.DataSpec(Path(_DATA.value))), 0.3, 0)
  # Consecutive training images may show one room, so they are held out together.
  runs = itertools.groupby(dataset.photos, lambda photo: photo.split == "test")
  scenes = [list(run) for is_test, run in runs if not is_test]
  scene_of = {photo.id: scene[0].id for scene in scenes for photo in scene}
  training = PhotoSet("", tuple(itertools.chain(*scenes)))
  table, kept = _widened_table(training), _thinned(training)
  names, images = kept.index[:2]
  labels = sample.RegionLabels(
    names, np.array([scene_of[i] for i in images]), np.arange(len(names))
  )

  areas = {title: _areas(features, labels, table) for title, features in _variants(kept)}
  default = next(iter(areas.values()))
  rows = []
  for title, found in areas.items():
    rows.append({"Variant": title})
    for group in found:
      gain = estimate((found - default)[group].to_numpy())
      change = f" ({gain.mean:+.3f} ± {gain.standard_error:.3f})" if found is not default else ""
      rows[-1][f"{group} ({gain.count})"] = f"{found[group].mean():.3f}{change}"
  print(measuring.markdown(rows))


def _variants(photos: PhotoSet) -> Iterator[tuple[str, np.ndarray]]:
  part = {name: _rows(name, photos.photos) for name in _PARTS}
  default = part["default"]

  def beside(other: np.ndarray, weight: float) -> np.ndarray:
    return np.hstack([_unit(default), weight**0.5 * _unit(other)])

  yield "The default: last layer, 448 x 336, under the mask", default
  yield "336 x 252", part["smaller"]
  yield "546 x 406", part["larger"]
  yield "Averaged with the mirror image", default + part["mirrored"]
  yield "Averaged with a second crop of each region", default + part["second crop"]
  yield "Layer 10 of 12", part["layer 10"]
  yield "Both layers", beside(part["layer 10"], 1)
  yield "With the surroundings", beside(part["surroundings"], 0.3)
  yield "With the box's geometry", beside(handcrafted.from_boxes(photos.index.boxes), 0.2)


def _widened_table(training: PhotoSet) -> Table:
  """Adds drafted rows for the other rare names, since more categories mean less noise."""
  counts = collections.Counter(training.index.names.tolist())
  table = similarity.read(Path(_SIMILAR.value), counts)
  listed = {category.name for category in table}
  others = [name for name, count in counts.items() if 2 <= count < 20 and name not in listed]
  return table + meaning.draft(counts, others)[0]


def _thinned(training: PhotoSet) -> PhotoSet:
  is_kept = iter(sample.turns(training.index.names, 0) < _REGIONS_PER_NAME)
  photos = (
    dataclasses.replace(photo, regions=tuple(r for r in photo.regions if next(is_kept)))
    for photo in training.photos
  )
  return PhotoSet("", tuple(photo for photo in photos if photo.regions))


def _rows(part: str, photos: Sequence[Photo]) -> np.ndarray:
  def describe(photo: Photo) -> np.ndarray:
    picture = Picture(photo)
    key = cache.key("ablation", part, picture.key(photo.regions))
    return cache.remember(key, lambda: _PARTS[part](picture))

  return np.concatenate(list(parallel.imap(describe, photos)))


def _unit(rows: np.ndarray) -> np.ndarray:
  centred = rows - rows.mean(0)
  return centred / np.linalg.norm(centred, axis=1, keepdims=True)


def _areas(features: np.ndarray, labels: sample.RegionLabels, table: Table) -> pd.DataFrame:
  """Returns each category's mean AUC, in one column without examples and one with."""
  records = []
  for seed in range(_SEEDS):
    config = configuration.get_config(budget=1024, steps=32, seed=seed)
    given = problem.TrainingData(labels, {GENERAL: problem.AspectData(features)}, table)
    plan = tune.validation(given, 10_000, None, seed)
    trials = tune.Trials(plan, GENERAL, config.sample_size, config.gamma, Solver.of(config))
    areas = trials.auc([(problem.COMPARATIVE, problem.Setting.of(config))])
    for task, (area,) in zip(trials.tasks.values(), areas, strict=True):
      if task.examples <= _MOST_SHOTS:
        records.append((task.name, "With 1 to 5" if task.examples else "No example", area))
  return pd.DataFrame(records).pivot_table(values=2, index=0, columns=1)


if __name__ == "__main__":
  app.run(main)
