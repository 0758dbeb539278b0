"""Calibrates every outcome of a season: first the sharpness that they share, then each by itself.

P: photographs, J: those that have any verdict, K: outcomes.
"""

import functools
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy import special

from comparative_sim.errors import InputError
from comparative_sim.index.marks import RIGHT
from comparative_sim.label import calibration, verdicts
from comparative_sim.label.calibration import Calibration
from comparative_sim.label.verdicts import HOLDS, OPEN

if TYPE_CHECKING:
  from comparative_sim.label.season import Season

CHECK_NOTE, CHECK_VERSION = "check", 1


class Judged(NamedTuple):
  """One outcome in all photographs."""

  verdicts: np.ndarray  # [P] as in `verdicts`
  log_odds: np.ndarray  # [P] before its own calibration. NaN: a photograph has no vectors.
  calibration: Calibration
  # By the number of each photograph that its checks drew: when it was last marked before, or 0.
  drawn: dict[int, int]
  finds: int  # Visits and outside examples that showed it to the learner,
  rejections: int  # and those that showed what it is not.
  asked: float  # Visits that were judged in an answer or a check, and not picked by a person.
  lead: float  # The share of the other visits that a held-out find outranks, on average.
  recall: float  # A held-out find's mean probability, or 0 with fewer than two finds here.

  @property
  def probabilities(self) -> np.ndarray:
    """[P] the model's, whatever the verdicts say."""
    return self.calibration.probabilities(self.log_odds)


class _Trials(NamedTuple):
  """The verdicts on one outcome [J], beside what a learner that had not seen them expected."""

  numbers: np.ndarray  # Of the photographs.
  is_answered: np.ndarray  # A person has said all that it holds.
  log_odds: np.ndarray
  yes: np.ndarray  # The weight of the verdict that a photograph holds it,
  no: np.ndarray  # and that it does not.


def judge(season: "Season") -> list[Judged]:
  snapshot, outcomes = season.snapshot, season.outcomes
  drawn = [_drawn(season, name) for name in outcomes.names]
  table = np.array(
    [
      verdicts.with_wrong_boxes(own, snapshot, season.marks(column), drawn[column])
      for column, own in enumerate(season.verdicts.table.T)
    ]
  )
  positions = np.flatnonzero(table.any(0) & season.is_seen)
  said, visits = table[:, positions].T, np.unique(season.visits[positions], return_inverse=True)[1]
  # A visit counts once, however many of its frames were judged.
  frames = np.zeros(said.shape)
  np.add.at(frames, visits, said != OPEN)
  weights = (said != OPEN) / np.maximum(frames[visits], 1)
  weights[:, outcomes.unknown] = 0  # What an answer names is unknown no longer.
  yes, no = weights * (said == HOLDS), weights * (said != HOLDS)

  if len(positions):
    held_out = functools.partial(outcomes.chances, season.held_out, positions)
    sharpness = calibration.sharpness(held_out, yes, no)
    everywhere = np.arange(len(snapshot))
    chances, before = outcomes.chances(season.scores, everywhere, sharpness), held_out(sharpness)
  else:
    chances, before = season.chances, season.chances[positions]
  columns = zip(special.logit(before).T, yes.T, no.T, strict=True)
  is_answered = season.verdicts.is_complete[positions]
  trials = [_Trials(snapshot.numbers[positions], is_answered, *each) for each in columns]
  return [
    _judged(season, column, table[column], special.logit(chances[:, column]), own, drawn[column])
    for column, own in enumerate(trials)
  ]


def _judged(
  season: "Season",
  column: int,
  said: np.ndarray,
  log_odds: np.ndarray,
  trials: _Trials,
  drawn: dict[int, int],
) -> Judged:
  """`said` [P] are the outcome's verdicts."""
  of_visits, said_of_visits = season.most(log_odds), season.most(said)
  is_seen, (finds, rejections) = ~np.isnan(of_visits), _shown(season, column, said_of_visits)
  # A person may mark any photograph that they come upon, so such a find says how much the learner
  # overlooks, but not how common finds are among photographs with its score.
  is_marked = np.isin(trials.numbers, [mark.photograph or 0 for mark in season.marks(column)])
  is_picked = (is_marked | ~trials.is_answered) & ~np.isin(trials.numbers, [*drawn])
  is_missed = is_picked & (trials.log_odds < calibration.SEEN)
  fitted = calibration.fitted(
    calibration.histogram(of_visits[is_seen]),
    calibration.histogram(trials.log_odds, trials.yes * ~is_missed),
    calibration.histogram(trials.log_odds, trials.no),
    finds,
    trials.yes[is_missed].sum(),
    season.config,
  )
  others = np.sort(of_visits[is_seen & (said_of_visits != HOLDS)])
  ranks = np.searchsorted(others, trials.log_odds) / max(len(others), 1)
  lead = np.average(ranks, weights=trials.yes) if trials.yes.any() else 1.0
  asked, here = float((trials.yes + trials.no)[~is_picked].sum()), trials.yes.sum()
  recall = trials.yes @ special.expit(trials.log_odds) / here if here > 1.5 else 0.0
  return Judged(said, log_odds, fitted, drawn, finds, rejections, asked, lead, recall)


def _shown(season: "Season", column: int, said: np.ndarray) -> tuple[int, int]:
  """Counts the finds and the rejections among the visits, outside examples, and a model's marks."""
  marks = season.marks(column)
  positions = season.snapshot.positions(mark.photograph for mark in marks)
  carried = season.index.model.carried(season.outcomes.names[column], marks)
  elsewhere: set[tuple[bool, str | None]] = {(e.verdict == RIGHT, e.digest) for e in carried}
  elsewhere |= {(marks[n].verdict == RIGHT, marks[n].digest) for n in np.flatnonzero(positions < 0)}
  finds = int((said == HOLDS).sum()) + sum(is_right for is_right, _ in elsewhere)
  return finds, int(np.count_nonzero(said)) + len(elsewhere) - finds


def _drawn(season: "Season", name: str) -> dict[int, int]:
  stored = season.index.notes(name).get(CHECK_NOTE, {"version": CHECK_VERSION, "drawn": []})
  if stored["version"] != CHECK_VERSION:
    raise InputError("A newer version made this category's checks. Upgrade comparative-sim.")
  return dict(stored["drawn"])
