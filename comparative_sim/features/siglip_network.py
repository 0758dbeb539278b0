# SHIM
import sys

from comparative_sim.features import siglip

sys.modules[__name__] = siglip
