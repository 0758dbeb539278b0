"""Reads a data set in any supported format."""

import dataclasses
from pathlib import Path

from comparative_sim import names
from comparative_sim.data import assembly, files, naming, splits
from comparative_sim.data.formats import coco, cvat, features, folders, label_maps, labelme, voc
from comparative_sim.data.formats.base import Format, ReadState
from comparative_sim.data.naming import read_aliases
from comparative_sim.data.regions import Dataset, FeatureSet, PhotoSet, Region, Skipped
from comparative_sim.errors import InputError
from comparative_sim.progress import log

# The first that claims a file is used.
_READERS = {
  "labelme_json": Format(labelme.claim_json, labelme.read_json),
  "coco": Format(coco.claim, coco.read),
  "cvat": Format(cvat.claim, cvat.read),
  "voc": Format(voc.claim, voc.read),
  "labelme_xml": Format(labelme.claim_xml, labelme.read_xml),
  "label_maps": Format(label_maps.claim, label_maps.read),
  "folders": Format(folders.claim, folders.read),
  "npz": Format(features.claim_arrays, features.read_arrays),
  "csv": Format(features.claim_table, features.read_table),
  "photos": Format(folders.claim_bare, folders.read_bare),
}
FORMATS = tuple(_READERS)


@dataclasses.dataclass(frozen=True)
class DataSpec:
  """Where the data is and how to read it. Each field is the command-line flag of its name."""

  data: Path
  test_data: Path | None = None  # With it, all of `data` trains and all of this is tested on.
  images: Path | None = None  # The folder of images, if it is not where tools put it.
  format: str | None = None  # One of FORMATS. None: recognise it.
  aliases: Path | None = None  # A table of alias, name.
  drop: Path | None = None  # A list of names to leave out.
  min_area: int = 200  # Smaller components of a label map are skipped.
  strict: bool = False  # Stop at a damaged item instead of skipping it.
  class_level: int | None = None  # Which level of folders names the classes, from 1. None: tell.


Source = DataSpec  # SHIM


@dataclasses.dataclass(frozen=True)
class _Part:
  """What one path holds."""

  format: str
  content: FeatureSet | list[assembly.Found]
  skipped: tuple[Skipped, ...]


def read(spec: DataSpec, *, need_images: bool = True) -> Dataset:
  """Returns the data set, with its own split if it has one.

  Args:
    spec: What to read.
    need_images: Whether to decode every image, and skip those that are missing or damaged.
      Otherwise only headers are read, and a missing image has no `path`.
  """
  aliases = read_aliases(spec.aliases) if spec.aliases else {}
  dropped = naming.read_dropped(spec.drop) if spec.drop else set()
  part = _read_path(spec.data, spec, need_images)
  if spec.test_data:
    part = _with_test(part, _read_path(spec.test_data, spec, need_images), spec)
  dataset: Dataset
  if isinstance(part.content, FeatureSet):
    dataset = dataclasses.replace(part.content, format=part.format)
  else:
    dataset = PhotoSet(part.format, assembly.settle(part.content), part.skipped)
  return naming.clean(dataset, aliases, dropped)


def read_photos(path: Path) -> PhotoSet:
  """Returns every photograph under a folder, or one file, without regions. Reads headers only."""
  return _read_bare(path, need_images=False)


def read_crops(path: Path, name: str) -> PhotoSet:
  """Returns every photograph under a folder, or one file, as a whole-image region of one name."""
  bare = _read_bare(path, need_images=True)
  crops = (
    dataclasses.replace(
      photo,
      regions=(Region(names.tidy(name), (0, 0, photo.width, photo.height), whole_image=True),),
    )
    for photo in bare.photos
  )
  return dataclasses.replace(bare, photos=tuple(crops))


def _read_bare(path: Path, need_images: bool) -> PhotoSet:
  part = _read_path(path, DataSpec(path, format="photos"), need_images)
  assert isinstance(part.content, list)
  unsplit = [found._replace(subset=None) for found in part.content]
  return PhotoSet(part.format, assembly.settle(unsplit), part.skipped)


def _read_path(path: Path, spec: DataSpec, need_images: bool) -> _Part:
  tree = files.Tree(Path(path))
  name, paths = _recognise(tree, spec.format)
  state = ReadState(tree, spec.min_area, spec.strict)
  if name in ("folders", "photos") and spec.format is None:
    _point_out_annotations(state, name)
  content = _READERS[name].read(paths, state)
  if isinstance(content, FeatureSet):
    return _Part(name, content, ())
  finder = assembly.Finder(tree, spec.images, paths)
  lists = splits.Lists(tree, prefer="Segmentation" if name == "label_maps" else "Main")
  found = assembly.photographs(list(content), state, finder, lists, need_images)
  if not found and not state.faults:
    raise InputError(f"{path} has no images when it is read as {name}. Check --data and --format.")
  if state.faults:
    item, reason = state.faults[0]
    others = len(state.faults) - 1
    more = f" And {names.counted(others, 'more fault')}." if others else ""
    if not found:
      raise InputError(f"Nothing in {path} can be used. {item}: {reason}.{more}")
    if others:
      command = f"inspect --format={name}" if spec.format else "inspect"
      more += f" `{command}` lists them."
    log.warning(f"Skipped {item}: {reason}.{more}")
  return _Part(name, found, tuple(state.skipped))


def _recognise(tree: files.Tree, wanted: str | None) -> tuple[str, list[Path]]:
  if wanted is not None:
    name = wanted.lower().replace("-", "_")
    if name not in _READERS:
      raise InputError(f"--format={wanted} is not known. Choose from {', '.join(FORMATS)}.")
    if paths := _READERS[name].claim(tree):
      return name, paths
    what = "photographs" if name == "photos" else f"data in the format {name}"
    raise InputError(f"{tree.path} holds no {what}. Check the path.")
  for name, reader in _READERS.items():
    if paths := reader.claim(tree):
      return name, paths
  raise InputError(
    f"{tree.path} holds no data in a known format ({', '.join(FORMATS)}). Name a data set's "
    "folder or annotation file; unpack an archive first."
  )


def _point_out_annotations(state: ReadState, name: str) -> None:
  """Reports files that look like annotations, where only the photographs were recognised."""
  tree = state.tree
  stems = {path.stem for path in tree.pictures}
  paired = [path for path in tree.ending(".txt") if path.stem in stems]
  tables = tree.ending(".csv") if name == "photos" else []  # Beside classes: a similarity table.
  documents = [path for path in tree.ending(".json", ".xml") if not _is_sidecar(path)]
  if unread := documents + paired + tables:
    for path in unread:
      state.omit(path, "", "it is not an annotation file of a known format")
    log.warning(
      f"{tree.path} is read without annotations, although it holds files such as "
      f"{tree.label(unread[0])}. If those are annotations, export them as COCO JSON or Pascal VOC."
    )


def _is_sidecar(path: Path) -> bool:
  """Photo libraries export a photograph's date and place as IMG.jpg.json, beside it."""
  photograph = path.with_name(".".join(path.name.split(".")[:2]))
  return photograph != path and photograph.is_file()


def _with_test(train: _Part, test: _Part, spec: DataSpec) -> _Part:
  assert spec.test_data is not None
  skipped = train.skipped + tuple(
    dataclasses.replace(each, item=f"{each.item} (--test_data)") for each in test.skipped
  )
  if isinstance(train.content, FeatureSet) and isinstance(test.content, FeatureSet):
    parts = {spec.data: (train.content, False), spec.test_data: (test.content, True)}
    return _Part(train.format, features.join(parts), skipped)
  if isinstance(train.content, FeatureSet) or isinstance(test.content, FeatureSet):
    raise InputError(
      f"--data is {train.format} and --test_data is {test.format}. Give photographs for both, or "
      "features for both."
    )
  if not any(found.photo.regions for found in test.content):
    raise InputError(f"--test_data={spec.test_data} has no regions. Give annotated images.")
  found = [each._replace(subset="train") for each in train.content]
  found += [each._replace(subset="test") for each in test.content]
  return _Part(train.format, found, skipped)
