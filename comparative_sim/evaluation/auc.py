# SHIM
from comparative_sim.evaluation.metrics import balanced_auc, columns, name_weights, roc  # noqa: F401
