"""The `dinov2` config, fused with what SigLIP makes of the category's name.

  comparative-sim run --config=best --data=DATA --similar=TABLE --workdir=runs/best

On NYU Depth V2 and two cores: a balanced AUC of 0.960, in about 7 minutes once `dinov2` has run.

The name is compared with each region's crop. It also picks the nearest training names, which are
learned from as a second set of similar names.
"""

from comparative_sim.configs import dinov2
from comparative_sim.configs.default import aspect
from ml_collections import ConfigDict


def get_config() -> ConfigDict:
  config = dinov2.get_config()
  config.aspects.name = aspect("siglip", weight=2)
  config.aspects.neighbours = aspect("general")
  config.test_regions_per_name = 3  # SigLIP takes a network pass for every region.
  return config
