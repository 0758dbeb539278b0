"""Photographs without annotation files: one folder a class, or no classes at all."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from comparative_sim.data import files, splits
from comparative_sim.data.formats.base import Annotation, Entry, ReadState


class _Meaning(NamedTuple):
  """What a chain of folders says about the photographs in it."""

  name: str | None
  subset: str | None


def claim(tree: files.Tree) -> list[Path]:
  classes = {name for name, _ in _meanings(tree).values() if name}
  loose = sum(not tree.folders(path) for path in tree.pictures)
  # A folder of photographs may have one subfolder without being sorted into classes.
  return tree.pictures if len(classes) > 1 or (classes and not loose) else []


def read(paths: list[Path], state: ReadState) -> Iterator[Entry]:
  meanings = _meanings(state.tree)
  for path in paths:
    name, subset = meanings[state.tree.folders(path)]
    if name:
      yield Entry(path, [str(path)], annotations=[Annotation(name, None)], subset=subset)
    else:
      state.omit(path, "", "it is in no class's folder")


def _meanings(tree: files.Tree) -> dict[tuple[str, ...], _Meaning]:
  """Reads each chain of folders. The class is its first folder that is not mere layout."""
  chains = _without_image_folders(set(map(tree.folders, tree.pictures)))
  inner = [folders for folders in chains.values() if folders]
  _strip_wrappers(inner)
  is_split = _is_split(inner)
  found = {chain: _take_subset(folders) if is_split else None for chain, folders in chains.items()}
  _strip_wrappers([folders for folders in inner if folders])
  return {
    chain: _Meaning(folders[0] if folders else None, found[chain])
    for chain, folders in chains.items()
  }


def _without_image_folders(chains: set[tuple[str, ...]]) -> dict[tuple[str, ...], list[str]]:
  """Drops folders such as "images". But a "picture" or "frame" among classes is one of them."""

  def is_class(folder: str) -> bool:
    return not files.IMAGE_FOLDER.fullmatch(folder) and not splits.in_name(folder)

  parents = {chain[:n] for chain in chains for n, folder in enumerate(chain) if is_class(folder)}
  classes = {
    folder
    for chain in chains
    for n, folder in enumerate(chain)
    if chain[:n] in parents and not any(map(is_class, chain[n:]))
  }
  return {
    chain: [f for f in chain if f in classes or not files.IMAGE_FOLDER.fullmatch(f)]
    for chain in chains
  }


def _is_split(chains: list[list[str]]) -> bool:
  """Tells whether folders such as "train" and "valid" are subsets. They can be classes too."""
  if all(map(splits.of_folders, chains)):
    return True
  named = [(splits.in_name(folder), len(chain)) for chain in chains for folder in chain]
  present = {subset for subset, _ in named if subset}
  return "train" in present and len(present) > 1 and any(s and depth > 1 for s, depth in named)


def _take_subset(folders: list[str]) -> str | None:
  """Removes the folder that names a subset, and returns the subset."""
  exact = [folder for folder in folders if splits.of_folders([folder])]
  folder = next(iter(exact or filter(splits.in_name, folders)), None)
  if folder is None:
    return None
  folders.remove(folder)
  # An archive often unpacks to test/test. A last train/train is the vehicle.
  if folders[:1] == [folder] and (folders[1:] or splits.in_name(folder) != "train"):
    del folders[0]
  return splits.of_folders([folder]) or splits.in_name(folder)


def _strip_wrappers(chains: list[list[str]]) -> None:
  """Removes the leading folders that all chains share, as an unpacked archive has."""
  shared = len(os.path.commonprefix(chains))  # noqa: RUF071 (these are lists, not paths)
  for chain in chains:
    del chain[: min(shared, len(chain) - 1)]


def claim_bare(tree: files.Tree) -> list[Path]:
  return tree.pictures


def read_bare(paths: list[Path], state: ReadState) -> Iterator[Entry]:
  return (Entry(path, [str(path)]) for path in paths)
