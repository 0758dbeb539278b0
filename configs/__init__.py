"""The built-in configs, one file an experiment."""
