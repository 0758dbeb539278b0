"""The learner: the paper's kernel machine around a prior, for many categories at once.

The buffer has a fixed budget of centres, which the categories share. Every marked row is a term of
the loss, whether it is a centre or not. The regulariser pulls F to 0, so the prior stands until
the evidence says otherwise.

B: centres, M: marked rows, G: background rows, D: the size of an appearance, C: categories.
"""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from ml_collections import ConfigDict

from comparative_sim import core
from comparative_sim.core import nystrom, objective
from comparative_sim.core.kernels import Array, Scalar, dot
from comparative_sim.core.objective import MarginLoss

BACKGROUND = 256  # G
LOSSES: dict[str, MarginLoss] = {
  "hinge": core.hinge,
  "squared_hinge": lambda margin: core.hinge(margin) ** 2,
  "logistic": lambda margin: jax.nn.softplus(-margin),
}
_PAIRS = 2**14  # Of a category. The paper draws 20,000.


class Problem(NamedTuple):
  """What is known of one category. The marked rows come first, and then the background."""

  prior: Array  # [M + G] in units of the margin
  own: Array  # [M] the weight of each row as an example,
  others: Array  # [M + G] as a negative,
  similar: Array  # [M] and as a similar row, in shares that add up to 1
  alpha: Scalar  # Eq. 3


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Method:
  """The settings of Eq. 2. Only another function makes the learner compile again."""

  kernel: core.Kernel
  loss: MarginLoss = dataclasses.field(metadata={"static": True})
  regularization: Scalar
  baseline2: Scalar
  steps: Scalar

  @classmethod
  def of(cls, config: ConfigDict, kernel: str | None = None) -> "Method":
    chosen, gamma = kernel or config.kernel, float(config.gamma)
    name, function = ("custom", chosen) if callable(chosen) else (chosen, None)
    numbers = (float(config[key]) for key in ("regularization", "baseline2", "steps"))
    made = core.Kernel(name, gamma=gamma, function=function)
    return cls(made, LOSSES.get(config.loss, config.loss), *numbers)


def learn(features: Array, problem: Problem, method: Method) -> jax.Array:
  """Minimises Eq. 2 for one category, given the rows' Nystroem `features` [M + G, B].

  The prior is also one more feature. So marks that bear the words out strengthen them, and marks
  that contradict them weaken them.

  Returns:
    The machine's coordinates, and then what is added to the prior's weight of 1 [B + 1].
  """
  marked = len(jnp.asarray(problem.own))
  paired = min(BACKGROUND, max(16, _PAIRS // marked))
  weights = core.Terms(
    own=1.0,
    others=1.0,
    pairs=problem.alpha * (1 - method.baseline2),
    similar=problem.alpha * method.baseline2,
    dissimilar=problem.alpha * method.baseline2,
    regularization=method.regularization,
  )

  def loss(w: jax.Array) -> jax.Array:
    scores = (1 + w[-1]) * problem.prior + dot(features, w[:-1])
    batch = core.Roles(
      own=core.Weighted(scores[:marked], problem.own),
      similar=core.Weighted(scores[:marked], problem.similar),
      others=core.Weighted(scores, problem.others),
      dissimilar=scores[marked:][:paired],
    )
    return objective.evaluate(lambda own: jnp.asarray(own), w @ w, batch, weights, method.loss).loss

  uses = jnp.asarray(problem.others).at[:marked].add(problem.own + problem.alpha * problem.similar)
  rates = core.Terms(own=1.0, regularization=method.regularization)
  squares = jnp.append(dot(uses, jnp.square(features)), dot(uses, jnp.square(problem.prior)))
  optimizer = nystrom.sgd(rates, squares, method.steps)

  least = 1 / (1 + jnp.sum(problem.own)) - 1  # Only examples can take the words' place.

  def step(_: int, state: nystrom.State) -> nystrom.State:
    update, memory = optimizer.update(jax.grad(loss)(state.w), state.optimizer)
    return nystrom.State((state.w + update).at[-1].max(least), memory)

  start = core.init(len(squares), optimizer)
  return jax.lax.fori_loop(0, jnp.asarray(method.steps, int), step, start).w


class Learned(NamedTuple):
  coefficients: jax.Array  # [C, B]
  slopes: jax.Array  # [C] the weight of the prior
  means: jax.Array  # [C] of F over the background


@jax.jit
def learn_all(
  centers: Array, marked: Array, background: Array, problems: Problem, method: Method
) -> Learned:
  """`learn` of categories [C] on the same `centers` [B, D], in which zeros are free slots."""
  is_used = jnp.any(centers, 1)
  gram = core.gram(method.kernel, centers, centers) * is_used * is_used[:, None]
  functions = core.Machine(centers, nystrom.whiten(gram) * is_used)
  features = core.score(functions, jnp.vstack([marked, background]), method.kernel)
  learned = jax.vmap(learn, (None, 0, None))(features, problems, method)
  w, ordinary = learned[:, :-1], features[len(marked) :].mean(0)
  return Learned(dot(w, functions.coefficients), 1 + learned[:, -1], dot(w, ordinary))


# The same for categories that each have their own centres [C, B, D] and marked rows [C, M, D].
learn_each = jax.jit(jax.vmap(learn_all, (0, 0, None, 0, None)))


def shares(weights: np.ndarray) -> np.ndarray:
  """Scales each line of `weights` [C, M] down to a sum of at most 1."""
  return weights / np.maximum(weights.sum(1, keepdims=True), 1)


def cover(rows: np.ndarray, budget: int) -> np.ndarray:
  """Returns the numbers of at most `budget` of some `rows` [M, D], so that each has one nearby.

  A row takes the place of the centre that is nearest to another, unless it is nearer to one itself.
  So a rare look keeps its centre, and a further mark changes at most one.
  """
  chosen = np.arange(min(budget, len(rows)))
  if len(rows) > budget:
    centers = rows[chosen]
    cosines = centers @ centers.T - 2 * np.eye(budget, dtype=rows.dtype)
    nearest = cosines.max(1)
    for number in range(budget, len(rows)):
      own, slot = centers @ rows[number], nearest.argmax()
      if own.max() < nearest[slot]:
        is_stale, own[slot] = cosines[slot] == nearest, -1
        chosen[slot], centers[slot] = number, rows[number]
        cosines[slot] = cosines[:, slot] = own
        nearest, is_stale[slot] = np.maximum(nearest, own), True
        nearest[is_stale] = cosines[is_stale].max(1)
  return chosen
