"""Every category's score of every photograph. P: photographs, C: categories, N: views."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
from ml_collections import ConfigDict
from scipy import special

from comparative_sim.index.answers import Known
from comparative_sim.index.categories import Query
from comparative_sim.index.snapshot import Snapshot
from comparative_sim.search import words
from comparative_sim.search.levels import Level

if TYPE_CHECKING:
  from comparative_sim.search.ranking import Search


@dataclasses.dataclass(frozen=True)
class Scores:
  """Uncalibrated log odds, with the categories competing. NaN: a photograph has no vectors."""

  snapshot: Snapshot
  names: tuple[str, ...]
  frames: np.ndarray  # [P, C] each frame's own
  log_odds: np.ndarray  # [P, C] judged over its visit, given that something is there
  empty: np.ndarray  # [P] that its visit holds nothing
  match: np.ndarray  # [P] how well any name fits it, in the network's own log odds
  held_out: Callable[[], "Scores"]  # Each judged event, by a model that has not seen it.
  appearance: Callable[[np.ndarray], np.ndarray]  # Unit vectors [n, D] at some positions.
  search: Callable[[str], "Search"]


def of_level(
  snapshot: Snapshot,
  level: Level,
  queries: Sequence[Query],
  known: Mapping[int, Known],
  config: ConfigDict,
  search: Callable[[str], "Search"],
) -> Scores:
  """A softmax of the names' scores, and kernel ridge regression on what it gets wrong."""
  seen, listed = np.flatnonzero(level.counts), tuple(query.category for query in queries)
  rows, starts = level.rows(np.arange(len(level))), level.starts[seen]
  texts = [w.name.sum(0) for w in words.of_queries(queries, (), level, snapshot.networks, config)]
  named = np.full((len(snapshot), len(listed)), np.nan, np.float32)
  named[seen] = np.maximum.reduceat(rows.meaning @ np.array(texts).T, starts)
  looks = np.zeros((len(snapshot), rows.appearance.shape[1]), np.float32)
  looks[seen] = np.add.reduceat(rows.appearance, starts)
  looks /= np.linalg.norm(looks, axis=1, keepdims=True) + 1e-9
  prior = np.column_stack([named, np.quantile(named[seen], 0.9).repeat(len(named))])
  prior = special.softmax(prior - prior[seen].mean(0) * (np.arange(len(texts) + 1) < len(texts)) / 2
    - np.append(np.zeros(len(texts)), named[seen].mean() / 2), 1)  # fmt: skip
  prior[:, -1] = 0.001
  judged = seen[np.isin(snapshot.numbers[seen], list(known))]
  said = [known[number] for number in snapshot.numbers[judged].tolist()]
  truth = [[*map(k.says, listed), False if k.holds else k.is_complete or None] for k in said]
  gaps = np.nan_to_num(np.array(truth, float).reshape(-1, len(listed) + 1) - prior[judged])
  kernel = np.expm1(2 * looks @ looks[judged].T) / np.expm1(2)
  inverse = np.linalg.inv(kernel[judged] + 0.05 * np.eye(len(judged)))
  weights = inverse @ gaps
  events = np.unique(snapshot.events, return_inverse=True)[1]

  def scored(is_held_out: bool) -> Scores:
    chances = prior + kernel @ weights
    for event in np.unique(events[judged]) if is_held_out else ():
      own = events[judged] == event
      change = inverse[:, own] @ np.linalg.solve(inverse[own][:, own], weights[own])
      chances[events == event] -= kernel[events == event] @ change
    chances = chances.clip(prior / 10, 0.999)
    pooled = np.zeros((events.max() + 1, chances.shape[1]))
    np.add.at(pooled, events, chances)
    pooled = special.logit(pooled / np.bincount(events)[:, None])[events]
    frames, held_out = special.logit(chances[:, :-1]), lambda: scored(True)
    fields = frames, pooled[:, :-1], pooled[:, -1], named.max(1)
    return Scores(snapshot, listed, *fields, held_out, looks.__getitem__, search)

  return scored(False)
