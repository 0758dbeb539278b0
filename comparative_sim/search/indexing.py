"""Brings an index up to date with a folder of photographs."""

import collections
import itertools
import os
import pickle
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.experimental import multihost_utils

from comparative_sim import names, progress
from comparative_sim.data import files, images, parallel
from comparative_sim.data.files import Listed
from comparative_sim.data.regions import Photo
from comparative_sim.errors import InputError
from comparative_sim.index import marks
from comparative_sim.search import catalogue as catalogues
from comparative_sim.search import engine, first_pass, proposals
from comparative_sim.search.catalogue import Catalogue, Described
from comparative_sim.search.proposals import Proposer

_HASHES_A_COMMIT = 1000
_MOST_WARNINGS = 10
_ROUND = 16  # Photographs that each process of a job describes before they are stored.
_RECODE_EVERY = 2000  # Photographs. Those after the first pass's last are scored exactly.

Todo = Sequence[tuple[Path, str]]  # Each file with its digest.


class Update(NamedTuple):
  """What an update found and did."""

  photographs: int  # Distinct ones that can now be searched.
  described: int
  copies: int  # Files with the same content as another.
  removed: int  # Files that are gone.
  skipped: Mapping[str, str]  # Files and folders that cannot be read, each with the reason.
  passed_over: Mapping[str, int]  # Files that are no photographs, by suffix.


def update(
  folder: Path,
  data: Path,
  preset: str | None = None,
  detector: str | None = None,
  encoder: str | None = None,
) -> Update | None:
  """Describes what is new under `data`. In a job of several processes, all call this.

  The other arguments shape a new index. An existing one must agree with those that are given.
  Only the first process reads or writes the index, and the others get None.
  """
  if jax.process_index():
    state, todo = _from_first(None)
    collections.deque(_describe_all(proposals.from_settings(**state), todo), 0)
    return None
  root = Path(os.path.abspath(data))  # noqa: PTH100 (`resolve` would follow links)
  listing = _listing(root)
  with catalogues.writing(folder):
    if catalogues.exists(folder):
      catalogue = Catalogue(folder)
      proposer = proposals.stored(catalogue, preset, detector, encoder)
    else:
      proposer = _new_proposer(root, listing.photographs, preset, detector, encoder)
      catalogue = Catalogue.create(
        folder, {"root": catalogues.root_setting(folder, root)} | proposals.to_settings(proposer)
      )
    digests, removed, skipped = _recognise(catalogue, root, listing)
    stored = catalogue.faults()
    new = {digest: root / name for name, digest in digests.items() if digest not in stored}
    todo = [(path, digest) for digest, path in new.items()]
    _from_first((proposals.to_settings(proposer), todo))
    described = _describe_all(proposer, todo)
    for done, each in enumerate(progress.track(described, "Indexing", len(todo)), 1):
      if each:
        catalogue.append([each])
      if done % _RECODE_EVERY == 0:
        first_pass.update(catalogue, catalogue.rows(proposer.row_type))
    first_pass.update(catalogue, catalogue.rows(proposer.row_type))
    faults = catalogue.faults()

  changed = "It changed or went while it was being indexed. Index again."
  reasons = {name: faults.get(digest, changed) for name, digest in digests.items()}
  usable = [digests[name] for name, reason in reasons.items() if not reason]
  skipped |= {name: reason for name, reason in reasons.items() if reason}
  if not usable:
    name, reason = next(iter(skipped.items()))
    raise InputError(f"No photograph in {data} can be read. For example, {name}: {reason}")
  count = len(set(usable))
  fresh = len(new.keys() & set(usable))
  return Update(count, fresh, len(usable) - count, removed, skipped, listing.passed_over)


def warn_of_skipped(update: Update | None) -> None:
  for name, reason in itertools.islice(update.skipped.items() if update else (), _MOST_WARNINGS):
    progress.log.warning(f"Skipped {name}: {reason}")


def _listing(root: Path) -> files.Listing:
  """An unplugged drive looks like a missing or empty folder, so neither changes the index."""
  if not root.is_dir():
    raise InputError(f"There is no folder {root}. Name a folder of photographs with --data.")
  listing = files.photographs(root)
  if not listing.photographs:
    others = ", ".join(f"{count:,} {suffix}" for suffix, count in listing.passed_over.items())
    raise InputError(
      f"{root} holds no photograph{f', only other files: {others}' if others else ''}. Check "
      "--data, and that its drive is connected."
    )
  return listing


def _new_proposer(
  root: Path,
  listed: Sequence[Listed],
  preset: str | None,
  detector: str | None,
  encoder: str | None,
) -> Proposer:
  preset = preset or proposals.DEFAULT
  if preset not in proposals.PRESETS:
    raise InputError(f"There is no preset {preset!r}. {names.hint(preset, proposals.PRESETS)}")
  proposals.given_models(preset, detector, encoder)
  if preset != proposals.WINDOWS:
    return proposals.Detector.create(preset, detector, encoder)
  photos, fault = [], None
  for each in listed[:: -(-len(listed) // proposals.CODEBOOK_PHOTOS)]:
    try:
      size = images.header(root / each.name, decode=True).upright_size
      photos.append(Photo(each.name, root / each.name, *size))
    except InputError as error:
      fault = error
  if not photos:
    raise InputError(f"No photograph in {root} can be read. For example: {fault}")
  return proposals.Windows.create(photos)


def _recognise(
  catalogue: Catalogue, root: Path, listing: files.Listing
) -> tuple[dict[str, str], int, dict[str, str]]:
  """Records each file's digest, reading only the files that changed.

  Returns:
    The digests by name, the number of files that are gone, and the reasons for those not read.
  """
  known = catalogue.files()
  present = {each.name for each in listing.photographs}
  hidden = tuple(f"{name}/" for name in listing.unreadable)  # They may well come back.
  gone = {each.name for each in known if not f"{each.name}/".startswith(hidden)} - present
  changed = [each for each in listing.photographs if each not in known]
  digests = {each.name: known[each] for each in listing.photographs if each in known}
  skipped = dict(listing.unreadable)
  if stale := gone | ({each.name for each in changed} & {each.name for each in known}):
    catalogue.record_files({}, stale)
  if (setting := catalogues.root_setting(catalogue.folder, root)) != catalogue.setting("root"):
    catalogue.set(root=setting)

  def digest(each: Listed) -> tuple[Listed, str | None]:
    try:
      return each, marks.digest(root / each.name)
    except InputError as error:
      skipped[each.name] = str(error)
      return each, None

  hashed = parallel.imap(digest, changed) if changed else ()
  tracked = iter(progress.track(hashed, "Reading new files", len(changed)))
  while batch := list(itertools.islice(tracked, _HASHES_A_COMMIT)):
    catalogue.record_files({each: found for each, found in batch if found})
    digests |= {each.name: found for each, found in batch if found}
  return digests, len(gone), skipped


def _describe_all(proposer: Proposer, todo: Todo) -> Iterator[Described | None]:
  """Yields each photograph. The processes of a job take turns, and pool their work in rounds."""
  if not todo:
    return
  count = jax.process_count()
  share = enumerate(todo[jax.process_index() :: count])
  own = parallel.imap(lambda job: _describe(proposer, *job[1], turn=job[0]), share)
  if count == 1:
    yield from own
    return
  for _ in range(0, len(todo), _ROUND * count):
    yield from itertools.chain(*_from_all(list(itertools.islice(own, _ROUND))))


def _describe(proposer: Proposer, path: Path, digest: str, turn: int) -> Described | None:
  """Returns None if the file is no longer the one that was hashed."""
  try:
    image, size = images.load_reduced(path, proposer.least_size)
  except InputError as error:
    found = Described(digest, (0, 0), np.empty(0, proposer.row_type), b"", str(error))
  else:
    rows = proposer.describe(image, size, turn=turn)
    found = Described(digest, size, rows, engine.signature(image))
  try:  # It is read again, since every thread holding a whole TIFF would take gigabytes.
    return found if marks.digest(path) == digest else None
  except InputError:
    return None


def _from_first(value: Any) -> Any:
  return _from_all(value)[0] if jax.process_count() > 1 else value


def _from_all(value: Any) -> list[Any]:
  """Returns every process's `value`. They are one job of one user, so they trust each other."""
  content = np.frombuffer(pickle.dumps(value), np.uint8)
  sizes = multihost_utils.process_allgather(np.int32(len(content)))
  padded = np.pad(content, (0, (1 << int(sizes.max()).bit_length()) - len(content)))
  return [pickle.loads(each.tobytes()) for each in multihost_utils.process_allgather(padded)]
