"""Scores in, numbers out: AUC and AP, calibration, matching, and the evaluation of a run."""
