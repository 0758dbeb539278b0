"""What an export's folder holds, written down so that the next export there loses none of it."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from comparative_sim.errors import InputError

FILE = "export.manifest"  # JSON, under a name that no loader takes for annotations.
VERSION = 1


class Scope(NamedTuple):
  """What was written in one format."""

  class_numbers: Sequence[int]
  photographs: Mapping[str, int]  # Each one's number, by the digest of its file.
  has_predictions: bool


class Origin(NamedTuple):
  """Where a picture came from."""

  digest: str  # Of the photograph's file.
  subset: str


class Manifest(NamedTuple):
  scopes: Mapping[str, Scope]  # By format.
  origins: Mapping[str, Origin]  # By the picture's path from the folder.


def read(folder: Path) -> Manifest:
  """Returns the folder's manifest, which is empty if it has none."""
  if not (folder / FILE).exists():
    return Manifest({}, {})
  try:
    document = json.loads((folder / FILE).read_bytes())
    if document["format_version"] > VERSION:
      raise InputError(f"A newer comparative-sim exported to {folder}. Choose another folder.")
    return Manifest(
      {format: Scope(**fields) for format, fields in document["scopes"].items()},
      {picture: Origin(**fields) for picture, fields in document["origins"].items()},
    )
  except InputError:
    raise
  except (ValueError, KeyError, TypeError, AttributeError) as error:
    raise InputError(f"{folder / FILE} is damaged. Choose another folder.") from error


def write(folder: Path, manifest: Manifest) -> None:
  document = {
    "format_version": VERSION,
    "scopes": {format: scope._asdict() for format, scope in sorted(manifest.scopes.items())},
    "origins": {picture: origin._asdict() for picture, origin in manifest.origins.items()},
  }
  (folder / FILE).write_text(json.dumps(document), "ascii")
