"""Turns what annotation files say into photographs, and fits their regions to their images."""

import dataclasses
import os
from collections import Counter
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from comparative_sim.annotations import locating, shapes, splits
from comparative_sim.annotations.formats.base import ImageEntry, ReadState
from comparative_sim.errors import InputError
from comparative_sim.photos import files, images, parallel
from comparative_sim.photos.regions import Photo, Region
from comparative_sim.progress import log, track


class UnsettledPhoto(NamedTuple):
  """A photograph whose id and split are not settled yet."""

  photo: Photo
  subset: str | None


def photographs(
  entries: list[ImageEntry],
  annotations: list[Path],
  state: ReadState,
  lists: splits.Lists,
  need_images: bool,
  need_sizes: bool,
) -> list[UnsettledPhoto]:
  """Returns a photograph for each usable entry. With `need_images`, every image is decoded."""
  located = locating.locate(entries, annotations, state)
  state.used.update(
    filter(None, (file for each in located for file in (each.entry.file, each.path)))
  )

  def frame(each: locating.Located) -> Photo | InputError:
    try:
      return _frame(*each, need_images, need_sizes)
    except InputError as error:
      return error

  found = []
  framed = track(parallel.imap(frame, located, uses_blas=False), "Checking images", len(located))
  for (entry, *_), photo in zip(located, framed, strict=True):
    if isinstance(photo, InputError):
      state.fault(entry.file, entry.place, str(photo))
      continue
    subset = entry.subset or _subset(entry, photo, state.tree, lists)
    found.append(
      UnsettledPhoto(dataclasses.replace(photo, regions=_regions(entry, photo, state)), subset)
    )
  if found and not any(subset in ("val", "test") for _, subset in found):
    for path in lists.unused():
      log.warning(f"{path} names none of the images. Write one file name or stem a line.")
  return found


def settle(found: list[UnsettledPhoto]) -> tuple[Photo, ...]:
  """Returns the photographs in order of id, each once, with the set's own split if it has one."""
  found = _merged(found)
  held_out = splits.held_out(subset for photo, subset in found if photo.regions)
  stated = Counter(subset for _, subset in found)
  if held_out and stated[None] and stated["train"]:
    log.warning(f"Images in no subset of the split, which are used for training: {stated[None]:,}.")
  folders = {photo.path.parent for photo, _ in found if photo.path}
  # Folders on two drives share nothing.
  top = len(os.path.commonprefix([f.parts for f in folders]))  # noqa: RUF071 (tuples, not text)
  taken: Counter[str] = Counter()
  photos = []
  for photo, subset in found:
    name = "/".join(photo.path.parts[top:]).replace(":\\/", ":/") if photo.path else photo.id
    name = name.encode(errors="backslashreplace").decode()  # A file's name may be any bytes.
    name = dataclasses.replace(photo, id=name).title if photo.path else name
    taken[name] += 1
    photos.append(
      dataclasses.replace(
        photo,
        id=name if taken[name] == 1 else f"{name} ({taken[name]})",
        split=None if not held_out else "test" if subset in held_out else "train",
      )
    )
  return tuple(sorted(photos, key=lambda photo: photo.id))


def _subset(entry: ImageEntry, photo: Photo, tree: files.Tree, lists: splits.Lists) -> str | None:
  """Returns the subset that the annotation's folder, a list or the image's folder tells."""
  listed = lists.subset(entry.file, str(photo.path or photo.id))
  if entry.image_names == [str(entry.file)]:  # Its folder is a class, even one called "valid".
    return listed
  image_folders = tree.folders(photo.path) if photo.path else ()
  return splits.of_folders(tree.folders(entry.file)) or listed or splits.of_folders(image_folders)


def _frame(
  entry: ImageEntry, path: Path | None, belongs_in: str, need_images: bool, need_sizes: bool
) -> Photo:
  """Returns the photograph without its regions, in the frame in which they were drawn."""
  name = PureWindowsPath(entry.image_names[0 if entry.shared_file else -1]).name
  advice = f"Put it in {belongs_in}, or name" if belongs_in else "Name"
  problem = InputError(f"the image {name} was not found. {advice} its folder with --images")
  for source in filter(None, [path, entry.file if entry.embedded else None]):
    try:
      header = images.header(source, decode=need_images)
      # No annotation tool reads sidecars. If the file is unturned, `upright` says enough.
      sidecar = header.without_sidecar in (1, header.orientation) or not _has_shapes(entry)
      header = header if sidecar else header._replace(orientation=header.without_sidecar)
      upright = _is_upright(entry, header)
      if need_images and entry.frame is not None:
        images.decode(source, (1, 1), frame=entry.frame)
      size = _size(entry, header)
      return Photo(name, source, *size, upright=upright, sidecar=sidecar, frame=entry.frame)
    except InputError as error:
      problem = error
  if need_images or path or (need_sizes and not (entry.size or _drawn(entry))):
    raise problem
  width, height = entry.size or (max(1, round(side)) for side in _extent(entry))
  images.check_size("its image", width, height)
  return Photo(name, None, width, height, belongs_in=belongs_in, frame=entry.frame)


def _is_upright(entry: ImageEntry, header: images.Header) -> bool:
  """Tells whether the tool applied the EXIF orientation: by the shapes, else the stated size."""
  is_applied = header.orientation in entry.orientations
  usual = (is_applied and header.orientation == header.without_sidecar) or not _has_shapes(entry)
  if header.orientation < 5 or header.width == header.height:
    return usual or header.orientation == 1
  if entry.size is None or sorted(entry.size) == sorted(header[:2]):
    fits = [_fits(entry, *size) for size in (header.upright_size, header[:2])]
    if fits[0] != fits[1]:
      return fits[0]
  if entry.size is None:
    return usual
  return (entry.size[0] > entry.size[1]) != (header.width > header.height)


def _size(entry: ImageEntry, header: images.Header) -> tuple[int, int]:
  width, height = header.upright_size if _is_upright(entry, header) else header[:2]
  if entry.size is None or (header.orientation >= 5 and entry.size == (height, width)):
    return width, height
  if entry.size == (height, width) and _fits(entry, width, height) > _fits(entry, *entry.size):
    return width, height  # A converter swapped the two.
  stated_width, stated_height = entry.size
  # The image may have been scaled since it was annotated; `images.load` scales it back.
  if abs(stated_width * height - stated_height * width) > max(width + height, sum(entry.size)):
    raise InputError(
      f"it was drawn on a {stated_width} x {stated_height} image, but the image found is "
      f"{width} x {height}. Use the original image, or correct the stated size"
    )
  return entry.size


def _fits(entry: ImageEntry, width: int, height: int) -> bool:
  right, bottom = _extent(entry)
  return right <= 1.05 * width and bottom <= 1.05 * height


def _extent(entry: ImageEntry) -> tuple[float, float]:
  bounds = [part.bounds for part in _drawn(entry)]
  return max((b[2] for b in bounds), default=0), max((b[3] for b in bounds), default=0)


def _has_shapes(entry: ImageEntry) -> bool:
  return any(parts is not None for _, parts, _ in entry.annotations)


def _drawn(entry: ImageEntry) -> list[shapes.Shape]:
  """Returns the shapes that are given in pixels."""
  return [part for _, parts, _ in entry.annotations if isinstance(parts, list) for part in parts]


def _regions(entry: ImageEntry, photo: Photo, state: ReadState) -> tuple[Region, ...]:
  regions = []
  for name, parts, place in entry.annotations:
    try:
      if not name.strip():
        raise InputError("it has no name")
      if parts is None:
        whole = Region(name, (0, 0, photo.width, photo.height), whole_image=True)
        regions += [] if whole in regions else [whole]
      else:
        if isinstance(parts, shapes.Relative):
          parts = [parts.within(photo.width, photo.height)]
        regions.append(shapes.region(name, parts, photo.width, photo.height))
    except InputError as error:
      state.fault(entry.file, place, str(error))
  entry.annotations.clear()  # They take as much memory as the regions do.
  return tuple(regions)


def _merged(found: list[UnsettledPhoto]) -> list[UnsettledPhoto]:
  """Joins the entries of one image. An image that is held out anywhere is never trained on."""
  merged: dict[object, UnsettledPhoto] = {}
  changed = []
  for number, (photo, subset) in enumerate(found):
    if first := merged.get((photo.path, photo.frame)):
      known = set(first.photo.regions)
      extra = tuple(region for region in photo.regions if region not in known)
      if (extra and known) or (subset and first.subset and subset != first.subset):
        changed.append(photo.path)
      photo = dataclasses.replace(first.photo, regions=first.photo.regions + extra)
      subset = max(subset, first.subset, key=[None, "train", "val", "test"].index)
    merged[photo.path or number, photo.frame] = UnsettledPhoto(photo, subset)
  if changed:
    log.warning(
      f"{len(changed)} images, such as {changed[0]}, are annotated twice. Their regions are "
      "joined, and those in a test set are not trained on. To read one file, name it with --data."
    )
  return list(merged.values())
