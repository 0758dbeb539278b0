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


class Likeness(NamedTuple):
  """How some rows [N] stand to the likes."""

  words: Array  # The mean of the likes' text scores, each measured from its best.
  near: Array  # The mean cosine with each like's own rows, less `near_enough`, and at most 0.
  too_near: Array  # How far the greatest of those cosines is past `near_enough`.
  is_like: Array  # From 0 to 1: the row is one of the likes.
  presence: Scalar  # From 0 to 1: the collection holds a like, so nearness to it means something.


def likeness(
  texts: Array, cosines: Array, is_shown: Array, peaks: Array, said: Said, config: Config
) -> Likeness:
  """Compares rows with the likes.

  Args:
    texts: [T, N] text scores.
    cosines: [L + 1, N] with each like's own rows, and with those shown to be similar.
    is_shown: [N] as `of_same_kind` gives it, for the rows shown to be similar.
    peaks: [L] each like's best text score in the collection.
    said: which words there are.
    config: one level's settings.
  """
  xp = namespace(texts, cosines)
  likes, given = texts[FIRST_LIKE:], xp.append(said.likes, said.shown)
  excess = given[:, None] * (cosines - config["near_enough"])
  # A like that is nowhere in the collection has a best row all the same, which may be the category.
  least = xp.maximum(peaks - config["like_margin"], config["present"])
  words = xp.minimum(likes - peaks[:, None], -config["words_enough"])
  return Likeness(
    words=said.likes @ words / xp.maximum(said.likes.sum(), 1),
    near=xp.minimum(excess, 0).sum(0) / xp.maximum(given.sum(), 1),
    too_near=xp.maximum(excess, 0).max(0),
    is_like=xp.maximum(sigmoid(likes - least[:, None]).max(0), is_shown),
    presence=xp.where(said.likes.any(), sigmoid(peaks.max() - config["present"]), 1),
  )


def of_same_kind(cosines: Array, config: Config) -> Array:
  """Tells from 0 to 1 whether each row [N] is of the kind of some others, by `cosines` [n, N]."""
  return sigmoid(config["kind_sharpness"] * (cosines.max(0, initial=-1) - config["same_kind"]))


def by_name(texts: Array, found: Likeness, config: Config) -> Array:
  """Returns the first hypothesis's scores [N]. A name that points far from the likes misleads."""
  agreement = config["agreement"] * found.near - config["name_being_like"] * found.is_like
  return named(texts, config) + found.presence * agreement


def by_likes(texts: Array, found: Likeness, config: Config) -> Array:
  """Returns the second hypothesis's scores [N], before smoothing and up to a constant."""
  return (
    config["like_words"] * found.words
    + config["like_nearness"] * found.near
    - config["too_near"] * found.too_near
    - config["being_like"] * found.is_like
    - config["being_rival"] * sigmoid(texts[RIVAL] - config["present"] / 2)
    + config["objectness"] * texts[OBJECTNESS]
  )


def with_name(likes: Array, texts: Array, weight: Scalar, config: Config) -> Array:
  """Even a name that is not trusted says something of which rows near the `likes` [N] are best."""
  return likes + weight * named(texts, config)


def named(texts: Array, config: Config) -> Array:
  """Returns the name's scores [N] against the other names, given text scores [T, N]."""
  name = texts[NAME]
  return (
    name
    - config["rivals"] * softplus(texts[RIVAL] - name)
    - config["rival_likes"] * softplus(texts[FIRST_LIKE:].max(0) - name)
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
