# SHIM
import importlib
from typing import Any


def one_line(dataset: Any) -> str:
  return importlib.import_module("comparative_sim.cli.inspect").one_line(dataset)
