"""Flags, messages and exit codes."""
