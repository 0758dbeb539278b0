"""A trained model: plain data, which `scoring` reads and `adding` copies with one more category.

Axis letters: P kept training rows, D features, C categories, M methods, B centres.
"""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from ml_collections import ConfigDict

from comparative_sim import names
from comparative_sim.data.similarity.table import NAME, Table
from comparative_sim.evaluation.calibration import Calibration
from comparative_sim.features.base import Descriptor
from comparative_sim.model.methods import Setting
from comparative_sim.model.sample import Sample
from comparative_sim.model.space import Space


class Bank(NamedTuple):
  """The machines of K categories that were trained together, on shared centres."""

  columns: np.ndarray  # [K] which categories
  centers: np.ndarray  # [B] which of the aspect's rows
  coefficients: np.ndarray  # [K, M, B]
  calibration: Calibration  # [K, M]


@dataclasses.dataclass(frozen=True)
class Aspect:
  """One way in which things can be alike, and every category's machines for it."""

  role: str  # "fused", "reported", "control", or "attribute": fused, and optional.
  table_aspect: str  # The rows of the similarity table that it learns from.
  descriptor: Descriptor | None  # None: the user brings the features.
  space: Space
  rows: np.ndarray  # [P, D] the sample's features, prepared
  settings: Mapping[str, Setting]  # [M] by method
  banks: tuple[Bank, ...] = ()  # A category's machines are in the last bank that has its column.


@dataclasses.dataclass(frozen=True)
class NameAspect:
  """How well a region's crop suits the category's name, in a joint space of pictures and text."""

  role: str
  descriptor: Descriptor
  vocabulary: np.ndarray  # [V, D] the names that a region could have instead
  reference: np.ndarray  # [R, D] training crops, on which every name is calibrated
  texts: np.ndarray  # [C, D]
  calibration: Calibration  # [C]
  table_aspect = NAME


class Known(NamedTuple):
  """Plain SVMs for the V commonest names, on the general aspect."""

  names: tuple[str, ...]
  centers: np.ndarray  # [B] which of the aspect's rows
  coefficients: np.ndarray  # [V, B]
  biases: np.ndarray  # [V]


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Model:
  """Trained categories. `categories`, `examples`, `methods`, `config` and `notes` are public."""

  table: Table
  examples: np.ndarray  # [C] Tp
  config: ConfigDict
  sample: Sample
  aspects: Mapping[str, Aspect | NameAspect]
  fusion: Mapping[str, Mapping[str, float]]  # By method, then by aspect.
  discount: Mapping[str, Sequence[float]]  # By method: with no example, and with some.
  known: Known | None
  partition: Mapping[str, str]  # By folded name.
  notes: tuple[str, ...] = ()  # What a reader of its results should know.
  feature_titles: tuple[str, ...] = ()  # The columns of the data frame that it was trained on.

  @property
  def categories(self) -> tuple[str, ...]:
    """The name of each column of the scores."""
    return tuple(category.name for category in self.table)

  @property
  def methods(self) -> tuple[str, ...]:
    return tuple(self.fusion)

  @property
  def roles(self) -> dict[str, str]:
    return {name: aspect.role for name, aspect in self.aspects.items()}

  @property
  def general(self) -> Aspect:
    """The aspect that every category has."""
    aspect = self.aspects["general"]
    assert isinstance(aspect, Aspect)
    return aspect

  def __repr__(self) -> str:
    return f"<Model of {names.counted(len(self.table), 'category')}: {', '.join(self.methods)}>"
