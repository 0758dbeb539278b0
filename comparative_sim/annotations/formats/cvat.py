"""CVAT XML, for images and for video: one file for many images."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from comparative_sim.annotations import shapes, splits
from comparative_sim.annotations.formats import base
from comparative_sim.annotations.formats.base import (
  NO_AREA,
  Element,
  ImageEntry,
  Instance,
  ReadState,
  number,
  text,
)
from comparative_sim.errors import InputError
from comparative_sim.names import counted
from comparative_sim.photos import files
from comparative_sim.progress import log

MAX_FRAMES = 10_000_000  # Of one task.

_EXPORT_AGAIN = 'Export it as "CVAT for images", which names them'
_WITHOUT_REGION = {
  "points": NO_AREA,
  "polyline": NO_AREA,
  "skeleton": NO_AREA,
  "tag": "a tag names the image, not a region",
}


def claim(tree: files.Tree) -> list[Path]:
  return base.signed(tree, ".xml", rb"<annotations[\s>].*<(version|meta|image|track)[\s>]")


def read(paths: list[Path], state: ReadState) -> Iterator[ImageEntry]:
  for path in paths:
    with state.guard(path):
      root = base.load_xml(path)
      if root.tag == "annotations":
        yield from _images(path, root, state)
        yield from _frames(path, root, state)


def _images(path: Path, root: Element, state: ReadState) -> Iterator[ImageEntry]:
  folders = {folder.name for folder in path.parent.glob("images/*/")}
  for image in root.iterfind("image"):
    with state.guard(path, f"line {image.sourceline}"):
      size = base.size(image.get("width"), image.get("height"))
      subset = _subset(path, image.get("subset") or text(root, "meta/*/subset"))
      name = image.get("name", "")
      if (own := image.get("subset")) in folders:
        name = f"images/{own}/{name}"  # The subsets of a project may have namesakes.
      entry = ImageEntry(path, [name], size, subset=subset, shared_file=True)
      _add(entry, [(item, item) for item in image.iterchildren("*")], state)
      yield entry


def _frames(path: Path, root: Element, state: ReadState) -> Iterator[ImageEntry]:
  """Yields the frames in which a track is visible. CVAT writes the interpolated ones too."""
  in_project = root.findall("meta/project/tasks/task")
  tasks = in_project or [*root.findall("meta/task"), *root.findall("meta/job")][:1]
  subsets = {text(task, "id"): text(task, "subset") or "default" for task in in_project}
  # Frame numbers start again in each subset, and run on through its tasks.
  frames: dict[str, dict[int, list[tuple[Element, Element]]]] = defaultdict(dict)
  for track in root.iterfind("track"):
    subset = track.get("subset") or subsets.get(track.get("task_id", ""), "")
    for item in track.iterfind("*[@frame]"):
      with state.guard(path, f"line {item.sourceline}"):
        if item.get("outside") != "1":
          frames[subset].setdefault(int(number(item.get("frame"))), []).append((item, track))
  pictures = _pictures(path, state) if frames else []
  for subset, visible in frames.items():
    with state.guard(path, f"subset {subset}" if subset else ""):
      own = [task for task in in_project if subsets[text(task, "id")] == subset] or tasks
      shown = [picture for picture in pictures if subset in picture.parts[-4:-1]]
      shown = shown or (pictures if len({*frames, *subsets.values()}) == 1 else [])
      names = _frame_names(path, own, shown, root.find("meta//original_size") is not None)
      side = _subset(path, subset or text(root, "meta/*/subset"))
      for frame, items in sorted(visible.items()):
        with state.guard(path, f"frame {frame}"):
          if names and frame not in names:
            raise InputError("the task has no such frame")
          name = names[frame] if names else f"{subset}/frame_{frame:06}".lstrip("/")
          size = _video_size(root, items[0][1].get("task_id"), in_project)
          entry = ImageEntry(path, [name], size, subset=side, shared_file=True)
          _add(entry, items, state)
          yield entry


def _pictures(path: Path, state: ReadState) -> list[Path]:
  """Returns an export's pictures in CVAT's default order, which is that of their paths as text."""
  near = [path.parent / "images", path.parent, path.parent.parent / "images"]
  for folder in [state.images] if state.images else filter(Path.is_dir, near):
    if pictures := files.Tree(folder).pictures:
      return sorted(pictures, key=Path.as_posix)
  return []


def _frame_names(
  path: Path, tasks: list[Element], pictures: list[Path], has_video: bool
) -> dict[int, str]:
  """Returns the picture of each frame of a subset; nothing if frame 7 is called frame_000007.

  A task that was made of images keeps their names, and the file does not state them.
  """
  stems = [picture.stem for picture in pictures]
  numbers = _frame_numbers(tasks)
  modes = {text(task, "mode") for task in tasks} - {""}
  is_video = modes == {"interpolation"} or (not modes and (has_video or "frame_000000" in stems))
  if not pictures or stems == [f"frame_{n:06}" for n in numbers]:
    return {}
  if len(numbers) != len(pictures):
    if is_video:
      return {}
    # A job, or a task that starts late or skips frames, may come with all the original images.
    is_part = len(tasks) == 1 and (tasks[0].tag == "job" or numbers != [*range(len(numbers))])
    if numbers and not (is_part and len(pictures) > numbers[-1]):
      raise InputError(
        f"it has {counted(len(numbers), 'frame')} and there are "
        f"{counted(len(pictures), 'picture')}, so they cannot be paired. {_EXPORT_AGAIN}"
      )
    numbers = list(range(len(pictures)))
  is_one_series = len({re.sub(r"\d", "0", stem) for stem in stems}) == 1
  if len(tasks) > 1 and not is_one_series:
    raise InputError(f"it does not say which pictures belong to which task. {_EXPORT_AGAIN}")
  if len(tasks) > 1 or not is_one_series:
    log.warning(
      f"{path} does not name its images, so they are taken in order of name, from "
      f"{pictures[0].name}. If CVAT showed another order: {_EXPORT_AGAIN}."
    )
  return dict(zip(numbers, map(str, pictures), strict=True))


def _frame_numbers(tasks: list[Element]) -> list[int]:
  """Returns the numbers of the frames that the tasks have, as far as they state them."""
  numbers: list[int] = []
  offset = 0
  for task in tasks:
    start, size = (int(number(text(task, key) or 0)) for key in ("start_frame", "size"))
    step = int(number(text(task, "frame_filter").partition("step=")[2] or 1))
    if not 0 <= size <= MAX_FRAMES or step < 1:
      raise InputError(
        f"a task has {size:,} frames in steps of {step}; the limit is {MAX_FRAMES:,}"
      )
    numbers += range(offset + start, offset + start + step * size, step)
    offset += start + step * size
  return numbers


def _video_size(root: Element, task_id: str | None, tasks: list[Element]) -> tuple[int, int] | None:
  task = next((task for task in tasks if text(task, "id") == task_id), root.find("meta"))
  if task is None:
    return None
  return base.size(text(task, ".//original_size/width"), text(task, ".//original_size/height"))


def _subset(path: Path, stated: str) -> str | None:
  return splits.of_folders([stated]) or splits.of_file(path)


def _add(entry: ImageEntry, items: list[tuple[Element, Element]], state: ReadState) -> None:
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
  entry.annotations += [Instance(*group) for group in groups.values()]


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
