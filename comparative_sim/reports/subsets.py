"""The ways in which a report divides the categories. Each subset is a mask [C] with a label."""

import itertools
from collections.abc import Sequence

import numpy as np

from comparative_sim import names
from comparative_sim.data.similarity.table import Table
from comparative_sim.evaluation.evaluation import MAIN, Evaluation, Metric, Scorer
from comparative_sim.evaluation.metrics import Estimate, estimate

Subsets = dict[str, np.ndarray]

THRESHOLDS = (0.6, 0.7, 0.8, 0.9, 0.95)
_PAPER_TYPES = ("synonymous", "near synonymous", "different", "very different")


def by_type(table: Table) -> Subsets:
  """Divides by similarity type: the paper's types from closest to farthest, then any others."""
  types = [names.fold(category.type) for category in table]
  order = dict.fromkeys([*_PAPER_TYPES, *types])
  return {kind: np.array(types) == kind for kind in order if kind and kind in types}


def by_prototypes(evaluation: Evaluation) -> Subsets:
  return _bands(np.array([len(like) for like in evaluation.truth.prototypes]), (0, 1, 2, 3, 4, 5))


def by_examples(evaluation: Evaluation) -> Subsets:
  return _bands(np.asarray(evaluation.truth.examples), (0, 1, 2, 3, 6, 11))


def with_aspects(evaluation: Evaluation, aspects: Sequence[str]) -> np.ndarray:
  """Returns which categories [C] were measured in every one of `aspects`."""
  members = evaluation.test_counts > 0
  for aspect in aspects:
    members &= ~np.isnan(evaluation.values("auc", Scorer(aspect, MAIN.method)))
  return members


def means(
  evaluation: Evaluation, measure: Metric, scorer: Scorer, subsets: Subsets
) -> dict[str, Estimate]:
  """Returns the mean of `measure` over each subset."""
  values = evaluation.values(measure, scorer)
  return {label: estimate(values[members]) for label, members in subsets.items()}


def counts_above(evaluation: Evaluation, scorer: Scorer, members: np.ndarray) -> dict[str, int]:
  """Returns how many of the `members` [C] have an AUC above each threshold."""
  aucs = evaluation.values("auc", scorer)[members]
  return {str(threshold): int(np.sum(aucs > threshold)) for threshold in THRESHOLDS}


def _bands(counts: np.ndarray, starts: Sequence[int]) -> Subsets:
  """Divides `counts` [C] into the bands that begin at `starts`, leaving out the empty ones."""
  bands = {}
  for low, end in itertools.pairwise(starts):
    bands[str(low) if end == low + 1 else f"{low}-{end - 1}"] = (counts >= low) & (counts < end)
  bands[f"{starts[-1]}+"] = counts >= starts[-1]
  return {label: members for label, members in bands.items() if members.any()}
