"""Recognise object categories from few or no examples, by saying what they are like.

The names in `__all__` are the public interface. Every submodule but `configs` is internal.
"""

import importlib
from typing import TYPE_CHECKING, Any

from comparative_sim.errors import InputError
from comparative_sim.version import __version__ as __version__

if TYPE_CHECKING:
  from comparative_sim.api import add, fit, load, save, score
  from comparative_sim.configuration import get_config
  from comparative_sim.estimator import ComparativeClassifier
  from comparative_sim.model.model import Model

__all__ = [
  "ComparativeClassifier",
  "InputError",
  "Model",
  "add",
  "fit",
  "get_config",
  "load",
  "save",
  "score",
]

_HOMES = {
  "ComparativeClassifier": "estimator",
  "Model": "model.model",
  "get_config": "configuration",
}


def __getattr__(name: str) -> Any:
  """Imports on first use: JAX takes seconds to load, and `--help` should not wait for it."""
  if name not in __all__:
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
  return getattr(importlib.import_module(f"{__name__}.{_HOMES.get(name, 'api')}"), name)


def __dir__() -> list[str]:
  return [*__all__, "__version__"]
