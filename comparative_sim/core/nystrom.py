"""The default solver: minibatch SGD on Eq. 2, on Nystroem features.

`basis` finds B orthonormal functions in the span of B centres. Their scores are a row's features,
in which F(x) = w . x and |F| = |w|, so any optax optimiser can train w:

  functions = nystrom.basis(kernel, centers)
  features = score(functions, rows, kernel)
  state = nystrom.init(len(centers), optimizer)
  state, info = nystrom.step(state, Roles(...of features...), weights, optimizer)
  trained = nystrom.machine(state, functions)
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from comparative_sim.core import objective
from comparative_sim.core.kernels import Array, KernelFunction, Scalar, dot, gram, namespace
from comparative_sim.core.machine import Machine
from comparative_sim.core.objective import Info, MarginLoss, Roles, Terms

AVERAGING = 0.3  # How fast the regulariser's part of the curvature grows, a step.


class State(NamedTuple):
  w: jax.Array  # [B] the machine's coordinates in the basis
  optimizer: optax.OptState


def basis(kernel: KernelFunction, centers: Array) -> Machine:
  """Orthonormal functions in the span of `centers` [B, D], as coefficients [B, B]."""
  return Machine(centers, whiten(gram(kernel, centers, centers)))


def whiten(matrix: Array) -> Array:
  """With K(Z, Z) = `matrix` = U diag(e) U', returns diag(e)^(-1/2) U' [B, B]."""
  xp = namespace(matrix)
  if xp is jnp:
    values, vectors = jnp.linalg.eigh(matrix)
  else:
    import scipy.linalg  # NumPy would work in float64, which takes twice as long.

    values, vectors = scipy.linalg.eigh(matrix, driver="evd", check_finite=False)
  # Directions below float32's resolution come from duplicate centres, and are dropped.
  resolved = values > 1e-6 * xp.maximum(values[-1], 1e-20)
  return (vectors * resolved / xp.sqrt(xp.where(resolved, values, 1))).T


def sgd(weights: Terms, mean_square: Scalar, steps: Scalar) -> optax.GradientTransformation:
  """SGD with a rate for each coordinate: the inverse of its curvature, falling linearly to 0.

  Most coordinates are so weak that only the regulariser curves them. Its part grows with time, as
  in Pegasos, so that they average all the gradients that they have seen.

  Args:
    weights: those of the objective.
    mean_square: of each feature [B], over the training rows.
    steps: after how many the rate reaches 0.
  """
  total = weights.own + weights.others + weights.pairs + weights.similar + weights.dissimilar

  def rate(count: Any) -> jax.Array:
    curvature = weights.regularization * (1 + AVERAGING * count) + total * mean_square
    return jnp.maximum(1 - count / steps, 0) / jnp.maximum(curvature, 1e-30)

  return optax.sgd(rate)


def init(budget: int, optimizer: optax.GradientTransformation) -> State:
  """F = 0."""
  w = jnp.zeros(budget)
  return State(w, optimizer.init(w))


def step(
  state: State,
  batch: Roles,
  weights: Terms,
  optimizer: optax.GradientTransformation,
  margin_loss: MarginLoss = objective.hinge,
) -> tuple[State, Info]:
  """One step on Eq. 2. The rows of `batch` are Nystroem features [N, B]."""

  def loss(w: jax.Array) -> tuple[jax.Array, Info]:
    info = objective.evaluate(lambda x: dot(x, w), jnp.sum(w**2), batch, weights, margin_loss)
    return info.loss, info

  gradient, info = jax.grad(loss, has_aux=True)(state.w)
  for_line_search = {"value": info.loss, "grad": gradient, "value_fn": lambda w: loss(w)[0]}
  update, memory = optax.with_extra_args_support(optimizer).update(
    gradient, state.optimizer, state.w, **for_line_search
  )
  return State(state.w + update, memory), info


def machine(state: State, functions: Machine) -> Machine:
  """The machine that `state` stands for, in the basis `functions`. It keeps w's leading axes."""
  return Machine(functions.centers, dot(state.w, functions.coefficients))
