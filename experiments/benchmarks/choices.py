"""The defaults beside their alternatives, judged on held-out training images alone."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np

import comparative_sim as cs
from benchmarks.measuring import Row
from benchmarks.problem import Problem
from comparative_sim.annotations.similarity import GENERAL
from comparative_sim.core import Terms, online
from comparative_sim.evaluation import metrics
from comparative_sim.model import problem as methods
from comparative_sim.model import tune
from comparative_sim.model.trainer import Solver

_SEEDS = 3  # Each holds out other images.
_BUDGETS = (128, 256, 512, 1024, 2048)
_STRENGTHS = (0.01, 0.05, 0.3)


def effort(problem: Problem) -> Iterator[Row]:
  """What the default gives up for its speed, and what `run` pays for."""
  for budget, steps, size in (
    (256, 16, 4096),
    (512, 32, 4096),
    (1024, 32, 4096),
    (1024, 32, 16_384),
    (1024, 64, 16_384),
  ):
    values = {"budget": budget, "steps": steps, "sample_size": size}
    areas, shots, _ = _episodes(problem, **values)
    yield values | {"No example": areas[shots == 0].mean(), "With some": areas[shots > 0].mean()}


def budget(problem: Problem) -> Iterator[Row]:
  """The default is the smallest budget that loses under 0.01 to the largest, on any features."""
  found = {size: _episodes(problem, budget=size) for size in _BUDGETS}
  for size, (areas, _, names) in found.items():
    losses = found[_BUDGETS[-1]][0] - areas
    loss = metrics.estimate(np.array([losses[names == n].mean() for n in set(names)]))
    yield {"Budget": size, "Held-out AUC lost": f"{loss.mean:.3f} ± {loss.standard_error:.3f}"}


def kernels(problem: Problem) -> Iterator[Row]:
  """Compares the two kernels that "auto" chooses between, with negative features set to 0."""
  training = problem.training._replace(features=np.maximum(problem.training.features, 0))
  (first, _, names), (second, _, _) = (
    _episodes(dataclasses.replace(problem, training=training, kernel=kernel))
    for kernel in ("intersection", "rbf")
  )
  lead = metrics.estimate(np.array([(first - second)[names == n].mean() for n in set(names)]))
  yield {
    "Intersection": first.mean(),
    "RBF": second.mean(),
    "Lead of intersection": f"{lead.mean:+.3f} ± {lead.standard_error:.3f}",
  }


def negatives(problem: Problem) -> Iterator[Row]:
  """With no example the balanced objective drops its negatives. Each side gets its best lambda."""
  weights = methods.weights

  def best(negative_weight: float) -> tuple[np.ndarray, np.ndarray]:
    def keeping(*arguments: Any) -> Terms:
      terms = weights(*arguments)
      return terms._replace(others=np.where(terms.own > 0, terms.others, negative_weight))

    with mock.patch.object(methods, "weights", keeping):
      areas, _, names = _episodes(problem, strengths=_STRENGTHS, only_unseen=True)
    return areas[:, areas.mean(0).argmax()], names

  dropped, names = best(0)
  yield {"Weight of the negatives": 0, "AUC with no example": dropped.mean()}
  for weight in (0.3, 1.0):
    kept, _ = best(weight)
    # A category may take part under several seeds, and counts once.
    lead = metrics.estimate(np.array([(dropped - kept)[names == n].mean() for n in set(names)]))
    yield {
      "Weight of the negatives": weight,
      "AUC with no example": kept.mean(),
      "Lead of dropping": f"{lead.mean:+.3f} ± {lead.standard_error:.3f}",
      "Categories": lead.count,
    }


def full_buffer(problem: Problem) -> Iterator[Row]:
  """Compares two rules for the online solver's full buffer."""

  def area(budget: int) -> float:
    return _episodes(problem, "paper", seeds=1, most=128, budget=budget)[0].mean()

  for name, rule in (
    ("Merge at random", online.write),
    ("Drop the smallest", _dropping(online.write)),
  ):
    with mock.patch.object(online, "write", rule):
      jax.clear_caches()
      areas = {f"Budget {budget:,}": area(budget) for budget in (256, 1024, 4096)}
    yield {"Rule": name, **areas}
  jax.clear_caches()
  yield {"Rule": "Keep every row", "No budget": area(len(problem.training.names) * 2)}


def _dropping(write: Callable[..., online.State]) -> Callable[..., online.State]:
  """As `write`, but the larger of the two rivals stays as it is, and the other is lost."""

  def drop(state: online.State, number: Any, x: Any, new: Any, _: Any, rows: int) -> online.State:
    merged = write(state, number, x, new, 0.5, rows)  # At even odds, the larger survives.
    before, after = state.buffer.coefficients, merged.buffer.coefficients
    kept = jnp.where(state.rows == number, after, jnp.where(merged.rows == number, new, before))
    return merged._replace(buffer=merged.buffer._replace(coefficients=kept))

  return drop


def _episodes(
  problem: Problem,
  base: str = "default",
  *,
  seeds: int = _SEEDS,
  most: int = 10_000,
  strengths: tuple[float, ...] = (),
  only_unseen: bool = False,
  **overrides: Any,
) -> tuple[np.ndarray, ...]:
  """Returns each episode's AUC [E, lambdas], its number of examples [E] and its category [E]."""
  areas, tasks = [], []
  for seed in range(seeds):
    config = cs.get_config(base, seed=seed, **overrides)
    plan = problem.validation(most, seed)
    trials = tune.Trials(plan, GENERAL, config.sample_size, config.gamma, Solver.of(config))
    trials.tasks = {n: t for n, t in trials.tasks.items() if not (only_unseen and t.examples)}
    start = methods.Setting.of(config)
    settings = [start._replace(regularization=value) for value in strengths] or [start]
    areas.append(trials.auc([(methods.COMPARATIVE, setting) for setting in settings]))
    tasks += trials.tasks.values()
  return np.vstack(areas), np.array([t.examples for t in tasks]), np.array([t.name for t in tasks])
