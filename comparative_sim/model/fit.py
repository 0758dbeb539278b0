"""Trains a model: the core's solvers, mapped over categories and settings.

Axis letters: P rows in the order of their `Groups`, G groups, C categories, K those of one chunk,
S settings, B centres, T points of a loss history.
"""

import abc
import dataclasses
import functools
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
import threadpoolctl
from ml_collections import ConfigDict

from comparative_sim import core, names, progress
from comparative_sim.core import Kernel, Machine, Roles, Terms, Weighted, nystrom, online
from comparative_sim.core.kernels import dot
from comparative_sim.core.objective import MarginLoss
from comparative_sim.data.similarity import GENERAL, NAME, Likeness
from comparative_sim.errors import InputError
from comparative_sim.model import devices, problem, sample, score
from comparative_sim.model.model import Aspect, Calibration, Known, Model, NameAspect, Space
from comparative_sim.model.problem import (
  BASELINE1,
  CLASS_MEANS,
  COMPARATIVE,
  UNPARTITIONED,
  AspectData,
  Groups,
  Problem,
  Setting,
  Task,
)
from comparative_sim.model.sample import Sample

# Rows in one step. All categories share the first kind, which makes them one matrix product.
SHARED_ROWS = 128
OWN_ROWS, SIMILAR_ROWS, DISSIMILAR_ROWS = 4, 8, 4

MAX_SHARED_CENTERS = 16_384  # Their kernel matrix is factorised.
MAX_ONLINE_REGULARIZATION = 4  # Ten million steps then leave F's scale within float32's range.
_ONLINE_LEVELS = 16  # Of the tables that the online solver's margin test reads.
_CALIBRATION_ROWS = 4096  # Besides a category's own, so that its cost does not grow with the data.
_HISTORY_POINTS = 256
_LARGEST = 1e32  # Of a kernel's values, so that their sums fit in float32.
_THUMBNAILS = 4096  # Only a kernel centre's is ever shown.
_REFERENCE_CROPS = 256  # On which names are calibrated, when there is no validation.
_KNOWN_NAMES, _KNOWN_REGIONS = 128, 8  # At most so many, and each with at least so many.
_KNOWN_SETTING = Setting(regularization=0.01, A=0, B=0, C=0, example_weight=1, negative_weight=3)

_threadpools = functools.cache(threadpoolctl.ThreadpoolController)  # Finding them takes a while.

Trial = tuple[str, Setting]  # A method, and the numbers of its objective.


class Solver(NamedTuple):
  """How Eq. 2 is minimised. The first fields are named as in a config."""

  solver: str
  weighting: str
  budget: int
  steps: int
  bias: float
  seed: int
  loss: MarginLoss | None = None  # None: the hinge.
  optimizer: optax.GradientTransformation | None = None  # None: `nystrom.sgd`.

  @classmethod
  def of(cls, config: ConfigDict, *own: Any) -> "Solver":
    return cls(*(config[key] for key in cls._fields if key not in cls._field_defaults), *own)


class Choices(NamedTuple):
  """What `tune` learned on held-out training images. The config supplies whatever is missing."""

  settings: Mapping[str, Mapping[str, Setting]] = {}  # By aspect, then by method.
  fusion: Mapping[str, Mapping[str, float]] = {}  # By method, then by aspect.
  discount: Mapping[str, Sequence[float]] = {}  # By method.
  reference: np.ndarray | None = None  # The rows on which names are calibrated.
  notes: tuple[str, ...] = ()


def fit(
  given: Problem,
  config: ConfigDict,
  choices: Choices,
  solver: Solver,
  shots: np.ndarray | None = None,
) -> Model:
  """Trains every category of the table. With `shots` [C], each sees only so many examples."""
  kept, rows = given.sample(config.sample_size, config.seed)
  examples = problem.examples_of(given.table, kept.counts) if shots is None else shots
  hidden = () if shots is None else {names.fold(category.name) for category in given.table}
  methods = (*config.methods, UNPARTITIONED) if given.partition else config.methods
  discount = score.discounts(methods, config.discount or 0) | dict(choices.discount)

  aspects: dict[str, Aspect | NameAspect] = {}
  known = None
  for name, data in given.aspects.items():
    if data.table_aspect == NAME:
      aspects[name] = _name_aspect(given, data, kept, choices.reference, config.seed)
      continue
    space, trainer = trainer_for(data, kept, rows, config.gamma, solver, hidden)
    trained = (COMPARATIVE,) if data.role == "control" else config.methods
    settings = choices.settings.get(name) or dict.fromkeys(trained, Setting.of(config))
    if given.partition and data.role != "control":
      settings = {**settings, UNPARTITIONED: settings[COMPARATIVE]}
    tasks_in = functools.partial(
      problem.tasks, given.table, data.table_aspect, examples, hide=bool(hidden)
    )
    todo = tasks_in(given.partition)
    coefficients, calibration, losses = trainer.machines(todo, tasks_in({}), settings)
    present = np.isin(np.arange(len(given.table)), list(todo))
    aspects[name] = Aspect(
      role=data.role,
      table_aspect=data.table_aspect,
      descriptor=data.descriptor,
      space=space,
      rows=trainer.rows,
      settings=settings,
      machine=Machine(trainer.rows[trainer.center_rows], _spread(coefficients, present)),
      center_rows=trainer.center_rows,
      fitted=len(trainer.center_rows),
      calibration=Calibration(*(_spread(values, present) for values in calibration)),
      present=present,
    )
    if name == GENERAL:
      history = losses
      if config.discount != 0:
        known = _known(trainer, kept, hidden)

  if given.thumbnails:
    shown = np.sort(np.argsort(sample.turns(kept.names, config.seed))[:_THUMBNAILS])
    pictures = dict(zip(shown.tolist(), given.thumbnails(rows[shown]), strict=True))
    kept = dataclasses.replace(
      kept, thumbnails=tuple(pictures.get(r, b"") for r in range(len(rows)))
    )
  return Model(
    table=given.table,
    examples=examples,
    config=config,
    sample=kept,
    aspects=aspects,
    fusion=dict.fromkeys(methods, declared_fusion(given)) | dict(choices.fusion),
    discount=discount,
    known=known,
    partition=given.partition,
    history=history,
    notes=choices.notes,
    loss=solver.loss,
    optimizer=solver.optimizer,
  )


class Chunk(NamedTuple):
  """K categories that are trained together."""

  groups: Groups
  roles: Roles  # [K, G]
  weights: Terms  # [K, S]
  keys: np.ndarray  # [K, 8] random bits


class Trainer(abc.ABC):
  """One aspect's training rows, set up for a solver."""

  center_rows: np.ndarray  # [B] in the sample
  bias = 0.0  # What training adds to the kernel.

  def __init__(self, kernel: Kernel, rows: np.ndarray, groups: Groups, total: int, solver: Solver):
    """Takes a sample's prepared `rows`, which stand for `total` training regions."""
    self.kernel, self.rows, self.groups = kernel, rows, groups
    self.total, self.solver = total, solver

  def machines(
    self, todo: Mapping[int, Task], blind: Mapping[int, Task], settings: Mapping[str, Setting]
  ) -> tuple[np.ndarray, Calibration, Terms]:
    """Returns every method's coefficients [C, M, B], their calibration, and the first's history.

    `blind` has the same tasks as they are without a partition.
    """
    tasks = list(todo.values())
    trials = [trial for trial in settings.items() if trial[0] != UNPARTITIONED]
    coefficients, history = self.train(tasks, trials)
    if UNPARTITIONED in settings:
      more, _ = self.train(list(blind.values()), [(COMPARATIVE, settings[UNPARTITIONED])])
      coefficients = np.concatenate([coefficients, more], axis=1)
    return coefficients, self._calibrate(coefficients, tasks), history

  def train(self, todo: Sequence[Task], trials: Sequence[Trial]) -> tuple[np.ndarray, Terms]:
    """Returns coefficients [C, S, B], and the loss history [C, T] of the first trial."""
    coefficients = np.empty((len(todo), len(trials), len(self.center_rows)), np.float32)
    history = np.empty((len(Terms._fields), len(todo), history_length(self.solver)), np.float32)
    is_mean = np.array([method == CLASS_MEANS for method, _ in trials])
    examples = np.array([task.examples for task in todo])
    by_trial = [problem.weights(*t, examples, self.total, self.solver.weighting) for t in trials]
    weights = np.array(by_trial, np.float32).transpose(1, 2, 0)  # [terms, C, S]
    keys = problem.random_keys((task.name for task in todo), self.solver.seed)
    chunks = devices.chunks(len(todo))

    def chunk(members: np.ndarray) -> Chunk:
      tasks, own = [todo[i] for i in members], weights[:, members]
      if is_mean.any():
        amounts = _mean_amounts(problem.roles(tasks, self.groups), Terms(*own[..., is_mean]))
        coefficients[np.ix_(members, is_mean)] = self._combine_means(amounts)
      groups = self.groups.merged(tasks)
      return Chunk(groups, problem.roles(tasks, groups), Terms(*own[..., ~is_mean]), keys[members])

    found = self.solve(map(chunk, progress.track(chunks, "Training")))
    for members, (solved, losses) in zip(chunks, found, strict=True):
      coefficients[np.ix_(members, ~is_mean)] = solved
      history[:, members] = _thinned(losses, history.shape[2])
    if not np.isfinite(coefficients).all():
      raise InputError("Training diverged. Lower the optimiser's rate, or use a gentler loss.")
    return coefficients, Terms(*history)

  @abc.abstractmethod
  def solve(self, chunks: Iterable[Chunk]) -> Iterator[Any]:
    """Yields each one's coefficients [K, S, B], and the first setting's losses [K, steps, 6]."""

  @abc.abstractmethod
  def _combine_means(self, amounts: np.ndarray) -> np.ndarray:
    """Returns the coefficients [K, S, B] of the sum of `amounts` [K, S, G] of each group's mean."""

  @abc.abstractmethod
  def _calibrate(self, coefficients: np.ndarray, todo: Sequence[Task]) -> Calibration:
    """Returns the extremes [C, S] of the machines' scores on training rows."""


class NystromTrainer(Trainer):
  """Minibatch SGD in the span of centres that all categories share."""

  def __init__(self, kernel: Kernel, rows: np.ndarray, groups: Groups, total: int, solver: Solver):
    super().__init__(kernel, rows, groups, total, solver)
    by_turn = np.argsort(groups.turns)
    chosen = by_turn[: solver.budget]
    if len(chosen) > MAX_SHARED_CENTERS:
      raise InputError(f"The projected solver takes a budget of at most {MAX_SHARED_CENTERS:,}.")
    centers = devices.padded(chosen, min(solver.budget, devices.bucket(len(chosen))))
    self.center_rows = groups.order[centers]
    gram = devices.gram(kernel, rows, rows[self.center_rows])
    if not -_LARGEST < gram.min() <= gram.max() < _LARGEST:
      raise InputError("The kernel overflows or is NaN on these features. Scale them down.")
    self._gram = gram[groups.order[devices.padded(np.arange(len(by_turn)))]]
    # Lambda and the bias are stated for K(x, x) = 1, so the features' unit does not matter.
    self._scale = float(self._gram[chosen, np.arange(len(chosen))].mean()) or 1.0
    self.bias = solver.bias * self._scale

    basis = np.zeros((len(centers), len(centers)), np.float32)
    used = slice(len(chosen))  # The other centres are padding.
    with _threadpools().limit(limits=1, user_api="blas"):  # LAPACK's only get in XLA's way.
      basis[used, used] = nystrom.whiten(self._gram[chosen, used] + self.bias)
    self._span = _span(self._gram, self.bias, basis, devices.padded(groups.per_row(groups.mass)))
    self._calibration_rows = devices.padded(by_turn[:_CALIBRATION_ROWS])

  def solve(self, chunks: Iterable[Chunk]) -> Iterator[Any]:
    phase = np.random.default_rng([self.solver.seed, 3]).random(1)
    quantiles = _lattice(phase, 7, self.solver.steps, SHARED_ROWS)
    (shared,) = self.groups.at(self.groups.mass[None], quantiles)
    train = functools.partial(
      _train_nystrom,
      *devices.replicate((self._span, shared)),
      loss=self.solver.loss or core.hinge,
      own=self.solver.optimizer,
    )

    def arguments(chunk: Chunk) -> tuple[_Draws, Terms]:
      regularization = np.asarray(chunk.weights.regularization * self._scale, np.float32)
      return _draw(chunk, shared), chunk.weights._replace(regularization=regularization)

    return devices.over_categories(train, map(arguments, chunks))

  def _combine_means(self, amounts: np.ndarray) -> np.ndarray:
    return np.asarray(dot(amounts.astype(np.float32), self._group_means))

  @functools.cached_property
  def _group_means(self) -> jax.Array:
    edges, features = self.groups.edges, np.asarray(self._span.features)
    sums = np.add.reduceat(features[: edges[-1]], edges[:-1])
    return dot(sums / self.groups.sizes[:, None].astype(np.float32), self._span.basis)

  def _calibrate(self, coefficients: np.ndarray, todo: Sequence[Task]) -> Calibration:
    is_all = len(self.groups.order) <= _CALIBRATION_ROWS
    reference = devices.replicate(self._gram if is_all else self._gram[self._calibration_rows])
    chunks = devices.chunks(len(todo))
    found = devices.over_categories(
      functools.partial(_extremes, reference), ((coefficients[members],) for members in chunks)
    )
    low, high = np.empty((2, *coefficients.shape[:2]), np.float32)
    for members, extremes in zip(chunks, found, strict=True):
      low[members], high[members] = extremes
    for task, machines, top in zip(() if is_all else todo, coefficients, high, strict=False):
      for group in self.groups.of.get(names.fold(task.name), [])[: task.examples]:
        own = self._gram[slice(*self.groups.edges[group : group + 2])]
        np.maximum(top, np.einsum("pb,sb->ps", own, machines).max(0), out=top)
    return Calibration(low, high)


class _Span(NamedTuple):
  """The training rows, seen from the centres."""

  features: jax.Array  # [P, B] Nystroem features
  basis: jax.Array  # [B, B] the coefficients of each feature's function
  mean_square: jax.Array  # [B] of each feature


class _Draws(NamedTuple):
  """The rows that a category draws for itself."""

  own: np.ndarray  # [steps, OWN_ROWS]
  similar: np.ndarray  # [steps, SIMILAR_ROWS]
  dissimilar: np.ndarray  # [steps, DISSIMILAR_ROWS]
  shares: Roles  # [steps, rows] Both kinds of negative are the shared rows, then `dissimilar`.


def _draw(chunk: Chunk, shared: np.ndarray) -> _Draws:
  """Returns each category's minibatches [K], given the `shared` rows [steps, SHARED_ROWS]."""
  (groups, roles, _, keys), steps = chunk, len(shared)
  phases = keys.T / 2**32
  own = groups.at(roles.own, _lattice(phases[0], 2, steps, OWN_ROWS))
  similar = groups.at(roles.similar, _lattice(phases[1], 5, steps, SIMILAR_ROWS))
  # A category with few dissimilar names would seldom meet them among the shared rows, so it draws
  # some itself, and importance weights keep the means unbiased.
  dissimilar = groups.at(roles.dissimilar, _lattice(phases[2], 3, steps, DISSIMILAR_ROWS))
  expected = SHARED_ROWS * groups.mass + DISSIMILAR_ROWS * roles.dissimilar
  shared_groups, drawn_groups = groups.holding(shared), groups.holding(dissimilar)

  def even(role: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return np.full(rows.shape, np.reshape(role.any(1), (-1, 1, 1)) / rows.shape[2], np.float32)

  def weighted(role: np.ndarray) -> np.ndarray:
    shares = (role / expected).astype(np.float32)
    drawn = np.take_along_axis(shares[:, None], drawn_groups, 2)
    return np.concatenate([shares.take(shared_groups, 1), drawn], 2)

  shares = even(roles.own, own), even(roles.similar, similar), *map(weighted, roles[2:])
  return _Draws(own, similar, dissimilar, Roles(*shares))


@functools.partial(jax.jit, static_argnames=("loss", "own"))
def _train_nystrom(
  span: _Span,
  shared: jax.Array,
  draws: _Draws,
  weights: Terms,
  *,
  loss: MarginLoss,
  own: optax.GradientTransformation | None,
) -> tuple[jax.Array, jax.Array]:
  """Minimises Eq. 2 for `draws` [K] and `weights` [K, S]. `own` is the caller's optimiser."""

  def features(rows: Any) -> jax.Array:
    return span.features.at[rows].get(mode="promise_in_bounds", wrap_negative_indices=False)

  def train_one(draws: _Draws, weights: Terms) -> tuple[jax.Array, jax.Array]:
    optimizer = own or nystrom.sgd(weights, span.mean_square, len(shared))

    def step(state: nystrom.State, rows: tuple[Any, _Draws]) -> tuple[nystrom.State, jax.Array]:
      common, (*private, shares) = rows
      examples, similar, dissimilar = map(features, private)
      negatives = features(common), dissimilar
      roles: tuple[Any, ...] = examples, similar, negatives, negatives
      batch = Roles(*map(Weighted, roles, shares))
      state, info = nystrom.step(state, batch, weights, optimizer, loss)
      return state, jnp.stack(info.terms)

    state, losses = jax.lax.scan(step, nystrom.init(len(span.basis), optimizer), (shared, draws))
    return state.w, losses

  w, losses = jax.vmap(jax.vmap(train_one, (None, 0)))(draws, weights)
  return dot(w, span.basis), losses[:, 0]


@jax.jit
def _span(gram: jax.Array, bias: float, basis: jax.Array, mass: jax.Array) -> _Span:
  """Takes K(X, Z) [P, B], and each row's probability [P]."""
  features = jnp.inner(gram + bias, basis, precision="highest")
  return _Span(features, basis, dot(mass, jnp.square(features)))


@jax.jit
def _extremes(gram: jax.Array, coefficients: jax.Array) -> tuple[jax.Array, jax.Array]:
  scores = jnp.inner(gram, coefficients, precision="highest")
  return scores.min(0), scores.max(0)


def _lattice(phases: np.ndarray, prime: int, steps: int, count: int) -> np.ndarray:
  """Quantiles [K, steps, count] that are uniform, but evenly spread within and across steps.

  They visit the rows far more evenly than independent draws do, so fewer steps are needed. Each
  step shifts them by an irrational stride, and different `prime`s keep two lattices out of step.
  """
  shifts = (phases[:, None] + np.arange(steps) * (1 + np.sqrt(prime)) / 2) % 1
  return (np.arange(count) + shifts[..., None]) / count


class OnlineTrainer(Trainer):
  """Eq. 4 and 7. Any row may enter a category's buffer, so B = P, and most coefficients are 0."""

  def __init__(self, kernel: Kernel, rows: np.ndarray, groups: Groups, total: int, solver: Solver):
    super().__init__(kernel, rows, groups, total, solver)
    if solver.optimizer:
      raise InputError("The online solver has its own update, Eq. 4 and 7. It takes no optimiser.")
    self.center_rows = groups.order[devices.padded(np.arange(len(groups.order)))]
    self._centers = rows[self.center_rows]

  def solve(self, chunks: Iterable[Chunk]) -> Iterator[Any]:
    kernel, rows = devices.replicate((jax.tree.map(np.float32, self.kernel), self._centers))
    steps, budget = self.solver.steps, min(self.solver.budget, len(self._centers))
    # |F(x)| is at most the sum of all |coefficients| times the largest K(x, x).
    rates = online.paper_schedule(np.arange(steps)).sum()
    reach = 4 * rates * devices.diagonal(self.kernel, self._centers).max() / self.total

    for groups, roles, weights, keys in chunks:
      if (strongest := np.max(weights.regularization)) > MAX_ONLINE_REGULARIZATION:
        raise InputError(
          f"The online solver needs a lambda of at most {MAX_ONLINE_REGULARIZATION}, not "
          f"{strongest:g}."
        )
      # If no margin can reach 1, as with the paper's constants, F need not be evaluated.
      is_idle = not self.solver.loss and reach * np.max(sum(weights[:-1])) < 0.9
      loss = None if is_idle else self.solver.loss or core.hinge
      train = functools.partial(
        _train_online, kernel, rows, float(self.total), loss=loss, steps=steps, budget=budget
      )
      chances = Roles(*(devices.padded(groups.per_row(role)) for role in roles))
      by_setting = ((chances, Terms(*w), keys[:, :2]) for w in np.moveaxis(np.array(weights), 2, 0))
      coefficients, losses = zip(*devices.over_categories(train, by_setting), strict=True)
      yield np.stack(coefficients, 1), losses[0]

  def _combine_means(self, amounts: np.ndarray) -> np.ndarray:
    return devices.padded(self.groups.per_row(amounts))

  def _calibrate(self, coefficients: np.ndarray, todo: Sequence[Task]) -> Calibration:
    scores = devices.scorer(self.kernel, Machine(self._centers, coefficients))(self._centers)
    return Calibration(scores.min(0), scores.max(0))


@functools.partial(jax.jit, static_argnames=("loss", "steps", "budget"))
def _train_online(
  kernel: Kernel,
  rows: jax.Array,
  total: float,
  chances: Roles,
  weights: Terms,
  keys: jax.Array,
  *,
  loss: MarginLoss | None,
  steps: int,
  budget: int,
) -> tuple[jax.Array, jax.Array]:
  """Returns coefficients on the rows [K, P], with T = N = `total`. With no `loss`, F is unread."""
  levels = _ONLINE_LEVELS if loss and kernel.name == "intersection" else 0

  def train_one(chances: Roles, weights: Terms, key: jax.Array) -> tuple[jax.Array, jax.Array]:
    def step(state: online.State, term: online.Term) -> tuple[online.State, jax.Array]:
      slope = loss or jnp.negative
      state, info = online.step(state, term, rows, weights.regularization, kernel, slope)
      # A step sees one of the T + N terms.
      return state, jnp.stack(info.terms).at[:-1].multiply(2 * total)

    terms = online.draw(key, chances, weights, total, total, steps)
    state, losses = jax.lax.scan(step, online.init(rows, budget, levels), terms)
    coefficients = jnp.zeros(len(rows)).at[state.rows].add(online.machine(state).coefficients)
    return coefficients, losses if loss else jnp.full((1, len(weights)), jnp.nan)

  return jax.vmap(train_one)(chances, weights, keys)


TRAINERS: dict[str, type[Trainer]] = {"projected": NystromTrainer, "online": OnlineTrainer}


def trainer_for(
  data: AspectData,
  kept: Sample,
  rows: np.ndarray,
  gamma: float,
  solver: Solver,
  hidden: Collection[str] = (),
) -> tuple[Space, Trainer]:
  """Sets up the `rows` [P] of an aspect's features. The `hidden` names can hide their examples."""
  features = np.asarray(data.features[rows], np.float32)
  space = Space.of(features, data.kernel, gamma)
  groups = group(data, kept, solver, hidden)
  return space, TRAINERS[solver.solver](
    space.kernel, space.prepare(features), groups, kept.total, solver
  )


def group(
  aspect: Aspect | AspectData, kept: Sample, solver: Solver, hidden: Collection[str] = ()
) -> Groups:
  """Groups the rows by name, or by image where the descriptor sees whole images."""
  if aspect.descriptor and aspect.descriptor.whole_image:
    return problem.by_image(kept, solver.seed)
  return problem.by_name(kept, solver.weighting, solver.seed, hidden)


def declared_fusion(given: Problem) -> dict[str, float]:
  weights = {name: given.aspects[name].weight for name in score.fused_aspects(given.roles)}
  return {name: weight / sum(weights.values()) for name, weight in weights.items()}


def history_length(solver: Solver) -> int:
  return min(solver.steps, _HISTORY_POINTS)


def _known(trainer: Trainer, kept: Sample, unseen: Collection[str]) -> Known | None:
  """Trains an SVM for each of the commonest names, without the regions of the `unseen` names."""
  seen = [name for name in kept.counts if names.fold(name) not in unseen]
  common = [name for name in seen if kept.counts[name] >= _KNOWN_REGIONS]
  chosen = sorted(common, key=lambda name: (-kept.counts[name], name))[:_KNOWN_NAMES]
  if not chosen:
    return None
  rivals = (sample.UNLABELLED, *seen) if unseen else ()
  todo = [Task(name, Likeness(()), kept.counts[name], rivals=rivals) for name in chosen]
  coefficients = trainer.train(todo, [(BASELINE1, _KNOWN_SETTING)])[0][:, 0]
  return Known(tuple(chosen), coefficients, trainer.bias * coefficients.sum(-1))


def _name_aspect(
  given: Problem, data: AspectData, kept: Sample, reference: np.ndarray | None, seed: int
) -> NameAspect:
  from comparative_sim.model import meaning  # It loads the text network.

  if reference is None:
    first_of_each = np.argsort(sample.turns(given.labels.names, seed))[:_REFERENCE_CROPS]
    reference = given.labels.rows[first_of_each]
  return meaning.name_aspect(data, kept.counts, reference, given.table)


def _mean_amounts(roles: Roles, weights: Terms) -> np.ndarray:
  """Returns own + similar - all, as an amount [K, S, G] of each group's mean."""
  own, similar, others = (role[:, None, :] for role in (roles.own, roles.similar, roles.others))
  own_weight, similar_weight = np.expand_dims([weights.own, weights.similar], -1)
  return own_weight * (own - others) + similar_weight * (similar - others)


def _thinned(losses: np.ndarray, points: int) -> np.ndarray:
  """Returns `losses` [K, steps, terms] as means [terms, K, `points`] over stretches of steps."""
  starts = np.arange(points) * losses.shape[1] // points
  lengths = np.diff(starts, append=losses.shape[1]).clip(1)
  return np.add.reduceat(losses, starts, axis=1).transpose(2, 0, 1) / lengths


def _spread(values: np.ndarray, present: np.ndarray) -> np.ndarray:
  """Returns `values` in the `present` [C] rows of an array that is otherwise 0."""
  if present.all():
    return values
  result = np.zeros((len(present), *values.shape[1:]), values.dtype)
  result[present] = values
  return result
