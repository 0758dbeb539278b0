"""The Python interface, for people who bring their own features.

Axis letters: N regions, D features, C categories.
"""

import collections
import dataclasses
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from ml_collections import ConfigDict

from comparative_sim import arguments, configuration
from comparative_sim import names as spelling
from comparative_sim.annotations import similarity
from comparative_sim.annotations.similarity import GENERAL, Table
from comparative_sim.core.objective import MarginLoss
from comparative_sim.errors import InputError
from comparative_sim.evaluation import metrics
from comparative_sim.model import add as adding
from comparative_sim.model import fit as fitting
from comparative_sim.model import score as scoring
from comparative_sim.model import sweep as sweeping
from comparative_sim.model import tune
from comparative_sim.model.model import Aspect, Model, check_function, resolve_kernel
from comparative_sim.model.problem import AspectData, TrainingData
from comparative_sim.model.sample import RegionLabels
from comparative_sim.model.trainer import Solver

Label = str | int
Names = Label | Iterable[Label]  # One label, several, or a string such as "leopard; cat".
Columns = dict[str, np.ndarray]  # A table, as `pandas.DataFrame` takes it.


def fit(
  features: Any,
  names: Any,
  similar: Any,
  *,
  dissimilar: Mapping[Any, Any] | None = None,
  images: Any = None,
  config: configuration.Source = None,
  loss: MarginLoss | None = None,
  optimizer: optax.GradientTransformation | None = None,
) -> Model:
  """Learns each category of `similar`, from its own rows if it has any and from what it is like.

  Args:
    features: [N, D] training regions, as a NumPy, JAX, pandas, SciPy or PyTorch array.
    names: [N] what each region is, as text or numbers. The model holds them as text.
    similar: the names that each category is like, as in `{"serval": ["leopard", "cat"]}`; or a
      similarity table, as a path or a DataFrame.
    dissimilar: the names that some categories are unlike. By default, all that are not similar.
    images: [N] each region's image. Tuning then never validates on an image that it trained on.
    config: a built-in name, a file, or the keys that differ from the default, such as
      `{"kernel": "chi2"}`. The default trains the comparative method alone, untuned.
    loss: L of Eq. 2, a `jax.numpy` function of each margin. By default, the hinge.
    optimizer: any optax optimiser, which takes the config's `steps`. By default,
      `core.nystrom.sgd`.

  Raises:
    InputError: if an argument cannot be used.
  """
  settings = configuration.get_config(config)
  if loss is not None:
    margins = jax.ShapeDtypeStruct((3, 2), np.float32)
    check_function(loss, "loss", "margins and return the loss of each", margins.shape, margins)
  if optimizer is not None and not isinstance(optimizer, optax.GradientTransformation):
    raise InputError(f"`optimizer` must be one of optax's, as optax.adam(0.1); got {optimizer!r}.")
  problem = _problem(features, names, similar, dissimilar, images, settings)
  solver = Solver.of(settings, loss, optimizer)
  model = fitting.fit(problem, settings, tune.choose(problem, settings, solver), solver)
  return dataclasses.replace(model, feature_titles=arguments.titles(features))


def score(model: Model, features: Any, *, method: str = "comparative") -> Any:
  """Returns the scores [N, C] of `features` [N, D], in the order of `model.categories`.

  Higher is more like the category. Training regions score from about 0 to 1. `method` may be
  any other that the model's config trained, such as "baseline1". A model that fuses several
  aspects takes their features by name, as `embed` returns them.

  The result is a NumPy array. Under `jit`, `vmap` or `grad` it is traced, the values are not
  checked, and one row [D] gives scores [C].
  """
  _require_model(model)
  if method not in model.methods:
    raise InputError(
      f"This model has no method {method!r}, only {', '.join(model.methods)}. The config key "
      "`methods` says which are trained."
    )
  given, columns = _by_aspect(model, "features", features), np.arange(len(model.table))
  if not scoring.is_traced(model, [x for x in given.values() if not isinstance(x, list)]):
    return scoring.final(model, _checked(model, "features", given), columns, method)
  if not scoring.is_traced(given):
    given = _checked(model, "features", given)
  rows: dict[str, Any] = {name: jnp.atleast_2d(values) for name, values in given.items()}
  scores = scoring.final(model, rows, columns, method)
  return scores[0] if np.ndim(given[GENERAL]) == 1 else scores


def evaluate(model: Model, features: Any, names: Any, *, method: str = "comparative") -> Columns:
  """Measures each category on `features` [N, D], whose true `names` [N] are known.

  Returns:
    Columns [C]: `category`; its training `examples`; its `regions` here; its balanced `auc`, in
    which every name weighs the same; its `ap` and `precision_at_10`, in which every region does.
    A category with no region here has NaN.
  """
  scores = score(model, features, method=method)
  truth = _as_categories(arguments.labels("names", names, len(scores)), model.table)
  positive = truth[:, None] == np.array(model.categories)
  return {
    "category": np.array(model.categories),
    "examples": model.examples.copy(),
    "regions": positive.sum(0),
    "auc": metrics.balanced_auc(scores, positive, metrics.name_weights(truth)),
    "ap": metrics.average_precision(scores, positive),
    "precision_at_10": metrics.precision_at(scores, positive),
  }


def sweep(
  features: Any,
  names: Any,
  similar: Any,
  grid: Mapping[str, Sequence[Any]] | None = None,
  *,
  dissimilar: Mapping[Any, Any] | None = None,
  images: Any = None,
  config: configuration.Source = None,
  test: tuple[Any, Any] | None = None,
) -> list[dict[str, Any]]:
  """Tries every combination in `grid`, such as `{"A": [1, 4]}`, on held-out training rows.

  Lambda, A, B, C and the two term weights are vmapped; any other key forms an outer loop. The
  other arguments are those of `fit`, and `test` is a pair of further features and their names.

  Returns:
    For each combination: its values, its mean `validation_auc`, by which to choose, and with
    `test` its mean `test_auc`.
  """
  listed = {
    key: list(values) if np.iterable(values) and not isinstance(values, str) else [values]
    for key, values in (grid or sweeping.DEFAULT_GRID).items()
  }
  outer, inner = sweeping.cells(listed)
  for key, values in listed.items():
    for value in values:
      configuration.get_config(config, **{key: value})
  found = []
  for shared in outer:
    settings = configuration.get_config(config, **shared)
    problem = _problem(features, names, similar, dissimilar, images, settings)
    swept = sweeping.Sweep(problem, settings)
    if test is not None:
      titles = arguments.titles(features)
      rows = arguments.features("test", arguments.in_order("test", test[0], titles))
      truth = _as_categories(arguments.labels("test", test[1], len(rows)), problem.table)
    for chunk in swept.chunks(inner):
      columns = {"validation_auc": swept.validation_auc(chunk).tolist()}
      if test is not None:
        areas = swept.test_auc(swept.train(chunk), rows, truth)
        columns["test_auc"] = [metrics.estimate(column).mean for column in areas.T]
      found += [
        {key: (shared | values)[key] for key in listed} | {k: v[n] for k, v in columns.items()}
        for n, values in enumerate(chunk)
      ]
  return found


def add(
  model: Model,
  category: Label,
  like: Names = (),
  *,
  unlike: Names = (),
  examples: Any = None,
  counterexamples: Any = None,
  overwrite: bool = False,
) -> Model:
  """Returns a model with one more category. `model` and the others' scores do not change.

  Args:
    model: from `fit` or `load`.
    category: the new name.
    like: training names that it resembles.
    unlike: training names that it does not. By default, all others.
    examples: [n, D] regions of the category, in the form that `score` takes.
    counterexamples: [m, D] regions that were mistaken for it.
    overwrite: allows a name that the model has. Its earlier examples still count, and without
      `like` it keeps what it was like.
  """
  _require_model(model)
  name = arguments.name(category)
  if not overwrite and spelling.fold(name) in map(spelling.fold, model.categories):
    raise InputError(f"The model already has {name!r}. To replace it, pass overwrite=True.")
  if getattr(like, "ndim", 0) > 1:
    raise InputError("`like` takes names. To learn from rows of features, pass them as `examples`.")
  model = jax.device_get(model) if scoring.namespace(model) is jnp else model
  right = _judged(model, "examples", examples)
  wrong = _judged(model, "counterexamples", counterexamples)
  rows = {aspect: np.concatenate([right[aspect], wrong[aspect]]) for aspect in right}
  is_right = np.arange(len(rows[GENERAL])) < len(right[GENERAL])
  request = adding.Addition(name, arguments.listed(like), arguments.listed(unlike))
  return adding.add(model, request, adding.Examples(rows, is_right) if len(is_right) else None)


def save(model: Model, path: str | os.PathLike, *, overwrite: bool = False) -> None:
  """Writes the model into the folder `path`, whole or not at all."""
  from comparative_sim.storage import checkpoint, workdir

  _require_model(model)
  if not overwrite and (Path(path) / checkpoint.FOLDER).exists():
    raise InputError(f"{path} already holds a model. To replace it, pass overwrite=True.")
  with workdir.updating(Path(path), replaces=[checkpoint.FOLDER], overwrite=overwrite) as staging:
    checkpoint.write(staging / checkpoint.FOLDER, model)


def load(path: str | os.PathLike, *, kernel: Callable | None = None) -> Model:
  """Returns the model that `save` or the command line wrote into the folder `path`.

  A model that was trained with your own `kernel` function needs that function again.
  """
  from comparative_sim.storage import checkpoint

  if not Path(path).is_dir():
    raise InputError(f"There is no folder {path}. Pass the path that `save` or `run` was given.")
  return checkpoint.load(Path(path), kernel)


def _problem(
  features: Any, names: Any, similar: Any, dissimilar: Any, images: Any, config: ConfigDict
) -> TrainingData:
  rows = arguments.features("features", features)
  if not len(rows):
    raise InputError("`features` has no rows. Pass the training regions.")
  numbers = np.arange(len(rows))
  labels = RegionLabels(
    arguments.labels("names", names, len(rows)),
    numbers.astype(str) if images is None else arguments.labels("images", images, len(rows)),
    numbers,
  )
  table = _table(similar, dissimilar, collections.Counter(labels.names.tolist()))
  kernel = resolve_kernel(config.aspects.general.kernel or config.kernel, rows.min())
  return TrainingData(labels, {GENERAL: AspectData(rows, kernel)}, table)


def _table(similar: Any, dissimilar: Any, counts: Mapping[str, int]) -> Table:
  if not (isinstance(similar, str | os.PathLike) or hasattr(similar, "columns")):
    return similarity.from_mapping(
      arguments.likenesses(similar), counts, arguments.likenesses(dissimilar)
    )
  if dissimilar is not None:
    raise InputError("With a similarity table, put `dissimilar` names in its column of that name.")
  return similarity.read(similar, counts)


def _as_categories(labels: np.ndarray, table: Table) -> np.ndarray:
  """Returns `labels` [N], with each category's name spelled as in the table."""
  known = {spelling.fold(category.name): category.name for category in table}
  distinct, codes = np.unique(labels, return_inverse=True)
  return np.array([known.get(spelling.fold(name), name) for name in distinct.tolist()], str)[codes]


def _by_aspect(model: Model, argument: str, value: Any) -> dict[str, Any]:
  """Returns the features of each aspect that the final score needs."""
  needed = scoring.needed(model)
  given = value if isinstance(value, Mapping) and GENERAL in value else {GENERAL: value}
  if not given.keys() >= set(needed):
    raise InputError(
      f"This model fuses several aspects ({', '.join(needed)}), so `{argument}` must map each to "
      "its features. `embed(photographs, model)` returns that."
    )
  return {name: given[name] for name in needed}


def _checked(model: Model, argument: str, given: Mapping[str, Any]) -> dict[str, np.ndarray]:
  rows = {
    name: arguments.features(argument, arguments.in_order(argument, value, model.feature_titles))
    for name, value in given.items()
  }
  if len(lengths := {len(values) for values in rows.values()}) > 1:
    raise InputError(f"The aspects in `{argument}` differ in their rows: {sorted(lengths)}.")
  return rows


def _judged(model: Model, argument: str, value: Any) -> dict[str, np.ndarray]:
  """Returns checked rows [n, D] by aspect. There may be none."""
  trained = {n: a for n in scoring.needed(model) if isinstance(a := model.aspects[n], Aspect)}
  if value is None or (isinstance(value, list | tuple) and not value):
    return {name: aspect.rows[:0] for name, aspect in trained.items()}
  rows = _checked(model, argument, _by_aspect(model, argument, value))
  for name, aspect in trained.items():
    aspect.space.prepare(rows[name])  # Refuses another width.
  return {name: rows[name] for name in trained}


def _require_model(model: object) -> None:
  if not isinstance(model, Model):
    raise InputError(
      f"The first argument must be a model from `fit`, `load` or an estimator's `model_`; got a "
      f"{type(model).__name__}."
    )
