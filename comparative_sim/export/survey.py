"""What was seen where and when, as records, packages and the season's page take it."""

from __future__ import annotations

import datetime
import itertools
import math
from collections.abc import Collection as Many
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from comparative_sim.errors import InputError
from comparative_sim.index.collection import Collection
from comparative_sim.index.filters import Filter
from comparative_sim.index.photographs import Photograph
from comparative_sim.index.stations import Station
from comparative_sim.label.decisions import EMPTY, UNKNOWN

if TYPE_CHECKING:
  from comparative_sim.label.best import Best

INTERVAL = 30  # Minutes

_LONGEST_INTERVAL = 366 * 24 * 60
_SECOND = datetime.timedelta(seconds=1)


class Occurrence(NamedTuple):
  """One thing that a photograph holds, by a person's word or the model's best guess."""

  photograph: Photograph
  category: str  # It may be "empty" or "unknown".
  probability: float  # NaN: the model has not seen the photograph.
  is_marked: bool

  @property
  def is_named(self) -> bool:
    return self.category != EMPTY and (self.is_marked or self.category != UNKNOWN)


class Detection(NamedTuple):
  """Occurrences of one category at one station, which count as one."""

  occurrences: Sequence[Occurrence]  # In the order of time.

  @property
  def best(self) -> Occurrence:
    return max(self.occurrences, key=lambda each: (each.is_marked, each.probability))

  @property
  def category(self) -> str:
    return self.occurrences[0].category

  @property
  def station(self) -> str:
    return self.occurrences[0].photograph.station

  @property
  def start(self) -> datetime.datetime | None:
    return self.occurrences[0].photograph.time

  @property
  def end(self) -> datetime.datetime | None:
    return self.occurrences[-1].photograph.time

  @property
  def hour(self) -> int | None:
    return self.start.hour if self.start else None

  @property
  def is_confirmed(self) -> bool:
    return any(each.is_marked for each in self.occurrences)


class Survey(NamedTuple):
  """The occurrences in some photographs, and the effort that went into them."""

  occurrences: Sequence[Occurrence]
  stations: Sequence[Station]  # Their `periods` are those that the photographs cover in full.
  categories: Many[str] | None  # Those that were asked for. None: all.
  notes: Sequence[str] = ()

  def detections(self, interval: float) -> list[Detection]:
    """Returns the independent detections, by station, category and time.

    An occurrence starts one if it comes at least `interval` minutes after the last of its category
    at its station. An event is never split, and one with no time counts by itself.
    """
    gap, found = checked(interval), []
    named = sorted(filter(self.is_wanted, self.occurrences), key=_order)
    for _, alike in itertools.groupby(named, lambda each: _order(each)[:2]):
      last, events = None, dict[int, list[Occurrence]]()
      for each in alike:
        time, event = each.photograph.time, each.photograph.event
        if event in events:
          group = events[event]
        elif not (time and last and time - last < gap):
          found.append(Detection(group := []))
        events[event], last = group, time
        group.append(each)
    return found

  def is_wanted(self, occurrence: Occurrence) -> bool:
    return occurrence.is_named and (
      self.categories is None or occurrence.category in self.categories
    )

  def unnamed_events(self) -> int:
    """Counts the visits in which there is something, and nothing that has a name."""
    events = {each.photograph.event for each in self.occurrences if each.category == UNKNOWN}
    return len(events - {each.photograph.event for each in self.occurrences if each.is_named})


def checked(interval: float) -> datetime.timedelta:
  if not (isinstance(interval, int | float) and 0 <= interval <= _LONGEST_INTERVAL):
    raise InputError(f"The interval is a number of minutes, from 0 to a year's; got {interval!r}.")
  return datetime.timedelta(minutes=interval)


def of(
  collection: Collection, best: Best, where: Filter | None, categories: Many[str] | None
) -> Survey:
  """Returns the survey of the `best` guesses for the photographs that a filter keeps."""
  snapshot, where = collection.snapshot(), where or Filter()
  columns = (best.owners, best.categories, best.probabilities, best.is_marked)
  occurrences = [
    Occurrence(best.photographs[owner], UNKNOWN if math.isnan(chance) else name, chance, is_marked)
    for owner, name, chance, is_marked in zip(*(each.tolist() for each in columns), strict=True)
  ]
  is_chosen = snapshot.selected(where)[0]
  is_in_period = snapshot.selected(dates := Filter(after=where.after, before=where.before))[0]
  chosen, partial = (set(snapshot.stations[m]) for m in (is_chosen, is_in_period & ~is_chosen))
  # The dates of a station say nothing of the effort behind only some of its folders or cameras.
  stations = [
    each._replace(periods=() if each.name in partial else tuple(_within(each, *where.period)))
    for each in snapshot.timeline.every_station()
    if each.name in chosen or (where == dates and any(_within(each, *where.period)))
  ]
  notes = [*best.notes, snapshot.time_note(np.flatnonzero(is_chosen))]
  return Survey(occurrences, stations, categories, [*dict.fromkeys(filter(None, notes))])


def is_working(station: Station, time: datetime.datetime | None) -> bool:
  return bool(time and any(start <= time <= end for start, end in station.periods))


def _within(
  station: Station, after: datetime.datetime | None, before: datetime.datetime | None
) -> Iterable[tuple[datetime.datetime, datetime.datetime]]:
  for start, end in station.periods:
    first, last = max(start, after or start), min(end, before - _SECOND if before else end)
    if first < last:
      yield first, last


def _order(each: Occurrence) -> tuple[object, ...]:
  photograph = each.photograph
  time = photograph.time or datetime.datetime.max
  return photograph.station, each.category, time, photograph.event, photograph.photo.id
