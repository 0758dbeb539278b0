"""Arrays kept on disk under a hash of whatever they were computed from.

An entry is `_HEADER`, the SHA-256 of the rest, and an `.npy` file. The cache may be shared by
several processes, and may be deleted at any time. Past its size limit, the entries that have gone
unused for longest are deleted.
"""

import contextlib
import functools
import hashlib
import io
import os
import re
import threading
import uuid
from collections.abc import Callable
from pathlib import Path

import numpy as np
import platformdirs

from comparative_sim.errors import InputError
from comparative_sim.progress import log

_HEADER = b"comparative-sim cache, version 1\n"
_PAYLOAD_START = len(_HEADER) + hashlib.sha256().digest_size
_ENTRY_NAME = re.compile(r"[0-9a-f]{38}(\.[0-9a-f]{32}\.tmp)?")  # Or a killed process's draft.
_DEFAULT_GIGABYTES = 10
_SLACK = 0.1  # The share of the limit that is freed at once, and written between two checks.

_room_lock = threading.Lock()
_room: dict[tuple[Path, float], float] = {}  # Bytes until the next check, by folder and limit.


def root() -> Path:
  """Returns the cache's folder: $COMPARATIVE_SIM_CACHE, or else one among the user's caches."""
  chosen = os.environ.get("COMPARATIVE_SIM_CACHE")
  return Path(chosen).expanduser() if chosen else platformdirs.user_cache_path("comparative-sim")


def limit() -> float:
  """Returns the most bytes that entries may take: $COMPARATIVE_SIM_CACHE_GB gigabytes, or 10."""
  chosen = os.environ.get("COMPARATIVE_SIM_CACHE_GB") or _DEFAULT_GIGABYTES
  with contextlib.suppress(ValueError):
    if float(chosen) >= 0:
      return float(chosen) * 1e9
  raise InputError(f"COMPARATIVE_SIM_CACHE_GB must be a number such as 10 or 0.5, got {chosen!r}.")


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
  with contextlib.suppress(OSError):  # The cache may be read-only.
    os.utime(_path(key))  # Many file systems keep no time of last access.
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
  _keep_to_limit(_PAYLOAD_START + len(payload))


def remember(key: str, compute: Callable[[], np.ndarray]) -> np.ndarray:
  """Returns the entry, which is computed and stored if need be."""
  array = read(key)
  if array is None:
    array = compute()
    write(key, array)
  return array


def _keep_to_limit(written: int) -> None:
  folder, most = root() / "features", limit()
  with _room_lock:
    room = _room.get((folder, most), 0) - written
    _room[folder, most] = room if room >= 0 else min(most - _evict(folder, most), _SLACK * most)


def _evict(folder: Path, most: float) -> int:
  """Deletes the least recently used entries if all take over `most` bytes. Returns what is left."""
  entries = []
  for path in folder.glob("[0-9a-f][0-9a-f]/*"):
    with contextlib.suppress(OSError):  # Another process may be deleting too.
      if _ENTRY_NAME.fullmatch(path.name):
        status = path.stat()
        entries.append((status.st_mtime_ns, status.st_size, path))
  total = sum(size for _, size, _ in entries)
  if total <= most:
    return total
  _note_once(folder, most)
  for _, size, path in sorted(entries):
    if total <= (1 - _SLACK) * most:
      break
    total -= size
    with contextlib.suppress(OSError):
      with path.open("rb") as file:
        is_ours = file.read(len(_HEADER)) == _HEADER
      if is_ours:
        path.unlink()
  return total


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


@functools.cache
def _note_once(folder: Path, most: float) -> None:
  log.info(
    f"The cache in {folder} has reached {most / 1e9:g} GB, so the features that have gone unused "
    "for longest make room. COMPARATIVE_SIM_CACHE_GB sets that limit."
  )
