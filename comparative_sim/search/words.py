"""A query's words as linear functions of one level's rows. N: rows, E: the size of a meaning."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from ml_collections import ConfigDict

from comparative_sim import names
from comparative_sim.errors import InputError
from comparative_sim.features.columns import Column
from comparative_sim.features.networks import Networks, Unusable
from comparative_sim.index.categories import Query
from comparative_sim.search.levels import VIEWS, Population
from comparative_sim.search.prior import ABSENT, FIRST_LIKE, NAME, OBJECTNESS, RIVAL, UNLIKE

_SYNONYM = 0.95  # The correlation over the collection from which two names are one.
_NEGATION = re.compile(
  r"\b(not|no|non|without|except|excluding|neither|nor|\w+n['\u2019]t"
  r"|nicht|ohne|kein\w*|sans|pas|sin|senza|sem|zonder|niet)\b(?![-.])|没有|不是",
  re.IGNORECASE,
)


class Words(NamedTuple):
  """Each text's score for a row is `meaning` . its vector. Any part may have no rows."""

  name: np.ndarray  # [1, E] with the description
  like: np.ndarray  # [likes, E]
  unlike: np.ndarray  # [unlikes, E]
  rivals: np.ndarray  # [rivals, E]
  objectness: np.ndarray  # [1, E] in standard deviations
  plain: np.ndarray  # [1, E] the name alone, for comparison

  def scores(self, meaning: np.ndarray, likes: int) -> np.ndarray:
    """Returns the channels [T, N] that `prior` reads, with room for so many likes."""
    found = np.full((FIRST_LIKE + likes, len(meaning)), ABSENT, np.float32)
    products = np.split(np.vstack(self[:-1]) @ meaning.T, np.cumsum([*map(len, self[:-2])]))
    found[FIRST_LIKE : FIRST_LIKE + len(self.like)] = products.pop(1)
    for channel, each in zip((NAME, UNLIKE, RIVAL, OBJECTNESS), products, strict=True):
      found[channel] = each.max(0, initial=ABSENT)
    return found

  def unscaled(self, score: float) -> float:
    """Returns a box's `score` for the name as the detector's own log odds."""
    scale, _, offset = self.name[0, -3:]  # A meaning ends with a bias, the objectness and 1.
    return (score - offset) / max(scale, 1e-6)


def of_queries(
  asked: Sequence[Query],
  rivals: Sequence[str],
  level: Population,
  networks: Networks,
  config: ConfigDict,
) -> list[Words]:
  """Returns each query's words. Those `rivals` that are not its own name compete with it."""
  sample = level.background.meaning
  none = sample[:0]
  objectness = _standard(np.eye(sample.shape[1], dtype=np.float32)[-2:-1], sample, 0, 1)
  if not (readers := [column for column in level.columns if column.reads_text]):
    return [Words(none, none, none, none, objectness, none)] * len(asked)
  phrases = {q: networks.phrases(readers[0], q.description) for q in asked}
  rivals = _readable(rivals, readers, networks) if config.rivals or config.being_rival else ()
  own = (text for q in asked for text in (*[q.category] * q.use_name, *q.like, *q.unlike))
  texts = list(dict.fromkeys([*own, *(text for q in asked for text in phrases[q]), *rivals]))
  vectors = dict(zip(texts, _vectors(texts, level, networks, config), strict=True))

  def stacked(some: Iterable[str]) -> np.ndarray:
    return np.vstack([none, *(vectors[text] for text in some)])

  def profiles(some: np.ndarray) -> np.ndarray:
    scores = some @ sample[:1024].T
    scores -= scores.mean(1, keepdims=True)
    return scores / np.maximum(np.linalg.norm(scores, axis=1, keepdims=True), 1e-12)

  others, folded = stacked(rivals), np.array([names.fold(rival) for rival in rivals], object)
  of_others, found = profiles(others), []
  for query in asked:
    name = plain = stacked([query.category] * query.use_name)
    described = stacked(phrases[query])
    is_rival = folded != names.fold(query.category)
    is_rival &= (of_others @ profiles(name).T).max(1, initial=0) < _SYNONYM
    if len(described):
      share = config.description / (1 + config.description) if len(name) else 1
      name = (1 - share) * name.sum(0) + share * described.mean(0, keepdims=True)
    found.append(
      Words(name, stacked(query.like), stacked(query.unlike), others[is_rival], objectness, plain)
    )
  return found


def negation(query: Query) -> str | None:
  """Returns a word such as "not" in the query, which the networks read as if it were not there."""
  texts = (*[query.category] * query.use_name, query.description, *query.like)
  # At the end of a text it negates nothing, as in "forget me not".
  found = (match for text in texts for match in _NEGATION.finditer(text) if text[match.end() :])
  return next((match[0] for match in found), None)


def _readable(texts: Sequence[str], readers: Sequence[Column], networks: Networks) -> Sequence[str]:
  """A mark can make a category of any name, such as "?". That must not stop other searches."""
  try:
    for column in readers:
      networks.embed_texts(column, texts)
  except Unusable:
    raise
  except InputError:
    each = ([text] for text in texts if len(texts) > 1)
    return [text for one in each for text in _readable(one, readers, networks)]
  return texts


def _vectors(
  texts: list[str], level: Population, networks: Networks, config: ConfigDict
) -> np.ndarray:
  """Returns the mean [texts, E] of what the columns that read text say."""
  sample = level.background.meaning
  found, start = [], 0
  for column in (column for column in level.columns if column.reads_text):
    vectors = np.zeros((len(texts), sample.shape[1]), np.float32)
    if texts:
      vectors[:, start : start + column.size] = networks.embed_texts(column, texts)
    vectors[:, start + column.size], vectors[:, -2] = 1, config.distinctness
    start += column.size + 1
    # A detector's log odds are far too sure for some names, so boxes are measured by their spread.
    if level.name == VIEWS and (calibration := networks.calibration(column)):
      vectors *= calibration[0]
      vectors[:, -1] = calibration[1]
    else:
      vectors = _standard(vectors, sample, config.typical, config.deviation)
    found.append(vectors)
  return np.mean(found, 0)


def _standard(vectors: np.ndarray, sample: np.ndarray, mean: float, deviation: float) -> np.ndarray:
  """Scales `vectors` [n, E] so that their scores on a `sample` [N, E] have that mean and spread."""
  scores = vectors @ sample.T
  spread = scores.std(1)
  scale = deviation / np.where(spread > 1e-6, spread, np.inf)
  scaled = vectors * scale[:, None]
  scaled[:, -1] += mean - scale * scores.mean(1)
  return scaled.astype(np.float32)
