"""A local server that puts an `Index` behind the review page. It keeps no state of its own."""

import errno
import hashlib
import io
import json
import secrets
import shutil
import socket
import tempfile
import zipfile
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.background import BackgroundTask
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from comparative_sim import names
from comparative_sim.data import images
from comparative_sim.data.regions import Box, Photo
from comparative_sim.errors import InputError
from comparative_sim.index import marks
from comparative_sim.index.marks import Mark
from comparative_sim.search.query import Query
from comparative_sim.search.session import Index

HOST = "127.0.0.1"
MAX_UPLOAD = 50 * 2**20  # Bytes of a dropped picture.
MAX_REQUEST = 2**16  # Bytes of any other request.
MAX_HITS = 2000
MAX_SIDE = 16384  # Pixels of a served picture. Browsers draw none that is larger.
PHOTOS_A_PAGE = 96
_STATIC = Path(__file__).with_name("static")
_HEADERS = {
  "Content-Security-Policy": "default-src 'self'; img-src 'self' blob: data:; "
  "base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
  "Cross-Origin-Resource-Policy": "same-origin",
  "Referrer-Policy": "same-origin",
  "X-Content-Type-Options": "nosniff",
  "Cache-Control": "no-store",
}

Handler = Callable[[Index, Request, bytes], object]


class Server:
  """Holds a port on loopback from its creation, so that `address` can be given out at once."""

  def __init__(self, index: Index, port: int = 0):
    try:
      self._socket = socket.create_server((HOST, port))
    except OSError as error:
      cause = "is in use" if error.errno == errno.EADDRINUSE else "is not allowed"
      raise InputError(f"Port {port} {cause}. Choose another, or 0 for any free one.") from error
    port, token = self._socket.getsockname()[1], secrets.token_urlsafe(24)
    self.address = f"http://{HOST}:{port}/?token={token}"
    # An access log would hold the token.
    options: dict[str, Any] = {"log_config": None, "access_log": False, "lifespan": "off"}
    config = uvicorn.Config(_application(index, port, token), ws="none", loop="asyncio", **options)
    self._server = uvicorn.Server(config)

  def run(self) -> None:
    """Serves until `stop` or Ctrl-C."""
    self._server.run([self._socket])

  def stop(self) -> None:
    self._server.should_exit = True


class _Guard:
  """Refuses other sites, other names for this machine, and whoever lacks the token."""

  def __init__(self, app: ASGIApp, port: int, token: str):
    self._app, self._token = app, token.encode()
    self._hosts = {f"{HOST}:{port}", f"localhost:{port}"}

  async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
    async def send_with_headers(message: Message) -> None:
      if message["type"] == "http.response.start":
        headers = MutableHeaders(scope=message)
        for name, value in _HEADERS.items():
          headers.setdefault(name, value)
      await send(message)

    refusal = self._refusal(Request(scope))
    app = PlainTextResponse(refusal, 403) if refusal else self._app
    await app(scope, receive, send_with_headers)

  def _refusal(self, request: Request) -> str | None:
    host = request.headers.get("host")
    if host not in self._hosts:
      return "This server answers only at the address that it printed."
    if request.headers.get("origin", f"http://{host}") != f"http://{host}":
      return "This server answers only its own page."
    # Scripts and styles are the same for everyone, and a script's imports cannot carry a token.
    is_code = request.scope["path"].startswith(("/static/", "/shared/"))
    given = request.query_params.get("token", "").encode()
    if not is_code and not secrets.compare_digest(given, self._token):
      return "Open the whole address that comparative-sim review printed. It is new each time."
    return None


def _application(index: Index, port: int, token: str) -> Starlette:
  def route(method: str, path: str, handler: Handler, limit: int = MAX_REQUEST) -> Route:
    return Route(path, _endpoint(index, handler, limit), methods=[method])

  routes = [
    route("GET", "/", lambda *_: FileResponse(_STATIC / "index.html")),
    route("GET", "/api/state", _state),
    route("PUT", "/api/query", _ask),
    route("DELETE", "/api/query", _forget),
    route("GET", "/api/hits", _hits),
    route("POST", "/api/marks", _mark),
    route("PATCH", "/api/marks/{id:int}", _change),
    route("DELETE", "/api/marks/{id:int}", _unmark),
    route("GET", "/api/marks/{id:int}/picture", _thumbnail),
    route("POST", "/api/examples", _add_example, MAX_UPLOAD),
    route("GET", "/api/photos", _photos),
    route("GET", "/api/photos/{digest}", _picture),
    route("GET", "/api/export", _export),
    Mount("/static", StaticFiles(directory=_STATIC)),
    Mount("/shared", StaticFiles(packages=[("comparative_sim.reports", "templates")])),
  ]
  return Starlette(routes=routes, middleware=[Middleware(_Guard, port=port, token=token)])


def _endpoint(
  index: Index, handler: Handler, limit: int
) -> Callable[[Request], Awaitable[Response]]:
  """Runs the handler in a thread. Data goes out as JSON, and an `InputError` as its message."""

  async def endpoint(request: Request) -> Response:
    too_large = HTTPException(413, f"That is over the limit of {limit / 2**20:.2g} MB.")
    if int(request.headers.get("content-length", 0)) > limit:
      raise too_large
    body = bytearray()
    async for chunk in request.stream():
      body += chunk
      if len(body) > limit:
        raise too_large
    try:
      answer = await run_in_threadpool(handler, index, request, bytes(body))
    except InputError as error:
      raise HTTPException(400, str(error).encode(errors="replace").decode()) from error
    if isinstance(answer, Response):
      return answer
    return Response(json.dumps(answer), media_type="application/json")

  return endpoint


def _state(index: Index, *_: object) -> object:
  queries = index.queries()
  spelling = {names.fold(query.category): query.category for query in queries}
  return {
    "folder": index.root.name,
    "photographs": len(index),
    "readsText": index.reads_text,
    "maxUpload": MAX_UPLOAD,
    "queries": [_query_data(query) for query in queries],
    "marks": [
      _mark_data(mark) | {"category": spelling.get(names.fold(mark.category))}
      for mark in index.marks()
    ],
  }


def _ask(index: Index, _: Request, body: bytes) -> object:
  given = _fields(body, category=str, like=list, unlike=list, description=str, useName=bool)
  category = _name(given["category"])
  known = {names.fold(query.category): query.category for query in index.queries()}
  if given.get("isNew") and names.fold(category) in known:
    raise InputError(f"There is already a category called {known[names.fold(category)]!r}.")
  like, unlike = (tuple(map(_name, given[field])) for field in ("like", "unlike"))
  query = Query(category, like, unlike, names.tidy(given["description"]), given["useName"])
  index.ask(query)
  return _query_data(query)


def _forget(index: Index, request: Request, _: bytes) -> None:
  index.forget(_category(request))


def _hits(index: Index, request: Request, _: bytes) -> object:
  top, several = min(_number(request, "top", 1), MAX_HITS), request.query_params.get("several")
  ranking = index.search(_category(request), top=top, keep_confirmed=several == "true")
  return [
    {"photo": _photo_data(hit.digest, hit.photo), "box": [*map(int, hit.box)], "why": hit.reasons}
    for hit in ranking.hits
  ]


def _mark(index: Index, _: Request, body: bytes) -> object:
  given = _fields(body, category=str, digest=str, box=list, verdict=str)
  box, verdict = _box(given["box"]), _verdict(given["verdict"])
  return {"id": index.mark(_name(given["category"]), given["digest"], box, verdict).id}


def _change(index: Index, request: Request, body: bytes) -> object:
  given = _fields(body, verdict=str)
  box = _box(given["box"]) if "box" in given else None
  return {"id": index.change(_mark_id(request), box=box, verdict=_verdict(given["verdict"])).id}


def _unmark(index: Index, request: Request, _: bytes) -> None:
  index.unmark(_mark_id(request))


def _add_example(index: Index, request: Request, body: bytes) -> object:
  return {"id": index.add_example(_category(request), body, _box_parameter(request)).id}


def _thumbnail(index: Index, request: Request, _: bytes) -> Response:
  if not (content := index.thumbnail(_mark_id(request))):
    raise HTTPException(404, "That mark has no picture.")
  return Response(content, media_type="image/jpeg")


def _photos(index: Index, request: Request, _: bytes) -> object:
  contains = request.query_params.get("contains", "")
  found = index.photos(_number(request, "offset", 0), PHOTOS_A_PAGE, contains)
  return [{"photo": _photo_data(digest, photo)} for digest, photo in found]


def _picture(index: Index, request: Request, _: bytes) -> Response:
  """Returns the photograph, or its `box`, as a JPEG of at most `size` pixels a side."""
  digest = request.path_params["digest"]
  photo = index.photo(digest)
  if photo is None or photo.path is None:
    raise HTTPException(404, "There is no such photograph.")
  try:
    content = photo.path.read_bytes()
  except OSError as error:
    raise HTTPException(404, f"Cannot read the photograph: {error.strerror}.") from error
  if hashlib.sha256(content).hexdigest() != digest:  # Its boxes would be on other pixels.
    raise HTTPException(404, "The photograph has changed since it was indexed.")
  x, y, width, height = _box_parameter(request) or (0, 0, photo.width, photo.height)
  if x + width > photo.width or y + height > photo.height:
    raise InputError("The box is outside the photograph.")
  scale = min(min(_number(request, "size", 1), MAX_SIDE) / max(width, height), 1)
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


def _export(index: Index, request: Request, _: bytes) -> Response:
  folder = Path(tempfile.mkdtemp(prefix="comparative-sim-"))
  try:
    done = index.export(request.query_params.get("format", ""), folder / "export")
    archive = _zipped(folder / "export.zip", folder / "export")
  except BaseException:
    shutil.rmtree(folder)
    raise
  summary = {"boxes": done.boxes, "photographs": done.photographs, "lost": len(done.lost)}
  return FileResponse(
    archive,
    headers={"Export-Summary": json.dumps(summary)},
    background=BackgroundTask(shutil.rmtree, folder),
  )


def _zipped(path: Path, folder: Path) -> Path:
  with zipfile.ZipFile(path, "w", strict_timestamps=False) as archive:
    for file in sorted(folder.rglob("*")):
      if file.is_file() and not (name := file.relative_to(folder).as_posix()).startswith("."):
        archive.write(file, name.encode(errors="replace").decode())  # A zip's names are UTF-8.
  return path


def _query_data(query: Query) -> dict[str, object]:
  return {
    "category": query.category,
    "like": query.like,
    "unlike": query.unlike,
    "description": query.description,
    "useName": query.use_name,
  }


def _photo_data(digest: str | None, photo: Photo) -> dict[str, object]:
  return {"digest": digest, "name": photo.id, "width": photo.width, "height": photo.height}


def _mark_data(mark: Mark) -> dict[str, object]:
  photo = mark.path and mark.size and Photo(mark.image, mark.path, *mark.size)
  return {
    "id": mark.id,
    "verdict": mark.verdict,
    "box": [*map(int, mark.box)],
    "image": mark.image,
    "photo": photo and _photo_data(mark.digest, photo),
  }


def _fields(body: bytes, **kinds: type) -> dict[str, Any]:
  try:
    given = json.loads(body)
  except (ValueError, RecursionError) as error:
    raise InputError("The request is not JSON.") from error
  for name, kind in kinds.items():
    if not isinstance(given, dict) or not isinstance(given.get(name), kind):
      raise InputError(f"The request needs {name!r}, as a {kind.__name__}.")
  return given


def _name(value: object) -> str:
  if not isinstance(value, str) or not names.tidy(value):
    raise InputError("A name cannot be empty.")
  return names.tidy(value)


def _category(request: Request) -> str:
  return _name(request.query_params.get("category"))


def _verdict(value: str) -> str:
  if value not in marks.VERDICTS:
    raise InputError(f"A verdict is one of {', '.join(marks.VERDICTS)}.")
  return value


def _box(values: Any) -> Box:
  if not marks.are_pixels(values, [0, 0, 1, 1]):
    raise InputError("A box is x, y, width and height, in whole pixels.")
  x, y, width, height = map(int, values)
  return x, y, width, height


def _box_parameter(request: Request) -> Box | None:
  text = request.query_params.get("box")
  return _box([_whole(part) for part in text.split(",")]) if text else None


def _mark_id(request: Request) -> int:
  return min(request.path_params["id"], 2**62)  # SQLite takes no larger number.


def _number(request: Request, name: str, least: int) -> int:
  value = _whole(request.query_params.get(name, ""))
  if value is None or value < least:
    raise InputError(f"{name!r} must be a whole number, {least} or more.")
  return value


def _whole(text: str) -> int | None:
  return int(text) if text.isdecimal() and len(text) < 10 else None
