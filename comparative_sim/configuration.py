"""From a config's name, file or mapping to a complete, checked and locked ConfigDict."""

import ast
import json
import math
import runpy
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from ml_collections import ConfigDict

from comparative_sim import names
from comparative_sim.configs import aspects, best, default, dinov2, paper, sift
from comparative_sim.errors import InputError
from comparative_sim.evaluation.study import FINAL

BUILT_IN = {
  "default": default,
  "paper": paper,
  "sift": sift,
  "aspects": aspects,
  "dinov2": dinov2,
  "best": best,
}
METHODS = ("comparative", "baseline1", "baseline2", "class_means")
KERNELS = ("auto", "intersection", "chi2", "rbf", "linear")
TUNED_KEYS = ("regularization", "A", "B", "C")
FORMAT_VERSION = 1

Source: TypeAlias = str | Path | Mapping[str, Any] | ConfigDict | None
Rule = tuple[str, Callable[[Any], bool]]  # What a value must be, in words and as a test.


def _number(low: float, high: float = math.inf, kind: type = Real) -> Rule:
  def is_valid(value: Any) -> bool:
    is_number = issubclass(type(value), kind) and not isinstance(value, bool)
    return is_number and low <= value <= high and value != math.inf

  span = f"from {low:,} to {high:,}" if high < math.inf else f"of at least {low:,}"
  return f"a {'whole ' if kind is Integral else ''}number {span}", is_valid


def _one_of(*choices: Any) -> Rule:
  return f"one of {', '.join(map(repr, choices))}", lambda value: value in choices


def _list_of(rule: Rule) -> Rule:
  return (
    f"a list in which each is {rule[0]}",
    lambda values: isinstance(values, tuple) and bool(values) and all(map(rule[1], values)),
  )


def _or(rule: Rule, other: Rule) -> Rule:
  return f"{rule[0]}, or {other[0]}", lambda value: rule[1](value) or other[1](value)


_NONE: Rule = "None", lambda value: value is None
_TEXT: Rule = "text", lambda value: isinstance(value, str)
_FUNCTION: Rule = "a function", callable
_SWITCH = _one_of(True, False)
_POSITIVE = _number(1e-12)
_RULES: dict[str, Rule] = {
  "seed": _number(0, 2**32 - 1, Integral),
  "methods": _list_of(_one_of(*METHODS)),
  "attributes": _SWITCH,
  "kernel": _or(_one_of(*KERNELS), _FUNCTION),
  "gamma": _POSITIVE,
  "weighting": _one_of("balanced", "printed"),
  "regularization": _POSITIVE,
  "A": _number(0),
  "B": _number(0),
  "C": _number(-1000),
  "example_weight": _number(0),
  "negative_weight": _number(0),
  "bias": _number(0, 100),
  "solver": _one_of("projected", "online"),
  "budget": _number(1, kind=Integral),
  "steps": _number(1, 1_000_000, Integral),
  "sample_size": _number(1, kind=Integral),
  "table_levels": _or(_one_of(0), _number(2, 4096, Integral)),
  "tune": _SWITCH,
  "tuning.alphas": _list_of(_POSITIVE),
  "tuning.regularizations": _list_of(_POSITIVE),
  "tuning.episodes": _number(1, kind=Integral),
  "tuning.effort": _number(0, 1),
  "learn_fusion": _SWITCH,
  "discount": _or(_number(0), _NONE),
  "test_fraction": _number(0, 0.99),
  "test_regions_per_name": _or(_number(1, kind=Integral), _NONE),
  "memory_mb": _number(1),
  "aspect.descriptor": _TEXT,
  "aspect.kernel": _or(_one_of("", *KERNELS), _FUNCTION),
  "aspect.rows": _TEXT,
  "aspect.role": _one_of("fused", "reported", "control"),
  "aspect.weight": _POSITIVE,
}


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
  return _locked(values)


def parse(text: str) -> Any:
  """Returns the value of an override as it is typed on a command line."""
  words = {"true": True, "false": False, "none": None}
  try:
    return ast.literal_eval(text)
  except (ValueError, SyntaxError):
    return words.get(text.lower(), text)


def to_json(config: ConfigDict) -> dict[str, Any]:
  """Returns the config as JSON values. A kernel function cannot be stored, and reads "auto"."""
  text = json.dumps(config.to_dict(), default=lambda function: "auto")
  return {"format_version": FORMAT_VERSION, **json.loads(text)}


def _read(source: Source) -> dict[str, Any]:
  if isinstance(source, str) and source in BUILT_IN:
    source = BUILT_IN[source].get_config()
  elif isinstance(source, str | Path):
    source = _read_file(Path(source))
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
  if rule not in _RULES or key.startswith("aspect."):
    known = [known.replace("aspect.", "aspects.general.") for known in _RULES]
    hint = "It is called 'regularization'." if key == "lambda" else names.hint(key, known)
    raise InputError(f"There is no config key {key!r}. {hint}")
  for name in path[:-1]:
    parent = parent[name]
  if isinstance(parent[path[-1]], tuple):
    value = [part.strip(" '\"()[]") for part in value.split(",")] if type(value) is str else value
    value = tuple(value) if isinstance(value, list | tuple) else (value,)
  expected, is_valid = _RULES[rule]
  if not is_valid(value):
    raise InputError(f"The config key {key!r} must be {expected}; got {value!r}.")
  parent[path[-1]] = value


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
