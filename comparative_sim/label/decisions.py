"""What can be decided of a category in a photograph."""

YES, NO, UNSURE = "yes", "no", "unsure"
