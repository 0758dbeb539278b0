"""One folder a class: each photograph is one region, named by its folder."""

import os
from collections.abc import Iterator
from pathlib import Path

from comparative_sim.datasets import files, locating, subsets
from comparative_sim.datasets.formats.base import Context, Entry, Mark


def claim(tree: files.Tree) -> list[Path]:
  classes = set(_classes(tree).values()) - {None}
  loose = sum(not tree.folders(path) for path in tree.pictures)
  # A folder of photographs may have one subfolder without being sorted into classes.
  return tree.pictures if len(classes) > 1 or (classes and not loose) else []


def read(paths: list[Path], context: Context) -> Iterator[Entry]:
  classes = _classes(context.tree)
  for path in paths:
    if name := classes[context.tree.folders(path)]:
      yield Entry(path, [str(path)], marks=[Mark(name, None)])
    else:
      context.omit(path, "", "it is in no class's folder")


def _classes(tree: files.Tree) -> dict[tuple[str, ...], str | None]:
  """Returns the class of each chain of folders: its first folder that is not mere layout."""
  chains = {
    chain: [folder for folder in chain if not locating.IMAGE_FOLDER.fullmatch(folder)]
    for chain in set(map(tree.folders, tree.pictures))
  }
  _strip_wrappers(list(chains.values()))
  # "train" is also a vehicle, so it means a subset only beside "val" or "test".
  named = {subsets.of_folders(folders) for folders in chains.values() if len(folders) > 1}
  named |= {subsets.of_folders(folders) for folders in chains.values()} - {"train"}
  if named - {None}:
    for folders in chains.values():
      if subset := next((name for name in folders if subsets.of_folders([name])), None):
        folders.remove(subset)
    _strip_wrappers(list(chains.values()))
  return {chain: folders[0] if folders else None for chain, folders in chains.items()}


def _strip_wrappers(chains: list[list[str]]) -> None:
  """Removes the leading folders that all chains share, as an unpacked archive has."""
  chains = [chain for chain in chains if chain]
  shared = len(os.path.commonprefix(chains))  # noqa: RUF071 (these are lists, not paths)
  for chain in chains:
    del chain[: min(shared, len(chain) - 1)]
