"""Checks the arrays that callers hand to the Python API."""

from typing import Any

import numpy as np
from scipy import sparse

from comparative_sim import names
from comparative_sim.errors import InputError

_BLOCK_ROWS = 8192
_LARGEST = 1e18  # Its square still fits in float32.


def features(argument: str, value: Any) -> np.ndarray:
  """Returns finite numbers [N, D] from a NumPy, JAX, pandas or SciPy array, or nested lists."""
  try:
    array = np.asarray(value.astype(np.float32).toarray() if sparse.issparse(value) else value)
    if array.dtype.kind not in "fc":
      array = array.astype(np.float32)
  except (TypeError, ValueError) as error:
    raise InputError(f"`{argument}` must be a table of numbers, a row a region: {error}") from error
  if array.ndim != 2 or not array.shape[1] or array.dtype.kind == "c":
    raise InputError(
      f"`{argument}` must be real numbers of shape [regions, features]; got {array.dtype} of "
      f"shape {array.shape}. For a single region, pass [row]."
    )
  for start in range(0, len(array), _BLOCK_ROWS):
    block = array[start : start + _BLOCK_ROWS]
    if not -_LARGEST < float(block.min()) <= float(block.max()) < _LARGEST:
      row, column = np.argwhere(~(np.abs(block, dtype=float) < _LARGEST))[0]
      raise InputError(
        f"`{argument}` has {block[row, column]} in row {start + row}, column {column}. NaN, "
        "infinite and huge values cannot be used: remove the row, or replace the value."
      )
  return array


def labels(argument: str, value: Any, length: int) -> np.ndarray:
  """Returns one string [length] a region. Spellings of one name become the first of them."""
  array = np.asarray(value, object)
  if array.shape != (length,):
    raise InputError(
      f"`{argument}` must have the length of `features`, {length}; got the shape {array.shape}."
    )
  texts = [item.decode() if isinstance(item, bytes) else item for item in array.tolist()]
  spelling: dict[str, str] = {}
  unified = {}
  for item in dict.fromkeys(texts):
    if item is None or str(item) in ("nan", "<NA>") or not str(item).strip():
      raise InputError(f"`{argument}` is empty in row {texts.index(item)}. Name it, or remove it.")
    unified[item] = spelling.setdefault(names.fold(str(item)), names.tidy(str(item)))
  return np.array([unified[item] for item in texts], str)
