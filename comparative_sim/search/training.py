"""Poses Eq. 2 for some categories at one level, and applies what was learned.

C: categories, M: marked rows, G: background rows, N: rows, D: the size of an appearance.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from ml_collections import ConfigDict
from scipy import special

from comparative_sim import core
from comparative_sim.search import learner, table
from comparative_sim.search.evidence import Evidence
from comparative_sim.search.prior import Hypotheses
from comparative_sim.search.space import Rows
from comparative_sim.search.table import Table

_LEAST_ROWS = 64  # Marked rows are padded to a power of two from this, so that few shapes compile.


class Trained(NamedTuple):
  """A score is the words' plus F, in log odds."""

  machine: core.Machine  # With coefficients [C, B].
  kernel: core.Kernel
  slopes: np.ndarray  # [C, 1] the weight of the words, at most 1
  doubts: np.ndarray  # [C, 1] the likes' share of that

  def words(self, hypotheses: Hypotheses) -> np.ndarray:
    """Returns the words' part [C, N] of the scores."""
    return self.slopes * ((1 - self.doubts) * hypotheses.name + self.doubts * hypotheses.likes)

  def scores(self, hypotheses: Hypotheses, rows: Table) -> np.ndarray:
    """Returns the scores [C, N] of some `rows`, given what the words say of those."""
    return self.words(hypotheses) + rows.outputs(self.machine, self.kernel, keeps=True)


def train(
  prior: Callable[[Table], Hypotheses],
  doubts: np.ndarray,
  evidence: Evidence,
  background: Rows,
  config: ConfigDict,
  is_linear: bool = False,
) -> Trained:
  """Trains all categories in one call. A linear machine has the axes as its centres.

  `doubts` [C, 1] are the likes' shares of the prior, before any evidence.
  """
  method, marked = learner.Method.of(config, "linear" if is_linear else None), evidence.rows
  own, others = evidence.weights(evidence.is_own), evidence.weights(evidence.is_other)
  machine = core.Machine(marked.appearance[:0], own[:, :0])
  untrained = Trained(machine, method.kernel, np.ones_like(doubts), doubts)
  if not (own.any() or others.any()):
    return untrained

  ordinary = background.take(np.arange(learner.BACKGROUND) % len(background.meaning))
  rows = Rows(*(table.padded(part, _LEAST_ROWS) for part in marked))
  said = prior(Table(Rows(*map(np.vstack, zip(rows, ordinary, strict=True)))))
  # Likes fade as examples come in, and come back as the name's hits turn out wrong.
  examples = own.sum(1, keepdims=True)
  alpha, at_first = (
    np.asarray(core.alpha(n, 1, config.B, config.C), np.float32) for n in (examples, 0)
  )
  claimed = special.expit(said.name[:, : own.shape[1]])
  right, wrong = ((claimed * each).sum(1, keepdims=True) for each in (own, others))
  doubts = (1 - (1 - doubts) * (1 + right) / (1 + right + wrong)) * alpha / at_first
  scores = untrained._replace(doubts=doubts).words(said)

  # A random row is a negative as far as the words doubt it. With no example to hold them up, the
  # words' best hits would sink with the rest.
  unmarked = special.expit(-scores[:, -learner.BACKGROUND :]) * examples
  if is_linear:  # A plane cannot go round each near miss, so together they count as one.
    others /= np.maximum(others.sum(1, keepdims=True), 1)
  others *= np.where((examples > 0) & (not is_linear), 1, config.wrong_weight)
  # With nothing else to go on, similar rows are the only lead, and must be free to rise.
  others *= ~evidence.is_similar | (examples > 0) | (scores[:, : own.shape[1]] > -config.margin)
  similar = evidence.weights(evidence.is_similar)
  similar /= np.maximum(similar.sum(1, keepdims=True), 1)
  own, others, similar = (table.padded(each.T, _LEAST_ROWS).T for each in (own, others, similar))
  others = np.hstack([others, unmarked / learner.BACKGROUND])
  posed = scores / config.margin, own, others, similar, config.A * alpha[:, 0]
  problems = learner.Problem(*(table.padded(each.astype(np.float32), 2) for each in posed))

  if is_linear:
    centers = buffer = np.eye(rows.appearance.shape[1], dtype=np.float32)
  else:
    centers = marked.appearance[learner.cover(marked.appearance, config.budget)]
    buffer = table.padded(centers, _LEAST_ROWS)[: config.budget]
  found = learner.learn_all(buffer, rows.appearance, ordinary.appearance, problems, method)
  coefficients, slopes, _ = (np.asarray(each)[: len(own)] for each in found)
  # Words that have grown stronger remain the unit, so that scores stay near log odds.
  units = np.maximum(slopes, 1)[:, None]
  machine = core.Machine(centers, config.margin * coefficients[:, : len(centers)] / units)
  return Trained(machine, method.kernel, slopes[:, None] / units, doubts)
