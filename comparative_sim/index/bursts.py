"""Describes the frames of fixed cameras, burst by burst, from what moves in them."""

import contextlib
import io
import itertools
import tempfile
import threading
from collections.abc import Generator, Iterator, Mapping, Sequence, Set
from pathlib import Path
from typing import NamedTuple

import numpy as np

from comparative_sim.evaluation import boxes as geometry
from comparative_sim.features import columns, crops, looks, motion
from comparative_sim.features.columns import CROPS, MOTION, WHOLE, Parts
from comparative_sim.features.networks import Networks
from comparative_sim.features.stages import Stage
from comparative_sim.index import catalogue, describing, vectors
from comparative_sim.index.describing import Result, Task
from comparative_sim.index.snapshot import Snapshot
from comparative_sim.photos import parallel

_LONGEST_BURST = 10  # Frames. A longer event is compared in pieces.
_REACH = 48  # Frames before and after a burst, among which its background is looked for.
_ROUND = 400  # Thumbnails that are held at once, of half a megabyte each.


class Burst(NamedTuple):
  """Photographs by their numbers."""

  camera: int
  frames: list[int]
  others: list[int]  # The same camera's, from other events.


class Spool:
  """Keeps new photographs' thumbnails in a temporary file, so that they are not decoded again."""

  def __init__(self, folder: Path):
    self._folder, self._lock = folder, threading.Lock()
    self._places: dict[int, tuple[int, int]] = {}
    with catalogue.translated(folder):
      self._file = tempfile.TemporaryFile(dir=folder, prefix=".")  # noqa: SIM115

  def put(self, number: int, packed: bytes) -> None:
    with self._lock, catalogue.translated(self._folder):
      self._places[number] = self._file.seek(0, io.SEEK_END), self._file.write(packed)
      self._file.flush()

  def get(self, number: int) -> bytes | None:
    if number not in self._places:
      return None
    start, size = self._places[number]
    with self._lock:
      self._file.seek(start)
      return self._file.read(size)

  def close(self) -> None:
    with contextlib.suppress(OSError):  # A full disk has been reported by `put`.
      self._file.close()


def holding(
  wanted: Set[int], snapshot: Snapshot, tasks: Mapping[int, Task], cut_short: Set[int]
) -> list[Burst]:
  """Returns the bursts that hold a `wanted` photograph. `tasks` has all that can be read.

  A frame that is `cut_short` stands alone, since its missing part would be taken for the animal.
  """
  # By name, which orders frames of one time, or of none.
  positions = snapshot.positions(number for number in tasks if number not in cut_short)
  positions = positions[positions >= 0]
  positions = positions[np.argsort(snapshot.times[positions], kind="stable")]
  cameras: dict[int, dict[int, list[int]]] = {}
  for camera, event, number in zip(
    *(
      each[positions].tolist() for each in (snapshot.viewpoints, snapshot.events, snapshot.numbers)
    ),
    strict=True,
  ):
    cameras.setdefault(camera, {}).setdefault(event, []).append(number)
  bursts = [Burst(-1, [number], []) for number in sorted(wanted & cut_short)]
  for camera, events in cameras.items():
    frames, end = list(itertools.chain(*events.values())), 0
    for event in events.values():
      start, end = end, end + len(event)
      if not wanted.isdisjoint(event):
        others = frames[max(start - _REACH, 0) : start] + frames[end : end + _REACH]
        pieces = np.array_split(event, -(-len(event) // _LONGEST_BURST))
        bursts += [Burst(camera, p.tolist(), others) for p in pieces if wanted & set(p)]
  return bursts


def results(
  networks: Networks, stage: Stage, bursts: Sequence[Burst], tasks: Mapping[int, Task], spool: Spool
) -> Generator[Result, None, None]:
  """Yields all parts of each frame with a fixed background, and only MOTION for any other."""
  for chosen in _rounds(bursts):
    sightings, shares, faults = _compared(stage, chosen, tasks, spool)
    yield from faults
    for number in sightings.keys() - shares.keys():
      yield _result(tasks[number], {MOTION: columns.motion()})
    seen = {number: each for number, each in sightings.items() if each}
    yield from _described(networks, stage, seen, shares, tasks)


def _rounds(bursts: Sequence[Burst]) -> Iterator[Sequence[Burst]]:
  start, held = 0, set[int]()
  for end, burst in enumerate(bursts, 1):
    held.update(burst.frames, burst.others)
    if len(held) >= _ROUND or end == len(bursts):
      yield bursts[start:end]
      start, held = end, set()


def _compared(
  stage: Stage, bursts: Sequence[Burst], tasks: Mapping[int, Task], spool: Spool
) -> tuple[dict[int, motion.Sighting | None], dict[int, looks.Share], list[Result]]:
  """Returns what each frame shows, the shares of those with a background, and the unread ones."""

  def read(number: int) -> motion.Thumbnail | Result:
    found = Result(number, thumbnail=spool.get(number))
    found = found if found.thumbnail else describing.with_thumbnail(tasks[number], stage)
    return motion.Thumbnail.unpacked(found.thumbnail) if found.thumbnail else found

  def compare(burst: Burst) -> dict[int, motion.Sighting | None]:
    own, others = ([n for n in each if n in thumbnails] for each in (burst.frames, burst.others))
    found = motion.sightings([thumbnails[n] for n in own], [thumbnails[n] for n in others])
    return dict(zip(own, found, strict=True))

  numbers = sorted({number for burst in bursts for number in burst.frames + burst.others})
  loaded = dict(zip(numbers, parallel.imap(read, numbers, uses_blas=False), strict=True))
  thumbnails = {n: each for n, each in loaded.items() if isinstance(each, motion.Thumbnail)}
  sightings: dict[int, motion.Sighting | None] = {}
  cameras: dict[int, list[list[looks.Seen]]] = {}
  for burst, found in zip(bursts, parallel.imap(compare, bursts, uses_blas=False), strict=True):
    sightings |= found
    seen = [
      looks.Seen(n, thumbnails[n], each) for n, each in found.items() if each and each.is_trap
    ]
    cameras.setdefault(burst.camera, []).append(seen)
  shares = {n: share for own in cameras.values() for n, share in looks.shares(own).items()}
  unread = [each for b in bursts for n in b.frames if isinstance(each := loaded[n], Result)]
  return sightings, shares, unread


def _described(
  networks: Networks,
  stage: Stage,
  sightings: Mapping[int, motion.Sighting],
  shares: Mapping[int, looks.Share],
  tasks: Mapping[int, Task],
) -> Iterator[Result]:
  """Runs the passes, and yields each frame as soon as those that it shares are done."""
  nothing = {name: np.empty(0, networks.part_types[name]) for name in stage.parts}
  places, own, needs = {}, {}, {}
  for number, share in shares.items():
    things, size = sightings[number].things, _size(tasks[number])
    boxes = np.reshape([motion.scaled(thing.box, size) for thing in things], (-1, 4))
    places[number] = columns.places(boxes, np.array([thing.presence for thing in things]))
    own[number] = [k for k, source in enumerate(share.crops) if source == (number, k)]
    needs[number] = {share.whole, *(frame for frame, _ in share.crops)}

  def task(number: int) -> Task:
    share, size = shares[number], _size(tasks[number])
    have = {} if share.whole == number else {n: nothing[n] for n in nothing if n.endswith(WHOLE)}
    if share.needs_detector:
      return tasks[number]._replace(have=have)
    looked = places[number][own[number]]
    least_size = crops.least_size(looked["box"], size)
    return tasks[number]._replace(have=have | {CROPS: looked}, least_size=least_size)

  def parts(number: int) -> Parts:
    share, sighting = shares[number], sightings[number]
    whole, found = made[share.whole], dict(nothing)
    found[MOTION] = columns.motion(sighting.weight, sighting.presence)
    for name in stage.parts:
      if name.endswith(WHOLE) or (share.needs_detector and name.endswith(CROPS)):
        found[name] = whole[name].copy()
      elif vectors.places_of(name) == CROPS:
        records = [made[frame][name][own[frame].index(k)] for frame, k in share.crops]
        found[name] = np.array(records, nothing[name].dtype)
    if not share.needs_detector:
      return found | {CROPS: places[number]}
    for box in found[CROPS]["box"]:
      box[:] = geometry.rescaled(box, _size(tasks[share.whole]), _size(tasks[number]))
    return found

  passes = (task(number) for number in shares if number in needs[number])
  made: dict[int, Parts] = {}
  faults: dict[int, Result] = {}
  with contextlib.closing(describing.run(networks, stage, passes)) as described:
    for number in shares:
      while any(each not in made and each not in faults for each in needs[number]):
        result = next(described)
        if result.parts is None:
          faults[result.key] = result
        else:
          made[result.key] = result.parts
      if number in faults:
        yield faults[number]
      elif needs[number].isdisjoint(faults):  # Otherwise the usual stages take it.
        yield _result(tasks[number], parts(number))


def _size(task: Task) -> tuple[int, int]:
  assert task.expected and task.expected[1].size
  return task.expected[1].size


def _result(task: Task, parts: Parts) -> Result:
  return Result(task.key, task.expected[1] if task.expected else None, parts=parts)
