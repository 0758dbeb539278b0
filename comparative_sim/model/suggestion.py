"""Drafts rows of a similarity table from names alone."""

import dataclasses
import math
from collections.abc import Mapping, Sequence, Sized

import numpy as np

from comparative_sim import names
from comparative_sim.data.similarity.table import GENERAL, NEIGHBOURS, Category, Likeness, Table
from comparative_sim.errors import InputError
from comparative_sim.features import siglip, text

_ENOUGH_REGIONS = 20  # A name with fewer is rare.
_PROTOTYPE_REGIONS = 5
_PROTOTYPES = 5  # As many as the paper allows.
_NEIGHBOURS = 16


def draft(counts: Mapping[str, int], wanted: Sequence[str] = ()) -> tuple[Table, str]:
  """Gives each category the well-known names whose meaning is nearest to its own.

  Args:
    counts: every name in the data, with its number of training regions.
    wanted: the categories. If empty, the rare names; if none is rare, all names.

  Returns:
    The table, and what the names were compared by.
  """
  trained = {name: count for name, count in counts.items() if count}
  if not trained:
    raise InputError("The data has no named training regions that a category could be like.")
  enough = min(_ENOUGH_REGIONS, math.ceil(np.median(sorted(trained.values())[::-1][:20]) / 2))
  common = sorted(name for name, count in trained.items() if count >= enough)
  spelling = {names.fold(name): name for name in [*map(names.tidy, wanted), *counts]}
  categories = list(dict.fromkeys(spelling[names.fold(name)] for name in wanted))
  categories = categories or sorted(set(counts) - set(common)) or common

  prototypes = sorted(name for name, n in trained.items() if n >= min(enough, _PROTOTYPE_REGIONS))
  found, source = _nearest(categories, prototypes, _at_most(_PROTOTYPES, trained), siglip.MODEL)
  table = (Category(c, {GENERAL: like}) for c, like in zip(categories, found, strict=True))
  return tuple(table), source


def with_neighbours(table: Table, counts: Mapping[str, int], model: str = siglip.MODEL) -> Table:
  """Gives each category `NEIGHBOURS` rows, unless it has some: the nearest of all training names.

  A person lists a few common names. Rare ones are often nearer, and together have many regions.
  """
  trained = sorted(name for name, count in counts.items() if count)
  found, _ = _nearest([c.name for c in table], trained, _at_most(_NEIGHBOURS, trained), model)
  return tuple(
    dataclasses.replace(c, aspects={**c.aspects, NEIGHBOURS: c.aspects.get(NEIGHBOURS, like)})
    for c, like in zip(table, found, strict=True)
  )


def _at_most(count: int, trained: Sized) -> int:
  return min(count, max(1, len(trained) // 4))  # Leave most names to be unlike.


def _nearest(
  categories: Sequence[str], known: Sequence[str], count: int, model: str
) -> tuple[list[Likeness], str]:
  """Returns the `count` other known names nearest to each category, and what was compared."""
  embeddings, source = text.embed_names([*known, *categories], model)
  candidates, targets = np.split(embeddings - embeddings[: len(known)].mean(0), [len(known)])
  nearness = targets @ candidates.T / np.linalg.norm(candidates, axis=1).clip(1e-9)
  found = []
  for category, row in zip(categories, nearness, strict=True):
    best = (known[i] for i in np.argsort(-row, kind="stable")[: count + 1])
    found.append(Likeness(tuple(n for n in best if names.fold(n) != names.fold(category))[:count]))
  return found, source
