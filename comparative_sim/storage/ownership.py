"""Whose a file is: ours as we left it, ours with someone's edits, or another's.

A hidden file in each folder lists the hash of every file that we wrote there. Only a match with
that list shows that a file holds nobody's work, so what a file looks like never makes it ours.
"""

import codecs
import enum
import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

HASHES = ".comparative-sim.json"
_VERSION = 1

Hashes = Mapping[str, str]  # A file's digest, by its path from the folder.


class Owner(enum.Enum):
  US = enum.auto()
  BOTH = enum.auto()  # It is of our making, and may hold a person's work.
  USER = enum.auto()


_FIGURE = (
  "(sweep|figures/(mean_auc|mean_ap|auc_thresholds|auc_by_type|auc_by_prototypes|roc_curves"
  "|aspects|matching_by_examples|name_cloud|name_counts))"
)
_OF_A_RUN = re.compile(
  r"checkpoint/(manifest\.json|arrays/(_[A-Z_]+|_sharding|commit_success\.txt"
  r"|[^/]+/(\.zarray|[\d.]+|process_\d+)))"
  r"|(config|data|metrics|marks)\.json|(categories|sweep|suggested)\.csv|scores\.npz|report\.html"
  rf"|{_FIGURE}\.(svg|pdf)|figures/matching_example_\d+\.jpg"
  r"|demo/((similar|partition|photos)\.csv|photos/photo_\d+\.jpg"
  r"|scenes/(train|test)(\.txt|_\d+\.jpg|_\d+\.xml))"
)
_OF_A_SEARCH = re.compile(r"(ranking|photos|matches)\.csv|(hits|truth)\.json|gallery\.html")
_MANIFEST, _MARKS = "checkpoint/manifest.json", "marks.json"
_SAMPLED_BYTES = 2**20


def owner(folder: Path, name: str, hashes: Hashes) -> Owner:
  """Judges the file whose path from `folder` is `name`."""
  file = folder / name
  if name in hashes and (name.startswith("checkpoint/") or hashes[name] == digest(file)):
    return Owner.US  # A checkpoint that has changed is damaged, not edited.
  if file.is_symlink() or not file.is_file():
    return Owner.USER
  is_saved_marks = name == _MARKS and _starts(file, rb'.*"comparative-sim marks"')
  return Owner.BOTH if is_saved_marks or (name in hashes and is_output_name(name)) else Owner.USER


def is_output_name(name: str) -> bool:
  """Tells whether a verb is known to write a file of this name."""
  return bool(_OF_A_RUN.fullmatch(name) or _OF_A_SEARCH.fullmatch(name))


def table_owner(file: Path, header: Sequence[str]) -> Owner:
  """Judges a file of any name that should be a table with these first columns."""
  if not file.exists() or not file.stat().st_size:
    return Owner.US
  if not _starts(file, re.escape(",".join(header).encode()) + rb"[,\r\n]"):
    return Owner.USER
  return Owner.US if read_hashes(file.parent).get(file.name) == digest(file) else Owner.BOTH


def digest(file: Path) -> str:
  """Returns the hash of a file's content. A link is known by its target."""
  if file.is_symlink():
    return f"link to {file.readlink()}"
  if not file.is_file():
    return ""
  with file.open("rb") as stream:
    return hashlib.file_digest(stream, "sha256").hexdigest()


def read_hashes(folder: Path) -> dict[str, str]:
  """Returns the folder's list. One that is missing, damaged or newer vouches for nothing."""
  try:
    document = json.loads((folder / HASHES).read_bytes())
    listed = dict(document["files"]) if document["format_version"] == _VERSION else {}
  except (OSError, ValueError, KeyError, TypeError):
    listed = {}
  return listed if _MANIFEST in listed else _of_a_copied_run(folder) | listed


def write_hashes(folder: Path, hashes: Hashes) -> None:
  document = {"format_version": _VERSION, "files": dict(sorted(hashes.items()))}
  (folder / HASHES).write_text(json.dumps(document, indent=2) + "\n", "ascii")


def _of_a_copied_run(folder: Path) -> dict[str, str]:
  """A run that was copied without its list must still learn. Its results all count as edited."""
  is_run = _starts(folder / _MANIFEST, rb'\{\s*"format_version": \d+, "sha256"')
  if not (is_run or (folder / "checkpoint/arrays/array0").is_dir()):
    return {}
  patterns = ("*", "figures/*", "checkpoint/**/*", "demo/**/*")
  files = (file for pattern in patterns for file in folder.glob(pattern) if file.is_file())
  names = (file.relative_to(folder).as_posix() for file in files)
  return dict.fromkeys(filter(_OF_A_RUN.fullmatch, names), "unknown")


def _starts(file: Path, pattern: bytes) -> bool:
  try:
    with file.open("rb") as stream:
      start = stream.read(_SAMPLED_BYTES).removeprefix(codecs.BOM_UTF8)
  except OSError:
    return False
  return bool(re.match(pattern, start, re.DOTALL))
