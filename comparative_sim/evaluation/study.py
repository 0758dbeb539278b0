# SHIM
from comparative_sim.evaluation.evaluation import FINAL, GroundTruth, ScoreBlock, Scorer  # noqa: F401

Series, Study = Scorer, GroundTruth
