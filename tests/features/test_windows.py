import dataclasses

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools import mask

from comparative_sim.features import descriptors, extraction, windows
from comparative_sim.features.picture import Picture
from comparative_sim.photos import images
from comparative_sim.photos.regions import Region


@given(st.integers(1, 6000), st.integers(1, 6000))
def test_windows_are_distinct_few_and_inside_the_image(width, height):
  boxes = windows.propose(width, height)
  assert boxes[0].tolist() == [0, 0, width, height]
  assert len(np.unique(boxes, axis=0)) == len(boxes) < 4000
  assert (boxes[:, :2] >= 0).all() and (boxes[:, 2:] >= 1).all()
  assert (boxes[:, :2] + boxes[:, 2:] <= (width, height)).all()


def test_most_objects_overlap_a_window_well():
  random = np.random.default_rng(0)
  sides = 2 ** random.uniform(6, 8, (500, 1)) * 2 ** random.uniform(-0.5, 0.5, (500, 2))
  objects = np.hstack([random.uniform(0, (640, 480) - sides), sides])
  boxes = windows.propose(640, 480).astype(float)
  overlaps = mask.iou(objects, boxes, [False] * len(boxes))
  assert np.median(overlaps.max(1)) > 0.5


@pytest.mark.parametrize("kind", ["sift", "scene", "phog", "colour", "geometry", "dinov2"])
def test_window_rows_are_those_of_regions_with_the_same_boxes(kind, photos, tiny_dinov2):
  settings = {"sift": {"words": 12}, "scene": {"words": 12}, "dinov2": {"model": str(tiny_dinov2)}}
  chosen = {kind: descriptors.create(kind, settings.get(kind, {}), photos, 0)}
  boxes = windows.propose(photos[0].width, photos[0].height)
  rows = windows.rows(Picture(photos[0]), chosen[kind])
  regions = tuple(Region("", tuple(box)) for box in boxes.tolist())
  exact = extraction.describe([dataclasses.replace(photos[0], regions=regions)], chosen)
  assert rows.dtype == np.float32
  np.testing.assert_allclose(rows, exact[kind], rtol=1e-3, atol=1e-6)


def test_a_second_call_decodes_nothing_and_gives_the_same_rows(photos, monkeypatch):
  colour = descriptors.create("colour", {}, [], 0)
  first = windows.rows(Picture(photos[0]), colour)
  monkeypatch.setattr(images, "load", lambda *_: pytest.fail("decoded again"))
  np.testing.assert_array_equal(windows.rows(Picture(photos[0]), colour), first)
