import json
import os
import shutil

import pytest

from comparative_sim.errors import InputError
from comparative_sim.index import catalogue, marks, marks_json
from comparative_sim.index.categories import Query
from tests import clips
from tests.index.helpers import (
  BOX,
  FIXTURES,
  OTHER_BOX,
  cut,
  difference,
  digest_of,
  draw,
  judged,
  marks_file,
  picture,
  sidecar,
)  # fmt: skip

NAMES = ["trip0/0.jpg", "trip0/2.jpg", "trip1/1.jpg", "trip1/3.jpg"]


def on(home, name, **fields):
  return {
    "image": name,
    "path": f"photos/{name}",
    "digest": marks.digest(home / "photos" / name),
  } | fields


@pytest.mark.parametrize("is_dated", [False, True])
def test_an_old_file_undoes_no_correction_even_if_it_is_saved_again(home, index, is_dated):
  fields = {"changed": catalogue.now() + 10**7} if is_dated else {}  # That clock is hours ahead.
  entries = [on(home, name, **fields) for name in NAMES]
  assert index.import_marks(marks_file(home / "marks.json", *entries)) == []
  first, second, third, _ = index.marks()
  index.change(first.id, verdict="wrong")
  index.change(second.id, box=OTHER_BOX)
  index.unmark(third.id)
  index.rename("cat", "serval")
  corrected = index.marks()
  index.import_marks(marks_file(home / "marks.json", *entries))
  assert (index.marks(), index.queries()) == (corrected, [Query("serval")])


def test_the_later_of_a_file_and_the_index_stands(home, index):
  made = [index.mark("cat", digest_of(index, name), BOX, "right") for name in NAMES]
  earlier, later = made[0].changed - 1, made[-1].changed + 1
  index.import_marks(marks_file(home / "old.json", on(home, NAMES[0], right=False), age=60))
  entries = [
    on(home, NAMES[1], right=None, changed=earlier),
    on(home, NAMES[2], right=False, box=(11, 20, 40, 30), changed=later),
    on(home, NAMES[3], right=None),
  ]
  index.import_marks(marks_file(home / "new.json", *entries))
  assert judged(index) == [
    (NAMES[0], BOX, "right"), (NAMES[1], BOX, "right"), (NAMES[2], (11, 20, 40, 30), "wrong"),
  ]  # fmt: skip


@pytest.mark.parametrize("is_at_hand", [False, True])
def test_marks_that_arrive_before_their_photograph_attach_later(home, index, is_at_hand):
  path = draw(home / "card/new.jpg", 9, Orientation=6)
  entry = {"image": "new.jpg", "digest": marks.digest(path), "size": (60, 80), "box": (5, 5, 20, 9)}
  entry["path"] = "card/new.jpg" if is_at_hand else None
  lost = index.import_marks(marks_file(home / "marks.json", entry))
  (waiting,) = index.marks()
  assert (waiting.image, waiting.path, bool(lost)) == (
    "(not indexed: new.jpg)",
    None,
    not is_at_hand,
  )
  assert bool(index.described([waiting])[0]) == is_at_hand
  path.rename(home / "photos/renamed.jpg")
  home.update()
  assert judged(index) == [("renamed.jpg", (10, 10, 40, 18), "right")]
  assert index.marks()[0].id == waiting.id


@pytest.mark.parametrize(
  ("fields", "message"),
  [
    ({"box": (150, 0, 11, 5)}, r"mark 2: the box \[150, 0, 11, 5\] is not inside trip0/2.jpg"),
    ({"category": "x" * 1001}, "mark 2: A name or a description has at most"),
    ({"path": "a\0b"}, 'mark 2: "path"'),
    ({"size": (160, 120), "crop": {"region": BOX, "jpeg": "/9j/AAAA"}}, "mark 2: The picture"),
  ],
)
def test_one_bad_mark_stops_the_whole_file_and_is_named(home, index, fields, message):
  marks_file(home / "marks.json", on(home, NAMES[0]), on(home, NAMES[1], **fields))
  with pytest.raises(InputError, match=message):
    index.import_marks(home / "marks.json")
  assert (index.marks(), index.queries()) == ([], [])


def test_a_file_overwrites_no_mark_of_a_name_that_only_folds_alike(home, index):
  both = on(home, NAMES[0], category="CO"), on(home, NAMES[0], category="Co", right=False)
  with pytest.raises(InputError, match=r"marks\.json.*count as one name"):
    index.import_marks(marks_file(home / "marks.json", *both))
  index.import_marks(marks_file(home / "marks.json", both[0]))
  with pytest.raises(InputError, match=r"mark 1.*count as one name"):
    index.import_marks(marks_file(home / "marks.json", both[1]))
  assert judged(index) == [(NAMES[0], BOX, "right")]


def test_a_version_1_file_means_the_picture_that_had_the_name_then(home, index):
  entries = [{"image": name, "path": f"/gone/{name}", "size": (160, 120)} for name in NAMES[:2]]
  entries += [{"image": "x", "path": f"photos/{name}"} for name in (NAMES[2], "later.jpg")]
  for name in NAMES:
    os.utime(home / "photos" / name, (0, 0))
  home.update()
  for seed, name in enumerate((NAMES[0], NAMES[2], "later.jpg"), 10):
    draw(home / "photos" / name, seed)
  home.update()
  lost = index.import_marks(marks_file(home / "marks.json", *entries, version=1, age=10**5))
  assert [mark.path.name for mark in lost] == ["0.jpg", "1.jpg", "later.jpg"]
  assert [mark.image for mark in index.marks()] == [
    f"(gone: {NAMES[0]})", NAMES[1], f"(gone: {NAMES[2]})",
  ]  # fmt: skip


@pytest.mark.parametrize("turn", [sidecar, lambda path, to: draw(path, 0, Orientation=to)])
def test_a_mark_made_before_a_turn_is_turned(home, index, turn):
  before = on(home, NAMES[0], size=(160, 120), changed=catalogue.now())
  turn(home / "photos" / NAMES[0], 3)
  home.update()
  after = on(home, NAMES[0], category="dog", changed=catalogue.now())
  unturned = on(home, NAMES[0], category="fox", upright=False)
  index.import_marks(marks_file(home / "marks.json", before, after, unturned))
  assert [mark.box for mark in index.marks()] == [(110, 70, 40, 30), BOX, (110, 70, 40, 30)]


def test_exported_marks_are_read_back_whole_in_another_place(home, index):
  index.ask(Query("cat", like="lynx; ocelot", unlike="dog", description="spotted", use_name=False))
  index.ask(Query("only words", like="this"))
  made = [index.mark("cat", digest_of(index, name), BOX, "right") for name in NAMES]
  index.export_marks(home / "early.json")
  index.change(made[0].id, (12, 20, 40, 30), "similar")
  index.unmark(made[1].id)
  index.add_example("dog", picture(9), verdict="wrong")
  assert index.export_marks(home / "marks.json") == 4
  assert index.export_marks(home / "dog.json", ["dog"]) == 1

  shutil.rmtree(home / "photos")
  draw(home / "other/with a keyword.jpg", 0, Artist="Someone")
  draw(home / "other/upside down.jpg", 1, Orientation=3)
  home.update("other", "other.index", preset="whole")
  other = home.open("other.index")
  for name in ("marks.json", "early.json", "marks.json"):
    assert other.import_marks(home / name) == []
    assert judged(other) == [
      ("with a keyword.jpg", (12, 20, 40, 30), "similar"),
      ("upside down.jpg", (110, 70, 40, 30), "right"),
      ("(not indexed: trip1/3.jpg)", BOX, "right"),
      ("", (0, 0, 160, 120), "wrong"),
    ]
  assert other.queries() == index.queries()
  assert [mark.changed for mark in other.marks()] == [mark.changed for mark in index.marks()]
  assert difference(other.thumbnail(other.marks()[2].id), cut(picture(3), BOX)) < 5
  assert all(other.described(other.marks()))


def test_exported_marks_bring_back_a_forgotten_category(home, index):
  index.add_example("cat", picture(9))
  index.mark("cat", digest_of(index, NAMES[0]), BOX, "right")
  before = judged(index)
  index.export_marks(home / "marks.json")
  index.forget("cat")
  assert json.loads((home / "marks.json").read_text())["format_version"] == 4
  assert (index.import_marks(home / "marks.json"), judged(index)) == ([], before)


def rewritten(path, number=0, of="marks", **fields):
  document = json.loads(path.read_text())
  document[of][number] |= fields
  path.write_text(json.dumps(document, indent=2))
  return path


def held(index):
  return [sorted(each.holds) for _, each in sorted(index.known().items())]


def test_an_import_tells_what_it_did_and_what_it_overruled_comes_back(home, index):
  made = [index.mark("cat", digest_of(index, name), BOX, "right") for name in NAMES[:3]]
  before, later = judged(index), made[-1].changed + 1
  entries = [
    on(home, NAMES[0], changed=later),
    on(home, NAMES[1], right=False, changed=made[1].changed - 1),
    on(home, NAMES[2], right=False, changed=later),
    on(home, NAMES[0], category="lynx", changed=later),
  ]
  done = index.import_marks(file := marks_file(home / "theirs.json", *entries))
  parts = done.new, done.ignored, done.overruled, done.disputed
  assert [[each.image for each in part] for part in parts] == [
    [NAMES[2], NAMES[0]], [NAMES[1]], [NAMES[2]], [NAMES[0]],
  ]  # fmt: skip
  assert (done, done.repeated) == ([], 1)
  assert "2 new, 1 known already, 1 ignored. They overruled 1." in done.sentences()[0]
  index.import_marks(done.kept)
  assert (judged(index, "cat"), index.import_marks(file).new) == (before, [])


@pytest.mark.parametrize(
  ("fields", "expected"),
  [
    ({"right": False}, ("cat", BOX, "wrong")),
    ({"right": False, "seal": None}, ("cat", BOX, "wrong")),
    ({"category": "lynx"}, ("lynx", BOX, "right")),
    ({"box": OTHER_BOX, "crop": None}, ("cat", OTHER_BOX, "right")),
  ],
)
def test_an_edit_of_an_exported_file_counts_once(home, index, fields, expected):
  index.change(index.mark("cat", digest_of(index, NAMES[0]), BOX, "wrong").id, verdict="right")
  index.export_marks(file := home / "marks.json")
  shutil.copy(file, home / "original.json")
  assert index.import_marks(rewritten(file, **fields)).edited == 1
  index.import_marks(home / "original.json")
  (mark,) = index.marks()
  assert (mark.category, mark.box, mark.verdict) == expected
  index.change(mark.id, verdict="similar")
  assert len(index.import_marks(rewritten(file)).ignored) == 1


def test_a_mark_from_the_future_is_no_later_than_its_file(home, index, monkeypatch):
  ahead = catalogue.now() + 10**7
  entries = [on(home, name, right=False, changed=ahead) for name in NAMES[:2]]
  file = marks_file(home / "theirs.json", *entries, age=60)
  index.mark("cat", digest_of(index, NAMES[0]), BOX, "right")
  assert index.import_marks(file).ahead == 2
  assert [mark.verdict for mark in index.marks()] == ["right", "wrong"]
  assert index.change(index.marks()[1].id, verdict="similar").changed < ahead - 10**6
  monkeypatch.setattr(catalogue, "now", lambda: ahead + 10**7)
  assert len(index.import_marks(file).ignored) == 2


def test_answers_are_exported_and_merged_like_marks(home, index):
  a, b, c, d = (digest_of(index, name) for name in NAMES)
  shutil.copytree(home / "photos", home / "theirs", ignore=shutil.ignore_patterns("3.jpg"))
  home.update("theirs", "other.index", preset="whole")
  other = home.open("other.index")
  other.mark("lynx", a, BOX, "right")
  index.answer([a, d], ["fox", "rare"])
  index.answer([b, c], [])
  index.export_marks(home / "early.json")
  index.unanswer(b)
  index.confirm(c, "fox", False)
  index.export_marks(file := home / "marks.json")
  done = other.import_marks(file)
  assert ([mark.category for mark in done.overruled], done.waiting) == (["lynx"], 1)
  assert len(other.import_marks(home / "early.json").ignored) == 1
  shutil.copy(home / "photos" / NAMES[3], home / "theirs/late.jpg")
  home.update("theirs", "other.index")
  assert sorted(other.known().values(), key=str) == sorted(index.known().values(), key=str)
  index.import_marks(rewritten(file, of="answers", categories=["deer"]))
  assert held(index)[0] == ["deer"]
  index.export_marks(file, ["fox"])
  assert "rare" not in file.read_text() and str(home.path) not in file.read_text()
  index.forget("fox")
  index.import_marks(file)
  assert held(index)[-1] == ["fox", "rare"]


@pytest.mark.parametrize(
  ("marked", "message"),
  [
    ("[" * 200_000, "nested"),
    ("[" * 900 + "]" * 900, "nested|mark 1"),
    ("[" + "9" * 5000 + "]", "thousands of digits"),
    ("[" + "[]," * 2_100_000 + "[]]", "limit.*4,000,000 values"),
    ('["' + "x" * 2**23 + '"]', "limit.*apart from its crops"),
  ],
  ids=lambda value: value[:12],
)
def test_a_monstrous_file_is_refused_with_the_reason(tmp_path, marked, message, monkeypatch):
  monkeypatch.setattr(marks_json, "MAX_TEXT_BYTES", 2**23)
  text = f'{{"format": "comparative-sim marks", "format_version": 4, "marks": {marked}}}'
  (tmp_path / "marks.json").write_text(text)
  with pytest.raises(InputError, match=message):
    marks.read(tmp_path / "marks.json")


@pytest.mark.parametrize("chunk", [100, 2**22])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_format_3_is_read_whole(home, index, chunk, encoding, monkeypatch):
  monkeypatch.setattr(marks_json, "_CHUNK", chunk)
  (home / "marks.json").write_text((FIXTURES / "marks-version3.json").read_text(), encoding)
  assert index.import_marks(home / "marks.json") == []
  assert index.queries() == [Query("blob", like=("spot",)), Query("café")]
  assert [each[1:] for each in judged(index)] == [(BOX, "right"), ((0, 0, 160, 120), "similar")]
  assert difference(index.thumbnail(index.marks()[1].id), picture(2)) < 4


def test_marks_and_answers_on_a_clip_come_back_on_their_own_frames(home, index):
  clips.write(home / "photos/walk.avi", clips.walk(30))
  home.update()
  *others, last = [digest for digest, photo in index.photos() if photo.frame is not None]
  mark = index.mark("fox", last, (2, 2, 20, 20), "right")
  index.answer(others, ["fox"])
  before = [(each.digest, each.frame) for each in (mark, *index.answers())]
  index.export_marks(home / "marks.json")
  index.forget("fox")
  index.import_marks(rewritten(home / "marks.json", digest=None, pixels=None))
  assert [(each.digest, each.frame) for each in (*index.marks(), *index.answers())] == before
  assert mark.frame is not None
