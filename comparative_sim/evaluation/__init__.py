"""Scores in, numbers out: AUC and AP, matching, and the evaluation of a run."""
