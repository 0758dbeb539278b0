"""What annotations or a table of image tags say of the photographs of an index."""

import collections
import dataclasses
from collections.abc import Iterable, Mapping
from pathlib import PurePosixPath
from typing import NamedTuple

import numpy as np

from comparative_sim import names
from comparative_sim.annotations import reading
from comparative_sim.errors import InputError
from comparative_sim.index import marks
from comparative_sim.index.collection import Collection
from comparative_sim.index.photographs import Photograph
from comparative_sim.photos.regions import FeatureSet, Photo

Objects = Mapping[int, np.ndarray]  # Boxes [n, 4] by photograph's number. A tag has none.


class Truth(NamedTuple):
  objects: Mapping[str, Objects]  # By folded name.
  photographs: int  # Of the index, that the annotations cover.


def read(index: Collection, spec: reading.DataSpec) -> Truth:
  """Returns what annotations or a table of tags say of the index's photographs."""
  if spec.data.is_file() and index.root.is_dir():  # It names the indexed photographs.
    spec = dataclasses.replace(spec, images=spec.images or index.root)
  dataset = reading.read(spec, need_images=False)
  if isinstance(dataset, FeatureSet) or not any(photo.regions for photo in dataset.photos):
    raise InputError(f"{spec.data} names nothing in any photograph. Give annotations or tags.")
  if not (found := of_photos(index, dataset.photos)).photographs:
    raise InputError(
      f"None of the photographs of {spec.data}, such as {dataset.photos[0].id}, is in the index. "
      "Check --truth."
    )
  return found


def of_photos(index: Collection, photos: Iterable[Photo]) -> Truth:
  """Finds annotated photographs in the index: by content, or without a file by name."""
  snapshot = index.snapshot()
  indexed = snapshot.photographs(range(len(snapshot)))
  by_path = {each.photo.path: each for each in indexed}
  by_name = {name: each for each in indexed for name in (each.photo.id, *each.copies)}
  stems = collections.Counter(PurePosixPath(name).stem for name in by_name)
  by_stem = {s: e for n, e in by_name.items() if stems[s := PurePosixPath(n).stem] == 1}

  def find(photo: Photo) -> Photograph | None:
    if photo.path is None:
      return by_name.get(photo.id) or by_stem.get(PurePosixPath(photo.id).stem)
    return by_path.get(photo.path.absolute()) or index.photograph(marks.digest(photo.path))

  objects: dict[str, dict[int, set[tuple[float, ...]]]] = collections.defaultdict(dict)
  covered = set()
  for photo in photos:
    if own := find(photo):
      covered.add(own.number)
      scale = (own.photo.width / photo.width, own.photo.height / photo.height) * 2
      for region in photo.regions:
        found = objects[names.fold(region.name)].setdefault(own.number, set())
        if photo.upright and photo.sidecar and not region.whole_image:
          found.add(tuple(np.multiply(region.box, scale)))
  arrays = {
    name: {number: np.array(sorted(found)).reshape(-1, 4) for number, found in places.items()}
    for name, places in objects.items()
  }
  return Truth(arrays, len(covered))
