"""Recognise object categories from few or no examples, by saying what they are like.

The names in `__all__` are the public interface. Every submodule but `core` and `configs` is
internal.
"""

import importlib
from typing import TYPE_CHECKING, Any

from comparative_sim.errors import InputError
from comparative_sim.version import __version__ as __version__

if TYPE_CHECKING:
  from comparative_sim import core
  from comparative_sim.api import add, evaluate, fit, load, save, score, sweep
  from comparative_sim.configuration import get_config
  from comparative_sim.embedding import embed
  from comparative_sim.estimator import ComparativeClassifier
  from comparative_sim.index.categories import Query
  from comparative_sim.index.filters import Filter
  from comparative_sim.index_api import Index
  from comparative_sim.model.model import Model

__all__ = [
  "ComparativeClassifier",
  "Filter",
  "Index",
  "InputError",
  "Model",
  "Query",
  "add",
  "core",
  "embed",
  "evaluate",
  "fit",
  "get_config",
  "load",
  "save",
  "score",
  "sweep",
]

# The module of each name that is not in `api`.
_HOMES = {
  "ComparativeClassifier": "estimator",
  "Filter": "index.filters",
  "Index": "index_api",
  "Model": "model.model",
  "Query": "index.categories",
  "core": "core",
  "embed": "embedding",
  "get_config": "configuration",
}


def __getattr__(name: str) -> Any:
  """Imports on first use: JAX takes seconds to load, and `--help` should not wait for it."""
  if name not in __all__:
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
  home = _HOMES.get(name, "api")
  module = importlib.import_module(f"{__name__}.{home}")
  return module if name == home else getattr(module, name)


def __dir__() -> list[str]:
  return [*__all__, "__version__"]
