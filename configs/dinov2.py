"""DINOv2 features, with regions of known names discounted. The default for photographs.

  comparative-sim run --config=dinov2 --data=DATA --similar=TABLE --workdir=runs/dinov2

On NYU Depth V2 and two cores: a balanced AUC of 0.900, in about 6 minutes, or 40 s with its
features cached.

For a larger encoder, add --config.aspects.general.settings.model=facebook/dinov2-base.
"""

from comparative_sim.configs import sift
from comparative_sim.configs.default import aspect
from ml_collections import ConfigDict


def get_config() -> ConfigDict:
  config = sift.get_config()
  config.aspects.general = aspect("dinov2")
  config.discount = None
  config.steps, config.sample_size = 32, 4096  # With more, held-out training images gain nothing.
  return config
