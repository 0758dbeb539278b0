"""The Python interface, for people who bring their own features.

Axis letters: N regions, D features, C categories.
"""

import collections
import dataclasses
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from comparative_sim import arguments, configuration
from comparative_sim import names as spelling
from comparative_sim.data.similarity import reading
from comparative_sim.data.similarity.table import GENERAL, Table
from comparative_sim.errors import InputError
from comparative_sim.model import adding, fitting, scoring, sources
from comparative_sim.model.model import Model
from comparative_sim.model.sample import Labels
from comparative_sim.storage import checkpoint, workdir

Label = str | int
Names = Label | Iterable[Label]  # One label, several, or a string such as "leopard; cat".


def fit(
  features: Any,
  names: Any,
  similar: Mapping[Any, Any] | str | os.PathLike,
  *,
  dissimilar: Mapping[Any, Any] | None = None,
  images: Any = None,
  config: configuration.Source = None,
) -> Model:
  """Learns each category of `similar`, from its own rows if it has any and from what it is like.

  Args:
    features: [N, D] training regions, as a NumPy, JAX, pandas or SciPy array.
    names: [N] what each region is, as text or numbers. The model holds them as text.
    similar: the names that each category is like, as in `{"serval": ["leopard", "cat"]}`, or
      the path of a similarity table.
    dissimilar: the names that some categories are unlike. By default, all that are not similar.
    images: [N] each region's image. Tuning then never validates on an image that it trained on.
    config: a built-in name, a file, or the keys that differ from the default, such as
      `{"kernel": "chi2"}`. The default trains the comparative method alone, untuned.

  Raises:
    InputError: if an argument cannot be used.
  """
  settings = configuration.get_config(config)
  rows = arguments.features("features", features)
  if not len(rows):
    raise InputError("`features` has no rows. Pass the training regions.")
  numbers = np.arange(len(rows))
  labels = Labels(
    arguments.labels("names", names, len(rows)),
    numbers.astype(str) if images is None else arguments.labels("images", images, len(rows)),
    numbers,
  )
  table = _table(similar, dissimilar, collections.Counter(labels.names.tolist()))
  described = sources.from_features(rows, numbers, None, settings)
  model = fitting.fit(fitting.Lesson(labels, described, table, settings))
  return dataclasses.replace(model, feature_titles=arguments.titles(features))


def score(model: Model, features: Any, *, method: str = "comparative") -> np.ndarray:
  """Returns the scores [N, C] of `features` [N, D], in the order of `model.categories`.

  Higher is more like the category. Training regions score from about 0 to 1. `method` may be
  any other that the model's config trained, such as "baseline1".
  """
  _require_single_aspect(model)
  if method not in model.methods:
    raise InputError(
      f"This model has no method {method!r}, only {', '.join(model.methods)}. The config key "
      "`methods` says which are trained."
    )
  rows = _rows(model, "features", features)
  return scoring.final(model, {GENERAL: rows}, np.arange(len(model.table)), method)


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
    examples: [n, D] regions of the category.
    counterexamples: [m, D] regions that were mistaken for it.
    overwrite: allows a name that the model has. Its earlier examples still count, and without
      `like` it keeps what it was like.
  """
  _require_single_aspect(model)
  name = arguments.name(category)
  if not overwrite and spelling.fold(name) in map(spelling.fold, model.categories):
    raise InputError(f"The model already has {name!r}. To replace it, pass overwrite=True.")
  if getattr(like, "ndim", 0) > 1:
    raise InputError("`like` takes names. To learn from rows of features, pass them as `examples`.")
  right = _judged(model, "examples", examples)
  rows = np.concatenate([right, _judged(model, "counterexamples", counterexamples)])
  judged = None
  if len(rows):
    judged = adding.Examples({GENERAL: rows}, np.arange(len(rows)) < len(right))
    # The other aspects are only reported, and there are no such features of these examples.
    model = dataclasses.replace(model, aspects={GENERAL: model.general})
  request = adding.Request(name, arguments.listed(like), arguments.listed(unlike))
  return adding.add(model, request, judged)


def save(model: Model, path: str | os.PathLike, *, overwrite: bool = False) -> None:
  """Writes the model into the folder `path`, whole or not at all."""
  _require_model(model)
  with workdir.updating(Path(path)) as staging:
    if not overwrite and (Path(path) / checkpoint.FOLDER).exists():
      raise InputError(f"{path} already holds a model. To replace it, pass overwrite=True.")
    checkpoint.write(staging / checkpoint.FOLDER, model)


def load(path: str | os.PathLike, *, kernel: Callable | None = None) -> Model:
  """Returns the model that `save` or the command line wrote into the folder `path`.

  A model that was trained with your own `kernel` function needs that function again.
  """
  if not Path(path).is_dir():
    raise InputError(f"There is no folder {path}. Pass the path that `save` or `run` was given.")
  return checkpoint.load(Path(path), kernel)


def _table(similar: Any, dissimilar: Any, counts: Mapping[str, int]) -> Table:
  if not isinstance(similar, str | os.PathLike):
    return reading.from_mapping(
      arguments.likenesses(similar), counts, arguments.likenesses(dissimilar)
    )
  if dissimilar is not None:
    raise InputError("With a similarity table, put `dissimilar` names in its column of that name.")
  return reading.read(Path(similar), counts)


def _rows(model: Model, argument: str, value: Any) -> np.ndarray:
  return arguments.features(argument, arguments.in_order(argument, value, model.feature_titles))


def _judged(model: Model, argument: str, value: Any) -> np.ndarray:
  """Returns checked rows [n, D], of which there may be none."""
  if value is None or (isinstance(value, list | tuple) and not value):
    return model.general.rows[:0]
  rows = _rows(model, argument, value)
  model.general.space.prepare(rows)  # Refuses another width.
  return rows


def _require_model(model: object) -> None:
  if not isinstance(model, Model):
    raise InputError(
      f"The first argument must be a model from `fit`, `load` or an estimator's `model_`; got a "
      f"{type(model).__name__}."
    )


def _require_single_aspect(model: Model) -> None:
  _require_model(model)
  if len(needed := scoring.needed(model)) > 1:
    raise InputError(
      f"This model fuses several aspects ({', '.join(needed)}), so it needs photographs and not "
      "one array of features. Use the command line's `rank` and `add`."
    )
