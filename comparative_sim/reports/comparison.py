"""What a report compares: the run, its methods and aspects, and subsets of its categories."""

import dataclasses
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from comparative_sim import names
from comparative_sim.annotations.similarity import Table
from comparative_sim.evaluation.evaluation import FINAL, GROUPS, MAIN, Evaluation, Group, ScoreKey
from comparative_sim.photos.regions import Photo, Region, Skipped

Subsets = dict[str, np.ndarray]  # A mask [C] of the categories, by label.

MIN_REGIONS = 20  # With fewer true regions, chance alone can move an AUC by 0.1.
THRESHOLDS = (0.6, 0.7, 0.8, 0.9, 0.95)
PAPER_METHODS = (MAIN, ScoreKey(FINAL, "baseline1"), ScoreKey(FINAL, "baseline2"))
ABLATIONS = (ScoreKey(FINAL, "unpartitioned"), ScoreKey(FINAL, "undiscounted"))

_BOX, _NAME = ScoreKey("box", MAIN.method), ScoreKey("name", MAIN.method)
_PAPER_TYPES = ("synonymous", "near synonymous", "different", "very different")
# By key, in the order of the tables: the label, and what it stands for.
_METHODS = {
  "comparative": ("Comparative", "the method; it ranks examples, then prototypes, then the rest"),
  "baseline1": ("Baseline 1", "the paper's plain SVM, which guesses with no example"),
  "baseline2": ("Baseline 2", "the paper's SVM that takes the prototypes for examples"),
  "baseline2_discounted": ("Discounted baseline 2", "not in the paper, but the closest rival"),
  "class_means": ("Class means", "the mean of own and prototype regions, less the mean of all"),
  "name": ("Name alone", "the category's name against the crop, with no training"),
  "box": ("Box alone", "the method on nothing but the box's size, shape and height"),
  "unpartitioned": ("No partition", "the method without the partition of the names"),
  "undiscounted": ("No discount", "the method without the discount"),
}


@dataclasses.dataclass(frozen=True)
class RunInfo:
  """What a report says of the run, besides the measurements."""

  title: str
  synthetic: bool
  data_summary: str  # One line.
  config_name: str  # The nearest built-in config, with the keys that differ.
  config: Mapping[str, Any]  # As JSON values.
  features: Mapping[str, str]  # What describes a region, by aspect.
  table: Table  # The likenesses that training used, in the order of the categories.
  training_counts: Mapping[str, int]  # Regions of the names that have any.
  all_test_regions: int  # More than were evaluated, if those are a sample.
  skipped: Sequence[Skipped] = ()
  notes: Sequence[str] = ()  # Sentences that qualify the results.
  # By method: the general aspect's lambda, A, B and C.
  settings: Mapping[str, Mapping[str, float]] = dataclasses.field(default_factory=dict)
  # By method: the strength of the discount with no example, and with some.
  discount: Mapping[str, Sequence[float]] = dataclasses.field(default_factory=dict)
  fusion: Mapping[str, float] = dataclasses.field(default_factory=dict)  # Weights, by aspect.
  regions: Sequence[tuple[Photo, Region]] | None = None  # [R], if the data has pictures.


def key(scorer: ScoreKey) -> str:
  """Returns what files call one of `methods`."""
  return scorer.method if scorer.aspect == FINAL else scorer.aspect


def label(scorer: ScoreKey) -> str:
  """Returns what people call one of `methods`."""
  return _METHODS[key(scorer)][0]


def meaning(scorer: ScoreKey) -> str:
  return _METHODS[key(scorer)][1]


def methods(evaluation: Evaluation) -> list[ScoreKey]:
  """Returns the comparative method, then the baselines, controls and ablations that were run."""
  present = (s for s in evaluation.results if s.aspect == FINAL or s in (_BOX, _NAME))
  return sorted(present, key=lambda scorer: list(_METHODS).index(key(scorer)))


def paper_methods(evaluation: Evaluation) -> list[ScoreKey]:
  """Returns the comparative method, and those of the paper's two baselines that were run."""
  return [scorer for scorer in PAPER_METHODS if scorer in evaluation.results]


def aspects(evaluation: Evaluation, run: RunInfo) -> list[str]:
  """Returns the aspects that were scored apart; none unless there are several."""
  scored = dict.fromkeys(scorer.aspect for scorer in evaluation.results if scorer.aspect != FINAL)
  own = [aspect for aspect in scored if aspect != _BOX.aspect or aspect in run.fusion]
  return own if len(own) > 1 else []


def groups(evaluation: Evaluation) -> dict[Group, str]:
  """Returns the label of each group that was measured. "All" stands only if both others do."""
  measured = ~np.isnan(evaluation.values("auc"))
  labels: dict[Group, str] = {}
  for group in GROUPS[1:]:
    if len(examples := evaluation.truth.examples[measured & evaluation.members(group)]):
      low, high = int(examples.min()), int(examples.max())
      span = f"{low:,} to " * (low < high) + names.counted(high, "example")
      labels[group] = f"With {span}" if high else "No example"
  return {"all": "All", **labels} if len(labels) > 1 else labels


def by_type(table: Table) -> Subsets:
  """Divides by similarity type: the paper's types from closest to farthest, then any others."""
  types = [names.fold(category.type) for category in table]
  order = dict.fromkeys([*_PAPER_TYPES, *types])
  return {kind: np.array(types) == kind for kind in order if kind and kind in types}


def by_prototypes(evaluation: Evaluation) -> Subsets:
  return _bands(np.array([len(like) for like in evaluation.truth.prototypes]), (0, 1, 2, 3, 4, 5))


def by_examples(evaluation: Evaluation) -> Subsets:
  return _bands(evaluation.truth.examples, (0, 1, 2, 3, 6, 11))


def with_aspects(evaluation: Evaluation, aspects: Sequence[str]) -> np.ndarray:
  """Returns which categories [C] were measured in every one of `aspects`."""
  members = evaluation.test_counts > 0
  for aspect in aspects:
    members &= ~np.isnan(evaluation.values("auc", ScoreKey(aspect, MAIN.method)))
  return members


def counts_above(evaluation: Evaluation, scorer: ScoreKey, group: Group) -> dict[str, int]:
  """Returns how many of the group's categories have an AUC above each threshold."""
  aucs = evaluation.values("auc", scorer)[evaluation.members(group)]
  return {str(threshold): int(np.sum(aucs > threshold)) for threshold in THRESHOLDS}


def share(evaluation: Evaluation, count: int) -> str:
  """Returns "3 of 21 categories", for a figure that rests on `count` of them."""
  total = len(evaluation.test_counts)
  return f"{count:,} of " * bool(count < total) + names.counted(total, "category")


def _bands(counts: np.ndarray, starts: Sequence[int]) -> Subsets:
  """Divides `counts` [C] into the bands that begin at `starts`, leaving out the empty ones."""
  bands = {}
  for low, end in itertools.pairwise(starts):
    bands[str(low) if end == low + 1 else f"{low}-{end - 1}"] = (counts >= low) & (counts < end)
  bands[f"{starts[-1]}+"] = counts >= starts[-1]
  return {name: members for name, members in bands.items() if members.any()}
