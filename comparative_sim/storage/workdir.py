"""A folder of results that changes all at once or not at all.

A writer fills `.partial`. Renaming that to `.commit` is the one step that decides the update:
before it the old entries are untouched, and after it whoever opens the workdir next moves the
rest of the new entries into place. No stored path is absolute, so the folder can be moved.
"""

import contextlib
import json
import os
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

import filelock

from comparative_sim.errors import InputError

_STAGING, _COMMIT = ".partial", ".commit"
_WRITER_LOCK = ".writer.lock"  # Held throughout an update.
_ENTRIES_LOCK = ".entries.lock"  # Held while entries are read or moved.
_FINGERPRINT, _PLAN = ".fingerprint", ".plan-v1.json"  # In the staging folder.


def require_free(path: Path, names: Sequence[str], overwrite: bool) -> None:
  """Refuses to go on if the workdir holds any of `names`, unless `overwrite` allows it."""
  path = Path(path)
  _refuse_file(path)
  if overwrite or not os.path.lexists(path):
    return
  with _as_input_error(path):
    if (path / _COMMIT).exists():
      with reading(path):  # Finishes the commit, whose entries count as present.
        pass
    taken = [name for name in names if os.path.lexists(path / name)]
  if taken:
    raise InputError(
      f"{path} already holds {', '.join(taken)}. Choose another folder, or pass --overwrite."
    )


@contextlib.contextmanager
def reading(path: Path) -> Iterator[Path]:
  """Yields the workdir, whose entries do not change inside the block. Others wait: be brief."""
  path = Path(path)
  _refuse_file(path)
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
  path: Path, *, replaces: Sequence[str] = (), resume: str | None = None
) -> Iterator[Path]:
  """Yields a staging folder, whose entries replace the workdir's when the block ends cleanly.

  Entries whose name starts with "." are scratch, and are not published.

  Args:
    path: The workdir, which is made if need be. Its other entries are left alone.
    replaces: Names to remove from the workdir even if the staging folder lacks them.
    resume: A fingerprint of the command. What a killed or interrupted update with the same
      fingerprint staged is still there; otherwise the staging folder starts empty.
  """
  path = Path(path)
  staging = path / _STAGING
  _refuse_file(path)
  with _as_input_error(path), _folder_for(path), _only_writer(path):
    with _entries_lock(path):
      _roll_forward(path)
    try:
      _prepare(staging, resume)
      yield staging
      _seal(staging, replaces)
    except BaseException as error:
      if isinstance(error, Exception) or resume is None:  # Else Ctrl-C, which can be resumed.
        _discard(staging)
      raise
    with _entries_lock(path):
      staging.rename(path / _COMMIT)
      _roll_forward(path)


def _prepare(staging: Path, resume: str | None) -> None:
  fingerprint, wanted = staging / _FINGERPRINT, json.dumps(resume).encode()
  if resume is None or not fingerprint.is_file() or fingerprint.read_bytes() != wanted:
    _discard(staging)
    staging.mkdir()
    fingerprint.write_bytes(wanted)


def _discard(staging: Path) -> None:
  with contextlib.suppress(OSError):
    (staging / _FINGERPRINT).unlink()  # First, so that nobody resumes from half of the folder.
  shutil.rmtree(staging, ignore_errors=True)


def _seal(staging: Path, replaces: Sequence[str]) -> None:
  """Does all that needs disk space, so that only renaming is left, and flushes it to the disk."""
  published = sorted(entry.name for entry in staging.iterdir() if not entry.name.startswith("."))
  plan = {"publish": published, "remove": sorted(set(replaces) - set(published))}
  (staging / _PLAN).write_text(json.dumps(plan), "ascii")
  for name in (_PLAN, *published):
    for file in filter(Path.is_file, (staging / name, *(staging / name).rglob("*"))):
      with file.open("r+b") as stream:
        os.fsync(stream.fileno())


def _roll_forward(path: Path) -> None:
  """Finishes a commit, if there is one. It may be killed and repeated at any point."""
  commit = path / _COMMIT
  if (commit / _PLAN).exists():
    plan = json.loads((commit / _PLAN).read_bytes())
    waiting = [name for name in plan["publish"] if os.path.lexists(commit / name)]
    # All the old entries go first, so that even a file browser never shows old beside new.
    for name in waiting + plan["remove"]:
      if os.path.lexists(path / name):
        (path / name).rename(commit / f".old-{name}")
    for name in waiting:
      (commit / name).rename(path / name)
    (commit / _PLAN).unlink()
  shutil.rmtree(commit, ignore_errors=True)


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
  """Makes the folder, and removes what it made if nothing but lock files ends up there."""
  made = [folder for folder in (path, *path.parents) if not folder.exists()]
  path.mkdir(parents=True, exist_ok=True)
  try:
    yield
  finally:
    with contextlib.suppress(OSError, InputError):
      if made and {entry.name for entry in path.iterdir()} <= {_WRITER_LOCK, _ENTRIES_LOCK}:
        with _only_writer(path):
          (path / _ENTRIES_LOCK).unlink(missing_ok=True)
          (path / _WRITER_LOCK).unlink(missing_ok=True)
        for folder in made:
          folder.rmdir()


@contextlib.contextmanager
def _as_input_error(path: Path) -> Iterator[None]:
  try:
    yield
  except OSError as error:
    place = f" ({error.filename})" if error.filename and error.filename != str(path) else ""
    raise InputError(
      f"Cannot write to {path}: {error.strerror or error}{place}. Check the disk's free space "
      "and your right to write there, then repeat the command."
    ) from error


def _refuse_file(path: Path) -> None:
  if os.path.lexists(path) and not path.is_dir():
    raise InputError(f"{path} is a file, which even --overwrite does not replace. Name a folder.")
