"""A small world of histograms in which likeness is true by construction.

Each common name fills two bins of its own. A rare name is like two common ones: it mixes their
histograms with a bin of its own. All tests use one width and one budget, so little compiles.
"""

import functools
from typing import NamedTuple

import numpy as np
from sklearn.metrics import roc_auc_score

import comparative_sim as cs
from comparative_sim.annotations import similarity
from comparative_sim.model import tune
from comparative_sim.model.problem import AspectData, TrainingData
from comparative_sim.model.sample import RegionLabels

WIDTH = 24
COMMON = ("leopard", "cat", "horse", "zebra", "hen", "duck", "oak", "pine")
SIMILAR = {
  "serval": ["leopard", "cat"],
  "okapi": ["horse", "zebra"],
  "goose": ["hen", "duck"],
  "larch": ["oak", "pine"],
  "tiger": ["cat", "zebra"],
  "swan": ["duck", "horse"],
  "owl": ["hen", "oak"],
  "lynx": ["leopard", "pine"],
}
EXAMPLES = {"goose": 1, "larch": 9, "tiger": 12, "swan": 12, "owl": 12, "lynx": 12, "okapi": 9}
SMALL = {"budget": 64, "steps": 60, "regularization": 0.1, "A": 4.0, "B": 0.2, "C": 5.0}
ALL_METHODS = ("comparative", "baseline1", "baseline2", "class_means")
TUNED = {
  "methods": ALL_METHODS,
  "tune": True,
  "tuning.alphas": (0.3, 3.0),
  "tuning.regularizations": (0.02, 0.2),
  "tuning.effort": 1.0,
}


class Regions(NamedTuple):
  features: np.ndarray
  names: np.ndarray

  def without(self, *names):
    kept = ~np.isin(self.names, names)
    return Regions(self.features[kept], self.names[kept])

  def of(self, name):
    return self.features[self.names == name]


def draw(counts, seed):
  random = np.random.default_rng(seed)
  names = random.permutation(np.repeat(list(counts), list(counts.values())))
  chances = [_profile(name) / _profile(name).sum() for name in names]
  return Regions(random.multinomial(40, chances).astype(np.float32) / 40, names)


def _profile(name):
  profile = np.full(WIDTH, 0.15)
  if name in COMMON:
    profile[2 * COMMON.index(name) :][:2] += 1
  else:
    for prototype in SIMILAR[name]:
      profile[2 * COMMON.index(prototype) :][:2] += 0.5
    profile[2 * len(COMMON) + list(SIMILAR).index(name)] += 1
  return profile


TRAIN = draw(dict.fromkeys(COMMON, 16) | EXAMPLES, seed=0)
TEST = draw(dict.fromkeys((*COMMON, *SIMILAR), 12), seed=1)


def fit(similar=SIMILAR, regions=TRAIN, dissimilar=None, **overrides):
  return cs.fit(*regions, similar, dissimilar=dissimilar, config=SMALL | overrides)


@functools.cache
def model():
  return fit(methods=ALL_METHODS)


def scores(model, category, features=TEST.features, **options):
  return cs.score(model, features, **options)[:, model.categories.index(category)]


def auc(model, category, against=None, **options):
  """The AUC on the test regions, against all other names or against some."""
  rows = np.isin(TEST.names, [category, *(against or TEST.names)])
  return roc_auc_score(TEST.names[rows] == category, scores(model, category, **options)[rows])


def aspect(features, table_aspect="general", role="fused", weight=1.0):
  return AspectData(features, "auto", role, table_aspect, weight)


def problem(aspects=None, similar=SIMILAR, partition=None):
  """The training regions are the first rows of the features, three to an image."""
  rows = np.arange(len(TRAIN.names))
  counts = dict(zip(*np.unique(TRAIN.names, return_counts=True), strict=True))
  return TrainingData(
    RegionLabels(TRAIN.names, (rows // 3).astype(str), rows),
    aspects or {"general": aspect(TRAIN.features)},
    similarity.from_mapping(similar, counts),
    partition or {},
  )


def learn(given, **overrides):
  return tune.tuned_fit(given, cs.get_config(SMALL | overrides))
