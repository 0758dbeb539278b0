"""What an index can search at one moment. P: photographs, N: records."""

import functools
import itertools
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from comparative_sim import names
from comparative_sim.errors import InputError
from comparative_sim.features import columns
from comparative_sim.features.columns import Parts
from comparative_sim.features.networks import Networks
from comparative_sim.index import catalogue, photographs, stations, timeline, vectors
from comparative_sim.index.catalogue import Database
from comparative_sim.index.filters import Filter
from comparative_sim.index.photographs import Photograph
from comparative_sim.index.pictures import Source
from comparative_sim.index.roots import Roots, absolute
from comparative_sim.index.stations import Deployment
from comparative_sim.index.timeline import Timeline

# A RAW file or a Live Photo's clip whose twin is there is left out, unless a person has judged it.
SEARCHABLE = """
FROM photographs JOIN files ON file = files.number WHERE (NOT is_twin OR EXISTS (
  SELECT 1 FROM marks WHERE marks.photograph = photographs.number AND verdict != 'withdrawn'
  UNION ALL SELECT 1 FROM answers WHERE answers.photograph = photographs.number AND holds NOT NULL
))
"""
# How many files show what another shows.
COPIES = f"""
SELECT count(*) FROM (SELECT DISTINCT root, name FROM files WHERE photograph
AND number NOT IN (SELECT files.number {SEARCHABLE}))
"""
USES_FILE_DATES = "uses_file_dates"  # A setting.
_ALWAYS_CHECKED_BYTES = 2**25  # A larger file is read through only if its date has changed.
_MOST_WARNINGS = 4
_NO_TIME = np.iinfo(np.int64).min  # NaT


class Part(NamedTuple):
  """One part's records. Those outside every span mean nothing, and may be NaN."""

  records: np.ndarray  # [N] read-only
  starts: np.ndarray  # [P]
  counts: np.ndarray  # [P] 0 where a photograph's records are missing or damaged
  fingerprint: str
  generation: str  # While this stays the same, records are only added.


class _Row(NamedTuple):
  """A photograph and its main file."""

  number: int
  digest: bytes
  pixels: bytes | None
  width: int
  height: int
  orientation: int | None
  time: int
  camera: str
  root: int
  name: bytes
  size: int
  mtime_ns: int
  frame: int | None = None
  frame_rate: float | None = None
  seconds: float | None = None


class _Copy(NamedTuple):
  """Another file of a photograph."""

  photograph: int
  is_turned_alike: bool
  root: int
  name: bytes
  size: int
  mtime_ns: int
  better_time: int | None  # Its own, if it has a sidecar or a time and the main file has not.


class CatalogueRows(NamedTuple):
  """All that a snapshot needs from the catalogue, so that no writer waits for the rest."""

  photographs: list[_Row]
  copies: list[_Copy]
  copy_count: int
  parts: Mapping[str, vectors.Stored]
  stations: Sequence[Deployment]

  @classmethod
  def read(cls, database: Database, index: Path, networks: Networks) -> "CatalogueRows":
    found = database.execute(
      "SELECT photographs.number, photographs.digest, pixels, width, height, "
      f"photographs.orientation, coalesce(time, iif(?, file_time, NULL), {_NO_TIME}), camera, "
      f"root, files.name, size, mtime_ns, frame, frame_rate, seconds {SEARCHABLE} ORDER BY 1",
      [catalogue.setting(database, USES_FILE_DATES)],
    )
    copies = database.execute(
      "SELECT files.photograph, coalesce(files.orientation = photographs.orientation, 1), "
      "files.root, files.name, files.size, files.mtime_ns, "
      "iif(main.time IS NULL OR files.sidecar AND NOT main.sidecar, files.time, NULL) "
      "FROM files JOIN photographs ON files.photograph = photographs.number "
      "JOIN files AS main ON main.number = file "
      "WHERE file != files.number ORDER BY length(files.name), files.name"
    )
    (count,) = database.execute(COPIES).fetchone()
    parts = vectors.load(database, index, networks.part_types)
    table = stations.load(database)
    return cls([*map(_Row._make, found)], [*map(_Copy._make, copies)], count, parts, table)


class Snapshot:
  """The photographs that have a file, in the order of their numbers, with their vectors."""

  def __init__(self, rows: CatalogueRows, roots: Roots, networks: Networks):
    self.networks, self._roots = networks, roots
    self._rows, self._stored = rows.photographs, rows.parts
    self._copies: dict[int, list[_Copy]] = {}
    for copy in rows.copies:
      self._copies.setdefault(copy.photograph, []).append(copy)
    self.numbers = np.array([row.number for row in self._rows], np.int64)
    self._table = rows.stations
    self.copies = rows.copy_count  # Files that show what another shows.

    spans = {name: part.spans[self.numbers] for name, part in rows.parts.items()}
    # The new stamps, by the part's number, of large files that were read through and are sound.
    self.verified: dict[int, str] = {}
    is_bad = {name: np.isin(self.numbers, self._damaged(part)) for name, part in rows.parts.items()}
    self.parts: dict[str, Part] = {}
    self.unfinished: dict[str, int] = {}  # How many photographs lack each part, if any do.
    for name, part in rows.parts.items():
      places = vectors.places_of(name) or name
      is_missing = np.minimum(spans[name]["start"], spans[places]["start"]) == vectors.MISSING
      is_usable = ~(is_missing | is_bad[name] | is_bad[places])
      starts, counts = (np.where(is_usable, spans[name][key], 0) for key in ("start", "count"))
      self.parts[name] = Part(
        part.records, starts, counts.astype(np.int64), part.fingerprint, part.path.stem
      )
      self.unfinished |= {name: int(is_missing.sum())} if is_missing.any() else {}
    self.damaged = int(np.any(list(is_bad.values()), 0).sum())

  def __len__(self) -> int:
    return len(self._rows)

  @functools.cached_property
  def timeline(self) -> Timeline:
    copies = [copy for each in self._copies.values() for copy in each]
    owners = self.positions(copy.photograph for copy in copies)
    rows: list[_Row | _Copy] = [*self._rows, *itertools.compress(copies, owners >= 0)]
    recorded = np.array([row.time for row in self._rows], np.int64).view("datetime64[s]")
    for owner, copy in zip(owners, copies, strict=True):
      if owner >= 0 and copy.better_time is not None:
        recorded[owner] = copy.better_time
    owners = np.append(np.arange(len(self)), owners[owners >= 0])
    files = timeline.Files(owners, [row.root for row in rows], [row.name for row in rows])
    cameras = [row.camera for row in self._rows]
    return Timeline(
      self.numbers, recorded, cameras, self.clips, self.lengths, files, self._roots, self._table
    )

  @functools.cached_property
  def lengths(self) -> np.ndarray:
    """[P] the whole seconds that each one's clip lasts, and 0 for a still."""
    return np.array([round(row.seconds or 0) for row in self._rows], np.int64)

  @functools.cached_property
  def clips(self) -> np.ndarray:
    """[P] a number from 1 that the frames of one clip share, and 0 for a still."""
    files = (None if row.frame is None else (row.root, row.name) for row in self._rows)
    return timeline.distinct([None, *files])[1][1:]

  @property
  def times(self) -> np.ndarray:
    """[P] with each station's clock shift. NaT where there is none, or it is not believed."""
    return self.timeline.times

  @property
  def events(self) -> np.ndarray:
    """[P] the lowest number among the photographs of each one's event."""
    return self.timeline.events

  @property
  def stations(self) -> np.ndarray:
    """[P] their names."""
    return self.timeline.stations

  @property
  def viewpoints(self) -> np.ndarray:
    """[P] a number from 0 that the frames of one camera at one place share."""
    return self.timeline.viewpoints

  def time_note(self, chosen: np.ndarray | None = None) -> str:
    """Says how many photographs of a mask, of some positions or of all have no time, if any."""
    return self.timeline.note(slice(None) if chosen is None else chosen)

  @functools.cached_property
  def motion(self) -> np.ndarray:
    """[P] `columns.MOVEMENT` records, which are NaN where there is no fixed background."""
    found = columns.motion().repeat(len(self))
    if part := self.parts.get(columns.MOTION):
      found[part.counts > 0] = part.records[part.starts[part.counts > 0]]
    return found

  @functools.cached_property
  def has_background(self) -> np.ndarray:
    """[P] it was compared with a fixed background."""
    return ~np.isnan(self.motion["weight"])

  @functools.cached_property
  def is_trap(self) -> bool:
    """Whether a good part of the photographs is from fixed cameras."""
    return bool(4 * np.count_nonzero(self.has_background) > len(self))

  def event_keys(self, numbers: Iterable[int | None]) -> np.ndarray:
    """Returns a key of each photograph's event that other indexes do not use, or 0 if unknown."""
    firsts = self.positions(np.append(self.events, 0)[self.positions(numbers)])
    digests = (self._rows[first].digest[:8] if first >= 0 else bytes(8) for first in firsts)
    return np.frombuffer(b"".join(digests), "<i8")

  @property
  def cameras(self) -> list[str]:
    return sorted(filter(None, self._cameras[0]))

  @property
  def folders(self) -> list[str]:
    """All that hold photographs, directly or not, as the photographs' ids name them."""
    ids = (self._folder_id(*folder).split("/") for folder in self._folders[0])
    return sorted({"/".join(parts[:end]) for parts in ids for end in range(len(parts))} - {""})

  def positions(self, numbers: Iterable[int | None]) -> np.ndarray:
    """Returns where photographs are in `numbers`, or -1 for those that cannot be searched."""
    wanted = np.array([number or 0 for number in numbers], np.int64)
    found = np.searchsorted(self.numbers, wanted)
    return np.where(np.append(self.numbers, -1)[found] == wanted, found, -1)

  def photographs(self, positions: Iterable[int]) -> list[Photograph]:
    chosen, found = np.fromiter(positions, np.int64), []
    for position, time, event in zip(
      chosen.tolist(), self.times[chosen].tolist(), self.events[chosen].tolist(), strict=True
    ):
      row = self._rows[position]
      frame = row.width, row.height, row.orientation, row.frame, row.frame_rate
      others = self._copies.get(row.number, ())
      photo, copies = photographs.located(self._roots, row.root, row.name, *frame), []
      if others:
        rest = {photographs.located(self._roots, c.root, c.name, *frame): c for c in others}
        files = [photo, *rest]
        photo = photographs.first_present([photo, *(p for p in rest if rest[p].is_turned_alike)])
        copies = [each.id for each in files if each is not photo]
      about = time, row.camera, event, tuple(copies), self.stations[position]
      found.append(Photograph(row.number, row.digest.hex(), photo, *about))
    return found

  def is_gone(self, photograph: Photograph) -> bool:
    """Tells whether its file was deleted, or replaced by another picture, since it was indexed."""
    row = self._rows[self.positions([photograph.number])[0]]
    files: list[_Row | _Copy] = [row, *self._copies.get(row.number, ())]
    path = Path(photograph.photo.path or "")
    try:
      status = path.stat()
    except OSError:
      return self._roots[row.root].is_connected()
    if any((file.size, file.mtime_ns) == (status.st_size, status.st_mtime_ns) for file in files):
      return False
    try:
      source = Source(path, frame=row.frame)
      return source.digest != row.digest and source.identity().pixels != row.pixels
    except InputError:
      return True

  def records_of(self, number: int) -> Parts:
    """Returns a photograph's sound parts, even if its file has gone."""
    return vectors.of_photograph(self._stored, number)

  def selected(self, wanted: Filter) -> tuple[np.ndarray, int]:
    """Returns the mask [P] of a filter, and how many photographs it leaves out as undated."""
    mask = np.ones(len(self), bool)
    if wanted.folder:
      mask &= self._in_folder(os.fspath(wanted.folder))
    for name, matches in ((wanted.station, self._at_station), (wanted.camera, self._of_camera)):
      if name and not (mask := mask & matches(name)).any():
        within = f"folder {wanted.folder}" if wanted.folder else f"station {wanted.station}"
        raise InputError(f"The {within} has no photograph from {name!r}.")
    start, end = wanted.period
    if not (start or end):
      return mask, 0
    dated = self.times[mask & ~np.isnat(self.times)]
    undated = int(mask.sum()) - len(dated)
    mask &= self.times >= np.datetime64(start) if start else True
    mask &= self.times < np.datetime64(end) if end else True
    if not mask.any():
      which = "The photographs" if undated + len(dated) == len(self) else "The chosen photographs"
      faults = "".join(f" {each}" for each in self.timeline.warnings()[:_MOST_WARNINGS])
      if not len(dated):
        raise InputError(f"{which} record no time, so they cannot be chosen by date.{faults}")
      raise InputError(
        f"No photograph was taken in that period. {which} date from {dated.min().item()} to "
        f"{dated.max().item()}"
        + (f", and {undated:,} record no time." if undated else ".")
        + faults
      )
    return mask, undated

  def notes(self) -> list[str]:
    """Says what a search cannot see."""
    unfinished = max(self.unfinished.values(), default=0)
    sentences = {
      f"Not yet fully indexed: {names.counted(unfinished, 'photograph')}.": unfinished,
      f"The vectors of {names.counted(self.damaged, 'photograph')} are damaged, and were not "
      "searched. Run `index` to make them again.": self.damaged,
      f"Copies and RAW files that are shown as their photograph: {self.copies:,}.": self.copies,
    }
    warnings = self.timeline.warnings()
    if len(warnings) > _MOST_WARNINGS:
      more = len(warnings) - _MOST_WARNINGS + 1
      warnings[-more:] = [f"`index` lists {more:,} more faults of clocks and stations."]
    return [*(sentence for sentence, count in sentences.items() if count), *warnings]

  def _damaged(self, part: vectors.Stored) -> np.ndarray:
    if part.records.nbytes <= _ALWAYS_CHECKED_BYTES:
      return part.damaged(is_thorough=True)
    stamp = vectors.stamp(part.path)
    is_growing = vectors.size_in(stamp) > vectors.size_in(part.stamp)  # `index` is writing to it.
    found = part.damaged(is_suspect := stamp != part.stamp and not is_growing)
    if is_suspect and not len(found):
      self.verified[part.number] = stamp
    return found

  @functools.cached_property
  def _folders(self) -> tuple[list[tuple[int, bytes]], np.ndarray]:
    return timeline.distinct(_folder(row) for row in self._rows)

  @functools.cached_property
  def _cameras(self) -> tuple[list[str], np.ndarray]:
    return timeline.distinct(row.camera for row in self._rows)

  def _folder_id(self, root: int, folder: bytes) -> str:
    """Returns "" or "a/b/"."""
    return self._roots[root].prefix + (f"{os.fsdecode(folder)}/" if folder else "")

  def _in_folder(self, wanted: str) -> np.ndarray:
    """A photograph is in a folder if any of its copies is."""
    distinct, codes = self._folders
    copies = [(number, _folder(copy)) for number, each in self._copies.items() for copy in each]
    every = {*distinct, *(folder for _, folder in copies)}
    typed = "".join(f"{part}/" for part in Path(wanted.strip().replace("\\", "/")).parts)
    tests = (
      lambda *folder: self._folder_id(*folder).startswith(typed),
      lambda *folder: names.fold(self._folder_id(*folder)).startswith(names.fold(typed)),
      lambda root, name: (self._roots[root].path / os.fsdecode(name)).is_relative_to(
        absolute(wanted)
      ),
    )
    for test in tests:
      if chosen := {folder for folder in every if test(*folder)}:
        mask = np.array([folder in chosen for folder in distinct])[codes]
        return mask | np.isin(self.numbers, [n for n, folder in copies if folder in chosen])
    hint = names.hint(wanted, self.folders) if self.folders else "The index has no subfolders."
    raise InputError(f"No indexed photograph is in a folder {wanted!r}. {hint}")

  def _at_station(self, wanted: str) -> np.ndarray:
    distinct, codes = timeline.distinct(self.stations)
    is_chosen = [each == wanted for each in distinct]
    if wanted not in distinct:
      is_chosen = [names.fold(each) == names.fold(wanted) for each in distinct]
    if not any(is_chosen):
      raise InputError(
        f"No photograph is from a station {wanted!r}. {names.hint(wanted, distinct)}"
      )
    return np.array(is_chosen)[codes]

  def _of_camera(self, wanted: str) -> np.ndarray:
    """A camera's whole name chooses it alone, even if that is a part of another's."""
    distinct, codes = self._cameras
    folded, typed = [names.fold(camera) for camera in distinct], names.fold(wanted)
    is_chosen = [typed == each if typed in folded else typed in each for each in folded]
    if not any(is_chosen):
      hint = names.hint(wanted, self.cameras) if self.cameras else "None records its camera."
      raise InputError(f"No photograph is from a camera {wanted!r}. {hint}")
    return np.array(is_chosen)[codes]


def _folder(file: _Row | _Copy) -> tuple[int, bytes]:
  return file.root, file.name.rpartition(b"/")[0]
