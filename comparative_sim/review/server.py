"""A local server that puts an `Index` behind the review page. It keeps no state of its own."""

import errno
import functools
import json
import secrets
import socket
import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import starlette.requests
import uvicorn
from ml_collections import ConfigDict
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.responses import FileResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from comparative_sim.errors import InputError, NothingToGoOn
from comparative_sim.index_api import Index
from comparative_sim.review import categories, downloads, marking, pictures, requests, searching
from comparative_sim.review.guard import HOST, Guard
from comparative_sim.review.requests import Conflict, Request

_Handler = Callable[[Request], object]
_STATUSES: dict[type, int] = {Conflict: 409, NothingToGoOn: 422}
_STATIC = Path(__file__).with_name("static")
_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_ROUTES: list[tuple[str, str, _Handler]] = [
  ("GET", "/", lambda _: FileResponse(_STATIC / "index.html", media_type="text/html")),
  ("GET", "/api/state", marking.state),
  ("GET", "/api/photos/{digest}", pictures.of_photograph),
  ("GET", "/api/marks/{id}", pictures.of_mark),
  ("POST", "/api/marks", marking.edit),
  ("POST", "/api/examples", marking.add_example),
  ("POST", "/api/query", categories.replace),
  ("POST", "/api/merge", categories.merge),
  ("POST", "/api/forget", categories.forget),
  ("POST", "/api/hits", searching.hits),
  ("POST", "/api/others", searching.others),
  ("POST", "/api/check", searching.check),
  ("POST", "/api/count", searching.count),
  ("POST", "/api/photos", searching.photos),
  ("POST", "/api/choices", searching.choices),
  ("POST", "/api/filter", searching.try_filter),
  ("POST", "/api/export", downloads.export),
]


class _PageFiles(StaticFiles):
  """States each type itself. Windows may say that scripts are plain text, which no browser runs."""

  def file_response(self, full_path: Any, *args: Any, **kwargs: Any) -> Response:
    response = super().file_response(full_path, *args, **kwargs)
    if kind := _TYPES.get(Path(full_path).suffix):
      response.headers["content-type"] = f"{kind}; charset=utf-8"
    return response


class Server:
  """Holds a port on loopback from its creation, so that `address` can be given out at once."""

  def __init__(self, index: Index, port: int = 0, config: ConfigDict | None = None):
    try:
      self._socket = socket.create_server((HOST, port))
    except OSError as error:
      cause = "is in use" if error.errno == errno.EADDRINUSE else "is not allowed"
      raise InputError(f"Port {port} {cause}. Choose another, or 0 for any free one.") from error
    port, token = self._socket.getsockname()[1], secrets.token_urlsafe(24)
    self.address = f"http://{HOST}:{port}/?token={token}"
    wrap = functools.partial(Request, index, config, threading.Lock())
    routes: list[BaseRoute] = [
      Route(path, functools.partial(_answer, handler, wrap), methods=[method])
      for method, path, handler in _ROUTES
    ]
    routes += [
      Mount("/static", _PageFiles(directory=_STATIC)),
      Mount("/shared", _PageFiles(packages=[("comparative_sim.reports", "templates")])),
    ]
    application = Starlette(routes=routes, middleware=[Middleware(Guard, port=port, token=token)])
    # An access log would hold the token.
    options: dict[str, Any] = {"log_config": None, "access_log": False, "lifespan": "off"}
    self._server = uvicorn.Server(uvicorn.Config(application, ws="none", loop="asyncio", **options))

  def run(self) -> None:
    """Serves until `stop` or Ctrl-C."""
    self._server.run([self._socket])

  def stop(self) -> None:
    self._server.should_exit = True


async def _answer(
  handler: _Handler,
  wrap: Callable[[Mapping[str, Any], bytes], Request],
  request: starlette.requests.Request,
) -> Response:
  """Runs the handler in a thread. Data goes out as JSON, and an `InputError` as its message."""
  parameters = {**request.query_params, **request.path_params}
  try:
    answer = await run_in_threadpool(handler, wrap(parameters, await _body(request)))
  except InputError as error:
    status = _STATUSES.get(type(error), 400)
    raise HTTPException(status, str(error).encode(errors="replace").decode()) from error
  except starlette.requests.ClientDisconnect:
    return Response(status_code=400)
  if isinstance(answer, Response):
    return answer
  return Response(json.dumps(answer), media_type="application/json")


async def _body(request: starlette.requests.Request) -> bytes:
  limit = requests.MAX_UPLOAD
  too_large = HTTPException(413, f"That is over the limit of {limit / 2**20:.2g} MB.")
  if int(request.headers.get("content-length", 0)) > limit:
    raise too_large
  body = bytearray()
  async for chunk in request.stream():
    body += chunk
    if len(body) > limit:
      raise too_large
  return bytes(body)
