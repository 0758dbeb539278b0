"""The scikit-learn estimator."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.exceptions import NotFittedError
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.estimator_checks import check_estimator, estimator_checks_generator

import comparative_sim as cs
from tests.model import world
from tests.model.world import SIMILAR, SMALL, TEST, TRAIN

TINY = {"budget": 16, "steps": 16, "kernel": "rbf"}
TWO_COLUMNS = "Two categories are two detectors, and get a column of scores each."
CANNOT_APPLY = {
  "check_classifiers_classes": TWO_COLUMNS,
  "check_classifiers_train": TWO_COLUMNS,
  "check_dtype_object": "A cell that is no number raises InputError, and not TypeError.",
}


@pytest.fixture(scope="module")
def fitted():
  return cs.ComparativeClassifier(SIMILAR, config=cs.get_config(SMALL)).fit(*TRAIN)


def test_it_is_fit_and_score(fitted):
  scores = cs.score(world.fit(), TEST.features)
  assert fitted.classes_.tolist() == sorted(SIMILAR) != list(SIMILAR)
  in_order = scores[:, np.argsort(list(SIMILAR))]
  np.testing.assert_array_equal(fitted.decision_function(TEST.features), in_order)
  assert fitted.predict(TEST.features).tolist() == [list(SIMILAR)[i] for i in scores.argmax(1)]


def test_its_score_is_the_mean_balanced_auc_of_the_categories_present(fitted):
  scores = fitted.decision_function(TRAIN.features)
  weights = compute_sample_weight("balanced", TRAIN.names)
  areas = [
    roc_auc_score(TRAIN.names == name, column, sample_weight=weights)
    for name, column in zip(fitted.classes_, scores.T, strict=True)
    if name != "serval"
  ]
  assert fitted.score(*TRAIN) == pytest.approx(np.mean(areas), abs=1e-6)


def test_a_clone_is_unfitted_and_learns_the_same(fitted):
  twin = clone(fitted)
  with pytest.raises(NotFittedError):
    twin.predict(TEST.features)
  assert twin.fit(*TRAIN).score(*TEST) == fitted.score(*TEST)


def test_it_survives_pickling(fitted):
  assert pickle.loads(pickle.dumps(fitted)).score(*TEST) == fitted.score(*TEST)


def test_a_pipeline_feeds_it_sparse_rows(fitted):
  pipeline = make_pipeline(Normalizer("l1"), clone(fitted))
  pipeline.fit(sparse.csr_array(TRAIN.features * 40), TRAIN.names)
  found = pipeline.score(sparse.csr_array(TEST.features * 7), TEST.names)
  assert found == pytest.approx(fitted.score(*TEST), abs=0.01)


def test_a_grid_search_prefers_the_true_likeness():
  true, false = {"tiger": SIMILAR["tiger"]}, {"tiger": ["oak", "hen"]}
  estimator = cs.ComparativeClassifier(config=SMALL | {"example_weight": 0, "negative_weight": 0})
  search = GridSearchCV(estimator, {"similar": [false, true]}, cv=2, error_score="raise")
  assert search.fit(*TRAIN.without("goose")).best_params_ == {"similar": true}


def test_it_predicts_the_callers_own_labels():
  known, codes = np.unique(TRAIN.names, return_inverse=True)
  tiger, owl, cat, hen = known.searchsorted(["tiger", "owl", "cat", "hen"]).tolist()
  estimator = cs.ComparativeClassifier({str(tiger): cat, owl: hen}, config=SMALL)
  estimator.fit(TRAIN.features, codes)
  assert estimator.classes_.tolist() == sorted([tiger, owl])
  assert np.mean(estimator.predict(TEST.of("owl")) == owl) > 0.9


def test_columns_in_another_order_are_refused(fitted):
  frame = pd.DataFrame(TRAIN.features).add_prefix("bin")
  estimator = clone(fitted).fit(frame, pd.Series(TRAIN.names))
  with pytest.raises(ValueError, match="feature names"):
    estimator.predict(frame[frame.columns[::-1]])


def test_scoring_needs_a_category_and_a_label_a_row(fitted):
  with pytest.raises(cs.InputError, match="rows of some category"):
    fitted.score(*TEST.without(*SIMILAR))
  with pytest.raises(cs.InputError, match="`y` must have one entry"):
    fitted.score(TEST.features, TEST.names[1:])


def test_without_similar_it_learns_the_names_in_y():
  plain = cs.ComparativeClassifier(config=SMALL).fit(*TRAIN)
  assert set(plain.classes_) == set(TRAIN.names)
  assert plain.score(*TEST) > 0.9


@pytest.mark.filterwarnings("ignore")
def test_it_passes_scikit_learns_checks():
  estimator = cs.ComparativeClassifier(**TINY)
  results = check_estimator(estimator, expected_failed_checks=CANNOT_APPLY, on_skip=None)
  assert {each["check_name"] for each in results if each["status"] == "xfail"} == {*CANNOT_APPLY}


def test_only_the_two_columns_fail_the_checks_of_a_classifier():
  class OneColumn(cs.ComparativeClassifier):
    def decision_function(self, X):
      scores = super().decision_function(X)
      return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X):
      scores = super().decision_function(X)
      return self.classes_[scores.argmax(1)]

  for estimator, check in estimator_checks_generator(OneColumn(**TINY)):
    if CANNOT_APPLY.get(check.func.__name__) == TWO_COLUMNS:
      check(estimator)


def test_cross_validated_scores_are_in_the_order_of_the_classes():
  X, y = load_digits(n_class=4, return_X_y=True)
  order = np.random.default_rng(0).permutation(len(y))
  estimator = cs.ComparativeClassifier(**TINY)
  scores = cross_val_predict(estimator, X[order], y[order], cv=2, method="decision_function")
  assert np.mean(scores.argmax(1) == y[order]) > 0.85


@pytest.mark.parametrize(
  ("kind", "expected"),
  [(int, [2, 9, 10, "loop"]), (float, [2.0, 9.0, 10.0, "loop"]), (str, ["10", "2", "9", "loop"])],
)
def test_labels_keep_their_type_among_mixed_keys(kind, expected):
  X, y = load_digits(n_class=4, return_X_y=True)
  y = y.astype(kind)
  estimator = cs.ComparativeClassifier({"loop": [0], 10: [1], "9": [3], 2: []}, **TINY).fit(X, y)
  assert repr(estimator.classes_.tolist()) == repr(expected)
  assert np.mean(estimator.predict(X[y == kind(2)]) == kind(2)) > 0.8


@pytest.mark.parametrize("key", ["A", "config__A"])
def test_a_grid_can_name_one_setting(key):
  estimator = cs.ComparativeClassifier(SIMILAR, config=SMALL | {"tune": True})
  search = GridSearchCV(estimator, {key: [0, 4]}, cv=2, error_score="raise")
  search.fit(*TRAIN.without("goose"))
  assert len(set(search.cv_results_["mean_test_score"])) == 2
  config = search.best_estimator_.model_.config
  assert (config.A, config.tune) == (search.best_params_[key], False)
  assert config.budget == SMALL["budget"]
