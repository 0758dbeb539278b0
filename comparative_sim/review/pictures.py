"""Requests for pictures. Only indexed photographs and the crops of marks are served."""

import hashlib
import io

from starlette.exceptions import HTTPException
from starlette.responses import Response

from comparative_sim.errors import InputError
from comparative_sim.photos import images
from comparative_sim.review import requests
from comparative_sim.review.requests import Request

MAX_SIDE = 16384  # Pixels of a served picture. Browsers draw none that is larger.


def of_mark(request: Request) -> Response:
  if not (content := request.index.thumbnail(requests.number(request.parameters, "id", 0))):
    raise HTTPException(404, "That mark has no picture.")
  return Response(content, media_type="image/jpeg")


def of_photograph(request: Request) -> Response:
  """Returns the photograph, or its `box`, as a JPEG of at most `size` pixels a side."""
  given, digest = request.parameters, request.parameters["digest"]
  photo = request.index.photo(digest)
  if photo is None or photo.path is None:
    raise HTTPException(404, "There is no such photograph.")
  try:
    content = photo.path.read_bytes()
  except OSError as error:
    raise HTTPException(404, f"Cannot read the photograph: {error.strerror}.") from error
  if hashlib.sha256(content).hexdigest() != digest:  # Its boxes would be on other pixels.
    raise HTTPException(404, "The photograph has changed since it was indexed.")
  x, y, width, height = requests.box(given.get("box", [0, 0, photo.width, photo.height]))
  if x + width > photo.width or y + height > photo.height:
    raise InputError("The box is outside the photograph.")
  scale = min(min(requests.number(given, "size", 1), MAX_SIDE) / max(width, height), 1)
  least = (max(round(photo.width * scale), 1), max(round(photo.height * scale), 1))
  picture = images.load_reduced(photo.path, least, content)[0]
  across, down = picture.width / photo.width, picture.height / photo.height
  right, bottom = min((x + width) * across, picture.width), min((y + height) * down, picture.height)
  size = (max(round(width * scale), 1), max(round(height * scale), 1))
  file = io.BytesIO()
  part = picture.resize(size, box=(x * across, y * down, right, bottom), reducing_gap=2)
  part.save(file, "JPEG", quality=92)
  headers = {"Cache-Control": "private, max-age=86400"}
  return Response(file.getvalue(), media_type="image/jpeg", headers=headers)
