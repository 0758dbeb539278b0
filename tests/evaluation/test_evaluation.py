import weakref

import numpy as np
import pytest
from scipy import optimize, stats
from sklearn import metrics

from comparative_sim.evaluation import evaluation, matching
from comparative_sim.evaluation.evaluation import FINAL, MAIN, GroundTruth, ScoreBlock, ScoreKey

RIVAL = ScoreKey(FINAL, "baseline1")
SHAPE = ScoreKey("shape", "comparative")
CATEGORIES = ("a", "b", "c", "d", "e", "absent")


def make(rows=400, seed=0):
  random = np.random.default_rng(seed)
  names = random.choice([*"abcde", "x", "y", "z"], rows, p=[0.02] + [0.07] * 4 + [0.1, 0.2, 0.4])
  truth = GroundTruth(
    CATEGORIES,
    np.array([0, 0, 0, 2, 5, 0]),
    (("x",), ("x", "y"), ("z",), ("y",), ("unseen",), ("x",)),
    names,
    random.integers(0, 40, rows).astype(str),
  )
  is_own = names[:, None] == np.array(CATEGORIES)
  scores = {
    scorer: (signal * is_own + random.normal(size=is_own.shape)).astype(np.float32)
    for scorer, signal in [(MAIN, 1.5), (RIVAL, 0.3), (SHAPE, 1)]
  }
  scores[SHAPE][:, 1] = np.nan
  return truth, scores


def run(truth, scores, width=4):
  blocks = (
    ScoreBlock(slice(at, at + width), {s: all[:, at : at + width] for s, all in scores.items()})
    for at in range(0, len(truth.categories), width)
  )
  return evaluation.evaluate(truth, blocks)


@pytest.mark.parametrize("width", [1, 4, 6])
def test_measures_equal_their_definitions(width):
  truth, scores = make()
  result = run(truth, scores, width)
  weights = np.array([1 / np.sum(truth.names == name) for name in truth.names])
  for index, category in enumerate(CATEGORIES[:4]):
    outcome, column = result.results[MAIN][index], scores[MAIN][:, index]
    own = truth.names == category
    near = own | np.isin(truth.names, truth.prototypes[index])
    order = np.argsort(-column)
    assert outcome.auc == pytest.approx(metrics.roc_auc_score(own, column, sample_weight=weights))
    assert outcome.prototype_auc == pytest.approx(
      metrics.roc_auc_score(own[near], column[near], sample_weight=weights[near])
    )
    assert outcome.ap == pytest.approx(metrics.average_precision_score(own, column))
    assert outcome.precision_at_10 == pytest.approx(own[order[:10]].mean())
    assert outcome.best_rank == own[order].argmax() + 1
    assert outcome.best_region == order[own[order].argmax()]
    assert outcome.top == tuple(order[:5])


def test_the_top_of_a_long_column():
  truth, scores = make(rows=20_000)
  assert run(truth, scores).results[MAIN][0].top == tuple(np.argsort(-scores[MAIN][:, 0])[:5])


def test_what_cannot_be_measured_is_nan_and_left_out_of_means():
  result = run(*make())
  assert result.test_counts[5] == 0
  assert np.isnan(result.values("auc")).tolist() == [False] * 5 + [True]
  assert np.isnan(result.values("prototype_auc")[4])
  assert len(result.results[MAIN][5].top) == 5
  assert [result.mean("auc", MAIN, group).count for group in evaluation.GROUPS] == [5, 3, 2]
  assert result.mean("auc", SHAPE).count == result.advantage("auc", SHAPE).count == 4
  assert result.mean("matching", SHAPE).count == 0


def test_the_advantage_is_a_paired_difference():
  result = run(*make())
  advantage = result.advantage("auc", RIVAL)
  paired = stats.ttest_rel(result.values("auc")[:5], result.values("auc", RIVAL)[:5])
  assert advantage.mean / advantage.standard_error == pytest.approx(paired.statistic)


def test_ties_do_not_flatter():
  truth, scores = make(rows=1500)
  result = run(truth, {MAIN: np.zeros_like(scores[MAIN])})
  np.testing.assert_allclose(result.values("auc")[:5], 0.5)
  np.testing.assert_array_equal(result.values("best_rank")[:5], 1501 - result.test_counts[:5])
  assert result.mean("hit_rate").mean == 0
  assert "b" not in truth.names[list(result.results[MAIN][1].top)]
  chance = np.nanmean(result.correspondence.chance(6))
  assert result.mean("matching").mean == pytest.approx(chance, abs=0.06)


def test_matching_equals_a_plain_loop_over_images():
  truth, scores = make()
  right = {category: [] for category in CATEGORIES[:5]}
  for image in set(truth.images):
    rows = np.flatnonzero((truth.images == image) & np.isin(truth.names, CATEGORIES))
    if len(rows) >= 3:
      names = truth.names[rows]
      table = scores[MAIN][np.ix_(rows, [CATEGORIES.index(name) for name in names])]
      for row, column in zip(*optimize.linear_sum_assignment(-table), strict=True):
        right[names[row]].append(names[row] == names[column])
  expected = [np.mean(flags) for flags in right.values()]
  np.testing.assert_allclose(run(truth, scores).values("matching")[:5], expected)


def test_matching_keeps_a_bounded_number_of_scores(monkeypatch):
  images = len(run(*make()).correspondence.sizes)
  monkeypatch.setattr(matching, "MAX_CELLS", 100)
  task = run(*make()).correspondence
  assert 0 < task.cell_count <= 100
  assert task.images_left_out == images - len(task.sizes)


@pytest.mark.filterwarnings("error")
def test_no_test_regions():
  result = run(*make(rows=0))
  assert result.mean("auc").count == result.mean("matching").count == 0
  assert np.isnan(result.median_rank())


def test_a_block_is_released_before_the_next_is_scored():
  truth, scores = make()
  alive = []

  def block(at):
    assert not any(reference() is not None for reference in alive)
    columns = scores[MAIN][:, at : at + 2].copy()
    alive.append(weakref.ref(columns))
    return ScoreBlock(slice(at, at + 2), {MAIN: columns})

  assert evaluation.evaluate(truth, map(block, [0, 2, 4])).mean("auc").count == 5
