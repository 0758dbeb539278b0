"""A model as an Orbax checkpoint, and back. docs/model.md gives the format.

The metadata has each array's key in its place, and records are stored field by field. A change to
this layout needs a new `FORMAT_VERSION`, and a way to read the old one.
"""

import dataclasses
import itertools
import os
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from etils import epy

from comparative_sim import names
from comparative_sim.errors import InputError
from comparative_sim.features.columns import BOXES, Column, Described
from comparative_sim.features.networks import Networks
from comparative_sim.features.recipes import Recipe
from comparative_sim.index import whereabouts
from comparative_sim.index.categories import Query
from comparative_sim.index.portable import Carried, Excerpt, Home, Lesson, Portable
from comparative_sim.storage import workdir

with epy.lazy_imports():  # It loads JAX.
  from comparative_sim.storage import arrays

FOLDER = "model"  # Its name in the folder of an export.
FORMAT, FORMAT_VERSION = "comparative-sim model", 2

_ARRAY, _RECORDS = "__array__", "__records__"


def write(folder: Path, model: Portable) -> None:
  """Writes a model into a new folder."""
  homes = model.homes
  marks = [(name, each) for name, some in model.marks.items() for each in some]
  contents = {
    "format": FORMAT,
    "version": FORMAT_VERSION,
    "networks": whereabouts.without_folders(model.recipes),
    "categories": [
      dataclasses.asdict(query) | {"home": homes.index(home)}
      for query, home in model.lessons.values()
    ],
    "rivals": model.rivals,
    "marks": [[name, each.verdict, each.digest] for name, each in marks],
    "marked": _by_column([each.described for _, each in marks]),
    "homes": [
      {
        name: each._asdict() | {"columns": [column._asdict() for column in each.columns]}
        for name, each in home.levels.items()
      }
      for home in homes
    ],
  }
  stored: dict[str, np.ndarray] = {}
  arrays.write(folder, _with_keys(contents, [], stored), stored)


def load(path: str | os.PathLike) -> Portable:
  """Reads the model that was exported to `path`. Its subfolder may be named as well."""
  path = Path(path)
  folder = path / FOLDER if (path / FOLDER).is_dir() else path
  if not is_model(folder):
    raise InputError(f"There is no model at {path}. Name the --out of `export --format=model`.")
  if folder == path:
    return read(folder)
  with workdir.reading(path):
    return dataclasses.replace(read(folder), path=path)


def is_model(folder: Path) -> bool:
  """Tells whether the folder holds a checkpoint, or what is left of one."""
  return any((folder / name).exists() for name in arrays.ENTRIES)


def read(folder: Path) -> Portable:
  """Undoes `write`."""
  metadata, stored, _ = arrays.read(folder)
  if metadata.get("format") != FORMAT:
    raise InputError(
      f"{folder} is the checkpoint of a `run`, which only `rank` and `add` take. A model for an "
      "index comes from `export --format=model`."
    )
  if metadata["version"] > FORMAT_VERSION:
    raise InputError(
      f"The model {folder} has format {metadata['version']}, which is newer than the format "
      f"{FORMAT_VERSION} that this version reads. Upgrade comparative-sim."
    )
  contents = _with_arrays(metadata, stored)
  homes = [
    Home(
      {
        name: Excerpt(
          [Column(**column) for column in each["columns"]], each["records"], each["sample"]
        )
        for name, each in home.items()
      }
    )
    for home in contents["homes"]
  ]
  lessons = {}
  for each in contents["categories"]:
    home = homes[each.pop("home")]
    lessons[names.fold(each["category"])] = Lesson(Query(**each), home)
  described: list[dict[str, np.void]] = [{} for _ in contents["marks"]]
  for name, column in contents["marked"].items():
    for number, record in zip(column["marks"], column["records"], strict=True):
      described[number][name] = record
  marks: dict[str, list[Carried]] = {}
  for (name, verdict, digest), box in zip(contents["marks"], described, strict=True):
    marks.setdefault(names.fold(name), []).append(Carried(verdict, digest, box))
  recipes = whereabouts.with_folders(contents["networks"])
  return Portable(lessons, marks, contents["rivals"], recipes, folder)


def misfit(model: Portable, networks: Networks, index: Path, photos: Path) -> InputError:
  """Says how to index the folder `photos` for a model that needs other networks."""
  flags = {"data": photos, "index": index, "model": model.path}
  words = (f"--{flag}={shlex.quote(str(value))}" for flag, value in flags.items())
  cure = f"comparative-sim index {' '.join(words)}"
  if any("name" in recipe for recipe in model.recipes.values()):
    cure = "Index.build(photos, path, model=..., encoder=...), with the object of that name"
  return InputError(
    f"The model {model.path} was taught with {_named(model.recipes)}. The index {index} has the "
    f"vectors of other networks or settings: {_named(networks.recipes)}. To index its photographs "
    f"for the model, which keeps all marks: {cure}"
  )


def _named(recipes: Mapping[str, Recipe]) -> str:
  own = [each for each in recipes.values() if "kind" in each]
  listed = dict.fromkeys(each.get("model") or each.get("name") or each["kind"] for each in own)
  return f"the preset {recipes.get(BOXES, own[0])['preset']} ({', '.join(listed)})"


def _by_column(boxes: Sequence[Described]) -> dict[str, dict[str, np.ndarray]]:
  """Returns each column's records, with the numbers of the boxes that have one."""
  return {
    name: {
      "marks": np.flatnonzero([name in box for box in boxes]),
      "records": np.array([box[name] for box in boxes if name in box]),
    }
    for name in dict.fromkeys(itertools.chain(*boxes))
  }


def _with_keys(value: Any, path: list[str], stored: dict[str, np.ndarray]) -> Any:
  """Returns JSON, having moved the arrays to `stored`."""
  if isinstance(value, np.ndarray) and (fields := value.dtype.names):
    return {_RECORDS: _with_keys({field: value[field] for field in fields}, path, stored)}
  if isinstance(value, np.ndarray):
    stored[key := "/".join(path)] = np.ascontiguousarray(value)
    return {_ARRAY: key}
  if isinstance(value, Mapping):
    leaves = arrays.leaf_names(value)
    return {key: _with_keys(each, [*path, leaves[key]], stored) for key, each in value.items()}
  if isinstance(value, list | tuple):
    return [_with_keys(each, [*path, f"_{n}"], stored) for n, each in enumerate(value)]
  return value


def _with_arrays(value: Any, stored: Mapping[str, np.ndarray]) -> Any:
  """Undoes `_with_keys`."""
  if isinstance(value, list):
    return [_with_arrays(each, stored) for each in value]
  if not isinstance(value, dict):
    return value
  if _ARRAY in value:
    return stored[value[_ARRAY]]
  found = {key: _with_arrays(each, stored) for key, each in value.items()}
  if not (fields := found.get(_RECORDS)):
    return found
  dtype = [(name, each.dtype, each.shape[1:]) for name, each in fields.items()]
  return np.asarray(np.rec.fromarrays(list(fields.values()), dtype), np.dtype(dtype))
