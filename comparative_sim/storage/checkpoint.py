"""A model as the metadata and arrays of a checkpoint, and back.

Both mirror `model.model`. The metadata has each array's key in its place. A change to this layout
needs a new `arrays.FORMAT_VERSION`, and a way to read the old one.
"""

import dataclasses
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from comparative_sim import configuration
from comparative_sim.annotations.similarity import GENERAL, CategoryLikes, Likeness
from comparative_sim.core import Kernel, Machine, Terms
from comparative_sim.errors import InputError
from comparative_sim.model import trainer
from comparative_sim.model.model import (
  Aspect,
  CommonNames,
  KernelSpace,
  Model,
  NameAspect,
  RangeCalibration,
)
from comparative_sim.model.problem import BASELINE1, BASELINE2, CLASS_MEANS, Setting
from comparative_sim.model.sample import TrainingSample
from comparative_sim.storage import arrays, workdir

if TYPE_CHECKING:
  from comparative_sim.features.base import Descriptor

FOLDER = "checkpoint"  # Its name in a workdir.

_SHARED = ("rows", "arrays")  # Aspects may have these in common, and then they are stored once.

Json = dict[str, Any]
Arrays = Mapping[str, np.ndarray]


def write(folder: Path, model: Model) -> None:
  """Writes all that scoring, adding and explaining need into a new folder."""
  stored: dict[str, np.ndarray] = {}
  shared: list[str] = []

  def with_keys(value: Any, path: list[str]) -> Any:
    if isinstance(value, dict):
      parts = arrays.leaf_names(value)
      return {key: with_keys(inner, [*path, parts[key]]) for key, inner in value.items()}
    if not isinstance(value, np.ndarray | jax.Array):
      return value
    key = "/".join(path)
    if path[0] == "aspects" and any(part in _SHARED for part in path[2:]):
      if same := next((old for old in shared if np.array_equal(stored[old], value)), None):
        return same
      shared.append(key)
    stored[key] = np.asarray(value)
    return key

  jpegs = model.sample.thumbnails
  sample = vars(model.sample) | {
    "thumbnails": np.frombuffer(b"".join(jpegs), np.uint8),
    "thumbnail_ends": np.cumsum([len(jpeg) for jpeg in jpegs], dtype=np.int64),
  }
  parts = {
    "examples": model.examples,
    "sample": sample,
    "aspects": {name: _aspect_state(aspect) for name, aspect in model.aspects.items()},
    "known": model.known and vars(model.known),
    "history": model.history._asdict(),
  }
  metadata = with_keys(parts, []) | {
    "table": [dataclasses.asdict(category) for category in model.table],
    "config": configuration.to_json(model.config),
    **{name: getattr(model, name) for name in ("fusion", "discount", "partition")},
    **{name: getattr(model, name) for name in ("added", "notes", "feature_titles")},
  }
  arrays.write(folder, metadata, stored)


def read(folder: Path, kernel: Callable | None = None) -> Model:
  """Undoes `write`. A kernel function is never stored, so the caller supplies it again."""
  metadata, stored, version = arrays.read(folder)
  if version == 1:
    return _from_format_1(metadata, stored, kernel)
  return _model(metadata, stored, kernel)


def load(path: Path, kernel: Callable | None = None) -> Model:
  """Reads the checkpoint of the workdir at `path`."""
  if path.name == FOLDER and not (path / FOLDER).exists():
    path = path.parent
  with workdir.reading(path):
    return read(path / FOLDER, kernel)


def _aspect_state(aspect: Aspect | NameAspect) -> Json:
  state = vars(aspect) | {"calibration": aspect.calibration._asdict()}
  if aspect.descriptor:
    from comparative_sim.features import descriptors  # Only photographs need their libraries.

    settings, learned = descriptors.to_state(aspect.descriptor)
    state["descriptor"] = {"settings": settings, "arrays": learned}
  if isinstance(aspect, NameAspect):
    return state | {"kind": "name"}
  del state["space"]
  kernel, mean = aspect.space
  return state | {
    "kind": "machines",
    "kernel": kernel.name,
    "gamma": float(kernel.gamma),
    "mean": mean,
    "settings": {method: setting._asdict() for method, setting in aspect.settings.items()},
    "machine": aspect.machine._asdict(),
  }


def _model(metadata: Json, stored: Arrays, kernel: Callable | None) -> Model:
  known = metadata["known"]
  return Model(
    table=tuple(map(_category, metadata["table"])),
    examples=stored[metadata["examples"]],
    config=configuration.get_config(metadata["config"]),
    sample=_sample(metadata["sample"], stored),
    aspects={name: _aspect(state, stored, kernel) for name, state in metadata["aspects"].items()},
    fusion=metadata["fusion"],
    discount=metadata["discount"],
    known=known
    and CommonNames(tuple(known["names"]), stored[known["coefficients"]], stored[known["biases"]]),
    partition=metadata["partition"],
    history=Terms(**_looked_up(metadata["history"], stored)),
    added=tuple(metadata["added"]),
    notes=tuple(metadata["notes"]),
    feature_titles=tuple(metadata["feature_titles"]),
  )


def _category(state: Json) -> CategoryLikes:
  aspects = {
    name: Likeness(tuple(likeness["similar"]), tuple(likeness["dissimilar"]))
    for name, likeness in state["aspects"].items()
  }
  return CategoryLikes(state["name"], aspects, state["type"], state["description"])


def _sample(state: Json, stored: Arrays) -> TrainingSample:
  jpegs = np.split(stored[state["thumbnails"]], stored[state["thumbnail_ends"]])[:-1]
  return TrainingSample(
    names=stored[state["names"]],
    images=stored[state["images"]],
    counts=state["counts"],
    thumbnails=tuple(jpeg.tobytes() for jpeg in jpegs),
    **{
      field: {key: tuple(values) for key, values in state[field].items()}
      for field in ("contents", "rejected", "lookalikes")
    },
  )


def _aspect(state: Json, stored: Arrays, function: Callable | None) -> Aspect | NameAspect:
  descriptor = state["descriptor"] and _descriptor(state["descriptor"], stored)
  calibration = RangeCalibration(**_looked_up(state["calibration"], stored))
  if state["kind"] == "name":
    vocabulary, reference, texts = (stored[state[k]] for k in ("vocabulary", "reference", "texts"))
    return NameAspect(state["role"], descriptor, vocabulary, reference, texts, calibration)
  is_custom = state["kernel"] == "custom"
  if is_custom and function is None:
    raise InputError(
      "This model was trained with your own kernel function, which a checkpoint does not hold. "
      "Supply it again: load(path, kernel=function) in Python, or --config=FILE."
    )
  kernel = Kernel(state["kernel"], state["gamma"], function=function if is_custom else None)
  return Aspect(
    role=state["role"],
    table_aspect=state["table_aspect"],
    descriptor=descriptor,
    space=KernelSpace(kernel, stored[state["mean"]]),
    rows=stored[state["rows"]],
    settings={method: Setting(**setting) for method, setting in state["settings"].items()},
    machine=Machine(**_looked_up(state["machine"], stored)),
    center_rows=stored[state["center_rows"]],
    fitted=state["fitted"],
    calibration=calibration,
    present=stored[state["present"]],
  )


def _descriptor(state: Json, stored: Arrays) -> "Descriptor":
  from comparative_sim.features import descriptors

  return descriptors.from_state(state["settings"], _looked_up(state["arrays"], stored))


def _looked_up(keys: Mapping[str, str], stored: Arrays) -> dict[str, np.ndarray]:
  return {name: stored[key] for name, key in keys.items()}


def _from_format_1(metadata: Json, stored: dict[str, np.ndarray], kernel: Callable | None) -> Model:
  """There, each call of `fit` or `add` left a bank: [columns, centres, coefficients, low, high].

  Centres were row numbers, and a category's machines were in the last bank that had its column.
  """

  def put(array: np.ndarray) -> str:
    stored[key := f"migrated {len(stored)}"] = array
    return key

  count, known = len(metadata["table"]), metadata["known"]
  banks = {}
  for name, state in metadata["aspects"].items():
    if state["kind"] == "name":
      *parts, low, high = state["arrays"]
      state |= zip(("vocabulary", "reference", "texts"), parts, strict=True)
      state["calibration"] = {"low": low, "high": high}
      continue
    banks[name] = [[stored[key] for key in bank] for bank in state["banks"]]
    center_rows = stored[known[1]] if known and name == GENERAL else banks[name][0][1]
    shape = count, len(state["settings"])
    state |= {
      "machine": {
        "centers": put(stored[state["rows"]][center_rows]),
        "coefficients": put(np.zeros((*shape, len(center_rows)), np.float32)),
      },
      "center_rows": put(center_rows),
      "fitted": len(center_rows),
      "calibration": dict.fromkeys(RangeCalibration._fields, put(np.zeros(shape, np.float32))),
      "present": put(np.zeros(count, bool)),
    }

  points = trainer.history_length(trainer.Solver.of(configuration.get_config(metadata["config"])))
  later = sorted({column for bank in banks[GENERAL][1:] for column in bank[0].tolist()} - {-1})
  metadata["sample"]["lookalikes"] = {}
  metadata["known"] = known and {"names": known[0], "coefficients": known[2], "biases": known[3]}
  metadata["history"] = dict.fromkeys(Terms._fields, put(np.full((count, points), np.nan, "f")))
  metadata["added"] = [metadata["table"][column]["name"] for column in later]
  baselines = metadata["discount"].keys() & {BASELINE1, BASELINE2, CLASS_MEANS}
  if known and any(any(metadata["discount"][method]) for method in baselines):
    metadata["notes"].append(
      "An earlier release trained this model, and gave the baselines a discount too. They are not "
      "as the paper has them."
    )
  model = _model(metadata, stored, kernel)

  aspects = dict(model.aspects)
  for name, aspect in model.aspects.items():
    if isinstance(aspect, Aspect):
      for columns, center_rows, coefficients, low, high in banks[name]:
        live = columns >= 0
        aspect = aspect.with_machines(
          columns[live], center_rows, coefficients[live], RangeCalibration(low[live], high[live])
        )
      aspects[name] = aspect
  return dataclasses.replace(model, aspects=aspects)
