"""`fit` and `score`, as a person with their own features calls them."""

import subprocess
import sys

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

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


def test_a_table_file_equals_a_mapping(tmp_path):
  (tmp_path / "similar.csv").write_text("category,similar\nserval,Leopard; cat\n")
  np.testing.assert_allclose(
    world.scores(world.fit(tmp_path / "similar.csv"), "serval"),
    world.scores(world.model(), "serval"),
    atol=1e-4,
  )


@pytest.mark.parametrize(
  "convert",
  [jnp.asarray, pd.DataFrame, sparse.csr_matrix, sparse.coo_array, np.ndarray.tolist, np.float64],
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


def test_the_public_names_exist_and_importing_the_package_does_not_load_jax():
  assert all(callable(getattr(cs, name)) for name in cs.__all__)
  assert not hasattr(cs, "train")
  check = "import sys, comparative_sim; assert 'jax' not in sys.modules"
  subprocess.run([sys.executable, "-c", check], check=True)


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
