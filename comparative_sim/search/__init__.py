"""Finds objects in bare photographs: the index, queries, marks and export."""
