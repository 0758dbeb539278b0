import pytest
from hypothesis import given
from hypothesis import strategies as st

from comparative_sim.export import subsets
from comparative_sim.export.contents import Annotated, ExportedBox, Original
from tests.export.world import BOX, SIZE

FRAMES = st.lists(st.tuples(st.integers(1, 12), st.sampled_from("abc")), min_size=1, max_size=25)


def annotated(frames):
  return [
    Annotated(Original(number, "", None, "", SIZE, event), [ExportedBox(category, BOX)])
    for number, (event, category) in enumerate(frames)
  ]


@given(FRAMES, st.data())
def test_an_event_lies_on_one_side_and_every_category_trains(frames, data):
  sides = st.dictionaries(st.integers(0, len(frames)), st.sampled_from(["train", "val"]))
  found = subsets.assign(annotated(frames), data.draw(sides))
  train, val = ([frames[n] for n in found if found[n] == side] for side in ("train", "val"))
  assert len(train) + len(val) == len(frames)
  assert not dict(train).keys() & dict(val).keys()
  assert {category for _, category in train} == {category for _, category in frames}


@given(st.sets(st.integers(1, 10**6), min_size=2, max_size=8))
def test_two_events_are_enough_to_validate(events):
  found = subsets.assign(annotated((event, "a") for event in events), {})
  assert set(found.values()) == {"train", "val"}


def test_a_fifth_validates_and_more_marks_move_nothing_even_in_a_new_folder():
  photographs = annotated((event, "a") for event in range(1000))
  few, many = subsets.assign(photographs[:50], {}), subsets.assign(photographs, {})
  assert few.items() <= many.items()
  assert list(many.values()).count("val") == pytest.approx(200, abs=30)


@given(st.lists(st.integers(1, 10**6), min_size=3, max_size=15, unique=True))
def test_in_one_folder_nothing_moves_from_the_first_split_on(events):
  photographs = annotated((event, "a") for event in events)
  found = subsets.assign(photographs[:2], {})
  for count in range(3, len(events) + 1):
    earlier, found = found, subsets.assign(photographs[:count], found)
    assert earlier.items() <= found.items()


def test_with_one_event_the_result_says_that_nothing_validates(world, out):
  world.add("a.jpg", ("serval", BOX))
  world.add("b.jpg", ("serval", BOX), event=1)
  done = world.export("yolo", out)
  assert (done.subsets, done.unvalidated) == ({"train": 2, "val": 0}, ("serval",))
  world.add("c.jpg", ("serval", BOX))
  done = world.export("yolo", out)
  assert (done.subsets, done.unvalidated) == ({"train": 2, "val": 1}, ())
