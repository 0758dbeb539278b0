"""A computer's own list of media types may be wrong, as Windows' often is."""

import mimetypes
import urllib.request

import pytest


@pytest.mark.parametrize(
  ("path", "expected"),
  [("/", "text/html"), ("/static/main.js", "text/javascript"), ("/shared/base.css", "text/css")],
)
def test_the_page_s_files_have_their_own_types(served, monkeypatch, path, expected):
  mimetypes.init()
  for suffix in (".html", ".js", ".css"):
    monkeypatch.setitem(mimetypes.types_map, suffix, "text/plain")
  assert mimetypes.guess_type("main.js")[0] == "text/plain"
  with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
    served.address.replace("/?", f"{path}?")
  ) as response:
    assert response.headers.get_content_type() == expected
