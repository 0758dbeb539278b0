"""Scores in, numbers out: balanced AUC, calibration and matching."""
