"""`fit` and `score` as a scikit-learn estimator."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from comparative_sim import api, arguments, configuration, names
from comparative_sim.errors import InputError
from comparative_sim.evaluation import auc


class ComparativeClassifier(ClassifierMixin, BaseEstimator):
  """Scores rows for the categories of `similar`, which need not occur in `y`.

  Args:
    similar: as in `fit`: what each category is like. None: each name in `y`, from its rows alone.
    dissimilar: as in `fit`.
    config: as in `fit`.

  Attributes:
    classes_: the categories [C], in the order of `decision_function`'s columns.
    model_: the trained `Model`, for `save` and `add`.
  """

  def __init__(
    self,
    similar: Any = None,
    *,
    dissimilar: Mapping[Any, Any] | None = None,
    config: configuration.Source = None,
  ):
    self.similar = similar
    self.dissimilar = dissimilar
    self.config = config

  def fit(self, X: Any, y: Any, images: Any = None) -> Self:
    """Trains on features `X` [N, D] and their names `y` [N]."""
    labels = dict.fromkeys(np.ravel(y).tolist(), ())
    self.model_ = api.fit(
      X,
      y,
      labels if self.similar is None else self.similar,
      dissimilar=self.dissimilar,
      images=images,
      config=self.config,
    )
    validate_data(self, X, skip_check_array=True)  # Records the width, and any column names.
    # The caller's own labels, so that `predict(X) == y` works whatever their type and spelling.
    keys = self.similar if isinstance(self.similar, Mapping) else ()
    given = {_key(label): label for label in (*keys, *labels)}
    self.classes_ = np.array([given.get(_key(name), name) for name in self.model_.categories])
    return self

  def decision_function(self, X: Any) -> np.ndarray:
    """Returns the scores [N, C]."""
    check_is_fitted(self)
    scores = api.score(self.model_, X)
    validate_data(self, X, reset=False, skip_check_array=True)
    return scores

  def predict(self, X: Any) -> np.ndarray:
    """Returns the best of `classes_` [N]. No row is rejected as being none of them."""
    scores = self.decision_function(X)
    return self.classes_[scores.argmax(axis=1)]

  def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
    """Returns the mean AUC of the categories that occur in `y`. By default it is balanced."""
    scores = self.decision_function(X)
    truth = np.array([_key(name) for name in arguments.labels("y", y, len(scores))])
    positive = truth[:, None] == np.array([_key(name) for name in self.model_.categories])
    weights = auc.name_weights(truth) if sample_weight is None else np.asarray(sample_weight)
    areas = auc.balanced_auc(scores, positive, weights)
    if np.isnan(areas).all():
      raise InputError("AUC needs rows of some category in `y`, and rows of something else.")
    return float(np.nanmean(areas))

  def __sklearn_tags__(self) -> Tags:
    tags = super().__sklearn_tags__()
    tags.input_tags.sparse = True
    return tags


def _key(label: Any) -> str:
  return names.fold(arguments.name(label))
