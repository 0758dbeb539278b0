"""Why regions scored as they did for one category. N: regions."""

from collections.abc import Mapping

import numpy as np

from comparative_sim.model import fusion, scoring
from comparative_sim.model.methods import COMPARATIVE
from comparative_sim.model.model import Model
from comparative_sim.model.old import kernels

_TYPICAL_ROWS = 256


def shares(model: Model, features: Mapping[str, np.ndarray], column: int) -> dict[str, np.ndarray]:
  """Returns each aspect's share [N] of the fused score. A term below 0 has no share."""
  scores = scoring.by_aspect(model, features, np.array([column]), [COMPARATIVE])[0][COMPARATIVE]
  terms = fusion.shares(fusion.inputs(scores, model.roles), model.fusion[COMPARATIVE])
  positive = {name: term[:, 0].clip(1e-9) for name, term in terms.items()}
  return {name: term / sum(positive.values()) for name, term in positive.items()}


def supporters(
  model: Model, features: np.ndarray, column: int, count: int
) -> tuple[np.ndarray, np.ndarray]:
  """Finds the kernel centres that raise each region's score most, in the general aspect.

  F(x) is a sum of terms a_i K(z_i, x). A centre raises the score by as much as its term exceeds
  the same term of a typical training region.

  Returns:
    The centres' rows in the model's sample [N, count], and their calibrated gains [N, count].
  """
  aspect = model.general
  bank = next(bank for bank in reversed(aspect.banks) if column in bank.columns)
  machine = bank.columns.tolist().index(column), list(aspect.settings).index(COMPARATIVE)
  used = np.flatnonzero(bank.coefficients[machine] > 0)
  rows = aspect.space.prepare(features)
  typical = aspect.rows[:: len(aspect.rows) // _TYPICAL_ROWS + 1]
  both = np.concatenate([rows, typical])
  kernel = np.asarray(kernels.matrix(aspect.space.kernel, both, aspect.rows[bank.centers]))[:, used]
  excess = kernel[: len(rows)] - kernel[len(rows) :].mean(0)
  spread = bank.calibration.high[machine] - bank.calibration.low[machine]
  gains = bank.coefficients[machine][used] * excess / (spread or 1)
  best = np.argsort(-gains, axis=1)[:, :count]
  return bank.centers[used][best], np.take_along_axis(gains, best, axis=1)
