"""What is asked of an index: the prior from words, the one learner, its scores and its hits."""
