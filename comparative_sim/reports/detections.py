"""The page of a season: independent detections by species, station and hour.

It is made for sending, so it holds no picture, no coordinates and no path.
"""

import collections
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from comparative_sim import names
from comparative_sim.export import records
from comparative_sim.export.survey import Detection, Survey, is_working
from comparative_sim.index.stations import Station
from comparative_sim.reports import rendering

FILE = "season.html"


class Tally(NamedTuple):
  """Some detections, or their rate, and the part that a person has confirmed."""

  total: float
  confirmed: float

  @classmethod
  def of(cls, detections: Sequence[Detection]) -> "Tally":
    return cls(len(detections), sum(each.is_confirmed for each in detections))


class Line(NamedTuple):
  """A row of a table: a species or a station."""

  name: str
  detections: Tally
  rate: Tally | None  # For 100 trap days. None: no dates are known.
  trap_days: float


class SpeciesCard(NamedTuple):
  line: Line
  stations: Sequence[Line]  # Those at which it was detected.
  hours: Sequence[Tally]  # By the hour in which a detection starts. Empty if none has a time.


def write(path: Path, survey: Survey, interval: float, accuracy: str = "") -> None:
  """Writes the page. `accuracy` is a sentence on how often the model's guesses were right."""
  detections, stations = survey.detections(interval), {s.name: s for s in survey.stations}
  cards = []
  for name, own in _grouped(detections, "category").items():
    hours = _grouped((each for each in own if each.start), "hour")
    cards.append(
      SpeciesCard(
        _line(name, own, survey.stations),
        [_line(at, some, [stations[at]]) for at, some in _grouped(own, "station").items()],
        [Tally.of(hours.get(hour, ())) for hour in range(24)] if hours else [],
      )
    )
  by_station = _grouped(detections, "station")
  times = [each.photograph.time for each in survey.occurrences if each.photograph.time]
  rendering.write(
    path,
    "season.html",
    counted=names.counted,
    whole=_line("", detections, survey.stations),
    photographs=len({each.photograph.number for each in survey.occurrences}),
    period=(min(times), max(times)) if times else None,
    interval=interval,
    accuracy=accuracy,
    species=cards,
    unseen=sorted({*(survey.categories or ())} - {each.category for each in detections}),
    stations=[_line(s.name, by_station.get(s.name, ()), [s]) for s in survey.stations],
    notes=records.notes(survey, detections),
  )


def _grouped(detections: Iterable[Detection], field: str) -> dict:
  """Returns the detections that share each value of a field, the most numerous first."""
  groups = collections.defaultdict(list)
  for each in detections:
    groups[getattr(each, field)].append(each)
  return dict(sorted(groups.items(), key=lambda pair: (-len(pair[1]), pair[0])))


def _line(name: str, detections: Sequence[Detection], stations: Sequence[Station]) -> Line:
  """A rate counts only what was detected during the trap days that it is divided by."""
  dated = {each.name: each for each in stations if each.periods}
  days = sum(each.trap_days or 0 for each in dated.values())
  within = Tally.of(
    [d for d in detections if d.station in dated and is_working(dated[d.station], d.start)]
  )
  rate = Tally(100 * within.total / days, 100 * within.confirmed / days) if days else None
  return Line(name, Tally.of(detections), rate, days)
