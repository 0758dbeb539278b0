"""A model as the metadata and arrays of a checkpoint, and back.

The metadata mirrors `learning.model`, with each array replaced by its key. A change to this
layout needs a new `arrays.FORMAT_VERSION`, and a way to read the old one.
"""

import dataclasses
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from comparative_sim import configuration
from comparative_sim.data.similarity.table import Category, Likeness
from comparative_sim.errors import InputError
from comparative_sim.evaluation.calibration import Calibration
from comparative_sim.features import cache, descriptors
from comparative_sim.features.base import Descriptor
from comparative_sim.model.methods import Setting
from comparative_sim.model.model import Aspect, Bank, Known, Model, NameAspect
from comparative_sim.model.old.kernels import Kernel
from comparative_sim.model.sample import Sample
from comparative_sim.model.space import Space
from comparative_sim.storage import arrays, workdir

FOLDER = "checkpoint"  # Its name in a workdir.

Json = dict[str, Any]
Put = Callable[[np.ndarray], str]  # Stores an array, and returns its key.
Arrays = Mapping[str, np.ndarray]


def write(folder: Path, model: Model) -> None:
  """Writes all that scoring, adding and explaining need into a new folder."""
  stored: dict[str, np.ndarray] = {}

  def put(array: np.ndarray) -> str:
    key = cache.key(array)  # By content, since aspects may share features and codebooks.
    stored[key] = array
    return key

  known = model.known
  metadata = {
    "table": [dataclasses.asdict(category) for category in model.table],
    "examples": put(model.examples),
    "config": configuration.to_json(model.config),
    "sample": _sample_json(model.sample, put),
    "aspects": {name: _aspect_json(aspect, put) for name, aspect in model.aspects.items()},
    "fusion": model.fusion,
    "discount": model.discount,
    "known": known and [known.names, *map(put, known[1:])],
    "partition": model.partition,
    "notes": model.notes,
    "feature_titles": model.feature_titles,
  }
  arrays.write(folder, metadata, stored)


def read(folder: Path, kernel: Callable | None = None) -> Model:
  """Undoes `write`. A kernel function is never stored, so the caller supplies it again."""
  metadata, stored = arrays.read(folder)
  known = metadata["known"]
  return Model(
    table=tuple(map(_category, metadata["table"])),
    examples=stored[metadata["examples"]],
    config=configuration.get_config(metadata["config"]),
    sample=_sample(metadata["sample"], stored),
    aspects={name: _aspect(state, stored, kernel) for name, state in metadata["aspects"].items()},
    fusion=metadata["fusion"],
    discount=metadata["discount"],
    known=known and Known(tuple(known[0]), *(stored[key] for key in known[1:])),
    partition=metadata["partition"],
    notes=tuple(metadata["notes"]),
    feature_titles=tuple(metadata["feature_titles"]),
  )


def load(path: Path, kernel: Callable | None = None) -> Model:
  """Reads the checkpoint of the workdir at `path`."""
  if path.name == FOLDER and not (path / FOLDER).exists():
    path = path.parent
  with workdir.reading(path):
    return read(path / FOLDER, kernel)


def _category(state: Json) -> Category:
  aspects = {
    name: Likeness(tuple(likeness["similar"]), tuple(likeness["dissimilar"]))
    for name, likeness in state["aspects"].items()
  }
  return Category(state["name"], aspects, state["type"], state["description"])


def _sample_json(sample: Sample, put: Put) -> Json:
  return {
    "names": put(sample.names),
    "images": put(sample.images),
    "counts": sample.counts,
    "contents": sample.contents,
    "thumbnails": put(np.frombuffer(b"".join(sample.thumbnails), np.uint8)),
    "thumbnail_ends": put(np.cumsum([len(jpeg) for jpeg in sample.thumbnails], dtype=np.int64)),
    "rejected": sample.rejected,
  }


def _sample(state: Json, stored: Arrays) -> Sample:
  jpegs = np.split(stored[state["thumbnails"]], stored[state["thumbnail_ends"]])[:-1]
  return Sample(
    names=stored[state["names"]],
    images=stored[state["images"]],
    counts=state["counts"],
    contents={image: tuple(names) for image, names in state["contents"].items()},
    thumbnails=tuple(jpeg.tobytes() for jpeg in jpegs),
    rejected={name: tuple(rows) for name, rows in state["rejected"].items()},
  )


def _aspect_json(aspect: Aspect | NameAspect, put: Put) -> Json:
  common = {"role": aspect.role, "descriptor": _descriptor_json(aspect.descriptor, put)}
  if isinstance(aspect, NameAspect):
    parts = (aspect.vocabulary, aspect.reference, aspect.texts, *aspect.calibration)
    return {**common, "kind": "name", "arrays": [put(array) for array in parts]}
  return {
    **common,
    "kind": "machines",
    "table_aspect": aspect.table_aspect,
    "kernel": aspect.space.kernel.name,
    "gamma": aspect.space.kernel.gamma,
    "mean": put(aspect.space.mean),
    "rows": put(aspect.rows),
    "settings": {method: setting._asdict() for method, setting in aspect.settings.items()},
    "banks": [[put(array) for array in (*bank[:3], *bank.calibration)] for bank in aspect.banks],
  }


def _aspect(state: Json, stored: Arrays, function: Callable | None) -> Aspect | NameAspect:
  descriptor = state["descriptor"] and _descriptor(state["descriptor"], stored)
  if state["kind"] == "name":
    vocabulary, reference, texts, *extremes = (stored[key] for key in state["arrays"])
    return NameAspect(
      state["role"], descriptor, vocabulary, reference, texts, Calibration(*extremes)
    )
  is_custom = state["kernel"] == "custom"
  if is_custom and function is None:
    raise InputError(
      "This model was trained with your own kernel function, which a checkpoint does not hold. "
      "Supply it again: load(path, kernel=function) in Python, or --config=FILE."
    )
  kernel = Kernel(state["kernel"], state["gamma"], function if is_custom else None)
  return Aspect(
    role=state["role"],
    table_aspect=state["table_aspect"],
    descriptor=descriptor,
    space=Space(kernel, stored[state["mean"]]),
    rows=stored[state["rows"]],
    settings={method: Setting(**setting) for method, setting in state["settings"].items()},
    banks=tuple(_bank(*(stored[key] for key in keys)) for keys in state["banks"]),
  )


def _bank(
  columns: np.ndarray, centers: np.ndarray, coefficients: np.ndarray, *extremes: np.ndarray
) -> Bank:
  return Bank(columns, centers, coefficients, Calibration(*extremes))


def _descriptor_json(descriptor: Descriptor | None, put: Put) -> Json | None:
  if descriptor is None:
    return None
  settings, learned = descriptors.to_state(descriptor)
  return {"settings": settings, "arrays": {name: put(array) for name, array in learned.items()}}


def _descriptor(state: Json, stored: Arrays) -> Descriptor:
  learned = {name: stored[key] for name, key in state["arrays"].items()}
  return descriptors.from_state(state["settings"], learned)
