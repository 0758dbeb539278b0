"""A model's scores: each aspect's machines, calibrated, then fused, then discounted.

Axis letters: N regions, K requested categories (`columns`), M methods.
"""

import zlib
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from comparative_sim import progress
from comparative_sim.data.similarity.table import GENERAL
from comparative_sim.evaluation.study import FINAL, ScoreBlock, Series
from comparative_sim.features.extraction import Rows
from comparative_sim.model import compilation, discount, fusion, naming, tasks
from comparative_sim.model.methods import BASELINE1, COMPARATIVE
from comparative_sim.model.model import Aspect, Model, NameAspect
from comparative_sim.model.old import kernels, tables
from comparative_sim.model.old.buffer import Machine

UNDISCOUNTED = "undiscounted"
_BLOCK_CELLS = 1 << 21  # Regions x categories that are worked on at a time.
_BLOCK_ROWS = 16_384

Features = Mapping[str, Rows]  # By aspect.


def needed(model: Model) -> list[str]:
  """Returns the aspects on which the final score depends."""
  return list(dict.fromkeys([GENERAL, *model.fusion[COMPARATIVE]]))


def final(
  model: Model, features: Features, columns: np.ndarray, method: str = COMPARATIVE
) -> np.ndarray:
  """Returns one method's final scores [N, K]. Aspects without `features` are left out."""
  features = {name: features[name] for name in needed(model) if name in features}
  rows = np.arange(len(features[GENERAL]))
  return _in_blocks(model, features, rows, columns, [method], [Series(FINAL, method)]).popitem()[1]


def blocks(model: Model, features: Features, rows: np.ndarray) -> Iterator[ScoreBlock]:
  """Yields every series of some `rows`, for as many categories at a time as `memory_mb` allows."""
  wanted = _series(model, features)
  width = max(1, int(model.config.memory_mb * 2**20 / (4 * len(wanted) * max(len(rows), 1))))
  categories = np.arange(len(model.table))
  for start in progress.track(range(0, len(categories), width), "Scoring"):
    part = slice(start, start + width)
    yield ScoreBlock(
      part, _in_blocks(model, features, rows, categories[part], model.methods, wanted)
    )


def by_aspect(
  model: Model, features: Mapping[str, np.ndarray], columns: np.ndarray, methods: Sequence[str]
) -> tuple[dict[str, dict[str, np.ndarray]], np.ndarray]:
  """Scores each aspect.

  Returns:
    Calibrated scores [N, K] by method and aspect, which are NaN where a category lacks the aspect;
    and the confidence [N, K] in a known name.
  """
  scores: dict[str, dict[str, np.ndarray]] = {method: {} for method in methods}
  confidences = {}
  for name, rows in features.items():
    aspect = model.aspects[name]
    if isinstance(aspect, NameAspect):
      found = dict.fromkeys(methods, naming.scores(aspect, rows, columns))
    else:
      found, confidences[name] = _machine_scores(model, aspect, rows, columns, methods)
    for method, values in found.items():
      scores[method][name] = values
  return scores, confidences[GENERAL]


def _series(model: Model, features: Features) -> list[Series]:
  series = [Series(FINAL, method) for method in model.methods]
  if model.known:
    series.append(Series(FINAL, UNDISCOUNTED))
  for name, aspect in model.aspects.items():
    if name in features and [name] != list(model.fusion[COMPARATIVE]):
      methods = aspect.settings if isinstance(aspect, Aspect) else [COMPARATIVE]
      series += [Series(name, method) for method in methods]
  return series


def _in_blocks(
  model: Model,
  features: Features,
  rows: np.ndarray,
  columns: np.ndarray,
  methods: Sequence[str],
  wanted: Sequence[Series],
) -> dict[Series, np.ndarray]:
  compilation.use_cache()
  result = {series: np.empty((len(rows), len(columns)), np.float32) for series in wanted}
  height = min(_BLOCK_ROWS, max(1, _BLOCK_CELLS // len(columns) // 256) * 256)
  for start in range(0, len(rows), height):
    part = slice(start, start + height)
    block = {name: np.asarray(source[rows[part]], np.float32) for name, source in features.items()}
    scores = _all_series(model, block, columns, methods)
    for series in wanted:
      result[series][part] = scores[series]
  return result


def _all_series(
  model: Model, features: Mapping[str, np.ndarray], columns: np.ndarray, methods: Sequence[str]
) -> dict[Series, np.ndarray]:
  by_method, confidence = by_aspect(model, features, columns, methods)
  series: dict[Series, np.ndarray] = {}
  for method, scores in by_method.items():
    series |= {Series(name, method): values for name, values in scores.items()}
    fused = fusion.fuse(fusion.inputs(scores, model.roles), model.fusion[method])
    strengths = np.array(model.discount[method], np.float32)[np.sign(model.examples[columns])]
    series[Series(FINAL, method)] = fused - strengths * confidence
    if method == COMPARATIVE:
      series[Series(FINAL, UNDISCOUNTED)] = fused
  return series


def _machine_scores(
  model: Model, aspect: Aspect, features: np.ndarray, columns: np.ndarray, methods: Sequence[str]
) -> tuple[dict[str, np.ndarray], np.ndarray]:
  rows = aspect.space.prepare(features)
  known = model.known if aspect is model.general else None
  confidence = np.zeros((len(rows), len(columns)), np.float32)
  trained = [method for method in methods if method in aspect.settings]
  numbers = np.array([list(aspect.settings).index(method) for method in trained], int)
  scores = np.full((len(trained), len(rows), len(columns)), np.nan, np.float32)
  for bank in aspect.banks:
    _, places, members = np.intersect1d(columns, bank.columns, return_indices=True)
    if len(members):
      machines = np.ix_(members, numbers)
      own = bank.coefficients[machines].reshape(-1, len(bank.centers))
      centers, flat = discount.stacked(known, bank.centers, own) if known else (bank.centers, own)
      machine = Machine(aspect.rows[centers], flat)
      responses = _apply(aspect.space.kernel, machine, rows, model.config.table_levels)
      raw = responses[:, : len(own)].reshape(len(rows), len(members), len(trained))
      scores[:, :, places] = bank.calibration.take(machines)(raw).transpose(2, 0, 1)
      if known:
        categories = [model.table[column].name for column in columns[places]]
        confidence[:, places] = discount.confidence(known, responses[:, len(own) :], categories)
  by_method = dict(zip(trained, scores, strict=True))
  if BASELINE1 in by_method:
    unseen = (model.examples[columns] == 0) & ~np.isnan(by_method[BASELINE1][0])
    by_method[BASELINE1][:, unseen] = _guesses(model, features, columns[unseen])
  return by_method, confidence


def _apply(kernel: kernels.Kernel, machine: Machine, rows: np.ndarray, levels: int) -> np.ndarray:
  if levels and kernel.name == "intersection":
    return np.asarray(tables.score(tables.build(machine, levels), rows))
  return kernels.apply(kernel, machine, rows)


def _guesses(model: Model, features: np.ndarray, columns: np.ndarray) -> np.ndarray:
  """Returns noise [N, K] from 0 to 1 that depends only on the seed, the region and the category."""
  regions = np.array([zlib.crc32(row) for row in np.ascontiguousarray(features)], np.uint32)
  keys = [tasks.key(model.table[column].name, model.config.seed)[0] for column in columns]
  bits = regions[:, None] ^ np.array(keys, np.uint32)
  for multiplier in (0x85EBCA6B, 0xC2B2AE35):  # MurmurHash3's mixing.
    bits = (bits ^ (bits >> 16)) * np.uint32(multiplier)
  return bits / np.float32(2**32)
