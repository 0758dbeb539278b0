"""The server's guards, and the verbs `review` and `export`."""

import http.client
import io
import json
import signal
import subprocess
import sys
from urllib.parse import urlsplit

import pytest
from PIL import Image

from comparative_sim.cli import main
from comparative_sim.review import server
from comparative_sim.search.query import Query
from comparative_sim.search.session import Index


def fetch(address, path, method="GET", body=None, token=None, **headers):
  """Returns the status and the body."""
  parts = urlsplit(address)
  query = parts.query if token is None else f"token={token}"
  connection = http.client.HTTPConnection(parts.netloc)
  body = json.dumps(body) if isinstance(body, dict) else body
  connection.request(method, f"{path}{'&' if '?' in path else '?'}{query}", body, headers)
  with connection.getresponse() as response:
    return response.status, response.read()


@pytest.fixture
def entry(index):
  index.ask(Query("patch"))
  return {
    "category": "patch",
    "digest": index.photos()[1][0],
    "box": [4, 3, 9, 8],
    "verdict": "right",
  }


def test_only_its_own_page_with_the_token_is_answered(served, index, entry):
  port = urlsplit(served.address).port
  assert served.address.startswith("http://127.0.0.1:")
  for stranger in [
    {"token": ""},
    {"token": "%C3%A9"},
    {"Host": f"example.org:{port}"},
    {"Host": f"127.0.0.1.example.org:{port}"},
    {"Origin": "http://example.org"},
    {"Origin": f"http://127.0.0.1:{port + 1}"},
    {"Origin": "null"},
  ]:
    for path in ["/", "/api/state", f"/api/photos/{entry['digest']}?size=9", "/api/export"]:
      assert fetch(served.address, path, **stranger)[0] == 403
    assert fetch(served.address, "/api/marks", "POST", entry, **stranger)[0] == 403
  assert not index.marks()
  own = {"Host": f"localhost:{port}", "Origin": f"http://localhost:{port}"}
  assert fetch(served.address, "/api/marks", "POST", entry, **own)[0] == 200


def test_only_indexed_photographs_are_served(served, index):
  digest, photo = index.photos()[0]
  status, content = fetch(served.address, f"/api/photos/{digest}?size=20&box=10,10,40,30")
  assert (status, Image.open(io.BytesIO(content)).size) == (200, (20, 15))
  for path in [f"/api/photos/{photo.id}", f"/api/photos/{'0' * 64}", "/static/../server.py"]:
    assert fetch(served.address, f"{path}?size=9")[0] == 404
  original = photo.path.read_bytes()
  try:
    photo.path.write_bytes(index.photos()[1][1].path.read_bytes())
    assert fetch(served.address, f"/api/photos/{digest}?size=9")[0] == 404
  finally:
    photo.path.write_bytes(original)


def test_bad_requests_get_a_message_and_change_nothing(served, index, entry, monkeypatch):
  too_long = {"Content-Length": str(server.MAX_UPLOAD + 1)}
  status, message = fetch(served.address, "/api/examples?category=patch", "POST", **too_long)
  assert (status, message) == (413, b"That is over the limit of 50 MB.")
  assert fetch(served.address, "/api/marks", "POST", iter([b" " * 2**16, b"{}"]))[0] == 413
  for method, path, body in [
    ("POST", "/api/examples?category=patch", b"no picture"),
    ("POST", "/api/marks", b"[1"),
    ("POST", "/api/marks", entry | {"verdict": "maybe"}),
    ("POST", "/api/marks", entry | {"box": [0, 0, 0, 5]}),
    ("POST", "/api/marks", entry | {"box": [150, 0, 50, 5]}),
    ("POST", "/api/marks", entry | {"digest": "0" * 64}),
    ("POST", "/api/marks", entry | {"category": " "}),
    ("PATCH", f"/api/marks/{10**30}", {"verdict": "right"}),
    ("PUT", "/api/query", {"category": "a"}),
    ("GET", "/api/hits?category=lynx&top=5", None),
    ("GET", "/api/hits?category=patch&top=-1", None),
    ("GET", f"/api/photos/{entry['digest']}?size=9&box=150,0,50,5", None),
    ("GET", "/api/export?format=voc", None),
  ]:
    status, message = fetch(served.address, path, method, body)
    assert (status, message[-1:]) == (400, b"."), (path, body)
  assert not index.marks()


def test_the_flags_add_to_what_was_asked(index, index_path, monkeypatch, capsys):
  monkeypatch.setattr(server.Server, "run", lambda _: None)
  index.ask(Query("Red & patch", like=("spot",)))
  command = ["review", f"--index={index_path}", "--nobrowser", "--unlike=sky"]
  assert main.execute(command) == 1
  assert main.execute([*command, "--category=red & patch; dot", "--nouse_name"]) == 0
  assert "#category=Red%20%26%20patch\n" in capsys.readouterr().out
  assert index.queries() == [
    Query("Red & patch", ("spot",), ("sky",), use_name=False),
    Query("dot", (), ("sky",), use_name=False),
  ]


def test_a_port_in_use(served, index_path, capsys):
  port = urlsplit(served.address).port
  assert main.execute(["review", f"--index={index_path}", f"--port={port}", "--nobrowser"]) == 1
  assert f"Port {port} is in use" in capsys.readouterr().err


def test_a_mark_survives_a_killed_server_and_is_exported(index_path, entry, tmp_path, capsys):
  command = ["-m", "comparative_sim", "review", f"--index={index_path}", "--port=0", "--nobrowser"]
  with subprocess.Popen([sys.executable, *command], stdout=subprocess.PIPE, text=True) as process:
    try:
      assert fetch(process.stdout.readline().strip(), "/api/marks", "POST", entry)[0] == 200
    finally:
      process.send_signal(signal.SIGKILL)
  assert [mark.box for mark in Index(index_path).marks()] == [(4, 3, 9, 8)]
  out = tmp_path / "labelled"
  assert main.execute(["export", f"--index={index_path}", "--format=CSV", f"--out={out}"]) == 0
  assert "Wrote 1 annotation of 1 category" in capsys.readouterr().out
  assert (out / "annotations.csv").read_text().splitlines()[1:] == ["trip/01.png,patch,4,3,9,8"]
