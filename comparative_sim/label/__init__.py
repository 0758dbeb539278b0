"""A probability and a decision for every photograph, and how many there are in all."""
