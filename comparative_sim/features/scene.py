# SHIM
import sys

from comparative_sim.features import sift

sys.modules[__name__] = sift
