"""How fast the default solver trains, tunes and scores."""

import itertools
from collections.abc import Iterator

import jax
import jax.numpy as jnp
import numpy as np

import comparative_sim as cs
from benchmarks import measuring
from benchmarks.measuring import Row
from benchmarks.problem import Problem
from comparative_sim.model import devices, projected
from comparative_sim.model.sweep import DEFAULT_GRID, Sweep

_MATMUL_SIZE = 4096


def fit(problem: Problem) -> Iterator[Row]:
  model, seconds = problem.compiled
  area = float(np.nanmean(problem.areas(model)))
  yield {"Call": f"`fit`, {len(problem.table)} categories", "Seconds": seconds, "Test AUC": area}
  yield {"Call": "`fit`, first call, compiling", "Seconds": problem.first_call}
  _, seconds = measuring.warm(cs.score, model, problem.test.features, repeats=3)
  yield {"Call": f"`score`, {len(problem.test.names):,} regions", "Seconds": seconds}


def matmul(problem: Problem) -> Iterator[Row]:
  """Compares the arithmetic in `fit`'s matrix products with one large product."""
  square = jnp.ones((_MATMUL_SIZE, _MATMUL_SIZE))
  product = jax.jit(lambda a: jnp.matmul(a, a, precision="highest"))
  _, seconds = measuring.warm(lambda: product(square).block_until_ready(), repeats=3)
  peak = 2 * _MATMUL_SIZE**3 / seconds / 1e9

  model, seconds = problem.compiled
  rows, centers = len(model.sample.names), model.config.budget
  private = projected.OWN_ROWS + projected.SIMILAR_ROWS + projected.DISSIMILAR_ROWS
  sgd = 2 * model.config.steps * (projected.SHARED_ROWS + private)
  # Coordinates; then for each category its steps, its coefficients and its calibration.
  work = 2 * centers * (rows * centers + len(model.table) * (sgd + centers + rows)) / 1e9
  yield {
    "One large product, GFLOP/s": peak,
    "Products in `fit`, GFLOP": work,
    "`fit`, GFLOP/s": work / seconds,
    "Share": work / seconds / peak,
  }


def sweep(problem: Problem) -> Iterator[Row]:
  """Times the default grid of `sweep` beside one `fit` for each of its settings."""
  grid = [
    dict(zip(DEFAULT_GRID, v, strict=True)) for v in itertools.product(*DEFAULT_GRID.values())
  ]
  _, apart = measuring.warm(lambda: [problem.fit(values) for values in grid], repeats=1)
  _, together = measuring.warm(lambda: Sweep(problem.given, cs.get_config()).train(grid), repeats=1)
  yield {
    "Settings": len(grid),
    "One `fit` each, seconds": apart,
    "One sweep, seconds": together,
    "Ratio": together / apart,
  }


def tuning(problem: Problem) -> Iterator[Row]:
  """Times the `sift` config's four methods, without and with the search for their settings."""
  for tune in (False, True):
    model, seconds = measuring.warm(problem.fit, cs.get_config("sift", tune=tune), repeats=1)
    areas = {
      method: problem.test.areas(
        cs.score(model, problem.test.features, method=method), model.categories
      )
      for method in model.methods
    }
    means = {f"AUC, {method}": float(np.nanmean(values)) for method, values in areas.items()}
    yield {"Tuned": "yes" if tune else "no", "Seconds": seconds} | means


def budget(problem: Problem) -> Iterator[Row]:
  for centers in (64, 256, 512, 1024, 2048):
    model, seconds = measuring.warm(problem.fit, {"budget": centers}, repeats=1)
    area = float(np.nanmean(problem.areas(model)))
    yield {"Budget": centers, "Seconds": seconds, "Test AUC": area}


def paper(problem: Problem) -> Iterator[Row]:
  """Times the online solver, then one of its machines, by the kernel sum and by tables."""
  config = cs.get_config("paper", tune=False, methods="comparative")
  model, seconds = measuring.timed(problem.fit, config)
  area = float(np.nanmean(problem.areas(model)))
  yield {"Call": f"`fit`, {config.steps:,} steps", "Seconds": seconds, "Test AUC": area}
  centers, coefficients = model.machine
  for count in (1, len(coefficients)):
    for levels in (0, config.table_levels):
      scorer = devices.scorer(model.kernel, cs.core.Machine(centers, coefficients[:count]), levels)
      scores, seconds = measuring.warm(scorer, problem.test.features, repeats=1)
      area = float(np.nanmean(problem.test.areas(scores, model.categories[:count])))
      way = "tables" if levels else "kernel sum"
      yield {"Call": f"Scoring {count} by the {way}", "Seconds": seconds, "Test AUC": area}
