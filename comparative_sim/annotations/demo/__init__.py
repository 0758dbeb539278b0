"""The synthetic scenes that `run` draws when it is given no data."""
