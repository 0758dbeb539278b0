"""Opens SQLite files wherever they lie."""

import os
import sqlite3
from urllib.parse import quote


def connect(path: os.PathLike, options: str, patience: float = 5) -> sqlite3.Connection:
  """Opens a file with SQLite's URI `options`, and waits `patience` seconds for a lock."""
  # `Path.as_uri` makes a host of a network share's server, and SQLite refuses every host.
  name = quote(os.fsencode(path), safe="")
  return sqlite3.connect(f"file:{name}?{options}", patience, uri=True)
