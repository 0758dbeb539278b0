"""What a search finds, and its tables and COCO file. Nothing here opens a photograph."""

import dataclasses
import datetime
import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from comparative_sim.annotations import sheets
from comparative_sim.photos.regions import Box, Photo

COCO_VERSION = 1
NO_BOX = (0, 0, 1, 1)  # Stands in for the box of a row whose feature file has none.
ITS_NAME, YOUR_EXAMPLES = "its name", "your examples"
_WORTH_SAYING = 0.15  # A reason's part in a score, as a share of the strongest reason's.


class Supporter(NamedTuple):
  """A training region or an example that raised a hit's score."""

  name: str
  thumbnail: bytes | None  # JPEG
  contribution: float


@dataclasses.dataclass(frozen=True)
class Hit:
  """One box that a search found. A photo without a path is listed with no picture."""

  photo: Photo  # Its id is its path within the searched folder.
  box: Box
  score: float
  digest: str | None = None  # Of the photograph's file; see `marks.digest`.
  reasons: tuple[str, ...] = ()  # What raised it, in plain words, strongest first.
  heat: np.ndarray | None = None  # [rows, columns] scores over the whole photograph; NaN: none
  supporters: Sequence[Supporter] = ()
  time: datetime.datetime | None = None  # When it was taken, by the camera's clock.
  camera: str | None = None
  event: int | None = None  # The number of the burst that it belongs to.
  frames: Sequence["Hit"] = ()  # The best hit in each other frame of that burst.


@dataclasses.dataclass(frozen=True)
class Ranking:
  """The hits for one category, best first."""

  category: str
  like: Sequence[str]
  hits: Sequence[Hit]
  notes: Sequence[str] = ()


class Annotation(NamedTuple):
  """A box of a category: a hit, or a mark that confirmed one."""

  category: str
  photo: Photo
  box: Box
  extras: Mapping[str, object] | None = None  # More fields of its COCO entry.


def reasons(parts: Mapping[str, float]) -> tuple[str, ...]:
  """Returns the phrases worth saying, strongest first, given each one's part in a score."""
  least = max(0, _WORTH_SAYING * max(parts.values(), default=0))
  strongest = sorted(parts, key=lambda phrase: -parts[phrase])
  worthy = tuple(phrase for phrase in strongest if parts[phrase] > least)
  return worthy or ("nothing in particular",)


def likeness_to(like: Sequence[str]) -> str:
  return f"its likeness to {' or '.join(like)}"


def write_ranking(path: Path, rankings: Sequence[Ranking], *, has_boxes: bool = True) -> None:
  """Writes a row a hit. If some are in clips, a last column has their frames."""
  has_clips = any(hit.photo.frame is not None for ranking in rankings for hit in ranking.hits)
  header = ["rank", "image", "x", "y", "width", "height", "score", "category"]
  rows = (
    [rank, hit.photo.id, *(hit.box if has_boxes else [None] * 4), _rounded(hit), ranking.category]
    + [hit.photo.frame] * has_clips
    for ranking in rankings
    for rank, hit in enumerate(ranking.hits, 1)
  )
  sheets.write_csv(path, header + ["frame"] * has_clips, rows)


def write_photos(path: Path, rankings: Sequence[Ranking]) -> None:
  """Writes each listed photograph's best score for each category."""
  best: dict[tuple[str, str], float] = {}
  for ranking in rankings:
    for hit in ranking.hits:
      best.setdefault((hit.photo.id, ranking.category), _rounded(hit))
  sheets.write_csv(path, ["image", "category", "score"], ([*k, s] for k, s in best.items()))


def write_coco(path: Path, rankings: Sequence[Ranking], root: Path | None = None) -> None:
  """Writes the hits as a COCO data set, each with its `score` and `reasons`.

  A photograph inside the folder `root` is named by its path from there, and any other by its id.
  """
  found = (
    Annotation(
      ranking.category,
      _named_from(root, hit.photo),
      hit.box,
      {"score": _rounded(hit), "reasons": hit.reasons},
    )
    for ranking in rankings
    for hit in ranking.hits
  )
  document = coco("Hits of comparative-sim", [ranking.category for ranking in rankings], found)
  path.write_text(json.dumps(document), "ascii")


def coco(
  description: str, categories: Sequence[str], annotations: Iterable[Annotation]
) -> Mapping[str, object]:
  """Returns a COCO document of boxes alone. With outlines, editors would import each twice."""
  category_ids = {name: number for number, name in enumerate(categories, 1)}
  images: dict[tuple[str, int | None], dict[str, object]] = {}
  entries = []
  for number, (category, photo, box, extras) in enumerate(annotations, 1):
    size = {"width": int(photo.width), "height": int(photo.height)}
    frame = {} if photo.frame is None else {"frame": photo.frame}
    about = {"file_name": photo.id, **frame, **size}
    image = images.setdefault((photo.id, photo.frame), {"id": len(images) + 1, **about})
    x, y, width, height = map(int, box)
    entries.append(
      {
        "id": number,
        "image_id": image["id"],
        "category_id": category_ids[category],
        "bbox": [x, y, width, height],
        "area": width * height,
        "segmentation": [],
        "iscrowd": 0,
        **(extras or {}),
      }
    )
  return {
    "info": {"description": description, "version": str(COCO_VERSION)},
    "licenses": [],
    "categories": [
      {"id": n, "name": name, "supercategory": ""} for name, n in category_ids.items()
    ],
    "images": list(images.values()),
    "annotations": entries,
  }


def _rounded(hit: Hit) -> float:
  return round(float(hit.score), 6)


def _named_from(root: Path | None, photo: Photo) -> Photo:
  if root and photo.path and root.absolute() in photo.path.absolute().parents:
    name = photo.path.absolute().relative_to(root.absolute()).as_posix()
    return dataclasses.replace(photo, id=name)
  return photo
