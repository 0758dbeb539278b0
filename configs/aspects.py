"""Texture, shape and scene, each learned from its own rows of the table, then fused.

  comparative-sim run --config=aspects --data=DATA --similar=TABLE --workdir=runs/aspects

On NYU Depth V2 and two cores: a balanced AUC of 0.745, in about 8 minutes once `sift` has run.

For the paper's fusion weights, add --config.learn_fusion=False.
To fuse colour as well, add --config.aspects.colour.role=fused.
"""

from comparative_sim.configs import sift
from comparative_sim.configs.default import aspect
from ml_collections import ConfigDict


def get_config() -> ConfigDict:
  config = sift.get_config()
  config.aspects.general.role = "reported"
  config.aspects.texture = aspect("sift", weight=0.554)
  config.aspects.shape = aspect("phog", weight=0.341)
  config.aspects.scene = aspect("scene", weight=0.106)
  config.aspects.colour = aspect("colour", role="reported", weight=0.2)
  config.attributes = True
  return config
