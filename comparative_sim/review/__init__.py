"""The live page on which a person searches an index and marks its hits, and its server."""
