"""Where files lie on this computer, by their content. What is made for sending names no folder.

So a gallery's marks, or a model, find their files through a note in the user's cache.
"""

import os
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from comparative_sim.features import cache, weights
from comparative_sim.features.recipes import Recipe


def remember(digest: str, path: Path) -> None:
  if find(digest) != path.absolute():
    cache.write(_key(digest), np.frombuffer(os.fsencode(path.absolute()), np.uint8))


def find(digest: str | None) -> Path | None:
  """Returns where that content was last seen. The caller checks that it is still there."""
  found = cache.read(_key(digest)) if digest else None
  return None if found is None else Path(os.fsdecode(found.tobytes()))


def without_folders(recipes: Mapping[str, Recipe]) -> dict[str, Recipe]:
  """Calls each network that lies in a folder by its name on the hub, or by that folder's name."""
  built_in = {pin.commit: name for name, pin in weights.PINS.items()}
  found = dict(recipes)
  for part, recipe in recipes.items():
    if (folder := Path(recipe.get("model", ""))).is_absolute():
      remember(recipe["revision"], folder)
      found[part] = {**recipe, "model": built_in.get(recipe["revision"], f"./{folder.name}")}
  return found


def with_folders(recipes: Mapping[str, Recipe]) -> dict[str, Recipe]:
  """Undoes `without_folders`, for the networks that this computer has."""
  found = dict(recipes)
  for part, recipe in recipes.items():
    if (folder := find(recipe.get("revision"))) and folder.is_dir():
      found[part] = {**recipe, "model": str(folder)}
  return found


def _key(digest: str) -> str:
  return cache.key("whereabouts", digest)
