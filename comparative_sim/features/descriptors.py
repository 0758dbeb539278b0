"""The kinds of descriptor, and how one is made from settings or from a checkpoint.

To add a kind, subclass `Descriptor` in a module of its own and list it in `KINDS`.
"""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from comparative_sim import names
from comparative_sim.data.regions import Photo
from comparative_sim.errors import InputError
from comparative_sim.features import colour, dinov2, geometry, phog, scene, sift, siglip
from comparative_sim.features.base import Descriptor

KINDS: dict[str, type[Descriptor]] = {
  "sift": sift.Sift,
  "scene": scene.Scene,
  "phog": phog.Phog,
  "colour": colour.Colour,
  "geometry": geometry.Geometry,
  "dinov2": dinov2.Dinov2,
  "siglip": siglip.Siglip,
}
_STATE_VERSION = 1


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
  learned: dict[str, Any] = {name: np.asarray(array) for name, array in arrays.items()}
  return dataclasses.replace(_configured(kind, plain), **learned)


def _configured(kind: str, settings: Mapping[str, Any]) -> Descriptor:
  if kind not in KINDS:
    raise InputError(f"There is no descriptor {kind!r}. Choose one of {', '.join(KINDS)}.")
  cls = KINDS[kind]
  fields = {f.name: f for f in dataclasses.fields(cls) if f.default is not dataclasses.MISSING}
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
