"""Gives each aspect that a config declares its features, from photographs or from the user."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from ml_collections import ConfigDict

from comparative_sim import names
from comparative_sim.configs import default
from comparative_sim.data.regions import Photo
from comparative_sim.data.similarity.table import GENERAL, NAME, NEIGHBOURS, Table
from comparative_sim.features import descriptors, geometry, processes
from comparative_sim.features.base import Descriptor
from comparative_sim.features.extraction import Rows
from comparative_sim.model import space
from comparative_sim.progress import log

BOX = "box"  # The control that sees nothing but the region's box.
_ATTRIBUTE_WEIGHT = 0.2
_BLOCK_ROWS = 8192


@dataclasses.dataclass(frozen=True)
class Source:
  """An aspect before training: what was declared of it, and the features of all regions."""

  role: str
  table_aspect: str
  kernel: str | Callable
  weight: float
  descriptor: Descriptor | None
  features: Rows


def from_photos(photos: Sequence[Photo], table: Table, config: ConfigDict) -> dict[str, Source]:
  """Describes every region. Codebooks are learned from the photographs that are not for testing."""
  declared = _declared(table, config)
  training = [photo for photo in photos if photo.split != "test"]
  made: dict[str, Descriptor] = {}
  for name, aspect in declared.items():
    if name != GENERAL and aspect.descriptor == GENERAL:
      made[name] = made[GENERAL]
    else:
      own = descriptors.create(aspect.descriptor, aspect.settings.to_dict(), training, config.seed)
      made[name] = processes.agreed(own)
  features = describe(photos, made)
  return {
    name: Source(
      aspect.role,
      names.fold(aspect.rows or name),
      aspect.kernel or config.kernel,
      aspect.weight,
      made[name],
      features[name],
    )
    for name, aspect in declared.items()
  }


def from_features(
  features: np.ndarray, training: np.ndarray, boxes: np.ndarray | None, config: ConfigDict
) -> dict[str, Source]:
  """Makes `features` [N, D] the only fused aspect. Their `training` rows decide the kernel."""
  parts = np.array_split(training, -(-len(training) // _BLOCK_ROWS))
  lowest = min(features[part].min() for part in parts)
  kernel = space.resolve(config.aspects.general.kernel or config.kernel, lowest)
  sources = {GENERAL: Source("fused", GENERAL, kernel, 1.0, None, features)}
  if boxes is not None and BOX in config.aspects:
    rows = geometry.from_boxes(boxes)
    sources[BOX] = Source("control", GENERAL, "intersection", 1.0, None, rows)
  return sources


def describe(photos: Sequence[Photo], by_aspect: Mapping[str, Descriptor]) -> dict[str, Rows]:
  """Returns each aspect's features [N, D]. Aspects that have one descriptor share an array."""
  distinct = {descriptor.fingerprint: descriptor for descriptor in by_aspect.values()}
  features = processes.describe(photos, distinct)
  return {name: features[descriptor.fingerprint] for name, descriptor in by_aspect.items()}


def _declared(table: Table, config: ConfigDict) -> dict[str, ConfigDict]:
  """Returns the config's aspects that the table has rows for, then the table's attributes."""
  in_table = dict.fromkeys(aspect for category in table for aspect in category.aspects)
  rows = {name: names.fold(aspect.rows or name) for name, aspect in config.aspects.items()}
  declared = {GENERAL: config.aspects.general}
  for name, aspect in config.aspects.items():
    if rows[name] in (*in_table, GENERAL, NAME, NEIGHBOURS):
      declared[name] = aspect
    elif aspect.role == "fused":
      log.info(f"No row of the table has {rows[name]!r} in its column `aspect`: that is left out.")
    else:  # It only informs, so the general rows will do.
      declared[name] = ConfigDict({**aspect.to_dict(), "rows": GENERAL})
  undeclared = [name for name in in_table if name not in (*rows, *rows.values(), NAME, "final")]
  if config.attributes and undeclared:
    log.info(
      f"Taken as attributes, since the config does not declare them: {', '.join(undeclared)}."
    )
    kernel = config.aspects.general.kernel
    attribute = default.aspect(GENERAL, kernel=kernel, role="attribute", weight=_ATTRIBUTE_WEIGHT)
    declared |= dict.fromkeys(undeclared, attribute)
  return declared
