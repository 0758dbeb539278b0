"""Photographs without annotations."""

from collections.abc import Iterator
from pathlib import Path

from comparative_sim.data import files
from comparative_sim.data.formats.base import Context, Entry


def claim(tree: files.Tree) -> list[Path]:
  return tree.pictures


def read(paths: list[Path], context: Context) -> Iterator[Entry]:
  return (Entry(path, [str(path)]) for path in paths)
