import dataclasses
import json
from pathlib import Path

import pytest

from comparative_sim.errors import InputError
from comparative_sim.index import marks
from comparative_sim.photos.regions import Photo

ENTRY = {"category": "café", "image": "a", "path": "in/a.jpg", "box": [1, 2, 3.0, 4], "right": True}


def text(*entries, version=1):
  document = {"marks": entries, "format": "comparative-sim marks", "format_version": version}
  return json.dumps(document, ensure_ascii=False, indent=1)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_saved_again_by_an_editor(tmp_path, encoding):
  path = tmp_path / "marks (1).txt"
  path.write_text(text(ENTRY), encoding, newline="\r\n")
  assert marks.is_marks_file(path)
  assert marks.read(path) == [marks.Mark("café", "a", tmp_path / "in/a.jpg", (1, 2, 3, 4), "right")]


def test_the_last_mark_on_a_hit_stands(tmp_path):
  (tmp_path / "marks.json").write_text(text(ENTRY, {**ENTRY, "right": False}), "utf-8")
  assert [mark.verdict for mark in marks.read(tmp_path / "marks.json")] == ["wrong"]


@pytest.mark.parametrize(
  ("content", "message"),
  [
    (text(ENTRY)[:-2], r"line \d+: not JSON"),
    (text(), "holds no marks"),
    (text(ENTRY, version=5), "format version 5"),
    (text(ENTRY, {**ENTRY, "right": "false"}), 'mark 2: "right" is "false"; expected true or'),
    (text({**ENTRY, "box": [1, 2, 0, 4]}), 'mark 1: "box"'),
    (text({**ENTRY, "box": [1, 2, float("inf"), 4]}), 'mark 1: "box"'),
    (text({**ENTRY, "digest": "abc"}), 'mark 1: "digest"'),
    (text("right"), '"category" is missing'),
  ],
)
def test_a_damaged_file_is_recognised_and_explained(tmp_path, content, message):
  path = tmp_path / "marks.json"
  path.write_text(content, "utf-8")
  assert marks.is_marks_file(path)
  with pytest.raises(InputError, match=f"marks.json.*{message}"):
    marks.read(path)


def test_other_things_are_not_marks(tmp_path):
  coco = tmp_path / "coco.json"
  coco.write_text('{"images": [], "annotations": []}')
  (tmp_path / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n\xff")
  for path in [coco, tmp_path, tmp_path / "missing.json", tmp_path / "a.png"]:
    assert not marks.is_marks_file(path)
    with pytest.raises(InputError, match=path.name):
      marks.read(path)


def test_a_file_that_the_first_release_saved():
  assert marks.read(Path(__file__).parent / "fixtures/marks-version1.json") == [
    marks.Mark("serval", "a.jpg", Path("/photos/a.jpg"), (80, 30, 40, 60), "right", (160, 120)),
    marks.Mark("serval", "b.jpg", Path("/photos/b.jpg"), (1, 2, 3, 4), "wrong", (160, 120), False),
    marks.Mark("café", "row 7", None, (0, 0, 1, 1), "right"),
  ]


def test_every_verdict_is_read_as_it_was_written(tmp_path):
  written = [
    marks.Mark("a", "b.jpg", tmp_path / "b.jpg", (x, 0, 1, 1), verdict, (9, 9), digest="f" * 64)
    for x, verdict in enumerate([*marks.VERDICTS, marks.WITHDRAWN])
  ]
  marks.write(tmp_path / "marks.json", written)
  assert marks.read(tmp_path / "marks.json", withdrawn=True) == written
  assert marks.read(tmp_path / "marks.json") == written[:3]


def test_a_mark_knows_its_photograph_by_content(tmp_path):
  (tmp_path / "IMG_0.jpg").write_bytes(b"abc")
  digest = marks.digest(tmp_path / "IMG_0.jpg")
  assert digest.startswith("ba7816bf8f01cfea")  # SHA-256's published test vector.
  photo = Photo("IMG_0.jpg", tmp_path / "IMG_0.jpg", 9, 9)
  old = marks.Mark("a", "IMG_0.jpg", tmp_path / "gone/IMG_0.jpg", (0, 0, 1, 1), "right", (9, 9))
  assert not dataclasses.replace(old, digest="f" * 64).is_on(photo, digest)
  assert dataclasses.replace(old, image="renamed.jpg", digest=digest).is_on(photo, digest)
  assert old.is_on(photo, digest)
  assert not dataclasses.replace(old, size=(8, 9)).is_on(photo, digest)
