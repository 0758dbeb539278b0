"""CVAT XML, for images and for video: one file for many images."""

from collections.abc import Iterator
from pathlib import Path

from comparative_sim.data import files, shapes, splits
from comparative_sim.data.formats import base
from comparative_sim.data.formats.base import (
  NO_AREA,
  Annotation,
  Element,
  Entry,
  ReadState,
  number,
  text,
)
from comparative_sim.errors import InputError

_WITHOUT_REGION = {
  "points": NO_AREA,
  "polyline": NO_AREA,
  "skeleton": NO_AREA,
  "tag": "a tag names the image, not a region",
}


def claim(tree: files.Tree) -> list[Path]:
  return base.signed(tree, ".xml", rb"<annotations[\s>].*<(version|meta|image|track)[\s>]")


def read(paths: list[Path], state: ReadState) -> Iterator[Entry]:
  for path in paths:
    with state.guard(path):
      root = base.load_xml(path)
      if root.tag == "annotations":
        yield from _images(path, root, state)
        yield from _frames(path, root, state)


def _images(path: Path, root: Element, state: ReadState) -> Iterator[Entry]:
  for image in root.iterfind("image"):
    with state.guard(path, f"line {image.sourceline}"):
      size = base.size(image.get("width"), image.get("height"))
      subset = _subset(path, image.get("subset") or text(root, "meta/*/subset"))
      entry = Entry(path, [image.get("name", "")], size, subset=subset, shared_file=True)
      _add(entry, [(item, item) for item in image.iterchildren("*")], state)
      yield entry


def _frames(path: Path, root: Element, state: ReadState) -> Iterator[Entry]:
  """Yields the frames in which a track is visible. CVAT writes the interpolated ones too."""
  tasks = {text(task, "id"): task for task in root.iterfind("meta/project/tasks/task")}
  frames: dict[tuple[str, int], list[tuple[Element, Element]]] = {}
  for track in root.iterfind("track"):
    for item in track.iterfind("*[@frame]"):
      with state.guard(path, f"line {item.sourceline}"):
        if item.get("outside") != "1":
          key = track.get("task_id", ""), int(number(item.get("frame")))
          frames.setdefault(key, []).append((item, track))
  for (task_id, frame), items in sorted(frames.items()):
    with state.guard(path, f"frame {frame}"):
      task = tasks.get(task_id, root.find("meta"))
      size = None
      if task is not None:
        size = base.size(
          text(task, ".//original_size/width"), text(task, ".//original_size/height")
        )
      subset = _subset(path, items[0][1].get("subset") or text(root, "meta/*/subset"))
      entry = Entry(path, [f"frame_{frame:06}"], size, subset=subset, shared_file=True)
      _add(entry, items, state)
      yield entry


def _subset(path: Path, stated: str) -> str | None:
  return splits.of_folders([stated]) or splits.of_file(path)


def _add(entry: Entry, items: list[tuple[Element, Element]], state: ReadState) -> None:
  """Adds shapes, each given with the element that has its label and group."""
  groups: dict[object, tuple[str, list[shapes.Shape], str]] = {}
  for position, (item, owner) in enumerate(items):
    place = f"line {item.sourceline}"
    if item.tag in _WITHOUT_REGION:
      state.omit(entry.file, place, _WITHOUT_REGION[item.tag])
      continue
    with state.guard(entry.file, place):
      shape, label, group = _shape(item), owner.get("label", ""), owner.get("group_id", "0")
      # Grouped polygons and masks are the pieces of one object. Grouped boxes are several.
      key = (label, group) if group != "0" and item.tag in ("polygon", "mask") else position
      groups.setdefault(key, (label, [], place))[1].append(shape)
  entry.annotations += [Annotation(*group) for group in groups.values()]


def _shape(item: Element) -> shapes.Shape:
  def values(*keys: str) -> list[float]:
    return [number(item.get(key)) for key in keys]

  degrees = number(item.get("rotation", 0))
  if item.tag == "box":
    return shapes.rectangle(values("xtl", "ytl", "xbr", "ybr"), degrees)
  if item.tag == "ellipse":
    return shapes.ellipse(values("cx", "cy"), values("rx", "ry"), degrees)
  if item.tag == "polygon":
    return shapes.polygon(
      [point.split(",") for point in item.get("points", "").split(";") if point]
    )
  if item.tag == "mask":
    size = base.size(*values("width", "height"))
    if size is None:
      raise InputError("its mask is empty")
    x, y = shapes.coordinates(values("left", "top"))[0].astype(int).tolist()
    return shapes.pixels(shapes.runs(item.get("rle", "").split(","), size[1], size[0]), x, y)
  if item.tag == "cuboid":  # The box around its eight corners.
    corners = shapes.coordinates(
      [values(f"x{k}{face}", f"y{k}{face}") for k in ("tl", "tr", "bl", "br") for face in "12"]
    )
    return shapes.rectangle([corners.min(axis=0), corners.max(axis=0)])
  raise InputError(f"the shape <{item.tag}> is not known")
