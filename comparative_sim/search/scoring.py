"""Scores rows by what was learned, and joins the two levels into a score for each box.

N: rows, P: photographs, W: a photograph's boxes, V: its views.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import jax
import numpy as np
from ml_collections import ConfigDict

from comparative_sim import core
from comparative_sim.core.kernels import Array
from comparative_sim.features import columns
from comparative_sim.features.columns import BOXES
from comparative_sim.search import learner, prior, space
from comparative_sim.search.levels import VIEWS, Level
from comparative_sim.search.space import Rows
from comparative_sim.search.training import Scorer

_BLOCK = 256  # Rows that meet the kernel at once. One shape is compiled for any number of rows.
_READ = 2048  # Rows of a large level that are read at once, so that they stay in the cache.
_TYPICAL_ROWS = 512
# A box is more prominent as it grows, up to that share of the frame.
_AREA_POWER, _LARGE = 0.7, 0.25

_outputs = jax.jit(core.score)


class Sources(NamedTuple):
  """What makes the scores of some rows [N]. The first two are mixed, and the rest is added."""

  name: np.ndarray
  likes: np.ndarray
  prior: np.ndarray
  expansion: np.ndarray
  own: np.ndarray  # The parts of F, as in `learner.PARTS`.
  similar: np.ndarray
  rest: np.ndarray

  @property
  def total(self) -> np.ndarray:
    return self.prior + self.expansion + self.own + self.similar + self.rest


class Category(NamedTuple):
  """One category's scorers, by the level that they score."""

  levels: Mapping[str, Level]
  scorers: Mapping[str, Scorer]
  config: ConfigDict  # `config.search`


OfRows = Callable[[Category, str, np.ndarray], np.ndarray]  # As `of_rows`.


class Scores(NamedTuple):
  """The boxes of some photographs. One that has none gets an empty box, which stands for all."""

  boxes: np.ndarray  # [P, W, 4]
  scores: np.ndarray  # [P, W] -inf is padding.
  views: np.ndarray  # [P, W] the number of the view that counted for each box, or -1
  clarity: np.ndarray  # [P, W] the part of a score that comes from a clear match of that view


def sources(scorer: Scorer, rows: Rows) -> Sources:
  learned, config = scorer.learned, scorer.config
  texts: Array = scorer.words.scores(rows.meaning, len(learned.peaks))
  linear = learned.directions @ rows.appearance.T
  cosines, expansion, parts = linear[:-4], linear[-4], linear[-3:]
  is_shown: Array = np.zeros_like(expansion)
  if config["steep"]:
    steep = _machine(learned.machine, rows.appearance, learner.kernel(config))
    by_texts, (by_likes, neighbours), steep_parts = np.split(steep, [-5, -3])
    texts = prior.smoothed(texts, by_texts, neighbours, config)
    shown = learned.machine.centers[learned.shown > 0]
    is_shown = prior.of_same_kind(shown @ rows.appearance.T, config)
  likeness = prior.likeness(texts, cosines, is_shown, learned.peaks, learned.said, config)
  likes = prior.by_likes(texts, likeness, config)
  if config["steep"]:
    likes, parts = prior.smoothed(likes, by_likes, neighbours, config), parts + steep_parts
  name = prior.trusted(prior.by_name(texts, likeness, config), learned.name)
  likes = prior.trusted(prior.with_name(likes, texts, learned.name_weight, config), learned.likes)
  mixed = prior.mixed(name, likes, texts, config)
  return Sources(*map(np.asarray, (name, likes, mixed, expansion, *parts)))


def of_rows(category: Category, name: str, numbers: np.ndarray) -> np.ndarray:
  """Returns the scores [N] of some rows of the level with that `name`."""
  level, scorer = category.levels[name], category.scorers[name]
  blocks = np.split(numbers, range(_READ, len(numbers), _READ) if level.is_large else ())
  return np.concatenate([sources(scorer, level.rows(block)).total for block in blocks])


def of_views(category: Category, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
  """Returns what views with these `scores` add to every box in them, and what to the best."""
  config = category.config
  clear = config.clear - config.known_gain * _is_known(category)
  clarity = config.clear_weight * np.asarray(prior.softplus(scores - clear))
  return config.view_weight * (scores - config.views.typical), clarity


def of_photographs(category: Category, positions: np.ndarray, score: OfRows = of_rows) -> Scores:
  """Scores every box of the photographs at these `positions` [P], from each row's `score`."""
  places, scores, _ = _padded(category, BOXES, positions, score)
  boxes = places["box"]
  if VIEWS not in category.scorers:
    return Scores(boxes, scores, np.full(scores.shape, -1), np.zeros_like(scores))
  # Where the detector does not know the name, its best box may be any speck.
  favoured = scores + category.config.prominence * _is_known(category) * _prominence(places)
  scores = favoured + (scores.max(1) - favoured.max(1))[:, None]
  crops, seen, numbers = _padded(category, VIEWS, positions, score)
  seen[:, 1:] -= category.config.crop_cost
  shown_in = columns.view_of(boxes, crops["box"][:, 1:])
  # A box is in the whole photograph too, so its crop counts only if that is the better view.
  chosen = np.where(np.take_along_axis(seen, shown_in, 1) > seen[:, :1], shown_in, 0)
  shared, clarity = of_views(category, np.take_along_axis(seen, chosen, 1))
  # A clear view is of one thing. Its other boxes are parts of that, or what stands around it.
  is_best = np.zeros(scores.shape, bool)
  for view in range(seen.shape[1]):
    best = np.where(chosen == view if view else True, scores, -np.inf).argmax(1)
    is_best[np.arange(len(best)), best] |= chosen[np.arange(len(best)), best] == view
  clarity *= is_best
  return Scores(boxes, scores + shared + clarity, np.take_along_axis(numbers, chosen, 1), clarity)


def typical(category: Category, name: str) -> float:
  """Returns an ordinary photograph's best score at a level, for those not yet indexed there."""
  if name not in category.scorers:
    return 0.0
  level = category.levels[name]
  scores = sources(category.scorers[name], level.background.take(slice(_TYPICAL_ROWS))).total
  return float(np.quantile(scores, 0.5 ** (np.count_nonzero(level.counts) / len(level))))


def _is_known(category: Category) -> float:
  """From 0 to 1: the words match some view so well that views must each show one thing."""
  learned = category.scorers[VIEWS].learned
  return float(prior.sigmoid(2 * (max(learned.name_peak, *learned.peaks) - category.config.known)))


def _prominence(places: np.ndarray) -> np.ndarray:
  """Returns how likely each box [P, W] is to be its photograph's subject, in log odds."""
  boxes = places["box"].astype(np.float32)
  frames = (boxes[..., :2] + boxes[..., 2:]).max(1, keepdims=True).prod(-1)
  shares = (boxes[..., 2:].prod(-1) + 1) / (frames + 1)
  return space.sound(places["objectness"]) + _AREA_POWER * np.log(np.minimum(shares, _LARGE))


def _padded(
  category: Category, name: str, positions: np.ndarray, score: OfRows
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
  """Returns the places [P, n], scores [P, n] and numbers [P, n] of one level's rows."""
  level = category.levels[name]
  counts, numbers = level.counts[positions], level.numbers(positions)
  is_row = np.arange(counts.max(initial=1)) < counts[:, None]
  places = np.zeros(is_row.shape, columns.PLACE)
  scores, numbered = np.full(is_row.shape, -np.inf, np.float32), np.full(is_row.shape, -1)
  if len(numbers):
    places[is_row], numbered[is_row] = level.places(numbers), numbers
    scores[is_row] = score(category, name, numbers)
  if not counts.all():
    scores[counts == 0, 0] = typical(category, name)
  return places, scores, numbered


def _machine(machine: core.Machine, rows: np.ndarray, kernel: core.Kernel) -> np.ndarray:
  """Returns the machine's outputs [outputs, N] for `rows` [N, D]."""
  padded = np.pad(rows, ((0, -len(rows) % _BLOCK if len(rows) else _BLOCK), (0, 0)))
  placed = jax.device_put(machine)
  blocks = [_outputs(placed, block, kernel) for block in np.split(padded, len(padded) // _BLOCK)]
  return np.concatenate(jax.device_get(blocks))[: len(rows)].T
