"""Eq. 2 around a prior: what examples and marks add to a search's words.

The loss sees prior + F and the regulariser pulls F to 0, so the words stand until the evidence
says otherwise. F is linear in the looks.
"""

import jax
import jax.numpy as jnp
import numpy as np

from comparative_sim import core
from comparative_sim.search import query
from comparative_sim.search.query import Evidence, Scorer, Settings, Source
from comparative_sim.search.space import Features

_STEPS = 40
_LEAST_ROWS = 64  # Roles are padded to this or a higher power of two, so that few shapes compile.
_HALF_WEIGHT_MARKS = 4  # So many marks get half of the weight that marks can have.


def around(prior: Scorer, evidence: Evidence, background: Features, settings: Settings) -> Scorer:
  """Returns `prior` plus the machine that minimises Eq. 2."""
  centre = background.looks.mean(0)

  def role(*parts: tuple[Features, float]) -> core.Weighted:
    """Joins some parts, each with its share of the role's weight."""
    filled = [(part, share) for part, share in parts if len(part.looks)]
    count = sum(len(part.looks) for part, _ in filled)
    size = max(_LEAST_ROWS, 1 << (count - 1).bit_length())
    rows = np.zeros((size, len(centre)), np.float32)
    shares, scores = np.zeros((2, size), np.float32)
    start = 0
    for part, share in filled:
      place = slice(start, start := start + len(part.looks))
      rows[place] = part.looks - centre
      shares[place] = share / len(part.looks)
      scores[place] = (prior(part) - settings.threshold) / settings.margin
    return core.Weighted(rows, shares, scores)

  def weight(part: Features) -> float:
    return len(part.looks) / (len(part.looks) + _HALF_WEIGHT_MARKS)

  own, like, unlike, similar, wrong = evidence
  examples = len(own.looks)
  # A few marks are much closer to the category than any like, and would hide it at full weight.
  negatives = role(*((part, settings.wrong * weight(part)) for part in (wrong, similar, unlike)))
  alike = role((like, settings.like_examples), (similar, weight(similar)))
  alpha = float(core.alpha(examples, 2 * settings.A, settings.B, settings.C))
  weights = core.Terms(
    own=float(examples > 0),
    others=settings.others,
    pairs=0.0 if settings.baseline2 else alpha,
    similar=alpha if settings.baseline2 else 0.0,
    regularization=settings.regularization,
  )
  # With no example to hold them up, the words' best hits would sink with the other negatives.
  rest = role((background, 1.0))
  unmarked = np.asarray(rest.shares) * np.float32(examples > 0)
  w = _train(role((own, 1.0)), alike, negatives, rest, unmarked, weights)
  looks = settings.margin * np.asarray(w)
  learned = Source(query.zeros(background)._replace(looks=looks[None]), -float(centre @ looks))
  return prior._replace(sources={**prior.sources, query.MACHINE: learned})


@jax.jit
def _train(
  own: core.Weighted,
  similar: core.Weighted,
  marked: core.Weighted,
  background: core.Weighted,
  unmarked: jax.Array,
  weights: core.Terms,
) -> jax.Array:
  """Returns w. `unmarked` is the background's shares as negatives. Each step sees every row."""
  others = marked, background._replace(shares=unmarked)
  batch = core.Roles(own, similar, others, dissimilar=background)
  optimizer = core.nystrom.sgd(weights, 0.5, _STEPS)

  def step(state: core.nystrom.State, _: None) -> tuple[core.nystrom.State, None]:
    return core.step(state, batch, weights, optimizer)[0], None

  return jax.lax.scan(step, core.init(jnp.asarray(own.rows).shape[1], optimizer), length=_STEPS)[
    0
  ].w
