"""Photographs without annotation files: one folder a class, or no classes at all."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from comparative_sim.annotations import splits
from comparative_sim.annotations.formats.base import ImageEntry, Instance, ReadState
from comparative_sim.errors import InputError
from comparative_sim.names import counted
from comparative_sim.photos import files
from comparative_sim.progress import log

# Folders that are named for where or when the photographs were taken.
_GROUP = re.compile(
  r"(station|site|cam(era)?|trap|ct|loc(ation)?|plot|transect|deployment|survey|session|visit|batch"
  r"|card|day|week|fold|part|group|subject|patient|user)s?([-_ .]+\w+|[a-z]?\d+[a-z]?|(?-i:[A-Z]))"
  r"|dcim|\d{3}[a-z_]\w{4}|(19|20)\d\d([-_. ]?\d\d){0,2}",
  re.IGNORECASE,
)
_CODE = re.compile(r"[a-z]{0,4}[-_ ]?\d[-_\d]*[a-z]?|[a-z]", re.IGNORECASE)  # "B04", "A"

_Chain = tuple[str, ...]  # The folders between the root and a photograph.


class _Meaning(NamedTuple):
  """What a chain of folders says about the photographs in it."""

  levels: list[str]  # Its folders that are not mere layout.
  subset: str | None


def classes(tree: files.Tree) -> set[str]:
  """Returns the names of the folders that would be classes."""
  chains = [levels for levels, _ in _meanings(tree).values() if levels]
  level = _class_level(chains)
  return {chain[level - 1] for chain in chains if len(chain) >= level}


def claim(tree: files.Tree) -> list[Path]:
  if all(path.stem.endswith("_leftImg8bit") for path in tree.pictures):
    return []  # Cityscapes' folders are cities.
  count = len(classes(tree))
  loose = sum(not tree.folders(path) for path in tree.pictures)
  # A folder of photographs may have one subfolder without being sorted into classes.
  return tree.pictures if count > 1 or (count and not loose) else []


def read(paths: list[Path], state: ReadState) -> Iterator[ImageEntry]:
  meanings = _meanings(state.tree)
  chains = sorted(levels for levels, _ in meanings.values() if levels)
  level = state.class_level or _class_level(chains)
  if level > (deepest := max(map(len, chains))):
    raise InputError(
      f"--class_level={level}, but {state.tree.path} has {counted(deepest, 'level')} of folders "
      "that could be classes. Choose a lower one."
    )
  if state.class_level is None:
    _tell_of_level(chains, level)
  for path in paths:
    levels, subset = meanings[state.tree.folders(path)]
    if len(levels) >= level:
      yield ImageEntry(
        path, [str(path)], annotations=[Instance(levels[level - 1], None)], subset=subset
      )
    else:
      state.omit(path, "", "it is in no class's folder")


def claim_bare(tree: files.Tree) -> list[Path]:
  return tree.pictures


def read_bare(paths: list[Path], state: ReadState) -> Iterator[ImageEntry]:
  return (ImageEntry(path, [str(path)]) for path in paths)


def _class_level(chains: list[list[str]]) -> int:
  """Returns the first level, from 1, whose folders are not plainly stations, dates or the like."""
  for level in range(1, max(map(len, chains), default=0) + 1):
    found = {chain[level - 1] for chain in chains if len(chain) >= level}
    below = _below(chains, level)
    repeats = 2 * len({chain[level] for chain in below}) <= len({*map(tuple, below)})
    if not all(_GROUP.fullmatch(name) or (repeats and _CODE.fullmatch(name)) for name in found):
      return level
    if not below:
      break
  return 1


def _below(chains: list[list[str]], level: int) -> list[list[str]]:
  """Returns the chains up to the next level, if most of the folders at `level` lead on to one."""
  below = [chain[: level + 1] for chain in chains if len(chain) > level]
  parents = {tuple(chain[:level]) for chain in chains if len(chain) >= level}
  return below if 2 * len({tuple(chain[:level]) for chain in below}) > len(parents) else []


def _tell_of_level(chains: list[list[str]], level: int) -> None:
  def examples(at: int) -> str:
    return ", ".join(sorted({chain[at - 1] for chain in chains if len(chain) >= at})[:3])

  chosen = f"The classes are the folders at level {level}, such as {examples(level)}."
  below = {chain[level] for chain in _below(chains, level)}
  if len(below) > 1 and not all(_GROUP.fullmatch(name) for name in below):
    log.warning(
      f"{chosen} For those such as {examples(level + 1)}, give --class_level={level + 1}."
    )
  elif level > 1:
    log.info(f"{chosen} For those such as {examples(1)}, give --class_level=1.")


def _meanings(tree: files.Tree) -> dict[_Chain, _Meaning]:
  chains = _without_image_folders(set(map(tree.folders, tree.pictures)))
  inner = [folders for folders in chains.values() if folders]
  _strip_wrappers(inner)
  is_split = _is_split(inner)
  found = {chain: _take_subset(folders) if is_split else None for chain, folders in chains.items()}
  _strip_wrappers([folders for folders in inner if folders])
  return {chain: _Meaning(folders, found[chain]) for chain, folders in chains.items()}


def _without_image_folders(chains: set[_Chain]) -> dict[_Chain, list[str]]:
  """Drops folders such as "images". But a "picture" or "frame" among classes is one of them."""

  def is_class(folder: str) -> bool:
    return not files.IMAGE_FOLDER.fullmatch(folder) and not splits.in_name(folder)

  parents = {chain[:n] for chain in chains for n, folder in enumerate(chain) if is_class(folder)}
  kept = {
    folder
    for chain in chains
    for n, folder in enumerate(chain)
    if chain[:n] in parents and not any(map(is_class, chain[n:]))
  }
  return {
    chain: [f for f in chain if f in kept or not files.IMAGE_FOLDER.fullmatch(f)]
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
