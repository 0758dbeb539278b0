"""Kernel machines and their solvers, in pure JAX. Nothing here knows of files or names."""
