"""Keeps the review server to its own page: other sites in the same browser can reach its port."""

import secrets

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

HOST = "127.0.0.1"
_HEADERS = {
  "Content-Security-Policy": "default-src 'self'; img-src 'self' blob: data:; "
  "base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
  "Cross-Origin-Resource-Policy": "same-origin",
  "Referrer-Policy": "same-origin",
  "X-Content-Type-Options": "nosniff",
  "Cache-Control": "no-store",
}


class Guard:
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
