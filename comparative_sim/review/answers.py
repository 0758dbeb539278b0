"""Photographs, hits, marks and queries as the page's scripts know them."""

from comparative_sim.index.categories import Query
from comparative_sim.index.marks import Mark
from comparative_sim.photos.regions import Photo
from comparative_sim.search.hits import Hit

Data = dict[str, object]


def of_photo(digest: str | None, photo: Photo) -> Data:
  return {
    "digest": digest,
    "photo": {"name": photo.id, "width": photo.width, "height": photo.height},
  }


def of_hit(hit: Hit) -> Data:
  return of_photo(hit.digest, hit.photo) | {
    "box": [*map(int, hit.box)],
    "why": hit.reasons,
    "time": hit.time.isoformat() if hit.time else "",
    "camera": hit.camera,
    "frames": [*map(of_hit, hit.frames)],
  }


def of_mark(mark: Mark) -> Data:
  data: Data = {"digest": mark.digest, "photo": None}
  if mark.path and mark.size:
    data = of_photo(mark.digest, Photo(mark.image, mark.path, *mark.size))
  return data | {
    "id": mark.id,
    "category": mark.category,
    "box": [*map(int, mark.box)],
    "verdict": mark.verdict,
    "isExample": not mark.image,
  }


def of_query(query: Query) -> Data:
  return {
    "category": query.category,
    "like": query.like,
    "unlike": query.unlike,
    "description": query.description,
    "useName": query.use_name,
  }
