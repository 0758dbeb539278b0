"""Checks the arrays and labels that callers hand to the Python API."""

from collections.abc import Mapping, Sequence, Set
from typing import Any

import numpy as np

from comparative_sim import names
from comparative_sim.errors import InputError

_BLOCK_VALUES = 2**17  # They are still in the cache when they are read again.
_LARGEST = 1e18  # Its square still fits in float32.


def features(argument: str, value: Any) -> np.ndarray:
  """Returns finite numbers [N, D] from an array or tensor of any usual kind, or nested lists."""
  _refuse_hidden(argument, value)
  try:
    array = np.asarray(_dense(value))
    if array.dtype.kind not in "fc":  # A column of vectors becomes a table by way of a list.
      array = np.array(array.tolist() if array.ndim == 1 else array, np.float32)
  except (TypeError, ValueError, RuntimeError) as error:
    texts = [title for title in titles(value) if value[title].dtype.kind not in "biuf"]
    cause = f"drop its column {texts[0]!r}." if texts else error
    raise InputError(f"`{argument}` must be a table of numbers, a row a region: {cause}") from error
  if array.ndim != 2 or not array.shape[1] or array.dtype.kind == "c":
    cure = "Flatten each region to a row." if array.ndim > 2 else "For one region, pass [row]."
    raise InputError(
      f"`{argument}` must be real numbers of shape [regions, features]; got {array.dtype} of "
      f"shape {array.shape}. {cure}"
    )
  height = -(-_BLOCK_VALUES // array.shape[1])
  for start in range(0, len(array), height):
    block = array[start : start + height]
    if not -_LARGEST < float(block.min()) <= float(block.max()) < _LARGEST:
      row, column = np.argwhere(~(np.abs(block, dtype=float) < _LARGEST))[0]
      raise InputError(
        f"`{argument}` has {block[row, column]} in row {start + row}, column {column}. NaN, "
        "infinite and huge values cannot be used: remove the row, or replace the value."
      )
  return array


def titles(value: Any) -> tuple[str, ...]:
  """Returns a data frame's column names, if they are distinct texts."""
  found = tuple(getattr(value, "columns", ()))
  is_named = all(isinstance(title, str) for title in found) and len(set(found)) == len(found)
  return found if is_named else ()


def in_order(argument: str, value: Any, trained: Sequence[str]) -> Any:
  """Returns a data frame with its columns as they were in training. Other input is left alone."""
  given = set(titles(value))
  if not given or not trained:
    return value
  if missing := [title for title in trained if title not in given]:
    raise InputError(f"`{argument}` lacks the column {missing[0]!r}, which the model learned from.")
  return value[list(trained)]


def labels(argument: str, value: Any, length: int) -> np.ndarray:
  """Returns one string [length] a region. Spellings of one name become the first of them."""
  _refuse_hidden(argument, value)
  value = _dense(value)
  is_text = isinstance(value, np.ndarray) and value.dtype.kind == "U"
  array = np.asarray(value, None if is_text else object)
  if array.shape not in ((length,), (length, 1)):
    raise InputError(
      f"`{argument}` must have one entry for each of the {length:,} rows of features; got the "
      f"shape {array.shape}."
    )
  texts = array.ravel().tolist() if is_text else [name(item) for item in array.ravel()]
  spelling: dict[str, str] = {}
  unified = {}
  for text in dict.fromkeys(texts):
    if not text.strip():
      raise InputError(f"`{argument}` is empty in row {texts.index(text)}. Name it, or remove it.")
    unified[text] = spelling.setdefault(names.fold(text), names.tidy(text))
  if is_text and all(text == spelled for text, spelled in unified.items()):
    return array.ravel()
  numbers = {text: number for number, text in enumerate(unified)}
  return np.array(list(unified.values()), str)[[numbers[text] for text in texts]]


def name(label: Any) -> str:
  """Returns a label as text, so that 8, 8.0 and "8" are one name. A missing label gives ""."""
  if isinstance(label, str):
    return label
  if getattr(label, "ndim", None) == 0:
    label = label.item()
  if isinstance(label, bytes):
    return label.decode(errors="replace")
  if isinstance(label, float) and label.is_integer():
    return str(int(label))
  return "" if str(label) in ("None", "nan", "<NA>") else str(label)


def listed(value: Any) -> str | list[str]:
  """Returns a collection of labels as a list of names, and a single label as a string."""
  if isinstance(value, Set):  # Its order changes from one process to the next.
    return sorted(map(name, value))
  is_collection = np.iterable(value) and not isinstance(value, str | bytes)
  return list(map(name, value)) if is_collection else name(value)


def likenesses(mapping: Any) -> Any:
  """Returns `similar` or `dissimilar` with every label as text. The table's reader checks it."""
  if not isinstance(mapping, Mapping):
    return mapping
  return {
    name(key): likenesses(value) if isinstance(value, Mapping) else listed(value)
    for key, value in mapping.items()
  }


def _dense(value: Any) -> Any:
  """Returns a SciPy sparse array or a PyTorch tensor as what NumPy can read."""
  if hasattr(value, "toarray"):
    return value.astype(np.float32).toarray()
  if hasattr(value, "detach"):  # It may need a gradient, be on a GPU, or be of a type NumPy lacks.
    tensor = value.detach().cpu().to_dense()
    return (tensor.float() if tensor.is_floating_point() else tensor).numpy()
  if isinstance(value, list | tuple) and any(hasattr(row, "detach") for row in value):
    return [_dense(row) for row in value]
  return value


def _refuse_hidden(argument: str, value: Any) -> None:
  """NumPy would hand over the values under a mask as if they were data."""
  if isinstance(value, np.ma.MaskedArray | list | tuple):
    rows = value if not isinstance(value, np.ndarray) or np.ma.is_masked(value) else ()
    for number, row in enumerate(rows):
      if np.ma.is_masked(row):
        raise InputError(
          f"`{argument}` has a masked value in row {number}. Remove the row, or choose a value "
          "for it with .filled()."
        )
