"""From the learner's scores to probabilities, questions, counts and tables."""
