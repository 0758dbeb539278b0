"""Time and memory on generated features, which are read through a memory map."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import comparative_sim as cs
from benchmarks import measuring
from benchmarks.measuring import Row
from comparative_sim.annotations.similarity import GENERAL, CategoryLikes, Likeness
from comparative_sim.evaluation import evaluation
from comparative_sim.model import problem, sample, score, tune

_FEATURES = 384
_PROTOTYPES = 100
_RARE_SHARE = 0.1  # Of the regions. The others are prototypes.
_NOISE = 6.0  # Within a name, where the names' means have a spread of 1.
_IMAGE_REGIONS = 20
_BLOCK_ROWS = 16_384


def tenfold() -> Iterator[Row]:
  for regions, categories in ((20_000, 200), (200_000, 200), (20_000, 2000)):
    yield _measure(regions, categories, repeats=2)  # The last run compiles nothing.


def categories() -> Iterator[Row]:
  """Times a whole `fit`, compilation included, where each category has five examples."""
  for count in (2000, 10_000):
    seconds = measuring.in_new_process(fit_seconds, count)
    yield {"Categories": count, "Seconds": seconds, "Milliseconds each": 1000 * seconds / count}


def fit_seconds(count: int) -> float:
  random = np.random.default_rng(0)
  common = [f"common {number}" for number in range(_PROTOTYPES)]
  similar = {f"rare {n}": random.choice(common, 2, replace=False).tolist() for n in range(count)}
  names = np.r_[np.repeat(common, 40), np.repeat(list(similar), 5)]
  features = random.standard_normal((len(names), _FEATURES), np.float32)
  return measuring.timed(cs.fit, features, names, similar)[1]


def million() -> Iterator[Row]:
  yield _measure(1_000_000, 2000, repeats=1)


def _measure(regions: int, categories: int, repeats: int) -> Row:
  with tempfile.TemporaryDirectory() as folder:
    path = Path(folder) / "features.npy"
    names, likes = _generate(path, regions, categories)
    measured = measuring.in_new_process(_train_and_evaluate, path, names, likes, repeats)
  return {"Regions": regions, "Categories": categories} | measured


def _generate(path: Path, regions: int, categories: int) -> tuple[np.ndarray, np.ndarray]:
  """Writes the features. Returns each region's name [N] and each category's prototypes [C, 2].

  Names are numbers, the categories first. The first half of the regions is for training, and
  holds only the first half of the categories.
  """
  random = np.random.default_rng(0)
  means = random.standard_normal((categories + _PROTOTYPES, _FEATURES), np.float32)
  likes = categories + random.random((categories, _PROTOTYPES)).argsort(1)[:, :2]
  means[:categories] = (means[:categories] + means[likes].sum(1)) / np.sqrt(3)
  rare = random.integers(np.where(np.arange(regions) < regions // 2, categories // 2, categories))
  common = categories + random.integers(_PROTOTYPES, size=regions)
  names = np.where(random.random(regions) < _RARE_SHARE, rare, common)

  features = np.lib.format.open_memmap(path, "w+", np.float32, (regions, _FEATURES))
  for start in range(0, regions, _BLOCK_ROWS):
    block = means[names[start : start + _BLOCK_ROWS]]
    features[start : start + len(block)] = block + _NOISE * random.standard_normal(block.shape, "f")
  features.flush()
  return names.astype("U8"), likes.astype("U8")


def _train_and_evaluate(path: Path, names: np.ndarray, likes: np.ndarray, repeats: int) -> Row:
  features, config = np.load(path, mmap_mode="r"), cs.get_config()
  rows = np.arange(len(names))
  images = (rows // _IMAGE_REGIONS).astype("U8")
  training, test = np.array_split(rows, 2)
  prototypes = tuple(map(tuple, likes.tolist()))
  table = tuple(
    CategoryLikes(str(i), {GENERAL: Likeness(like)}) for i, like in enumerate(prototypes)
  )

  def train() -> cs.Model:
    aspects = {GENERAL: problem.AspectData(features, "rbf")}
    labels = sample.RegionLabels(names, images, rows).take(training)
    return tune.tuned_fit(problem.TrainingData(labels, aspects, table), config)

  def evaluate(model: cs.Model) -> float:
    truth = evaluation.GroundTruth(
      model.categories, model.examples, prototypes, names[test], images[test]
    )
    blocks = score.blocks(model, {GENERAL: features}, test)
    return evaluation.evaluate(truth, blocks).mean("auc").mean

  for _ in range(repeats):
    model, train_seconds = measuring.timed(train)
    area, evaluate_seconds = measuring.timed(evaluate, model)
  return {
    "Train, seconds": train_seconds,
    "Evaluate, seconds": evaluate_seconds,
    "Peak memory, GB": measuring.peak_gigabytes(),
    "Test AUC": area,
  }
