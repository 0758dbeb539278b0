import dataclasses
import time
import weakref

import cv2
import numpy as np
import pytest

from comparative_sim.cli import unlabelled
from comparative_sim.errors import InputError
from comparative_sim.features import base, descriptors, extraction, windows
from comparative_sim.features.picture import Picture
from comparative_sim.photos import images
from comparative_sim.photos.regions import Region


@dataclasses.dataclass(frozen=True, eq=False)
class MeanColour(base.Descriptor):
  """Notes what it describes, and is interrupted at the photograph `stop_at`."""

  size = 3
  seen = None
  stop_at = None

  def describe(self, picture, regions):
    if picture.photo.id == self.stop_at:
      raise KeyboardInterrupt
    self.seen.extend((picture.photo.id, region.box) for region in regions)
    return mean_colours(picture.pixels, regions)


class CostlyColour(MeanColour):
  costly = True


def mean_colours(pixels, regions):
  boxes = [region.box for region in regions]
  return np.float32([pixels[y : y + h, x : x + w].mean((0, 1)) for x, y, w, h in boxes])


def expected(photos):
  return np.vstack([mean_colours(images.load(photo), photo.regions) for photo in photos])


def describe(photos, kind=MeanColour):
  return extraction.describe(photos, {"mean": kind()})["mean"]


@pytest.fixture(autouse=True)
def seen(monkeypatch):
  monkeypatch.setattr(MeanColour, "seen", [])
  return MeanColour.seen


def test_rows_are_in_the_order_of_the_regions(photos):
  bare = dataclasses.replace(photos[0], regions=(), path=None)
  np.testing.assert_array_equal(describe([photos[0], bare, *photos[1:]]), expected(photos))
  assert describe([bare]).shape == describe([bare], CostlyColour)[:].shape == (0, 3)


def test_an_image_is_decoded_once_and_then_never(photos, monkeypatch):
  loads, load = [], images.load
  monkeypatch.setattr(
    images, "load", lambda photo, **how: loads.append(photo.id) or load(photo, **how)
  )
  several = {kind: descriptors.create(kind, {}, [], 0) for kind in ("phog", "colour", "geometry")}
  first, second = (extraction.describe(photos, several) for _ in range(2))
  assert sorted(loads) == [photo.id for photo in photos]
  np.testing.assert_equal(second, first)


def test_the_cache_follows_pixels_and_shapes_but_not_names(photos, seen, tmp_path):
  describe(photos[:3])
  seen.clear()
  moved = dataclasses.replace(
    photos[0],
    path=photos[0].path.rename(tmp_path / "moved.png"),
    regions=tuple(Region("renamed", region.box) for region in photos[0].regions),
  )
  photos[1].path.write_bytes(photos[5].path.read_bytes())
  redrawn = dataclasses.replace(photos[2], regions=(Region("thing", (1, 1, 9, 9)),))
  changed = [moved, photos[1], redrawn]
  np.testing.assert_array_equal(describe(changed), expected(changed))
  assert {image for image, _ in seen} == {photos[1].id, photos[2].id}


@pytest.mark.parametrize("kind", [MeanColour, CostlyColour])
def test_an_interrupted_extraction_resumes(photos, seen, monkeypatch, kind):
  with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
    patch.setattr(MeanColour, "stop_at", photos[3].id)
    describe(photos, kind)[:]
  assert len(seen) >= 9
  np.testing.assert_array_equal(describe(photos, kind)[:], expected(photos))
  assert len(seen) == len(set(seen)) == 18


@pytest.mark.parametrize("kind", [MeanColour, CostlyColour])
def test_damaged_cache_entries_are_computed_again(photos, cache_folder, kind):
  describe(photos, kind)[:]
  for path in cache_folder.glob("*/*/*"):
    path.write_bytes(path.read_bytes()[:-2] + b"\xff\x7f")
  np.testing.assert_array_equal(describe(photos, kind)[:], expected(photos))


@pytest.mark.parametrize("kind", [MeanColour, CostlyColour])
def test_large_photographs_are_held_one_at_a_time(photos, monkeypatch, kind):
  held, counts = weakref.WeakValueDictionary(), []

  def load(photo, whole):
    held[photo.id] = pixels = np.zeros((64, 96, 3), np.uint8)
    time.sleep(0.01)  # Lets the other threads start.
    counts.append(len(held))
    return pixels

  monkeypatch.setattr(images, "load", load)
  monkeypatch.setattr(cv2, "getNumberOfCPUs", lambda: 64)
  describe([dataclasses.replace(photo, width=10_000, height=10_000) for photo in photos], kind)[:]
  assert counts == [1] * len(photos)


def test_a_missing_image_is_named(photos):
  photos[2].path.unlink()
  with pytest.raises(InputError, match=photos[2].path.name):
    describe(photos)


def test_costly_rows_are_computed_only_when_indexed_and_only_once(photos, seen):
  rows = describe(photos, CostlyColour)
  assert (len(rows), rows.shape, seen) == (18, (18, 3), [])
  rows[np.array([17, 4, 4, 0])]
  assert len(seen) == 3
  describe(photos, CostlyColour)[np.array([3, 4])]
  assert len(seen) == 4


@pytest.mark.parametrize(
  "index",
  [[17, 4, 4, 0], [-1], 5, slice(2, 9, 3), np.arange(18) % 4 == 0, [[1, 2], [7, 1]], np.arange(0)],
)
def test_costly_rows_index_like_an_array(photos, index):
  found = describe(photos, CostlyColour)[index]
  np.testing.assert_array_equal(found, expected(photos)[index], strict=True)


@pytest.mark.parametrize("search_first", [False, True])
def test_unlabelled_negatives_and_a_search_share_their_work(photos, seen, search_first):
  negatives = unlabelled.negatives(photos[0].path.parent, seed=0)
  steps = [
    lambda: describe(negatives),
    lambda: [windows.rows(Picture(photo), MeanColour()) for photo in photos],
  ]
  steps.pop(search_first)()
  assert len(seen) == len(photos) * len(windows.propose(96, 64))
  seen.clear()
  steps.pop()()
  np.testing.assert_allclose(describe(negatives), expected(negatives), rtol=1e-3)
  assert not seen


def test_a_nameless_box_is_described_by_itself(photos, seen):
  describe([dataclasses.replace(photos[0], regions=(Region("", (0, 0, 96, 64)),))])
  assert len(seen) == 1
