"""Independent detections and each station's effort, in the two tables that camtrapR takes."""

from collections.abc import Sequence
from pathlib import Path

from comparative_sim import names
from comparative_sim.annotations import sheets
from comparative_sim.export.survey import Detection, Survey, is_working
from comparative_sim.export.writing import Exported
from comparative_sim.index.stations import Station

FILE, EFFORT = "records.csv", "effort.csv"
ENTRIES = (FILE, EFFORT)

_COLUMNS = ("station", "category", "start", "end", "frames", "probability", "source", "image")


def write(folder: Path, survey: Survey, interval: float) -> Exported:
  detections = survey.detections(interval)
  sheets.write_csv(folder / FILE, _COLUMNS, map(_row, detections))
  _write_effort(folder / EFFORT, [each for each in survey.stations if each.periods])
  confirmed = sum(each.is_confirmed for each in detections)
  return Exported(
    folder / FILE,
    boxes=0,
    photographs=len({s.photograph.number for each in detections for s in each.occurrences}),
    categories=tuple(sorted({each.category for each in detections})),
    predicted=len(detections) - confirmed,
    records=len(detections),
    notes=tuple(notes(survey, detections)),
  )


def notes(survey: Survey, detections: Sequence[Detection]) -> list[str]:
  """Says what a count of the detections leaves out, or should not be trusted for."""
  stations = {each.name: each for each in survey.stations if each.periods}
  dated = (each for each in detections if each.start and each.station in stations)
  outside = [each for each in dated if not is_working(stations[each.station], each.start)]
  found = list(survey.notes)
  if unnamed := survey.unnamed_events():
    found.append(
      f"Not counted, since nothing in them has a name: {names.counted(unnamed, 'visit')}."
    )
  if outside:
    found.append(
      f"Outside their station's working dates: {names.counted(len(outside), 'detection')}, the "
      f"first at {outside[0].station} on {outside[0].start}. Check the dates and the clock."
    )
  return found


def _row(each: Detection) -> list[object]:
  best, source = each.best, "mark" if each.is_confirmed else "model"
  judgement = (len(each.occurrences), round(best.probability, 4), source, best.photograph.photo.id)
  return [each.station, each.category, each.start, each.end, *judgement]


def _write_effort(path: Path, stations: Sequence[Station]) -> None:
  """A pause between two periods is what camtrapR calls a problem."""
  pauses = max((len(each.periods) - 1 for each in stations), default=0)
  problems = [f"Problem{n + 1}_{end}" for n in range(pauses) for end in ("from", "to")]
  rows = []
  for each in stations:
    start, *between, end = (moment for period in each.periods for moment in period)
    padding = [None] * (len(problems) - len(between))
    rows.append([each.name, start, end, each.trap_days, *between, *padding])
  sheets.write_csv(path, ["station", "start", "end", "trap_days", *problems], rows)
