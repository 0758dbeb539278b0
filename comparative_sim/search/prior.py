"""What words say of a view: either the name is right, or the thing is near its likes.

C: categories, T: texts, L: the distinct likes, N: rows.
"""

import functools
from typing import NamedTuple

import numpy as np
from ml_collections import ConfigDict

from comparative_sim import core
from comparative_sim.search import learner, table
from comparative_sim.search.space import Rows
from comparative_sim.search.table import Table
from comparative_sim.search.words import ABSENT, Words

_LIKES_AT_ONCE = 16
_OWN = 4.0  # How far below its best score a like's own rows may lie.


class Hypotheses(NamedTuple):
  """Log odds [C + 1, N], of which the likelier counts. The last category is `empty`."""

  name: np.ndarray
  likes: np.ndarray
  match: np.ndarray  # [N] the best of the names' own scores


class Prior:
  """The words of some categories, weighed against a collection."""

  def __init__(self, words: Words, reference: Table, background: Rows, config: ConfigDict):
    self.words, self._reference, self._config = words, reference, config
    self._means = words.vectors @ background.meaning.mean(0)
    self._likes = np.flatnonzero(words.likes.any(0))
    texts = reference.texts(words.vectors)
    self.peaks = texts.max(1)  # [T] each text's best score
    self._found = np.full((len(texts), 1), config.found, np.float32)
    if not words.is_calibrated:  # Standard scores are the lower, the commoner a thing is.
      self._found = (self.peaks[:, None] - _OWN).clip(self._found - _OWN, self._found)
    self._claimed = self._claims(words.vectors @ background.meaning.T).mean(1, keepdims=True)
    self.decisive = [texts.argmax(1)]  # The rows of the reference on which all of this rests.
    self._machines = [
      self._machine(texts[self._likes[start : start + _LIKES_AT_ONCE]], background)
      for start in range(0, len(self._likes), _LIKES_AT_ONCE)
    ]
    self._best: dict[str, np.ndarray] = {}
    self._of_reference = self._hypotheses(reference, texts)

  @property
  def doubts(self) -> np.ndarray:
    """[C + 1, 1] what the likes lose, unless they find far more in the collection than the name.

    The more of the collection other names claim, the more it means that a row is left over.
    """
    likes = np.where(self.words.likes, self.peaks, ABSENT).max(1, keepdims=True)
    lacking = self._config.lead * (1 - self._claimed) - (likes - self._best.get("fit", likes))
    return (self._config.distrust * np.logaddexp(0, np.vstack([lacking, [0]]))).astype(np.float32)

  def of(self, rows: Table) -> Hypotheses:
    if rows is self._reference:
      return self._of_reference
    return self._hypotheses(rows, rows.texts(self.words.vectors))

  def _hypotheses(self, rows: Table, texts: np.ndarray) -> Hypotheses:
    """The whole of the words' score, given the `texts`' own scores [T, N]."""
    words, config, count = self.words, self._config, len(self.words.is_named)
    is_named, has_likes = words.is_named[:, None], words.likes.any(1, keepdims=True)

    # The name competes in a softmax with the other categories, and with "anything else".
    centred = texts - np.float32(config.centring) * self._means[:, None]
    name = centred[:count] - _log_sum(np.maximum(words.rivals, words.generic), centred)
    name = np.where(is_named, name, np.float32(np.where(has_likes, ABSENT, -config.margin)))
    anything = np.maximum(words.rivals, words.generic).max(0, keepdims=True, initial=0)
    anything[0, :count] = words.is_named
    anything[0, -2] += not anything.any()
    empty = texts[-1:] - _log_sum(anything, texts)
    match = texts[:count].max(0, initial=ABSENT)
    likes = np.full((count + 1, len(rows)), ABSENT, np.float32)
    if not has_likes.any():
      return Hypotheses(np.vstack([name, empty]), likes, match)

    # A like's look-alike is near each of the likes, and no name claims it.
    near = np.vstack([rows.outputs(m, self._method.kernel) - mean for m, mean in self._machines])
    each = np.minimum(config.margin * near, config.near_enough)
    each += config.like_words * np.minimum(texts[self._likes], self._found[self._likes])
    shares = words.likes[:, self._likes] / np.maximum(words.likes.sum(1, keepdims=True), 1)
    likeness = (shares @ each - config.claimed * self._claims(texts)) * has_likes
    likeness -= self._most("likeness", likeness)

    self._most("fit", texts[:count] + config.agreement * likeness)
    own = likeness + config.like_name * name * is_named
    likes[:-1] = np.where(has_likes, own - self._most("likes", own) + config.like_level, ABSENT)
    return Hypotheses(np.vstack([name + config.agreement * likeness, empty]), likes, match)

  def _claims(self, texts: np.ndarray) -> np.ndarray:
    """Tells from 0 to 1 [C, N] whether a row is one of the likes, or another category."""
    others = np.maximum(self.words.likes, self.words.rivals)
    return (1 + np.tanh(_log_sum(others, texts - self._found) / 2)) / 2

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
    config, count = self._config, min(max(self._config.neighbours, 1), texts.shape[1])
    best = np.sort(np.argpartition(-texts, count - 1, 1)[:, :count], 1)
    self.decisive.append(best.ravel())
    shares = np.exp(np.take_along_axis(texts, best, 1) - texts.max(1, keepdims=True))
    shares = table.padded(shares / shares.sum(1, keepdims=True), 4)[:, None]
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
