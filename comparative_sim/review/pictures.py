"""Requests for pictures. Only indexed photographs and the crops of marks are served."""

import io

from starlette.exceptions import HTTPException
from starlette.responses import FileResponse, Response

from comparative_sim.errors import InputError
from comparative_sim.index.pictures import Source
from comparative_sim.photos import videos
from comparative_sim.photos.regions import Photo
from comparative_sim.review import requests
from comparative_sim.review.requests import Request

MAX_SIDE = 16384  # Pixels of a served picture. Browsers draw none that is larger.
_LASTING = {"Cache-Control": "private, max-age=86400"}


def of_mark(request: Request) -> Response:
  if not (content := request.index.thumbnail(requests.number(request.parameters, "id", 0))):
    raise HTTPException(404, "That mark has no picture.")
  return Response(content, media_type="image/jpeg")


def of_photograph(request: Request) -> Response:
  """Returns the photograph, or its `box`, as a JPEG of at most `size` pixels a side."""
  given, (photo, source) = request.parameters, _opened(request)
  x, y, width, height = requests.box(given.get("box", [0, 0, photo.width, photo.height]))
  if x + width > photo.width or y + height > photo.height:
    raise InputError("The box is outside the photograph.")
  scale = min(min(requests.number(given, "size", 1), MAX_SIDE) / max(width, height), 1)
  least = (max(round(photo.width * scale), 1), max(round(photo.height * scale), 1))
  picture = source.decode(least).picture
  across, down = picture.width / photo.width, picture.height / photo.height
  right, bottom = min((x + width) * across, picture.width), min((y + height) * down, picture.height)
  size = (max(round(width * scale), 1), max(round(height * scale), 1))
  file = io.BytesIO()
  part = picture.resize(size, box=(x * across, y * down, right, bottom), reducing_gap=2)
  part.save(file, "JPEG", quality=92)
  return Response(file.getvalue(), media_type="image/jpeg", headers=_LASTING)


def of_clip(request: Request) -> Response:
  """Returns the clip that a photograph is a frame of, in a form that browsers play.

  Converting takes seconds, so H.264 is sent as it is, until a browser asks for it `converted`.
  """
  photo, source = _opened(request)
  if photo.frame is None:
    raise HTTPException(404, "That photograph is not from a clip.")
  if "converted" not in request.parameters and videos.is_playable(source.path):
    return FileResponse(source.path, media_type="video/mp4", headers=_LASTING)
  content = videos.preview(source.path, photo.frame)
  return Response(content, media_type="video/webm", headers=_LASTING)


def _opened(request: Request) -> tuple[Photo, Source]:
  digest = request.parameters["digest"]
  photo = request.index.photo(digest)
  if photo is None or photo.path is None:
    raise HTTPException(404, "There is no such photograph.")
  try:
    source = Source(photo.path, frame=photo.frame)
  except InputError as error:
    raise HTTPException(404, "The photograph cannot be read.") from error
  if source.digest.hex() != digest:  # Its boxes would be on other pixels.
    raise HTTPException(404, "The photograph has changed since it was indexed.")
  return photo, source
