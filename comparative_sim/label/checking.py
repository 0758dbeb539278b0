"""The check: photographs that are drawn at random, by probability, for a person to judge.

P: photographs.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from ml_collections import ConfigDict

from comparative_sim.errors import InputError
from comparative_sim.index.marks import RIGHT
from comparative_sim.label import judging
from comparative_sim.label.judging import Judged
from comparative_sim.search.prior import sigmoid

NOTE, FORMAT_VERSION = "check", 1


class Check(NamedTuple):
  """Where a category's checks stand."""

  # By the number of each photograph that was drawn: when it was last marked before that, or 0.
  drawn: Mapping[int, int]
  is_answered: np.ndarray  # [P] it was drawn, and has been marked since.
  is_open: np.ndarray  # [P] no mark says whether it holds the category anywhere.


def read(judged: Judged, notes: Mapping[str, Any]) -> Check:
  """`notes` are the category's in the index."""
  snapshot, marks = judged.search.snapshot, judged.search.marks
  stored = notes.get(NOTE, {"version": FORMAT_VERSION, "drawn": []})
  if stored["version"] != FORMAT_VERSION:
    raise InputError("A newer version made this category's checks. Upgrade comparative-sim.")
  drawn = dict(stored["drawn"])
  answers = (m for m in marks if (m.changed or 1) > drawn.get(m.photograph, np.inf))
  is_answered = judging.having(snapshot, answers)
  # A wrong box says nothing about the rest of the photograph. A wrong frame leaves no rest.
  final = (m for m in marks if m.verdict == RIGHT or m.box == (0, 0, *(m.size or ())))
  return Check(drawn, is_answered, ~is_answered & ~judging.having(snapshot, final))


def noted(check: Check, judged: Judged, positions: np.ndarray) -> dict[str, Any]:
  """Returns the note that also holds the draws at some `positions`."""
  new = dict.fromkeys(judged.search.snapshot.numbers[positions].tolist(), 0)
  for mark in judged.search.marks:
    if mark.photograph in new:
      new[mark.photograph] = max(new[mark.photograph], mark.changed or 1)
  return {NOTE: {"version": FORMAT_VERSION, "drawn": [*{**check.drawn, **new}.items()]}}


def draw(
  judged: Judged, check: Check, config: ConfigDict, random: np.random.Generator
) -> np.ndarray:
  """Returns the positions of some open photographs, at most one of an event.

  Those that were drawn before and not answered come first, so none is skipped for being hard.
  """
  snapshot = judged.search.snapshot
  positions = np.flatnonzero(check.is_open & judged.is_seen)
  if not len(positions):
    return positions
  shares = sigmoid(judged.expectation(config).log_odds(judged.log_odds[positions]))
  shares = (1 - config.uniform) * shares + config.uniform * shares.mean()
  # Sorting by these draws in turn, without replacement (Efraimidis and Spirakis).
  waits = random.exponential(size=len(positions)) / shares
  waits[np.isin(snapshot.numbers[positions], list(check.drawn))] = 0
  ordered = positions[np.argsort(waits, kind="stable")]
  firsts = np.unique(snapshot.events[ordered], return_index=True)[1]
  return ordered[np.sort(firsts)[: config.draws]]
