"""What one machine is asked to learn, and the part that each group of rows plays in that."""

import dataclasses
import hashlib
from collections.abc import Mapping

import numpy as np

from comparative_sim import names
from comparative_sim.data.similarity.table import GENERAL, NEIGHBOURS, Category, Likeness
from comparative_sim.model.grouping import Grouping
from comparative_sim.model.old.objective import Roles

REJECTED = "\x01rejected"  # The name of the regions that a person marked as not this category.
_REJECTED_SHARE = 0.15  # Of the negatives. They are the hard ones, but more hides the category too.


@dataclasses.dataclass(frozen=True)
class Task:
  """One category in one aspect."""

  name: str
  likeness: Likeness
  examples: int  # Tp
  hides_rest: bool = False  # In tuning: it has more examples, which it must not see.
  rivals: tuple[str, ...] = ()  # The only names that supply negatives. Empty: all do.


def key(name: str, seed: int) -> np.ndarray:
  """Returns a category's random key [2], which does not depend on the other categories."""
  digest = hashlib.sha256(f"{seed} {names.fold(name)}".encode(errors="replace")).digest()
  return np.frombuffer(digest[:8], "<u4")


def likeness(category: Category, aspect: str) -> Likeness | None:
  """Returns the category's rows for an aspect. Lacking `general` rows, its others stand in."""
  stated = category.aspects.get(aspect, Likeness(()))
  if stated.similar:
    return stated
  if aspect != GENERAL:
    return None
  similar = (
    name for key, rows in category.aspects.items() if key != NEIGHBOURS for name in rows.similar
  )
  return Likeness(tuple(dict.fromkeys(similar)), stated.dissimilar)


def partitioned(task: Task, partition: Mapping[str, str]) -> Task:
  """The paper's cure for confusion: negatives from the own partition, prototypes from the others.

  If all of the category's prototypes share its partition, it keeps them.
  """
  own = partition.get(names.fold(task.name))
  if own is None:
    return task
  similar = task.likeness.similar
  outside = tuple(name for name in similar if partition.get(names.fold(name)) != own)
  return dataclasses.replace(
    task,
    likeness=Likeness(outside or similar, task.likeness.dissimilar),
    rivals=tuple(name for name, part in partition.items() if part == own),
  )


def roles(task: Task, grouping: Grouping) -> Roles:
  """Returns the task's four distributions over the groups [G]."""
  mass = np.asarray(grouping.groups.mass)
  named = grouping.mask([task.name])
  own = named & (np.cumsum(named) <= task.examples) if task.hides_rest else named
  similar = grouping.mask(task.likeness.similar) & ~named
  others = _narrowed((mass > 0) & ~named, grouping.mask(task.rivals) & ~similar)
  dissimilar = _narrowed(~named & ~similar & others, grouping.mask(task.likeness.dissimilar))
  rejected = _normalised(mass * grouping.mask([REJECTED]))

  def negatives(mask: np.ndarray) -> np.ndarray:
    return _normalised(
      (1 - _REJECTED_SHARE) * _normalised(mass * mask) + _REJECTED_SHARE * rejected
    )

  return Roles(
    own=_normalised(mass * own),
    similar=_normalised(mass * similar),
    others=negatives(others),
    dissimilar=negatives(dissimilar),
  )


def _narrowed(mask: np.ndarray, wanted: np.ndarray) -> np.ndarray:
  return mask & wanted if (mask & wanted).any() else mask


def _normalised(mass: np.ndarray) -> np.ndarray:
  return mass / (mass.sum() or 1)
