"""Named arrays on disk: an Orbax checkpoint, and a JSON manifest that vouches for it."""

import contextlib
import functools
import hashlib
import json
import logging
import operator
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp

from comparative_sim.errors import InputError

FORMAT_VERSION = 2  # In format 1, the leaves were numbered.
_MANIFEST = "manifest.json"
_ORBAX = "arrays"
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
      with _checkpointer() as checkpointer:
        checkpointer.save(folder / _ORBAX, ocp.args.PyTreeSave(_nested(leaves)), force=True)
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
  leaves = [entry["leaf"] for entry in contents["arrays"] if "leaf" in entry]
  tree = _restore(folder, leaves) if leaves else {}
  arrays = {}
  for entry in contents["arrays"]:
    values = tree[entry["leaf"]] if "leaf" in entry else np.array(entry["values"], entry["dtype"])
    if _hash(values) != entry["sha256"]:
      raise _damaged(folder, f"the array {entry['key']!r} does not match its hash")
    arrays[entry["key"]] = np.asarray(values).view(entry["dtype"]).reshape(entry["shape"])
  return contents["metadata"], arrays, version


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


def _restore(folder: Path, leaves: list[str]) -> dict[str, np.ndarray]:
  as_numpy = _nested(dict.fromkeys(leaves, ocp.RestoreArgs(restore_type=np.ndarray)))
  wanted = ocp.args.PyTreeRestore(_nested(dict.fromkeys(leaves, 0)), as_numpy)
  try:
    with _checkpointer() as checkpointer:
      tree = checkpointer.restore(folder / _ORBAX, wanted)
    return {leaf: functools.reduce(operator.getitem, leaf.split("/"), tree) for leaf in leaves}
  except Exception as error:  # What Orbax raises depends on which of its files was hit.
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


@contextlib.contextmanager
def _checkpointer() -> Iterator[ocp.Checkpointer]:
  """Gives a silent checkpointer that waits for no other process."""
  process = jax.process_index()
  alone = ocp.options.MultiprocessingOptions(primary_host=process, active_processes={process})
  # With OCDBT, Orbax reads the path as a glob, and loses the arrays in a folder such as "run [1]".
  handler = ocp.PyTreeCheckpointHandler(use_ocdbt=False, multiprocessing_options=alone)
  logger = logging.getLogger("absl")
  was_disabled, logger.disabled = logger.disabled, True
  try:
    with ocp.Checkpointer(handler, multiprocessing_options=alone) as checkpointer:
      yield checkpointer
  finally:
    logger.disabled = was_disabled


def _hash(array: np.ndarray) -> str:
  return hashlib.sha256(np.ascontiguousarray(array).data).hexdigest()


def _hash_json(contents: dict) -> str:
  return hashlib.sha256(json.dumps(contents).encode()).hexdigest()


def _cause(error: Exception) -> str:
  """Returns the message without the source locations that TensorStore appends."""
  return str(error).partition("\n")[0].partition(" [")[0].rstrip(".") or type(error).__name__


def _damaged(folder: Path, cause: str) -> InputError:
  return InputError(
    f"The checkpoint {folder} is damaged or incomplete: {cause}. Restore a copy, or train again."
  )
