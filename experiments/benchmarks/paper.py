"""The paper's online solver: its speed, and what it should do when a buffer is full."""

from collections.abc import Iterator
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np

from benchmarks import measuring
from benchmarks.measuring import Row
from benchmarks.problem import Problem
from comparative_sim.data.similarity.table import GENERAL
from comparative_sim.model import fitting, tuning, validation
from comparative_sim.model.methods import COMPARATIVE, Recipe, Setting
from comparative_sim.model.old import slots

_EPISODES = 128


def solver(problem: Problem) -> Iterator[Row]:
  lesson = problem.lesson("paper", tune=False, methods=(COMPARATIVE,))
  model, seconds = measuring.timed(fitting.fit, lesson)
  yield {
    "Categories": len(model.table),
    "Steps": model.config.steps,
    "Seconds": seconds,
    "Test AUC": float(np.nanmean(problem.areas(model))),
  }


def full_buffer(problem: Problem) -> Iterator[Row]:
  """Compares two rules by their AUC on held-out training images."""
  budgets = (256, 1024, 4096)
  for name, rule in (("Merge at random", slots.write), ("Drop the smallest", _drop_smallest)):
    with mock.patch.object(slots, "write", rule):
      jax.clear_caches()
      areas = {f"Budget {budget:,}": _validation_auc(problem, budget) for budget in budgets}
    yield {"Rule": name, **areas}
  jax.clear_caches()
  unlimited = _validation_auc(problem, len(problem.training.names) * 2)
  yield {"Rule": "Keep every row", "No budget": unlimited}


def _drop_smallest(
  buffer: slots.Slots, row: jax.Array, amount: jax.Array, luck: jax.Array
) -> slots.Slots:
  """As `slots.write`, but the larger of the two rivals stays as it is, and the other is lost."""
  del luck
  home = row % len(buffer.rows)
  rows, coefficients = buffer.rows[home], buffer.coefficients[home]
  way = jnp.argmin(jnp.where(rows == row, -1, jnp.abs(coefficients)))
  holder, held = rows[way], coefficients[way]
  replaces = jnp.abs(amount) > jnp.abs(held)
  kept = jnp.where(holder == row, held + amount, jnp.where(replaces, amount, held))
  return slots.Slots(
    buffer.rows.at[home, way].set(jnp.where(replaces, row, holder)),
    buffer.coefficients.at[home, way].set(kept),
  )


def _validation_auc(problem: Problem, budget: int) -> float:
  lesson = problem.lesson("paper", budget=budget, **{"tuning.episodes": _EPISODES})
  plan = validation.plan(lesson.labels, lesson.table, lesson.config)
  if plan is None:
    return float("nan")
  recipes = [Recipe(COMPARATIVE, Setting.of(lesson.config))]
  held_out = problem.training.features[plan.held_out.rows]
  areas = tuning.trial_auc(*fitting.trials(lesson, plan, GENERAL), recipes, plan, held_out)
  return float(areas.mean())
