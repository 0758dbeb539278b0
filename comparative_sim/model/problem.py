"""What there is to learn: for each category, the part that each row plays and each term's weight.

Axis letters: N regions, P kept rows, G groups of rows, K tasks, D features.
"""

import collections
import dataclasses
import functools
import hashlib
import itertools
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from comparative_sim import core, names
from comparative_sim.annotations.similarity import (
  GENERAL,
  NEIGHBOURS,
  CategoryLikes,
  Likeness,
  Table,
)
from comparative_sim.core import Roles, Terms
from comparative_sim.errors import InputError
from comparative_sim.model import sample as sampling
from comparative_sim.model.sample import RegionLabels, TrainingSample

if TYPE_CHECKING:
  from comparative_sim.features.base import Descriptor
  from comparative_sim.features.extraction import Rows

COMPARATIVE = "comparative"
BASELINE1 = "baseline1"  # Eq. 1, the plain SVM. With no example, a random guess.
BASELINE2 = "baseline2"  # Similar regions as further positives.
CLASS_MEANS = "class_means"  # Baseline 2's terms, as a difference of means with no training.
UNPARTITIONED = "unpartitioned"  # The comparative method, blind to the partition.

# While a category is trained, the names of the regions that a person marked as something else.
REJECTED, LOOKALIKE = "\x01rejected", "\x01lookalike"
_MARKED_SHARE = 0.15  # Of their role. They are the hard rows, but more hides the category too.
MOST_SHOTS = 10  # Tuning shows a category at most so many of its examples.


@dataclasses.dataclass(frozen=True)
class AspectData:
  """An aspect before training: the features of all regions, and what was declared of it."""

  features: "Rows"  # [N, D]
  kernel: str | Callable = "auto"
  role: str = "fused"
  table_aspect: str = GENERAL
  weight: float = 1.0
  descriptor: "Descriptor | None" = None


@dataclasses.dataclass(frozen=True)
class TrainingData:
  """Training regions, their features, and what each category is like."""

  labels: RegionLabels
  aspects: Mapping[str, AspectData]
  table: Table
  partition: Mapping[str, str] = dataclasses.field(default_factory=dict)
  thumbnails: Callable[[np.ndarray], Sequence[bytes]] | None = None  # Of rows of the features.

  def __post_init__(self) -> None:
    check_contrast(self.table, set(self.labels.names.tolist()))

  @property
  def roles(self) -> dict[str, str]:
    return {name: aspect.role for name, aspect in self.aspects.items()}

  def sample(self, size: int, seed: int) -> tuple[TrainingSample, np.ndarray]:
    """Returns about `size` of the regions, and their rows [P] in the features."""
    whole_images = any(a.descriptor and a.descriptor.whole_image for a in self.aspects.values())
    return sampling.draw(self.labels, size, seed, with_contents=whole_images)


class Setting(NamedTuple):
  """The free numbers of the objective, named as in a config. All categories share them."""

  regularization: float  # lambda
  A: float
  B: float
  C: float
  example_weight: float
  negative_weight: float

  @classmethod
  def of(cls, values: Mapping[str, float]) -> "Setting":
    return cls(*(float(values[key]) for key in cls._fields))


@dataclasses.dataclass(frozen=True)
class CategoryTask:
  """One category in one aspect."""

  name: str
  likeness: Likeness
  examples: int  # Tp
  hides_rest: bool = False  # In tuning: it has more examples, which it must not see.
  rivals: tuple[str, ...] = ()  # The only names that supply negatives. Empty: all do.


@dataclasses.dataclass(frozen=True)
class Groups:
  """A sample's rows, in runs that play the same part for every category: usually one a name."""

  order: np.ndarray  # [P] the sample's rows, group by group
  sizes: np.ndarray  # [G]
  cumulative: np.ndarray  # [P + 1] the probability of the earlier rows, when any row will do
  of: Mapping[str, np.ndarray]  # The groups that show each folded name.
  turns: np.ndarray  # [P] in `order`; the rows with the earliest turns become kernel centres

  @functools.cached_property
  def edges(self) -> np.ndarray:
    """[G + 1] where each group starts in `order`, and where the last one ends."""
    return np.r_[0, np.cumsum(self.sizes)]

  @functools.cached_property
  def mass(self) -> np.ndarray:
    """[G] the probability of each group."""
    return np.diff(self.cumulative[self.edges])

  def merged(self, todo: Sequence[CategoryTask]) -> "Groups":
    """Joins the runs of groups that no task names, so that their number costs the tasks nothing."""
    lists = ((t.name, *t.likeness.similar, *t.likeness.dissimilar) for t in todo)
    rivals = {id(task.rivals): task.rivals for task in todo}.values()
    named = {REJECTED, LOOKALIKE}.union(*lists, *rivals)
    of = {key: self.of[key] for key in map(names.fold, named) if key in self.of}
    apart = np.concatenate([[0, len(self.sizes) - 1], *of.values()])
    cuts = np.unique([apart, apart + 1])
    of = {key: cuts.searchsorted(groups) for key, groups in of.items()}
    return dataclasses.replace(self, sizes=np.diff(self.edges[cuts]), of=of)

  def masks(self, lists: Sequence[Iterable[str]]) -> np.ndarray:
    """Returns which groups [K, G] show any name of each list."""
    masks = np.zeros((len(lists), len(self.sizes)), bool)
    known: dict[int, np.ndarray] = {}  # Many tasks may share one long list of rivals.
    for mask, wanted in zip(masks, lists, strict=True):
      if id(wanted) in known:
        mask[:] = known[id(wanted)]
        continue
      for name in wanted:
        mask[self.of.get(names.fold(name), slice(0))] = True
      known[id(wanted)] = mask
    return masks

  def per_row(self, amounts: np.ndarray) -> np.ndarray:
    """Divides `amounts` [..., G] among each group's rows [..., P], by their probability."""
    by_row = np.repeat(amounts / self.mass, self.sizes, axis=-1) * np.diff(self.cumulative)
    return by_row.astype(np.float32)

  def at(self, distributions: np.ndarray, quantiles: np.ndarray) -> np.ndarray:
    """Returns the places in `order` at `quantiles` [K, ...] of `distributions` [K, G].

    Uniform quantiles give a draw from each distribution. An all-zero one gives arbitrary rows.
    """
    count, width = distributions.shape
    reached = np.cumsum(distributions, dtype=float)
    ends = reached[width - 1 :: width, None]
    totals = np.diff(ends, axis=0, prepend=0)
    positions = ends - totals * (1 - quantiles.reshape(count, -1)).clip(1e-9, 1 - 1e-9)
    found = np.minimum(reached.searchsorted(positions), reached.size - 1)
    remaining = (reached[found] - positions) / np.maximum(distributions.ravel()[found], 1e-30)
    groups = found % width
    start, end = self.edges[groups], self.edges[groups + 1]
    places = self.cumulative.searchsorted(self.cumulative[end] - remaining * self.mass[groups]) - 1
    return places.clip(start, end - 1).reshape(quantiles.shape).astype(np.int32)

  def holding(self, places: np.ndarray) -> np.ndarray:
    """Returns the group of each place in `order`."""
    return self.edges.searchsorted(places, "right") - 1


def weights(
  method: str, setting: Setting, examples: np.ndarray, total: int, weighting: str
) -> Terms:
  """Returns a method as weights [K] of Eq. 2, for `examples` [K] among `total` regions."""
  if weighting == "printed":
    own, others = examples / total, 1 - examples / total
  else:  # With no example to balance them, negatives only push the similar regions down.
    own = others = (examples > 0).astype(float)
  own, others = setting.example_weight * own, setting.negative_weight * others
  alpha = core.alpha(examples, setting.A, setting.B, setting.C)

  zero = np.zeros(len(examples))
  svm = Terms(own, others, zero, zero, zero, zero + setting.regularization)
  if method == BASELINE1:
    return svm
  if method == COMPARATIVE:
    return svm._replace(pairs=alpha)
  if method == BASELINE2 and weighting == "printed":
    return svm._replace(others=zero, similar=alpha, dissimilar=others)
  return svm._replace(
    others=zero, similar=alpha, dissimilar=setting.negative_weight * (own + alpha)
  )


def roles(todo: Sequence[CategoryTask], groups: Groups) -> Roles:
  """Returns each role as a distribution over the groups [K, G]; all zeros where a task lacks it."""
  own = groups.masks([[task.name] for task in todo])
  unnamed = ~own
  for mask, task in zip(own, todo, strict=True):
    if task.hides_rest:
      mask[np.flatnonzero(mask)[task.examples :]] = False
  rejected, lookalike = groups.masks([[REJECTED], [LOOKALIKE]])
  similar = groups.masks([task.likeness.similar for task in todo]) & unnamed
  others = _narrowed(unnamed, groups.masks([task.rivals for task in todo]) & ~similar)
  listed = groups.masks([task.likeness.dissimilar for task in todo])
  dissimilar = _narrowed(others & ~(similar | lookalike), listed)

  def spread(mask: np.ndarray, marked: np.ndarray | None = None) -> np.ndarray:
    shares = _normalised(groups.mass * mask)
    if marked is None or not marked.any():
      return shares
    return _normalised((1 - _MARKED_SHARE) * shares + _MARKED_SHARE * spread(marked))

  return Roles(
    own=spread(own),
    similar=spread(similar, lookalike),
    others=spread(others, rejected | lookalike),
    dissimilar=spread(dissimilar, rejected),
  )


def tasks(
  table: Table,
  aspect: str,
  examples: np.ndarray,
  partition: Mapping[str, str],
  *,
  hide: bool = False,
) -> dict[int, CategoryTask]:
  """Returns, by column, the task of each category that has the table's `aspect`.

  A partition is the paper's cure for confusion: negatives come from the category's own part, and
  prototypes from the others. If all of its prototypes share its part, it keeps them.
  """
  members = {
    part: tuple(n for n in partition if partition[n] == part) for part in {*partition.values()}
  }
  found = {}
  for column, category in enumerate(table):
    if (stated := likeness(category, aspect)) is None:
      continue
    rivals: tuple[str, ...] = ()
    if partition and (own := partition.get(names.fold(category.name))) is not None:
      outside = tuple(name for name in stated.similar if partition.get(names.fold(name)) != own)
      stated, rivals = Likeness(outside or stated.similar, stated.dissimilar), members[own]
    found[column] = CategoryTask(category.name, stated, int(examples[column]), hide, rivals)
  return found


def likeness(category: CategoryLikes, aspect: str) -> Likeness | None:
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


def examples_of(table: Table, counts: Mapping[str, int]) -> np.ndarray:
  """Returns Tp [C], given the number of training regions of each name."""
  folded = {names.fold(name): count for name, count in counts.items()}
  return np.array([folded.get(names.fold(category.name), 0) for category in table], int)


def check_contrast(table: Table, training_names: Iterable[str]) -> None:
  """Refuses a category that has nothing to be told apart from."""
  known = {names.fold(name) for name in training_names}
  for category in table:
    stated, own = likeness(category, GENERAL), names.fold(category.name)
    similar = stated.similar if stated and own not in known else ()
    if len(known) <= len(similar) + 1 and known <= {own, *map(names.fold, similar)}:
      raise InputError(
        f"All training regions are {category.name!r} or like it, so there is nothing to tell it "
        "apart from. Add regions of other things, or list fewer similar names."
      )


def random_keys(categories: Iterable[str], seed: int) -> np.ndarray:
  """Returns each category's random bits [K, 8], which do not depend on the other categories."""
  texts = (f"{seed} {names.fold(name)}".encode(errors="replace") for name in categories)
  digests = b"".join(hashlib.sha256(text).digest() for text in texts)
  return np.frombuffer(digests, "<u4").reshape(-1, 8)


def by_name(
  sample: TrainingSample, weighting: str, seed: int, divisible: Collection[str] = ()
) -> Groups:
  """Makes a group of each name.

  Args:
    sample: the rows.
    weighting: "balanced" makes names equally likely, and "printed" regions.
    seed: orders each name's rows.
    divisible: folded names whose first rows are groups of one, so that the rest can be hidden.
  """
  turns = sampling.turns(sample.names, seed)
  distinct, codes, kept = np.unique(sample.names, return_inverse=True, return_counts=True)
  if weighting == "balanced":
    strata = sampling.strata(sample.names)
    row_mass = 1 / np.bincount(strata)[strata]
  else:
    totals = [sample.counts.get(name, count) for name, count in zip(distinct, kept, strict=True)]
    row_mass = (totals / kept)[codes]

  order = np.lexsort((turns, codes))
  folded = [names.fold(name) for name in distinct.tolist()]
  is_divisible = np.array([name in divisible for name in folded])[codes[order]]
  is_first = np.diff(codes[order], prepend=-1) > 0
  starts = np.flatnonzero(is_first | (is_divisible & (turns[order].astype(int) <= MOST_SHOTS)))
  firsts = [*np.flatnonzero(is_first[starts]).tolist(), len(starts)]
  members = (np.arange(*span) for span in itertools.pairwise(firsts))
  of = dict(zip(folded, members, strict=True))
  cumulative = np.r_[0, np.cumsum(_normalised(row_mass[order]))]
  return Groups(order, np.diff(starts, append=len(order)), cumulative, of, turns[order])


def by_image(sample: TrainingSample, seed: int) -> Groups:
  """Makes a group of each image, for a descriptor that is the same for all of its regions."""
  random = np.random.default_rng(seed)
  order = random.permutation(np.unique(sample.images, return_index=True)[1])
  showing = collections.defaultdict(list)
  for group, image in enumerate(sample.images[order].tolist()):
    for name in sample.contents[image]:
      showing[names.fold(name)].append(group)
  of = {name: np.array(groups) for name, groups in showing.items()}
  sizes, cumulative = np.ones(len(order), int), np.linspace(0, 1, len(order) + 1)
  return Groups(order, sizes, cumulative, of, np.arange(len(order), dtype=float))


def _narrowed(masks: np.ndarray, wanted: np.ndarray) -> np.ndarray:
  return masks & (wanted | ~(masks & wanted).any(1, keepdims=True))


def _normalised(mass: np.ndarray) -> np.ndarray:
  return mass / np.maximum(mass.sum(-1, keepdims=True), 1e-30)
