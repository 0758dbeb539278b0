"""Compares settings of a descriptor by the tuner's validation, which sees training images only.

  python experiments/feature_ablation.py --data=$NYU --similar=$NYU/similar.csv

Prints a Markdown table: the balanced AUC of each variant, and its paired difference from the
defaults. Every variant that is not in the cache takes one pass over the training photographs.
"""

import collections
import itertools
import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from absl import app, flags

from comparative_sim import configuration, progress
from comparative_sim.datasets import reading, splits
from comparative_sim.datasets.regions import Photo, PhotoSet
from comparative_sim.errors import InputError
from comparative_sim.learning import fitting, sources, tuning, validation
from comparative_sim.learning.methods import COMPARATIVE, Recipe, Setting
from comparative_sim.learning.sample import Labels
from comparative_sim.ranking.estimates import estimate
from comparative_sim.similarity import reading as table_reading
from comparative_sim.similarity.table import GENERAL, Table

_DATA = flags.DEFINE_string("data", None, "Annotated photographs.", required=True)
_SIMILAR = flags.DEFINE_string("similar", None, "The similarity table.", required=True)
_DESCRIPTOR = flags.DEFINE_string("descriptor", "dinov2", "The kind of descriptor.")
_VARIANTS = flags.DEFINE_multi_string(
  "variant", ["pixels=84672", "pixels=300000"], "SETTING=VALUE of the descriptor. Repeatable."
)
_SEEDS = flags.DEFINE_integer("seeds", 4, "Draws of the held-out images.", lower_bound=1)
_RUNS = flags.DEFINE_bool(
  "hold_out_runs", True, "Hold out consecutive training images together: they may show one scene."
)

_SETTING = Setting(regularization=0.07, A=2, B=0, C=0, example_weight=1, negative_weight=1)
_MOST_SHOTS = 5


def main(_: Sequence[str]) -> None:
  progress.log.setLevel(logging.INFO)
  dataset = splits.assign(reading.read(reading.Source(Path(_DATA.value))), 0.3, 0)
  if not isinstance(dataset, PhotoSet):
    raise InputError(f"{_DATA.value} holds features. Give photographs.")
  runs = itertools.groupby(dataset.photos, lambda photo: photo.split == "test")
  groups = [list(run) for is_test, run in runs if not is_test]
  photos = [photo for group in groups for photo in group]
  names, images = PhotoSet("", tuple(photos)).index[:2]
  if _RUNS.value:
    images = np.array([run[0].id for run in groups for photo in run for _ in photo.regions])
  labels = Labels(names, images, np.arange(len(names)))
  table = table_reading.read(Path(_SIMILAR.value), collections.Counter(names.tolist()))

  print("| Variant | No example | Difference | 1 to 5 examples | Difference |")
  print("| --- | --- | --- | --- | --- |")
  defaults = _areas(photos, labels, table, "")
  for variant in ("", *_VARIANTS.value):
    areas = _areas(photos, labels, table, variant) if variant else defaults
    cells = [variant or "defaults"]
    for group in areas:
      gain = estimate((areas - defaults)[group].to_numpy())
      cells += [f"{areas[group].mean():.3f}", f"{gain.mean:+.3f} ± {gain.standard_error:.3f}"]
    print(f"| {' | '.join(cells)} |", flush=True)


def _areas(photos: Sequence[Photo], labels: Labels, table: Table, variant: str) -> pd.DataFrame:
  """Returns each category's mean AUC, in one column without examples and one with."""
  key, _, value = variant.partition("=")
  settings = {key: configuration.parse(value)} if variant else {}
  aspects = {GENERAL: {"descriptor": _DESCRIPTOR.value, "settings": settings}}
  config = configuration.get_config({"aspects": aspects, "tuning": {"episodes": 10_000}})
  lesson = fitting.Lesson(labels, sources.from_photos(photos, table, config), table, config)
  records = []
  for seed in range(_SEEDS.value):
    config.seed = seed
    plan = validation.plan(labels, table, config)
    if plan is None:
      raise InputError("Too few categories have examples to hold out. Try --nohold_out_runs.")
    aspect, trainer, episodes = fitting.trials(lesson, plan, GENERAL)
    episodes = {n: task for n, task in episodes.items() if task.examples <= _MOST_SHOTS}
    held_out = lesson.sources[GENERAL].features[plan.held_out.rows]
    recipes = [Recipe(COMPARATIVE, _SETTING)]
    areas = tuning.trial_auc(aspect, trainer, episodes, recipes, plan, held_out)[:, 0]
    records += [(t.name, t.examples > 0, a) for t, a in zip(episodes.values(), areas, strict=True)]
  return pd.DataFrame(records).pivot_table(values=2, index=0, columns=1)


if __name__ == "__main__":
  app.run(main)
