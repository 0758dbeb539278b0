"""Brings an index up to date with a folder of photographs. It can be killed at any moment."""

import collections
import contextlib
import itertools
import os
import time
from collections.abc import Callable, Generator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from comparative_sim import names, progress
from comparative_sim.annotations import sheets
from comparative_sim.errors import InputError
from comparative_sim.features import columns
from comparative_sim.features import networks as features
from comparative_sim.features.columns import MOTION, MOVEMENT
from comparative_sim.features.networks import Networks
from comparative_sim.features.stages import Stage
from comparative_sim.index import (
  bursts,
  catalogue,
  clips,
  describing,
  inventory,
  migration,
  model_files,
  photographs,
  roots,
  station_table,
  vectors,
)
from comparative_sim.index.catalogue import Catalogue, Database
from comparative_sim.index.describing import Indexed, Result, Task
from comparative_sim.index.frames import Frame
from comparative_sim.index.inventory import Scan
from comparative_sim.index.pictures import printable
from comparative_sim.index.portable import Portable
from comparative_sim.index.snapshot import COPIES, SEARCHABLE, CatalogueRows, Snapshot
from comparative_sim.photos import files, images, videos
from comparative_sim.photos.regions import Photo

OMISSIONS = "not_shown.csv"

_SECONDS_A_COMMIT = 3.0
_MOST_A_COMMIT = 256  # Files. Marks wait for a commit, so it must be short.
_MOST_WARNINGS = 10


class Update(NamedTuple):
  """What an update found and did."""

  photographs: int  # Distinct ones that can now be searched.
  described: int  # Those that went through a network.
  copies: int  # Files that show what another shows: copies, RAW files and Live Photos' clips.
  removed: int  # Files that are gone.
  skipped: Mapping[str, str]  # Files and folders that cannot be read, each with the reason.
  passed_over: Mapping[str, int]  # Files that are no photographs, by suffix.
  left_out: Mapping[str, str]  # Folders and files that are clutter, each with the reason.
  repaired: int  # Photographs whose vectors were damaged.
  table: Path  # It lists all that a search does not show.
  damaged: Mapping[str, str]  # Files that are searched as far as they go, each with its damage.


def update(
  folder: Path,
  data: Path,
  preset: Any = None,
  detector: Any = None,
  encoder: Any = None,
  model: str | os.PathLike | None = None,
  file_dates: bool | None = None,
  stations: Any = None,
) -> Update | None:
  """Describes what is new under `data`. In a job of several processes, all call this.

  `preset`, `detector` and `encoder` shape a new index, or add to one as `Networks.extended` does.
  They apply after the networks of an exported `model`. `file_dates` says, until it is given again,
  whether a clip that records no time has that of its file. `stations` is a new table of those.
  Only the first process reads or writes the index, and the others get None.
  """
  if not describing.is_first_process():
    describing.assist(encoder)
    return None
  folder, data = roots.absolute(folder), roots.absolute(data)
  with contextlib.ExitStack() as stack:
    stack.callback(describing.dismiss)
    listing = _listing(data)
    needed = Portable() if model is None else model_files.load(model)
    existing = migration.opened(folder) if catalogue.exists(folder) else None
    if not existing and folder.exists() and not _is_empty(folder):
      raise InputError(f"{folder} is there already, and is no index. Name a new or empty folder.")
    listed = (each.name for each in listing.photographs)
    table = None if stations is None else station_table.read(stations, data, listed, existing)
    stack.enter_context(catalogue.indexing(folder))
    is_wanted = features.needs_photos(preset)
    photos = _sample(data, listing.photographs) if is_wanted else ()
    if catalogue.exists(folder):
      (stored := Catalogue(folder)).check()
      stored.check_backup()
      with stored.reading() as database:
        networks = Networks.restore(vectors.recipes(database))
      networks = networks if needed.fits(networks) else networks.adopting(needed.recipes)
      networks = networks.extended(preset, detector, encoder, photos)
    else:
      if needed.recipes:
        networks = Networks.restore(needed.recipes).extended(preset, detector, encoder, photos)
      else:
        networks = Networks.create(preset, detector, encoder, photos)
      with catalogue.creating(folder) as database:
        vectors.store_recipes(database, networks.recipes)
        roots.enter(database, folder, data)
      stored = Catalogue(folder)
    if file_dates is not None:
      with stored.writing() as database:
        clips.use_file_dates(database, file_dates)
    if table is not None:
      station_table.store(stored, data, table)
    spool = stack.enter_context(contextlib.closing(bursts.Spool(folder)))
    return _Run(stored, networks, data, listing, spool).all()


def remove(folder: Path, data: Path) -> int:
  """Takes an indexed folder out of the index, and returns how many files it had. Marks stay."""
  folder = roots.absolute(folder)
  stored = migration.opened(folder)
  with catalogue.indexing(folder), stored.writing() as database:
    known = roots.load(database, folder)
    if not (root := roots.find(known, roots.absolute(data))):
      listed = ", ".join(str(each.path) for each in known.values())
      raise InputError(f"{data} is not one of the index's folders, which are: {listed}.")
    removed = inventory.remove_root(database, root)
    if not database.execute("SELECT 1 FROM files").fetchone():
      raise InputError(f"The index has no photographs but those in {data}. Add others first.")
    roots.tidy(database, folder, {})
  return removed


def warn_of_skipped(update: Update | None) -> None:
  for name, reason in itertools.islice(update.skipped.items() if update else (), _MOST_WARNINGS):
    progress.log.warning(f"Skipped {name}: {reason}")
  for name, damage in itertools.islice(update.damaged.items() if update else (), _MOST_WARNINGS):
    progress.log.warning(f"{name}: {damage}")


class _Run:
  """One update of an index, whose lock the caller holds."""

  def __init__(
    self,
    stored: Catalogue,
    networks: Networks,
    data: Path,
    listing: files.Listing,
    spool: bursts.Spool,
  ):
    self._stored, self._networks, self._folder = stored, networks, stored.folder
    self._passing = dict(listing.unreadable)  # Faults that are not stored, and so tried again.
    self._described: set[int] = set()
    self._spool = spool
    with stored.writing() as database:
      old = vectors.load(database, self._folder, {MOTION: MOVEMENT}).get(MOTION)
      if old and old.fingerprint != networks.recipes.get(MOTION, {}).get("fingerprint"):
        vectors.drop(database, *_with_background(old))  # They lack boxes, and share vectors.
      vectors.store_recipes(database, networks.recipes)
      self._scan = scan = Scan(data, listing, *roots.enter(database, self._folder, data))
      self._taken = {
        scan.root: {(scan.start + each.name).partition("/")[0] for each in listing.photographs}
      }
      roots.tidy(database, self._folder, self._taken)
      self._parts = self._load(database)
    vectors.delete_unused(self._folder, self._parts.values())
    migration.delete_old_files(self._folder)

  def all(self) -> Update:
    repaired = self._drop_damaged()
    self._read_new_files()
    self._passing |= clips.update(self._stored, self._scan, self._spool)
    with self._stored.writing() as database:
      removed = inventory.remove_gone(database, self._folder, self._scan)
      inventory.pair_twins(database, self._scan)
      roots.tidy(database, self._folder, self._taken)
    if self._networks.motion_stage:
      self._compare(self._networks.motion_stage)
    for stage in self._networks.stages:
      self._complete(stage)
    with self._stored.writing() as database:
      for part in self._load(database).values():
        vectors.compact(database, part)
    return self._report(removed, repaired)

  def _load(self, database: Database) -> dict[str, vectors.Stored]:
    return vectors.load(database, self._folder, self._networks.part_types)

  def _drop_damaged(self) -> int:
    """Returns how many photographs had damaged records."""
    checked = progress.track(self._parts.items(), "Checking the vectors")
    damaged = {name: part.damaged(is_thorough=True) for name, part in checked}
    for name in (name for name, numbers in damaged.items() if len(numbers)):
      vectors.append(self._parts[name], [])
    with self._stored.writing() as database:
      for name, part in self._parts.items():
        vectors.store_spans(database, part, vectors.missing(damaged[name]))
      self._parts = self._load(database)
    return len(np.unique(np.concatenate(list(damaged.values()))))

  def _read_new_files(self) -> None:
    """Identifies them, and keeps a thumbnail or does the first stage while it has the pixels."""
    with self._stored.reading() as database:
      if not (tasks := inventory.tasks(database, self._scan)):
        return
      rows = database.execute("SELECT number, pixels, orientation, digest FROM photographs")
      starts = [self._parts[name].spans["start"] for name in self._networks.stages[0].parts]
      begun = set(np.flatnonzero(np.max(starts, 0) != vectors.MISSING).tolist())
      described = {(p, turn) if p else digest for n, p, turn, digest in rows if n in begun}
      identities, size = inventory.known_identities(database), inventory.format_1_size(database)

    def enter(database: Database, result: Result) -> int | None:
      if result.fault and not result.is_lasting:
        self._passing[result.key.name] = result.fault
        return None
      number = inventory.record(database, self._scan, result)
      if number and result.thumbnail and photographs.record(database, number).frame == result.frame:
        self._spool.put(number, result.thumbnail)
      return number

    stage = self._networks.motion_stage or self._networks.stages[0]
    results = describing.run(self._networks, stage, tasks, Indexed(identities, described, size))
    title = "New files" if self._networks.motion_stage else self._title(stage)
    self._run(title, results, len(tasks), enter)

  def _compare(self, stage: Stage) -> None:
    """Describes the photographs that have a fixed background, and notes which have none."""
    with self._stored.reading() as database:
      self._parts = self._load(database)
    served = set(_with_background(self._parts[MOTION]))
    is_wanted = self._lack([MOTION])
    is_wanted[list(served)] = self._lack(stage.parts)[list(served)]
    if not (wanted := self._tasks(is_wanted).keys()):
      return
    with self._stored.reading() as database:
      rows = CatalogueRows.read(database, self._folder, self._networks)
      snapshot = Snapshot(rows, roots.load(database, self._folder), self._networks)
      cut = database.execute("SELECT photograph FROM files WHERE damage NOT NULL AND frame IS NULL")
      cut_short = {number for (number,) in cut}
    tasks = self._tasks(np.ones_like(is_wanted))
    found = bursts.holding(set(wanted), snapshot, tasks, cut_short)

    def enter(database: Database, result: Result) -> int | None:
      if result.key in served and result.parts and result.parts.keys() == {MOTION}:
        vectors.drop(database, result.key)  # It has lost its background, and so needs boxes.
      return self._owner(tasks, result)

    results = bursts.results(self._networks, stage, found, tasks, self._spool)
    self._run(stage.name, results, sum(len(burst.frames) for burst in found), enter)

  def _complete(self, stage: Stage) -> None:
    """Makes what photographs lack of one stage's parts."""
    with self._stored.reading() as database:
      self._parts = self._load(database)
    if not (tasks := self._tasks(self._lack(stage.parts))):
      return
    if stage is not self._networks.stages[0]:
      progress.log.info(
        f"The index can be searched now. It will find small things too once the boxes of "
        f"{names.counted(len(tasks), 'photograph')} are done."
      )
    parts = {name: self._parts[name] for name in stage.parts}
    traps, of_trap = self._traps(tasks), {MOTION: columns.motion()}
    filled = (
      task._replace(have={**vectors.of_photograph(parts, n), **(of_trap if n in traps else {})})
      for n, task in tasks.items()
    )
    results = describing.run(self._networks, stage, filled)
    self._run(self._title(stage), results, len(tasks), lambda _, each: self._owner(tasks, each))

  def _traps(self, tasks: Mapping[int, Task]) -> set[int]:
    """Returns those of the photographs that are outnumbered in their folder by a fixed camera's."""
    if MOTION not in self._parts or not (served := _with_background(self._parts[MOTION])):
      return set()
    is_served = np.isin(np.arange(len(self._parts[MOTION].spans)), served)
    lead = collections.Counter(task.path.parent for task in self._tasks(is_served).values())
    lead.subtract(task.path.parent for task in self._tasks(~is_served).values())
    return {number for number, task in tasks.items() if lead[task.path.parent] > 0}

  def _lack(self, parts: Sequence[str]) -> np.ndarray:
    """Tells, by number, which photographs lack any of these parts."""
    return np.min([self._parts[name].spans["start"] for name in parts], 0) == vectors.MISSING

  def _tasks(self, is_wanted: np.ndarray) -> dict[int, Task]:
    """Returns a task for each wanted photograph, by number, in all folders that are connected."""
    with self._stored.reading() as database:
      folders = roots.load(database, self._folder)
      rows = database.execute(
        "SELECT photographs.number, root, files.name, frame, files.digest, width, height, "
        f"photographs.orientation {SEARCHABLE} AND photographs.number < ? "
        "ORDER BY root, files.name, frame",
        [len(is_wanted)],
      ).fetchall()
    connected = {number for number, root in folders.items() if root.is_connected()}
    return {
      number: Task(number, path, (digest, Frame.of(*shape)), frame=frame)
      for number, root, name, frame, digest, *shape in rows
      if is_wanted[number] and root in connected
      if self._name(path := folders[root].path / os.fsdecode(name)) not in self._passing
    }

  def _owner(self, tasks: Mapping[int, Task], result: Result) -> int | None:
    """Returns the photograph of one of the `_tasks`, or notes its fault."""
    if result.fault:
      self._passing[self._name(tasks[result.key].path)] = result.fault
    return None if result.fault else result.key

  def _title(self, stage: Stage) -> str:
    stages = self._networks.stages
    return stage.name + (
      f" (pass {stages.index(stage) + 1} of {len(stages)})" if stages[1:] else ""
    )

  def _name(self, path: Path) -> str:
    is_inside = path.is_relative_to(self._scan.path)
    return path.relative_to(self._scan.path).as_posix() if is_inside else str(path)

  def _run(
    self,
    title: str,
    results: Generator[Result, None, None],
    count: int,
    enter: Callable[[Database, Result], int | None],
  ) -> None:
    """Stores the results every few seconds. `enter` returns the photograph of each, if any."""
    pending: list[Result] = []
    due = time.monotonic() + _SECONDS_A_COMMIT
    with contextlib.closing(results):
      try:
        for result in progress.track(results, title, count):
          pending.append(result)
          if time.monotonic() >= due or len(pending) >= _MOST_A_COMMIT:
            batch, pending, due = pending, [], time.monotonic() + _SECONDS_A_COMMIT
            self._store(batch, enter)
      finally:  # Also after Ctrl-C.
        self._store(pending, enter)

  def _store(
    self, results: Sequence[Result], enter: Callable[[Database, Result], int | None]
  ) -> None:
    made = [result.parts or {} for result in results]
    having = {name: [n for n, parts in enumerate(made) if name in parts] for name in self._parts}
    spans = {
      name: vectors.append(self._parts[name], [made[n][name] for n in chosen])
      for name, chosen in having.items()
      if chosen
    }
    with self._stored.writing() as database:
      numbers = [enter(database, result) for result in results]
      # Of two copies that are turned differently, only one gives the photograph its frame.
      owners = np.zeros(len(results), int)
      for row, (number, result) in enumerate(zip(numbers, results, strict=True)):
        if number and result.parts and photographs.record(database, number).frame == result.frame:
          owners[row] = number
      for name, written in spans.items():
        written["photograph"] = owners[having[name]]
        vectors.store_spans(database, self._parts[name], written[written["photograph"] > 0])
    has_vectors = np.array([bool(parts.keys() - {MOTION}) for parts in made], bool)
    self._described.update(owners[(owners > 0) & has_vectors].tolist())

  def _report(self, removed: int, repaired: int) -> Update:
    scan, table = self._scan, self._folder / OMISSIONS
    with self._stored.reading() as database:
      (count,) = database.execute(f"SELECT count(*) {SEARCHABLE}").fetchone()
      (copies,) = database.execute(COPIES).fetchone()
      skipped = inventory.faults(database, scan) | self._passing
      damaged = inventory.faults(database, scan, "damage")
      omissions = list(inventory.omissions(database, self._folder, scan, self._passing))
    with catalogue.translated(table):
      rows = ([printable(str(path)), printable(reason)] for path, reason in omissions)
      sheets.write_csv(table, ["path", "reason"], rows)
    if all(each.name in skipped for each in scan.listing.photographs):
      name = scan.listing.photographs[0].name
      raise InputError(
        f"No photograph in {scan.path} can be read. For example, {name}: {skipped[name]}"
      )
    return Update(
      count, len(self._described), copies, removed, skipped,
      scan.listing.passed_over, scan.listing.left_out, repaired, table, damaged,
    )  # fmt: skip


def _with_background(part: vectors.Stored) -> list[int]:
  """Returns the photographs that motion has served, or whose record of that is cut off."""
  spans = part.spans[part.spans["start"] != vectors.MISSING]
  weights = np.append(part.records["weight"], 0)[np.minimum(spans["start"], len(part.records))]
  return spans["photograph"][~np.isnan(weights)].tolist()


def _is_empty(folder: Path) -> bool:
  return folder.is_dir() and all(path.name.startswith(".") for path in folder.iterdir())


def _listing(data: Path) -> files.Listing:
  """An unplugged drive looks like a missing or empty folder, so neither changes the index."""
  if not data.is_dir():
    raise InputError(f"There is no folder {data}. Name a folder of photographs with --data.")
  listing = files.photographs(data)
  if not listing.photographs:
    others = ", ".join(f"{count:,} {suffix}" for suffix, count in listing.passed_over.items())
    raise InputError(
      f"{data} holds no photograph{f', only other files: {others}' if others else ''}. Check "
      "--data, and that its drive is connected."
    )
  return listing


def _sample(data: Path, listed: Sequence[files.Listed]) -> list[Photo]:
  """Returns the photographs from which a preset without weights learns its codebook."""
  photos, fault = [], None
  for each in listed[:: -(-len(listed) // features.CODEBOOK_PHOTOS)]:
    try:
      size = images.header(data / each.name, decode=True).upright_size
      frame = 0 if videos.is_clip(each.name) else None
      photos.append(Photo(each.name, data / each.name, *size, frame=frame))
    except InputError as error:
      fault = error
  if not photos:
    raise InputError(f"No photograph in {data} can be read. For example: {fault}")
  return photos
