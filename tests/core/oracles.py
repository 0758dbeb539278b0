"""The kernels, each beside an independent formula, and rows to try them on."""

import jax.numpy as jnp
import numpy as np
from sklearn.metrics import pairwise

from comparative_sim.core import Kernel, Machine

WIDTH, BUDGET = 37, 21
KERNELS = {
  "intersection": Kernel("intersection"),
  "chi2": Kernel("chi2"),
  "rbf": Kernel("rbf", gamma=0.3),
  "linear": Kernel("linear"),
  "custom": Kernel("custom", function=lambda x, z: jnp.exp(-0.2 * jnp.abs(x - z).sum())),
}
ORACLES = {
  "intersection": lambda x, z: np.minimum(x[:, None], z).sum(-1),
  # scikit-learn's is -sum (x - z)^2 / (x + z) = sum 4 x z / (x + z) - sum x - sum z.
  "chi2": lambda x, z: (pairwise.additive_chi2_kernel(x, z) + x.sum(1)[:, None] + z.sum(1)) / 2,
  "rbf": lambda x, z: pairwise.rbf_kernel(x, z, gamma=0.3),
  "linear": pairwise.linear_kernel,
  "custom": lambda x, z: pairwise.laplacian_kernel(x, z, gamma=0.2),
}


def histograms(count, seed=0):
  """Rows that range from empty to full."""
  rng = np.random.default_rng(seed)
  return rng.random((count, WIDTH)) * (rng.random((count, WIDTH)) < rng.random((count, 1)) ** 2)


def machine(*leading):
  return Machine(histograms(BUDGET, 1), np.random.default_rng(2).normal(size=(*leading, BUDGET)))
