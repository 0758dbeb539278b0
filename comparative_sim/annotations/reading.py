"""Reads a data set in any supported format."""

import dataclasses
import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from comparative_sim import names
from comparative_sim.annotations import assembly, naming, own_exports, splits
from comparative_sim.annotations.formats import (
  cityscapes,
  coco,
  cvat,
  features,
  folders,
  label_maps,
  labelme,
  megadetector,
  tables,
  voc,
  yolo,
  yolo_settings,
)
from comparative_sim.annotations.formats.base import Format, ReadState
from comparative_sim.annotations.naming import read_aliases
from comparative_sim.errors import InputError
from comparative_sim.photos import clutter, files, images
from comparative_sim.photos.regions import Dataset, FeatureSet, PhotoSet, Region, Skipped
from comparative_sim.progress import log


def _are_unnamed_beside_yolo(maps: list[Path], tree: files.Tree) -> bool:
  return label_maps.names_list(maps[0], tree) is None and bool(yolo.claim(tree))


# The first that claims a file is used.
_READERS = {
  "labelme_json": Format(labelme.claim_json, labelme.read_json),
  "coco": Format(coco.claim, coco.read),
  "cvat": Format(cvat.claim, cvat.read),
  "voc": Format(voc.claim, voc.read),
  "labelme_xml": Format(labelme.claim_xml, labelme.read_xml),
  "megadetector": Format(megadetector.claim, megadetector.read),
  "cityscapes": Format(cityscapes.claim, cityscapes.read),
  "label_maps": Format(label_maps.claim, label_maps.read, _are_unnamed_beside_yolo),
  "yolo": Format(yolo.claim, yolo.read),
  "boxes": Format(tables.claim_boxes, tables.read, tables.gives_way),
  "tags": Format(tables.claim_tags, tables.read, tables.gives_way),
  "folders": Format(folders.claim, folders.read),
  "npz": Format(features.claim_arrays, features.read_arrays),
  "csv": Format(features.claim_table, features.read_table),
  "photos": Format(folders.claim_bare, folders.read_bare),
}
FORMATS = tuple(_READERS)
# These yield to class folders where a level is given, as it is for every run stored without them.
_BELOW_CLASS_LEVEL = ("megadetector", "cityscapes", "yolo", "boxes", "tags")
_HOW_TO_ANNOTATE = (
  "Export other annotations as COCO JSON, Pascal VOC or YOLO, or as a table with the columns "
  "'image' and 'name'."
)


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


@dataclasses.dataclass(frozen=True)
class _Part:
  """What one path holds."""

  format: str
  content: FeatureSet | list[assembly.UnsettledPhoto]
  skipped: tuple[Skipped, ...]


def read(spec: DataSpec, *, need_images: bool = True, need_sizes: bool = True) -> Dataset:
  """Returns the data set, with its own split if it has one.

  Args:
    spec: What to read.
    need_images: Whether to decode every image, and skip those that are missing or damaged.
      Otherwise only headers are read, and a missing image has no `path`.
    need_sizes: Whether to skip a missing image of which nothing tells the size, as with a tag.
  """
  aliases = read_aliases(spec.aliases) if spec.aliases else {}
  dropped = naming.read_dropped(spec.drop) if spec.drop else set()
  part = _read_path(spec.data, spec, need_images, need_sizes)
  if spec.test_data:
    part = _with_test(part, _read_path(spec.test_data, spec, need_images), spec)
  dataset: Dataset
  if isinstance(part.content, FeatureSet):
    dataset = dataclasses.replace(part.content, format=part.format, skipped=part.skipped)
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


def _read_path(path: Path, spec: DataSpec, need_images: bool, need_sizes: bool = True) -> _Part:
  described = yolo_settings.tree_of(Path(path))
  tree = described or files.Tree(Path(path))
  if surplus := own_exports.surplus(tree, spec.images):
    tree.files = [file for file in tree.files if file not in surplus]
  spec = dataclasses.replace(spec, format="yolo") if described else spec
  name, paths = _recognise(tree, spec)
  state = ReadState(tree, spec.min_area, spec.strict, spec.images, spec.class_level)
  for folder, reason in tree.unlisted.items():
    state.fault(tree.root / folder, "", f"the folder cannot be listed ({reason})")
  for folder, reason in tree.left_out.items():
    if reason not in clutter.OURS:  # A run's own folder must not change the next run's report.
      state.omit(tree.root / folder, "the whole folder", f"it is {reason}")
  content = _READERS[name].read(paths, state)
  if isinstance(content, FeatureSet):
    state.used.update(paths)
    return _Part(name, content, (*state.skipped, *_by_suffix(_unread(state, spec), tree)))
  lists = splits.Lists(tree, set(paths), "Segmentation" if name == "label_maps" else "Main")
  state.used |= lists.files
  found = assembly.photographs(list(content), paths, state, lists, need_images, need_sizes)
  unread = _unread(state, spec)
  if name in ("folders", "photos") and spec.format is None:
    _point_out_annotations(unread, tree)
  if not found and not state.faults:
    raise InputError(f"{path} has no images when it is read as {name}. Check --data and --format.")
  if state.faults:
    item, reason = state.faults[0].item, state.faults[0].reason
    others = len(state.faults) - 1
    more = f" And {names.counted(others, 'more fault')}." if others else ""
    if not found:
      raise InputError(f"Nothing in {path} can be used. {item}: {reason}.{more}")
    if others:
      command = f"inspect --format={name}" if spec.format else "inspect"
      more += f" `{command}` lists them."
    log.warning(f"Skipped {item}: {reason}.{more}")
  return _Part(name, found, (*state.skipped, *_by_suffix(unread, tree)))


def _recognise(tree: files.Tree, spec: DataSpec) -> tuple[str, list[Path]]:
  if (wanted := spec.format) is not None:
    name = wanted.lower().replace("-", "_")
    if name not in _READERS:
      raise InputError(f"--format={wanted} is not known. Choose from {', '.join(FORMATS)}.")
    if paths := _READERS[name].claim(tree):
      return name, paths
    what = "photographs" if name == "photos" else f"data in the format {name}"
    raise InputError(f"{tree.path} holds no {what}. Check the path.")
  for name, reader in _READERS.items():
    if spec.class_level and name in _BELOW_CLASS_LEVEL and tree.pictures:
      continue
    # With --images, a table annotates photographs, whatever else it holds.
    is_meant = spec.images and name in ("boxes", "tags")
    if (paths := reader.claim(tree)) and (is_meant or not reader.gives_way(paths, tree)):
      return name, paths
  raise InputError(
    f"{tree.path} holds no data in a known format ({', '.join(FORMATS)}). Name a data set's "
    f"folder or annotation file; unpack an archive first. {_HOW_TO_ANNOTATE}"
  )


def _unread(state: ReadState, spec: DataSpec) -> list[Path]:
  given = {Path(os.path.abspath(path)) for path in (spec.aliases, spec.drop) if path}  # noqa: PTH100
  return [path for path in state.tree.files if path not in state.used and path not in given]


def _by_suffix(unread: list[Path], tree: files.Tree) -> Iterator[Skipped]:
  """Yields a count of the files of each suffix, the commonest first."""
  groups = defaultdict(list)
  for path in unread:
    groups[files.suffix(path.name)].append(path)
  for suffix, paths in sorted(groups.items(), key=lambda group: -len(group[1])):
    what = names.counted(len(paths), f"{suffix or 'other'} file")
    reason = "no annotation uses such a picture" if suffix in images.SUFFIXES else "not read"
    if suffix in images.RAW_SUFFIXES and not set(paths) & set(tree.pictures):
      reason = "the same shot is read from another file"
    example = tree.label(paths[0]) + (", ..." if paths[1:] else "")
    yield Skipped(f"{what} ({example})", reason, len(paths))


def _point_out_annotations(unread: list[Path], tree: files.Tree) -> None:
  """Warns of files that look like annotations, where only the photographs were recognised."""
  stems = {path.stem for path in tree.pictures}
  for name, claim in (("boxes", tables.claim_boxes), ("tags", tables.claim_tags)):
    if found := claim(tree):
      log.warning(f"{tree.label(found[0])} is not read. To use it, give --format={name}.")
      return
  has_classes = bool(folders.claim(tree))  # Beside classes, a table is the similarity table.
  for path in unread:
    suffix = files.suffix(path.name)
    if (
      (suffix in (".json", ".xml", ".mat") and not _is_sidecar(path))
      or (suffix == ".txt" and (path.stem in stems or "annotation" in path.stem))
      or (suffix == ".csv" and not has_classes)
    ):
      log.warning(
        f"{tree.path} is read without annotations, although it holds files such as "
        f"{tree.label(path)}. {_HOW_TO_ANNOTATE}"
      )
      return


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
