import dataclasses
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from comparative_sim.errors import InputError
from comparative_sim.features import columns
from comparative_sim.features.networks import Networks
from comparative_sim.index.categories import Query
from comparative_sim.index.collection import Change, Stale
from comparative_sim.index.marks import Mark
from tests.index.helpers import (
  BOX,
  OTHER_BOX,
  cut,
  difference,
  digest_of,
  draw,
  judged,
  picture,
)  # fmt: skip


@pytest.fixture
def digests(index):
  return [digest for digest, _ in index.photos()]


def test_a_mark_can_be_changed_and_taken_back(home, index, digests):
  snapshot = index.snapshot()
  mark = index.mark("cat", digests[0], np.array(BOX), "wrong")
  assert home.open().marks("CAT") == [mark]
  changed = index.change(mark.id, OTHER_BOX, "right")
  assert (changed.id, changed.box, changed.verdict) == (mark.id, OTHER_BOX, "right")
  assert changed.changed > mark.changed
  assert difference(index.thumbnail(mark.id), cut(picture(0), OTHER_BOX)) < 5
  index.unmark(mark.id)
  assert index.marks() == []
  with pytest.raises(InputError, match="no mark"):
    index.unmark(mark.id)
  assert index.snapshot() is snapshot
  assert home.encoder.seen == 0


def test_one_object_never_gets_two_boxes_of_one_category(index, digests):
  first = index.mark("cat", digests[0], BOX, "right")
  index.mark("dog", digests[0], BOX, "wrong")
  assert index.mark("cat", digests[0], (11, 21, 40, 30), "similar").id == first.id
  second = index.mark("cat", digests[0], OTHER_BOX, "right")
  index.change(second.id, (12, 20, 40, 30))
  assert judged(index, "cat") == [("trip0/0.jpg", (12, 20, 40, 30), "right")]
  assert len(index.marks("dog")) == 1


def test_bad_marks_are_refused(index, digests):
  for arguments, cause in [
    (("cat", "0" * 64, BOX, "right"), "not in the index"),
    (("cat", "no digest", BOX, "right"), "not in the index"),
    (("cat", digests[0], (150, 0, 11, 5), "right"), "inside the 160 x 120"),
    (("cat", digests[0], (0, 0, 0, 5), "right"), "whole pixels"),
    (("cat", digests[0], BOX, "yes"), "right, wrong, similar"),
    ((" ", digests[0], BOX, "right"), "needs a name"),
  ]:
    with pytest.raises(InputError, match=cause):
      index.mark(*arguments)
  assert (index.marks(), index.queries()) == ([], [])


@pytest.mark.parametrize(("one", "other"), [("CO", "Co"), ("M2", "m²")])
def test_names_that_fold_together_never_overwrite_each_other(index, digests, one, other, caplog):
  index.ask(Query(one, like="gas"))
  index.mark(one, digests[0], BOX, "right")
  index.mark(other, digests[1], BOX, "right")
  assert f"{other!r} is taken for the category {one!r}" in caplog.text
  before = index.marks(), index.queries()
  for attempt in (
    lambda: index.mark(other, digests[0], BOX, "wrong"),
    lambda: index.mark(one, digests[1], BOX, "wrong"),
    lambda: index.ask(Query(other, like="metal")),
  ):
    with pytest.raises(InputError, match="count as one name"):
      attempt()
  assert (index.marks(), index.queries()) == before


def test_a_category_keeps_its_class_number_for_good(index, digests):
  for name in ("a", "b", "c", "d"):
    index.mark(name, digests[0], BOX, "right")
  index.forget("a")
  index.rename("b", "bee")
  index.rename("c", "d")
  index.ask(Query("e"))
  assert index.class_numbers() == {"bee": 1, "d": 3, "e": 4}
  for name in ("b", "c", "a"):
    index.ask(Query(name))
  assert index.class_numbers() == {"a": 0, "bee": 1, "c": 2, "d": 3, "e": 4, "b": 5}
  assert index.marks("a") == index.marks("c") == []


def test_a_renaming_takes_everything_along(index, digests):
  index.ask(Query("sunflwer", like="daisy"))
  mark = index.mark("sunflwer", digests[0], BOX, "right")
  index.set_notes("sunflwer", {"version": 1, "drawn": [3]})
  assert index.rename("Sunflwer", "sunflower") == ("sunflower", False, 1, [])
  assert index.rename("sunflower", "Sunflower") == ("Sunflower", False, 1, [])
  assert index.queries() == [Query("Sunflower", like="daisy")]
  assert index.marks() == [dataclasses.replace(mark, category="Sunflower")]
  assert index.notes("sunflower") == {"version": 1, "drawn": [3]}
  with pytest.raises(InputError, match=r"no category 'sunflwer'.*'Sunflower'"):
    index.rename("sunflwer", "x")


def test_a_merge_keeps_the_later_verdict_and_says_so(index, digests):
  index.ask(Query("roses", like="peony"))
  made = [
    index.mark(name, digests[number], box, verdict)
    for name, number, box, verdict in [
      ("rose", 0, BOX, "right"), ("roses", 0, (11, 20, 40, 30), "wrong"),
      ("roses", 1, BOX, "similar"), ("rose", 1, BOX, "right"),
      ("rose", 2, BOX, "right"), ("roses", 2, BOX, "right"),
      ("rose", 3, BOX, "right"), ("roses", 3, BOX, "wrong"), ("roses", 3, OTHER_BOX, "wrong"),
    ]
  ]  # fmt: skip
  index.unmark(made[7].id)
  done = index.rename("roses", "rose")
  assert done[:3] == ("rose", True, 4)
  assert [(kept.id, dropped.id) for kept, dropped in done.conflicts] == [(2, 1), (4, 3)]
  assert [mark.id for mark in index.marks("rose")] == [2, 4, 6, 7, 9]
  assert index.queries() == [Query("rose", like="peony")]


def wanted(digest, verdict, box=BOX):
  return Mark("cat", "", None, box, verdict, digest=digest)


def test_changes_can_be_undone_redone_and_sent_twice(index, digests):
  example = index.add_example("cat", picture(9), BOX)
  changes = [
    Change(None, wanted(digests[0], "right")),
    Change(wanted(digests[0], "right"), wanted(digests[0], "wrong", OTHER_BOX)),
    Change(example, None),
    Change(wanted(digests[0], "wrong", OTHER_BOX), None),
  ]

  def state():
    return [(mark.id, mark.box, mark.verdict) for mark in index.marks()]

  states = [state()]
  for change in changes:
    assert index.apply([change]) == index.apply([change])
    states.append(state())
  assert states[2:] == [[(1, BOX, "right"), (2, OTHER_BOX, "wrong")], [(2, OTHER_BOX, "wrong")], []]
  for change, expected in zip(changes[::-1], states[-2::-1], strict=True):
    index.apply([Change(change.after, change.before)])
    assert state() == expected
  assert difference(index.thumbnail(example.id), cut(picture(9), BOX)) < 5
  index.apply(changes)
  assert state() == []


def test_a_stale_tab_changes_nothing(index, digests):
  seen = index.mark("cat", digests[0], BOX, "wrong")
  index.change(seen.id, verdict="right")
  index.change(index.mark("cat", digests[1], BOX, "right").id, (10, 20, 20, 20))
  before = index.marks()
  for change in [
    Change(seen, None),
    Change(seen, wanted(digests[0], "similar")),
    Change(None, wanted(digests[0], "wrong", (12, 20, 40, 30))),
    Change(None, wanted(digests[1], "right")),  # That box has been drawn more tightly since.
  ]:
    with pytest.raises(Stale) as caught:
      index.apply([Change(None, wanted(digests[2], "wrong")), change])
    assert caught.value.current in ([before[0]], [before[1]])
    assert index.marks() == before
  index.forget("cat")
  with pytest.raises(Stale):
    index.apply([Change(None, wanted(digests[0], "wrong"))])
  assert index.queries() == []


def test_threads_and_open_indexes_lose_no_mark(home, index, digests):
  def work(number):
    shared = index if number % 2 else home.open()
    return shared.mark("cat", digests[number % 4], (10 * number, 0, 9, 9), "right")

  with ThreadPoolExecutor(4) as pool:
    made = set(pool.map(work, range(12)))
  (home / "my.index/catalogue.sqlite").unlink()
  assert set(home.open().marks()) == made
  assert len(made) == 12


def test_a_dropped_picture_teaches_once_and_for_all(home, index):
  path = draw(home / "example.png", 9)
  mark = index.add_example("cat", path)
  path.unlink()
  assert (mark.image, mark.path, mark.photograph, len(index)) == ("", None, None, 4)
  (column,), (expected,) = index.networks.columns, home.encoder.embed_images([picture(9)])
  for _ in range(2):
    vector = columns.dequantised(home.open().described([mark])[0][column.name][None])[0]
    np.testing.assert_allclose(vector, expected / np.linalg.norm(expected), atol=0.01)
  assert home.encoder.seen == 2


def test_a_stored_box_teaches_without_a_network_even_when_its_file_has_gone(boxed, monkeypatch):
  index = boxed.open()
  stored = index.snapshot().records_of(1)
  box = stored["crops"]["box"][0]
  number = (stored["boxes"]["box"] == box).all(1).argmax()
  monkeypatch.delattr(Networks, "describe")
  index.mark("cat", digest_of(index, "0.png"), box, "right")
  (boxed / "photos/0.png").unlink()
  boxed.update()
  (described,) = index.described(index.marks())
  assert described == (
    {"boxes": stored["boxes"][number], "event": described["event"]}
    | {name: stored[f"{name}.boxes"][number] for name in ("detections", "patches")}
    | {name: stored[f"{name}.crops"][0] for name in ("meaning", "appearance")}
  )


def test_a_drawn_box_is_described_from_its_file_or_else_from_its_crop(boxed):
  index, box = boxed.open(), (5, 50, 150, 9)
  first, second = (index.mark("cat", digest_of(index, f"{n}.png"), box, "right") for n in (0, 1))
  second.path.unlink()
  boxed.update()
  described = index.described(index.marks())
  expected = [index.networks.describe(picture(n), (160, 120), [box])[0] for n in (0, 1)]
  assert described[0] == expected[0] | {"event": described[0]["event"]}
  found, wanted = (columns.dequantised(d[1]["appearance"][None])[0] for d in (described, expected))
  assert found @ wanted > 0.98
  assert index.described([first]) == described[:1]


def test_a_merge_keeps_the_words_of_both_and_likes_follow_a_name(index):
  index.ask(Query("fox", like="dog; vixen", unlike="cat", description="red"))
  index.ask(Query("vixen", like="jackal; Cat; fox", unlike="dog; hare", description="bushy tail"))
  index.ask(Query("coyote", like="Vixen; wolf"))
  index.ask(Query("marten", like="fox", unlike="vixen"))
  index.rename("vixen", "fox")
  index.rename("fox", "red fox")
  assert index.queries() == [
    Query("red fox", like="dog; jackal", unlike="cat; hare", description="red; bushy tail"),
    Query("coyote", like="red fox; wolf"),
    Query("marten", like="red fox"),
  ]


def test_none_is_the_default_of_each_word_and_a_name_may_hold_a_semicolon(index):
  assert Query("x", like=None, unlike=None, description=None, use_name=None).is_bare
  index.ask(Query("a;b"))
  assert index.chosen(["c; A ; b;d", "a", "b"]) == ("c", "a;b", "d", "a", "b")
