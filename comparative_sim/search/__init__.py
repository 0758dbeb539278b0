"""What is asked of an index: the prior from words, the learner, hits, labels and exports."""
