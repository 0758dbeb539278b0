"""Simulates a person who marks the best hits right or wrong, with the test labels as the marks.

  python experiments/correction_loop.py --data=$NYU/features/dinov2.npz --similar=$NYU/similar.csv

The categories are those with enough test regions, and all of their training examples are hidden.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from absl import app, flags, logging
from benchmarks.problem import Problem, Regions

import comparative_sim as cs
from comparative_sim.evaluation.estimates import estimate

_DATA = flags.DEFINE_string("data", None, "A .npz feature file with a split.", required=True)
_SIMILAR = flags.DEFINE_string("similar", None, "Its similarity table.", required=True)
_CONFIG = flags.DEFINE_string("config", "dinov2", "A config that trains baseline 1 too.")
_MIN_TEST_REGIONS = 8
_ROUNDS, _MARKS = 3, 20


def main(_: Sequence[str]) -> None:
  logging.set_verbosity(logging.ERROR)
  problem = Problem.read(Path(_DATA.value), Path(_SIMILAR.value))
  test = problem.test
  sought = [c.name for c in problem.table if np.sum(test.names == c.name) >= _MIN_TEST_REGIONS]
  features, names, images = problem.training.take(~np.isin(problem.training.names, sought))
  model = cs.fit(features, names, problem.similar, images=images, config=_CONFIG.value)
  plans = {
    "The loop": ("comparative", _ROUNDS, _MARKS),
    "The loop with baseline 1": ("baseline1", _ROUNDS, _MARKS),
    "No retraining": ("comparative", 1, _ROUNDS * _MARKS),
  }
  found = {
    k: np.array([_found(model, test, n, *plan) for n in sought]) for k, plan in plans.items()
  }
  rows = {}
  for title, counts in found.items():
    lead = estimate(found["The loop"] - counts)
    rows[title] = {
      "Found": counts.sum(),
      "Categories with a find": np.count_nonzero(counts),
      "The loop's lead, a category": f"{lead.mean:.2f} ± {lead.standard_error:.2f}",
    }
  total = np.isin(test.names, sought).sum()
  print(f"{len(sought)} categories, with {total} true regions among {len(test.names):,}")
  print(pd.DataFrame(rows).T.to_string())


def _found(model: cs.Model, pool: Regions, name: str, method: str, rounds: int, marks: int) -> int:
  """Returns how many true regions were shown."""
  column, is_true = model.categories.index(name), pool.names == name
  is_marked = np.zeros(len(is_true), bool)
  for _ in range(rounds):
    if is_marked.any():
      right, wrong = (pool.features[is_marked & side] for side in (is_true, ~is_true))
      model = cs.add(model, name, examples=right, counterexamples=wrong, overwrite=True)
    scores = cs.score(model, pool.features, method=method)[:, column]
    is_marked[np.argsort(np.where(is_marked, np.inf, -scores))[:marks]] = True
  return int(np.sum(is_marked & is_true))


if __name__ == "__main__":
  app.run(main)
