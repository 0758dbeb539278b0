"""Finds a category's best photographs, without scoring all of a large index.

P: photographs, N: rows.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from comparative_sim.features.columns import BOXES
from comparative_sim.search import scoring
from comparative_sim.search.levels import MOST_HELD, VIEWS
from comparative_sim.search.scoring import Category, Scores
from comparative_sim.search.space import Rows
from comparative_sim.search.training import Scorer

_PHOTOGRAPHS = 128  # Scored in full at first, of which the better half is trusted.
_ROWS_A_PHOTOGRAPH = {BOXES: 12, VIEWS: 3}  # That each probe of the first pass hands on.
_BLOCK = 256  # Photographs of a large index that are in memory at once.


class Found(NamedTuple):
  """Some photographs in falling order of their best score."""

  positions: np.ndarray  # [P] in the snapshot
  scores: Scores

  def take(self, which: np.ndarray | slice) -> "Found":
    return Found(self.positions[which], Scores(*(field[which] for field in self.scores)))


def batches(category: Category, allowed: np.ndarray, exact: bool = False) -> Iterator[Found]:
  """Yields the `allowed` [P] photographs, best first. Take only as many batches as are needed."""
  left, count = allowed & searchable(category), _PHOTOGRAPHS
  while left.any():
    is_few = all(
      not level.is_large or level.counts[left].sum() <= MOST_HELD[name] // 2
      for name, level in category.levels.items()
    )
    if exact or is_few or 4 * count > left.sum():
      # What is held in memory is quickest to score as a whole.
      is_held = not any(level.is_large for level in category.levels.values())
      found = scored(category, np.flatnonzero(searchable(category) if is_held else left))
      yield found.take(left[found.positions])
      return
    found = scored(category, _shortlist(category, left, count)).take(slice(count // 2))
    yield found
    left[found.positions] = False
    count *= 4


def searchable(category: Category) -> np.ndarray:
  """Tells which photographs [P] have rows at a level where the category has a scorer."""
  return np.any([category.levels[name].counts > 0 for name in category.scorers], 0)


def scored(category: Category, positions: np.ndarray) -> Found:
  """Scores every box of some photographs."""
  is_large = any(level.is_large for level in category.levels.values())
  blocks = np.split(positions, range(_BLOCK, len(positions), _BLOCK)) if is_large else [positions]
  found = [scoring.of_photographs(category, block) for block in blocks]
  width = max(each.scores.shape[1] for each in found)

  def joined(parts: tuple[np.ndarray, ...], blank: float) -> np.ndarray:
    gaps = ([(0, 0), (0, width - p.shape[1])] + [(0, 0)] * (p.ndim - 2) for p in parts)
    padded = (np.pad(p, gap, constant_values=blank) for p, gap in zip(parts, gaps, strict=True))
    return np.concatenate(list(padded))

  scores = Scores(*map(joined, zip(*found, strict=True), (0, -np.inf, -1, 0)))
  return Found(positions, scores).take(np.argsort(-scores.scores.max(1), kind="stable"))


def _shortlist(category: Category, allowed: np.ndarray, count: int) -> np.ndarray:
  """Returns the positions of `count` photographs, by estimates from their likeliest rows."""
  estimates, is_listed = np.zeros(len(allowed)), np.zeros(len(allowed), bool)
  for name in (name for name in (BOXES, VIEWS) if name in category.scorers):
    level = category.levels[name]
    depth = int(_ROWS_A_PHOTOGRAPH[name] * count / allowed.mean())
    numbers = level.shortlist(_probes(category.scorers[name]), depth)
    numbers = numbers[allowed[level.owners(numbers)]]
    if name == VIEWS:  # The views of a good box decide its place, and there are few of them.
      promising = np.flatnonzero(is_listed)
      promising = promising[np.argsort(-estimates[promising])[: 4 * count]]
      numbers = np.union1d(numbers, level.numbers(promising))
    if not len(numbers):
      continue
    scores = scoring.of_rows(category, name, numbers)
    scores = sum(scoring.of_views(scores, category.config)) if name == VIEWS else scores
    best = np.full(len(allowed), np.quantile(scores, 0.1))  # For those that were not listed.
    np.maximum.at(best, level.owners(numbers), scores)
    estimates += best
    is_listed[level.owners(numbers)] = True
  listed = np.flatnonzero(is_listed if is_listed.any() else allowed)
  return np.sort(listed[np.argsort(-estimates[listed], kind="stable")[:count]])


def _probes(scorer: Scorer) -> Rows:
  """Returns the linear part of each hypothesis with F, and of F alone if the kernel is steep."""
  words, learned, config = scorer
  shared = learned.directions[-4:].sum(0)
  name, found = words.name.sum(0), []
  if len(words.name):
    found.append((learned.name.slope * name, shared))
  # For boxes, a like that is not trusted above a typical row cannot lift one past the name's best.
  if not len(words.name) or (learned.likes.slope and config["steep"]):
    likes = words.like.sum(0) / max(len(words.like), 1)
    text = config["like_words"] * likes + config["like_name"] * name
    text += config["objectness"] * words.objectness[0]
    said = np.append(learned.said.likes, learned.said.shown)
    near = config["like_nearness"] * said @ learned.directions[:-4] / max(said.sum(), 1)
    found.append((learned.likes.slope * text, learned.likes.slope * near + shared))
    if config["steep"]:  # The likes themselves fill the top of that probe.
      found.append((learned.likes.slope * text, shared))
  if config["steep"] and shared.any():
    found.append((0 * name, shared))
  return Rows(*(np.array(part, np.float32) for part in zip(*found, strict=True)))
