"""A count's check: photographs that are drawn at random, by probability, for a person to judge."""

import numpy as np

from comparative_sim.errors import InputError
from comparative_sim.label import counting
from comparative_sim.label.judging import CHECK_NOTE, CHECK_VERSION
from comparative_sim.label.season import Season
from comparative_sim.search import ranking
from comparative_sim.search.hits import Hit


def check(season: Season, category: str, more: bool) -> list[Hit]:
  """Returns the draws that wait for an answer. With none, or `more`, it draws and stores others."""
  column, snapshot, config = season.column(category), season.snapshot, season.config
  if column == season.outcomes.empty:
    raise InputError("A check looks for a thing. Use a sheet or a spot check for empty visits.")
  judged, search = season.judged(column), season.scores.search(category)
  is_open, is_drawn = counting.unjudged(season, judged), np.isin(snapshot.numbers, [*judged.drawn])
  waiting = ranking.best_of_each(search, np.flatnonzero(is_open & is_drawn))
  is_taken = np.isin(snapshot.events, [hit.event or 0 for hit in waiting])
  positions = np.flatnonzero(is_open & ~is_drawn & ~is_taken)
  if (waiting and not more) or not len(positions):
    return waiting

  shares = judged.probabilities[positions]
  shares = (1 - config.uniform) * shares + config.uniform * shares.mean()
  random = np.random.default_rng([column, len(judged.drawn), len(season.known)])
  # Sorting by these draws in turn, without replacement (Efraimidis and Spirakis).
  ordered = positions[np.argsort(random.exponential(size=len(positions)) / shares)]
  firsts = np.sort(np.unique(snapshot.events[ordered], return_index=True)[1])
  chosen = ordered[firsts[: max(config.draws - len(waiting), 0)]]
  hits = ranking.best_of_each(search, chosen)

  offered = {hit.digest for hit in hits}
  drawn = {each.number: 0 for each in snapshot.photographs(chosen) if each.digest in offered}
  for mark in season.marks(column):
    if mark.photograph in drawn:
      drawn[mark.photograph] = max(drawn[mark.photograph], mark.changed or 1)
  note = {"version": CHECK_VERSION, "drawn": [*{**judged.drawn, **drawn}.items()]}
  season.index.ask(search.query)
  season.index.set_notes(category, season.index.notes(category) | {CHECK_NOTE: note})
  return [*waiting, *hits]
