"""Features as NumPy arrays: an .npz file, or a folder of .npy files with the same keys."""

import itertools
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from comparative_sim.data import feature_sets, files
from comparative_sim.data.formats.base import Context
from comparative_sim.data.regions import FeatureSet
from comparative_sim.errors import InputError

_KEYS = ("features", "names", "images", "split", "boxes")


def claim(tree: files.Tree) -> list[Path]:
  return tree.ending(".npz", ".npy" if tree.is_file else "features.npy")


def read(paths: list[Path], context: Context) -> FeatureSet:
  return feature_sets.gather(
    paths, context.tree, lambda path: feature_sets.build(path, _load(path))
  )


def _load(path: Path) -> Mapping[str, np.ndarray]:
  key = "features"
  try:
    if path.suffix.lower() == ".npz":
      with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
        # Other keys are listed for the message about a missing one, and not loaded.
        arrays = dict(zip(archive, itertools.repeat(np.empty(0))))
        for key in filter(archive.__contains__, _KEYS):
          arrays[key] = np.asarray(archive[key])
        return arrays
    arrays = {}
    for key in _KEYS:
      if (part := path.with_name(f"{key}.npy")).exists():
        arrays[key] = np.load(part, mmap_mode="r" if key == "features" else None)
    return arrays
  except Exception as error:  # NumPy, zipfile and zlib each have their own.
    if "object" in str(error).lower() and isinstance(error, ValueError):
      kind = "float" if key in ("features", "boxes") else "str"
      raise InputError(
        f"{path}: {key!r} holds Python objects, which are never unpickled. "
        f"Save it as np.array({key}, dtype={kind})."
      ) from error
    raise InputError(f"{path} cannot be read ({error}). Save it again with NumPy.") from error
