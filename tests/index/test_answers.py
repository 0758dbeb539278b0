import json

import pytest

from comparative_sim.errors import InputError
from comparative_sim.index.editing import Edit, Naming
from comparative_sim.index.mark_edits import Stale
from comparative_sim.index.marks import Answer
from tests.index.helpers import BOX, OTHER_BOX, judged

WHOLE = (0, 0, 160, 120)


@pytest.fixture
def digests(index):
  return [digest for digest, _ in index.photos()]


def said(index, digest):
  found = [each for each in index.known().values() if each.digest == digest]
  return found and (sorted(found[0].holds), sorted(found[0].lacks), found[0].is_complete)


def test_an_answer_names_photographs_and_confirms_no_box(home, index, digests):
  a, b, c, d = digests
  index.answer([a, b], ["Fox", "badger"])
  index.answer(c, ["Empty"])
  index = home.open()
  assert [query.category for query in index.queries()] == ["Fox", "badger"]
  assert said(index, a) == said(index, b) == (["Fox", "badger"], [], True)
  assert (said(index, c), said(index, d), index.marks()) == (([], [], True), [], [])
  assert [each.image for each in index.answers()] == ["trip0/0.jpg", "trip0/2.jpg", "trip1/1.jpg"]
  index.unanswer([a])
  assert (said(index, a), len(index.answers())) == ([], 2)
  with pytest.raises(InputError, match="not in the index"):
    index.answer([d, "0" * 64], ["lynx"])
  assert (said(index, d), len(index.queries())) == ([], 2)


def test_the_latest_of_marks_and_answers_stands(index, digests):
  a, b, *_ = digests
  index.mark("fox", a, BOX, "right")
  index.mark("deer", a, BOX, "wrong")
  index.mark("deer", b, BOX, "wrong")
  index.mark("lynx", a, WHOLE, "wrong")
  assert (said(index, a), said(index, b)) == ((["fox"], ["lynx"], False), [])
  index.answer(a, ["lynx"])
  assert said(index, a) == (["lynx"], [], True)
  assert [mark.category for mark in index.marks()] == ["deer", "deer"]
  index.mark("fox", a, OTHER_BOX, "right")
  index.confirm(a, "deer", False)
  assert said(index, a) == (["fox", "lynx"], ["deer"], True)
  index.confirm(a, "fox", False)
  index.confirm(a, "lynx", False)
  assert said(index, a) == ([], ["deer", "fox", "lynx"], False)  # Which is not to say empty.
  assert not index.marks("fox")


def test_an_edit_is_undone_and_done_again_with_the_marks_that_it_took_back(index, digests):
  a, b, *_ = digests
  index.answer(a, ["deer"])
  mark = index.mark("fox", a, BOX, "right")
  done = Edit(*json.loads(json.dumps(index.answer([a, b], ["lynks"]))))
  index.rename("fox", "red fox")
  undone = index.revert(done)
  index.revert(done)  # A request that is sent twice.
  assert (said(index, a), said(index, b)) == ((["deer", "red fox"], [], True), [])
  assert [each.id for each in index.marks()] == [mark.id]
  assert [query.category for query in index.queries()] == ["deer", "red fox"]
  index.revert(undone)
  assert (said(index, a), said(index, b), index.marks()) == (*[(["lynks"], [], True)] * 2, [])


def test_newer_work_is_neither_overruled_nor_undone(index, digests):
  a, b, *_ = digests
  done = index.answer([a, b], ["fox"])
  seen = max(each.changed for each in index.known().values())
  index.answer(b, ["deer"])
  with pytest.raises(Stale):
    index.revert(done)
  with pytest.raises(Stale):
    index.edit([Answer(a, ["lynx"]), Answer(b, ["lynx"])], seen)
  index.edit([Answer(b, ["deer"])], seen)  # A request that is sent twice.
  assert (said(index, a)[0], said(index, b)[0]) == (["fox"], ["deer"])


def test_naming_a_box_removes_the_species_that_it_was_taken_for(index, digests):
  a = digests[0]
  index.answer(a, ["fox", "deer"])
  index.mark("fox", a, BOX, "right")
  index.mark("deer", a, OTHER_BOX, "right")
  before = judged(index), said(index, a)
  done = index.edit([Naming(a, (11, 20, 40, 30), "lynx")])
  assert said(index, a) == (["deer", "lynx"], [], True)
  assert [mark.verdict for mark in index.marks()] == ["wrong", "right", "right"]
  index.revert(done)
  assert (judged(index), said(index, a)) == before


def test_answers_follow_their_files_and_their_categories(home, index, digests):
  a, b, c, d = digests
  index.answer(a, ["fox", "vixen"])
  index.answer(b, ["vixen", "deer"])
  index.answer(c, ["deer"])
  index.confirm(d, "vixen", True)
  index.confirm(d, "fox", False)
  (home / "photos/trip0").rename(home / "photos/north")
  home.update()
  index.rename("vixen", "fox")
  assert [said(index, each)[0] for each in digests] == [["fox"], ["deer", "fox"], ["deer"], ["fox"]]
  assert index.answers()[0].image == "north/0.jpg"
  index.forget("fox")
  expected = [[], (["deer"], [], False), (["deer"], [], True), []]
  assert [said(index, each) for each in digests] == expected
