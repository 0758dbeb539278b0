"""The results in words. A tie or a loss is said as plainly as a win."""

import math
from typing import Literal, NamedTuple

from scipy import special

from comparative_sim.evaluation.evaluation import GROUPS, MAIN, Evaluation, Group, Metric
from comparative_sim.evaluation.metrics import Estimate, estimate
from comparative_sim.reports import grids, lineup

Verdict = Literal["ahead", "tie", "behind", "unknown"]

_NEGLIGIBLE = 0.001  # The last digit shown. A steady lead smaller than this is still a tie.
_PHRASES: dict[Verdict, str] = {"ahead": "is ahead of", "tie": "ties with", "behind": "is behind"}


class Headline(NamedTuple):
  """One figure for the top of the page."""

  label: str
  value: Estimate
  chance: float


def verdict(difference: Estimate) -> Verdict:
  """Judges a paired difference by whether its 95% interval, from Student's t, holds zero."""
  if math.isnan(difference.standard_error):
    return "unknown"
  margin = special.stdtrit(difference.count - 1, 0.975) * difference.standard_error
  if abs(difference.mean) <= max(margin, _NEGLIGIBLE):
    return "tie"
  return "ahead" if difference.mean > 0 else "behind"


def headlines(evaluation: Evaluation) -> list[Headline]:
  """Returns those of the main figures that could be measured."""
  chance = estimate(evaluation.correspondence.chance(len(evaluation.truth.categories)))
  found = [
    Headline("Balanced AUC", evaluation.mean("auc"), 0.5),
    Headline("With no example", evaluation.mean("auc", MAIN, "no_example"), 0.5),
    Headline("With few examples", evaluation.mean("auc", MAIN, "few_example"), 0.5),
    Headline("Matching accuracy", evaluation.mean("matching"), chance.mean),
  ]
  return [headline for headline in found if headline.value.count]


def standings(evaluation: Evaluation) -> list[str]:
  """Returns sentences that place the method among its baselines and controls, by AUC."""
  openings: dict[Group, str] = {"all": "Over all categories, the comparative method"}
  if evaluation.mean("auc", MAIN, "no_example").count < evaluation.mean("auc").count:
    openings["no_example"] = "With no example, it"
  rivals = [scorer for scorer in lineup.methods(evaluation)[1:] if scorer not in lineup.VARIANTS]
  sentences = []
  for group, opening in openings.items():
    verdicts = {rival: verdict(evaluation.advantage("auc", rival, group)) for rival in rivals}
    clauses = [
      f"{phrase} {_listed(labels)}"
      for kind, phrase in _PHRASES.items()
      if (labels := [lineup.label(r).lower() for r in rivals if verdicts[r] == kind])
    ]
    if clauses:
      sentences.append(f"{opening} {'; it '.join(clauses)}.")
  return sentences


def differences(evaluation: Evaluation) -> dict[str, dict[str, tuple[str, Verdict]]]:
  """Returns, by rival and then by column, the paired difference as text, and its verdict."""
  columns: dict[str, tuple[Metric, Group]] = {
    **{lineup.GROUP_LABELS[group]: ("auc", group) for group in GROUPS},
    "Matching": ("matching", "all"),
    "Against prototypes": ("prototype_auc", "all"),
  }
  return {
    lineup.label(rival): {
      title: _judged(evaluation.advantage(measure, rival, group))
      for title, (measure, group) in columns.items()
      if evaluation.mean(measure, MAIN, group).count
    }
    for rival in lineup.methods(evaluation)[1:]
  }


def _judged(difference: Estimate) -> tuple[str, Verdict]:
  return grids.with_error(difference, "+z.3f"), verdict(difference)


def _listed(items: list[str]) -> str:
  return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))
