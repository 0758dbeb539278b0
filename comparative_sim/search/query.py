"""What a person asks for, and the scorer that is learned from it.

A box's score is a prior from the words, plus a linear machine that minimises Eq. 2 around that
prior on the examples and marks. Scores are in standard deviations of the collection's boxes.

N: rows, E: the size of an embedding, L: the size of the looks.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from comparative_sim.errors import InputError
from comparative_sim.index.categories import Query as Query
from comparative_sim.index.categories import listed as listed
from comparative_sim.search.space import Features, unit

MOST_EXAMPLES, MOST_OF_A_LIKE = 64, 16  # Read of one name. Each may cost a pass of the networks.
_SYNONYM = 0.9  # The cosine from which two texts name one thing.
_RAREST = 1e-5  # No name's share of a collection counts as less.


class NoLead(InputError):
  """Nothing says what to look for."""


class Words(NamedTuple):
  """A query's texts as vectors. Any part may have no rows."""

  name: np.ndarray  # [1, E]
  description: np.ndarray  # [phrases, E]
  like: np.ndarray  # [likes, E]
  unlike: np.ndarray  # [unlikes, E]
  vocabulary: np.ndarray  # [T, E] common names, the same for every query

  @property
  def are_named(self) -> bool:
    """Whether any of them is about the category itself."""
    return bool(len(self.name) or len(self.description))


class Evidence(NamedTuple):
  """The boxes that a person has said something about. Any part may have no rows."""

  own: Features  # Examples, and right marks.
  like: Features  # Examples of the likes.
  unlike: Features  # Examples of the unlikes.
  similar: Features  # Marked "similar, but not it".
  wrong: Features


class Settings(NamedTuple):
  """The numbers of a search. `experiments/search_benchmark.py --split=train` measures them."""

  rivals: float = 0.7  # The share of the vocabulary's log-sum-exp that a logit loses.
  description: float = 0.5  # Its weight beside the name.
  like: float = 0.02  # The weight of the likes' words beside a name or examples.
  like_examples: float = 0.2  # The weight of their examples, beside a name.
  kin: float = 1.0  # Its weight where there are only likes.
  rarity: float = 2.0  # The power of a name's share of the collection, by which kin are divided.
  unlike: float = 0.5
  expansion: float = 0.4  # The weight of looking like a name's best hits.
  objectness: float = 0.2  # Its weight where there is no name.
  # Eq. 2 and 3.
  margin: float = 4.0  # In standard deviations.
  threshold: float = 5.0  # The prior at which a box is as likely right as wrong.
  regularization: float = 0.3
  others: float = 1.0
  wrong: float = 0.15  # The share of the negatives' weight that marks have at most.
  A: float = 1.0
  B: float = 1.0
  C: float = 0.0
  A_beside: float = 0.1  # A, where there is a name or an example.
  baseline2: bool = False  # Similar boxes are further positives, in place of the pairs.


class Source(NamedTuple):
  """One linear part of a score."""

  weights: Features  # Of one row.
  offset: float

  def __call__(self, features: Features) -> np.ndarray:
    """[N]."""
    parts = (
      x.reshape(len(x), -1) @ w.ravel()
      for x, w in zip(features, self.weights, strict=True)
      if w.any()
    )
    return sum(parts, np.full(len(features.looks), self.offset, np.float32))

  def times(self, factor: float) -> "Source":
    return Source(Features(*(np.float32(factor) * w for w in self.weights)), factor * self.offset)


class Mixture(NamedTuple):
  """A part of a score that says how likely a box is one of several named things."""

  texts: np.ndarray  # [T, E]
  log_odds: np.ndarray  # [T] of each, before a box is seen
  floor: float  # In log odds. Below it, boxes differ little.
  weight: float
  offset: float = 0.0

  def __call__(self, features: Features) -> np.ndarray:
    """[N]."""
    odds = np.exp(self.log_odds) @ features.shares(self.texts)
    return self.weight * np.log(odds + np.exp(self.floor)) + self.offset


class Scorer(NamedTuple):
  """One category's score: the sum of its sources and its refinements."""

  sources: Mapping[str, Source]  # A large index's first pass scans for these.
  refinements: Mapping[str, Source | Mixture] = {}  # These only reorder what it finds.

  def __call__(self, features: Features) -> np.ndarray:
    """[N]."""
    return self.linear(features) + sum(part(features) for part in self.refinements.values())

  @property
  def parts(self) -> dict[str, Source | Mixture]:
    return {**self.sources, **self.refinements}

  @property
  def linear(self) -> Source:
    """The sum of the sources."""
    weights, offsets = zip(*self.sources.values(), strict=True)
    return Source(Features(*(np.sum(w, 0) for w in zip(*weights, strict=True))), sum(offsets))


NAME, DESCRIPTION, LIKE, KIN, UNLIKE = "name", "description", "like", "kin", "unlike"
OBJECTNESS, MACHINE, EXPANSION = "objectness", "machine", "expansion"


def has_lead(words: Words, evidence: Evidence) -> bool:
  """Tells whether anything says what to look for, and not only what to avoid."""
  positive = (*words[:3], evidence.own.looks, evidence.like.looks, evidence.similar.looks)
  return any(len(part) for part in positive)


def learn(words: Words, evidence: Evidence, background: Features, settings: Settings) -> Scorer:
  """Returns the scorer of one category. `background` stands for the collection."""
  prior = _prior(words, bool(len(evidence.own.looks)), background, settings)
  if not any(len(part.looks) for part in evidence):
    return prior
  from comparative_sim.search import machine  # optax is slow to import, and words alone need none.

  if not words.are_named:
    settings = settings._replace(like_examples=1.0)
  if words.are_named or len(evidence.own.looks):
    settings = settings._replace(A=settings.A_beside)
  return machine.around(prior, evidence, background, settings)


def expanded(scorer: Scorer, best: np.ndarray, background: Features, weight: float) -> Scorer:
  """Query expansion: also favours the appearance of the `best` hits' looks [K, L], in rank order.

  Words see only the detector's embedding. The appearance is a second opinion on their hits.
  """
  looks = (1 / np.arange(1, len(best) + 1, dtype=np.float32)) @ (best - background.looks.mean(0))
  looks[: background.semantics.shape[1] - 1] = 0
  source = _standard(Source(zeros(background)._replace(looks=looks[None]), 0.0), background)
  return scorer._replace(refinements={**scorer.refinements, EXPANSION: source.times(weight)})


def name_alone(name: np.ndarray, background: Features) -> Scorer:
  """Returns the detector's own logit for a `name` [1, E]."""
  return Scorer({NAME: _standard(_text(name, background, 0), background)})


def _prior(words: Words, has_examples: bool, background: Features, settings: Settings) -> Scorer:
  only_likes = not words.are_named and not has_examples
  wanted = (
    (NAME, words.name, 1.0),
    (DESCRIPTION, words.description, settings.description if len(words.name) else 1.0),
    (LIKE, words.like, 1.0 if only_likes else settings.like),
  )
  sources = {
    key: _standard(_text(texts, background, settings.rivals), background).times(weight)
    for key, texts, weight in wanted
    if len(texts)
  }
  blank = zeros(background)
  objectness = Source(blank._replace(objectness=blank.objectness + 1), 0.0)
  sources[OBJECTNESS] = _standard(objectness, background).times(
    0 if words.are_named else settings.objectness
  )
  mixtures = {}
  if len(words.unlike):
    # It costs nothing unless an unlike's logit comes near that of the whole vocabulary.
    even = np.zeros(len(words.unlike), np.float32)
    mixtures[UNLIKE] = Mixture(words.unlike, even, -3, -settings.unlike, -3 * settings.unlike)
  if len(words.like) and only_likes:
    mixtures[KIN] = _kin(words, background, settings.kin, settings.rarity)
  return Scorer(sources, mixtures)


def _kin(words: Words, background: Features, weight: float, rarity: float) -> Mixture:
  """Guesses at a missing name: a word near the likes, but none of them, for a rare thing."""
  centre = words.vocabulary.mean(0)
  known, likes = unit(words.vocabulary - centre), words.like - centre
  nearness = known @ likes.mean(0)
  shares = background.shares(words.vocabulary)
  frequency = np.average(shares, 1, np.exp(background.objectness.clip(max=0)))
  log_odds = nearness / nearness.std() - rarity * np.log(frequency + _RAREST)
  is_other = (known @ unit(likes).T).max(1) < _SYNONYM
  kin = Mixture(words.vocabulary[is_other], log_odds[is_other], -30, 1.0)
  scores = kin(background)
  scale = weight / (float(scores.std()) or 1)
  return kin._replace(weight=scale, offset=-scale * float(scores.mean()))


def zeros(like: Features) -> Features:
  """Returns weights that give every row 0."""
  return Features(*(np.zeros_like(field[:1]) for field in like))


def _text(texts: np.ndarray, background: Features, rivals: float) -> Source:
  """The logit of the texts' mean direction, less a share of the rivals'."""
  mean = texts.mean(0)
  vector = mean * np.linalg.norm(texts, axis=1).mean() / np.linalg.norm(mean)
  blank = zeros(background)
  semantics = np.append(vector, np.float32(1))[None]
  return Source(Features(semantics, blank.objectness - np.float32(rivals), blank.looks), 0.0)


def _standard(source: Source, background: Features) -> Source:
  """Returns the source in standard deviations of the collection."""
  scores = source(background)
  return source._replace(offset=source.offset - float(scores.mean())).times(
    1 / (float(scores.std()) or 1)
  )
