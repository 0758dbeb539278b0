"""Whose a file is: ours as we left it, ours with someone's edits, or another's.

A folder's ledger holds the hash of each file that we wrote there. Release 0.1.0 kept no ledger,
and a copy may lose it, so a file that is not listed is judged by its name and content.
"""

import codecs
import enum
import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

LEDGER = ".comparative-sim.json"
LEDGER_VERSION = 1

Ledger = Mapping[str, str]  # A file's digest, by its path from the folder.


class Owner(enum.Enum):
  US = enum.auto()
  BOTH = enum.auto()  # It is of our making, and may hold a person's work.
  USER = enum.auto()


_FIGURE = (
  "(sweep|figures/(mean_auc|mean_ap|auc_thresholds|auc_by_type|auc_by_prototypes|roc_curves"
  "|aspects|matching_by_examples|name_cloud|name_counts))"
)
_JSON = rb'\{\s*"format_version": \d+,'
_PAGE = r"<!doctype html>.{,2000}? · comparative-sim</title>".encode()
_SAMPLED_BYTES = 2**20

# The name of each kind of output, and how it starts.
_GENERATED = {
  r"config\.json": _JSON + rb'.*"aspects": .*"regularization": ',
  r"data\.json": _JSON + rb'\s*"source": .*"digest": ',
  r"metrics\.json": _JSON + rb'.*"synthetic": .*"categories_without_test_regions": ',
  r"categories\.csv": rb"category,type,similar,training_regions,test_regions,",
  r"scores\.npz": rb"PK.{,99}format_version\.npy.{,999}categories\.npy",
  r"(report|gallery)\.html": _PAGE,
  _FIGURE + r"\.svg": rb"<\?xml.{,200}<!DOCTYPE svg (?!.*<dc:date>).{,999}Matplotlib",
  _FIGURE + r"\.pdf": rb"%PDF(?!.*/CreationDate).*/Creator \(Matplotlib",
  r"figures/matching_example_\d+\.jpg": rb"\xff\xd8.{4}JFIF.{4}\0\xc8\0\xc8",  # 200 dpi
  r"sweep\.csv": rb"[^\n]*,validation_auc,test_auc,test_auc_no_example,chosen\r?\n",
  r"matches\.csv": rb"image,x,y,width,height,annotated,name,score\r?\n",
  r"ranking\.csv": rb"rank,image,x,y,width,height,score(,category)?\r?\n",
  r"hits\.json": rb'\{"info": \{"description": "Hits of comparative-sim"',
}
_EDITABLE = {
  r"marks\.json": rb'.*"comparative-sim marks"',
  r"photos\.csv": rb"image,category,score\r?\n",
  r"suggested\.csv": rb"category,aspect,similar",
}
_DEMO = re.compile(
  r"demo/((similar|partition|photos)\.csv|photos/photo_\d+\.jpg"
  r"|scenes/(train|test)(\.txt|_\d+\.jpg|_\d+\.xml))"
)
_CHECKPOINT = re.compile(
  r"checkpoint/(manifest\.json|arrays/(_[A-Z_]+|_sharding|commit_success\.txt"
  r"|[^/]+/(\.zarray|[\d.]+|process_\d+)))"
)


def owner(folder: Path, name: str, ledger: Ledger) -> Owner:
  """Judges the file whose path from `folder` is `name`."""
  file = folder / name
  if name in ledger and (name.startswith("checkpoint/") or ledger[name] == digest(file)):
    return Owner.US  # A checkpoint that has changed is damaged, not edited.
  if file.is_symlink() or not file.is_file():
    return Owner.USER
  if _CHECKPOINT.fullmatch(name):
    is_ours = _starts(folder / "checkpoint/manifest.json", _JSON + rb' "sha256"')
    return Owner.US if is_ours or (folder / "checkpoint/arrays/array0").is_dir() else Owner.USER
  if _DEMO.fullmatch(name):
    is_ours = name in ledger or _starts(folder / "demo/scenes/train_001.xml", rb".*>Synthetic<")
    return Owner.BOTH if is_ours else Owner.USER
  if _is_one_of(_GENERATED, folder, name):
    return Owner.BOTH if name in ledger else Owner.US
  return Owner.BOTH if _is_one_of(_EDITABLE, folder, name) else Owner.USER


def is_output_name(name: str) -> bool:
  """Tells whether a verb is known to write a file of this name."""
  patterns = (*_GENERATED, *_EDITABLE, _DEMO.pattern, _CHECKPOINT.pattern)
  return any(re.fullmatch(pattern, name) for pattern in patterns)


def table_owner(file: Path, header: Sequence[str]) -> Owner:
  """Judges a file of any name that should be a table with these first columns."""
  if not file.exists() or not file.stat().st_size:
    return Owner.US
  if not _starts(file, re.escape(",".join(header).encode()) + rb"[,\r\n]"):
    return Owner.USER
  return Owner.US if read_ledger(file.parent).get(file.name) == digest(file) else Owner.BOTH


def digest(file: Path) -> str:
  """Returns the hash of a file's content. A link is known by its target."""
  if file.is_symlink():
    return f"link to {file.readlink()}"
  if not file.is_file():
    return ""
  with file.open("rb") as stream:
    return hashlib.file_digest(stream, "sha256").hexdigest()


def read_ledger(folder: Path) -> dict[str, str]:
  """Returns the folder's ledger. One that is missing, damaged or newer vouches for nothing."""
  try:
    document = json.loads((folder / LEDGER).read_bytes())
    return dict(document["files"]) if document["format_version"] == LEDGER_VERSION else {}
  except (OSError, ValueError, KeyError, TypeError):
    return {}


def write_ledger(folder: Path, ledger: Ledger) -> None:
  document = {"format_version": LEDGER_VERSION, "files": dict(sorted(ledger.items()))}
  (folder / LEDGER).write_text(json.dumps(document, indent=2) + "\n", "ascii")


def _is_one_of(kinds: Mapping[str, bytes], folder: Path, name: str) -> bool:
  return any(re.fullmatch(kind, name) and _starts(folder / name, kinds[kind]) for kind in kinds)


def _starts(file: Path, pattern: bytes) -> bool:
  try:
    with file.open("rb") as stream:
      start = stream.read(_SAMPLED_BYTES).removeprefix(codecs.BOM_UTF8)
  except OSError:
    return False
  return bool(re.match(pattern, start, re.DOTALL))
