"""The two solvers, set up on one aspect's training rows and offered through the same calls.

Axis letters: P rows in the order of a `Grouping`, G groups, C categories, S settings, B centres.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import threadpoolctl
from ml_collections import ConfigDict

from comparative_sim.errors import InputError
from comparative_sim.evaluation.calibration import Calibration
from comparative_sim.model import sharding
from comparative_sim.model.grouping import Grouping, bucket, padded
from comparative_sim.model.old import kernels, online, projected
from comparative_sim.model.old.buffer import Machine
from comparative_sim.model.old.kernels import Kernel
from comparative_sim.model.old.objective import Roles, Weights

MAX_SHARED_CENTERS = 16_384  # Their kernel matrix is factorised.


class Projected:
  """Minibatch SGD in the span of centres that all categories share."""

  def __init__(self, kernel: Kernel, rows: np.ndarray, grouping: Grouping, config: ConfigDict):
    chosen = np.argsort(grouping.turns)[: config.budget]
    if len(chosen) > MAX_SHARED_CENTERS:
      raise InputError(f"The projected solver takes a budget of at most {MAX_SHARED_CENTERS:,}.")
    slots = min(config.budget, bucket(len(chosen)))
    self.centers = padded(chosen, slots)
    self._grouping, self._steps = grouping, config.steps

    kernel_rows = kernels.matrix(kernel, rows[padded(np.arange(len(rows)))], rows[self.centers])
    used = np.arange(slots) < len(chosen)
    # Lambda and the bias are stated for K(x, x) = 1, so the features' unit does not matter.
    self._scale = float(np.asarray(kernel_rows)[chosen, np.flatnonzero(used)].mean()) or 1.0
    self.offset = config.bias * self._scale
    mass = padded(_row_mass(grouping))
    with _blas().limit(limits=1, user_api="blas"):  # LAPACK's threads only get in XLA's way.
      span = projected.span(kernel_rows, self.centers, used, mass, self.offset)
      is_finite = np.isfinite(span.mean_square).all()
    if not (is_finite and np.isfinite(self._scale)):
      raise InputError("The kernel overflows or is NaN on these features. Scale them down.")
    self._local_span = span
    seed_key = np.array([0, config.seed], np.uint32)
    self._shared = sharding.replicate((span, grouping.groups, seed_key))
    self._kernel_rows = sharding.replicate(kernel_rows)

  def solve(self, roles: Roles, weights: Weights, keys: np.ndarray, total: int) -> np.ndarray:
    """Returns coefficients [C, S, B] for `roles` [C, G] and `weights` [C, S]."""
    weights = weights._replace(regularization=weights.regularization * self._scale)
    train = functools.partial(projected.train, *self._shared, steps=self._steps)
    return sharding.over_categories(train, roles, weights, keys)

  def combine_means(self, amounts: np.ndarray) -> np.ndarray:
    """Returns the coefficients [C, S, B] of the sum of `amounts` [C, S, G] of each group's mean."""
    return np.asarray(jnp.matmul(amounts, self._group_means, precision="highest"))

  def calibrate(self, coefficients: np.ndarray) -> Calibration:
    """Returns the extremes [C, S] of the machines' scores on the training rows."""
    extremes = functools.partial(_extremes, self._kernel_rows)
    low, high = np.empty((2, *coefficients.shape[:2]), np.float32)
    for members in sharding.chunks(len(coefficients)):
      low[members], high[members] = sharding.over_categories(extremes, coefficients[members])
    return Calibration(low, high)

  @functools.cached_property
  def _group_means(self) -> jax.Array:
    starts, sizes, _ = map(np.asarray, self._grouping.groups)
    sums = np.add.reduceat(
      np.asarray(self._local_span.coordinates)[: sizes.sum()], starts[sizes > 0]
    )
    means = np.zeros((len(sizes), sums.shape[1]), np.float32)
    means[sizes > 0] = sums / sizes[sizes > 0, None]
    return jnp.matmul(means, self._local_span.to_coefficients.T, precision="highest")


class Online:
  """Eq. 4 and 7. Any row may enter a category's buffer, so B = P, and most coefficients are 0."""

  offset = 0.0  # As printed, F has no bias.

  def __init__(self, kernel: Kernel, rows: np.ndarray, grouping: Grouping, config: ConfigDict):
    self.centers = padded(np.arange(len(rows)))
    self._kernel, self._rows, self._groups = kernel, rows[self.centers], grouping.groups
    self._limits = {"steps": config.steps, "budget": min(config.budget, len(self.centers))}

  def solve(self, roles: Roles, weights: Weights, keys: np.ndarray, total: int) -> np.ndarray:
    """As `Projected.solve`. There are `total` examples, T, and as many pairs, N."""
    train = functools.partial(online.train, self._kernel, self._rows, self._groups, **self._limits)
    terms = np.full(len(keys), total, np.float32)
    settings = (Weights(*fields) for fields in np.moveaxis(np.array(weights), 2, 0))
    return np.stack(
      [sharding.over_categories(train, roles, setting, terms, terms, keys) for setting in settings],
      1,
    )

  def combine_means(self, amounts: np.ndarray) -> np.ndarray:
    sizes = np.asarray(self._groups.sizes)
    coefficients = np.zeros((*amounts.shape[:2], len(self.centers)), np.float32)
    coefficients[..., : sizes.sum()] = np.repeat(amounts / np.maximum(sizes, 1), sizes, axis=2)
    return coefficients

  def calibrate(self, coefficients: np.ndarray) -> Calibration:
    scores = kernels.apply(self._kernel, Machine(self._rows, coefficients), self._rows)
    return Calibration(scores.min(0), scores.max(0))


Solver = Projected | Online
SOLVERS: dict[str, type[Solver]] = {"projected": Projected, "online": Online}


@jax.jit
def _extremes(kernel_rows: jax.Array, coefficients: jax.Array) -> tuple[jax.Array, jax.Array]:
  scores = jnp.einsum("csb,pb->csp", coefficients, kernel_rows, precision="highest")
  return scores.min(-1), scores.max(-1)


def _row_mass(grouping: Grouping) -> np.ndarray:
  _, sizes, mass = map(np.asarray, grouping.groups)
  return np.repeat(mass / np.maximum(sizes, 1), sizes).astype(np.float32)


@functools.cache
def _blas() -> threadpoolctl.ThreadpoolController:
  import scipy.linalg  # noqa: F401  JAX calls SciPy's LAPACK, which must be loaded to be found.

  return threadpoolctl.ThreadpoolController()
