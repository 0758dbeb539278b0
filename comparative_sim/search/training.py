"""Fills the learner's buffer for each category, and trains many categories in one call.

N: rows, E: the size of a meaning, D: the size of an appearance.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import jax
import numpy as np
from ml_collections import ConfigDict

from comparative_sim.features.columns import Described
from comparative_sim.search import learner, space
from comparative_sim.search.learner import Learned, Problem
from comparative_sim.search.levels import Population
from comparative_sim.search.prior import Said
from comparative_sim.search.space import Rows
from comparative_sim.search.words import Words

Evidence = Mapping[int, Sequence[Described]]  # By the learner's role, the oldest first.

MOST_AT_ONCE = 128  # Machines in one call. Each takes a few megabytes.
_LEAST_LIKES = 4  # Likes and categories are padded to a power of two, so that few shapes compile.
_SAME_ROW = 0.9999  # The cosine from which two rows are one.


class Scorer(NamedTuple):
  """One category's score at one level: a function of a row's vectors alone."""

  words: Words
  learned: Learned
  config: Mapping[str, float]  # That level's.


def train(
  level: Population,
  words: Sequence[Words],
  evidence: Sequence[Evidence],
  configs: Sequence[ConfigDict],
) -> Iterator[list[Scorer]]:
  """Yields each category's scorers, one for each of the `configs`.

  The configs are the level's, and must agree on `problem_of`.
  """
  first, values = configs[0], [{k: float(v) for k, v in each.items()} for each in configs]
  shape = learner.Shape(first.evidence, first.background, first.steep > 0)
  stacked = {key: np.array([each[key] for each in values], np.float32) for key in values[0]}
  likes = _power_of_two(max(_LEAST_LIKES, *(len(each.like) for each in words)))
  size = min(_power_of_two(len(words)), max(1, MOST_AT_ONCE // _power_of_two(len(configs))))
  for start in range(0, len(words), size):
    chunk = slice(start, start + size)
    pairs = zip(words[chunk], evidence[chunk], strict=True)
    problems = [problem(level, *pair, likes, first) for pair in pairs]
    padded = problems + problems[:1] * (size - len(problems))
    batch = jax.tree.map(lambda *leaves: np.stack(leaves), *padded)
    results = jax.device_get(learner.learn_all(batch, stacked, shape))
    for number, (own, posed) in enumerate(zip(words[chunk], problems, strict=True)):
      found = [_of(results, setting, number, posed) for setting in range(len(values))]
      yield [Scorer(own, *pair) for pair in zip(found, values, strict=True)]


def problem_of(config: ConfigDict) -> tuple[float, ...]:
  """Returns what a problem depends on. One call can train under many values of other settings."""
  sizes, texts = ("evidence", "candidates", "background"), ("typical", "deviation", "description")
  values = (config[key] for key in (*space.KEYS, *sizes, *texts, "distinctness"))
  return *values, config.steep > 0, bool(config.rivals or config.being_rival)


def problem(
  level: Population, words: Words, evidence: Evidence, likes: int, config: ConfigDict
) -> Problem:
  """Returns a category's buffer, with room for so many `likes`."""
  known, candidates, background = drawn(level, words, evidence, config)
  blocks = (
    (0, known),
    (config.evidence, {learner.CANDIDATE: level.rows(candidates)}),
    (config.evidence + config.candidates, {learner.BACKGROUND: level.rows(background)}),
  )
  budget = config.evidence + config.candidates + config.background
  rows = Rows(*(np.zeros((budget, part.shape[1]), np.float32) for part in level.background))
  roles = np.full(budget, learner.FREE, np.int32)
  for start, block in blocks:
    for role, each in block.items():
      slots = slice(start, start := start + len(each.meaning))
      rows.meaning[slots], rows.appearance[slots], roles[slots] = *each, role
  said = Said(
    np.array(len(words.name), np.float32),
    np.array(np.arange(likes) < len(words.like), np.float32),
    np.array(np.isin(roles, (learner.LIKE, learner.SIMILAR)).any(), np.float32),
  )
  return Problem(rows.appearance, roles, words.scores(rows.meaning, likes), said)


def drawn(
  level: Population, words: Words, evidence: Evidence, config: ConfigDict
) -> tuple[dict[int, Rows], np.ndarray, np.ndarray]:
  """Returns a buffer's evidence by role, and the numbers of its candidates and its background."""
  known = _within_budget({r: level.rows_of(each) for r, each in evidence.items()}, config.evidence)
  background = level.sample[: config.background]
  candidates = _candidates(level, words, known, config.candidates, background, config.steep > 0)
  return known, candidates, background


def probes(texts: np.ndarray, directions: np.ndarray) -> Rows:
  """Returns `texts` [n, E] and then `directions` [m, D] as linear functions of whole rows."""
  return Rows(
    np.pad(texts, ((0, len(directions)), (0, 0))), np.pad(directions, ((len(texts), 0), (0, 0)))
  )


def _within_budget(known: dict[int, Rows], budget: int) -> dict[int, Rows]:
  """Keeps the latest of each role. The most numerous roles give up the most."""
  own = known[learner.OWN].appearance
  for role in (learner.SIMILAR, learner.WRONG):
    # A right box and a wrong one can share a view, which then does hold the category.
    known[role] = known[role].take((known[role].appearance @ own.T).max(1, initial=0) < _SAME_ROW)
  kept: dict[int, Rows] = {}
  for role, rows in sorted(known.items(), key=lambda item: len(item[1].meaning)):
    count = min(len(rows.meaning), budget // (len(known) - len(kept)))
    kept[role], budget = rows.take(slice(len(rows.meaning) - count, None)), budget - count
  return kept


def _candidates(
  level: Population,
  words: Words,
  known: dict[int, Rows],
  count: int,
  background: np.ndarray,
  with_neighbours: bool,
) -> np.ndarray:
  """Returns the numbers of the rows that the words and the evidence point to, taken in turns."""
  similar = np.vstack([known[learner.LIKE].appearance, known[learner.SIMILAR].appearance])
  shown = [each for each in (known[learner.OWN].appearance, similar) if len(each)]
  directions = np.vstack([similar[:0], *(each.mean(0) for each in shown)])
  wanted = probes(np.vstack([words.name, words.like]), directions)
  if not len(wanted.meaning):
    return background[:0]
  # Without neighbours to smooth over, only each text's very best rows are needed.
  numbers = level.shortlist(wanted, count if with_neighbours else 8 * count)
  rows = level.rows(numbers)
  scores = wanted.meaning @ rows.meaning.T
  scores[len(scores) - len(directions) :] = directions @ rows.appearance.T
  depth = min(len(numbers), count + len(background) if with_neighbours else 8 * count)
  best = np.argpartition(-scores, depth - 1, 1)[:, :depth]
  order = np.argsort(-np.take_along_axis(scores, best, 1), 1, kind="stable")
  ranked = numbers[np.take_along_axis(best, order, 1)]
  if with_neighbours:
    turns = ranked.T.ravel()
    return _first_of_each(turns := turns[~np.isin(turns, background)], turns)[:count]
  leaders = _first_of_each(ranked[0], level.owners(ranked[0]))
  return np.concatenate([ranked[1:, 0], leaders])[:count]


def _first_of_each(values: np.ndarray, keys: np.ndarray) -> np.ndarray:
  return values[np.sort(np.unique(keys, return_index=True)[1])]


def _of(results: Learned, setting: int, category: int, posed: Problem) -> Learned:
  learned = jax.tree.map(lambda leaf: leaf[setting, category], results)
  return learned._replace(machine=learned.machine._replace(centers=posed.centers))


def _power_of_two(number: int) -> int:
  return 1 << (number - 1).bit_length()
