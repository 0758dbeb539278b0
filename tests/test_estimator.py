"""The scikit-learn estimator."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer
from sklearn.utils.class_weight import compute_sample_weight

import comparative_sim as cs
from tests.model import world
from tests.model.world import SIMILAR, SMALL, TEST, TRAIN


@pytest.fixture(scope="module")
def fitted():
  return cs.ComparativeClassifier(SIMILAR, config=cs.get_config(SMALL)).fit(*TRAIN)


def test_it_is_fit_and_score(fitted):
  scores = cs.score(world.fit(), TEST.features)
  np.testing.assert_array_equal(fitted.decision_function(TEST.features), scores)
  assert fitted.predict(TEST.features).tolist() == [list(SIMILAR)[i] for i in scores.argmax(1)]


def test_its_score_is_the_mean_balanced_auc_of_the_categories_present(fitted):
  scores = fitted.decision_function(TRAIN.features)
  weights = compute_sample_weight("balanced", TRAIN.names)
  areas = [
    roc_auc_score(TRAIN.names == name, column, sample_weight=weights)
    for name, column in zip(SIMILAR, scores.T, strict=True)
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
  assert estimator.classes_.tolist() == [tiger, owl]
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
