"""A trained model: plain data, which `score` reads and `add` copies with one more category.

Axis letters: P kept training rows, D features, C categories, M methods, B centres, T points in
time.
"""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import jax
import numpy as np
import optax
from ml_collections import ConfigDict

from comparative_sim import names
from comparative_sim.annotations.similarity import GENERAL, NAME, Likeness, Table
from comparative_sim.core import Kernel, Machine, Terms
from comparative_sim.core.kernels import namespace
from comparative_sim.core.objective import MarginLoss
from comparative_sim.errors import InputError
from comparative_sim.model import problem
from comparative_sim.model.problem import COMPARATIVE, Setting
from comparative_sim.model.sample import TrainingSample

if TYPE_CHECKING:
  from comparative_sim.features.base import Descriptor

T = TypeVar("T")
_FOR_HISTOGRAMS = ("intersection", "chi2")


class _Static:
  """The fields that are not leaves. They cannot be hashed, so they are compared by identity."""

  def __init__(self, fields: dict[str, Any]):
    self.fields = fields
    self._ids = tuple(map(id, fields.values()))

  def __eq__(self, other: object) -> bool:
    return isinstance(other, _Static) and self._ids == other._ids

  def __hash__(self) -> int:
    return hash(self._ids)

  def __repr__(self) -> str:
    return f"<names and settings {hash(self) % 16**6:06x}>"


def _pytree(*leaves: str) -> Callable[[type[T]], type[T]]:
  """Makes a dataclass a pytree, whose children are the fields named in `leaves`."""

  def register(cls: type[T]) -> type[T]:
    def flatten(node: T) -> tuple[list[tuple[Any, Any]], _Static]:
      children = [(jax.tree_util.GetAttrKey(name), getattr(node, name)) for name in leaves]
      return children, _Static({k: v for k, v in vars(node).items() if k not in leaves})

    def unflatten(static: _Static, children: Any) -> T:
      return cls(**static.fields, **dict(zip(leaves, children, strict=True)))

    jax.tree_util.register_pytree_with_keys(cls, flatten, unflatten)
    return cls

  return register


class KernelSpace(NamedTuple):
  """A kernel and its input."""

  kernel: Kernel
  mean: np.ndarray  # [D] of the training rows

  @classmethod
  def of(cls, features: np.ndarray, kernel: str | Callable, gamma: float) -> "KernelSpace":
    """Returns the space for training `features` [P, D], given a config's `kernel`."""
    mean = features.mean(0, dtype=np.float64).astype(np.float32)
    kernel = resolve_kernel(kernel, features.min())
    if callable(kernel):
      row = jax.ShapeDtypeStruct(mean.shape, np.float32)
      check_function(kernel, "kernel function", "two rows [D] and return one number", (), row, row)
      return cls(Kernel("custom", float(gamma), function=kernel), mean)
    return cls(Kernel(kernel, float(gamma)), mean)

  def prepare(self, features: Any) -> Any:
    """Returns `features` [N, D] as the kernel takes them: for RBF, centred and of unit length."""
    xp = namespace(self, features)
    rows = xp.asarray(features, np.float32)
    if rows.shape[1] != len(self.mean):
      raise InputError(
        f"The model was trained on {len(self.mean)} features a region, and these regions have "
        f"{rows.shape[1]}. Describe them in the same way as the training regions."
      )
    if xp is np and self.kernel.name in _FOR_HISTOGRAMS:
      resolve_kernel(self.kernel.name, rows.min(initial=0))
    if self.kernel.name != "rbf":
      return rows
    rows = rows - self.mean
    rows /= xp.sqrt(xp.maximum(xp.einsum("nd,nd->n", rows, rows), 1e-36))[:, None]
    return rows


class RangeCalibration(NamedTuple):
  """Each machine's weakest and strongest response [...] on one set of regions, labels unseen."""

  low: np.ndarray
  high: np.ndarray

  def __call__(self, scores: Any) -> Any:
    """Maps `scores` [N, ...] linearly, so that `low` becomes 0 and `high` becomes 1."""
    spread = self.high - self.low
    return (scores - self.low) / (spread + (spread == 0))

  def take(self, index: Any) -> "RangeCalibration":
    return RangeCalibration(self.low[index], self.high[index])


@_pytree("space", "machine", "calibration")
@dataclasses.dataclass(frozen=True, eq=False)
class Aspect:
  """One way in which things can be alike, and every category's machines for it."""

  role: str  # "fused", "reported", "control", or "attribute": fused, and optional.
  table_aspect: str  # The rows of the similarity table that it learns from.
  descriptor: "Descriptor | None"  # None: the user brings the features.
  space: KernelSpace
  rows: np.ndarray  # [P, D] the sample's features, prepared
  settings: Mapping[str, Setting]  # [M] by method
  machine: Machine  # With coefficients [C, M, B].
  center_rows: np.ndarray  # [B] which of `rows` each centre is; -1 if that has been forgotten
  fitted: int  # So many centres are those of `fit`. The others came with added categories.
  calibration: RangeCalibration  # [C, M]
  present: np.ndarray  # [C] False where a category lacks the aspect

  def with_machines(
    self,
    columns: np.ndarray,
    center_rows: np.ndarray,
    coefficients: np.ndarray,
    calibration: RangeCalibration,
  ) -> "Aspect":
    """Puts `coefficients` [K, M, B'] on `center_rows` [B'] in `columns` [K], which may be new.

    A centre that the buffer lacks takes a free slot past the fitted ones, or a new slot.
    """
    count = max(len(self.present), int(columns.max(initial=-1)) + 1)
    buffer = _padded(self.machine.coefficients, count)
    buffer[columns] = 0
    is_used = coefficients.any((0, 1))
    wanted, coefficients = center_rows[is_used], coefficients[..., is_used]
    new = np.setdiff1d(wanted, self.center_rows)
    is_free = ~buffer.any((0, 1)) & ~np.isin(self.center_rows, wanted)
    spare = len(is_free) + np.arange(len(new))
    slots = np.r_[self.fitted + np.flatnonzero(is_free[self.fitted :]), spare][: len(new)]
    budget = max(len(is_free), int(slots.max(initial=-1)) + 1)
    holders, centers = _padded(self.center_rows, budget), _padded(self.machine.centers, budget)
    holders[slots], centers[slots] = new, self.rows[new]

    buffer = _padded(buffer, budget, axis=2)
    distinct, first = np.unique(holders, return_index=True)
    places = first[np.searchsorted(distinct, wanted)]
    np.add.at(buffer, np.ix_(columns, np.arange(buffer.shape[1]), places), coefficients)
    low, high, present = (_padded(old, count) for old in (*self.calibration, self.present))
    low[columns], high[columns], present[columns] = *calibration, True
    return dataclasses.replace(
      self,
      machine=Machine(centers, buffer),
      center_rows=holders,
      calibration=RangeCalibration(low, high),
      present=present,
    )


@_pytree("vocabulary", "texts", "calibration")
@dataclasses.dataclass(frozen=True, eq=False)
class NameAspect:
  """How well a region's crop suits the category's name, in a joint space of pictures and text."""

  role: str
  descriptor: "Descriptor"
  vocabulary: np.ndarray  # [V, D] the names that a region could have instead
  reference: np.ndarray  # [R, D] training crops, on which every name is calibrated
  texts: np.ndarray  # [C, D]
  calibration: RangeCalibration  # [C]
  table_aspect = NAME


@_pytree("coefficients", "biases")
@dataclasses.dataclass(frozen=True, eq=False)
class CommonNames:
  """Plain SVMs for the V commonest names, on the general aspect's fitted centres."""

  names: tuple[str, ...]
  coefficients: np.ndarray  # [V, fitted]
  biases: np.ndarray  # [V]


@_pytree("aspects", "known")
@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Model:
  """Trained categories. It is a pytree, whose leaves are the numbers that scoring reads.

  `categories`, `examples`, `methods`, `config`, `notes`, `history`, `machine` and `kernel` are
  public.
  """

  table: Table
  examples: np.ndarray  # [C] Tp
  config: ConfigDict
  sample: TrainingSample
  aspects: Mapping[str, Aspect | NameAspect]
  fusion: Mapping[str, Mapping[str, float]]  # By method, then by aspect.
  discount: Mapping[str, Sequence[float]]  # By method: with no example, and with some.
  known: CommonNames | None  # What the discount goes by.
  partition: Mapping[str, str]  # By folded name.
  history: Terms  # [C, T] each term's loss while `machine` was trained; NaN where it is not known
  added: tuple[str, ...] = ()  # The categories that `add` has taught or changed.
  notes: tuple[str, ...] = ()  # What a reader of its results should know.
  feature_titles: tuple[str, ...] = ()  # The columns of the data frame that it was trained on.
  loss: MarginLoss | None = None  # The caller's own, for `add`. Neither is in a checkpoint.
  optimizer: optax.GradientTransformation | None = None

  @property
  def categories(self) -> tuple[str, ...]:
    """The name of each column of the scores."""
    return tuple(category.name for category in self.table)

  @property
  def methods(self) -> tuple[str, ...]:
    return tuple(self.fusion)

  @property
  def machine(self) -> Machine:
    """The comparative method on the general aspect, with coefficients [C, B]."""
    centers, coefficients = self.general.machine
    return Machine(centers, coefficients[:, list(self.general.settings).index(COMPARATIVE)])

  @property
  def kernel(self) -> Kernel:
    return self.general.space.kernel

  @property
  def roles(self) -> dict[str, str]:
    return {name: aspect.role for name, aspect in self.aspects.items()}

  @property
  def general(self) -> Aspect:
    """The aspect that every category has."""
    aspect = self.aspects[GENERAL]
    assert isinstance(aspect, Aspect)
    return aspect

  def likenesses(self, aspect: str = GENERAL) -> tuple[Likeness | None, ...]:
    """Returns what each category was trained to be like in an aspect, if it has that."""
    rows = self.aspects[aspect].table_aspect
    tasks = {} if rows == NAME else problem.tasks(self.table, rows, self.examples, self.partition)
    return tuple(tasks[c].likeness if c in tasks else None for c in range(len(self.table)))

  def __repr__(self) -> str:
    return f"<Model of {names.counted(len(self.table), 'category')}: {', '.join(self.methods)}>"


def resolve_kernel(kernel: str | Callable, lowest: float) -> str | Callable:
  """Settles "auto", given the `lowest` feature value, and checks that the kernel suits it."""
  if kernel in _FOR_HISTOGRAMS and lowest < 0:
    raise InputError(
      f"The {kernel} kernel takes no negative values, and the features go down to {lowest:.3g}. "
      "Train with the config key kernel=rbf, or supply histograms."
    )
  return ("intersection" if lowest >= 0 else "rbf") if kernel == "auto" else kernel


def check_function(function: Callable, what: str, job: str, shape: tuple, *arguments: Any) -> None:
  """Refuses a user's function that JAX cannot trace, or whose result has another `shape`."""
  cure = f"It must take {job}, using jax.numpy."
  try:
    found = jax.eval_shape(function, *arguments).shape
  except Exception as error:  # The function is the user's own code.
    cause = f"{type(error).__name__}: {error}".partition("\n")[0].rstrip(".")
    raise InputError(f"The {what} failed with {cause}. {cure}") from error
  if found != shape:
    raise InputError(f"The {what} returned the shape {found}. {cure}")


def put(old: np.ndarray, column: int, new: np.ndarray) -> np.ndarray:
  """Returns `old` [C, ...] with `new` [1, ...] in a column that is new, or that it takes over."""
  return np.concatenate([old[:column], new, old[column + 1 :]])


def _padded(array: Any, length: int, axis: int = 0) -> np.ndarray:
  """Returns a copy with zeros appended along an axis."""
  widths = [(0, (length - size) * (number == axis)) for number, size in enumerate(array.shape)]
  return np.pad(array, widths)
