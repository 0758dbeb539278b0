"""The kinds of descriptor, and how one is made from settings or from a checkpoint.

To add a kind, subclass `Descriptor` and list it in `KINDS`.
"""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from comparative_sim import names
from comparative_sim.errors import InputError
from comparative_sim.features import dinov2, handcrafted, sift, siglip
from comparative_sim.features.base import Descriptor, PretrainedDescriptor
from comparative_sim.photos.regions import Photo

KINDS: dict[str, type[Descriptor]] = {
  "sift": sift.Sift,
  "scene": sift.Scene,
  "phog": handcrafted.Phog,
  "colour": handcrafted.Colour,
  "geometry": handcrafted.Geometry,
  "dinov2": dinov2.Dinov2,
  "siglip": siglip.Siglip,
}
_STATE_VERSION = 2


def create(
  kind: str, settings: Mapping[str, Any], training_photos: Sequence[Photo], seed: int
) -> Descriptor:
  """Returns a descriptor that is ready for use. Only `training_photos` shape what it learns."""
  return _configured(kind, settings).prepared(training_photos, seed)


def to_state(descriptor: Descriptor) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
  """Returns the descriptor as JSON values and arrays."""
  kind = next(kind for kind, cls in KINDS.items() if cls is type(descriptor))
  values = descriptor.values
  arrays = {name: value for name, value in values.items() if isinstance(value, np.ndarray)}
  settings = {name: value for name, value in values.items() if name not in arrays}
  return {"kind": kind, "version": _STATE_VERSION, **settings}, arrays


def from_state(settings: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Descriptor:
  """Undoes `to_state` of this release or of any earlier one."""
  plain = dict(settings)
  kind, version = plain.pop("kind"), plain.pop("version")
  if version > _STATE_VERSION:
    raise InputError(
      f"This model's {kind} descriptor was saved in format {version}, and this release reads "
      f"formats up to {_STATE_VERSION}. Upgrade comparative-sim."
    )
  fixed: dict[str, Any] = {name: np.asarray(array) for name, array in arrays.items()}
  if version == 1 and issubclass(_class(kind), PretrainedDescriptor):
    fixed["reads_preprocessor"] = False  # Its machines were trained on rows made without it.
  if issubclass(_class(kind), PretrainedDescriptor):
    fixed["reads_processor"] = False  # Unless the settings say otherwise.
  for field in dataclasses.fields(_class(kind)):
    if "recorded" in field.metadata and field.name in plain:
      fixed[field.name] = plain.pop(field.name)
  return dataclasses.replace(_configured(kind, plain), **fixed)


def _class(kind: str) -> type[Descriptor]:
  if kind not in KINDS:
    raise InputError(f"There is no descriptor {kind!r}. Choose one of {', '.join(KINDS)}.")
  return KINDS[kind]


def _configured(kind: str, settings: Mapping[str, Any]) -> Descriptor:
  cls = _class(kind)
  fields = {
    field.name: field
    for field in dataclasses.fields(cls)
    if field.default is not dataclasses.MISSING and "recorded" not in field.metadata
  }
  checked = {}
  for name, value in settings.items():
    if name not in fields:
      raise InputError(f"The {kind} descriptor has no setting {name!r}. {names.hint(name, fields)}")
    checked[name] = _checked(kind, fields[name], value)
  return cls(**checked)


def _checked(kind: str, field: dataclasses.Field, value: Any) -> Any:
  """Returns `value` as the type of the field's default, so that 1 and 1.0 share cached rows."""
  wanted: Any = type(field.default)
  if "range" in field.metadata:
    low, high = field.metadata["range"]
    expected = f"{'a whole' if wanted is int else 'a'} number from {low:,} to {high:,}"
    is_number = np.issubdtype(type(value), np.number)
    valid = is_number and low <= value <= high and wanted(value) == value
  else:
    expected, valid = f"of type {wanted.__name__}", isinstance(value, wanted)
  if not valid:
    raise InputError(f"The {kind} descriptor's {field.name!r} must be {expected}, got {value!r}.")
  return wanted(value)
