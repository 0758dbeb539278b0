"""The `dinov2` config, fused with what SigLIP makes of the category's name and description.

comparative-sim run --config=best --data=DATA --similar=TABLE --workdir=runs/best
"""

from comparative_sim.configs import dinov2
from comparative_sim.configs.default import aspect
from ml_collections import ConfigDict


def get_config() -> ConfigDict:
  config = dinov2.get_config()
  config.aspects.name = aspect("siglip")
  config.test_regions_per_name = 3  # SigLIP takes a network pass for every region.
  return config
