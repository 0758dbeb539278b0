"""Drafts a similarity table from names alone."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from comparative_sim import names
from comparative_sim.errors import InputError
from comparative_sim.features import text
from comparative_sim.similarity.table import GENERAL, Category, Likeness, Table

_ENOUGH_REGIONS = 20
_PROTOTYPES = 3


def draft(counts: Mapping[str, int], wanted: Sequence[str] = ()) -> tuple[Table, str]:
  """Gives each category the common names whose meaning is nearest to its own.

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

  embeddings, source = text.embed_names([*common, *categories])
  prototypes, targets = np.split(embeddings - embeddings.mean(0), [len(common)])
  nearness = targets @ prototypes.T / np.linalg.norm(prototypes, axis=1).clip(1e-9)
  most = min(_PROTOTYPES, max(1, len(trained) // 4))  # Leave most names to be unlike.
  table = []
  for category, row in zip(categories, nearness, strict=True):
    similar = [common[i] for i in np.argsort(-row, kind="stable") if common[i] != category][:most]
    table.append(Category(category, {GENERAL: Likeness(tuple(similar))}))
  return tuple(table), source
