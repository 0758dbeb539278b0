"""The comparative method, its baselines and its control, each as term weights of Eq. 2."""

from typing import NamedTuple

import numpy as np
from ml_collections import ConfigDict

from comparative_sim.model.old import objective
from comparative_sim.model.old.objective import Weights

COMPARATIVE = "comparative"
BASELINE1 = "baseline1"  # Eq. 1, the plain SVM. With no example, a random guess.
BASELINE2 = "baseline2"  # Similar regions as further positives.
CLASS_MEANS = "class_means"  # Baseline 2's terms, as a difference of means with no training.
UNPARTITIONED = "unpartitioned"  # The comparative method, blind to the partition.


class Setting(NamedTuple):
  """The free numbers of the objective. All categories share them."""

  regularization: float  # lambda
  A: float
  B: float
  C: float
  example_weight: float
  negative_weight: float

  @classmethod
  def of(cls, config: ConfigDict) -> "Setting":
    return cls(*(float(config[key]) for key in cls._fields))


class Recipe(NamedTuple):
  method: str
  setting: Setting


def weights(recipe: Recipe, examples: np.ndarray, total: int, weighting: str) -> Weights:
  """Returns the term weights [C] of categories with `examples` [C] among `total` regions."""
  method, setting = recipe
  if weighting == "printed":
    own, others = examples / total, 1 - examples / total
  else:  # With no example to balance them, negatives only push the similar regions down.
    own = others = (examples > 0).astype(float)
  own, others = setting.example_weight * own, setting.negative_weight * others
  alpha = objective.alpha(examples, setting.A, setting.B, setting.C)

  zero = np.zeros(len(examples))
  svm = Weights(own, others, zero, zero, zero, zero + setting.regularization)
  if method == BASELINE1:
    return svm
  if method == COMPARATIVE:
    return svm._replace(pairs=alpha)
  if method == BASELINE2 and weighting == "printed":
    return svm._replace(others=zero, similar=alpha, dissimilar=others)
  return svm._replace(
    others=zero, similar=alpha, dissimilar=setting.negative_weight * (own + alpha)
  )
