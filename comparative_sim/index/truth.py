"""What annotations or a table of image tags say of the photographs of an index."""

import collections
import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np

from comparative_sim import names
from comparative_sim.annotations import locating, reading
from comparative_sim.errors import InputError
from comparative_sim.index import marks
from comparative_sim.index.collection import Collection
from comparative_sim.index.photographs import Photograph
from comparative_sim.photos.regions import FeatureSet, Photo
from comparative_sim.progress import log

Objects = Mapping[int, np.ndarray]  # Boxes [n, 4] by photograph's number. A tag has none.


class Truth(NamedTuple):
  objects: Mapping[str, Objects]  # By folded name.
  photographs: int  # Of the index, that the annotations cover.


def read(index: Collection, spec: reading.DataSpec) -> Truth:
  """Returns what annotations or a table of tags say of the index's photographs."""
  if spec.data.is_file() and index.root.is_dir():  # It names the indexed photographs.
    spec = dataclasses.replace(spec, images=spec.images or index.root)
  dataset = reading.read(spec, need_images=False, need_sizes=False)
  if isinstance(dataset, FeatureSet) or not any(photo.regions for photo in dataset.photos):
    raise InputError(f"{spec.data} names nothing in any photograph. Give annotations or tags.")
  if not (found := of_photos(index, dataset.photos, spec.images == index.root)).photographs:
    example = PurePosixPath(dataset.photos[0].belongs_in, dataset.photos[0].id)
    raise InputError(
      f"None of the photographs of {spec.data}, such as {example}, is in the index. Check --truth."
    )
  return found


def of_photos(index: Collection, photos: Sequence[Photo], was_searched: bool = False) -> Truth:
  """Finds annotated photographs in the index: by content, or without a file by name.

  If the index's folder `was_searched` for them, a picture that lies there is not found by name.
  """
  snapshot = index.snapshot()
  by_path = collections.defaultdict(list)
  by_stem: dict[str, dict[Path, Path | None]] = collections.defaultdict(dict)
  for each in snapshot.photographs(range(len(snapshot))):
    by_path[each.photo.path].append(each)  # A clip has several frames.
    for name in (each.photo.id, *each.copies):
      by_stem[names.fold(PurePosixPath(name).stem)][index.root / name] = each.photo.path
  folders = {photo.belongs_in for photo in photos}

  def find(photo: Photo) -> list[Photograph]:
    if photo.path:
      if frames := by_path.get(photo.path.absolute()):
        return frames
      return [copy] if (copy := index.photograph(marks.digest(photo.path))) else []
    stated = PurePosixPath(photo.belongs_in, photo.id)
    # One folder may have been renamed. Of several, each is a place of its own.
    top = Path() if len(folders) > 1 else index.root
    namesakes = by_stem.get(names.fold(stated.stem), {})
    fitting = [path for path in namesakes if not locating.is_elsewhere(str(stated), path, top)]
    fitting = [path for path in fitting if path.parent == index.root / stated.parent] or fitting
    fitting = [path for path in fitting if path.suffix.lower() == stated.suffix.lower()] or fitting
    if len(fitting) != 1:
      return []
    found = by_path[namesakes[fitting[0]]]
    was_refused = was_searched and found[0].photo.frame is None and fitting[0].exists()
    return [] if was_refused else found

  objects: dict[str, dict[int, set[tuple[float, ...]]]] = collections.defaultdict(dict)
  covered, strays = set(), []
  for photo in photos:
    if not (frames := [each for each in find(photo) if photo.frame in (None, each.photo.frame)]):
      strays.append(PurePosixPath(photo.belongs_in, photo.id))
    for own in frames:
      covered.add(own.number)
      scale = (own.photo.width / photo.width, own.photo.height / photo.height) * 2
      is_same_picture = photo.upright and photo.sidecar and photo.frame == own.photo.frame
      for region in photo.regions:
        found = objects[names.fold(region.name)].setdefault(own.number, set())
        if is_same_picture and not region.whole_image:
          found.add(tuple(np.multiply(region.box, scale)))
  if covered and strays:
    log.warning(
      f"Annotated, but not in the index: {names.counted(len(strays), 'photograph')}, such as "
      f"{strays[0]}."
    )
  arrays = {
    name: {number: np.array(sorted(found)).reshape(-1, 4) for number, found in places.items()}
    for name, places in objects.items()
  }
  return Truth(arrays, len(covered))
