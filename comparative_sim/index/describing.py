"""Reads photographs and runs one stage of the networks on them, on every core and every process."""

import itertools
import pickle
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence, Set
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from comparative_sim.errors import InputError
from comparative_sim.features import motion
from comparative_sim.features.columns import MOTION, Parts
from comparative_sim.features.networks import Networks, Stage
from comparative_sim.index import migration
from comparative_sim.index.frames import Frame
from comparative_sim.index.pictures import Identity, Source
from comparative_sim.photos import images, parallel

CHANGED = "It changed while it was being indexed. Index again."

_ROUND = 4  # Batches that each process of a job reads before they are stored.
_THUMBNAIL_SIZE = (256, 256)  # As for an identity, whose picture then serves both.


class Task(NamedTuple):
  """One file to read. If nothing is `expected` of it, it is new and gets an identity."""

  key: Any  # By which the caller knows it.
  path: Path
  expected: tuple[bytes, Frame] | None = None  # Its digest and frame.
  have: Parts | None = None
  is_described: bool = True  # False: only its identity is wanted.
  has_sidecar: bool = False
  former: tuple[bytes, bytes] | None = None  # The digest and signature that format 1 had there.
  least_size: tuple[int, int] | None = None  # At which to decode it, if not at the stage's.
  frame: int | None = None  # Its number, if the file is a clip.


class Indexed(NamedTuple):
  """What spares a new file some work."""

  identities: Mapping[bytes, Identity]  # By digest, of files that no sidecar turns.
  described: Set[Any]  # The pixels and orientation, or the digest, of what has been described.
  format_1_size: tuple[int, int]


_NOTHING = Indexed({}, frozenset(), (0, 0))


class Result(NamedTuple):
  key: Any
  frame: Frame | None = None
  digest: bytes = b""
  identity: Identity | None = None
  parts: Parts | None = None
  former_orientation: int | None = None  # It is the photograph that format 1 had there, so turned.
  fault: str = ""
  is_lasting: bool = False  # Whether the fault lies in the file's content.
  thumbnail: bytes | None = None  # A packed `motion.Thumbnail`.


def is_first_process() -> bool:
  import jax

  return jax.process_index() == 0


def run(
  networks: Networks, stage: Stage, tasks: Iterable[Task], known: Indexed = _NOTHING
) -> Generator[Result, None, None]:
  """Yields the tasks' results. In a job, the other processes must be in `assist`."""
  import jax

  if (count := jax.process_count()) == 1:
    yield from _results(stage, tasks, known)
    return
  _from_all((networks.recipes, stage.name, known))
  for shared in _batches(tasks, _ROUND * stage.batch * count):
    _from_all(shared)
    yield from itertools.chain(*_from_all(_share(stage, shared, known)))


def with_thumbnail(task: Task, stage: Stage) -> Result:
  """Reads a known photograph for its thumbnail alone."""
  result, picture = _read(task._replace(least_size=_THUMBNAIL_SIZE), stage, _NOTHING, {})
  return result._replace(thumbnail=picture and motion.Thumbnail.of(picture[0]).packed())


def assist(encoder: Any) -> None:
  """Does this process's share of what the first one orders, until that calls `dismiss`."""
  order = _from_all(None)[0]
  while order is not None:
    recipes, name, known = order
    stage = Networks.restore(recipes, None, encoder).stage(name)
    while isinstance(order := _from_all(None)[0], list):
      _from_all(_share(stage, order, known))


def dismiss() -> None:
  import jax

  if jax.process_count() > 1:
    _from_all(None)


def _share(stage: Stage, tasks: Sequence[Task], known: Indexed) -> list[Result]:
  import jax

  return list(_results(stage, tasks[jax.process_index() :: jax.process_count()], known))


def _results(stage: Stage, tasks: Iterable[Task], known: Indexed) -> Iterator[Result]:
  """While one thread is in a network, the others read, hash and decode."""
  claimed: dict[Any, Task] = {}  # So that new copies of one photograph are described once.

  def work(batch: Sequence[Task]) -> list[Result]:
    results, pictures = zip(*(_read(task, stage, known, claimed) for task in batch), strict=True)
    chosen = [number for number, picture in enumerate(pictures) if picture]
    inputs = [pictures[n] for n in chosen], [batch[n].have or {} for n in chosen]
    parts = dict(zip(chosen, stage.describe(*inputs) if chosen else (), strict=True))
    return [result._replace(parts=parts.get(n)) for n, result in enumerate(results)]

  for results in parallel.imap(work, _batches(tasks, stage.batch)):
    yield from results


def _read(task: Task, stage: Stage, known: Indexed, claimed: dict[Any, Task]) -> tuple[Result, Any]:
  """Returns what is known of the file, and its picture if that is to be described."""
  try:
    source = Source(task.path, frame=task.frame)
    if task.expected:
      if source.digest != task.expected[0]:
        return Result(task.key, fault=CHANGED), None
      result, frame = Result(task.key, frame=task.expected[1]), task.expected[1]
    else:
      identity = _identity(task, source, known)
      former, frame = _former_orientation(task, source, identity, known), identity.frame
      result = Result(task.key, frame, source.digest, identity, former_orientation=former)
      key = identity.pixels, frame.orientation
      is_done = former or key in known.described or source.digest in known.described
      if is_done or not task.is_described or claimed.setdefault(key, task) is not task:
        return result, None
      if MOTION in stage.parts:  # What it needs is not known until its burst is.
        thumbnail = motion.Thumbnail.of(source.decode(_THUMBNAIL_SIZE).picture)
        return result._replace(thumbnail=thumbnail.packed()), None
    found = source.decode(task.least_size or stage.least_size)
    if frame.orientation not in (None, found.orientation) or found.size != frame.size:
      return Result(task.key, fault=CHANGED), None
    return result, (found.picture, found.size)
  except InputError as error:
    return Result(
      task.key, fault=str(error), is_lasting=isinstance(error, images.Undecodable)
    ), None
  except MemoryError:
    return Result(task.key, fault="There was not enough memory to read it. Index again."), None


def _identity(task: Task, source: Source, known: Indexed) -> Identity:
  return (not task.has_sidecar and known.identities.get(source.digest)) or source.identity()


def _former_orientation(task: Task, source: Source, now: Identity, known: Indexed) -> int | None:
  if not task.former:
    return None
  digest, signature = task.former
  if (is_same_file := digest == source.digest) and not task.has_sidecar:
    return now.frame.orientation
  return migration.former_orientation(source, known.format_1_size, signature, is_same_file)


def _batches(tasks: Iterable[Task], size: int) -> Iterator[list[Task]]:
  remaining = iter(tasks)
  while batch := list(itertools.islice(remaining, size)):
    yield batch


def _from_all(value: Any) -> list[Any]:
  """Returns every process's `value`. They are one job of one user, so they trust each other."""
  from jax.experimental import multihost_utils

  content = np.frombuffer(pickle.dumps(value), np.uint8)
  sizes = multihost_utils.process_allgather(np.int32(len(content)))
  padded = np.pad(content, (0, (1 << int(sizes.max()).bit_length()) - len(content)))
  return [pickle.loads(each.tobytes()) for each in multihost_utils.process_allgather(padded)]
