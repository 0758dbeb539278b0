"""The model: a fixed-budget buffer of kernel centres and their coefficients."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from comparative_sim.core.kernels import Array, KernelFunction, gram


class Machine(NamedTuple):
  """F(x) = sum_i coefficients[i] K(centers[i], x). A coefficient of 0 marks a free slot.

  Machines that share their centres are one `Machine` with leading axes on the coefficients.
  """

  centers: Array  # [B, D]
  coefficients: Array  # [..., B]


def score(machine: Machine, rows: Array, kernel: KernelFunction) -> jax.Array:
  """F [N, ...] of `rows` [N, D], or F [...] of one row [D]."""
  similarities = gram(kernel, jnp.atleast_2d(rows), machine.centers)
  scores = jnp.inner(similarities, machine.coefficients, precision="highest")
  return scores[0] if jnp.ndim(rows) == 1 else scores
