"""Descriptors that turn regions into vectors, and their cache."""
