"""The learner: a pure function from one category's arrays and a config to a kernel machine.

The machine's centres are a fixed buffer: examples and marks, then candidates from the collection,
then a random sample of it. The words give each centre a prior. Eq. 2 is then minimised around
that prior, in the order own > similar > the rest. Its regulariser pulls F to 0, so the words stand
until the evidence says otherwise.

B: centres, M: slots for evidence, D: the size of an appearance, L: likes, T: text channels.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp

from comparative_sim import core
from comparative_sim.core import objective
from comparative_sim.core.kernels import Array, Scalar, dot
from comparative_sim.search import prior
from comparative_sim.search.prior import ABSENT, FIRST_LIKE, NAME, Config, Said, Trust

# What a slot holds. LIKE is an example of a like, and SIMILAR is a mark: like it, but not it.
FREE, OWN, LIKE, SIMILAR, WRONG, CANDIDATE, BACKGROUND = range(7)
# F is kept in parts, by the centres that make them, so that a hit can say what raised it.
PARTS = ((OWN,), (LIKE, SIMILAR), (WRONG, CANDIDATE, BACKGROUND))


class Problem(NamedTuple):
  """All that is known of one category at one level."""

  centers: Array  # [B, D] appearances
  roles: Array  # [B]
  texts: Array  # [T, B] their text scores
  said: Said


class Shape(NamedTuple):
  """The settings that a compiled learner is fixed to."""

  evidence: int
  background: int
  is_steep: bool


class Learned(NamedTuple):
  """One category's score at one level, as `scoring.sources` reads it."""

  # Under the steep kernel. Its outputs [T + 5] are sums over a row's neighbours, of their text
  # scores, of their scores by the likes and of 1; and then the parts of F.
  machine: core.Machine
  # The same centres under the linear kernel, summed into directions [L + 5, D]: each like's own
  # rows, those shown to be similar, the name's best hits, and the parts of F.
  directions: Array
  shown: Array  # [B] 1 for the centres that were shown to be similar.
  peaks: Array  # [L] each like's best text score
  said: Said
  name: Trust
  likes: Trust
  name_weight: Scalar  # What the name counts for under the likes' hypothesis.
  name_peak: Scalar  # The name's best score, before any evidence.


def kernel(config: Config) -> core.Kernel:
  """exp(gamma x (cosine - 1)), of rows of unit length."""
  return core.Kernel("rbf", config["gamma"] / 2)


def learn(problem: Problem, config: Config, shape: Shape) -> Learned:
  """Returns one category's machine. Every number of `config` may be traced."""
  centers, roles, said = jnp.asarray(problem.centers), problem.roles, problem.said
  seen = (roles >= CANDIDATE).astype(centers.dtype)  # The collection's own rows.
  gram = core.gram(kernel(config), centers, centers) if shape.is_steep else None

  def smooth(scores: Array) -> Array:
    if gram is None:
      return scores
    return prior.smoothed(scores, dot(scores * seen, gram), dot(seen, gram), config)

  def best(scores: Array) -> jax.Array:
    return jnp.where(seen > 0, scores, -jnp.inf).max(-1)

  texts = smooth(problem.texts)
  peaks = best(texts[FIRST_LIKE:])
  # A like's own rows are those near its best score, whether they are one or a thousand.
  members = jax.nn.softmax(config["like_sharpness"] * texts[FIRST_LIKE:], where=seen > 0)
  shown = _has(roles, LIKE, SIMILAR)
  is_shown: Array = jnp.zeros_like(seen)
  if shape.is_steep:
    cosines = dot(centers[: shape.evidence], centers.T)
    is_shown = prior.of_same_kind(jnp.where(shown[: shape.evidence, None], cosines, -1), config)
  prototypes = _unit(dot(jnp.vstack([members, shown + seen * is_shown]), centers))
  likeness = prior.likeness(texts, dot(prototypes, centers.T), is_shown, peaks, said, config)
  name, unsmoothed = (each(texts, likeness, config) for each in (prior.by_name, prior.by_likes))
  failures = _has(roles, SIMILAR, WRONG).sum() / (1 + _has(roles, OWN).sum())
  name_weight = said.name * config["like_name"] / (1 + config["name_doubt"] * failures)
  likes = prior.with_name(smooth(unsmoothed), texts, name_weight, config)
  # Where no view is clearly of a like, views are of whole scenes, and nearness says little. Marks
  # of similar have no words by which to tell, so there the name's best score stands in.
  found = jnp.where(said.likes.any(), config["like_absence"] * peaks.max(), said.name * best(name))
  lift = config["like_level"] + jnp.minimum(found, 0) - best(likes)
  in_name, in_likes = _trust(name, likes + lift, problem, config)
  in_likes = in_likes._replace(offset=in_likes.offset + in_likes.slope * lift)
  scores = prior.mixed(prior.trusted(name, in_name), prior.trusted(likes, in_likes), texts, config)

  leaders = _expansion(name, problem, config)
  coefficients = config["margin"] * _train(problem, scores, gram, config, shape)
  parts = jnp.stack([coefficients * _has(roles, *part) for part in PARTS])
  sums = jnp.vstack([problem.texts, unsmoothed, jnp.ones_like(seen)]) * seen
  return Learned(
    core.Machine(centers, jnp.vstack([sums, config["steep"] * parts])),
    jnp.vstack([prototypes, leaders, config["linear"] * dot(parts, centers)]),
    shown,
    peaks,
    said,
    in_name,
    in_likes,
    name_weight,
    best(texts[NAME]),
  )


@functools.partial(jax.jit, static_argnames="shape")
def learn_all(problems: Problem, configs: Config, shape: Shape) -> Learned:
  """`learn` of categories [C] under settings [S]. Each result has the leading axes [S, C].

  The centres are left out of the results, since they are those of the problems.
  """

  def one(problem: Problem, config: Config) -> Learned:
    learned = learn(problem, config, shape)
    return learned._replace(machine=learned.machine._replace(centers=jnp.zeros(0)))

  return jax.vmap(jax.vmap(one, (0, None)), (None, 0))(problems, configs)


def _trust(name: Array, likes: Array, problem: Problem, config: Config) -> tuple[Trust, Trust]:
  """Each hypothesis answers for the wrong hits that it put forward, until a right one is found."""
  roles, said = problem.roles, problem.said
  examples = _has(roles, OWN).sum()
  has_likes = jnp.maximum(said.likes.max(), said.shown)
  blame = prior.sigmoid(name - jnp.where(has_likes, likes, ABSENT)) * said.name
  failed = _has(roles, SIMILAR, WRONG) * config["distrust"] / (1 + examples)

  def trust(exists: Scalar, fade: Scalar, loss: Scalar, otherwise: Scalar) -> Trust:
    slope = exists / (1 + fade * examples)
    return Trust(slope, jnp.where(exists, (1 - slope) * config["faded"] - loss, otherwise))

  # Only the balance between the two matters, so the one that has failed less loses nothing.
  balance = dot(failed, 2 * blame - 1) * has_likes * said.name
  return (
    trust(said.name, config["name_fade"], jnp.maximum(balance, 0), ABSENT),
    # With no name it always stands, if only to put distinct things first.
    trust(
      jnp.maximum(has_likes, 1 - said.name), config["like_fade"], jnp.maximum(-balance, 0), ABSENT
    ),
  )


def _expansion(name: Array, problem: Problem, config: Config) -> jax.Array:
  """Query expansion: the direction [D] of the name's best hits, in standard deviations.

  It takes those hits to be right, which ends when a person says that some are not. Examples show
  the thing's looks better than those hits do, so it fades with them.
  """
  roles, centers = problem.roles, problem.centers
  order = jnp.argsort(jnp.where(roles == CANDIDATE, -name, jnp.inf))
  ranks = jnp.zeros_like(order).at[order].set(jnp.arange(len(order)))
  direction = dot((roles == CANDIDATE) * (ranks < config["leaders"]) / (1 + ranks), centers)
  deviation = jnp.sqrt(dot(_shares(roles, BACKGROUND), dot(centers, direction) ** 2))
  is_on = problem.said.name * (1 - _has(roles, SIMILAR, WRONG).max())
  weight = config["expansion"] / (1 + config["expansion_fade"] * _has(roles, OWN).sum())
  return is_on * weight * direction / jnp.maximum(deviation, 1e-6)


def _train(
  problem: Problem, scores: Array, gram: Array | None, config: Config, shape: Shape
) -> jax.Array:
  """Returns the coefficients [B] of the F that minimises Eq. 2 around the prior `scores` [B].

  Each step is Eq. 4 and 7 for all terms at once: a centre's coefficient moves by the loss's slope
  at that centre, and all of them shrink.
  """
  used = jnp.r_[: shape.evidence, len(scores) - shape.background : len(scores)]
  roles, centers = problem.roles[used], problem.centers[used]
  steep = None if gram is None else config["steep"] * gram[used][:, used]
  batch, weights = _terms(roles, scores[used], problem.said, config, shape.evidence)
  optimizer = core.nystrom.sgd(weights, (config["linear"] + config["steep"]) / 2, config["steps"])

  def loss(values: jax.Array) -> jax.Array:
    f: Callable[[Array], jax.Array] = lambda slots: values[slots]  # noqa: E731
    return objective.evaluate(f, 0.0, batch, weights).loss

  def step(_: int, state: core.nystrom.State) -> core.nystrom.State:
    values = config["linear"] * dot(centers, dot(state.w, centers))
    values += 0 if steep is None else dot(steep, state.w)
    gradient = jax.grad(loss)(values) + config["regularization"] * state.w
    update, memory = optimizer.update(gradient, state.optimizer)
    return core.nystrom.State(state.w + update, memory)

  steps = jnp.where((roles[: shape.evidence] != FREE).any(), config["steps"], 0).astype(int)
  trained = jax.lax.fori_loop(0, steps, step, core.init(len(used), optimizer))
  return jnp.zeros(len(scores)).at[used].set(trained.w)


def _terms(
  roles: Array, scores: Array, said: Said, config: Config, evidence: int
) -> tuple[core.Roles, core.Terms]:
  """Returns the roles and weights of Eq. 2. A row is its slot's number, and evidence is first."""
  margins = (scores - config["threshold"]) / config["margin"]
  first, rest = jnp.arange(evidence), jnp.arange(evidence, len(roles))

  def role(slots: jax.Array, shares: Array) -> core.Weighted:
    return core.Weighted(slots, shares[slots], margins[slots])

  def marks(*kinds: int) -> jax.Array:
    """A few marks are much nearer to the category than the rest, and must not hide it."""
    return _has(roles, *kinds) / (_has(roles, *kinds).sum() + config["half_weight"])

  examples = _has(roles, OWN).sum()
  background = _shares(roles, BACKGROUND)
  # With no example to hold them up, the words' best hits would sink with the other negatives.
  unmarked = config["negative_weight"] * (examples > 0) * background
  batch = core.Roles(
    own=role(first, _shares(roles, OWN)),
    similar=role(first, marks(LIKE, SIMILAR)),
    others=(role(first, config["wrong_weight"] * marks(SIMILAR, WRONG)), role(rest, unmarked)),
    dissimilar=role(rest, background),
  )
  a = jnp.where(said.name + examples > 0, config["A"], config["A_alone"])
  alpha = core.alpha(examples, a, config["B"], config["C"])  # Eq. 3
  return batch, core.Terms(
    own=1.0 * (examples > 0),
    others=1.0,
    pairs=alpha * (1 - config["baseline2"]),
    similar=alpha * config["baseline2"],
    regularization=config["regularization"],
  )


def _has(roles: Array, *kinds: int) -> jax.Array:
  return jnp.isin(roles, jnp.array(kinds)).astype(jnp.float32)


def _shares(roles: Array, kind: int) -> jax.Array:
  return _has(roles, kind) / jnp.maximum(_has(roles, kind).sum(), 1)


def _unit(vectors: jax.Array) -> jax.Array:
  return vectors / jnp.maximum(jnp.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)
