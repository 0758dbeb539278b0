"""What names themselves tell: which training names are near one, and how well a crop suits it."""

import dataclasses
import math
from collections.abc import Iterable, Mapping, Sequence, Sized

import numpy as np

from comparative_sim import names
from comparative_sim.annotations.similarity import (
  GENERAL,
  NAME,
  NEIGHBOURS,
  CategoryLikes,
  Likeness,
  Table,
)
from comparative_sim.errors import InputError
from comparative_sim.features import name_vectors
from comparative_sim.features.base import Descriptor
from comparative_sim.model import score
from comparative_sim.model.model import Aspect, NameAspect, RangeCalibration, put
from comparative_sim.model.problem import AspectData

_ENOUGH_REGIONS = 20  # A name with fewer is rare.
_PROTOTYPE_REGIONS = 5
_PROTOTYPES = 5  # As many as the paper allows.
_NEIGHBOURS = 16
_MOST_RIVALS = 1024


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
  found, source = _nearest(
    categories, prototypes, _at_most(_PROTOTYPES, trained), name_vectors.MODEL
  )
  table = (CategoryLikes(c, {GENERAL: like}) for c, like in zip(categories, found, strict=True))
  return tuple(table), source


def with_neighbours(
  table: Table, counts: Mapping[str, int], model: str = name_vectors.MODEL
) -> Table:
  """Gives each category `NEIGHBOURS` rows, unless it has some: the nearest of all training names.

  A person lists a few common names. Rare ones are often nearer, and together have many regions.
  """
  trained = sorted(name for name, count in counts.items() if count)
  found, _ = _nearest([c.name for c in table], trained, _at_most(_NEIGHBOURS, trained), model)
  return tuple(
    dataclasses.replace(c, aspects={**c.aspects, NEIGHBOURS: c.aspects.get(NEIGHBOURS, like)})
    for c, like in zip(table, found, strict=True)
  )


def for_aspects(
  table: Table, counts: Mapping[str, int], aspects: Iterable[AspectData | Aspect | NameAspect]
) -> Table:
  """Drafts the rows of a neighbours aspect, if there is one, with the name aspect's model."""
  descriptors = {aspect.table_aspect: aspect.descriptor for aspect in aspects}
  if NEIGHBOURS not in descriptors:
    return table
  named = descriptors.get(NAME)
  return with_neighbours(table, counts, named.values["model"] if named else name_vectors.MODEL)


def name_aspect(
  data: AspectData, counts: Mapping[str, int], reference: np.ndarray, table: Table
) -> NameAspect:
  """Embeds the table's names, and calibrates them on the `reference` rows [R] of the features."""
  descriptor = data.descriptor
  if descriptor is None or not descriptor.costly:
    raise InputError(
      "An aspect that goes by the category's name needs the descriptor "
      f"{name_vectors.DESCRIPTOR!r}."
    )
  commonest = sorted(counts, key=lambda name: (-counts[name], name))[:_MOST_RIVALS]
  vocabulary = _embed(descriptor, [CategoryLikes(name, {}) for name in commonest])
  crops, texts = data.features[reference], _embed(descriptor, table)
  affinity = score.name_affinity(crops, texts, vocabulary)
  calibration = RangeCalibration(affinity.min(0), affinity.max(0))
  return NameAspect(data.role, descriptor, vocabulary, crops, texts, calibration)


def with_category(aspect: NameAspect, column: int, category: CategoryLikes) -> NameAspect:
  """Returns the aspect with `category` in a column that is new, or that it takes over."""
  text = _embed(aspect.descriptor, [category])
  affinity = score.name_affinity(aspect.reference, text, aspect.vocabulary)
  low, high = aspect.calibration
  calibration = RangeCalibration(
    put(low, column, affinity.min(0)), put(high, column, affinity.max(0))
  )
  return dataclasses.replace(aspect, texts=put(aspect.texts, column, text), calibration=calibration)


def _embed(descriptor: Descriptor, categories: Sequence[CategoryLikes]) -> np.ndarray:
  return name_vectors.embed(
    [category.name for category in categories],
    [category.description for category in categories],
    model=descriptor.values["model"],
  )


def _at_most(count: int, trained: Sized) -> int:
  return min(count, max(1, len(trained) // 4))  # Leave most names to be unlike.


def _nearest(
  categories: Sequence[str], known: Sequence[str], count: int, model: str
) -> tuple[list[Likeness], str]:
  """Returns the `count` other known names nearest to each category, and what was compared."""
  embeddings, source = name_vectors.embed_names([*known, *categories], model)
  candidates, targets = np.split(embeddings - embeddings[: len(known)].mean(0), [len(known)])
  nearness = targets @ candidates.T / np.linalg.norm(candidates, axis=1).clip(1e-9)
  found = []
  for category, row in zip(categories, nearness, strict=True):
    best = (known[i] for i in np.argsort(-row, kind="stable")[: count + 1])
    found.append(Likeness(tuple(n for n in best if names.fold(n) != names.fold(category))[:count]))
  return found, source
