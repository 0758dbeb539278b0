# SHIM
from comparative_sim.evaluation.metrics import Estimate, estimate, median  # noqa: F401
