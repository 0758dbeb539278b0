"""From a config's name, file or mapping to a complete, checked and locked ConfigDict."""

import ast
import functools
import json
import math
import os
import re
import runpy
from collections.abc import Mapping
from numbers import Integral, Real
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from ml_collections import ConfigDict

from comparative_sim import names
from comparative_sim.configs import default, label, search
from comparative_sim.configs.built_in import BUILT_IN
from comparative_sim.errors import InputError
from comparative_sim.evaluation.evaluation import FINAL

METHODS = ("comparative", "baseline1", "baseline2", "class_means")
KERNELS = ("auto", "intersection", "chi2", "rbf", "linear")
TUNED_KEYS = ("regularization", "A", "B", "C")
FORMAT_VERSION = 1

Source: TypeAlias = str | Path | Mapping[str, Any] | ConfigDict | None

# What each key may hold. A key whose default is a tuple holds a list of such values.
_TINY = 1e-12
_OF_AN_INDEX = ("search", "label")
_SEARCH_SIZES = {
  **dict.fromkeys(("neighbours", "steps"), (0, 10_000)),
  **dict.fromkeys(("examples", "close_looks", "dimensions"), (1, 10_000)),
  "budget": (1, 2048),
}
_SEARCH_RANGES = {  # Any other is a weight, from 0 up.
  **dict.fromkeys(("found", "like_level", "general", "box_level", "C"), (-50, 50)),
  **dict.fromkeys(("own_weight", "margin", "regularization", "gamma"), (0.001, 1000)),
}
_SEARCH_KEYS = {
  f"search.{key}": key for key, value in search.get_config().items() if type(value) in (int, float)
}
# The settings of 0.2.0 that are gone, as are all under search.views and search.boxes.
_REMOVED = re.compile(
  r"search\.((views|boxes)(\..*)?|view_weight|clear|clear_weight|known_gain|prominence|box_doubt"
  r"|first_looks|spread|spread_after_failure|like_examples|doubt|known)|label\.(gamma|ridge|few"
  r"|bias|bias_spread|slope|slope_spread|name_slope|name_slope_spread|recall|precision|name_agrees"
  r"|bend)"
)
_LABEL_RANGES = {  # Any other is a positive weight.
  **dict.fromkeys(("yes", "no", "uniform", "temper"), (0, 1)),
  "novelty": (0, 100),
}
_WHOLE_NUMBERS = {
  "label.draws": (1, 10_000),
  **{path: _SEARCH_SIZES[key] for path, key in _SEARCH_KEYS.items() if key in _SEARCH_SIZES},
  "seed": (0, 2**32 - 1),
  "budget": (1, math.inf),
  "steps": (1, 1_000_000),
  "sample_size": (1, math.inf),
  "table_levels": (2, 4096),
  "tuning.episodes": (1, math.inf),
  "test_regions_per_name": (1, math.inf),
}
_NUMBERS = {
  **{path: _SEARCH_RANGES.get(key, (0, 1000)) for path, key in _SEARCH_KEYS.items()},
  **{f"label.{key}": _LABEL_RANGES.get(key, (0.001, 100)) for key in label.get_config()},
  **_WHOLE_NUMBERS,
  "gamma": (_TINY, math.inf),
  "regularization": (_TINY, math.inf),
  "A": (0, math.inf),
  "B": (0, math.inf),
  "C": (-1000, math.inf),
  "example_weight": (0, math.inf),
  "negative_weight": (0, math.inf),
  "bias": (0, 100),
  "tuning.alphas": (_TINY, math.inf),
  "tuning.regularizations": (_TINY, math.inf),
  "tuning.effort": (0, 1),
  "discount": (0, math.inf),
  "test_fraction": (0, 0.99),
  "memory_mb": (1, math.inf),
  "aspect.weight": (_TINY, math.inf),
}
_INSTEAD_OF_A_NUMBER = {"table_levels": 0, "discount": None, "test_regions_per_name": None}
_CHOICES: dict[str, tuple[Any, ...]] = {
  "methods": METHODS,
  "attributes": (True, False),
  "kernel": KERNELS,
  "weighting": ("balanced", "printed"),
  "solver": ("projected", "online"),
  "tune": (True, False),
  "learn_fusion": (True, False),
  "search.baseline2": (True, False),
  "search.kernel": ("rbf", "linear"),
  "search.loss": ("hinge", "squared_hinge", "logistic"),
  "aspect.kernel": ("", *KERNELS),
  "aspect.role": ("fused", "reported", "control"),
}
_KEYS = (*_NUMBERS, *_CHOICES, "aspect.descriptor", "aspect.rows")


def get_config(source: Source = None, **overrides: Any) -> ConfigDict:
  """Returns a complete config. Setting a key that it lacks is an error.

  Args:
    source: a built-in name, a Python file with a `get_config()`, a run's `config.json`, or a
      mapping of the keys that differ from the default.
    **overrides: keys to change, with dots between levels.
  """
  values = default.get_config().to_dict()
  for key, value in (*_read(source).items(), *overrides.items()):
    _assign(values, str(key).split("."), value)
  values["methods"] = tuple(dict.fromkeys(("comparative", *values["methods"])))
  _check_aspects(values["aspects"])
  if values["label"]["no"] > values["label"]["yes"]:
    raise InputError("The config key 'label.no' must not be greater than 'label.yes'.")
  return _locked(values)


def of_index(source: Source, *groups: str, **overrides: Any) -> ConfigDict:
  """As `get_config`, for work on an index. It refuses a key that would do nothing there.

  With `groups`, only the keys under those may be named. A whole config or a file may set both
  "search" and "label", so that one serves every command.
  """
  found, usual = get_config(source, **overrides), _usual()
  named = [*overrides, *(source if isinstance(source, dict) else ())]
  changed = [k for k, v in found.to_dict().items() if k not in _OF_AN_INDEX and v != usual[k]]
  stray = [key for key in named if str(key).partition(".")[0] not in (groups or _OF_AN_INDEX)]
  if key := next(iter(stray + changed), None):
    own = f"search.{key}"
    cure = f"Did you mean {own!r}?" if own in _KEYS else "Leave it out."
    allowed = " or ".join(f"'{group}.'" for group in groups or _OF_AN_INDEX)
    raise InputError(f"{key!r} has no effect here, where keys begin with {allowed}. {cure}")
  return found


def with_choices(source: Source, choices: Mapping[str, Any]) -> ConfigDict:
  """As `get_config`, but a value that is chosen by hand is not tuned away."""
  if key := next((k for k in choices if str(k).partition(".")[0] in _OF_AN_INDEX), None):
    raise InputError(f"{key!r} has no effect here, since it is for work on an index. Leave it out.")
  untuned = {"tune": False} if choices.keys() & set(TUNED_KEYS) else {}
  return get_config(source, **{**untuned, **choices})


def parse(text: str) -> Any:
  """Returns the value of an override as it is typed on a command line."""
  words = {"true": True, "false": False, "none": None}
  try:
    return ast.literal_eval(text)
  except (ValueError, SyntaxError):
    return words.get(text.lower(), text)


def to_json(config: ConfigDict) -> dict[str, Any]:
  """Returns a run's keys as JSON values. A kernel function cannot be stored, and reads "auto"."""
  values = {key: value for key, value in config.to_dict().items() if key not in _OF_AN_INDEX}
  text = json.dumps(values, default=lambda function: "auto")
  return {"format_version": FORMAT_VERSION, **json.loads(text)}


@functools.cache
def _usual() -> dict[str, Any]:
  return dict(get_config().to_dict())


def _read(source: Source) -> dict[str, Any]:
  if isinstance(source, str) and source in BUILT_IN:
    source = BUILT_IN[source].get_config()
  elif isinstance(source, str | Path):
    source = _read_file(Path(os.path.expanduser(source)))  # noqa: PTH111  It never raises.
  if not isinstance(source, ConfigDict | Mapping | None):
    raise InputError(f"A config is a name, a file or a mapping; got a {type(source).__name__}.")
  values = source.to_dict() if isinstance(source, ConfigDict) else dict(source or {})
  if values.pop("format_version", 1) != FORMAT_VERSION:
    raise InputError("This config was written by a newer version. Upgrade comparative-sim.")
  return values


def _read_file(path: Path) -> dict[str, Any]:
  if not path.is_file():
    raise InputError(
      f"The config {str(path)!r} is neither a file nor one of {', '.join(BUILT_IN)}."
    )
  try:
    if path.suffix == ".json":
      return dict(json.loads(path.read_bytes()))
    return dict(runpy.run_path(str(path))["get_config"]())
  except Exception as error:  # The file is the user's own code.
    raise InputError(
      f"The config {path} failed with {type(error).__name__}: {error}. It must be a run's "
      "config.json, or a Python file with a get_config() that returns a ConfigDict."
    ) from error


def _assign(root: dict[str, Any], path: list[str], value: Any) -> None:
  if isinstance(value, ConfigDict | Mapping):
    for key, inner in value.items():
      _assign(root, [*path, str(key)], inner)
    return
  if isinstance(value, np.ndarray | np.generic):
    value = value.tolist()
  key = rule = ".".join(path)
  parent = root
  if path[0] == "aspects" and len(path) > 2:
    parent = root["aspects"].setdefault(path[1], default.aspect("").to_dict())
    path, rule = path[2:], ".".join(["aspect", *path[2:]])
    if path[0] == "settings" and len(path) == 2:  # The descriptor checks these.
      parent["settings"][path[1]] = value
      return
  if rule not in _KEYS and _REMOVED.fullmatch(key):
    raise InputError(
      f"The config key {key!r} was removed when search got one small learner. Leave it out. "
      "CHANGELOG.md says what has taken its place."
    )
  if rule not in _KEYS or key.startswith("aspect."):
    known = [known.replace("aspect.", "aspects.general.") for known in _KEYS]
    hint = "It is called 'regularization'." if key == "lambda" else names.hint(key, known)
    raise InputError(f"There is no config key {key!r}. {hint}")
  for name in path[:-1]:
    parent = parent[name]
  if isinstance(parent[path[-1]], tuple):
    value = [part.strip(" '\"()[]") for part in value.split(",")] if type(value) is str else value
    value = tuple(value) if isinstance(value, list | tuple) else (value,)
    lack = next(filter(None, (_lack(rule, item) for item in value or [None])), "")
    lack = lack and f"a list in which each is {lack}"
  else:
    lack = _lack(rule, value)
  if lack:
    raise InputError(f"The config key {key!r} must be {lack}; got {value!r}.")
  parent[path[-1]] = value


def _lack(key: str, value: Any) -> str:
  """Returns what a value of `key` must be, or "" if `value` is that."""
  if key in _CHOICES:
    takes_code = key.endswith(("kernel", "loss"))
    if value in _CHOICES[key] or (takes_code and callable(value)):
      return ""
    return f"one of {', '.join(map(repr, _CHOICES[key]))}{', or a function' * takes_code}"
  if key not in _NUMBERS:
    return "" if isinstance(value, str) else "text"
  (low, high), is_whole = _NUMBERS[key], key in _WHOLE_NUMBERS
  is_number = isinstance(value, Integral if is_whole else Real) and not isinstance(value, bool)
  if is_number and low <= value <= high and value != math.inf:
    return ""
  span = f"from {low:,} to {high:,}" if high < math.inf else f"of at least {low:,}"
  number = f"a {'whole ' * is_whole}number {span}"
  if key not in _INSTEAD_OF_A_NUMBER:
    return number
  return "" if value == _INSTEAD_OF_A_NUMBER[key] else f"{number}, or {_INSTEAD_OF_A_NUMBER[key]}"


def _check_aspects(declared: Mapping[str, Any]) -> None:
  for name, aspect in declared.items():
    if not aspect["descriptor"]:
      raise InputError(
        f"The aspect {name!r} has no descriptor. To declare it, set aspects.{name}.descriptor. "
        f"{names.hint(name, set(declared) - {name})}"
      )
  if FINAL in declared:
    raise InputError(f"{FINAL!r} is the name of the fused score. Give that aspect another name.")
  general = declared["general"]
  if general["role"] == "control" or general["rows"] not in ("", "general"):
    raise InputError(
      "The aspect 'general' must learn from the table's general rows, and its role must be "
      "'fused' or 'reported'. For anything else, declare another aspect."
    )


def _locked(values: Mapping[str, Any]) -> ConfigDict:
  config = ConfigDict(type_safe=False)
  for key, value in values.items():
    config[key] = _locked(value) if isinstance(value, Mapping) else value
  return config.lock()
