"""The default solver over a whole table: `core.nystrom`, mapped over categories and settings.

Axis letters: P rows in the order of their `Groups`, G groups, C categories, K those of one chunk,
S settings, B centres, T points of a loss history.
"""

import functools
import importlib
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
import threadpoolctl

from comparative_sim import core, names
from comparative_sim.core import Kernel, Roles, Terms, Weighted, nystrom
from comparative_sim.core.kernels import dot
from comparative_sim.core.objective import MarginLoss
from comparative_sim.errors import InputError
from comparative_sim.model import devices
from comparative_sim.model.model import RangeCalibration
from comparative_sim.model.problem import CategoryTask, Groups
from comparative_sim.model.trainer import Chunk, Solver, Trainer

# Rows in one step. All categories share the first kind, which makes them one matrix product.
SHARED_ROWS = 128
OWN_ROWS, SIMILAR_ROWS, DISSIMILAR_ROWS = 4, 8, 4

MAX_SHARED_CENTERS = 16_384  # Their kernel matrix is factorised.
_CALIBRATION_ROWS = 4096  # Besides a category's own, so that its cost does not grow with the data.
_LARGEST = 1e32  # Of a kernel's values, so that their sums fit in float32.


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
    gram = devices.gram_with(kernel, rows[self.center_rows])
    among = _checked(gram(rows[self.center_rows]))[: len(chosen), : len(chosen)]
    # Lambda and the bias are stated for K(x, x) = 1, so the features' unit does not matter.
    self._scale = float(among.diagonal().mean()) or 1.0
    self.bias = solver.bias * self._scale

    with ThreadPoolExecutor(1) as beside:  # The factorisation uses only one core.
      basis = beside.submit(_basis, among + self.bias, len(centers))
      self._gram = _checked(gram(rows, groups.order[devices.padded(np.arange(len(by_turn)))]))
    mass = devices.padded(groups.per_row(groups.mass))
    self._span = _span(self._gram, self.bias, basis.result(), mass)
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

  def _calibrate(self, coefficients: np.ndarray, todo: Sequence[CategoryTask]) -> RangeCalibration:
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
    return RangeCalibration(low, high)


def _checked(gram: np.ndarray) -> np.ndarray:
  if not -_LARGEST < gram.min() <= gram.max() < _LARGEST:
    raise InputError("The kernel overflows or is NaN on these features. Scale them down.")
  return gram


def _basis(among: np.ndarray, budget: int) -> np.ndarray:
  """Returns orthonormal functions [B, B], given the kernel `among` centres that are not padding."""
  basis = np.zeros((budget, budget), np.float32)
  with _threadpools().limit(limits=1, user_api="blas"):  # LAPACK's only get in XLA's way.
    basis[: len(among), : len(among)] = nystrom.whiten(among)
  return basis


@functools.cache  # Finding them takes a while.
def _threadpools() -> threadpoolctl.ThreadpoolController:
  importlib.import_module("scipy.linalg")  # Only libraries that are loaded can be found.
  return threadpoolctl.ThreadpoolController()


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
