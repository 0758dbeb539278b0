"""The tables, figures and pages that people read."""
