"""Chooses the settings, the fusion weights and the discount, on training images alone.

A third of the training images are held out. A category that occurs there is learned from the
other images several times over, with all but 0, 1, 2, 5 or 10 of its examples hidden. Each such
pair of a category and a number of examples is an episode.

Axis letters: E episodes, R held-out regions, S settings.
"""

import collections
import dataclasses
import itertools
from collections.abc import Mapping, Sequence

import numpy as np
from ml_collections import ConfigDict

from comparative_sim import core, names
from comparative_sim.annotations.similarity import GENERAL, NAME, CategoryLikes
from comparative_sim.core import Machine
from comparative_sim.evaluation import metrics
from comparative_sim.model import devices, fit, problem, sample, score
from comparative_sim.model.fit import Choices
from comparative_sim.model.model import Model
from comparative_sim.model.problem import (
  BASELINE1,
  BASELINE2,
  CLASS_MEANS,
  COMPARATIVE,
  Setting,
  TrainingData,
)
from comparative_sim.model.sample import RegionLabels
from comparative_sim.model.trainer import Solver, Trial
from comparative_sim.progress import log

SHOTS = (0, 1, 2, 5, problem.MOST_SHOTS)
MIN_CATEGORIES = 5  # As in the paper.
_HELD_OUT_PER_NAME = 8
_MOST_HELD_OUT = 4096  # Besides the regions of the categories that take part.

# Shapes (B, C) of Eq. 3, from flat to steep. The flattest wins a tie.
_CURVES = ((0.0, 0.0), *itertools.product((0.1, 0.3, 1.0), (10.0, 5.0, 2.0, 0.0)))

_DISCOUNTS = (0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.6, 0.8)
MIN_DISCOUNT_CATEGORIES = 10
_MOST_PROTOTYPE_LOSS = 0.02  # In AUC against a category's own prototypes.

_PAIRS = 20_000
_FLOOR = 1e-3  # Every aspect keeps some weight, for a category that has no other.
_MIN_EPISODES = 10  # With fewer that have an aspect, it keeps its declared weight.


@dataclasses.dataclass(frozen=True)
class Validation:
  """The episodes, and the regions that they are judged on."""

  training: TrainingData  # Without the held-out images. Its table has a row [E] for each episode.
  shots: np.ndarray  # [E]
  held_out: RegionLabels  # [R]
  positive: np.ndarray  # [R, E]
  name_weights: np.ndarray  # [R] under which every name counts the same
  region_weights: np.ndarray  # [R] under which every region counts the same, kept or not

  @property
  def categories(self) -> set[str]:
    """The folded names that take part."""
    return {names.fold(category.name) for category in self.training.table}

  def auc(self, scores: np.ndarray, episodes: Sequence[int]) -> np.ndarray:
    """Returns the balanced AUC [K, S] of `scores` [R, K, S] in some of the `episodes` [K]."""
    positive = self.positive[:, episodes].repeat(scores.shape[2], axis=1)
    areas = metrics.balanced_auc(scores.reshape(positive.shape), positive, self.name_weights)
    return areas.reshape(scores.shape[1:])


class Trials:
  """One aspect's episodes, on which any number of settings can be tried."""

  def __init__(self, plan: Validation, aspect: str, sample_size: int, gamma: float, solver: Solver):
    given, data = plan.training, plan.training.aspects[aspect]
    self._plan = plan
    self.tasks = problem.tasks(
      given.table, data.table_aspect, plan.shots, given.partition, hide=True
    )
    kept, rows = given.sample(sample_size, solver.seed)
    space, self._trainer = fit.trainer_for(data, kept, rows, gamma, solver, plan.categories)
    self._held_out = space.prepare(data.features[plan.held_out.rows])

  def auc(self, trials: Sequence[Trial]) -> np.ndarray:
    """Returns the balanced AUC [K, S] of each task under each trial, on the held-out regions."""
    trainer = self._trainer
    coefficients, _ = trainer.train(list(self.tasks.values()), trials)
    machine = Machine(trainer.rows[trainer.center_rows], coefficients)
    return self._plan.auc(devices.scorer(trainer.kernel, machine)(self._held_out), list(self.tasks))


def tuned_fit(given: TrainingData, config: ConfigDict, solver: Solver | None = None) -> Model:
  """Chooses what the config leaves open, then trains on all of the training regions."""
  solver = solver or Solver.of(config)
  return fit.fit(given, config, choose(given, config, solver), solver)


def choose(given: TrainingData, config: ConfigDict, solver: Solver) -> Choices:
  """Learns on held-out training images what the config asks to have learned."""
  declared = fit.declared_fusion(given)
  learns_fusion = config.learn_fusion and len(declared) > 1
  if not (config.tune or learns_fusion or config.discount is None):
    return Choices()
  plan = validation(given, config.tuning.episodes, config.test_regions_per_name, config.seed)
  if plan is None:
    note = (
      f"Fewer than {MIN_CATEGORIES} categories have examples to validate on, so nothing was "
      f"tuned, and the default settings are used{' with no discount' * (config.discount is None)}."
    )
    log.warning(note)
    return Choices(notes=(note,))

  choices = Choices(reference=plan.held_out.rows)
  if config.tune:
    log.info(f"Tuning on {len(plan.categories)} categories, in held-out training images.")
    choices = _with_settings(choices, plan, config, solver)
  if learns_fusion or config.discount is None:
    # Any strength makes `fit` train the known names' machines, which the discount goes by.
    trying = choices._replace(discount={COMPARATIVE: [1, 1]} if config.discount is None else {})
    model = fit.fit(plan.training, config, trying, solver, plan.shots)
    choices = _with_blend(choices, plan, model, learns_fusion, config.discount is None)
  return choices


def validation(
  given: TrainingData, most: int, per_name: int | None, seed: int
) -> Validation | None:
  """Returns at `most` so many episodes, or None if too few categories have examples to hold out."""
  labels, random = given.labels, np.random.default_rng([seed, 2])
  images, image_codes = np.unique(labels.images, return_inverse=True)
  is_held_out = (random.permutation(len(images)) % 3 == 1)[image_codes]
  training, held_out = labels.take(~is_held_out), labels.take(is_held_out)
  shown, hidden = _folded_counts(training.names), _folded_counts(held_out.names)

  episodes: list[tuple[CategoryLikes, int]] = []
  for number in random.permutation(len(given.table)):
    category, name = given.table[number], names.fold(given.table[number].name)
    prototypes = _prototypes(category)
    has_contrast = len(shown) > len(prototypes) + 1 or shown.keys() - {name, *prototypes}
    if hidden[name] and len(hidden) > 1 and has_contrast and any(map(shown.get, prototypes)):
      episodes += [(category, shots) for shots in SHOTS if shots <= shown[name]]
  if len({category.name for category, _ in episodes}) < MIN_CATEGORIES:
    return None
  table, shots = zip(*episodes[:most], strict=True)

  wanted = np.array([names.fold(category.name) for category in table])
  distinct, codes, counts = np.unique(held_out.names, return_inverse=True, return_counts=True)
  folded = np.array([names.fold(name) for name in distinct.tolist()])
  turns = sample.turns(held_out.names, seed)
  is_early = turns <= np.sort(turns)[:_MOST_HELD_OUT][-1]
  is_kept = turns < (per_name or _HELD_OUT_PER_NAME)
  is_kept &= is_early | np.isin(folded, wanted)[codes]
  held_out, codes = held_out.take(is_kept), codes[is_kept]
  weights = metrics.name_weights(held_out.names)
  return Validation(
    training=dataclasses.replace(given, labels=training, table=table, thumbnails=None),
    shots=np.array(shots),
    held_out=held_out,
    positive=(folded[:, None] == wanted)[codes],
    name_weights=weights,
    region_weights=weights * counts[codes],
  )


def best_curve(
  areas: np.ndarray, shots: np.ndarray, strengths: Sequence[float], alphas: Sequence[float]
) -> dict[str, float]:
  """Returns the lambda, A, B and C with the highest sum of `areas` [episodes, lambdas, alphas].

  Only alpha's value matters to one episode, so every curve of Eq. 3 is judged by reading that
  grid of constant alphas at the episodes' numbers of examples.
  """
  levels = np.unique(shots)
  totals = np.stack([areas[shots == level].sum(0) for level in levels], axis=1)

  def merit(candidate: tuple[int, float, float, float]) -> float:
    row, *curve = candidate
    wanted = core.alpha(levels, *curve)
    read = (np.interp(a, alphas, total) for a, total in zip(wanted, totals[row], strict=True))
    return round(float(sum(read)), 9)

  candidates = [
    (row, float(first * (1 + np.exp(-b * c))), b, c)  # So that alpha(0) = first.
    for b, c in _CURVES
    for row in range(len(strengths))
    for first in alphas
  ]
  row, a, b, c = max(candidates, key=merit)
  return {"regularization": float(strengths[row]), "A": a, "B": b, "C": c}


def discount(fused: np.ndarray, confidence: np.ndarray, plan: Validation) -> list[float]:
  """Returns how much of `confidence` [R, E] to subtract from the `fused` scores [R, E].

  The first factor is for no example. The second is for some, which themselves tell a category
  from its prototypes. Balanced AUC hardly notices common names at the top of a ranking, but a
  person who searches does, so the AUC over all regions counts as much.

  A factor is 0 unless enough categories show a gain beyond its standard error, while their AUC
  against their own prototypes holds.
  """
  table = plan.training.table
  folded = np.array([names.fold(name) for name in plan.held_out.names.tolist()])
  near = np.stack([np.isin(folded, _prototypes(c)) for c in table], 1) | plan.positive

  def measures(strength: float) -> np.ndarray:
    scores = fused - strength * confidence
    both = (plan.name_weights, plan.region_weights)
    against_all = np.mean([metrics.balanced_auc(scores, plan.positive, w) for w in both], axis=0)
    against_prototypes = [
      metrics.balanced_auc(column[rows, None], positive[rows], plan.name_weights[rows])[0]
      for column, positive, rows in zip(scores.T, plan.positive.T, near.T, strict=True)
    ]
    return np.array([against_all, against_prototypes])

  gains = np.array([measures(strength) for strength in _DISCOUNTS]) - measures(0)
  categories = np.array([category.name for category in table])

  def best(episodes: np.ndarray) -> float:
    # One category's episodes share their held-out regions, so they count as one observation.
    members = [episodes & (categories == name) for name in np.unique(categories[episodes])]
    if len(members) < MIN_DISCOUNT_CATEGORIES:
      return 0.0
    by_category = np.stack([gains[..., own].mean(-1) for own in members], -1)
    supported = {0.0: 0.0}
    for strength, values in zip(_DISCOUNTS, by_category, strict=True):
      gain, prototypes = map(metrics.estimate, values)
      if gain.mean > gain.standard_error and not prototypes.mean < -_MOST_PROTOTYPE_LOSS:
        supported[strength] = gain.mean
    return max(supported, key=supported.__getitem__)

  return [best(plan.shots == 0), best(plan.shots > 0)]


def fusion_weights(
  scores: Mapping[str, np.ndarray],
  roles: Mapping[str, str],
  declared: Mapping[str, float],
  plan: Validation,
  seed: int,
) -> dict[str, float]:
  """Returns the weights that best rank positives above negatives, by a logistic loss on pairs.

  Args:
    scores: each aspect's calibrated scores [R, E].
    roles: each aspect's role.
    declared: the weights to keep where there is too little to learn from.
    plan: the episodes.
    seed: draws the pairs.
  """
  present = {name: ~np.isnan(scores[name][0]) for name in declared}
  free = [name for name in declared if present[name].sum() >= _MIN_EPISODES]
  if len(free) < 2:
    return dict(declared)
  informative = np.any([present[name] for name in free if name != GENERAL], axis=0)
  above, below, columns = _pairs(plan.positive & informative, plan.name_weights, seed)
  filled = score.fusion_inputs(scores, roles)
  leads = [filled[name][above, columns] - filled[name][below, columns] for name in free]
  weights = _logistic_regression(np.nan_to_num(np.stack(leads, 1, dtype=float)))
  weights *= sum(declared[name] for name in free) / weights.sum()
  return dict(declared) | dict(zip(free, weights.tolist(), strict=True))


def _with_settings(
  choices: Choices, plan: Validation, config: ConfigDict, solver: Solver
) -> Choices:
  """Adds the best setting of each aspect's methods. All get the same episodes and grid."""
  solver = solver._replace(steps=max(1, round(solver.steps * config.tuning.effort)))
  start = Setting.of(config)
  strengths, alphas = sorted(config.tuning.regularizations)[::-1], sorted(config.tuning.alphas)
  grids = {
    method: (
      [start.regularization] if method == CLASS_MEANS else strengths,
      [0] if method == BASELINE1 else alphas,
    )
    for method in config.methods
  }
  settings, notes = {}, []
  for name, data in plan.training.aspects.items():
    if data.table_aspect == NAME:
      continue
    episodes = Trials(plan, name, config.sample_size, config.gamma, solver)
    if len({task.name for task in episodes.tasks.values()}) < MIN_CATEGORIES:
      notes.append(f"Too few categories have {name!r} rows and examples, so it was not tuned.")
      log.warning(notes[-1])
      continue
    methods = [COMPARATIVE] if data.role == "control" else config.methods
    trials = [
      (method, start._replace(regularization=strength, A=2 * alpha, B=0, C=0))
      for method in methods
      for strength, alpha in itertools.product(*grids[method])
    ]
    areas, shots = episodes.auc(trials), plan.shots[list(episodes.tasks)]
    chosen = {}
    for method in methods:
      own = areas[:, [tried == method for tried, _ in trials]]
      own = own.reshape(len(shots), *map(len, grids[method]))
      chosen[method] = start._replace(**best_curve(own, shots, *grids[method]))
    settings[name] = chosen
  return choices._replace(settings=settings, notes=tuple(notes))


def _with_blend(
  choices: Choices, plan: Validation, model: Model, learns_fusion: bool, learns_discount: bool
) -> Choices:
  """Adds the fusion weights and discounts that do best, given a `model` of the episodes."""
  aspects, rows = plan.training.aspects, plan.held_out.rows
  features = {name: aspects[name].features[rows] for name in score.needed(model)}
  columns = np.arange(len(model.table))
  by_method, confidence = score.by_aspect(model, features, columns, model.methods)
  weights, strengths = dict(model.fusion), {}
  for method, scores in by_method.items():
    if learns_fusion:
      weights[method] = fusion_weights(
        scores, model.roles, weights[method], plan, model.config.seed
      )
    if learns_discount and method not in (BASELINE1, CLASS_MEANS):
      fused = score.fuse(score.fusion_inputs(scores, model.roles), weights[method])
      key = score.BASELINE2_DISCOUNTED if method == BASELINE2 else method
      strengths[key] = discount(fused, confidence, plan)
  notes = choices.notes
  if learns_discount and not any(strengths[COMPARATIVE]):
    notes += ("Held-out training images showed no clear gain from a discount, so there is none.",)
  return choices._replace(fusion=weights, discount=strengths, notes=notes)


def _folded_counts(region_names: np.ndarray) -> collections.Counter[str]:
  counts = collections.Counter(region_names.tolist())
  return collections.Counter({names.fold(name): count for name, count in counts.items()})


def _prototypes(category: CategoryLikes) -> list[str]:
  likeness = problem.likeness(category, GENERAL)
  return [names.fold(name) for name in likeness.similar] if likeness else []


def _pairs(positive: np.ndarray, row_weights: np.ndarray, seed: int) -> np.ndarray:
  """Draws a positive row, a negative row and their column [3, pairs], as balanced AUC counts."""
  random = np.random.default_rng(seed)
  rows, columns = np.nonzero(positive)
  chance = 1 / positive.sum(0)[columns]
  drawn = random.choice(len(rows), _PAIRS, p=chance / chance.sum())
  rivals = random.choice(len(positive), _PAIRS, p=row_weights / row_weights.sum())
  return np.stack([rows[drawn], rivals, columns[drawn]])[:, ~positive[rivals, columns[drawn]]]


def _logistic_regression(leads: np.ndarray) -> np.ndarray:
  """Returns positive weights [A] under which `leads` [pairs, A] tend to have a positive sum."""
  from scipy import optimize, special  # Slow to load, and most fits have no use for them.

  def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
    margins = leads @ weights
    value = np.logaddexp(0, -margins).sum() + weights @ weights / 2
    return value, weights - special.expit(-margins) @ leads

  count = leads.shape[1]
  return optimize.minimize(loss, np.ones(count), jac=True, bounds=[(_FLOOR, None)] * count).x
