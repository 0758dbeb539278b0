"""scikit-learn's routes to baseline 2, each with its settings chosen on training images.

A peer takes regions, a table and its settings, and returns a function from features to scores.
Unless it says otherwise it gets the sample of regions that `fit` keeps, and every core.
"""

import concurrent.futures
import itertools
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
from scipy import sparse
from sklearn import exceptions, kernel_approximation, linear_model, pipeline, preprocessing, svm

import comparative_sim as cs
from benchmarks import measuring
from benchmarks.measuring import Row
from benchmarks.problem import Problem, Regions
from comparative_sim.annotations.similarity import GENERAL, CategoryLikes, Table
from comparative_sim.evaluation import metrics
from comparative_sim.model import devices, sample
from comparative_sim.model.problem import likeness as likeness_of

T = TypeVar("T")
ScoreFunction = Callable[[np.ndarray], np.ndarray]
Peer = Callable[..., ScoreFunction]

_OWN_WEIGHTS = (0.3, 1.0)  # Of a category's examples, where its similar regions weigh 1.
_SVC_CATEGORIES = 32

warnings.filterwarnings("ignore", category=exceptions.ConvergenceWarning)


def linear_svc(problem: Problem) -> Iterator[Row]:
  usual = {"C": 100, "own": 0.3, "sampled": False}
  yield _row("`AdditiveChi2Sampler` + `LinearSVC`, all regions", problem, _linear_svc, usual)
  best = _search(problem, _linear_svc, {"C": (0.1, 1, 10, 100), "own": _OWN_WEIGHTS}, episodes=128)
  yield _row("The same, searched, on the sample", problem, _linear_svc, best)


def ridge(problem: Problem) -> Iterator[Row]:
  grid = {"alpha": (0.1, 1, 10, 100, 1000), "own": _OWN_WEIGHTS}
  for name, size in (("Ridge on square roots", 0), ("Ridge on Nystroem features", 1024)):
    best = _search(problem, _ridge, grid | {"components": (size,)}, episodes=256)
    yield _row(name, problem, _ridge, best)


def svc(problem: Problem) -> Iterator[Row]:
  best = _search(problem, _svc, {"C": (0.1, 1, 10, 100), "own": _OWN_WEIGHTS}, episodes=48)
  yield _row("`SVC`, intersection kernel", problem, _svc, best, _SVC_CATEGORIES)


def _linear_svc(
  regions: Regions, table: Table, C: float, own: float, sampled: bool = True
) -> ScoreFunction:
  features, names, _ = _sample(regions) if sampled else regions
  chi2 = kernel_approximation.AdditiveChi2Sampler(sample_steps=2)
  mapped = chi2.fit_transform(sparse.csr_matrix(features, dtype=float))

  def train(weights: np.ndarray) -> svm.LinearSVC:
    return svm.LinearSVC(C=C, loss="hinge", random_state=0).fit(mapped, weights > 0, abs(weights))

  machines = _on_every_core(train, _signed_weights(names, table, own))
  slopes = np.vstack([machine.coef_ for machine in machines])
  return lambda rows: chi2.transform(sparse.csr_matrix(rows)) @ slopes.T


def _svc(regions: Regions, table: Table, C: float, own: float) -> ScoreFunction:
  features, names, _ = _sample(regions)

  def gram(rows: np.ndarray) -> np.ndarray:  # scikit-learn has no such kernel, so it borrows ours.
    return np.array(devices.gram(cs.core.Kernel("intersection"), rows, features), float)

  def train(weights: np.ndarray) -> np.ndarray:
    machine = svm.SVC(C=C, kernel="precomputed").fit(square, weights > 0, abs(weights))
    return np.bincount(machine.support_, machine.dual_coef_[0], len(names))

  square = gram(features)
  coefficients = np.array(_on_every_core(train, _signed_weights(names, table, own)))
  return lambda rows: gram(rows) @ coefficients.T


def _ridge(
  regions: Regions, table: Table, alpha: float, own: float, components: int
) -> ScoreFunction:
  """One factorisation serves all categories, so they must share their sample weights."""
  features, names, _ = _sample(regions)
  balance = metrics.name_weights(names)
  targets = np.maximum(_signed_weights(names, table, own), 0) / balance
  size = min(components, len(names))
  nystroem = kernel_approximation.Nystroem(gamma=0.5, n_components=size, random_state=0)
  model = pipeline.make_pipeline(
    preprocessing.FunctionTransformer(np.sqrt),
    nystroem if components else "passthrough",
    linear_model.Ridge(alpha, solver="cholesky"),
  )
  model.fit(features, targets.T.astype(np.float32), ridge__sample_weight=balance.astype(np.float32))
  return lambda rows: model.predict(rows).reshape(len(rows), -1)


def _signed_weights(names: np.ndarray, table: Table, own: float) -> np.ndarray:
  """Returns baseline 2's label times its sample weight [C, N]. Every name weighs the same."""
  distinct, codes, counts = np.unique(names, return_inverse=True, return_counts=True)

  def by_name(category: CategoryLikes) -> np.ndarray:
    likeness = likeness_of(category, GENERAL)
    is_similar = np.isin(distinct, likeness.similar if likeness else ())
    positive = own * (distinct == category.name) + is_similar / max(is_similar.sum(), 1)
    return np.where(positive > 0, positive, -positive.sum() / np.sum(positive == 0))

  return (np.array([by_name(category) for category in table]) / counts)[:, codes]


def _sample(regions: Regions) -> Regions:
  config = cs.get_config()
  labels = sample.RegionLabels(regions.names, regions.images, np.arange(len(regions.names)))
  return regions.take(sample.draw(labels, config.sample_size, config.seed, with_contents=False)[1])


def _on_every_core(function: Callable[[np.ndarray], T], rows: np.ndarray) -> list[T]:
  with concurrent.futures.ThreadPoolExecutor(measuring.CORES) as pool:
    return list(pool.map(function, rows))


def _search(
  problem: Problem, peer: Peer, grid: Mapping[str, Sequence[Any]], episodes: int
) -> dict[str, Any]:
  """Returns the setting that does best in the episodes on which the library tunes itself."""
  plan = problem.validation(episodes)
  shown = problem.training.take(plan.training.labels.rows)
  held_out = problem.training.features[plan.held_out.rows]
  turns = sample.turns(shown.names, 0)

  def total_auc(setting: dict[str, Any], shots: int) -> float:
    columns = np.flatnonzero(plan.shots == shots).tolist()
    table = tuple(plan.training.table[column] for column in columns)
    is_hidden = np.isin(shown.names, [category.name for category in table]) & (turns >= shots)
    scores = peer(shown.take(~is_hidden), table, **setting)(held_out)
    return float(plan.auc(scores[..., None], columns).sum())

  settings = (dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values()))
  return max(settings, key=lambda s: sum(total_auc(s, shots) for shots in np.unique(plan.shots)))


def _row(
  name: str, problem: Problem, peer: Peer, setting: dict[str, Any], at_most: int | None = None
) -> Row:
  """Times a peer on `at_most` evenly spaced categories, beside `fit` on all of them."""
  count = len(problem.table)
  columns = np.linspace(0, count - 1, min(at_most or count, count)).astype(int)
  table = tuple(problem.table[column] for column in columns)
  scorer, seconds = measuring.timed(lambda: peer(problem.training, table, **setting))
  if seconds < 2:  # As warm as `fit` is.
    scorer, seconds = measuring.warm(lambda: peer(problem.training, table, **setting))
  areas = problem.test.areas(scorer(problem.test.features), [category.name for category in table])
  model, compiled = problem.compiled
  lead = metrics.estimate(problem.areas(model)[columns] - areas)
  return {
    "Peer": name,
    "Settings": ", ".join(f"{key}={value}" for key, value in setting.items()),
    "Categories": len(table),
    "Seconds": seconds,
    "Test AUC": float(np.nanmean(areas)),
    "`fit`'s lead in AUC": f"{lead.mean:+.3f} ± {lead.standard_error:.3f}",
    "Times `fit`": seconds / compiled,
    "Times its first call": seconds / problem.first_call,
  }
