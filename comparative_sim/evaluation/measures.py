"""How well one column of scores finds one category. R: test regions."""

from typing import NamedTuple

import numpy as np

from comparative_sim.evaluation import auc

HIT_RANK = 50  # A search is a hit when a true region ranks this high.
TOP = 5  # Top-ranked regions kept for the report.
_ROC_STEPS = 12
_SAMPLE = 4096


class Target(NamedTuple):
  """The rows of the study that matter to one category."""

  own: np.ndarray
  prototypes: np.ndarray


class Outcome(NamedTuple):
  """One series on one category. Without test regions or scores, the defaults stand."""

  auc: float = np.nan
  prototype_auc: float = np.nan  # Against the category's own prototypes only.
  best_rank: float = np.nan  # Of the best true region, from 1, behind every region that it ties.
  best_region: int | None = None  # Its row.
  top: tuple[int, ...] = ()  # Rows, best first.
  roc: np.ndarray | None = None  # [points, 2] false and true positive rates, thinned


def measure(scores: np.ndarray, target: Target, weights: np.ndarray) -> Outcome:
  """Measures `scores` [R], given the regions' name `weights` [R]."""
  if not len(scores) or np.isnan(scores[0]):
    return Outcome()
  top = _top(scores, target.own)
  curve = auc.roc(scores, target.own, weights)
  if curve is None:
    return Outcome(top=top)
  own_scores = scores[target.own]
  best = own_scores.max()
  rivals = np.concatenate([target.own, target.prototypes])
  among_prototypes = auc.roc(scores[rivals], np.arange(len(target.own)), weights[rivals])
  return Outcome(
    auc=curve.area(),
    prototype_auc=among_prototypes.area() if among_prototypes else np.nan,
    best_rank=1 + int(np.count_nonzero(scores >= best) - np.count_nonzero(own_scores == best)),
    best_region=int(target.own[own_scores.argmax()]),
    top=top,
    roc=curve.corners(_ROC_STEPS),
  )


def _top(scores: np.ndarray, own: np.ndarray) -> tuple[int, ...]:
  """Returns the best rows. Among equal scores, the category's `own` rows come last."""
  sample = scores[:: len(scores) // _SAMPLE + 1]
  floor = np.sort(sample)[-TOP:][0]  # The sample's top few bound the whole column's from below.
  rows = np.flatnonzero(scores >= floor)
  order = np.lexsort((np.isin(rows, own, kind="table"), -scores[rows]))
  return tuple(rows[order[:TOP]].tolist())
