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
  """A score is `slopes` x the words' score + F, in log odds."""

  machine: core.Machine  # With coefficients [C, B].
  kernel: core.Kernel
  slopes: np.ndarray  # [C, 1]
  fades: np.ndarray  # [C, 1] what the likes lose as examples come in, by Eq. 3

  def words(self, hypotheses: Hypotheses) -> np.ndarray:
    """Returns the words' part [C, N] of the scores."""
    name, likes = hypotheses.name, hypotheses.likes - self.fades
    larger = np.maximum(name, likes)
    return self.slopes * (larger + np.log1p(np.exp(np.maximum(-np.abs(name - likes), -20))))

  def scores(self, hypotheses: Hypotheses, rows: Table) -> np.ndarray:
    """Returns the scores [C, N] of some `rows`, given what the words say of those."""
    return self.words(hypotheses) + rows.outputs(self.machine, self.kernel, keeps=True)


def train(
  prior: Callable[[Table], Hypotheses],
  evidence: Evidence,
  background: Rows,
  config: ConfigDict,
  is_linear: bool = False,
) -> Trained:
  """Trains all categories in one call. A linear machine has the axes as its centres."""
  method, marked = learner.Method.of(config, "linear" if is_linear else None), evidence.rows
  own, others = evidence.weights(evidence.is_own), evidence.weights(evidence.is_other)
  examples, count = own.sum(1), len(own)
  alpha, at_first = (np.float32(core.alpha(n, 1, config.B, config.C)) for n in (examples, 0))
  fades, slopes = np.log(at_first / alpha)[:, None], np.ones((count, 1), np.float32)
  untrained = Trained(core.Machine(marked.appearance[:0], own[:, :0]), method.kernel, slopes, fades)
  if not (own.any() or others.any()):
    return untrained

  ordinary = background.take(np.arange(learner.BACKGROUND) % len(background.meaning))
  rows = Rows(*(table.padded(part, _LEAST_ROWS) for part in marked))
  both = Rows(*map(np.vstack, zip(rows, ordinary, strict=True)))
  scores = untrained.words(prior(Table(both)))
  # A random row is a negative as far as the words doubt it. With no example to hold them up, the
  # words' best hits would sink with the rest.
  unmarked = special.expit(-scores[:, len(rows.meaning) :]) / learner.BACKGROUND
  unmarked *= np.sqrt(examples)[:, None]
  similar = evidence.weights(evidence.is_similar)
  similar /= np.maximum(similar.sum(1, keepdims=True), 1)
  own, others, similar = (table.padded(each.T, _LEAST_ROWS).T for each in (own, others, similar))
  posed = scores / config.margin, own, np.hstack([others, unmarked]), similar, config.A * alpha
  problems = learner.Problem(*(table.padded(np.float32(each), 2) for each in posed))

  if is_linear:
    centers = np.eye(rows.appearance.shape[1], dtype=np.float32)
  else:
    centers = marked.appearance[learner.cover(marked.appearance, config.budget)]
  buffer = centers if is_linear else table.padded(centers, _LEAST_ROWS)[: config.budget]
  found = learner.learn_all(buffer, rows.appearance, ordinary.appearance, problems, method)
  coefficients, weights = (np.asarray(each)[:count] for each in found)
  machine = core.Machine(centers, config.margin * coefficients[:, : len(centers)])
  return Trained(machine, method.kernel, weights[:, None], fades)
