"""What words say of a row: two hypotheses, of which the likelier counts.

Either the name is right, or the category is near its likes but is none of them. These functions
take NumPy or JAX arrays, and `config` is one level's settings by key.

N: rows, L: likes, T: channels, which are FIRST_LIKE + L.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

from comparative_sim.core.kernels import Array, Scalar, namespace

# What each of a row's text scores [T, N] is about. A rival's or unlike's is the best of them.
NAME, RIVAL, UNLIKE, OBJECTNESS, FIRST_LIKE = range(5)
ABSENT = -60.0  # The score of a text that was not given.

Config = Mapping[str, Any]


class Said(NamedTuple):
  """Which words there are. 1 is yes."""

  name: Scalar  # A name or a description.
  likes: Array  # [L]
  shown: Scalar  # Rows that are known to be similar: examples of likes, or marks.


class Trust(NamedTuple):
  """What the evidence has left of a hypothesis: its score becomes `slope` x score + `offset`."""

  slope: Scalar
  offset: Scalar


def by_name(texts: Array, config: Config) -> Array:
  """Returns the first hypothesis's scores [N], given text scores [T, N]."""
  name = texts[NAME]
  return (
    name
    - config["rivals"] * softplus(texts[RIVAL] - name)
    - config["rival_likes"] * softplus(texts[FIRST_LIKE:].max(0) - name)
  )


def by_likes(texts: Array, nearness: Array, peaks: Array, said: Said, config: Config) -> Array:
  """Returns the second hypothesis's scores [N], up to a constant.

  Args:
    texts: [T, N] text scores.
    nearness: [L + 1, N] cosines with each like's own rows, and with those shown to be similar.
    peaks: [L] each like's best text score in the collection.
    said: which words there are.
    config: one level's settings.
  """
  xp = namespace(texts, nearness)
  likes, count = texts[FIRST_LIKE:], said.likes.sum()
  words = said.likes @ (likes - peaks[:, None]) / xp.maximum(count, 1)
  near = xp.minimum(nearness, config["near_enough"])
  near = (said.likes @ near[:-1] + said.shown * near[-1]) / xp.maximum(count + said.shown, 1)
  # A like that is nowhere in the collection has a best row all the same, which may be the category.
  is_like = sigmoid(likes - xp.maximum(peaks - config["like_margin"], config["present"])[:, None])
  return (
    config["like_words"] * words
    + config["like_nearness"] * near
    - config["being_like"] * is_like.max(0)
    - config["being_rival"] * sigmoid(texts[RIVAL] - config["present"] / 2)
    + config["like_name"] * said.name * by_name(texts, config)
    + config["objectness"] * texts[OBJECTNESS]
  )


def mixed(name: Array, likes: Array, texts: Array, config: Config) -> Array:
  """Returns the prior [N], given each hypothesis's trusted scores [N] and text scores [T, N]."""
  penalty = config["unlike"] * softplus(texts[UNLIKE] - config["present"])
  return namespace(name, likes).logaddexp(name, likes) - penalty


def trusted(scores: Array, trust: Trust) -> Array:
  return trust.slope * scores + trust.offset


def smoothed(own: Array, sums: Array, weights: Array, config: Config) -> Array:
  """A kind is a cluster, so a row's score [..., N] is averaged with those of its neighbours.

  `sums` [..., N] are the neighbours' scores and `weights` [N] their number, both by the kernel.
  """
  return (config["own_weight"] * own + sums) / (config["own_weight"] + weights)


def softplus(x: Array) -> Array:
  xp = namespace(x)
  return xp.maximum(x, 0) + xp.log1p(xp.exp(-xp.abs(x)))


def sigmoid(x: Array) -> Array:
  return 0.5 + 0.5 * namespace(x).tanh(x / 2)
