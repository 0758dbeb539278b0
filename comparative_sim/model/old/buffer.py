"""The model: a fixed-budget buffer of kernel centres and their coefficients.

Axis letters, here and in the rest of `machine`: B budget, C categories, D features, N rows.
"""

from typing import NamedTuple

import jax
import numpy as np

Array = np.ndarray | jax.Array


class Machine(NamedTuple):
  """F(x) = sum_i coefficients[i] K(centers[i], x). A coefficient of 0 marks a free slot.

  Machines that share their centres are one `Machine` with leading axes on the coefficients.
  """

  centers: Array  # [B, D]
  coefficients: Array  # [..., B]
