"""Annotated photographs and feature files, read into one form."""
