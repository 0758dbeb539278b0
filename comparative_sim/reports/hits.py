"""A search's hits as a table, and as COCO annotations that labelling tools can import."""

import json
from collections.abc import Sequence
from pathlib import Path

from comparative_sim.data import sheets
from comparative_sim.reports.gallery import Search

FORMAT_VERSION = 1
NO_BOX = (0, 0, 1, 1)  # Stands in for the box of a row whose feature file has none.


def write_table(path: Path, searches: Sequence[Search], *, has_boxes: bool) -> None:
  """Writes a row a hit. Several searches are told apart by a last column, `category`."""
  header = ["rank", "image", "x", "y", "width", "height", "score"]
  header += ["category"] * (len(searches) > 1)
  rows = (
    [rank, hit.photo.id, *(hit.box if has_boxes else [None] * 4), round(hit.score, 6), s.category]
    for s in searches
    for rank, hit in enumerate(s.hits, 1)
  )
  sheets.write_csv(path, header, (row[: len(header)] for row in rows))


def write_coco(path: Path, searches: Sequence[Search]) -> None:
  """Writes a COCO data set of boxes, each with its `score`."""
  hits = [(number, hit) for number, search in enumerate(searches, 1) for hit in search.hits]
  photos = {hit.photo.id: hit.photo for _, hit in hits}
  numbers = {name: number for number, name in enumerate(photos, 1)}
  document = {
    "info": {"description": "Hits of comparative-sim", "version": str(FORMAT_VERSION)},
    "licenses": [],
    "categories": [
      {"id": number, "name": search.category, "supercategory": ""}
      for number, search in enumerate(searches, 1)
    ],
    "images": [
      {"id": numbers[name], "file_name": name, "width": photo.width, "height": photo.height}
      for name, photo in photos.items()
    ],
    "annotations": [
      {
        "id": number,
        "image_id": numbers[hit.photo.id],
        "category_id": category,
        "bbox": list(hit.box),
        "area": hit.box[2] * hit.box[3],
        "segmentation": [],
        "iscrowd": 0,
        "score": round(hit.score, 6),
      }
      for number, (category, hit) in enumerate(hits, 1)
    ],
  }
  path.write_text(json.dumps(document), "ascii")
