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


class Likeness(NamedTuple):
  """What similar rows say. Likeness is a broad relation, so their machines are linear."""

  directions: np.ndarray  # [C, D]
  means: np.ndarray  # [C, 1] of their outputs over the background

  def of(self, rows: Table) -> np.ndarray | float:
    """Returns its part [C, N] of the scores."""
    if not self.directions.any():
      return 0.0
    machine = core.Machine(self.directions, np.eye(len(self.means), dtype=np.float32))
    return rows.outputs(machine, core.Kernel("linear")) - self.means


class Trained(NamedTuple):
  """A score is the words' plus F, in log odds."""

  machine: core.Machine  # With coefficients [C, B].
  kernel: core.Kernel
  slopes: np.ndarray  # [C, 1] the weight of the words, at most 1
  doubts: np.ndarray  # [C, 1] the likes' share of that
  likeness: Likeness
  biases: np.ndarray  # [C, 1]

  def words(self, hypotheses: Hypotheses) -> np.ndarray:
    """Returns the words' part [C, N] of the scores."""
    return self.slopes * ((1 - self.doubts) * hypotheses.name + self.doubts * hypotheses.likes)

  def scores(self, hypotheses: Hypotheses, rows: Table) -> np.ndarray:
    """Returns the scores [C, N] of some `rows`, given what the words say of those."""
    found = self.words(hypotheses) + self.slopes * self.doubts * self.likeness.of(rows)
    return found + rows.outputs(self.machine, self.kernel, keeps=True) + self.biases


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
  machine, none = core.Machine(marked.appearance[:0], own[:, :0]), Likeness(own[:, :0], 0 * doubts)
  trained = Trained(machine, method.kernel, np.ones_like(doubts), doubts, none, 0 * doubts)
  if not (own.any() or others.any()):
    return trained

  ordinary = background.take(np.arange(learner.BACKGROUND) % len(background.meaning))
  rows = Rows(*(table.padded(part, _LEAST_ROWS) for part in marked))
  said = prior(both := Table(Rows(*map(np.vstack, zip(rows, ordinary, strict=True)))))
  # Likes fade as examples come in, and come back as the name's hits turn out wrong. A name that
  # also claims its likes is no worse for that.
  examples = own.sum(1, keepdims=True)
  alpha, at_first = (
    np.asarray(core.alpha(n, 1, config.B, config.C), np.float32) for n in (examples, 0)
  )
  claimed = special.expit(said.name[:, : own.shape[1]])
  misses = others * ~evidence.is_like
  right, wrong = ((claimed * each).sum(1, keepdims=True) for each in (own, misses))
  doubts = (1 - (1 - doubts) * (1 + right) / (1 + right + wrong)) * alpha / at_first
  trained = trained._replace(doubts=doubts)
  # Until there is an example, similar rows lead as likes do: to what is near them, but not them.
  is_lead = evidence.is_similar & (examples == 0) & (not is_linear)
  if is_lead.any():
    likeness = _likeness(evidence.weights(is_lead), rows, ordinary, config)
    trained = trained._replace(likeness=likeness)
  scores = trained.scores(said, both)

  # A random row is a negative as far as the words doubt it. With no example to hold them up, the
  # words' best hits would sink with the rest. Some are unmarked finds, and if they kept pace with
  # the examples, a common look's marks would let them outvote those of a rare one.
  unmarked = special.expit(-scores[:, -learner.BACKGROUND :])
  unmarked *= examples if is_linear else np.sqrt(examples)
  similar = learner.shares(evidence.weights((evidence.is_similar | evidence.is_like) & ~is_lead))
  if is_linear:  # A plane cannot go round each near miss, so it must not lean far to or from them.
    others, similar = config.wrong_weight * learner.shares(others), config.wrong_weight * similar
  else:
    others *= np.where(examples > 0, 1, config.wrong_weight)
  own, others, similar = map(_padded, (own, others, similar))
  others = np.hstack([others, unmarked / learner.BACKGROUND])
  problems = learner.Problem(scores / config.margin, own, others, similar, config.A * alpha[:, 0])

  if is_linear:
    centers = buffer = np.eye(rows.appearance.shape[1], dtype=np.float32)
  else:
    centers = marked.appearance[learner.cover(marked.appearance, config.budget)]
    buffer = table.padded(centers, _LEAST_ROWS)[: config.budget]
  coefficients, slopes, means = _learned(buffer, rows, ordinary, problems, method)
  # Words that have grown stronger remain the unit, so that scores stay near log odds.
  units = np.maximum(slopes, 1)[:, None]
  machine = core.Machine(centers, config.margin * coefficients[:, : len(centers)] / units)
  # Other categories' finds say where this one is not. They must not sink it everywhere, or known
  # things would be called unknown. Its own misses may, since it may be absent.
  taken, rejected = (each.sum(1, keepdims=True) for each in (evidence.is_taken, evidence.is_other))
  sunk = config.margin * (-means[:, None]).clip(0) / units * (not is_linear)
  biases = (sunk * taken / np.maximum(rejected, 1)).astype(np.float32)
  return trained._replace(machine=machine, slopes=slopes[:, None] / units, biases=biases)


def _likeness(similar: np.ndarray, rows: Rows, ordinary: Rows, config: ConfigDict) -> Likeness:
  """Trains Eq. 2's pairs alone. Each of the rows with `similar` weights [C, M] adds to them."""
  counts, shares = similar.sum(1), _padded(learner.shares(similar))
  none = np.zeros((len(shares), shares.shape[1] + learner.BACKGROUND))
  alpha = counts * float(core.alpha(0, config.A, config.B, config.C))
  problems = learner.Problem(none, 0 * shares, none, shares, alpha)
  axes = np.eye(rows.appearance.shape[1], dtype=np.float32)
  method = learner.Method.of(config, "linear")
  directions, _, means = _learned(axes, rows, ordinary, problems, method)
  scale = np.float32(config.likeness * config.margin)
  return Likeness(scale * directions, scale * means[:, None])


def _learned(
  centers: np.ndarray, rows: Rows, ordinary: Rows, problems: learner.Problem, method: learner.Method
) -> list[np.ndarray]:
  """Returns the fields of `learner.Learned`."""
  padded = learner.Problem(*(table.padded(np.asarray(each, np.float32), 2) for each in problems))
  found = learner.learn_all(centers, rows.appearance, ordinary.appearance, padded, method)
  return [np.asarray(each)[: len(problems.own)] for each in found]


def _padded(weights: np.ndarray) -> np.ndarray:
  """Pads the marked rows' `weights` [C, M] as the rows are padded."""
  return table.padded(weights.T, _LEAST_ROWS).T
