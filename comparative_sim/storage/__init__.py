"""Checkpoints and the workdir."""
