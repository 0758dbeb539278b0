"""Arrays kept on disk under a hash of whatever they were computed from.

An entry is `_HEADER`, the SHA-256 of the rest, and an `.npy` file. The cache may be shared by
several processes, and may be deleted at any time.
"""

import contextlib
import functools
import hashlib
import io
import os
import uuid
from collections.abc import Callable
from pathlib import Path

import numpy as np
import platformdirs

from comparative_sim.progress import log

_HEADER = b"comparative-sim cache, version 1\n"
_PAYLOAD_START = len(_HEADER) + hashlib.sha256().digest_size


def root() -> Path:
  """Returns the cache's folder: $COMPARATIVE_SIM_CACHE, or else one among the user's caches."""
  chosen = os.environ.get("COMPARATIVE_SIM_CACHE")
  return Path(chosen).expanduser() if chosen else platformdirs.user_cache_path("comparative-sim")


def key(*parts: object) -> str:
  """Returns a hash of `parts`: arrays, and values whose repr is the same in every process."""
  digest = hashlib.sha256()
  for part in parts:
    if isinstance(part, np.ndarray):
      part = (part.dtype.str, part.shape, hashlib.sha256(part.tobytes()).hexdigest())
    digest.update(f"{part!r}\n".encode())
  return digest.hexdigest()[:40]


def read(key: str) -> np.ndarray | None:
  """Returns the entry, or None if it is missing, damaged or of another version."""
  try:
    entry = _path(key).read_bytes()
  except OSError:
    return None
  if entry[:_PAYLOAD_START] != _seal(memoryview(entry)[_PAYLOAD_START:]):
    return None
  stream = io.BytesIO(entry)
  stream.seek(_PAYLOAD_START)
  return np.load(stream, allow_pickle=False)


def write(key: str, array: np.ndarray) -> None:
  """Stores the entry whole or not at all. A cache that cannot be written gets one warning."""
  stream = io.BytesIO()
  np.save(stream, array, allow_pickle=False)
  payload = stream.getvalue()
  path = _path(key)
  draft = path.with_suffix(f".{uuid.uuid4().hex}.tmp")
  try:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft.write_bytes(_seal(payload) + payload)
    draft.replace(path)
  except OSError as error:
    _warn_once(root(), error.strerror)
    with contextlib.suppress(OSError):
      draft.unlink()


def remember(key: str, compute: Callable[[], np.ndarray]) -> np.ndarray:
  """Returns the entry, which is computed and stored if need be."""
  array = read(key)
  if array is None:
    array = compute()
    write(key, array)
  return array


def _path(key: str) -> Path:
  return root() / "features" / key[:2] / key[2:]


def _seal(payload: bytes | memoryview) -> bytes:
  return _HEADER + hashlib.sha256(payload).digest()


@functools.cache
def _warn_once(folder: Path, reason: str | None) -> None:
  log.warning(
    f"Cannot write to the cache in {folder} ({reason}), so the next run will compute these "
    "features again. Set COMPARATIVE_SIM_CACHE to a writable folder with free space."
  )
