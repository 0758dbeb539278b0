"""The paper as printed: SIFT words, Eq. 2's own weights, and the online solver of Eq. 4 and 7.

  comparative-sim run --config=paper --data=DATA --similar=TABLE --workdir=runs/paper

On NYU Depth V2 and two cores: a balanced AUC of 0.662, in about 50 s once `sift` has run.
"""

from comparative_sim.configs import sift
from ml_collections import ConfigDict


def get_config() -> ConfigDict:
  config = sift.get_config()
  config.solver = "online"
  config.weighting = "printed"
  config.regularization = 5e-5
  config.bias = 0.0
  config.steps = 40_000  # One for each of about 20,000 negatives and 20,000 pairs.

  # The paper leaves these open.
  config.budget = config.sample_size = 4096
  config.A, config.B, config.C = 40.0, 0.0, 0.0
  config.table_levels = 64  # Its fast evaluation.
  config.tuning.alphas = (0.3, 3.0, 30.0)
  config.tuning.regularizations = (config.regularization,)
  config.tuning.episodes = 128
  config.tuning.effort = 0.125
  return config
