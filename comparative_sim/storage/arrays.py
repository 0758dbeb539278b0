"""Named arrays on disk: an Orbax checkpoint, and a JSON manifest that vouches for it."""

import functools
import hashlib
import json
import logging
import re
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np
import tensorstore

from comparative_sim.errors import InputError

FORMAT_VERSION = 2  # In format 1, the leaves were numbered.
_MANIFEST, _ORBAX = ENTRIES = "manifest.json", "arrays"
_BYTES_A_LEAF = 2**15  # For its folder and its small files.
_CHUNK = 2**20


def write(folder: Path, metadata: dict, arrays: Mapping[str, np.ndarray]) -> None:
  """Writes JSON `metadata` and `arrays` into a folder, over what a killed call left there.

  A key such as "aspects/general/mean" is the array's path in Orbax's tree. Its parts may hold only
  letters, digits and "_": Orbax gives other characters a meaning.

  The manifest comes last, so `read` accepts only a finished folder. To replace a checkpoint
  safely, write inside `workdir.updating`. In a job of several processes, only one calls this.
  """
  folder = Path(folder).resolve()
  entries, leaves = [], {}
  for key, value in arrays.items():
    array = np.asarray(value)
    entry = {"key": key, "dtype": array.dtype.str, "shape": array.shape, "sha256": _hash(array)}
    if array.size and array.dtype.kind != "U":
      entry["leaf"], leaves[key] = key, array
    else:  # Orbax stores neither text nor empty arrays.
      entry["values"] = array.ravel().tolist()
    entries.append(entry)
  contents = {"metadata": metadata, "arrays": entries}
  manifest = {"format_version": FORMAT_VERSION, "sha256": _hash_json(contents), **contents}
  try:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _MANIFEST).unlink(missing_ok=True)
    if leaves:
      _require_room(folder, sum(array.nbytes + _BYTES_A_LEAF for array in leaves.values()))
      _save(folder / _ORBAX, _nested(leaves))
    (folder / _MANIFEST).write_text(json.dumps(manifest), "ascii")
  except (OSError, ValueError) as error:  # TensorStore reports a full disk as a ValueError.
    raise InputError(
      f"Cannot write the checkpoint {folder}: {_cause(error)}. Check the disk's free space and "
      "your right to write there."
    ) from error


def read(folder: Path) -> tuple[dict, dict[str, np.ndarray], int]:
  """Returns the metadata and arrays that `write` was given, checked, and their format."""
  folder = Path(folder).resolve()
  contents, version = _read_manifest(folder)
  arrays = {}
  for entry in contents["arrays"]:
    leaf = entry.get("leaf")
    values = _restore(folder, leaf) if leaf else np.array(entry["values"], entry["dtype"])
    if _hash(values) != entry["sha256"]:
      raise _damaged(folder, f"the array {entry['key']!r} does not match its hash")
    arrays[entry["key"]] = np.asarray(values).view(entry["dtype"]).reshape(entry["shape"])
  return contents["metadata"], arrays, version


def leaf_names(keys: Mapping[str, Any]) -> dict[str, str]:
  """A name that Orbax or a file system could not take, or could mix up, gets its number."""
  return {
    key: key if re.fullmatch("[a-z][a-z0-9_]{,40}", key) else f"_{number}"
    for number, key in enumerate(keys)
  }


def _read_manifest(folder: Path) -> tuple[dict[str, Any], int]:
  if not folder.is_dir():
    raise InputError(f"There is no checkpoint at {folder}. Check the path.")
  try:
    contents = json.loads((folder / _MANIFEST).read_bytes())
    version, expected = int(contents.pop("format_version")), contents.pop("sha256", None)
  except (OSError, ValueError, KeyError, TypeError, AttributeError, OverflowError) as error:
    raise _damaged(folder, f"{_MANIFEST} is missing or unreadable") from error
  if version > FORMAT_VERSION:
    raise InputError(
      f"The checkpoint {folder} has format {version}, which is newer than the format "
      f"{FORMAT_VERSION} that this version reads. Upgrade comparative-sim."
    )
  if version < 1 or _hash_json(contents) != expected:
    raise _damaged(folder, f"{_MANIFEST} does not match its hash")
  return contents, version


def _restore(folder: Path, leaf: str) -> np.ndarray:
  """Reads one of Orbax's Zarr arrays.

  Orbax reads them all at once, and after one fails, each of the others prints a traceback.
  """
  path = folder / _ORBAX / leaf.replace("/", ".")
  spec = {"driver": "zarr", "kvstore": {"driver": "file", "path": str(path)}}
  try:
    return tensorstore.open(spec, read=True).result().read().result()
  except ValueError as error:
    raise _damaged(folder, _cause(error)) from error


def _require_room(folder: Path, size: int) -> None:
  """Meets a full disk or quota before Orbax does, whose other writes would each print a trace."""
  with tempfile.TemporaryFile(dir=folder) as trial:
    for start in range(0, size, _CHUNK):
      trial.write(bytes(min(_CHUNK, size - start)))


def _nested(flat: Mapping[str, Any]) -> dict[str, Any]:
  tree: dict[str, Any] = {}
  for key, value in flat.items():
    *parents, name = key.split("/")
    functools.reduce(lambda node, part: node.setdefault(part, {}), parents, tree)[name] = value
  return tree


def _save(path: Path, tree: dict[str, Any]) -> None:
  """Has Orbax write `tree`, in silence, and waiting for no other process."""
  import orbax.checkpoint as ocp  # It is slow to load.

  process = jax.process_index()
  alone = ocp.options.MultiprocessingOptions(primary_host=process, active_processes={process})
  # With OCDBT, Orbax reads the path as a glob, and loses the arrays in a folder such as "run [1]".
  handler = ocp.PyTreeCheckpointHandler(
    use_ocdbt=False, use_zarr3=False, multiprocessing_options=alone
  )
  logger = logging.getLogger("absl")
  was_disabled, logger.disabled = logger.disabled, True
  try:
    with ocp.Checkpointer(handler, multiprocessing_options=alone) as checkpointer:
      checkpointer.save(path, ocp.args.PyTreeSave(tree), force=True)
  finally:
    logger.disabled = was_disabled
  # Orbax writes the whole path into it, and a checkpoint may be sent to others.
  (path / "commit_success.txt").write_text("Checkpoint commit was successful.", "ascii")


def _hash(array: np.ndarray) -> str:
  return hashlib.sha256(np.ascontiguousarray(array).data).hexdigest()


def _hash_json(contents: dict) -> str:
  return hashlib.sha256(json.dumps(contents).encode()).hexdigest()


def _cause(error: Exception) -> str:
  """Returns the message without the source locations that TensorStore appends."""
  return str(error).partition("\n")[0].partition(" [")[0].rstrip(".") or type(error).__name__


def _damaged(folder: Path, cause: str) -> InputError:
  return InputError(
    f"The checkpoint {folder} is damaged or incomplete: {cause}. Restore a copy, or make it again."
  )
