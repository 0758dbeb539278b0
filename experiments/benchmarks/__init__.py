"""The parts of `benchmark.py`. Each returns the rows of one table."""
