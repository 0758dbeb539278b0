"""A model's scores: each aspect's machines, calibrated, then fused, then discounted.

NumPy rows go to the device in blocks. `final` also takes traced rows, or a traced model.

Axis letters: N regions, K requested categories (`columns`), M methods, V known names.
"""

import functools
import weakref
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np

from comparative_sim import core, names, progress
from comparative_sim.annotations.similarity import GENERAL
from comparative_sim.core import Machine
from comparative_sim.core.kernels import namespace
from comparative_sim.evaluation.evaluation import FINAL, ScoreBlock, ScoreKey
from comparative_sim.model import devices, problem
from comparative_sim.model.model import Aspect, CommonNames, Model, NameAspect
from comparative_sim.model.problem import BASELINE1, BASELINE2, COMPARATIVE, UNPARTITIONED

if TYPE_CHECKING:
  from comparative_sim.features.extraction import Rows

UNDISCOUNTED = "undiscounted"  # The comparative method without its discount.
BASELINE2_DISCOUNTED = "baseline2_discounted"  # Its strongest rival, given the same help.
_BLOCK_CELLS = 1 << 21  # Regions x categories that are worked on at a time.
_BLOCK_ROWS = 16_384
_ADDED_CENTERS = 128  # Scored together, so that later additions change no bit of a score.
_TYPICAL_ROWS = 256
_TEMPERATURE = 0.01

Features = Mapping[str, "Rows"]  # By aspect.

# Each aspect's last scoring function, which holds its tables and its arrays on the device.
_prepared: weakref.WeakKeyDictionary[Aspect, tuple[Any, Callable]] = weakref.WeakKeyDictionary()


def needed(model: Model) -> list[str]:
  """Returns the aspects on which the final score depends."""
  return list(dict.fromkeys([GENERAL, *model.fusion[COMPARATIVE]]))


def is_traced(*trees: Any) -> bool:
  return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(trees))


def final(model: Model, features: Features, columns: np.ndarray, method: str = COMPARATIVE) -> Any:
  """Returns one method's final scores [N, K]. Aspects without `features` are left out."""
  features = {name: features[name] for name in needed(model) if name in features}
  wanted = ScoreKey(FINAL, method)
  if is_traced(model, features):
    return _all_scores(model, features, columns, [method])[wanted]
  if namespace(model) is jnp:
    model = jax.device_get(model)
  rows = np.arange(len(features[GENERAL]))
  return _in_blocks(model, features, rows, columns, [method], [wanted])[wanted]


def blocks(model: Model, features: Features, rows: np.ndarray) -> Iterator[ScoreBlock]:
  """Yields every scorer's scores of some `rows`, for as many categories as `memory_mb` allows."""
  wanted = [ScoreKey(FINAL, method) for method in model.methods]
  if model.known:
    variants = [UNDISCOUNTED, *(key for key in model.discount if key not in model.methods)]
    wanted += [ScoreKey(FINAL, variant) for variant in variants]
  for name, aspect in model.aspects.items():
    if name in features and [name] != list(model.fusion[COMPARATIVE]):
      methods = aspect.settings if isinstance(aspect, Aspect) else [COMPARATIVE]
      wanted += [ScoreKey(name, method) for method in methods]
  width = max(1, int(model.config.memory_mb * 2**20 / (4 * len(wanted) * max(len(rows), 1))))
  categories = np.arange(len(model.table))
  for start in progress.track(range(0, len(categories), width), "Scoring"):
    part = slice(start, start + width)
    yield ScoreBlock(
      part, _in_blocks(model, features, rows, categories[part], model.methods, wanted)
    )


def by_aspect(
  model: Model, features: Mapping[str, Any], columns: np.ndarray, methods: Sequence[str]
) -> tuple[dict[str, dict[str, Any]], Any]:
  """Scores each aspect.

  Returns:
    Calibrated scores [N, K] by method and aspect, which are NaN where a category lacks the aspect;
    and the confidence [N, K] in a known name, or 0 if the model has no discount.
  """
  scores: dict[str, dict[str, Any]] = {method: {} for method in methods}
  confidence = 0
  for name, rows in features.items():
    aspect = model.aspects[name]
    if isinstance(aspect, NameAspect):
      affinity = name_affinity(rows, aspect.texts[columns], aspect.vocabulary)
      found = dict.fromkeys(methods, aspect.calibration.take(columns)(affinity))
    else:
      known = model.known if name == GENERAL else None
      found, responses = _machine_scores(model, aspect, known, rows, columns, methods)
      if known:
        confidence = _confidence(known, responses, [model.table[c].name for c in columns])
    for method, values in found.items():
      scores[method][name] = values
  return scores, confidence


def fused_aspects(roles: Mapping[str, str]) -> list[str]:
  """Returns the aspects that are fused, given each aspect's role."""
  fused = [name for name, role in roles.items() if role == "fused"] or [GENERAL]
  return fused + [name for name, role in roles.items() if role == "attribute"]


def fusion_inputs(scores: Mapping[str, Any], roles: Mapping[str, str]) -> dict[str, Any]:
  """Returns the scores [N, K] to fuse. `general` stands in for a fused aspect that is missing.

  A missing attribute stays NaN: most things are neither shiny nor wooden.
  """
  xp = namespace(scores)
  return {
    name: scores[name]
    if roles[name] == "attribute" or name == GENERAL
    else xp.where(xp.isnan(scores[name]), scores[GENERAL], scores[name])
    for name in fused_aspects({name: roles[name] for name in scores})
  }


def fuse(scores: Mapping[str, Any], weights: Mapping[str, float]) -> Any:
  """Returns the weighted mean [N, K] of those `scores` that are not NaN."""
  return next(iter(scores.values())) if len(scores) == 1 else sum(_terms(scores, weights).values())


def discounts(methods: Sequence[str], strength: float) -> dict[str, list[float]]:
  """Returns a `Model.discount` of one `strength`. The baselines are left as the paper has them."""
  discounted = (COMPARATIVE, UNPARTITIONED, BASELINE2_DISCOUNTED)
  keys = [*methods, BASELINE2_DISCOUNTED] if BASELINE2 in methods else methods
  return {key: [float(strength) * (key in discounted)] * 2 for key in keys}


def name_affinity(crops: Any, texts: Any, vocabulary: Any) -> Any:
  """Returns the log odds [N, K] of each text against all known names, for `crops` [N, D].

  Some crops suit every text a little and others none, which the plain cosine would keep.
  """
  xp = namespace(crops, texts, vocabulary)
  crops = xp.asarray(crops, float) / _TEMPERATURE
  rivals = crops @ vocabulary.T
  best = rivals.max(1, keepdims=True)
  total = best + xp.log(xp.exp(rivals - best).sum(1, keepdims=True))
  return (crops @ texts.T - total).astype(np.float32)


def shares(model: Model, features: Mapping[str, np.ndarray], column: int) -> dict[str, np.ndarray]:
  """Returns each aspect's share [N] of a category's fused score. A term below 0 has no share."""
  scores = by_aspect(model, features, np.array([column]), [COMPARATIVE])[0][COMPARATIVE]
  terms = _terms(fusion_inputs(scores, model.roles), model.fusion[COMPARATIVE])
  positive = {name: term[:, 0].clip(1e-9) for name, term in terms.items()}
  return {name: term / sum(positive.values()) for name, term in positive.items()}


def supporters(
  model: Model, features: np.ndarray, column: int, count: int
) -> tuple[np.ndarray, np.ndarray]:
  """Finds the kernel centres that raise each region's score most, in the general aspect.

  F(x) is a sum of terms a_i K(z_i, x). A centre raises the score by as much as its term exceeds
  the same term of a typical training region.

  Returns:
    The centres' rows in the model's sample [N, count], and their calibrated gains [N, count].
  """
  aspect, (centers, coefficients) = model.general, model.machine
  used = np.flatnonzero((coefficients[column] > 0) & (aspect.center_rows >= 0))
  rows = aspect.space.prepare(features)
  typical = aspect.rows[:: len(aspect.rows) // _TYPICAL_ROWS + 1]
  gram = devices.gram(model.kernel, np.concatenate([rows, typical]), np.asarray(centers))[:, used]
  excess = gram[: len(rows)] - gram[len(rows) :].mean(0)
  low, high = aspect.calibration.take((column, list(aspect.settings).index(COMPARATIVE)))
  gains = coefficients[column, used] * excess / (high - low or 1)
  best = np.argsort(-gains, axis=1)[:, :count]
  return aspect.center_rows[used][best], np.take_along_axis(gains, best, axis=1)


def _in_blocks(
  model: Model,
  features: Features,
  rows: np.ndarray,
  columns: np.ndarray,
  methods: Sequence[str],
  wanted: Sequence[ScoreKey],
) -> dict[ScoreKey, np.ndarray]:
  result = {scorer: np.empty((len(rows), len(columns)), np.float32) for scorer in wanted}
  height = min(_BLOCK_ROWS, max(1, _BLOCK_CELLS // len(columns) // 256) * 256)
  for start in range(0, len(rows), height):
    part = slice(start, start + height)
    block = {name: np.asarray(source[rows[part]], np.float32) for name, source in features.items()}
    scores = _all_scores(model, block, columns, methods)
    for scorer in wanted:
      result[scorer][part] = scores[scorer]
  return result


def _all_scores(
  model: Model, features: Mapping[str, Any], columns: np.ndarray, methods: Sequence[str]
) -> dict[ScoreKey, Any]:
  by_method, confidence = by_aspect(model, features, columns, methods)

  def discounted(fused: Any, key: str) -> Any:
    strengths = np.array(model.discount[key], np.float32)[np.sign(model.examples[columns])]
    return fused - strengths * confidence if strengths.any() else fused

  found: dict[ScoreKey, Any] = {}
  for method, scores in by_method.items():
    found |= {ScoreKey(name, method): values for name, values in scores.items()}
    fused = fuse(fusion_inputs(scores, model.roles), model.fusion[method])
    found[ScoreKey(FINAL, method)] = discounted(fused, method)
    if method == COMPARATIVE:
      found[ScoreKey(FINAL, UNDISCOUNTED)] = fused
    if method == BASELINE2 and BASELINE2_DISCOUNTED in model.discount:
      found[ScoreKey(FINAL, BASELINE2_DISCOUNTED)] = discounted(fused, BASELINE2_DISCOUNTED)
  return found


def _terms(scores: Mapping[str, Any], weights: Mapping[str, float]) -> dict[str, Any]:
  """Returns each aspect's term [N, K] in the weighted mean."""
  xp = namespace(scores)
  total = sum(np.float32(weights[name]) * ~xp.isnan(score) for name, score in scores.items())
  return {name: weights[name] * xp.nan_to_num(score) / total for name, score in scores.items()}


def _machine_scores(
  model: Model,
  aspect: Aspect,
  known: CommonNames | None,
  features: Any,
  columns: np.ndarray,
  methods: Sequence[str],
) -> tuple[dict[str, Any], Any]:
  """Returns calibrated scores [N, K] by method, and the known machines' responses [N, V]."""
  xp = namespace(aspect, known, features)
  trained = [method for method in methods if method in aspect.settings]
  numbers = np.array([list(aspect.settings).index(method) for method in trained], int)
  which = np.ix_(columns, numbers)
  rows = aspect.space.prepare(features)
  if xp is jnp:
    responses = core.score(_stacked(aspect, known, which), rows, aspect.space.kernel)
  else:
    request = (columns.tolist(), trained, known, model.config.table_levels)
    if (last := _prepared.get(aspect)) is None or last[0] != request:
      last = _prepared[aspect] = (
        request,
        _scorer(aspect, _stacked(aspect, known, which), request[-1]),
      )
    responses = last[1](rows)
  count = len(known.names) if known else 0
  own = responses[:, count:].reshape(len(rows), len(columns), len(trained))
  scores = {
    method: aspect.calibration.take((columns, number))(own[..., place])
    for place, (method, number) in enumerate(zip(trained, numbers, strict=True))
  }
  if BASELINE1 in scores and (is_unseen := model.examples[columns] == 0).any():
    scores[BASELINE1] = xp.where(is_unseen, _guesses(model, features, columns), scores[BASELINE1])
  if not (present := aspect.present[columns]).all():
    scores = {method: xp.where(present, values, np.nan) for method, values in scores.items()}
  return scores, responses[:, :count]


def _stacked(aspect: Aspect, known: CommonNames | None, which: tuple[np.ndarray, ...]) -> Machine:
  """Returns the known machines, then `which` of the aspect's, so that one kernel serves all."""
  xp = namespace(aspect, known)
  centers, coefficients = aspect.machine
  flat = coefficients[which].reshape(-1, len(centers))
  if known:
    first = xp.pad(known.coefficients, ((0, 0), (0, len(centers) - aspect.fitted)))
    flat = xp.concatenate([first, flat])
  return Machine(centers, flat)


def _scorer(aspect: Aspect, machine: Machine, levels: int) -> Callable[[np.ndarray], np.ndarray]:
  """Returns the function from prepared rows [N, D] to the responses [N, machines]."""
  (centers, coefficients), kernel, fitted = machine, aspect.space.kernel, aspect.fitted
  if not len(coefficients):
    return lambda rows: np.empty((len(rows), 0), np.float32)
  parts = [devices.scorer(kernel, Machine(centers[:fitted], coefficients[:, :fitted]), levels)]
  for start in range(fitted, len(centers), _ADDED_CENTERS):
    slots = np.arange(start, start + _ADDED_CENTERS)
    part = coefficients.take(slots, 1, mode="clip") * (slots < len(centers))
    if part.any():
      parts.append(devices.scorer(kernel, Machine(centers.take(slots, 0, mode="clip"), part)))
  return lambda rows: functools.reduce(np.add, (part(rows) for part in parts))


def _confidence(known: CommonNames, responses: Any, categories: Sequence[str]) -> Any:
  """Returns how sure [N, K] it is that each region has a known name other than the category's."""
  xp = namespace(known, responses)
  margins = xp.maximum(responses + known.biases, 0)  # Below 0 there is no confidence.
  winner = margins.argmax(1)[:, None]
  runner_up = xp.where(np.arange(len(known.names)) == winner, 0, margins).max(1, keepdims=True)
  numbers = {names.fold(name): number for number, name in enumerate(known.names)}
  own = np.array([numbers.get(names.fold(category), -1) for category in categories])
  return xp.where(winner == own, runner_up, margins.max(1, keepdims=True))


def _guesses(model: Model, features: Any, columns: np.ndarray) -> Any:
  """Returns noise [N, K] from 0 to 1 that depends only on the seed, the region and the category."""
  keys = problem.random_keys((model.table[c].name for c in columns), model.config.seed)[:, 0]

  def guess(rows: np.ndarray) -> np.ndarray:
    regions = [zlib.crc32(row) for row in np.ascontiguousarray(rows, np.float32)]
    bits = np.array(regions, np.uint32)[:, None] ^ keys
    for multiplier in (0x85EBCA6B, 0xC2B2AE35):  # MurmurHash3's mixing.
      bits = (bits ^ (bits >> 16)) * np.uint32(multiplier)
    return (bits / 2**32).astype(np.float32)

  if not is_traced(features):
    return guess(features)
  result = jax.ShapeDtypeStruct((len(features), len(columns)), np.float32)
  return jax.pure_callback(guess, result, jax.lax.stop_gradient(features), vmap_method="sequential")
