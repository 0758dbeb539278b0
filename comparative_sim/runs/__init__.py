"""What `rank` does with the model of a run."""
