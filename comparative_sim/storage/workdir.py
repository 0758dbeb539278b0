"""Writes results all at once or not at all, and harms no other file.

The rule: a file that we did not write is never deleted or replaced, and neither is an input of
the command. A file of ours that may hold a person's work is kept under another name.

A writer fills `.partial`. Renaming that to `.commit` is the one step that decides the update:
before it the old files are untouched, and after it whoever opens the folder next moves the rest
of the new files into place. No stored path is absolute, so the folder can be moved.
"""

import contextlib
import errno
import functools
import itertools
import json
import os
import re
import shutil
import tempfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath

import filelock

from comparative_sim.errors import InputError
from comparative_sim.progress import log
from comparative_sim.storage import ownership
from comparative_sim.storage.ownership import Owner

_STAGING, _COMMIT = ".partial", ".commit"
_WRITER_LOCK = ".writer.lock"  # Held throughout an update.
_ENTRIES_LOCK = ".entries.lock"  # Held while entries are read or moved.
_FINGERPRINT, _PLAN = ".fingerprint", ".plan-v1.json"  # In the staging folder.
_BOOKKEEPING = (_WRITER_LOCK, _ENTRIES_LOCK, ownership.HASHES)
_CHECKPOINT, _MARKS = "checkpoint", "marks.json"
_EVALUATION = re.compile(r"(evaluations/[^/]+)/(.+)")  # Each lists its own hashes.


@contextlib.contextmanager
def reading(path: Path) -> Iterator[Path]:
  """Yields the workdir, whose entries do not change inside the block. Others wait: be brief."""
  path = Path(path)
  _require_folder(path)
  if not os.path.lexists(path):
    raise InputError(f"There is no workdir at {path}. Check the path, or make one with `run`.")
  with contextlib.ExitStack() as stack:
    with contextlib.suppress(OSError):  # A read-only folder can have no lock file.
      stack.enter_context(_entries_lock(path))
    with _as_input_error(path):
      _roll_forward(path)
    yield path


@contextlib.contextmanager
def updating(
  path: Path,
  *,
  replaces: Sequence[str] = (),
  outdates: Sequence[str] = (),
  inputs: Iterable[Path] = (),
  overwrite: bool = True,
  run: Path | None = None,
  resume: str | None = None,
) -> Iterator[Path]:
  """Yields a staging folder, whose files go into `path` when the block ends cleanly.

  Enter it before the long work: what would break the rule is refused on entry. What was staged is
  checked again at the end. Entries of the staging folder that start with "." are scratch.

  Args:
    path: the folder, which is made if need be.
    replaces: the files and folders that will be written. Our old files there go, even if no new
      ones come. Another's file is refused if it is in the way, and else it stays.
    outdates: those that will not be written, and whose old files of ours go too.
    inputs: the files and folders that the command reads.
    overwrite: if False, earlier results under these names are refused as well.
    run: the workdir whose results these are, if `path` must not be another run's.
    resume: a fingerprint of the command. What a killed or interrupted update with the same
      fingerprint staged is still there; otherwise the staging folder starts empty.
  """
  path, inputs, names = Path(path), list(inputs), [*replaces, *outdates]
  staging = path / _STAGING
  with _as_input_error(path), _folder_for(path), _only_writer(path):
    with _entries_lock(path):
      _roll_forward(path)
    owners = _owners(path, names)
    expected = filter(ownership.is_output_name, _files(path, replaces))
    _check(path, owners, {*replaces, *expected} & owners.keys(), inputs)
    if run and not path.samefile(run) and Owner.US in _owners(path, [_CHECKPOINT]).values():
      raise InputError(f"{path} is another run's folder, with its own results. Choose another.")
    if not overwrite:
      _require_empty(path, owners)
    _prepare(staging, resume)
    is_finished = False
    try:
      yield staging
      is_finished = True
      kept = _seal(path, names, inputs)
    except BaseException as error:
      # Ctrl-C, or a file that is in the way at the very end, leaves work that can be resumed.
      if resume is None or (isinstance(error, Exception) and not is_finished):
        _discard(staging)
      raise
    with _entries_lock(path):
      staging.rename(path / _COMMIT)
      _roll_forward(path)
    for name, copy in kept.items():
      _tell_of_copy(path / name, path / copy)


@contextlib.contextmanager
def updating_table(
  path: Path, header: Sequence[str], *, inputs: Iterable[Path] = (), overwrite: bool = True
) -> Iterator[Path]:
  """As `updating`, for one CSV file that the user names. Yields the path to write.

  It replaces only an empty file, or a table whose first columns are `header`.
  """
  if path.is_dir():
    raise InputError(f"{path} is a folder. Name a file.")
  if path.exists() and not path.is_file():  # A pipe or a terminal has nothing to lose.
    yield path
    return
  path, inputs = path.resolve() if path.is_symlink() else path, list(inputs)
  folder = path.parent

  def checked() -> Owner:
    found = ownership.table_owner(path, header)
    _check(folder, {path.name: found}, [path.name], inputs)
    return found

  with _as_input_error(path), _folder_for(folder):
    checked()
    if path.exists() and not overwrite:
      raise InputError(
        f"{path} exists, and may hold your edits. Name another, or pass --overwrite."
      )
    with tempfile.TemporaryDirectory(prefix=f"{_STAGING}-", dir=folder) as scratch:
      draft = Path(scratch, path.name)
      yield draft
      _flush(draft)
      hashes = ownership.read_hashes(folder) | {path.name: ownership.digest(draft)}
      ownership.write_hashes(draft.parent, hashes)
      if checked() is Owner.BOTH and ownership.digest(path) != hashes[path.name]:
        _tell_of_copy(path, path.rename(folder / _spare_name(folder, path.name)))
      draft.replace(path)
      (draft.parent / ownership.HASHES).replace(folder / ownership.HASHES)


# The rule.


def _files(folder: Path, names: Iterable[str]) -> Iterator[str]:
  """Yields the path from `folder` of each file or link that is at or below one of `names`."""
  for name in names:
    if (folder / name).is_dir() and not (folder / name).is_symlink():
      yield from _files(folder, (f"{name}/{entry.name}" for entry in (folder / name).iterdir()))
    elif os.path.lexists(folder / name):
      yield name


def _owners(folder: Path, names: Iterable[str]) -> dict[str, Owner]:
  """Judges each of `_files`."""
  hashes = functools.cache(ownership.read_hashes)
  owners = {}
  for name in sorted(_files(folder, names)):
    apart = _EVALUATION.fullmatch(name)
    home, rest = (folder / apart[1], apart[2]) if apart else (folder, name)
    owners[name] = Owner.US if rest in _BOOKKEEPING else ownership.owner(home, rest, hashes(home))
  return owners


def _check(
  folder: Path, owners: dict[str, Owner], written: Collection[str], inputs: Sequence[Path]
) -> None:
  """Refuses an update that removes our files among `owners`, and writes over `written`."""
  home = folder.resolve()
  read = [(given, given.resolve()) for given in inputs if given.exists()]
  for name, owner in owners.items():
    file = folder / name
    if owner is Owner.USER and name not in written:
      continue
    for given, place in read:
      is_inside = place != home and place.is_relative_to(home) and place in (home / name).parents
      if is_inside or (file.exists() and given.is_file() and file.samefile(given)):
        raise InputError(
          f"{given} is an input of this command, which would replace it. Write to another place, "
          "or move it."
        )
    if owner is Owner.USER:
      raise InputError(
        f"{file} already holds something else: this command did not write it, or it has been "
        "changed since. Write to another place, or move it."
      )
    if file.suffix == ".csv" and os.access(file, os.W_OK):
      file.open("r+b").close()  # Fails while Excel has it open, as replacing it would.


def _require_empty(folder: Path, owners: dict[str, Owner]) -> None:
  ours = (name for name, owner in owners.items() if owner is not Owner.USER)
  if taken := dict.fromkeys(name.partition("/")[0] for name in ours):
    raise InputError(
      f"{folder} already holds {', '.join(taken)}. Choose another folder, or pass --overwrite."
    )


def _spare_name(folder: Path, name: str) -> str:
  """Returns `marks.kept.json` for `marks.json`, or else `marks.kept-2.json`, and so on."""
  path = PurePosixPath(name)
  tags = itertools.chain(["kept"], (f"kept-{number}" for number in itertools.count(2)))
  spares = (str(path.with_stem(f"{path.stem}.{tag}")) for tag in tags)
  return next(spare for spare in spares if not os.path.lexists(folder / spare))


def _tell_of_copy(file: Path, copy: Path) -> None:
  log.warning(f"The earlier {file} may hold work of yours, so it is kept as {copy.name}.")


# The commit.


def _prepare(staging: Path, resume: str | None) -> None:
  fingerprint, wanted = staging / _FINGERPRINT, json.dumps(resume).encode()
  if resume is None or not fingerprint.is_file() or fingerprint.read_bytes() != wanted:
    for scratch in (staging, staging.with_name(_COMMIT)):
      _discard(scratch)
      if os.path.lexists(scratch):
        raise InputError(f"{scratch} is in the way. Write to another place, or move it.")
    staging.mkdir()
    fingerprint.write_bytes(wanted)


def _discard(staging: Path) -> None:
  """Deletes a staging folder. Its fingerprint shows that it is ours, and so goes last."""
  fingerprint = staging / _FINGERPRINT
  with contextlib.suppress(OSError):
    if fingerprint.exists():
      fingerprint.write_bytes(b"")  # So that nobody resumes from half of the folder.
      for entry in sorted(staging.iterdir(), key=lambda entry: entry == fingerprint):
        if entry.is_dir() and not entry.is_symlink():
          shutil.rmtree(entry)
        else:
          entry.unlink()
    staging.rmdir()


def _seal(path: Path, names: Sequence[str], inputs: Sequence[Path]) -> dict[str, str]:
  """Plans the commit, and does all that needs disk space, so that only renaming is left.

  Returns:
    The new name of each old file that is kept.
  """
  staging = path / _STAGING
  entries = sorted(entry.name for entry in staging.glob("[!.]*"))
  new = {name: ownership.digest(staging / name) for name in _files(staging, entries)}
  folders = [
    folder.relative_to(staging).as_posix()
    for entry in entries
    for folder in (staging / entry, *(staging / entry).rglob("*"))
    if folder.is_dir() and not folder.is_symlink()
  ]
  owners = _owners(path, {*names, *entries})
  same = {name for name in owners.keys() & new if ownership.digest(path / name) == new[name]}
  changed = {name: owner for name, owner in owners.items() if name not in same}
  displaced = [name for name in owners if any(str(p) in new for p in PurePosixPath(name).parents)]
  _check(path, changed, {*new, *folders, *displaced}, inputs)

  old = [name for name, owner in changed.items() if owner is not Owner.USER]
  kept = {
    name: _spare_name(path, name)
    for name in old
    if owners[name] is Owner.BOTH or (name == _MARKS and name not in new)
  }
  # Another's file that equals the new one stays where it is, and stays theirs.
  theirs = {name for name in same if owners[name] is Owner.USER}
  published = {name: digest for name, digest in new.items() if name not in theirs}
  remaining = ownership.read_hashes(path).items()
  hashes = {name: digest for name, digest in remaining if name not in owners} | published
  ownership.write_hashes(staging, hashes)
  plan = {
    "keep": kept,
    "remove": [name for name in old if name not in new],
    "folders": folders,
    "publish": [*published, ownership.HASHES],
  }
  (staging / _PLAN).write_text(json.dumps(plan), "ascii")
  for name in (_PLAN, *plan["publish"]):
    _flush(staging / name)
  return kept


def _roll_forward(path: Path) -> None:
  """Finishes a commit, if there is one. It may be killed and repeated at any point."""
  commit = path / _COMMIT
  if (commit / _PLAN).exists():
    plan = json.loads((commit / _PLAN).read_bytes())
    for name, spare in plan["keep"].items():
      if os.path.lexists(path / name) and not os.path.lexists(path / spare):
        (path / name).rename(path / spare)
    waiting = [name for name in plan["publish"] if os.path.lexists(commit / name)]
    # All the old files go first, so that even a file browser never shows old beside new.
    for number, name in enumerate(waiting + plan["remove"]):
      if (path / name).is_symlink() or (path / name).is_file():
        (path / name).replace(commit / f".old-{number}")
    for name in plan["remove"]:
      for parent in PurePosixPath(name).parents[:-1]:
        with contextlib.suppress(OSError):  # It still holds something.
          (path / parent).rmdir()
    for name in plan["folders"]:
      (path / name).mkdir(parents=True, exist_ok=True)
    for name in waiting:
      (commit / name).rename(path / name)
    (commit / _PLAN).unlink()
  _discard(commit)


def _flush(file: Path) -> None:
  if not file.is_symlink() and os.access(file, os.W_OK):  # Else it links to a finished file.
    with file.open("r+b") as stream:
      os.fsync(stream.fileno())


def _entries_lock(path: Path) -> filelock.BaseFileLock:
  # One object for each path, so that a thread that reads may also update.
  return filelock.FileLock(path.resolve() / _ENTRIES_LOCK, is_singleton=True)


@contextlib.contextmanager
def _only_writer(path: Path) -> Iterator[None]:
  lock = filelock.FileLock(path / _WRITER_LOCK)
  try:
    held = lock.acquire(blocking=False)
  except filelock.Timeout as error:
    raise InputError(
      f"Another run is writing to {path}. Wait for it to end, or choose another folder."
    ) from error
  with held:
    yield


@contextlib.contextmanager
def _folder_for(path: Path) -> Iterator[None]:
  """Makes the folder. If nothing of ours ends up there, it is left as it was found."""
  made = [folder for folder in (path, *path.parents) if not folder.exists()]
  locks = [path / name for name in (_ENTRIES_LOCK, _WRITER_LOCK) if not (path / name).exists()]
  _require_folder(path)
  path.mkdir(parents=True, exist_ok=True)
  try:
    yield
  except BaseException:
    with contextlib.suppress(OSError, InputError):
      if path / _WRITER_LOCK in locks and (path / _WRITER_LOCK).exists():
        with _only_writer(path):
          for lock in locks:
            lock.unlink(missing_ok=True)
      for folder in made:
        folder.rmdir()
    raise


@contextlib.contextmanager
def _as_input_error(path: Path) -> Iterator[None]:
  try:
    yield
  except OSError as error:
    place = f" ({error.filename})" if error.filename and error.filename != str(path) else ""
    cure = "Check the path"
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
      cure = "Free some space on the disk"
    elif error.errno in (errno.EACCES, errno.EPERM, errno.EBUSY):
      cure = (
        "If it is open in a program such as Excel, close it. Or check your right to write there"
      )
    raise InputError(
      f"Cannot write to {path}: {error.strerror or error}{place}. {cure}, then repeat the command."
    ) from error


def _require_folder(path: Path) -> None:
  if os.path.lexists(path) and not path.is_dir():
    raise InputError(f"{path} is a file, which even --overwrite does not replace. Name a folder.")
