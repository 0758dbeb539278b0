"""Pretrained models, named as on the Hugging Face hub or by a folder that holds the same files."""

import contextlib
import functools
import json
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import safetensors

from comparative_sim.errors import InputError
from comparative_sim.progress import log

T = TypeVar("T")
Reader = Callable[[str], np.ndarray]  # A tensor's name -> its float32 values

TENSORS = "model.safetensors"


class Unavailable(InputError):
  """A model's files cannot be found, downloaded or read."""

  def __init__(self, cause: str):
    super().__init__(f"{cause} Or use --config=sift, which needs no download.")
    self.cause = cause


def locate(model: str) -> str:
  """Returns a name for the model that holds in any working directory."""
  folder = Path(model).expanduser()
  return str(folder.resolve()) if model and folder.is_dir() else model


def identity(model: str) -> object:
  """Returns a value for cache keys, which changes when a folder's weights are replaced."""
  place = locate(model)
  if not Path(place).is_absolute():
    return model
  status = fetch(place, TENSORS).stat()
  return place, status.st_size, status.st_mtime_ns


def fetch(model: str, filename: str) -> Path:
  """Returns one of the model's files. The hub is asked only for a file that is not on disk."""
  folder = Path(locate(model))
  if not folder.is_absolute():
    return _from_hub(model, filename)
  if not (folder / filename).is_file():
    raise Unavailable(
      f"There is no file {folder / filename}. A model is a name on the Hugging Face hub, or a "
      f"folder with the files of one."
    )
  return folder / filename


def config(model: str, model_type: str) -> dict[str, Any]:
  """Returns the model's `config.json`, which must be of the family `model_type`."""
  path = fetch(model, "config.json")
  try:
    settings = dict(json.loads(path.read_bytes()))
  except (OSError, TypeError, ValueError) as error:
    raise unreadable(path, error) from error
  if settings.get("model_type") != model_type:
    raise InputError(
      f"{model} is a model of the type {settings.get('model_type')!r}. Choose one of the type "
      f"{model_type!r}."
    )
  return settings


@contextlib.contextmanager
def tensors(model: str) -> Iterator[Reader]:
  """Opens the model's weights. Only the tensors that are asked for are read."""
  path = fetch(model, TENSORS)
  try:
    with safetensors.safe_open(path, "numpy") as file:
      yield lambda name: np.asarray(file.get_tensor(name), np.float32)
  except (OSError, safetensors.SafetensorError) as error:
    raise unreadable(path, error) from error


def unreadable(path: Path, error: Exception) -> Unavailable:
  """Returns the error to raise for a model's file that is damaged."""
  return Unavailable(f"Cannot read {path} ({error}). Delete it and download it again.")


def once(load: Callable[[str], T]) -> Callable[[str], T]:
  """Keeps what `load(model)` returns, so that threads which start together share one copy."""
  lock, loaded = threading.Lock(), {}

  @functools.wraps(load)
  def load_once(model: str) -> T:
    key = identity(model)
    with lock:
      if key not in loaded:
        loaded[key] = load(model)
      return loaded[key]

  return load_once


def _from_hub(model: str, filename: str) -> Path:
  import huggingface_hub as hub  # Slow to import, and many runs need no model.

  try:
    path = hub.try_to_load_from_cache(model, filename)
    if not isinstance(path, str):
      size = hub.get_hf_file_metadata(hub.hf_hub_url(model, filename)).size
      amount = f" ({size / 1e6:,.0f} MB)" if size and size > 1e6 else ""
      log.info(f"Downloading {filename} of {model}{amount} into {hub.constants.HF_HUB_CACHE}.")
      path = hub.hf_hub_download(model, filename)
  except Exception as error:  # The hub lets the errors of its HTTP clients through.
    cause = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
    raise Unavailable(
      f"Cannot download {filename} of {model} from the Hugging Face hub: {cause}. Check the name "
      f"and the network connection, or give a folder with the model's files."
    ) from error
  return Path(path)
