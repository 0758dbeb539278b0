import json

import pytest

from comparative_sim.errors import InputError
from comparative_sim.search import marks

ENTRY = {"category": "café", "image": "a", "path": "in/a.jpg", "box": [1, 2, 3.0, 4], "right": True}


def text(*entries, version=1):
  document = {"marks": entries, "format": "comparative-sim marks", "format_version": version}
  return json.dumps(document, ensure_ascii=False, indent=1)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_saved_again_by_an_editor(tmp_path, encoding):
  path = tmp_path / "marks (1).txt"
  path.write_text(text(ENTRY), encoding, newline="\r\n")
  assert marks.is_marks_file(path)
  assert marks.read(path) == [marks.Mark("café", "a", tmp_path / "in/a.jpg", (1, 2, 3, 4), True)]


def test_the_last_mark_on_a_hit_stands(tmp_path):
  (tmp_path / "marks.json").write_text(text(ENTRY, {**ENTRY, "right": False}), "utf-8")
  assert [mark.right for mark in marks.read(tmp_path / "marks.json")] == [False]


@pytest.mark.parametrize(
  ("content", "message"),
  [
    (text(ENTRY)[:-2], r"line \d+: not JSON"),
    (text(), "holds no marks"),
    (text(ENTRY, version=2), "format version 2"),
    (text(ENTRY, {**ENTRY, "right": "false"}), 'mark 2: "right" is "false"; expected true or'),
    (text({**ENTRY, "box": [1, 2, 0, 4]}), 'mark 1: "box"'),
    (text({**ENTRY, "box": [1, 2, float("inf"), 4]}), 'mark 1: "box"'),
    (text("right"), '"category" is missing'),
  ],
)
def test_a_damaged_file_is_recognised_and_explained(tmp_path, content, message):
  path = tmp_path / "marks.json"
  path.write_text(content, "utf-8")
  assert marks.is_marks_file(path)
  with pytest.raises(InputError, match=f"marks.json.*{message}"):
    marks.read(path)


def test_other_things_are_not_marks(tmp_path, photos):
  coco = tmp_path / "coco.json"
  coco.write_text('{"images": [], "annotations": []}')
  for path in [coco, tmp_path, tmp_path / "missing.json", photos[0].path]:
    assert not marks.is_marks_file(path)
    with pytest.raises(InputError, match=path.name):
      marks.read(path)
