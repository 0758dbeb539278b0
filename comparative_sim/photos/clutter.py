"""What lies among photographs and is none of them. Each reason completes "It is ..."."""

import contextlib
import json
import re
import sqlite3
from collections.abc import Mapping, Set
from pathlib import Path

from comparative_sim import databases

OUTPUT = "a picture that comparative-sim wrote"

_INDEX, _WORKDIR, _STAGING = OURS = (
  "an index of comparative-sim",
  "a workdir of comparative-sim",
  "a staging folder of comparative-sim",
)
_BIN = "a recycle bin"
_FOLDERS = {
  _BIN: (
    r"(?i:\$RECYCLE\.BIN|[#@.]recycle(bin)?|\.d?trash.*)|RECYCLE[RD]|Network Trash Folder"
    r"|\.dropbox\.cache"
  ),
  "a folder of snapshots or earlier versions": (
    r"(?i:[#~.]snapshots?)|\.zfs|\.stversions|Backups\.backupdb|\.DocumentRevisions-V100"
    r"|@(sharesnap|Recently-Snapshot|GMT[-+].*)|\.picasaoriginals|\.ipynb_checkpoints"
  ),
  "a folder of thumbnails or previews": (
    r"(?i:\.thumb(nail)?s)|\.?@__thumb|@eaDir|@Transcode|\.wdmc|\.xvpics|.*\.lrdata"
  ),
  "a folder of the operating system or the file server": (
    r"__MACOSX|\.AppleDouble|\.Spotlight-V100|\.fseventsd|\.TemporaryItems|Temporary Items"
    r"|System Volume Information|DfsrPrivate|lost\+found|FOUND\.\d{3}|@tmp|@Syno\w+"
  ),
  "a version control folder": r"\.(git|hg|svn|dvc)",
  "a folder of a program's own files": (
    r"__pycache__|\.(cache|venv|tox|idea|vscode|sync|stfolder|(mypy|pytest|ruff)_cache)"
  ),
  _STAGING: r"\.(partial|commit)",
}
_IMAGES = {
  "a file of macOS's notes on another file": r"\._.*",
  "a picture that Android has deleted or not finished": r"\.(trashed|pending)-\d+-.*",
}
_STRAY = re.compile(r"\..*|~\$.*|.*~|#.*#|Icon\r|(?i:(eh)?thumbs\.db|desktop\.ini)", re.DOTALL)
_OUTPUTS = ".comparative-sim.json"
_CATALOGUE, _APPLICATION_ID = "catalogue.sqlite", 0x4353494D  # "CSIM"


def of_folder(name: str) -> str | None:
  """Returns why a folder of this name is clutter, or None."""
  return _reason(_FOLDERS, name)


def of_image(name: str) -> str | None:
  """Returns why a file with an image's suffix is no photograph, or None."""
  return _reason(_IMAGES, name)


def is_stray(name: str) -> bool:
  """Tells whether a name is that of something hidden, a backup or a lock."""
  return bool(_STRAY.fullmatch(name))


def by_content(folder: Path, names: Set[str]) -> str | None:
  """Returns why a folder that holds these names is clutter, or None."""
  if names >= {"expunged", "files", "info"}:  # A Linux desktop's.
    return _BIN
  if _CATALOGUE in names and _is_catalogue(folder / _CATALOGUE):
    return _INDEX
  if names >= {"checkpoint", "config.json"} and any(folder.glob("checkpoint/manifest.json")):
    return _WORKDIR
  return None


def outputs(folder: Path, names: Set[str]) -> set[str]:
  """Returns the paths, from a folder that holds these names, of the files that we wrote there.

  The folder is not passed over whole, since its owner may keep photographs in it too.
  """
  if _OUTPUTS in names:
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
      return set(json.loads((folder / _OUTPUTS).read_bytes())["files"])
  return set()


def _reason(patterns: Mapping[str, str], name: str) -> str | None:
  return next((why for why, each in patterns.items() if re.fullmatch(each, name, re.DOTALL)), None)


def _is_catalogue(path: Path) -> bool:
  # Closing a file that Python had opened would drop the locks that SQLite holds on it.
  with contextlib.suppress(OSError, sqlite3.Error):
    if path.is_file():
      with contextlib.closing(databases.connect(path, "mode=ro&immutable=1")) as database:
        database.execute("PRAGMA writable_schema = ON")  # It then reads a file that is cut short.
        return database.execute("PRAGMA application_id").fetchone() == (_APPLICATION_ID,)
  return False
