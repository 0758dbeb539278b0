"""How far the naming of a season has come, in visits."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from comparative_sim.label import counting, stopping
from comparative_sim.label.counting import Count
from comparative_sim.label.season import Season
from comparative_sim.label.stopping import Accuracy


@dataclasses.dataclass(frozen=True)
class Species:
  """One name, or "empty", or "unknown"."""

  category: str
  guessed: int  # Visits that are not answered, and have it as their best guess.
  count: Count


class Progress(NamedTuple):
  visits: int
  named: int  # By an answer or a right mark.
  species: Sequence[Species]
  accuracy: Accuracy  # Of the guesses for the other visits.
  notes: Sequence[str]


def progress(season: Season) -> Progress:
  is_kept, listed = season.most(season.allowed), season.outcomes.names
  guessed = np.bincount(season.of_visits[season.open_visits()].argmax(1), minlength=len(listed))
  return Progress(
    int(is_kept.sum()),
    int((is_kept & season.is_named).sum()),
    [Species(name, int(guessed[c]), counting.count(season, c)) for c, name in enumerate(listed)],
    stopping.accuracy(season),
    [*filter(None, [season.snapshot.time_note(season.allowed)]), *season.notes],
  )
