# SHIM
import sys

from comparative_sim.features import handcrafted

sys.modules[__name__] = handcrafted
