"""Stations: the places at which cameras stood, and what the user has said of them."""

import datetime
import os
import re
import zoneinfo
from collections.abc import Iterable, Sequence, Set
from typing import NamedTuple

from comparative_sim.index import catalogue
from comparative_sim.index.catalogue import Database
from comparative_sim.index.shifts import ClockShift

# A camera fills DCIM/100RECNX, then DCIM/101RECNX. But "DCIM (2)" is another card, from anywhere.
_NUMBERED = re.compile(r"[1-9]\d\d(\w{5})", re.ASCII)
_IN_DCIM = {"camera", "photo", "photos", "movie", "video", "videos"}
_MAKERS = {"RECNX", "EK113", "MEDIA", "_BTCF", "STLTH", "MFCAM", "CUDDY", "DSCIM", "SYCAM"}
_OFFSET = re.compile(r"(?:utc|gmt)?([-+]?)(\d\d?)(?::?([0-5]\d)(?::00)?|[.,](\d+))?")


class Deployment(NamedTuple):
  """A row of the table of stations. It holds for the folder's subfolders too."""

  root: int
  folder: str  # In its root: "" or "a/b/".
  station: str  # If it is empty, each camera's folder remains a station.
  latitude: float | None = None
  longitude: float | None = None
  start: datetime.datetime | None = None
  end: datetime.datetime | None = None
  clock_shift: ClockShift | None = None
  time_zone: datetime.tzinfo | None = None


class Station(NamedTuple):
  """A place with one or more cameras. What the table of stations does not give is None."""

  name: str
  folders: tuple[str, ...]  # As the photographs' ids name them. The top is ".".
  latitude: float | None = None  # In degrees north.
  longitude: float | None = None  # In degrees east.
  start: datetime.datetime | None = None  # Its first working moment, by the corrected clock.
  end: datetime.datetime | None = None  # Its last.
  clock_shift: ClockShift | None = None  # If its cameras have the same. Times include it.
  time_zone: datetime.tzinfo | None = None
  periods: tuple[tuple[datetime.datetime, datetime.datetime], ...] = ()  # When any camera worked.

  @property
  def trap_days(self) -> float | None:
    """For how long it worked, if every row of it has both dates. Two cameras count once."""
    seconds = sum((end - start).total_seconds() for start, end in self.periods)
    return round(seconds / 86400, 3) if self.periods else None

  @classmethod
  def of(cls, name: str, folders: Iterable[str], rows: Sequence[Deployment]) -> "Station":
    def given(field: str) -> list:
      return [value for row in rows if (value := getattr(row, field)) is not None]

    shifts = {row.clock_shift for row in rows}
    return cls(
      name,
      tuple(sorted(set(folders))),
      latitude=next(iter(given("latitude")), None),
      longitude=next(iter(given("longitude")), None),
      start=min(given("start"), default=None),
      end=max(given("end"), default=None),
      clock_shift=shifts.pop() if len(shifts) == 1 else None,
      time_zone=next(iter(given("time_zone")), None),
      periods=_periods([row for row in rows if row.start or row.end]),
    )


def store(database: Database, table: Iterable[Deployment]) -> None:
  """Replaces the index's table of stations."""
  database.execute("DELETE FROM stations")
  for row in table:
    months, seconds = row.clock_shift or (0, 0)
    start, end, zone = (each and str(each) for each in (row.start, row.end, row.time_zone))
    catalogue.insert(
      database, "stations", root=row.root, name=os.fsencode(row.folder), station=row.station,
      latitude=row.latitude, longitude=row.longitude, starts=start, ends=end, months=months,
      seconds=seconds, time_zone=zone,
    )  # fmt: skip


def load(database: Database) -> list[Deployment]:
  rows = database.execute(
    "SELECT root, name, station, latitude, longitude, starts, ends, months, seconds, time_zone "
    "FROM stations WHERE root IN (SELECT number FROM roots) ORDER BY number"
  )
  return [
    Deployment(
      root, os.fsdecode(name), station, latitude, longitude,
      start=start and datetime.datetime.fromisoformat(start),
      end=end and datetime.datetime.fromisoformat(end),
      clock_shift=ClockShift(*shift) if any(shift) else None,
      time_zone=zone and (utc_offset(zone) or zoneinfo.ZoneInfo(zone)),
    )
    for root, name, station, latitude, longitude, start, end, *shift, zone in rows
  ]  # fmt: skip


def utc_offset(text: str) -> datetime.timezone | None:
  """Reads "UTC", "GMT-5", "+05:30" or "5.5". A spreadsheet drops the plus, and adds seconds."""
  plain = re.sub(r"[\u2212\u2013]", "-", text.lower()).replace(" ", "")
  if plain in ("utc", "gmt", "z"):
    return datetime.UTC
  if not (match := _OFFSET.fullmatch(plain)):
    return None
  minutes = int(match[2]) * 60 + int(match[3] or 0) + round(60 * float(f"0.{match[4] or 0}"))
  offset = datetime.timedelta(minutes=-minutes if match[1] == "-" else minutes)
  return datetime.timezone(offset) if minutes <= 14 * 60 and not minutes % 15 else None


def cameras_folder(parts: tuple[str, ...], known: Set[tuple[str, ...]]) -> tuple[str, ...]:
  """Returns a folder's path less the card's own subfolders. `known` are the other folders."""
  if not parts:
    return parts
  above, name = parts[:-1], parts[-1]
  if above and above[-1].upper() == "DCIM":
    is_of_card = bool(_NUMBERED.fullmatch(name)) or name.lower() in _IN_DCIM
  elif numbered := _NUMBERED.fullmatch(name):  # Or it is a site, such as 101NORTH, or a date.
    end = numbered[1]
    is_of_card = end.upper() in _MAKERS or (
      end.isupper() and name.startswith("10") and (*above, f"100{end}") in known
    )
  else:
    is_of_card = False
  return cameras_folder(above, known) if is_of_card or name.upper() == "DCIM" else parts


def _periods(rows: Sequence[Deployment]) -> tuple[tuple[datetime.datetime, datetime.datetime], ...]:
  whole = sorted((row.start, row.end) for row in rows if row.start and row.end)
  joined = whole[:1]
  for start, end in whole[1:]:
    if start <= joined[-1][1] + datetime.timedelta(seconds=1):
      joined[-1] = joined[-1][0], max(end, joined[-1][1])
    else:
      joined.append((start, end))
  return tuple(joined) if len(whole) == len(rows) else ()
