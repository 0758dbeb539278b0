"""Reads the table of stations, as people save it."""

import contextlib
import datetime
import os
import re
import zoneinfo
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from comparative_sim import names, progress
from comparative_sim.annotations import sheets
from comparative_sim.errors import InputError
from comparative_sim.index import filters, roots, shifts, stations
from comparative_sim.index.catalogue import Catalogue
from comparative_sim.index.roots import Root
from comparative_sim.index.stations import Deployment

_REQUIRED = ("folder", "station")
_OPTIONAL = ("latitude", "longitude", "start", "end", "clock_shift", "time_zone")
_ALIASES = {
  "lat": "latitude", "lon": "longitude", "long": "longitude", "lng": "longitude",
  "startdate": "start", "setupdate": "start", "enddate": "end", "retrievaldate": "end",
  "shift": "clock_shift", "tz": "time_zone",
} | {column.replace("_", ""): column for column in (*_REQUIRED, *_OPTIONAL)}  # fmt: skip
_NUMBER = r"(\d+(?:\.\d+)?)"
_ANGLE = re.compile(
  rf"([nsew]?) ?([-+]?) ?{_NUMBER}[°º˚]?(?:(?<!\d)|[ :]|$|(?=[nsew])) ?"
  rf"(?:{_NUMBER}(?:['\u2019\u2032 :]|$|(?=[nsew])) ?(?:{_NUMBER}['\"\u2019\u201d\u2032\u2033]*)?)?"
  r" ?(?:([nsew])(?:orth|outh|ast|est)?)?"
)
_SAME_PLACE = 0.01  # Degrees, about a kilometre, by which the cameras of one station may differ.

Table = list[tuple[Path, Deployment]]  # Each row has its folder's path, but no root yet.


def read(source: Any, data: Path, listed: Iterable[str], stored: Catalogue | None) -> Table:
  """Returns the rows of a file or a DataFrame, or raises one error that lists all its problems.

  Args:
    source: the table.
    data: the folder that is being indexed.
    listed: the names of the files in it.
    stored: the index, if there is one yet.
  """
  if isinstance(source, str | os.PathLike):
    title, rows, beside = str(source), _rows(Path(source)), Path(source).parent
  else:
    title, beside = "The table of stations", Path()
    rows = sheets.frame_columns(source, title, _REQUIRED, _OPTIONAL)
  indexed = _indexed(stored) if stored else {}
  folders = _Folders(data, {name.rpartition("/")[0] for name in listed}, indexed, beside)
  date = _date_reader(row[column] for row in rows for column in ("start", "end"))
  table: Table = []
  spellings: dict[str, str] = {}
  problems = []
  for row in rows:
    try:
      name = "" if sheets.is_blank(row["station"]) else names.tidy(row["station"])
      entry = _deployment(row, spellings.setdefault(names.fold(name), name), date)
      _check_against(table, path := folders.find(row["folder"]), entry)
      table.append((path, entry))
    except InputError as error:
      problems.append(f"row {row.number}: {error}")
  sheets.raise_all(title, problems)
  if table and (rest := folders.without({path for path, _ in table})):
    progress.log.warning(
      f"{title} has no row for {names.counted(len(rest), 'folder')}, such as {rest[0]!r}. Each "
      "camera's folder among them stays a station of its own."
    )
  return table


def store(stored: Catalogue, data: Path, table: Table) -> None:
  """Replaces the index's table."""
  with stored.writing() as database:
    roots.enter(database, stored.folder, data)
    known, placed = roots.load(database, stored.folder), []
    for path, row in table:
      ways = ((number, roots.below(path, root.path)) for number, root in known.items())
      placed += [row._replace(root=number, folder=way) for number, way in ways if way is not None]
    stations.store(database, placed)


def _indexed(stored: Catalogue) -> dict[Root, set[str]]:
  """Returns the index's folders, each with those of its subfolders that hold photographs."""
  with stored.reading() as database:
    known = roots.load(database, stored.folder)
    found: dict[Root, set[str]] = {root: set() for root in known.values()}
    for root, name in database.execute("SELECT root, name FROM files"):
      found[known[root]].add(os.fsdecode(name.rpartition(b"/")[0]))
  return found


class _Folders:
  """The folders that a row may name, under each way to write them."""

  def __init__(self, data: Path, own: set[str], indexed: Mapping[Root, set[str]], beside: Path):
    # A root inside `data` is about to become a part of it. One that has gone may be `data` now.
    tops = {root: each for root, each in indexed.items() if not roots.below(root.path, data)}
    if not any(roots.below(data, root.path) is not None for root in tops):
      tops = {root: each for root, each in tops.items() if root.is_connected() or not each & own}
    self._bases = [*(root.path for root in tops), data, beside, Path()]
    self._tops = [*(root.path for root in tops), data]
    self._filled = {root.path / each for root, inner in tops.items() for each in inner}
    self._filled = {path for path in self._filled if not path.is_relative_to(data)}
    self._filled |= {data / each for each in own}
    every = sorted({above for path in self._filled for above in (path, *path.parents)})
    starts = [*tops, Root(data, ""), *(Root(path, f"{path.name}/") for path in self._tops)]
    self._paths: dict[str, Path] = {}
    self._ids: dict[Path, str] = {}
    for top, prefix in starts:
      for path in (path for path in every if path.is_relative_to(top)):
        self._paths.setdefault(name := Path(prefix, path.relative_to(top)).as_posix(), path)
        self._ids.setdefault(path, name)
    self._folded = {names.fold(name): path for name, path in reversed(self._paths.items())}

  def find(self, typed: str) -> Path:
    if not typed:
      raise InputError("it names no folder. For all of the photographs, write a full stop.")
    text = Path(typed.replace("\\", "/")).as_posix()
    for name in (text, text.lstrip("/") or "."):
      if found := self._paths.get(name) or self._folded.get(names.fold(name)):
        return found
    for path in (roots.absolute(base / text) for base in self._bases):
      # A camera that took no photograph still counts for the effort.
      if os.path.isdir(path) and any(roots.below(path, top) is not None for top in self._tops):  # noqa: PTH112
        return path
    raise InputError(f"there is no folder {typed!r}. {names.hint(text, self._ids.values())}")

  def without(self, named: set[Path]) -> list[str]:
    """Returns the folders with photographs that no row covers."""
    return sorted(self._ids[p] for p in self._filled if named.isdisjoint((p, *p.parents)))


def _rows(path: Path) -> list[sheets.NamedRow]:
  for rows in sheets.readings(path):
    for header in map(_as_header, sheets.head(rows)):
      if set(_REQUIRED) <= set(header.cells):
        below = (row for row in rows if _as_header(row).cells != header.cells)
        return sheets.named_rows(path, header, below, [*_REQUIRED, *_OPTIONAL])
  raise sheets.no_header(path, _REQUIRED)


def _as_header(row: sheets.Row) -> sheets.Row:
  """Takes "Time zone" and "Lat (WGS84)" for the columns that they mean."""
  titles = (_ALIASES.get(re.sub(r"\(.*\)|[\W_]", "", each), each) for each in sheets.titles(row))
  return row._replace(cells=tuple(titles))


def _deployment(
  row: sheets.NamedRow, station: str, date: Callable[[str], datetime.datetime]
) -> Deployment:
  readers: dict[str, Callable[[str], Any]] = {
    "latitude": lambda text: _degrees(text, "ns", 90),
    "longitude": lambda text: _degrees(text, "ew", 180),
    "start": date, "end": date, "clock_shift": shifts.parse, "time_zone": _time_zone,
  }  # fmt: skip
  values = {key: read(row[key]) for key, read in readers.items() if not sheets.is_blank(row[key])}
  for key in ("start", "end"):
    if key in values and values[key].tzinfo:
      zone = values.setdefault("time_zone", values[key].tzinfo)
      values[key] = values[key].astimezone(zone).replace(tzinfo=None)
  if "end" in values and values["end"].time() == datetime.time():  # A day alone is included.
    values["end"] = values["end"].replace(hour=23, minute=59, second=59)
  if ("latitude" in values) != ("longitude" in values):
    raise InputError("a place needs both a latitude and a longitude.")
  if "start" in values and "end" in values and values["end"] < values["start"]:
    raise InputError(f"its end, {row['end']}, comes before its start, {row['start']}.")
  return Deployment(0, "", station, **values)


def _check_against(earlier: Table, path: Path, row: Deployment) -> None:
  for other_path, other in earlier:
    is_alike = other.station == row.station
    if other_path == path and not (is_alike and other.clock_shift == row.clock_shift):
      raise InputError(
        "an earlier row gives this folder another station or clock_shift. If a camera moved, or "
        "its clock was set, put the photographs of each time into a subfolder, and name those."
      )
    if not (is_alike and row.station):
      continue
    if row.time_zone and other.time_zone and row.time_zone != other.time_zone:
      raise InputError(f"an earlier row gives {row.station!r} the time zone {other.time_zone}.")
    pairs = (row.latitude, other.latitude), (row.longitude, other.longitude)
    if any(a is not None and b is not None and abs(a - b) > _SAME_PLACE for a, b in pairs):
      raise InputError(
        f"an earlier row puts {row.station!r} at {other.latitude}, {other.longitude}. Correct "
        "one of them, or give each place a name of its own."
      )


def _degrees(text: str, sides: str, limit: int) -> float:
  """A comma can only be a decimal one here."""
  plain = re.sub(r"[\u2212\u2013]", "-", " ".join(text.lower().replace(",", ".").split()))
  with contextlib.suppress(ValueError):  # However a program writes a number.
    plain = f"{float(names.fold(plain)):.7f}"
  if match := _ANGLE.fullmatch(plain):
    side, parts = match[1] + (match[6] or ""), [float(each or 0) for each in match.group(3, 4, 5)]
    value = parts[0] + parts[1] / 60 + parts[2] / 3600
    is_sound = max(parts[1:]) < 60 and not (match[4] and "." in match[3])
    if is_sound and value <= limit and side in ("", *sides) and (match[2], side) != ("-", sides[0]):
      return round(-value if match[2] == "-" or side == sides[1] else value, 7)
  raise InputError(
    f"{text!r} is not a {'latitude' if limit == 90 else 'longitude'}. Write degrees up to "
    f"{limit}, as -9.1647 or 9°09'53\"{sides[1].upper()}. Convert UTM and other grids first."
  )


def _date_reader(cells: Iterable[str]) -> Callable[[str], datetime.datetime]:
  """A date such as 25/03/2024 settles how the table's 01/02/2024 is meant."""
  orders = set()
  for match in filter(None, (re.match(r"(\d\d?)\D(\d\d?)\D\d{4}", cell) for cell in cells)):
    orders |= {int(match[1]) > 12} if max(map(int, match.groups())) > 12 else set()
  is_day_first = orders.pop() if len(orders) == 1 else None

  def read(text: str) -> datetime.datetime:
    with contextlib.suppress(ValueError):
      return datetime.datetime.fromisoformat(text).replace(microsecond=0)
    return filters.moment(text, is_day_first, needs_day=True)

  return read


def _time_zone(text: str) -> datetime.tzinfo:
  if offset := stations.utc_offset(text):
    return offset
  known: Sequence[str] = sorted(zoneinfo.available_timezones())
  typed = names.fold(text).replace(" ", "_")
  if found := next((name for name in known if names.fold(name) == typed), None):
    return zoneinfo.ZoneInfo(found)
  raise InputError(
    f"{text!r} is not a time zone. Write it as UTC+2 or as Africa/Nairobi. "
    f"{names.hint(text, known)}"
  )
