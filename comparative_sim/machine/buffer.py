"""The model: a fixed-budget buffer of kernel centres and their coefficients.

Axis letters, here and in the rest of `machine`: B budget, C categories, D features, N rows.
"""

from typing import NamedTuple

import jax


class Machine(NamedTuple):
  """F(x) = sum_i coefficients[i] K(centers[i], x). A coefficient of 0 marks a free slot.

  Machines that share their centres are one `Machine` with leading axes on the coefficients.
  """

  centers: jax.Array  # [B, D]
  coefficients: jax.Array  # [..., B]
