"""A Camtrap DP package, with an observation for each visit and category.

The standard is at https://camtrap-dp.tdwg.org.
"""

import collections
import datetime
import json
import math
import mimetypes
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from pathlib import Path
from typing import Any, NamedTuple

from comparative_sim import names
from comparative_sim.annotations import sheets
from comparative_sim.errors import InputError
from comparative_sim.export import people
from comparative_sim.export.project import Project
from comparative_sim.export.survey import Detection, Occurrence, Survey
from comparative_sim.export.writing import Exported
from comparative_sim.index import kinds
from comparative_sim.index.photographs import Photograph
from comparative_sim.index.stations import Station
from comparative_sim.label.decisions import EMPTY, UNKNOWN
from comparative_sim.photos.suffixes import VIDEO_TYPES
from comparative_sim.version import __version__

FILE = "datapackage.json"

_STANDARD = "https://raw.githubusercontent.com/tdwg/camtrap-dp/1.0.2"
_TABLES = {
  "deployments": (
    "deploymentID locationID locationName latitude longitude coordinateUncertainty deploymentStart "
    "deploymentEnd setupBy cameraID cameraModel cameraDelay cameraHeight cameraDepth cameraTilt "
    "cameraHeading detectionDistance timestampIssues baitUse featureType habitat deploymentGroups "
    "deploymentTags deploymentComments"
  ),
  "media": (
    "mediaID deploymentID captureMethod timestamp filePath filePublic fileName fileMediatype "
    "exifData favorite mediaComments"
  ),
  "observations": (
    "observationID deploymentID mediaID eventID eventStart eventEnd observationLevel "
    "observationType cameraSetupType scientificName count lifeStage sex behavior individualID "
    "individualPositionRadius individualPositionAngle individualSpeed bboxX bboxY bboxWidth "
    "bboxHeight classificationMethod classifiedBy classificationTimestamp "
    "classificationProbability observationTags observationComments"
  ),
}
ENTRIES = (FILE, *(f"{name}.csv" for name in _TABLES))

_TYPES = {kinds.ANIMAL: "animal", kinds.PERSON: "human", kinds.VEHICLE: "vehicle"}
_COARSE = 0.1  # Degrees, to which coordinates are rounded.
_METRES_A_DEGREE = 111_700  # At most.
_MODEL = f"comparative-sim {__version__}"
_UNFIT_FOR_A_PATH = re.compile(r"^[.~=+@-]|\.(?=\.)")  # By the standard, or in a spreadsheet.
_MOST_NAMED = 8

Row = dict[str, Any]


class _Period(NamedTuple):
  """A deployment: one station, for as long as it worked without a pause."""

  id: str
  station: Station
  start: datetime.datetime
  end: datetime.datetime

  def distance(self, time: datetime.datetime) -> datetime.timedelta:
    return max(self.start - time, time - self.end, datetime.timedelta())

  def stamp(self, time: datetime.datetime) -> str:
    return time.replace(tzinfo=self.station.time_zone).isoformat(timespec="seconds")


class _Visit(NamedTuple):
  period: _Period
  start: datetime.datetime
  end: datetime.datetime
  occurrences: Sequence[Occurrence]


def write(
  folder: Path, survey: Survey, project: Project, exact_coordinates: bool, with_people: Set[int]
) -> Exported:
  """Writes the package. It lists the media files, but for those `with_people`, and holds none."""
  dated = [each for each in survey.occurrences if each.photograph.time]
  found = sorted({each.category for each in dated if survey.is_wanted(each)})
  animals = [name for name in found if _type(name) == kinds.ANIMAL]
  used = {each.photograph.station for each in dated or survey.occurrences}
  stations = [each for each in survey.stations if each.periods or each.name in used]
  notes = _require(stations, bool(dated), list(project.lacking(animals)))

  periods = _periods(stations, dated)
  visits = list(_visits(dated, periods))
  is_off = {v.period.id for v in visits if v.period.distance(v.start) or v.period.distance(v.end)}
  if survey.categories is not None:
    visits = [visit for visit in visits if any(map(survey.is_wanted, visit.occurrences))]
  shown = {s.photograph.number: (s.photograph, v.period) for v in visits for s in v.occurrences}
  hidden = {shown[number][0].photo.id for number in shown.keys() & with_people}
  files = {each.photo.id: (each, period) for each, period in shown.values()}  # A clip is one.
  tables = {
    "deployments": [
      _deployment(each, exact_coordinates, each.id in is_off)
      for each in (each for some in periods.values() for each in some)
    ],
    "media": [_medium(*each, project) for name, each in files.items() if name not in hidden],
    "observations": [row for visit in visits for row in _observations(visit, survey, project)],
  }
  for name, rows in tables.items():
    header = _TABLES[name].split()
    sheets.write_csv(folder / f"{name}.csv", header, ([*map(row.get, header)] for row in rows))
  descriptor = _descriptor(tables["deployments"], animals, project, exact_coordinates)
  (folder / FILE).write_text(json.dumps(descriptor, indent=2) + "\n", "ascii")

  undated = {each.photograph.number for each in survey.occurrences if not each.photograph.time}
  sentences = {
    f"Left out for lack of a time: {names.counted(len(undated), 'photograph')}.": undated,
    f"Visits lie outside the working dates of {_some(sorted(is_off))}, which the package flags. "
    "Check the dates and the clock.": is_off,
    people.note(len(hidden)): hidden,
    f"Coordinates are rounded to {_COARSE} degrees, and the package says so. --exact_coordinates "
    "gives them in full.": not exact_coordinates,
  }
  return Exported(
    folder / FILE,
    boxes=0,
    photographs=len(tables["media"]),
    categories=tuple(found),
    predicted=sum(row.get("classificationMethod") != "human" for row in tables["observations"]),
    people=len(hidden),
    records=len(tables["observations"]),
    notes=(*(sentence for sentence, applies in sentences.items() if applies), *notes),
  )


def _require(stations: Sequence[Station], has_times: bool, of_project: Sequence[str]) -> list[str]:
  """Refuses if anything lacks that nothing can stand in for. Either way, says all that lacks."""

  def lacking(what: str, unfit: Iterable[Station]) -> list[str]:
    listed = [each.name for each in unfit]
    return [f"\n  {what}, for {_some(listed)}"] * bool(listed)

  unplaced = (each for each in stations if None in (each.latitude, each.longitude))
  needed = [
    *lacking("latitude and longitude", unplaced),
    *lacking("time_zone", (each for each in stations if not each.time_zone)),
  ]
  undated = (each for each in stations if not each.periods)
  of_table = needed + lacking("start and end (now the first and last photograph's)", undated)
  parts = {
    "No photograph records the time at which it was taken.": not has_times,
    f"In the table that `index --stations` reads, give{''.join(of_table)}": of_table,
    "In a file for --project, give" + "".join(f"\n  {each}" for each in of_project): of_project,
  }
  message = "\n".join(part for part, applies in parts.items() if applies)
  if needed or not has_times:
    raise InputError(f"A Camtrap DP package needs more than the index knows.\n{message}")
  return [f"The package is valid, but complete it before you publish it.\n{message}"] * bool(
    message
  )


def _some(listed: Sequence[str]) -> str:
  more = len(listed) - _MOST_NAMED
  return "; ".join(listed[:_MOST_NAMED]) + f" and {more:,} more" * (more > 0)


def _periods(stations: Sequence[Station], dated: Iterable[Occurrence]) -> dict[str, list[_Period]]:
  times = collections.defaultdict(list)
  for each in dated:
    times[each.photograph.station].append(each.photograph.time or datetime.datetime.min)
  found = {}
  for station in stations:
    own = times[station.name]
    spans = station.periods or [(min(own), max(own))]
    found[station.name] = [
      _Period(f"{station.name}_{count}", station, *span) for count, span in enumerate(spans, 1)
    ]
  return found


def _visits(dated: Iterable[Occurrence], periods: Mapping[str, list[_Period]]) -> Iterator[_Visit]:
  events = collections.defaultdict(list)
  for each in dated:
    events[each.photograph.event].append(each)
  for occurrences in events.values():
    times = [each.photograph.time for each in occurrences if each.photograph.time]
    start, choices = min(times), periods[occurrences[0].photograph.station]
    distances = [each.distance(start) for each in choices]
    yield _Visit(choices[distances.index(min(distances))], start, max(times), occurrences)


def _deployment(period: _Period, is_exact: bool, is_off: bool) -> Row:
  station = period.station
  latitude, longitude = station.latitude or 0.0, station.longitude or 0.0
  row: Row = {
    "deploymentID": period.id,
    **dict.fromkeys(["locationID", "locationName"], station.name),
    "latitude": latitude,
    "longitude": longitude,
    "deploymentStart": period.stamp(period.start),
    "deploymentEnd": period.stamp(period.end),
    "timestampIssues": "true" if is_off else None,
    "deploymentComments": None if station.periods else "Dated by its first and last photograph.",
  }
  if not is_exact:
    row["latitude"], row["longitude"] = round(latitude, 1), round(longitude, 1)
    # It is the same everywhere, so that it gives nothing of the true place away.
    row["coordinateUncertainty"] = math.ceil(_METRES_A_DEGREE * _COARSE / math.sqrt(2))
  return row


def _medium(photograph: Photograph, period: _Period, project: Project) -> Row:
  path = photograph.photo.id
  suffix = Path(path).suffix.lower()
  kind = VIDEO_TYPES.get(suffix) or mimetypes.types_map.get(suffix)
  return {
    "mediaID": f"m{photograph.number}",
    "deploymentID": period.id,
    "captureMethod": project.capture_method,
    "timestamp": period.stamp(photograph.time or period.start),
    "filePath": _UNFIT_FOR_A_PATH.sub(lambda match: f"%{ord(match[0]):X}", path),
    "filePublic": "false",
    "fileName": Path(path).name,
    "fileMediatype": kind or f"image/x-{suffix[1:]}",
  }


def _type(category: str) -> str:
  return {EMPTY: "blank", UNKNOWN: "unknown"}.get(category) or _TYPES[kinds.of(category)]


def _observations(visit: _Visit, survey: Survey, project: Project) -> Iterator[Row]:
  """A visit is blank only if all its frames are, and unknown only if nothing in it has a name."""
  held = collections.defaultdict(list)
  for each in visit.occurrences:
    held[each.category].append(each)
  named = [name for name, some in held.items() if any(map(survey.is_wanted, some))]
  event = f"e{visit.occurrences[0].photograph.event}"
  for count, name in enumerate(named or [UNKNOWN if UNKNOWN in held else EMPTY], 1):
    best = Detection(held[name]).best
    if name == EMPTY:
      best = min(held[name], key=lambda each: (each.is_marked, each.probability))
    row: Row = {
      "observationID": f"{event}_{count}",
      "deploymentID": visit.period.id,
      "eventID": event,
      "eventStart": visit.period.stamp(visit.start),
      "eventEnd": visit.period.stamp(visit.end),
      "observationLevel": "event",
      "observationType": _type(name),
    }
    if _type(name) == kinds.ANIMAL:
      row["scientificName"] = project.scientific_name(name) or name
    if best.is_marked:
      row["classificationMethod"] = "human"
    elif math.isnan(best.probability):
      row["observationType"] = "unclassified"
    else:
      row |= {"classificationMethod": "machine", "classifiedBy": _MODEL}
      row["classificationProbability"] = round(best.probability, 4)
    yield row


def _descriptor(
  deployments: Sequence[Row], animals: Iterable[str], project: Project, is_exact: bool
) -> dict[str, Any]:
  (west, east), (south, north) = (
    (min(values), max(values))
    for values in ([row[axis] for row in deployments] for axis in ("longitude", "latitude"))
  )
  title = project.title or "Camera-trap observations"
  descriptor: dict[str, Any] = {
    "profile": f"{_STANDARD}/camtrap-dp-profile.json",
    "title": title,
    "created": datetime.datetime.now(datetime.UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
    "contributors": [
      {"title": name, "role": "contributor" if place else "contact"}
      for place, name in enumerate(project.contributors or ["Not stated"])
    ],
    "sources": [{"title": "comparative-sim", "version": __version__}],
    "project": {
      "title": title,
      "samplingDesign": project.sampling_design or "opportunistic",
      "captureMethod": [project.capture_method],
      "individualAnimals": False,
      "observationLevel": ["event"],
    },
    "spatial": {
      "type": "Polygon",
      "bbox": [west, south, east, north],
      "coordinates": [[[west, south], [east, south], [east, north], [west, north], [west, south]]],
    },
    "temporal": {
      "start": min(row["deploymentStart"][:10] for row in deployments),
      "end": max(row["deploymentEnd"][:10] for row in deployments),
    },
    "taxonomic": [
      {"scientificName": name}
      for name in sorted({project.scientific_name(each) or each for each in animals})
    ],
    "resources": [
      {
        "name": name,
        "path": f"{name}.csv",
        "profile": "tabular-data-resource",
        "format": "csv",
        "mediatype": "text/csv",
        "encoding": "utf-8",
        "schema": f"{_STANDARD}/{name}-table-schema.json",
      }
      for name in _TABLES
    ],
  }
  if project.license:
    descriptor["licenses"] = [{"name": project.license, "scope": s} for s in ("data", "media")]
  if not is_exact:
    descriptor["coordinatePrecision"] = _COARSE
    descriptor["description"] = (
      f"Coordinates are rounded to {_COARSE} degrees, to protect the animals and the cameras."
    )
  return descriptor
