"""What a mark teaches: its box as the networks see it. Marking itself runs no network."""

import contextlib
import itertools
import json
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from comparative_sim.errors import InputError
from comparative_sim.evaluation import boxes as geometry
from comparative_sim.features import columns
from comparative_sim.features.columns import BOXES, CROPS, WHOLE, Described, Parts
from comparative_sim.features.networks import Networks
from comparative_sim.index import catalogue, crops, photographs
from comparative_sim.index.catalogue import Catalogue, Database
from comparative_sim.index.mark_table import SAME_OBJECT
from comparative_sim.index.marks import Mark
from comparative_sim.index.photographs import Record
from comparative_sim.index.pictures import Source
from comparative_sim.index.snapshot import Snapshot
from comparative_sim.photos import images
from comparative_sim.photos.regions import Box

_CROPS_A_COMMIT = 64


class _Kept(NamedTuple):
  """What the catalogue has for one mark."""

  record: Record
  described: Described


def described(stored: Catalogue, snapshot: Snapshot, marks: Sequence[Mark]) -> list[Described]:
  """Returns each mark's records. What the networks had to compute is kept for the next time."""
  networks = snapshot.networks
  with stored.reading() as database:
    kept = [_kept(database, networks, mark) for mark in marks]
  found = (
    _described(stored, snapshot, mark, each) if each else {}
    for mark, each in zip(marks, kept, strict=True)
  )
  keys = snapshot.event_keys(mark.photograph for mark in marks).view(columns.EVENT_KEY)
  return [each and {**each, columns.EVENT: key} for each, key in zip(found, keys, strict=True)]


def store(
  database: Database, networks: Networks, photograph: int, box: Box, new: Described
) -> None:
  for name, (fingerprint, _) in _kinds(networks).items():
    if name in new:
      values = {"box": json.dumps(box), "fingerprint": fingerprint, "record": new[name].tobytes()}
      catalogue.insert(database, "descriptions", photograph=photograph, **values)


def keep_crops(stored: Catalogue, marks: Sequence[Mark]) -> list[Mark]:
  """Cuts and stores the marks' crops. Returns the marks whose files no longer show their box."""
  failed = []
  ordered = sorted(marks, key=lambda mark: mark.digest or "")
  for first in range(0, len(ordered), _CROPS_A_COMMIT):
    cut = []
    batch = ordered[first : first + _CROPS_A_COMMIT]
    for digest, group in itertools.groupby(batch, lambda mark: mark.digest):
      with stored.reading() as database:
        record = photographs.find(database, digest)
        todo = [m for m in group if record and not crops.has_own(database, record.number, m.box)]
      if not (record and record.frame.size and todo):
        continue
      with contextlib.suppress(InputError):  # The fault may pass.
        if source := _source(todo[0], record):
          cut += [(record, m.box, crops.cut(source, record.frame.size, m.box)) for m in todo]
        else:
          failed += todo
    if cut:
      with contextlib.suppress(InputError), stored.writing() as database:  # It may be read-only.
        for record, box, crop in cut:
          if _is_unchanged(database, record):
            crops.store(database, record.number, box, crop)
  return failed


def _source(mark: Mark, record: Record) -> Source | None:
  """Returns the file, unless it shows another picture by now, or turns it otherwise."""
  if not (path := mark.path):
    return None
  pixels, frame, *_ = (source := Source(path, frame=mark.frame)).identity()
  if record.pixels:
    return source if (pixels, frame) == (record.pixels, record.frame) else None
  header = images.header(path)  # Format 1 knew only the digest, and did not heed sidecars.
  is_same = source.digest == record.digest and header.orientation == header.without_sidecar
  return source if is_same else None


def _is_unchanged(database: Database, record: Record) -> bool:
  """`index` may have turned it, or made it one with another, while its file was being read."""
  found = photographs.with_digest(database, record.digest)
  return any((each.number, each.frame) == (record.number, record.frame) for each in found)


def _described(stored: Catalogue, snapshot: Snapshot, mark: Mark, kept: _Kept) -> Described:
  networks, parts = snapshot.networks, snapshot.records_of(kept.record.number)
  nearest, fits = _nearest(networks, parts, mark)
  found = {**kept.described, **(nearest if fits else {})}
  is_whole = all(column.name in found for column in networks.columns)
  if is_whole or (fits and mark.path):  # What that lacks, `index` will add.
    return found
  try:
    new = _looked_at(stored, networks, mark, kept.record)
  except InputError:
    if not (found or nearest):
      raise
    new = {}
  if new:
    with contextlib.suppress(InputError), stored.writing() as database:  # It may be read-only.
      if _is_unchanged(database, kept.record):
        store(database, networks, kept.record.number, mark.box, {**new, **kept.described})
  return {**nearest, **new, **found}


def _looked_at(stored: Catalogue, networks: Networks, mark: Mark, record: Record) -> Described:
  if not (size := record.frame.size):
    return {}
  picture = None
  with contextlib.suppress(InputError):
    if source := _source(mark, record):
      picture = source.decode(networks.least_size).picture
  if picture is None:
    with stored.reading() as database:
      crop = crops.stored(database, record.number, mark.box)
    if not crop:
      return {}
    picture = crops.scene(crop, size)
  return networks.describe(picture, size, [mark.box])[0]


def _nearest(networks: Networks, parts: Parts, mark: Mark) -> tuple[Described, bool]:
  """Returns the stored records that come nearest to the mark's box, and whether they show it."""
  box, found = np.array(mark.box), {}
  fits, view = True, 0
  if len(parts.get(BOXES, ())):
    overlaps = geometry.iou(parts[BOXES]["box"].astype(int), box)
    best, fits = overlaps.argmax(), bool(overlaps.max() >= SAME_OBJECT)
    if fits or mark.box != (0, 0, *(mark.size or ())):
      names = {BOXES: BOXES} | {c.name: c.part(BOXES) for c in networks.columns if c.of_boxes}
      found = {name: parts[part][best] for name, part in names.items() if part in parts}
      if CROPS in parts:
        view = int(columns.view_of(parts[BOXES]["box"][[best]], parts[CROPS]["box"])[0])
    else:  # A verdict on the whole photograph, as an index without boxes takes them.
      fits = any(not column.of_boxes for column in networks.columns)
  elif BOXES in parts and mark.box != (0, 0, *(mark.size or ())):  # It has a fixed background.
    crops_there = parts[CROPS]["box"] if CROPS in parts else np.zeros((0, 4))
    fits = bool(view := int(columns.view_of(box[None], crops_there)[0]))
  for column in networks.columns:
    if (part := column.part(CROPS if view else WHOLE)) in parts:
      found[column.name] = parts[part][view - 1 if view else 0]
  return {BOXES: columns.places(box[None])[0], **found} if found else {}, fits and bool(found)


def _kept(database: Database, networks: Networks, mark: Mark) -> _Kept | None:
  if not (record := photographs.find(database, mark.digest)):
    return None
  rows = dict(
    database.execute(
      "SELECT fingerprint, record FROM descriptions WHERE photograph = ? AND box = ?",
      [record.number, json.dumps(mark.box)],
    )
  )
  found = {
    name: np.frombuffer(rows[fingerprint], dtype)[0]
    for name, (fingerprint, dtype) in (_kinds(networks) if rows else {}).items()
    if len(rows.get(fingerprint, b"")) == dtype.itemsize
  }
  return _Kept(record, found)


def _kinds(networks: Networks) -> Mapping[str, tuple[str, np.dtype]]:
  """Returns the fingerprint and type of each record of a `Described`."""
  places = networks.recipes[BOXES]["fingerprint"] if BOXES in networks.recipes else BOXES
  return {BOXES: (places, columns.PLACE)} | {
    column.name: (column.fingerprint, columns.record_type(column.size))
    for column in networks.columns
  }
