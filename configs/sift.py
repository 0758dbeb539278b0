"""The paper's SIFT words, with the balanced objective and the projected solver. No downloads.

  comparative-sim run --config=sift --data=DATA --similar=TABLE --workdir=runs/sift

On NYU Depth V2 and two cores: a balanced AUC of 0.733, in about 6 minutes, or 35 s with its
features cached.
"""

from comparative_sim.configs import default
from ml_collections import ConfigDict


def get_config() -> ConfigDict:
  config = default.get_config()
  config.methods = ("comparative", "baseline1", "baseline2", "class_means")
  config.aspects.box = default.aspect("geometry", rows="general", role="control")
  config.tune = True
  # Beside describing the photographs, more training costs next to nothing.
  config.budget, config.steps, config.sample_size = 1024, 64, 16_384
  return config
