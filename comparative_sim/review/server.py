"""A local server that puts an `Index` behind the review page. It keeps no state of its own."""

import asyncio
import contextlib
import errno
import functools
import json
import secrets
import socket
import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from types import FrameType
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
from comparative_sim.index.categories import Query
from comparative_sim.index.filters import Filter
from comparative_sim.index_api import Index
from comparative_sim.review import (
  categories,
  downloads,
  marking,
  naming,
  pictures,
  requests,
  searching,
)
from comparative_sim.review.guard import HOST, Guard
from comparative_sim.review.requests import Conflict, Request

_Handler = Callable[[Request], object]
_STATUSES: dict[type, int] = {Conflict: 409, NothingToGoOn: 422}
_STATIC = Path(__file__).with_name("static")
_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_ROUTES: list[tuple[str, str, _Handler]] = [
  ("GET", "/", lambda _: FileResponse(_STATIC / "index.html", media_type="text/html")),
  ("GET", "/api/photos/{digest}", pictures.of_photograph),
  ("GET", "/api/marks/{id}", pictures.of_mark),
  ("GET", "/api/clips/{digest}", pictures.of_clip),
  ("POST", "/api/state", marking.state),
  ("POST", "/api/edit", marking.edit),
  ("POST", "/api/revert", marking.revert),
  ("POST", "/api/examples", marking.add_example),
  ("POST", "/api/import", marking.import_marks),
  ("POST", "/api/known", naming.known),
  ("POST", "/api/query", categories.replace),
  ("POST", "/api/merge", categories.merge),
  ("POST", "/api/work", categories.work),
  ("POST", "/api/forget", categories.forget),
  ("POST", "/api/checklist", categories.add_checklist),
  ("POST", "/api/photos", searching.photos),
  ("POST", "/api/choices", searching.choices),
  ("POST", "/api/filter", searching.try_filter),
  ("POST", "/api/export", downloads.export),
]
# These read the learner's scores. They take turns, so that each finds what the last worked out.
_LEARNING: dict[str, _Handler] = {
  "/api/questions": naming.questions,
  "/api/sheet": naming.sheet,
  "/api/named": naming.named,
  "/api/progress": naming.progress,
  "/api/spot-check": naming.spot_check,
  "/api/check": naming.check,
  "/api/hits": searching.hits,
  "/api/others": searching.others,
  "/api/count": searching.count,
}


class _PageFiles(StaticFiles):
  """States each type itself. Windows may say that scripts are plain text, which no browser runs."""

  def file_response(self, full_path: Any, *args: Any, **kwargs: Any) -> Response:
    response = super().file_response(full_path, *args, **kwargs)
    if kind := _TYPES.get(Path(full_path).suffix):
      response.headers["content-type"] = f"{kind}; charset=utf-8"
    return response


class _Sleeper(uvicorn.Server):
  """Sleeps until it is stopped, where uvicorn would wake ten times a second to look."""

  wake: Callable[[], object] | None = None

  async def main_loop(self) -> None:
    woken, loop = asyncio.Event(), asyncio.get_running_loop()
    self.wake = functools.partial(loop.call_soon_threadsafe, woken.set)
    if not self.should_exit:
      await woken.wait()
    self.wake = None

  def handle_exit(self, sig: int, frame: FrameType | None) -> None:
    super().handle_exit(sig, frame)
    self.stop()

  def stop(self) -> None:
    self.should_exit = True
    if wake := self.wake:
      wake()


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
    self._index, self._config, self._learning = index, config, threading.Lock()
    learning = [("POST", path, self._in_turn(handler)) for path, handler in _LEARNING.items()]
    wrap = functools.partial(Request, index, config, threading.Lock())
    routes: list[BaseRoute] = [
      Route(path, functools.partial(_answer, handler, wrap), methods=[method])
      for method, path, handler in [*_ROUTES, *learning]
    ]
    routes += [
      Mount("/static", _PageFiles(directory=_STATIC)),
      Mount("/shared", _PageFiles(packages=[("comparative_sim.reports", "templates")])),
    ]
    application = Starlette(routes=routes, middleware=[Middleware(Guard, port=port, token=token)])
    # An access log would hold the token.
    options: dict[str, Any] = {"log_config": None, "access_log": False, "lifespan": "off"}
    self._server = _Sleeper(uvicorn.Config(application, ws="none", loop="asyncio", **options))

  def run(self) -> None:
    """Serves until `stop` or Ctrl-C."""
    self._server.run([self._socket])

  def stop(self) -> None:
    self._server.stop()

  def warm_up(self, where: Filter | None = None) -> None:
    """Loads and compiles the learner in the background, while the browser starts."""

    def learn() -> None:
      # What goes wrong here will go wrong again for the page, which can show it.
      with self._learning, contextlib.suppress(InputError):
        if self._index.queries():
          self._index.questions(1, where, config=self._config)
        else:
          self._index.search_all([Query("animal")], top=1, config=self._config)

    threading.Thread(target=learn).start()

  def _in_turn(self, handler: _Handler) -> _Handler:
    def taking_turns(request: Request) -> object:
      with self._learning:
        return handler(request)

    return taking_turns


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
