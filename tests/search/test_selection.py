"""Choosing hits from scored boxes."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from pycocotools import mask

from comparative_sim.photos.regions import Photo
from comparative_sim.search import selection

BOXES = np.array([[0, 0, 10, 10], [1, 0, 10, 10], [50, 50, 10, 10]])


def scored(number, boxes, scores, identity=None):
  photo = Photo(str(number), None, 99, 99)
  return selection.Scored(photo, identity or photo.id, boxes, np.array(scores, float))


def listed(found):
  return [(each.scored.photo.id, each.number) for each in found.chosen]


@given(st.integers(0, 1000), st.integers(1, 40))
def test_stopping_early_loses_no_hit_and_an_object_gives_one(seed, top):
  random = np.random.default_rng(seed)
  photos = [scored(n, random.integers(1, 40, (9, 4)), random.normal(size=9)) for n in range(12)]
  photos.sort(key=lambda each: -each.scores.max())
  peaks = [selection.DETECTIONS.peaks(each.boxes, each.scores) for each in photos]
  chosen, _ = selection.best(photos, top, selection.DETECTIONS)
  everything = sorted((peak.score for found in peaks for peak in found), reverse=True)
  assert [each.score for each in chosen] == everything[:top]
  for photo in photos:
    boxes = [list(each.box) for each in chosen if each.scored is photo]
    assert len(boxes) <= 3
    assert len(boxes) < 2 or np.triu(mask.iou(boxes, boxes, [0] * len(boxes)), 1).max() <= 0.3


def test_copies_show_once_and_are_counted():
  photos = [scored(n, BOXES, [3, 2, 1], identity) for n, identity in enumerate("aaba")]
  found = selection.best(photos, 9, selection.BEST_BOX)
  assert (listed(found), found.copies) == ([("0", 0), ("2", 0)], 2)
  assert selection.notes(1, 0, 2) == [
    "Left out: 1 marked hit, and 2 exact copies of another photograph."
  ]


def test_what_was_judged_does_not_come_back():
  photos = [scored(n, BOXES, [3 - n, 2 - n, 1 - n]) for n in range(2)]
  marked = {"0": [(0, 0, 10, 10)]}
  assert listed(selection.best(photos, 9, selection.DETECTIONS, marked, {"1"})) == [("0", 2)]
  assert listed(selection.best(photos, 9, selection.REGIONS, marked, {"1"})) == [("0", 1), ("0", 2)]


def test_only_the_photographs_that_are_needed_are_taken():
  photos = iter([scored(n, BOXES, [-n, -9, -9]) for n in range(9)])
  selection.best(photos, 2, selection.BEST_BOX)
  assert next(photos).photo.id == "3"
