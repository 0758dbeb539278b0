"""`data.json`: where a run's data was, so that later verbs can find it and recognise it."""

import dataclasses
import json
from pathlib import Path

from comparative_sim.data.reading import Source
from comparative_sim.data.regions import Dataset
from comparative_sim.errors import InputError
from comparative_sim.features import cache

FILE = "data.json"
FORMAT_VERSION = 1
_PATHS = ("data", "test_data", "images", "aliases", "drop")


@dataclasses.dataclass(frozen=True)
class Record:
  source: Source
  digest: str  # Of the regions' names, images and boxes.
  synthetic: bool


def digest(dataset: Dataset) -> str:
  index = dataset.index
  return cache.key(index.names, index.images, index.boxes)


def write(folder: Path, record: Record) -> None:
  """Paths inside `folder` are stored relative to it, so that it can be moved."""
  fields = dataclasses.asdict(record)
  for key in _PATHS:
    if fields["source"][key]:
      path, home = fields["source"][key].resolve(), folder.resolve()
      fields["source"][key] = str(path.relative_to(home) if path.is_relative_to(home) else path)
  text = json.dumps({"format_version": FORMAT_VERSION, **fields}, indent=2)
  (folder / FILE).write_text(text + "\n", "ascii")


def read(folder: Path) -> Record | None:
  """Returns None for a model that was saved from Python."""
  path = folder / FILE
  if not path.exists():
    return None
  try:
    fields = json.loads(path.read_bytes())
    version, source = fields["format_version"], fields["source"]
    if version == FORMAT_VERSION:
      source |= {key: folder / source[key] for key in _PATHS if source[key]}
      return Record(Source(**source), fields["digest"], fields["synthetic"])
  except (ValueError, KeyError, TypeError) as error:
    raise InputError(f"{path} is damaged. Delete it, and name the data with --data.") from error
  raise InputError(f"{path} has the newer format {version}. Upgrade comparative-sim.")
