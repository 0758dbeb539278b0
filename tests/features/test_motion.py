import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageOps

from comparative_sim.evaluation.boxes import iou
from comparative_sim.features import crops, looks, motion
from tests import trap_frames
from tests.trap_frames import PALE, SIZE, frame, walk

HERE, THERE = (200, 150, 50, 30), (60, 60, 40, 36)


@pytest.fixture(autouse=True)
def same_noise(monkeypatch):
  monkeypatch.setattr(trap_frames, "_shots", iter(range(10**6)))


def seen(burst, others=()):
  return motion.sightings(*([*map(motion.Thumbnail.of, each)] for each in (burst, others)))


def boxes(sighting):
  return np.reshape([motion.scaled(thing.box, SIZE) for thing in sighting.things], (-1, 4))


def shows(sighting, *animals):
  """It has a box on each animal, and no other."""
  found = boxes(sighting)
  return len(found) == len(animals) and all(iou(found, np.array(a)).max() > 0.5 for a in animals)


def bare(count=10, **keywords):
  return [frame(light=light, **keywords) for light in np.linspace(0.7, 1.2, count)]


def shares(*bursts, others=()):
  """Returns the shares of the bursts' frames, in their order."""
  rest, found, keys = [*map(motion.Thumbnail.of, others)], [], iter(range(1000))
  for burst in bursts:
    own = [*map(motion.Thumbnail.of, burst)]
    found.append(
      [looks.Seen(next(keys), *p) for p in zip(own, motion.sightings(own, rest), strict=True)]
    )
  return [share for _, share in sorted(looks.shares(found).items())]


@pytest.mark.parametrize("keywords", [{}, {"infrared": True, "colour": PALE}, {"wind": 1.0}])
@pytest.mark.parametrize("count", [3, 5])
def test_every_frame_of_a_burst_gets_the_animals_box(count, keywords):
  frames, truth = walk(count, **keywords)
  for sighting, box in zip(seen(frames), truth, strict=True):
    assert iou(boxes(sighting)[:1], np.array(box)) > 0.5 and sighting.presence > 2


def test_a_small_animal_is_found_beside_wind():
  truth = [(200 + 20 * step, 170, 14, 10) for step in range(5)]
  for sighting, box in zip(seen([frame(b, wind=2.5) for b in truth]), truth, strict=True):
    assert iou(boxes(sighting), np.array(box)).max() > 0.3


def test_two_animals_get_a_box_and_a_look_each():
  truth = [((20 + 48 * n, 150, 44, 28), (250 - 48 * n, 50, 30, 24)) for n in range(5)]
  frames = [frame(first, (second, PALE)) for first, second in truth]
  assert all(shows(sighting, *pair) for sighting, pair in zip(seen(frames), truth, strict=True))
  found = seen(frames)
  for sighting, share in zip(found, shares(frames), strict=True):
    rows = [found[key].things[number].box[1] for key, number in share.crops]
    np.testing.assert_allclose(rows, [thing.box[1] for thing in sighting.things], atol=4)


@pytest.mark.parametrize("count", [1, 2, 5])
def test_an_animal_that_keeps_still_differs_from_other_times(count):
  assert all(shows(each, HERE) for each in seen([frame(HERE) for _ in range(count)], bare()))


def test_an_animal_that_keeps_still_is_found_beside_one_that_moves():
  _, truth = walk(y=60)
  found = seen([frame(box, (HERE, PALE)) for box in truth], bare())
  assert all(shows(each, box, HERE) for each, box in zip(found, truth, strict=True))


def test_an_animal_that_rests_through_many_bursts_is_found():
  others = [*bare(12), *(frame(HERE) for _ in range(9)), *bare(12)]
  assert all(shows(each, HERE) for each in seen([frame(HERE) for _ in range(3)], others))


def test_an_animal_that_leaves_at_last_is_boxed_where_it_was():
  *stays, gone = seen([*(frame(HERE) for _ in range(4)), frame()])
  assert all(shows(each, HERE) for each in stays) and shows(gone)


def test_a_still_burst_with_no_other_needs_the_detector_once():
  found = shares([frame(HERE) for _ in range(4)])
  assert found == [looks.Share(0, [], needs_detector=True)] * 4


def test_an_animal_that_fills_the_frame_is_left_to_the_detector():
  frames, truth = walk(4)
  *rest, filled = seen([*frames, frame((-60, -60, 440, 360))], bare())
  assert filled is None and all(map(shows, rest, truth))


def test_night_is_compared_with_night():
  others = [*bare(), *bare(4, infrared=True), *bare()]
  (animal,), (empty,) = (seen([frame(*a, infrared=True)], others) for a in ([(HERE, PALE)], []))
  assert shows(animal, HERE) and shows(empty)


def test_a_burst_that_changes_to_infrared_hides_nothing():
  (day, truth), (night, _) = walk(5, PALE), walk(5, PALE, infrared=True)
  frames = day[:3] + night[3:]
  for sighting, box in zip(seen(frames), truth, strict=True):
    assert sighting is None or iou(boxes(sighting), np.array(box)).max() > 0.5
  assert len({share.whole for share in shares(day[:3] + night[2:])}) == 2


@pytest.mark.parametrize("strip", [True, False])
def test_the_time_the_logo_and_the_exposure_are_no_things(strip):
  found = seen([frame(light=light, strip=strip) for light in (1, 0.6, 1.3)], bare(strip=strip))
  assert all(shows(each) and each.weight == 0 and each.presence < -2 for each in found)


def test_a_camera_that_moved_has_no_background():
  assert seen([frame(HERE, shift=shift) for shift in (0, 6, 12, 20)]) == [None] * 4
  assert seen([frame(HERE, shift=10)], bare()) == [None]


def test_two_frames_are_too_few():
  assert seen(walk(2)[0]) == [None, None]


def test_pictures_that_share_only_a_border_have_no_background():
  framed = [ImageOps.expand(frame(place=n), 60, "white") for n in range(6)]
  assert seen(framed[:1], framed[1:]) == [None]


@pytest.mark.parametrize("count", [4, 12])
def test_copies_of_a_hand_held_picture_are_left_to_the_detector(count):
  copies = [frame(HERE, strip=None) for _ in range(count)]
  assert not any(each.is_trap for each in seen(copies[:1], copies[1:]) + seen(copies[:4]))


def test_a_frame_that_shows_all_of_the_animal_weighs_most():
  cut_off, whole, far = seen([frame(b) for b in ((-25, 100, 70, 40), HERE, (120, 40, 16, 10))])
  assert whole.weight > cut_off.weight > far.weight > 0


def test_a_burst_takes_three_passes_and_empty_ones_share_one():
  found = shares(walk()[0])
  assert len({each.whole for each in found}) == 1
  assert len({crop for each in found for crop in each.crops}) == 2
  empty = shares(*([frame() for _ in range(3)] for _ in range(3)), others=bare())
  assert empty == [looks.Share(0, [])] * 9


def test_another_animal_late_in_a_burst_gets_its_own_look():
  *first, last = shares([*walk(4)[0], frame(((250, 60, 20, 14), PALE))])
  assert last.crops == [(4, 0)] and all(each.crops != last.crops for each in first)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
  st.tuples(*[st.integers(1, 5000)] * 2), st.tuples(*[st.integers(0, 159)] * 4), st.integers(1, 8)
)
def test_a_box_and_its_crop_lie_inside_any_photograph(size, corners, reduction):
  near, far = np.sort(np.reshape(corners, (2, 2)), 0)
  box = np.array(motion.scaled([*near, *(far - near + 1)], size))
  assert (box[:2] >= 0).all() and (box[2:] > 0).all() and (box[:2] + box[2:] <= size).all()
  image = Image.new("1", tuple(-(-side // reduction) for side in size), 1)
  cut = crops.cut_moving(image, size, box)
  assert cut.getextrema()[0] and (np.multiply(cut.size, reduction) >= box[2:] - reduction).all()
