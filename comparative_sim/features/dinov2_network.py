# SHIM
import sys

from comparative_sim.features import dinov2

sys.modules[__name__] = dinov2
