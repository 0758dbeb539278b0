"""Enters video clips in the catalogue. Each chosen frame is a photograph with a row of `files`."""

import datetime
from collections.abc import Mapping
from typing import NamedTuple

from comparative_sim import progress
from comparative_sim.errors import InputError
from comparative_sim.features import motion
from comparative_sim.index import catalogue, inventory, photographs, sampling
from comparative_sim.index.bursts import Spool
from comparative_sim.index.catalogue import Catalogue, Database
from comparative_sim.index.inventory import FileEntry, Scan
from comparative_sim.index.pictures import Source, seconds
from comparative_sim.index.snapshot import USES_FILE_DATES
from comparative_sim.photos import images, parallel, videos
from comparative_sim.photos.files import Listed

_DAMAGED = "Parts of it cannot be decoded. The rest is searched."


class _Read(NamedTuple):
  listed: Listed
  entries: list[FileEntry]
  thumbnails: Mapping[int, bytes]  # By frame, of those that were just sampled.
  error: InputError | None = None


def update(stored: Catalogue, scan: Scan, spool: Spool) -> dict[str, str]:
  """Enters the new and changed clips. Returns the faults that may pass, by the clips' names."""
  with stored.reading() as database:
    if not (changed := inventory.changed_clips(database, scan)):
      return {}
    known = _known(database)
  passing = {}
  results = parallel.imap(lambda listed: _read(scan, listed, known), changed)
  for listed, entries, thumbnails, error in progress.track(results, "New clips", len(changed)):
    if error and not isinstance(error, images.Undecodable):
      passing[listed.name] = str(error)
      continue
    with stored.writing() as database:
      numbers = inventory.enter(database, scan, listed, entries, str(error or ""))
      for number, entry in zip(numbers, entries, strict=True):
        _keep_date(database, number, listed)
        is_alike = photographs.record(database, number).frame == entry.identity.frame
        if is_alike and (thumbnail := thumbnails.get(entry.columns["frame"])):
          spool.put(number, thumbnail)
  return passing


def use_file_dates(database: Database, is_wanted: bool) -> None:
  """Says whether a clip that records no time has that of its file. Copying can change that."""
  catalogue.store_setting(database, USES_FILE_DATES, is_wanted)
  catalogue.renew(database, catalogue.CONTENTS)


def _known(database: Database) -> dict[bytes, str | None]:
  """Returns the hashes of the frames that the index has heard of.

  Each has its clip's damage if it was indexed, and None if only a mark or an answer names it.
  """
  rows = database.execute(
    "SELECT digests.digest, NULL FROM digests JOIN photographs ON photograph = photographs.number "
    "WHERE NOT was_indexed UNION ALL "
    "SELECT pixels, NULL FROM photographs WHERE pixels NOT NULL AND file IS NULL UNION ALL "
    "SELECT pixels, coalesce(damage, '') FROM photographs JOIN files ON file = files.number "
    "WHERE frame NOT NULL"
  )
  return dict(rows)


def _read(scan: Scan, listed: Listed, known: Mapping[bytes, str | None]) -> _Read:
  """Frames that the index knows are kept, so that no new choice parts them from their marks."""
  path = scan.path / listed.name
  try:
    clip = videos.read(path)
    frames = {
      number: known[key]
      for whole in (videos.digest(path, None), clip.content)
      for number in range(clip.frame_count)
      if (key := videos.of_frame(whole, number)) in known
    }
    damage = next((each for each in frames.values() if each is not None), None)
    chosen, damage = _choice(clip) if damage is None else ({}, damage)
    columns = {"frame_rate": clip.frame_rate, "seconds": clip.seconds, "damage": damage or None}
    sources = (Source(path, frame=number) for number in sorted({*frames, *chosen}))
    entries = [FileEntry(s.digest, s.identity(), columns | {"frame": s.frame}) for s in sources]
    return _Read(listed, entries, chosen)
  except InputError as error:
    return _Read(listed, [], {}, error)


def _choice(clip: videos.Clip) -> tuple[dict[int, bytes], str]:
  """Returns the thumbnails of the clip's best frames, and what is wrong with it."""
  samples, is_sound = sampling.choose(clip)
  if not is_sound:  # A frame may have been made from others that will not be decoded with it again.
    samples = [each for each in samples if list(videos.frames(clip, [each.number]))]
  if not samples:
    raise videos.without_frames(clip.path)
  chosen = {each.number: motion.Thumbnail(each.pixels).packed() for each in samples}
  if clip.is_cut_short:
    return chosen, f"It is cut short. Its first {clip.seconds:.1f} s are searched."
  return chosen, "" if is_sound else _DAMAGED


def _keep_date(database: Database, photograph: int, listed: Listed) -> None:
  """Keeps the earliest date that a file of it ever had, since a copy's is later."""
  if listed.mtime_ns > 0:
    time = seconds(datetime.datetime.fromtimestamp(listed.mtime_ns // 10**9))
    database.execute(
      "UPDATE photographs SET file_time = :time WHERE number = :number "
      "AND coalesce(file_time > :time, 1)",
      {"time": time, "number": photograph},
    )
