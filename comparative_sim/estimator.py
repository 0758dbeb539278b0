"""`fit` and `score` as a scikit-learn estimator."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from comparative_sim import api, arguments, configuration, names
from comparative_sim.errors import InputError
from comparative_sim.evaluation import metrics

_SETTINGS = ("regularization", "A", "B", "C", "kernel", "gamma", "budget", "steps")


class ComparativeClassifier(ClassifierMixin, BaseEstimator):
  """Scores rows for the categories of `similar`, which need not occur in `y`.

  Args:
    similar: as in `fit`: what each category is like. None: each name in `y`, from its rows alone.
    dissimilar: as in `fit`.
    config: as in `fit`. A grid can name any of its keys, as `config__KEY`.
    regularization, A, B, C, kernel, gamma, budget, steps: each stands in for the config's key of
      its name, unless it is None. Any of the first four turns tuning off.

  Attributes:
    classes_: the categories [C], sorted, in the order of `decision_function`'s columns.
    model_: the trained `Model`, for `save` and `add`.
  """

  def __init__(
    self,
    similar: Any = None,
    *,
    dissimilar: Mapping[Any, Any] | None = None,
    config: configuration.Source = None,
    regularization: float | None = None,
    A: float | None = None,
    B: float | None = None,
    C: float | None = None,
    kernel: str | Callable | None = None,
    gamma: float | None = None,
    budget: int | None = None,
    steps: int | None = None,
  ):
    self.similar = similar
    self.dissimilar = dissimilar
    self.config = config
    self.regularization = regularization
    self.A = A
    self.B = B
    self.C = C
    self.kernel = kernel
    self.gamma = gamma
    self.budget = budget
    self.steps = steps

  def set_params(self, **params: Any) -> Self:
    """Sets parameters. `config__KEY` sets one key of the config."""
    keys = {
      name.removeprefix("config__").replace("__", "."): params.pop(name)
      for name in list(params)
      if name.startswith("config__")
    }
    super().set_params(**params)
    if keys:
      self.config = configuration.with_choices(self.config, keys)
    return self

  def fit(self, X: Any, y: Any, images: Any = None) -> Self:
    """Trains on features `X` [N, D] and their names `y` [N]."""
    with _in_both_wordings(lambda: validate_data(self, X, y, accept_sparse=True)):
      arguments.labels("y", y, len(arguments.features("X", X)))
    given = _distinct(y)
    if len(given) == 1:
      raise InputError(f"`y` has only one class, {given[0]!r}. Add rows of other things.")
    if given and len(given) == len(np.asarray(y, object)) and all(map(_is_fraction, given)):
      raise InputError("`y` is continuous: no two rows share a name. Pass each row's class.")
    chosen = {key: value for key in _SETTINGS if (value := getattr(self, key)) is not None}
    self.model_ = api.fit(
      X,
      y,
      dict.fromkeys(given, ()) if self.similar is None else self.similar,
      dissimilar=self.dissimilar,
      images=images,
      config=configuration.with_choices(self.config, chosen),
    )
    validate_data(self, X, skip_check_array=True)  # Records the width, and any column names.
    self.classes_ = _classes(self.model_.categories, given)
    return self

  def decision_function(self, X: Any) -> np.ndarray:
    """Returns the scores [N, C]."""
    check_is_fitted(self)
    with _in_both_wordings(lambda: validate_data(self, X, reset=False, accept_sparse=True)):
      scores = api.score(self.model_, X)
    validate_data(self, X, reset=False, skip_check_array=True)
    columns = {_key(name): column for column, name in enumerate(self.model_.categories)}
    return scores[:, [columns[_key(label)] for label in self.classes_]]

  def predict(self, X: Any) -> np.ndarray:
    """Returns the best of `classes_` [N]. No row is rejected as being none of them."""
    scores = self.decision_function(X)
    return self.classes_[scores.argmax(axis=1)]

  def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
    """Returns the mean AUC of the categories that occur in `y`. By default it is balanced."""
    scores = self.decision_function(X)
    truth = np.array([_key(name) for name in arguments.labels("y", y, len(scores))])
    positive = truth[:, None] == np.array([_key(label) for label in self.classes_])
    weights = metrics.name_weights(truth) if sample_weight is None else np.asarray(sample_weight)
    areas = metrics.balanced_auc(scores, positive, weights)
    if np.isnan(areas).all():
      raise InputError("AUC needs rows of some category in `y`, and rows of something else.")
    return float(np.nanmean(areas))

  def __sklearn_tags__(self) -> Tags:
    tags = super().__sklearn_tags__()
    tags.input_tags.sparse = True
    return tags


@contextlib.contextmanager
def _in_both_wordings(check: Callable[[], object]) -> Iterator[None]:
  """Adds scikit-learn's words to a refusal, since its tools look for them.

  Its `check` cannot come first: it refuses input that `fit` takes, such as a column of vectors.
  """
  try:
    yield
  except InputError as ours:
    try:
      check()
    except (ValueError, TypeError) as theirs:
      raise InputError(f"{ours}\n{theirs}") from None
    raise


def _distinct(y: Any) -> list[Any]:
  """Returns the labels of `y`, sorted, as the caller's own objects."""
  labels = np.asarray(y, object)
  column_or_1d(labels, warn=True)
  return sorted(dict.fromkeys(labels.ravel().tolist()), key=_order)


def _classes(categories: Sequence[str], given: Sequence[Any]) -> np.ndarray:
  """Returns the categories as the `given` labels, so that `predict(X) == y` works."""
  known = {_key(label): label for label in given}
  labels = [known.get(_key(name), _typed_as(given[0], name)) for name in categories]
  is_mixed = len({isinstance(label, str) for label in labels}) > 1
  return np.array(sorted(labels, key=_order), object if is_mixed else None)


def _typed_as(example: Any, name: str) -> Any:
  """Returns 9 for "9" among integers, and "loop" for "loop"."""
  with contextlib.suppress(TypeError, ValueError, OverflowError):
    if _key(label := type(example)(name)) == _key(name):
      return label
  return name


def _order(label: Any) -> tuple[bool, Any]:
  """Numbers come before text."""
  return isinstance(label, str), label


def _is_fraction(label: Any) -> bool:
  return isinstance(label, float) and not label.is_integer()


def _key(label: Any) -> str:
  return names.fold(arguments.name(label))
