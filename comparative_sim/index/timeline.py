"""Where and when each photograph was taken. P: photographs, F: their files, the main ones first."""

import collections
import functools
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from comparative_sim import names
from comparative_sim.index import clocks, events, stations
from comparative_sim.index.pictures import printable
from comparative_sim.index.roots import Roots
from comparative_sim.index.stations import Deployment, Station

_NO_TIME = np.datetime64("NaT", "s")


class Files(NamedTuple):
  """The files of the photographs."""

  photographs: np.ndarray  # [F] positions
  roots: Sequence[int]  # [F]
  names: Sequence[bytes]  # [F]


class _Place(NamedTuple):
  """A camera's folder, or the part of it that one row of the table covers."""

  folder: str  # Its id.
  station: str
  rows: tuple[Deployment, ...]  # Of one folder, which has several if it worked at several times.


class Timeline:
  """The stations, viewpoints, believed times and events of a snapshot's photographs."""

  def __init__(
    self,
    numbers: np.ndarray,
    recorded: np.ndarray,
    cameras: Sequence[str],
    clips: np.ndarray,
    lengths: np.ndarray,
    files: Files,
    roots: Roots,
    table: Sequence[Deployment],
  ):
    """The first five are [P]. A clip's frames have a number above 0, and its seconds."""
    self._lengths = lengths
    self._numbers, self._cameras, self._files = numbers, cameras, files
    self._clips, self._roots, self._table = clips, roots, table
    folders, self._folders = distinct(
      zip(files.roots, (name.rpartition(b"/")[0] for name in files.names), strict=True)
    )
    self._folder_ranks = np.argsort(sorted(range(len(folders)), key=folders.__getitem__))
    self._places, codes = distinct(self._placed(folders))
    models = distinct(cameras)[1]
    self._place, self._file = self._homes(codes[self._folders], models, recorded)
    self._clock = self._shifted(recorded, self._place)
    # A card that is copied in twice may hold two stations, but one folder has only one.
    views = distinct((place.folder, place.station) for place in self._places)[1]
    self._site = views[self._place]
    self.viewpoints = np.unique(self._site * len(numbers) + models, return_inverse=True)[1]

  @functools.cached_property
  def stations(self) -> np.ndarray:
    """[P] names."""
    return np.array([place.station for place in self._places], object)[self._place]

  @functools.cached_property
  def times(self) -> np.ndarray:
    """[P] NaT where there is none, or it is not believed."""
    return self._without(self._faults)

  @functools.cached_property
  def events(self) -> np.ndarray:
    """[P] A clock that is wrong but runs still tells bursts apart."""
    running = self._without(fault for fault in self._faults if fault.kind == clocks.STOPPED)
    is_named = np.array([bool(p.rows and p.rows[0].station) for p in self._places], bool)
    station = distinct(place.station for place in self._places)[1]
    is_joined = is_named[self._place] & ~np.isnat(self.times)
    count, is_lone = len(self._numbers), np.isnat(running) & (self._clips > 0)
    places = np.where(is_joined, count + station[self._place], self._same_camera())
    places[is_lone] = count + len(station) + self._clips[is_lone]
    running[is_lone] = np.datetime64(0, "s")
    viewpoints = np.where(is_lone, places, self.viewpoints)
    return events.numbered(self._numbers, viewpoints, places, running, self._lengths)

  def every_station(self) -> list[Station]:
    """Returns the stations by name, with those of the table that have no photograph."""
    folders, rows = collections.defaultdict(list), collections.defaultdict(list)
    for row in (row for row in self._table if row.station):
      folders[row.station].append(self._id(row.root, row.folder))
      rows[row.station].append(row)
    for place in (self._places[code] for code in np.unique(self._place)):
      if not (place.rows and place.rows[0].station):
        folders[place.station].append(place.folder)
        rows[place.station] += place.rows
    return [Station.of(name, folders[name], rows[name]) for name in sorted(folders)]

  def note(self, chosen: np.ndarray | slice) -> str:
    """Says how many of some photographs have no time, and what that does to their events."""
    stopped = self._without(fault for fault in self._faults if fault.kind == clocks.STOPPED)
    of_alone = self._clips[chosen][np.isnat(stopped[chosen])]
    alone, clips = int((of_alone == 0).sum()), len(np.unique(of_alone[of_alone > 0]))
    undated = int(np.isnat(self.times[chosen]).sum()) - len(of_alone)
    sentences = {
      f"{_have(n, noun)} no time, so {'it' if n == 1 else 'each'} counts as an event.": n
      for noun, n in (("photograph", alone), ("clip", clips))
    } | {f"{_have(undated)} no date, since the camera's clock was wrong.": undated}
    return " ".join(sentence for sentence, count in sentences.items() if count)

  def warnings(self) -> list[str]:
    """Names each camera whose clock was wrong, and each row of the table that no longer fits."""
    return [*map(self._told, self._faults), *self._outside(), *self._lost()]

  def _same_camera(self) -> np.ndarray:
    """Returns the viewpoints [P]. What names no camera, like a clip, joins a folder's only one."""
    is_named = np.array([*map(bool, self._cameras)], bool)
    named, firsts = np.unique(self.viewpoints[is_named], return_index=True)
    sites, only = self._site[is_named][firsts], np.full(len(self._places), -1)
    is_only = np.bincount(sites)[sites] == 1
    only[sites[is_only]] = named[is_only]
    return np.where(is_named | (only[self._site] < 0), self.viewpoints, only[self._site])

  def _placed(self, folders: Sequence[tuple[int, bytes]]) -> Iterator[_Place]:
    rows = collections.defaultdict(list)
    for row in self._table:
      rows[row.root, *row.folder.split("/")[:-1]].append(row)
    inner = [(root, tuple(filter(None, os.fsdecode(name).split("/")))) for root, name in folders]
    tops = {number: root.path.parts for number, root in self._roots.items()}
    known = {tops[root] + parts for root, parts in inner}
    taken = {parts[0] for _, parts in inner if parts} | {
      r.prefix[:-1] for r in self._roots.values()
    }
    for root, parts in inner:
      own = stations.cameras_folder(tops[root] + parts, known)
      folder = station = self._id(root, "".join(f"{part}/" for part in own[len(tops[root]) :]))
      if folder == "." and own[-1] not in taken:
        station = printable(own[-1])
      above = ((root, *parts[:end]) for end in range(len(parts), -1, -1))
      found = next((rows[each] for each in above if each in rows), [])
      yield _Place(folder, (found[0].station if found else "") or station, tuple(found))

  def _homes(
    self, places: np.ndarray, models: np.ndarray, recorded: np.ndarray
  ) -> tuple[np.ndarray, np.ndarray]:
    """Returns the place [P] of each photograph, of those [F] of its files, and its file there [P].

    Copies join the parts of a burst. But a folder that holds only copies, such as the season's
    best, joins nothing and is nobody's station.
    """
    count, owners = len(recorded), self._files.photographs
    is_copied = np.bincount(owners, places != places[owners], count) > 0
    if not is_copied.any():
      return places[:count], np.arange(count)
    from scipy.sparse import coo_array, csgraph

    runs = events.runs(places * count + models[owners], recorded[owners])
    is_listed = np.array([bool(place.rows) for place in self._places])[places]
    is_own = ~is_copied[owners]
    has_own, length = np.bincount(runs, is_own)[runs] > 0, np.bincount(runs)[runs]
    weight = (-np.bincount(places)[places], -np.bincount(places, is_own)[places])
    order = np.lexsort((*weight, np.where(has_own, 0, length), ~has_own, ~is_listed))
    homes = order[np.unique(owners[order], return_index=True)[1]]
    kept = np.flatnonzero(np.isin(runs, runs[homes]))
    links = np.ones(len(kept)), (runs[kept], runs[homes][owners[kept]])
    bursts = csgraph.connected_components(coo_array(links, (len(runs),) * 2), directed=False)[1]
    order = np.lexsort((*weight, -length, ~is_listed))
    order = order[np.isin(order, kept)]
    found, firsts = np.unique(bursts[runs[order]], return_index=True)
    return places[order[firsts]][np.searchsorted(found, bursts[runs[homes]])], homes

  def _shifted(self, recorded: np.ndarray, places: np.ndarray) -> np.ndarray:
    shifts, codes = distinct(place.rows and place.rows[0].clock_shift for place in self._places)
    times, codes = recorded.copy(), codes[places]
    for code, shift in enumerate(shifts):
      if shift:
        times[codes == code] = shift.applied(recorded[codes == code])
    return times

  @functools.cached_property
  def _is_working(self) -> tuple[np.ndarray, np.ndarray]:
    """The masks [P] of the photographs within their working dates, and of those outside them."""
    periods = [
      (
        min((row.start for row in place.rows if row.start), default=None),
        max((row.end for row in place.rows if row.end), default=None),
      )
      for place in self._places
    ]
    start, end = np.array(periods, "M8[s]").reshape(-1, 2)[self._place].T
    return (start <= self._clock) & (self._clock <= end), (self._clock < start) | (
      self._clock > end
    )

  @functools.cached_property
  def _faults(self) -> list[clocks.Fault]:
    """Each has positions of photographs, and none shares any with another."""
    dated = np.flatnonzero(~np.isnat(self._clock))
    files = self._file[dated]
    paths = np.array(self._files.names, bytes)[files]
    keys = paths, np.char.str_len(paths), self._folder_ranks[self._folders[files]]
    order = np.lexsort((*keys, self.viewpoints[dated]))
    dated, found = dated[order], []
    is_told = np.zeros(len(self._numbers), bool)
    for kind, frames in clocks.faults(self.viewpoints[dated], self._clock[dated], paths[order]):
      is_right = self._is_working[0][dated[frames]] & (kind != clocks.STOPPED)
      if len(wrong := dated[frames][~is_told[dated[frames]] & ~is_right]):
        is_told[wrong] = True
        found.append(clocks.Fault(kind, wrong))
    return found

  def _without(self, faults: Iterable[clocks.Fault]) -> np.ndarray:
    times = self._clock.copy()
    for fault in faults:
      times[fault.frames] = _NO_TIME
    return times

  def _told(self, fault: clocks.Fault) -> str:
    first, frames = fault.frames[0], fault.frames
    files = (self._file[each] for each in dict.fromkeys((first, frames[-1])))
    ends = (self._id(self._files.roots[n], os.fsdecode(self._files.names[n])) for n in files)
    return (  # Reports repeat this, so it must not name the camera, with its serial number.
      f"The clock of the camera at {self.stations[first]} {fault.kind}: it says "
      f"{self._clock[first].item()}. The time of {names.counted(len(frames), 'photograph')} is "
      f"not believed ({' to '.join(ends)})."
    )

  def _outside(self) -> Iterator[str]:
    is_outside = self._is_working[1] & ~np.isnat(self.times)
    for code in np.unique(self._place[is_outside]):
      times, place = self.times[is_outside & (self._place == code)], self._places[code]
      yield (
        f"{_have(len(times))} a time outside the working dates of {place.station}, in "
        f"{place.folder}: {times.min().item()} to {times.max().item()}. If the clock was wrong, "
        "give a clock_shift."
      )

  def _lost(self) -> Iterator[str]:
    used = {row for place in self._places for row in place.rows}
    for row in (row for row in self._table if row not in used):
      root = self._roots[row.root]
      if root.is_connected() and not (root.path / row.folder).is_dir():
        yield (
          f"The table of stations names the folder {self._id(row.root, row.folder)}, which has "
          "gone. If it was renamed, correct the table and give it to `index --stations` again."
        )

  def _id(self, root: int, name: str) -> str:
    return printable((self._roots[root].prefix + name).rstrip("/")) or "."


def distinct(values: Iterable) -> tuple[list, np.ndarray]:
  """Returns the distinct values, and each value's position among them."""
  seen: dict = {}
  codes = [seen.setdefault(value, len(seen)) for value in values]
  return list(seen), np.array(codes, np.int64)


def _have(count: int, noun: str = "photograph") -> str:
  return f"{names.counted(count, noun)} {'has' if count == 1 else 'have'}"
