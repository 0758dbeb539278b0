"""What words say of a view: its name is right, or the thing is near its likes.

C: categories, T: texts, L: the distinct likes, N: rows.
"""

import functools
from typing import NamedTuple

import numpy as np
from ml_collections import ConfigDict
from scipy import special

from comparative_sim import core
from comparative_sim.search import learner, table
from comparative_sim.search.space import Rows, softplus, unit
from comparative_sim.search.table import Table
from comparative_sim.search.words import ABSENT, RULED_OUT, Words

_LIKES_AT_ONCE = 16
_LOW = 0.1  # A quantile, since the category itself may fill most of a collection.
_PROBABLY = 0.85  # That a like is in the collection, where the network cannot say.


class Hypotheses(NamedTuple):
  """Two guesses at the log odds [C + 1, N]. The last category is `empty`."""

  name: np.ndarray
  likes: np.ndarray
  match: np.ndarray  # [N] the best of the names' own scores


class _Belief(NamedTuple):
  """What a collection says of the words. Each is from 0 to 1."""

  trust: np.ndarray  # [C, 1] the name means something.
  doubt: np.ndarray  # [C, 1] the likes' share of the score
  is_found: np.ndarray  # [L, 1] the like is in the collection,
  rivals: np.ndarray  # [C, T] and is another thing there than the name finds.


class Prior:
  """The words of some categories, weighed against a collection.

  A category's score is `(1 - doubt) x name + doubt x likes`.
  """

  def __init__(self, words: Words, reference: Table, background: Rows, config: ConfigDict):
    self.words, self._reference, self._config = words, reference, config
    texts, ordinary = reference.texts(words.vectors), words.vectors @ background.meaning.T
    self._means, self._likes = ordinary.mean(1, keepdims=True), np.flatnonzero(words.likes.any(0))
    self.peaks = texts.max(1)  # [T] each text's best score
    self.decisive = [texts.argmax(1)]  # The rows of the reference on which all of this rests.
    self.doubts = np.append(~words.is_named, 0).astype(np.float32)[:, None]  # [C + 1, 1]
    self._best: dict[str, np.ndarray] = {}
    if len(self._likes):
      self._machines = [
        self._machine(texts[self._likes[start : start + _LIKES_AT_ONCE]], background)
        for start in range(0, len(self._likes), _LIKES_AT_ONCE)
      ]
      self._belief = self._weighed(texts, ordinary)
      self.doubts[:-1] = self._belief.doubt
    self._of_reference = self._hypotheses(reference, texts)

  def of(self, rows: Table) -> Hypotheses:
    if rows is self._reference:
      return self._of_reference
    return self._hypotheses(rows, rows.texts(self.words.vectors))

  def _hypotheses(self, rows: Table, texts: np.ndarray) -> Hypotheses:
    """The whole of the words' score, given the `texts`' own scores [T, N]."""
    words, config, count = self.words, self._config, len(self.words.is_named)
    is_named, has_likes = words.is_named[:, None], words.likes.any(1, keepdims=True)

    # The name competes in a softmax with the other categories, and with "anything else".
    centred = texts - np.float32(config.centring) * self._means
    name = centred[:count] - _log_sum(np.maximum(words.rivals, words.generic), centred)
    name = np.where(is_named, name, np.float32(-config.margin))
    anything = np.maximum(words.rivals, words.generic).max(0, keepdims=True, initial=0)
    anything[0, :count] = words.is_named
    anything[0, -2] = not anything[0, :-2].any()
    empty = texts[-1:] - _log_sum(anything, texts)
    match = texts[:count].max(0, initial=ABSENT)
    if not has_likes.any():
      return Hypotheses(name := np.vstack([name, empty]), name, match)

    # A look-alike is near each of its likes, but is none of them, and no other category either.
    listed, belief = words.likes[:, self._likes], self._belief
    near = np.vstack([rows.outputs(m, self._method.kernel) - mean for m, mean in self._machines])
    each = config.margin * near + texts[self._likes] - self._means[self._likes]
    closeness = (near / np.maximum(self._most("near", near), 1e-6)).clip(0, 1)
    is_like = np.minimum(listed @ (belief.is_found * closeness**config.exactness), 1)
    is_like *= special.expit(_log_sum(words.likes, texts) - texts[:count])
    likeness = config.likeness * (learner.shares(listed) @ each) * (1 - is_like)
    likeness -= softplus(_log_sum(words.rivals, texts))

    likes = likeness + config.like_name * belief.trust * name
    likes = np.where(has_likes, likes - self._most("likes", likes) + config.like_level, name)
    name -= belief.trust * softplus(_log_sum(belief.rivals, centred) - centred[:count])
    name = np.where(is_named, name, likes)
    return Hypotheses(np.vstack([name, empty]), np.vstack([likes, empty]), match)

  def _weighed(self, texts: np.ndarray, ordinary: np.ndarray) -> _Belief:
    """Judges the words by their scores of the reference [T, N] and of the background [T, G]."""
    words, config, own = self.words, self._config, np.arange(len(self.words.is_named))
    by_name, by_like = (self._fits(each, texts, ordinary) for each in (own, self._likes))

    # A meaningful name fits its hits better than a general word does, and varies with its likes.
    general = special.logsumexp(by_name, 1, words.general, keepdims=True)
    swings = unit(ordinary - self._means)
    agreement = (learner.shares(words.likes) * (swings[own] @ swings.T)).sum(1, keepdims=True)
    # A vague one, such as "unknown species", fits them well too, but rules nothing out.
    vagueness = np.quantile(ordinary[own], _LOW, 1, keepdims=True) - RULED_OUT
    lead = by_name[own, own, None] - general - config.lead
    lead -= config.vagueness * vagueness * words.is_calibrated
    trust = special.expit(config.trust * lead + config.agreement * agreement)
    trust *= words.is_named[:, None]

    # Where a general word such as "bird" fits well, that is what such pictures are usually called,
    # so the network knows their kinds poorly. Likes that are in the collection then always count.
    # No kind of thing is usually called "animal", however well that fits a clear picture.
    usual = special.logsumexp(by_name, 1, words.general * (1 - words.generic), keepdims=True)
    is_found = _step(self.peaks[self._likes, None] - config.found)
    is_fine = _step(usual - config.general)
    if not words.is_calibrated:  # Standard scores say neither.
      is_found, is_fine = np.full_like(is_found, _PROBABLY), np.zeros_like(is_fine)
    is_fine *= (words.likes[:, self._likes] * is_found.T).max(1, keepdims=True)
    doubt = (1 - trust * (1 - is_fine)) * (words.likes.any(1) | ~words.is_named)[:, None]

    # A like that is not there has the category itself as its hits, and must not compete with it.
    rivals = words.likes * (1 - words.rivals)
    leads = by_like[np.arange(len(self._likes)), self._likes] - by_like[:, own].T
    rivals[:, self._likes] *= _step(leads - config.lead)
    return _Belief(*(each.astype(np.float32) for each in (trust, doubt, is_found, rivals)))

  def _fits(self, asked: np.ndarray, texts: np.ndarray, ordinary: np.ndarray) -> np.ndarray:
    """Returns the mean score [n, T] of every text on the hits of those that are `asked` [n].

    Hits are drawn by a softmax, from a text's likeliest rows and the background.
    """
    best = self._likeliest(texts[asked])
    scores = np.hstack([texts[asked[:, None], best], ordinary[asked]])
    of_best, of_rest = np.split(special.softmax(scores, 1), [best.shape[1]], 1)
    return np.einsum("nk,tnk->nt", of_best, texts[:, best]) + of_rest @ ordinary.T

  def _likeliest(self, texts: np.ndarray) -> np.ndarray:
    """Returns the numbers [T, n] of the reference's rows that some `texts` [T, N] fit best."""
    count = min(max(self._config.neighbours, 1), texts.shape[1])
    best = np.sort(np.argpartition(-texts, count - 1, 1)[:, :count], 1)
    self.decisive.append(best.ravel())
    return best

  def _most(self, key: str, values: np.ndarray) -> np.ndarray:
    """Returns the largest [C, 1] that some `values` [C, N] are in the reference."""
    if key not in self._best:
      self._best[key] = values.max(1, keepdims=True)
      self.decisive.append(values.argmax(1))
    return self._best[key]

  @functools.cached_property
  def _method(self) -> learner.Method:
    """Likeness is a broad relation, which a narrow kernel would miss."""
    return learner.Method.of(self._config, None if callable(self._config.kernel) else "linear")

  def _machine(self, texts: np.ndarray, background: Rows) -> tuple[core.Machine, np.ndarray]:
    """Trains likes by Eq. 2's pairs. A like's likeliest rows, by its `texts` [L, N], are similar.

    Returns:
      Their machines as one, and the mean [L, 1] of each over the background.
    """
    config, best = self._config, self._likeliest(texts)
    shares = np.exp(np.take_along_axis(texts, best, 1) - texts.max(1, keepdims=True))
    shares, count = table.padded(learner.shares(shares), 4)[:, None], best.shape[1]
    centers = self._reference.rows.take(best).appearance
    others = np.resize(background.appearance, (learner.BACKGROUND, centers.shape[2]))
    none = np.zeros((len(shares), 1, count + len(others)), np.float32)
    alpha = np.full((len(shares), 1), core.alpha(0, config.A, config.B, config.C), np.float32)
    problems, rows = (
      learner.Problem(none, 0 * shares, none, shares, alpha),
      table.padded(centers, 4),
    )
    learned = learner.learn_each(rows, rows, others, problems, self._method)
    own, _, means = (np.asarray(each)[: len(texts)] for each in learned)
    coefficients = np.eye(len(texts), dtype=np.float32)[..., None] * own
    return core.Machine(np.concatenate(centers), coefficients.reshape(len(texts), -1)), means


def _log_sum(masks: np.ndarray, scores: np.ndarray) -> np.ndarray:
  """Returns the log-sum-exp [C, N] of the `scores` [T, N] that each of the `masks` [C, T] keeps."""
  used = masks.any(0)
  odds = np.exp(scores[used].clip(ABSENT, -ABSENT))
  return np.log(masks[:, used] @ odds + np.float32(np.exp(ABSENT)))


def _step(values: np.ndarray) -> np.ndarray:
  """Rises smoothly from 0 to 1, as the `values` go from about -1 to 1."""
  return (1 + np.tanh(values)) / 2
