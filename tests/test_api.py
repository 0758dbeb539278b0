"""`fit` and `score`, as a person with their own features calls them."""

import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import average_precision_score, roc_auc_score

import comparative_sim as cs
from tests.model import world
from tests.model.world import SIMILAR, SMALL, TEST, TRAIN, Regions


def test_a_category_is_learned_from_likeness_alone():
  model = world.model()
  assert model.categories == tuple(SIMILAR)
  assert model.examples.tolist() == [world.EXAMPLES.get(name, 0) for name in SIMILAR]
  assert world.auc(model, "serval", against=["horse", "hen", "oak", "goose"]) > 0.95


def test_examples_tell_a_category_from_its_prototypes():
  assert world.auc(world.model(), "tiger", against=SIMILAR["tiger"]) > 0.8
  unseen = world.fit(regions=TRAIN.without("tiger"))
  assert world.auc(unseen, "tiger", against=SIMILAR["tiger"]) < 0.6


def test_training_regions_score_from_0_to_1():
  scores = cs.score(world.model(), TRAIN.features)
  np.testing.assert_allclose(scores.min(0), 0, atol=1e-4)
  np.testing.assert_allclose(scores.max(0), 1, atol=1e-4)


@pytest.mark.parametrize("category", ["serval", "lynx"])
def test_a_category_alone_equals_it_in_a_batch(category):
  alone = world.fit({category: SIMILAR[category]})
  np.testing.assert_allclose(
    world.scores(alone, category), world.scores(world.model(), category), atol=1e-4
  )


def test_the_seed_decides_the_model():
  first, again, other = (cs.score(world.fit(seed=seed), TEST.features) for seed in (1, 1, 2))
  np.testing.assert_array_equal(first, again)
  assert np.abs(first - other).max() > 1e-3


def test_a_score_does_not_depend_on_the_other_rows():
  together = cs.score(world.model(), TEST.features)
  np.testing.assert_allclose(cs.score(world.model(), TEST.features[5:6]), together[5:6], atol=1e-5)
  assert cs.score(world.model(), TEST.features[:0]).shape == (0, len(SIMILAR))


def test_the_unit_of_the_features_does_not_matter():
  in_counts = world.fit(regions=Regions(TRAIN.features * 1024, TRAIN.names))
  np.testing.assert_allclose(
    cs.score(in_counts, TEST.features * 1024), cs.score(world.model(), TEST.features), atol=1e-2
  )


def test_listed_dissimilar_names_are_the_ones_pushed_down():
  def level(unlike, name):
    model = world.fit({"serval": "leopard"}, dissimilar={"serval": unlike})
    return world.scores(model, "serval", TEST.of(name)).mean()

  assert level("oak", "oak") < level("oak", "hen") - 0.1
  assert level("hen", "hen") < level("hen", "oak") - 0.1


@pytest.mark.parametrize("read", [str, pd.read_csv])
def test_a_table_file_or_frame_equals_a_mapping(read, tmp_path):
  (tmp_path / "similar.csv").write_text("category,similar\nserval,Leopard; cat\n")
  np.testing.assert_allclose(
    world.scores(world.fit(read(tmp_path / "similar.csv")), "serval"),
    world.scores(world.model(), "serval"),
    atol=1e-4,
  )


class Tensor:
  """As much of PyTorch's as matters: while it needs a gradient, it refuses to be an array."""

  def __init__(self, values, needs_gradient=True):
    self.values, self.needs_gradient = values, needs_gradient
    self.cpu = self.to_dense = self.float = lambda: self

  def detach(self):
    return Tensor(self.values, False)

  def is_floating_point(self):
    return True

  def numpy(self, *_, **__):
    if self.needs_gradient:
      raise RuntimeError("Can't call numpy() on Tensor that requires grad.")
    return self.values

  __array__ = numpy


@pytest.mark.parametrize(
  "convert",
  [
    jnp.asarray,
    pd.DataFrame,
    sparse.csr_matrix,
    sparse.coo_array,
    np.ndarray.tolist,
    np.float64,
    np.ma.array,
    Tensor,
    lambda rows: list(map(Tensor, rows)),
  ],
)
def test_every_kind_of_array_gives_the_same_scores(convert):
  model = world.fit(regions=Regions(convert(TRAIN.features), pd.Series(TRAIN.names)))
  np.testing.assert_array_equal(
    cs.score(model, convert(TEST.features)), cs.score(world.fit(), TEST.features)
  )


@pytest.mark.parametrize("convert", [np.array, np.float64, jnp.asarray, pd.Categorical, list])
def test_numbers_serve_as_names(convert):
  known, codes = np.unique(TRAIN.names, return_inverse=True)
  cat, zebra, tiger = known.searchsorted(["cat", "zebra", "tiger"])
  regions = Regions(TRAIN.features, convert(codes))
  model = world.fit({int(tiger): convert([cat, zebra]), 99.0: cat}, regions)
  assert model.categories == (str(tiger), "99")
  assert model.examples.tolist() == [12, 0]


def test_spellings_of_one_name_are_merged_and_nan_is_a_bread():
  names = [{"cat": "nan", "leopard": " TIGER "}.get(name, name) for name in TRAIN.names]
  assert world.fit({"tiger": "nan"}, Regions(TRAIN.features, names)).examples.tolist() == [28]


def test_duplicate_and_all_zero_rows_simply_work():
  features = np.concatenate([TRAIN.features[:100]] * 2 + [np.zeros((30, world.WIDTH))])
  names = np.concatenate([TRAIN.names[:100]] * 2 + [["void"] * 30])
  model = world.fit({"serval": SIMILAR["serval"], "gap": "void"}, Regions(features, names))
  assert np.isfinite(cs.score(model, features)).all()
  assert world.auc(model, "serval", against=["horse", "hen", "oak"]) > 0.9


def test_features_that_are_all_zero_give_finite_scores():
  model = world.fit(regions=Regions(0 * TRAIN.features, TRAIN.names))
  assert np.isfinite(cs.score(model, TEST.features)).all()


def test_a_budget_above_the_number_of_regions_simply_works():
  model = world.fit({"a": "cat"}, Regions(np.eye(2, world.WIDTH), ["cat", "oak"]), budget=10**6)
  np.testing.assert_allclose(cs.score(model, np.eye(2, world.WIDTH)), [[1], [0]], atol=1e-4)


def test_embeddings_with_negative_values_get_the_rbf_kernel():
  rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(world.WIDTH,) * 2))[0]
  model = world.fit(regions=Regions(TRAIN.features @ rotation, TRAIN.names))
  assert model.general.space.kernel.name == "rbf"
  assert world.auc(model, "tiger", features=TEST.features @ rotation) > 0.9


def test_a_kernel_function_equals_the_built_in_kernel():
  model = world.fit(kernel=lambda x, z: jnp.minimum(x, z).sum())
  np.testing.assert_allclose(
    cs.score(model, TEST.features), cs.score(world.model(), TEST.features), atol=0.02
  )


def test_table_scoring_is_close_to_the_kernel_sum():
  tabulated = cs.score(world.fit(table_levels=128), TEST.features)
  assert 0 < np.abs(tabulated - cs.score(world.fit(), TEST.features)).max() < 0.01


def _with(value):
  features = TRAIN.features.copy()
  features[7, 3] = value
  return features


@pytest.mark.parametrize(
  ("changes", "message"),
  [
    ({"features": _with(np.nan)}, "`features` has nan in row 7, column 3"),
    ({"features": _with(-np.inf)}, "`features` has -inf in row 7, column 3"),
    ({"features": _with(-1), "config": {"kernel": "intersection"}}, "negative values.*kernel=rbf"),
    ({"features": np.ma.masked_equal(_with(9), 9)}, "masked value in row 7"),
    ({"features": list(np.ma.masked_equal(_with(9), 9))}, "masked value in row 7"),
    ({"names": np.ma.array(TRAIN.names, mask=np.arange(195) == 3)}, "`names` has a masked.*row 3"),
    ({"loss": jnp.sum}, r"loss returned the shape \(\)"),
    ({"optimizer": optax.adam}, "must be one of optax's"),
    ({"optimizer": optax.sgd(1), "config": {"solver": "online"}}, "takes no optimiser"),
    ({"features": TRAIN.features[0]}, r"shape \(24,\)"),
    ({"features": TRAIN.features.reshape(-1, 4, 6)}, "Flatten each region"),
    ({"features": TRAIN.features[:0]}, "`features` has no rows"),
    ({"features": TRAIN.features * 1j}, "real numbers"),
    ({"features": [[1, 2], [3]]}, "table of numbers"),
    ({"features": TRAIN.names, "names": TRAIN.features}, "`features` must be a table of numbers"),
    ({"names": TRAIN.names[1:]}, r"`names` must have one entry for each of the 195 rows.*194"),
    ({"names": ["cat", None, *TRAIN.names[2:]]}, "`names` is empty in row 1"),
    ({"names": ["cat", np.nan, *TRAIN.names[2:]]}, "`names` is empty in row 1"),
    ({"images": [1, 2]}, "`images` must have one entry"),
    ({"similar": {"cat": ["Cat"]}}, "'cat' is said to be like itself"),
    ({"similar": {"serval": ["lepard"]}}, "'lepard' is not a name.*nearest.*'leopard'"),
    ({"similar": {"serval": []}}, "no training regions and no similar names"),
    ({"similar": {"serval": list(set(TRAIN.names))}}, "nothing to tell it apart from"),
    ({"similar": {}}, "lists no category"),
    ({"similar": ["serval"]}, "must map categories to names"),
    ({"similar": "missing.csv"}, "missing.csv"),
    ({"similar": "similar.csv", "dissimilar": {}}, "put `dissimilar` names in its column"),
    ({"dissimilar": {"servl": "oak"}}, "not a key of `similar`.*'serval'"),
    ({"config": {"bugdet": 8}}, "no config key 'bugdet'.*'budget'"),
    ({"config": {"kernel": lambda x, z: x * z}}, r"returned the shape \(24,\)"),
    ({"config": {"kernel": lambda x: x}}, "kernel function failed with TypeError"),
  ],
)
def test_fit_names_what_is_wrong(changes, message):
  good = {"features": TRAIN.features, "names": TRAIN.names, "similar": SIMILAR, "config": SMALL}
  with pytest.raises(cs.InputError, match=message):
    cs.fit(**good | changes)


@pytest.mark.parametrize(
  ("changes", "message"),
  [
    ({"features": TEST.features[:, 1:]}, "trained on 24 features.*have 23"),
    ({"features": TEST.features[0]}, r"pass \[row\]"),
    ({"features": _with(np.nan)}, "row 7, column 3"),
    ({"features": _with(-1)}, "negative values"),
    ({"method": "svm"}, "no method 'svm', only comparative, baseline1"),
    ({"model": "runs/cats"}, "must be a model.*got a str"),
  ],
)
def test_score_names_what_is_wrong(changes, message):
  with pytest.raises(cs.InputError, match=message):
    cs.score(**{"model": world.model(), "features": TEST.features} | changes)


def test_the_public_names_exist():
  assert all(callable(getattr(cs, name)) for name in cs.__all__ if name != "core")
  assert not hasattr(cs, "train")


HOST = """
import logging, os, sys, warnings
import comparative_sim as cs
assert "jax" not in sys.modules

import jax, numpy, optax, scipy.linalg, threadpoolctl
def settings():
  pools = [pool["num_threads"] for pool in threadpoolctl.threadpool_info()]
  handlers = [*logging.root.handlers]
  return dict(jax.config.values), [*warnings.filters], dict(os.environ), handlers, pools
def ours():
  return [name for name in sys.modules if name.startswith("comparative_sim.")]

before = settings()
cs.core
assert all(name.split(".")[1] in ("core", "errors", "version") for name in ours()), ours()
cs.score(cs.fit(numpy.eye(3, 24), ["a", "b", "c"], {"d": "a"}, config=%r), numpy.eye(3, 24))
assert settings() == before
heavy = {"cv2", "PIL", "orbax", "sklearn", "matplotlib", "comparative_sim.features"}
assert not heavy & {*sys.modules}
assert len(ours()) < 45, ours()
"""


def test_fitting_plain_arrays_leaves_the_host_process_alone():
  subprocess.run([sys.executable, "-c", HOST % SMALL], check=True)


def test_a_model_scores_under_jit_vmap_and_grad():
  model, rows = world.fit(kernel="rbf", discount=0.2, methods=world.ALL_METHODS), TEST.features[:8]
  expected = cs.score(model, rows)
  assert type(expected) is type(cs.score(jax.device_put(model), jnp.asarray(rows))) is np.ndarray

  @jax.jit
  def traced(model, rows):
    return (
      cs.score(model, rows),
      jax.vmap(cs.score, (None, 0))(model, rows),
      cs.score(model, rows, method="baseline1"),
      jax.grad(lambda model, row: cs.score(model, row)[0], (0, 1))(model, rows[0]),
    )

  whole, by_row, guesses, (model_slope, row_slope) = traced(model, rows)
  np.testing.assert_allclose([whole, by_row], [expected] * 2, atol=1e-4)
  np.testing.assert_allclose(guesses, cs.score(model, rows, method="baseline1"), atol=1e-4)
  steps = 1e-3 * np.eye(world.WIDTH)
  rises = (cs.score(model, rows[0] + steps) - cs.score(model, rows[0] - steps))[:, 0]
  np.testing.assert_allclose(row_slope, rises / 2e-3, atol=0.02)
  assert np.flatnonzero(np.any(model_slope.machine.coefficients, axis=1)).tolist() == [0]
  nudged = jax.tree.map(lambda value, slope: value + 1e-4 * slope, model, model_slope)
  assert cs.score(nudged, rows)[0, 0] > expected[0, 0]


def test_the_history_ends_at_equation_2_of_the_machine():
  model = world.fit({"serval": "cat"}, bias=0)
  assert model.history.pairs.shape == (1, SMALL["steps"])
  alpha = 4 / (1 + np.exp(-0.2 * 5))
  assert sum(model.history)[0, 0] == pytest.approx(alpha, rel=0.05)  # F starts at 0.
  centers, (a,) = model.machine
  gram = np.minimum(centers[:, None], centers).sum(-1)
  assert model.history.regularization[0, -1] == pytest.approx(0.1 / 2 * a @ gram @ a, rel=0.01)
  assert sum(model.history)[0, -1] < alpha / 2


def test_a_loss_and_an_optimiser_are_used_by_fit_and_by_add():
  own = {
    "loss": lambda margin: jax.nn.softplus(-margin),
    "optimizer": optax.sgd(optax.constant_schedule(0.3)),
  }
  model = cs.add(cs.fit(*TRAIN, {"serval": "cat"}, config=SMALL, **own), "okapi", "horse; zebra")
  alpha = 4 / (1 + np.exp(0.2 * (model.examples - 5)))
  np.testing.assert_allclose(model.history.pairs[:, 0], alpha * np.log(2), rtol=0.05)
  # The default optimiser's steps shrink to nothing, and its first is far larger.
  assert (np.diff(model.history.regularization[:, :8]) > 0).all()
  assert world.auc(model, "okapi", against=["cat", "hen", "oak"]) > 0.9


def test_evaluate_equals_scikit_learn():
  test = TEST.without("owl")
  test = Regions(test.features[30:], test.names[30:])
  found = pd.DataFrame(cs.evaluate(world.model(), test.features, np.char.upper(test.names)))
  weights = 1 / (test.names[:, None] == test.names).sum(1)
  for row in found[found.category != "owl"].itertuples():
    truth, scores = (
      test.names == row.category,
      world.scores(world.model(), row.category, test.features),
    )
    assert (row.regions, row.examples) == (truth.sum(), world.EXAMPLES.get(row.category, 0))
    assert row.auc == pytest.approx(roc_auc_score(truth, scores, sample_weight=weights))
    assert row.ap == pytest.approx(average_precision_score(truth, scores))
    assert row.precision_at_10 == pytest.approx(truth[np.argsort(-scores)[:10]].mean())
  assert found[found.category == "owl"].auc.isna().all()


def test_a_cell_of_a_sweep_equals_its_own_fit():
  cells = cs.sweep(*TRAIN, SIMILAR, {"A": [0.1, 4], "seed": [0, 1]}, config=SMALL, test=TEST)
  assert [(cell["A"], cell["seed"]) for cell in cells] == [(0.1, 0), (4, 0), (0.1, 1), (4, 1)]
  for cell in cells[1:3]:
    alone = cs.evaluate(world.fit(A=cell["A"], seed=cell["seed"]), *TEST)["auc"].mean()
    assert cell["test_auc"] == pytest.approx(alone, abs=1e-4)
    assert 0.7 < cell["validation_auc"] < 1
  with pytest.raises(cs.InputError, match="no config key 'lambda'"):
    cs.sweep(*TRAIN, SIMILAR, {"lambda": [1]})


def test_a_frames_columns_are_found_by_name_even_after_saving(tmp_path):
  train, test = (pd.DataFrame(regions.features).add_prefix("f") for regions in (TRAIN, TEST))
  cs.save(cs.fit(train, pd.DataFrame({"name": TRAIN.names}), SIMILAR, config=SMALL), tmp_path)
  model, expected = cs.load(tmp_path), cs.score(world.model(), TEST.features)
  for given in (test[test.columns[::-1]].assign(note="text"), pd.Series(list(TEST.features))):
    np.testing.assert_allclose(cs.score(model, given), expected, atol=1e-4)
  with pytest.raises(cs.InputError, match="lacks the column 'f1'"):
    cs.score(model, test.rename(columns={"f1": "other"}))
  with pytest.raises(cs.InputError, match="drop its column 'note'"):
    cs.fit(train.assign(note="text"), TRAIN.names, SIMILAR)
