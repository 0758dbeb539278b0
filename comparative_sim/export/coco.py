"""COCO's JSON: one file on the original photographs, and one for each subset of the pictures."""

import json
from collections.abc import Sequence
from pathlib import Path

from comparative_sim.export import subsets
from comparative_sim.export.contents import Annotated, Contents
from comparative_sim.export.pictures import Copy

FILE, FOLDER = "annotations.json", "annotations"
VERSION = 2


def write(folder: Path, contents: Contents) -> None:
  """Writes the file that names the photographs by their paths within the indexed folder."""
  _write(folder / FILE, contents, [(each.photograph.name, each) for each in contents.photographs])


def write_subsets(folder: Path, contents: Contents, pictures: Sequence[Copy]) -> None:
  """Writes `annotations/instances_SUBSET.json`, which is where CVAT looks."""
  (folder / FOLDER).mkdir()
  for subset in subsets.ALL:
    if named := [(each.path.name, each.annotated) for each in pictures if each.subset == subset]:
      _write(folder / FOLDER / f"instances_{subset}.json", contents, named)


def _write(path: Path, contents: Contents, named: Sequence[tuple[str, Annotated]]) -> None:
  # Some loaders take the id 0 for "no category".
  ids = {name: contents.class_numbers[name] + 1 for name in contents.categories}
  images: list[dict[str, object]] = []
  entries: list[dict[str, object]] = []
  for name, (photograph, annotations, *_) in named:
    width, height = photograph.size
    images.append({"id": photograph.number, "file_name": name, "width": width, "height": height})
    if photograph.frame is not None:
      images[-1]["frame"] = photograph.frame
    for each in annotations:
      entries.append(
        {
          "id": len(entries) + 1,
          "image_id": photograph.number,
          "category_id": ids[each.category],
          "bbox": each.box,
          "area": each.box[2] * each.box[3],
          "segmentation": [],  # With an outline, editors would import each box twice.
          "iscrowd": 0,
          "source": each.source,
          **({} if each.probability is None else {"score": round(each.probability, 4)}),
        }
      )
  document = {
    "info": {"description": "Annotations of comparative-sim", "version": str(VERSION)},
    "licenses": [],
    "categories": [{"id": n, "name": name, "supercategory": ""} for name, n in ids.items()],
    "images": images,
    "annotations": entries,
  }
  path.write_text(json.dumps(document), "ascii")
