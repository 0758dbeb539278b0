"""The paper's solver over a whole table: `core.online`, mapped over categories.

Axis letters: P rows in the order of their `Groups`, G groups, C categories, K those of one chunk,
S settings, B centres, T points of a loss history.
"""

import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from comparative_sim import core
from comparative_sim.core import Kernel, Machine, Roles, Terms, online
from comparative_sim.core.objective import MarginLoss
from comparative_sim.errors import InputError
from comparative_sim.model import devices
from comparative_sim.model.model import RangeCalibration
from comparative_sim.model.problem import (
  CategoryTask,
  Groups,
)
from comparative_sim.model.trainer import Chunk, Solver, Trainer

MAX_ONLINE_REGULARIZATION = 4  # Ten million steps then leave F's scale within float32's range.
_ONLINE_LEVELS = 16  # Of the tables that the online solver's margin test reads.


class OnlineTrainer(Trainer):
  """Eq. 4 and 7. Any row may enter a category's buffer, so B = P, and most coefficients are 0."""

  def __init__(self, kernel: Kernel, rows: np.ndarray, groups: Groups, total: int, solver: Solver):
    super().__init__(kernel, rows, groups, total, solver)
    if solver.optimizer:
      raise InputError("The online solver has its own update, Eq. 4 and 7. It takes no optimiser.")
    self.center_rows = groups.order[devices.padded(np.arange(len(groups.order)))]
    self._centers = rows[self.center_rows]

  def solve(self, chunks: Iterable[Chunk]) -> Iterator[Any]:
    kernel, rows = devices.replicate((jax.tree.map(np.float32, self.kernel), self._centers))
    steps, budget = self.solver.steps, min(self.solver.budget, len(self._centers))
    # |F(x)| is at most the sum of all |coefficients| times the largest K(x, x).
    rates = online.paper_schedule(np.arange(steps)).sum()
    reach = 4 * rates * devices.diagonal(self.kernel, self._centers).max() / self.total

    for groups, roles, weights, keys in chunks:
      if (strongest := np.max(weights.regularization)) > MAX_ONLINE_REGULARIZATION:
        raise InputError(
          f"The online solver needs a lambda of at most {MAX_ONLINE_REGULARIZATION}, not "
          f"{strongest:g}."
        )
      # If no margin can reach 1, as with the paper's constants, F need not be evaluated.
      is_idle = not self.solver.loss and reach * np.max(sum(weights[:-1])) < 0.9
      loss = None if is_idle else self.solver.loss or core.hinge
      train = functools.partial(
        _train_online, kernel, rows, float(self.total), loss=loss, steps=steps, budget=budget
      )
      chances = Roles(*(devices.padded(groups.per_row(role)) for role in roles))
      by_setting = ((chances, Terms(*w), keys[:, :2]) for w in np.moveaxis(np.array(weights), 2, 0))
      coefficients, losses = zip(*devices.over_categories(train, by_setting), strict=True)
      yield np.stack(coefficients, 1), losses[0]

  def _combine_means(self, amounts: np.ndarray) -> np.ndarray:
    return devices.padded(self.groups.per_row(amounts))

  def _calibrate(self, coefficients: np.ndarray, todo: Sequence[CategoryTask]) -> RangeCalibration:
    scores = devices.scorer(self.kernel, Machine(self._centers, coefficients))(self._centers)
    return RangeCalibration(scores.min(0), scores.max(0))


@functools.partial(jax.jit, static_argnames=("loss", "steps", "budget"))
def _train_online(
  kernel: Kernel,
  rows: jax.Array,
  total: float,
  chances: Roles,
  weights: Terms,
  keys: jax.Array,
  *,
  loss: MarginLoss | None,
  steps: int,
  budget: int,
) -> tuple[jax.Array, jax.Array]:
  """Returns coefficients on the rows [K, P], with T = N = `total`. With no `loss`, F is unread."""
  levels = _ONLINE_LEVELS if loss and kernel.name == "intersection" else 0

  def train_one(chances: Roles, weights: Terms, key: jax.Array) -> tuple[jax.Array, jax.Array]:
    def step(state: online.State, term: online.Term) -> tuple[online.State, jax.Array]:
      slope = loss or jnp.negative
      state, info = online.step(state, term, rows, weights.regularization, kernel, slope)
      # A step sees one of the T + N terms.
      return state, jnp.stack(info.terms).at[:-1].multiply(2 * total)

    terms = online.draw(key, chances, weights, total, total, steps)
    state, losses = jax.lax.scan(step, online.init(rows, budget, levels), terms)
    coefficients = jnp.zeros(len(rows)).at[state.rows].add(online.machine(state).coefficients)
    return coefficients, losses if loss else jnp.full((1, len(weights)), jnp.nan)

  return jax.vmap(train_one)(chances, weights, keys)
