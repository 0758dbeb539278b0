"""Chooses an aspect's kernel, and prepares features for it."""

import dataclasses
from collections.abc import Callable

import jax
import numpy as np

from comparative_sim.errors import InputError
from comparative_sim.model.old.kernels import Kernel

_FOR_HISTOGRAMS = ("intersection", "chi2")


@dataclasses.dataclass(frozen=True)
class Space:
  """A kernel and its input. D: features."""

  kernel: Kernel
  mean: np.ndarray  # [D] of the training rows

  def prepare(self, features: np.ndarray) -> np.ndarray:
    """Returns `features` [N, D] as the kernel takes them: for RBF, centred and of unit length."""
    rows = np.asarray(features, np.float32)
    if rows.shape[1] != len(self.mean):
      raise InputError(
        f"The model was trained on {len(self.mean)} features a region, and these regions have "
        f"{rows.shape[1]}. Describe them in the same way as the training regions."
      )
    resolve(self.kernel.name, rows.min(initial=0))
    if self.kernel.name != "rbf":
      return rows
    rows = rows - self.mean
    rows /= np.maximum(np.sqrt(np.einsum("nd,nd->n", rows, rows)), 1e-30)[:, None]
    return rows


def choose(kernel: str | Callable, gamma: float, features: np.ndarray) -> Space:
  """Returns the space for training `features` [P, D], given a config's `kernel`."""
  mean = features.mean(0, dtype=np.float64).astype(np.float32)
  kernel = resolve(kernel, features.min())
  if callable(kernel):
    _check_function(kernel, len(mean))
    return Space(Kernel("custom", gamma, kernel), mean)
  return Space(Kernel(kernel, float(gamma)), mean)


def resolve(kernel: str | Callable, lowest: float) -> str | Callable:
  """Settles "auto", given the `lowest` feature value, and checks that the kernel suits it."""
  if kernel in _FOR_HISTOGRAMS and lowest < 0:
    raise InputError(
      f"The {kernel} kernel takes no negative values, and the features go down to {lowest:.3g}. "
      "Train with the config key kernel=rbf, or supply histograms."
    )
  return ("intersection" if lowest >= 0 else "rbf") if kernel == "auto" else kernel


def _check_function(function: Callable, width: int) -> None:
  row = jax.ShapeDtypeStruct((width,), np.float32)
  cure = "It must take two rows [D] and return one number, using jax.numpy."
  try:
    shape = jax.eval_shape(function, row, row).shape
  except Exception as error:  # The function is the user's own code.
    cause = f"{type(error).__name__}: {error}".partition("\n")[0].rstrip(".")
    raise InputError(f"The kernel function failed with {cause}. {cure}") from error
  if shape:
    raise InputError(f"The kernel function returned the shape {shape}. {cure}")
