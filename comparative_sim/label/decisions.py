"""What can be decided of a category in a photograph, and what a visit is if it has no name."""

from comparative_sim.index.answers import EMPTY as EMPTY

YES, NO, UNSURE = "yes", "no", "unsure"
UNKNOWN = "unknown"
