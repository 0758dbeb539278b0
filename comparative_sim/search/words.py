"""Queries' words as linear functions of one level's rows.

C: categories, T: texts, N: rows, E: the size of a meaning.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from comparative_sim import names
from comparative_sim.errors import InputError
from comparative_sim.features import columns as stored
from comparative_sim.features.columns import Column
from comparative_sim.features.networks import Networks, Unusable
from comparative_sim.index.categories import Query
from comparative_sim.index.kinds import ANIMAL
from comparative_sim.search.space import Records, Sample, unit

ABSENT = -60.0  # The score of a text that was not given.
RULED_OUT = -12.5  # What the built-in network gives a name on a picture of something quite else.
GENERIC = (ANIMAL, "object")  # A name must fit a picture better than these do.
# What people call a thing whose own name they do not know.
_LIVING = ("bird", "insect", "fish", "reptile", "plant", "flower", "fungus")
GENERAL = (*GENERIC, *_LIVING, "food", "vehicle", "furniture")
SCENERY = ("ground", "vegetation", "empty landscape")  # What an empty frame shows.

_SYNONYM = 0.97  # The cosine from which two names are one.
_MEAN, _DEVIATION = -11.0, 2.8  # Of the built-in network's scores. A user's is scaled to them.
_NEGATION = re.compile(
  r"\b(not|no|non|without|except|excluding|neither|nor|\w+n['\u2019]t"
  r"|nicht|ohne|kein\w*|sans|pas|sin|senza|sem|zonder|niet)\b(?![-.])|没有|不是",
  re.IGNORECASE,
)


class Words(NamedTuple):
  """Some categories' texts. A text's score for a row is its vector . the row's meaning."""

  texts: list[str]  # [T] The first C are the categories' names, each with its description.
  vectors: np.ndarray  # [T, E]
  is_named: np.ndarray  # [C] it has a name or a description.
  likes: np.ndarray  # [C, T] 1 for each of its likes,
  rivals: np.ndarray  # [C, T] for its unlikes and the other categories,
  generic: np.ndarray  # [C, T] for what stands for everything else,
  general: np.ndarray  # [C, T] and for the words that a meaningful name fits better than.
  synonyms: list[set[str]]  # [C] the other categories that mean the same, by folded name
  is_calibrated: bool  # The scores are a network's own log odds.


def of_views(
  asked: Sequence[Query], others: Sequence[str], sample: Sample, networks: Networks
) -> Words:
  """The names of `others` compete with the categories' own. The last text is that of scenery."""
  reader = _Reader(sample, networks)
  others = reader.readable(others)
  generic = GENERIC if reader.is_calibrated else ()
  general = GENERAL if generic and any(query.like for query in asked) else ()
  given = (text for query in asked for text in (*query.like, *query.unlike))
  texts = list({names.fold(text): text for text in (*generic, *general, *others, *given)}.values())
  texts = texts if reader.columns else []
  vectors = reader.vectors(texts)
  own = np.vstack([vectors[:0], *map(reader.name, asked)])
  folded = np.array([*map(names.fold, texts)], object)

  def among(lists: Sequence[Sequence[str]]) -> np.ndarray:
    found = [np.isin(folded, [*map(names.fold, each)]) for each in lists]
    return np.array(found, bool).reshape(len(lists), len(texts))

  is_same = among([[query.category] for query in asked])
  is_same |= unit(own[:, :-3]) @ unit(vectors[:, :-3]).T > _SYNONYM
  masks = (
    among([query.like for query in asked]),
    (among([others]) & ~is_same) | among([query.unlike for query in asked]),
    among([generic]) & ~is_same,
    among([general]) & ~is_same,
  )
  likes, rivals, rest, kinds = (np.pad(m, ((0, 0), (len(asked), 3))).astype("f") for m in masks)
  # Where no such word fits, as in a cluttered scene, a name must still stand out from its scores.
  rest[:, -2], kinds[:, -3] = 1, ~kinds.any(1)
  levels = (reader.constant(_MEAN + deviations * _DEVIATION) for deviations in (3, 1))
  return Words(
    [*(query.category for query in asked), *texts, "", "", ""],
    np.vstack([own, vectors, *levels, reader.scenery()]),
    own[:, -1] != ABSENT,
    likes,
    rivals,
    rest,
    kinds,
    [set(folded[each]) for each in is_same],
    reader.is_calibrated,
  )


def of_boxes(
  asked: Sequence[Query], sample: Sample, networks: Networks, objectness: float
) -> np.ndarray:
  """Returns a vector [C, E] for each category's name or, with none, for its likes.

  A detector's log odds are far too sure for some names, so these give standard deviations.
  """
  reader, found = _Reader(sample, networks), []
  for query in asked:
    own, likes = reader.name(query), reader.vectors(query.like)
    found.append(own if own[-1] != ABSENT else likes.sum(0) / max(len(likes), 1))
  vectors = np.array(found)
  vectors[:, -2] = objectness
  return _standard(vectors, sample.background.meaning, 0, 1)


def plain(name: str, sample: Sample, networks: Networks) -> np.ndarray:
  """Returns the vector [1, E] of a bare name, or none if no column reads text."""
  return _Reader(sample, networks).vectors([name])


def clarity(columns: Sequence[Column], records: Records, networks: Networks) -> np.ndarray:
  """Returns how clearly each view [N] shows an animal, in log odds up to a constant."""
  for column in columns:
    if calibration := networks.calibration(column):
      text = networks.embed_texts(column, [ANIMAL])[0]
      return stored.dequantised(records[column.name]) @ text * calibration[0]
  return np.zeros(len(records[columns[0].name]), np.float32)


def negation(query: Query) -> str | None:
  """Returns a word such as "not" in the query, which the networks read as if it were not there."""
  texts = (*[query.category] * query.use_name, query.description, *query.like)
  # At the end of a text it negates nothing, as in "forget me not".
  found = (match for text in texts for match in _NEGATION.finditer(text) if text[match.end() :])
  return next((match[0] for match in found), None)


class _Reader:
  def __init__(self, sample: Sample, networks: Networks):
    self._networks, self._meaning = networks, sample.background.meaning
    self.columns = [column for column in sample.columns if column.reads_text]
    self.is_calibrated = any(map(networks.calibration, self.columns))

  def vectors(self, texts: Sequence[str]) -> np.ndarray:
    """Returns the mean [T, E] of what the columns that read text say. With none, T is 0."""
    found, start = [], 0
    for column in self.columns if texts else ():
      vectors = np.zeros((len(texts), self._meaning.shape[1]), np.float32)
      vectors[:, start : start + column.size] = self._networks.embed_texts(column, texts)
      vectors[:, start + column.size], start = 1, start + column.size + 1
      if calibration := self._networks.calibration(column):
        vectors *= calibration[0]
        vectors[:, -1] = calibration[1]
      else:
        vectors = _standard(vectors, self._meaning, _MEAN, _DEVIATION)
      found.append(vectors)
    return np.mean(found, 0) if found else self._meaning[:0]

  def name(self, query: Query) -> np.ndarray:
    """Returns the vector [E] of a category's name and description."""
    phrases = self._networks.phrases(self.columns[0], query.description) if self.columns else []
    parts = self.vectors([query.category] * query.use_name), self.vectors(phrases)
    means = [part.mean(0) for part in parts if len(part)]
    return np.mean(means, 0) if means else self.constant(ABSENT)

  def scenery(self) -> np.ndarray:
    """What moves in a frame counts against its being empty."""
    found = self.vectors(SCENERY).mean(0) if self.is_calibrated else self.constant(_MEAN)
    found[-2] = -1
    return found

  def constant(self, score: float) -> np.ndarray:
    return np.append(np.zeros(self._meaning.shape[1] - 1), score).astype(np.float32)

  def readable(self, texts: Sequence[str]) -> Sequence[str]:
    """A mark can make a category of any name, such as "?". That must not stop other searches."""
    try:
      self.vectors(texts)
    except Unusable:
      raise
    except InputError:
      return [text for each in texts if len(texts) > 1 for text in self.readable([each])]
    return texts


def _standard(vectors: np.ndarray, sample: np.ndarray, mean: float, deviation: float) -> np.ndarray:
  """Scales `vectors` [T, E] so that their scores on a `sample` [N, E] have that mean and spread."""
  scores = vectors @ sample.T
  spread = scores.std(1)
  scale = deviation / np.where(spread > 1e-6, spread, np.inf)
  scaled = vectors * scale[:, None]
  scaled[:, -1] += mean - scale * scores.mean(1)
  return scaled.astype(np.float32)
