# SHIM
import sys

from comparative_sim.features import extraction

sys.modules[__name__] = extraction
