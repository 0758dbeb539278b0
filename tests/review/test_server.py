"""The server's guards, what it refuses, and the verb `review`."""

import http.client
import io
import json
import signal
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import av
import pytest
from PIL import Image

from comparative_sim import Index, Query
from comparative_sim.cli import main
from comparative_sim.export import Exported
from comparative_sim.review import downloads, pictures, requests, server
from tests import clips
from tests.search import world

WORDS = {"category": "patch", "like": [], "unlike": [], "description": "", "useName": True}
PRIVATE = {"keepPeople": False, "keepMetadata": False, "exactCoordinates": False}


def fetch(address, path, method="GET", body=None, token=None, **headers):
  """Returns the status and the body."""
  parts = urlsplit(address)
  query = parts.query if token is None else f"token={token}"
  connection = http.client.HTTPConnection(parts.netloc)
  body = json.dumps(body) if isinstance(body, dict) else body
  connection.request(method, f"{path}{'&' if '?' in path else '?'}{query}", body, headers)
  with connection.getresponse() as response:
    return response.status, response.read()


def edit(digest, before=(), box=(4, 3, 9, 8), verdict="right", category="patch"):
  """Returns the request that leaves one mark on a photograph."""
  after = [{"box": box, "verdict": verdict}]
  return {"pictures": [{"category": category, "digest": digest, "before": before, "after": after}]}


@pytest.fixture
def digest(index):
  index.ask(Query("patch"))
  return index.photos()[1][0]


def test_only_its_own_page_with_the_token_is_answered(served, index, digest):
  entry = edit(digest)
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
    for path in ["/", f"/api/photos/{digest}?size=9"]:
      assert fetch(served.address, path, **stranger)[0] == 403
    assert fetch(served.address, "/api/edit", "POST", entry, **stranger)[0] == 403
  assert not index.marks()
  own = {"Host": f"localhost:{port}", "Origin": f"http://localhost:{port}"}
  assert fetch(served.address, "/api/edit", "POST", entry, **own)[0] == 200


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


def test_bad_requests_get_a_message_and_change_nothing(served, index, digest):
  too_long = {"Content-Length": str(requests.MAX_UPLOAD + 1)}
  status, message = fetch(served.address, "/api/examples?category=patch", "POST", **too_long)
  assert (status, message) == (413, b"That is over the limit of 50 MB.")
  search = {"category": "patch", "top": 5, "several": False, "where": {}, "skip": []}
  for path, body in [
    ("examples?category=patch", b"no picture"),
    ("edit", b"[1"),
    ("edit", edit(digest, verdict="maybe")),
    ("edit", edit(digest, box=[0, 0, 0, 5])),
    ("edit", edit(digest, box=[150, 0, 50, 5])),
    ("edit", edit("0" * 64)),
    ("edit", edit(digest, category=" ")),
    ("edit", {"pictures": [7]}),
    ("edit", {"answers": [{"digests": [digest], "after": [7]}], "seen": 0}),
    ("edit", {"answers": [{"digests": ["0" * 64], "after": []}], "seen": 0}),
    ("revert", {"receipt": {"before": 7}}),
    ("import?name=a.json", b"[1"),
    ("checklist?name=a.csv", b"\n"),
    ("questions", {"count": 0, "skip": [], "where": {}}),
    ("query", {"after": {"category": "a"}}),
    (
      "query",
      {"before": WORDS, "after": WORDS | {"category": "b", "like": ["c"], "unlike": ["c"]}},
    ),
    ("hits", search | {"top": -1}),
    ("filter", {"where": {"after": "soon"}}),
    ("filter", {"where": {"folder": "nowhere"}}),
    ("export", {"format": "voc", "where": {}, "interval": "30"} | PRIVATE),
    (f"photos/{digest}?size=9&box=150,0,50,5", None),
    (f"marks/{10**30}", None),
  ]:
    status, message = fetch(served.address, f"/api/{path}", "POST" if body else "GET", body)
    assert (status, message.strip()[-1:]) == (400, b"."), (path, body)
  assert (index.marks(), index.queries()) == ([], [Query("patch")])


def test_a_change_may_come_twice_but_not_from_a_stale_tab(served, index, digest):
  def post(path, body):
    return fetch(served.address, f"/api/{path}", "POST", body)[0]

  assert post("edit", edit(digest)) == post("edit", edit(digest)) == 200
  index.ask(Query("patch", like=("spot",)))
  both = edit(index.photos()[2][0])
  both["pictures"] += edit(digest, verdict="wrong")["pictures"]
  for path, body in [
    ("edit", both),
    ("edit", edit(digest, box=[5, 4, 3, 3])),
    ("edit", edit(index.photos()[2][0], category="its old name")),
    ("query", {"before": WORDS, "after": WORDS | {"unlike": ["sky"]}}),
    ("forget", {"category": "patch", "marks": 0, "answers": 0}),
    ("edit", {"answers": [{"digests": [digest], "after": ["its old name"]}], "seen": 2**50}),
    ("edit", {"answers": [{"digests": [digest], "after": []}], "seen": 0}),
  ]:
    assert post(path, body) == 409, body
  assert [(mark.box, mark.verdict) for mark in index.marks()] == [((4, 3, 9, 8), "right")]
  assert index.queries() == [Query("patch", like=("spot",))]
  assert post("forget", {"category": "patch", "marks": 1, "answers": 0}) == 200
  assert not index.queries()


@pytest.mark.parametrize("index", ["species"], indirect=True)
def test_a_name_that_the_model_cannot_read_is_refused(served, index, digest):
  index.mark("patch", digest, (0, 0, 160, 120), "right")
  renaming = {"before": WORDS, "after": WORDS | {"category": "?!"}}
  assert fetch(served.address, "/api/query", "POST", renaming)[0] == 400
  assert index.queries() == [Query("patch")]
  renaming["after"]["useName"] = False
  assert fetch(served.address, "/api/query", "POST", renaming)[0] == 200
  assert [mark.category for mark in index.marks()] == ["?!"]


def test_the_flags_add_to_what_was_asked(index, monkeypatch, capsys, tmp_path):
  for method in ("run", "warm_up"):
    monkeypatch.setattr(server.Server, method, lambda *_: None)
  index.ask(Query("Red & patch", like=("spot",)))
  command = ["review", f"--index={index.path}", "--nobrowser", "--unlike=sky"]
  assert main.execute(command) == 1
  assert main.execute([*command, "--category=red & patch; dot", "--nouse_name"]) == 0
  assert "#category=Red%20%26%20patch\n" in capsys.readouterr().out
  assert main.execute([*command[:3], "--folder=nowhere"]) == 1
  assert main.execute([*command[:3], "--folder=trip"]) == 0
  assert "#folder=trip\n" in capsys.readouterr().out
  assert index.queries() == [
    Query("Red & patch", ("spot",), ("sky",), use_name=False),
    Query("dot", (), ("sky",), use_name=False),
  ]
  (tmp_path / "list.csv").write_text("category,similar\nfox,dog\ndot,\n")
  assert main.execute([*command[:3], f"--similar={tmp_path / 'list.csv'}"]) == 0
  assert "#view=questions\n" in capsys.readouterr().out
  assert index.queries()[1:] == [Query("dot", (), ("sky",), use_name=False), Query("fox", ("dog",))]


def test_a_clip_is_served_moving_and_by_its_frames(tmp_path):
  (tmp_path / "photos").mkdir()
  clips.write(tmp_path / "photos/a.avi", clips.walk(12))
  playable = clips.write(tmp_path / "photos/0.mov", clips.walk(1))
  index = Index.build(
    tmp_path / "photos", tmp_path / "my.index", preset="whole", encoder=world.Network()
  )
  digest, _ = index.photos()[-1]
  request = requests.Request(index, None, None, {"digest": digest, "size": "32"}, b"")
  assert max(Image.open(io.BytesIO(pictures.of_photograph(request).body)).size) == 32
  with av.open(io.BytesIO(pictures.of_clip(request).body)) as preview:
    assert "webm" in preview.format.name and len([*preview.decode()]) > 3
  request.parameters["digest"] = index.photos()[0][0]
  assert pictures.of_clip(request).path == playable
  request.parameters["converted"] = "1"
  assert pictures.of_clip(request).media_type == "video/webm"


def test_a_download_says_what_it_left_out_and_how_to_finish():
  done = Exported(Path(), 3, 2, ("fox",), subsets={"train": 1, "unfinished": 1}, people=2)
  text = " ".join(downloads._of_boxes(done))
  assert "In the folder unfinished, and so not for training: 1 photograph" in text
  assert "To finish them" in text and "they show a person: 2 photographs" in text


def test_a_port_in_use(served, index, capsys):
  port = urlsplit(served.address).port
  assert main.execute(["review", f"--index={index.path}", f"--port={port}", "--nobrowser"]) == 1
  assert f"Port {port} is in use" in capsys.readouterr().err


def test_a_mark_survives_a_killed_server_and_is_exported(index, digest, tmp_path, capsys):
  entry = edit(digest)
  command = ["-m", "comparative_sim", "review", f"--index={index.path}", "--port=0", "--nobrowser"]
  with subprocess.Popen([sys.executable, *command], stdout=subprocess.PIPE, text=True) as process:
    try:
      assert fetch(process.stdout.readline().strip(), "/api/edit", "POST", entry)[0] == 200
    finally:
      process.send_signal(signal.SIGKILL)
  assert [mark.box for mark in Index(index.path).marks()] == [(4, 3, 9, 8)]
  out = tmp_path / "labelled"
  assert main.execute(["export", f"--index={index.path}", "--format=CSV", f"--out={out}"]) == 0
  assert "Wrote 1 annotation of 1 category" in capsys.readouterr().out
  assert (out / "annotations.csv").read_text().splitlines()[1:] == ["trip/01.png,patch,4,3,9,8"]
