"""Pretrained models: a name on the Hugging Face hub, NAME@COMMIT, or a folder of the same files."""

import contextlib
import functools
import hashlib
import json
import re
import threading
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import safetensors

from comparative_sim.errors import InputError
from comparative_sim.features import cache
from comparative_sim.progress import log

T = TypeVar("T")
Reader = Callable[[str], np.ndarray]  # A tensor's name -> its float32 values

TENSORS = "model.safetensors"
_CONFIG = "config.json"
_SHARDS = "model.safetensors.index.json"
_PREPROCESSOR = "preprocessor_config.json"
_PROCESSOR = "processor_config.json"  # Where transformers 5 saves the same.
_SMALL_FILES = (_CONFIG, _PREPROCESSOR, "vocab.json", "merges.txt", "spiece.model")
_TOKENIZERS = ("vocab.json", "spiece.model", "tokenizer.model", "tokenizer.json")


class Pin(NamedTuple):
  commit: str
  digest: str  # `_digest` of a folder with that commit's files.
  is_usual: bool = True  # Its preprocessing is that of its family's first models.


# Saved models and indexes know these commits by the bare name, so a pin can never change.
PINS = {
  "facebook/dinov2-small": Pin(
    "ed25f3a31f01632728cabb09d1542f84ab7b0056", "3ca15cebda08811421c53cb6c1ccd19f5ac10a37"
  ),
  "google/owlvit-base-patch32": Pin(
    "cbc355fb364588351c5d51c7f74465e8e7ec6f72", "7cdc827938c3a8e98e0bc9bb6478e07e18f04790"
  ),
  "google/siglip-base-patch16-224": Pin(
    "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed", "0fad0508d9eee77b669760b3477d4f4e1cff6b0d"
  ),
  "google/siglip2-base-patch16-224": Pin(
    "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2", "e830de2bab1a2246f54439d3ab27aef67ca603e0", False
  ),
}


class Unusable(InputError):
  """The fault lies with a network, and not with the picture or text that it was given."""


class Unavailable(Unusable):
  """A model's files cannot be found, downloaded or read."""

  def __init__(self, cause: str):
    super().__init__(f"{cause} `run --config=sift` and `index --preset=windows` need no model.")
    self.cause = cause


class Preprocessing(NamedTuple):
  """How a network's images are resized, and normalised as (pixel - mean) / deviation."""

  mean: tuple[float, ...]  # Red, green and blue, where a pixel goes from 0 to 1.
  deviation: tuple[float, ...]
  resample: int = 3  # Pillow's number for the filter: bicubic.


def locate(model: str) -> str:
  """Returns a name that means the same weights in any working directory, and at any time."""
  folder = Path(model).expanduser()
  if folder.is_absolute() or (model and folder.is_dir()):
    return str(folder.resolve())
  if model.startswith("./"):  # As an exported model names a folder of another computer.
    raise Unavailable(f"There is no folder {model}. Name it with --encoder or --detector.")
  name, commit = _commit(model)
  return name if name in PINS and PINS[name].commit == commit else f"{name}@{commit}"


def revision(model: str) -> str:
  """Returns what tells these weights from others: the hub's commit, or a hash of a folder's files.

  A folder with the files of a built-in model has that model's commit.
  """
  folder = Path(locate(model))
  if not folder.is_absolute():
    return _commit(model)[1]
  digest = _digest(folder)
  return next((pin.commit for pin in PINS.values() if pin.digest == digest), digest)


def fetch(model: str, *filenames: str) -> Path:
  """Returns the first of these files that the model has. The hub is asked if none is on disk."""
  path = _first(model, *filenames)
  if path is None:
    raise _missing(model, filenames[0])
  return path


def fetch_tensors(model: str) -> list[Path]:
  """Returns the file of weights, or its shards."""
  path = _first(model, TENSORS, _SHARDS)
  if path is None:
    advice = "Weights in other formats, such as pytorch_model.bin, are not read."
    raise _missing(model, TENSORS, advice)
  if path.name == TENSORS:
    return [path]
  return [fetch(model, name) for name in _shards(path)]


def announce(models: Iterable[str]) -> None:
  """Says how much there is to download, before any of it starts."""
  missing = [
    model for model in models if not (_on_disk(model, TENSORS) or _on_disk(model, _SHARDS))
  ]
  hosted = [model for model in missing if not Path(locate(model)).is_absolute()]
  if len(hosted) > 1:
    total = sum(_size(model, TENSORS) or _size_of_shards(model) for model in hosted)
    log.info(
      f"This needs {len(hosted)} networks that are not on this computer yet: "
      f"{total / 1e9:.1f} GB in all. They are downloaded once."
    )


def config(model: str, *model_types: str) -> dict[str, Any]:
  """Returns the model's `config.json`, which must be of one of those families."""
  settings = _json(fetch(model, _CONFIG))
  if settings.get("model_type") not in model_types:
    raise Unusable(
      f"{model} is a model of the type {settings.get('model_type')!r}, which is not supported "
      f"here. Choose one of the type {' or '.join(map(repr, model_types))}."
    )
  return settings


def preprocessing(model: str, usual: Preprocessing, reads_processor: bool = True) -> Preprocessing:
  """Returns what the model's image processor says, and `usual` for what it leaves out."""
  if model in PINS and PINS[model].is_usual:
    return usual
  newer = _on_disk(model, _PROCESSOR) if reads_processor else None
  path = (_on_disk if newer else _optional)(model, _PREPROCESSOR)
  saved = _json(path) if path else {}
  if reads_processor and (newer := newer if path else _optional(model, _PROCESSOR)):
    nested = _json(newer).get("image_processor")
    path, saved = (newer, nested) if isinstance(nested, dict) else (path, saved)
  if not saved:
    return usual
  settings = {name: value for name, value in saved.items() if value is not None}
  if not settings.get("do_normalize", True):
    settings |= {"image_mean": 0, "image_std": 1}
  try:
    white = 255 * settings.get("rescale_factor", 1 / 255) if settings.get("do_rescale", 1) else 255
    mean, deviation = (
      tuple((np.broadcast_to(settings.get(name, default), 3) / white).round(8).tolist())
      for name, default in (("image_mean", usual.mean), ("image_std", usual.deviation))
    )
    resample = settings.get("resample", usual.resample)
    if not (np.isfinite(mean + deviation).all() and min(deviation) > 0 and resample in range(6)):
      raise ValueError("a value is out of range")
  except (TypeError, ValueError) as error:
    raise Unavailable(
      f"Cannot use {path} ({error}). Its image_mean and image_std are one number or three, "
      "image_std is above 0, and resample is from 0 to 5."
    ) from error
  return Preprocessing(mean, deviation, int(resample))


@contextlib.contextmanager
def tensors(model: str, prefix: str = "") -> Iterator[Reader]:
  """Opens the model's weights. Only the tensors that are asked for are read.

  Their names may start with `prefix`, as they do where the network is a part of a classifier.
  """
  with _opened(model, prefix) as find:

    def read(name: str) -> np.ndarray:
      file, stored = find(name)
      return np.asarray(file.get_tensor(stored), np.float32)

    yield read


def mapped(model: str, name: str) -> Callable[[np.ndarray], np.ndarray]:
  """Returns a function from numbers [...] to those rows [..., D] of a matrix that stays on disk."""
  with _opened(model) as find:
    file, stored = find(name)
    matrix = file.get_slice(stored)

  def rows(numbers: np.ndarray) -> np.ndarray:
    distinct, places = np.unique(numbers, return_inverse=True)
    found = np.concatenate([matrix[number : number + 1] for number in distinct.tolist()])
    return found.astype(np.float32)[places]

  return rows


def unreadable(path: Path, error: Exception, *others: Path) -> Unavailable:
  """Returns the error to raise for a model's file that is damaged, unless one of `others` is."""
  # In the hub's cache a file is a link. If only that is deleted, the damaged content comes back.
  contents = " and ".join(str(each.resolve()) for each in (path, *others))
  named = " or ".join(each.name for each in (path, *others))
  return Unavailable(f"Cannot read {named} ({error}). Delete {contents} and download it again.")


def once(load: Callable[[str], T]) -> Callable[[str], T]:
  """Keeps what `load(model)` returns, so that threads which start together share one copy."""
  lock, loaded = threading.Lock(), {}

  @functools.wraps(load)
  def load_once(model: str) -> T:
    with lock:
      key = revision(model)
      if key not in loaded:
        loaded[key] = load(model)
      return loaded[key]

  return load_once


@contextlib.contextmanager
def _opened(model: str, prefix: str = "") -> Iterator[Callable[[str], tuple[Any, str]]]:
  """Yields a function from a tensor's name to its open file, and its name in that file."""
  with contextlib.ExitStack() as stack:
    places: dict[str, tuple[Any, str]] = {}
    for path in fetch_tensors(model):
      try:
        file = stack.enter_context(safetensors.safe_open(path, "numpy"))
      except (OSError, safetensors.SafetensorError) as error:
        raise unreadable(path, error) from error
      places |= {name.removeprefix(prefix): (file, name) for name in file.keys()}  # noqa: SIM118

    def find(name: str) -> tuple[Any, str]:
      if name not in places:
        raise Unavailable(f"{model} has no tensor {name}: this variant is not supported.")
      return places[name]

    yield find


def _shards(listing: Path) -> list[str]:
  return sorted({*_json(listing).get("weight_map", {}).values()})


def _size_of_shards(model: str) -> int:
  listing = _first(model, _SHARDS)
  return sum(_size(model, name) or 0 for name in _shards(listing)) if listing else 0


def _json(path: Path) -> dict[str, Any]:
  try:
    return dict(json.loads(path.read_bytes()))
  except (OSError, TypeError, ValueError) as error:
    raise unreadable(path, error) from error


def _missing(model: str, filename: str, advice: str = "") -> Unavailable:
  advice = advice or "A model is a name on the Hugging Face hub, or a folder with the files of one."
  return Unavailable(f"There is no file {Path(model, filename)}. {advice}")


def _digest(folder: Path) -> str:
  """Hashes the files that a network is made from. Each is read only when it is new or changed."""
  tokenizer = next((name for name in _TOKENIZERS if (folder / name).is_file()), _CONFIG)
  # Revisions are stored, so a folder that has one of the older tokenizers must keep its hash.
  newer = () if tokenizer in _SMALL_FILES else (tokenizer, _PROCESSOR)
  small = [folder / name for name in (*_SMALL_FILES, *newer) if (folder / name).is_file()]
  digests = []
  for path in [*fetch_tensors(str(folder)), *small]:
    try:
      status = path.stat()
      digests.append(_file_digest(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    except OSError as error:
      raise unreadable(path, error) from error
  return cache.key(*digests)


@functools.cache
def _file_digest(path: Path, *stamp: int) -> np.ndarray:
  def compute() -> np.ndarray:
    with path.open("rb") as file:
      return np.frombuffer(hashlib.file_digest(file, "sha256").digest(), np.uint8)

  return cache.remember(cache.key("digest", str(path), stamp), compute)


def _first(model: str, *filenames: str) -> Path | None:
  """Returns the first of these files that is on disk, or else that can be downloaded."""
  paths = (find(model, name) for find in (_on_disk, _downloaded) for name in filenames)
  return next(filter(None, paths), None)


def _on_disk(model: str, filename: str) -> Path | None:
  folder = Path(locate(model))
  if folder.is_absolute():
    return folder / filename if (folder / filename).is_file() else None
  return _cached(*_commit(model), filename)


def _cached(name: str, revision: str, filename: str) -> Path | None:
  """A download with `local_files_only` would still ask the hub how to fill in its headers."""
  with _hub(name, filename) as hub:
    path = hub.try_to_load_from_cache(name, filename, revision=revision)
  return Path(path) if isinstance(path, str) else None


def _downloaded(model: str, filename: str) -> Path | None:
  """Returns None if the model has no such file."""
  if (size := _size(model, filename)) is None:
    return None
  name, commit = _commit(model)
  with _hub(name, filename) as hub:
    amount = f" ({size / 1e6:,.0f} MB)" if size > 1e6 else ""
    log.info(f"Downloading {filename} of {name}{amount} into {hub.constants.HF_HUB_CACHE}.")
    hub.hf_hub_download(name, filename, revision=commit)
  return _cached(name, commit, filename)


def _size(model: str, filename: str) -> int | None:
  """Returns the bytes of a file on the hub, or None if it has no such file."""
  if Path(locate(model)).is_absolute():
    return None
  name, commit = _commit(model)
  with _hub(name, filename) as hub:
    try:
      found = hub.hf_hub_download(name, filename, revision=commit, dry_run=True)
    except Exception as error:
      # The hub says that it is the file that it lacks. A mirror may answer a plain 404.
      response = getattr(error.__cause__, "response", getattr(error, "response", None))
      if filename != _CONFIG and getattr(response, "status_code", None) == 404:
        return None
      raise
  if found.commit_hash != commit:
    raise Unavailable(
      f"{hub.constants.ENDPOINT} was asked for {name} at commit {commit}, and offers "
      f"{found.commit_hash}. Set HF_ENDPOINT to a hub that has the first, or name the second as "
      f"{name}@{found.commit_hash}."
    )
  return found.file_size or 0


def _optional(model: str, filename: str) -> Path | None:
  """Returns a file that a model may lack. The hub is asked once, so that work offline is safe."""
  if (path := _on_disk(model, filename)) or Path(locate(model)).is_absolute():
    return path
  # This is the client's own note of an absent file. After a plain 404, it writes none.
  snapshot = fetch(model, _CONFIG).parent
  note = snapshot.parents[1] / ".no_exist" / snapshot.name / filename
  if not note.exists() and not (path := _downloaded(model, filename)):
    with contextlib.suppress(OSError):
      note.parent.mkdir(parents=True, exist_ok=True)
      note.touch()
  return path


def _commit(model: str) -> tuple[str, str]:
  """Returns a hub model's name and commit. A branch stays where it was when first downloaded."""
  name, _, wanted = model.partition("@")
  wanted = wanted or (PINS[name].commit if name in PINS else "main")
  if re.fullmatch("[0-9a-f]{40}", wanted):
    return name, wanted
  if not (path := _cached(name, wanted, _CONFIG)):
    with _hub(name, _CONFIG) as hub:
      path = Path(hub.hf_hub_download(name, _CONFIG, revision=wanted))
  return name, path.parent.name


@contextlib.contextmanager
def _hub(name: str, filename: str) -> Iterator[Any]:
  """Yields the hub's client, which retries by itself. Any failure becomes one message."""
  import huggingface_hub.constants
  import huggingface_hub.errors

  try:
    yield huggingface_hub
  except Exception as error:  # The hub lets the errors of its HTTP clients through.
    is_vague = isinstance(error, huggingface_hub.errors.LocalEntryNotFoundError)
    first = (is_vague and error.__cause__) or error
    cause = str(first).strip().partition("\n")[0].rstrip(".") or type(first).__name__
    raise Unavailable(
      f"Cannot download {filename} of {name} from the Hugging Face hub: {cause}. Check the name "
      f"and the network connection, or give a folder with the model's files."
    ) from error
