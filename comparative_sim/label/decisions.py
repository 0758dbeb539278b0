"""What can be decided of a category in a photograph, and what a visit is if it has no name."""

YES, NO, UNSURE = "yes", "no", "unsure"
EMPTY, UNKNOWN = "empty", "unknown"
