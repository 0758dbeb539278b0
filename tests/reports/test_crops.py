import dataclasses
import io
import time

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from comparative_sim.photos import images
from comparative_sim.photos.regions import Region
from comparative_sim.reports import crops

LEFT, RIGHT = Region("left", (10, 10, 40, 40)), Region("right", (100, 50, 40, 40))


def colour(jpeg):
  return "RGB"[np.mean(Image.open(io.BytesIO(jpeg)), axis=(0, 1)).argmax()]


def test_large_photographs_are_cropped_one_at_a_time(photos, monkeypatch):
  monkeypatch.setattr("comparative_sim.photos.memory.PIXELS_AT_ONCE", 1)
  monkeypatch.setattr("cv2.getNumberOfCPUs", lambda: 64)
  held = []

  def count(picture, box):
    held.append(picture)
    time.sleep(0.02)  # Lets the other threads start.
    return len([held.pop(), *held])

  assert crops.from_photos([(photo, LEFT.box) for photo in photos], count) == [1] * len(photos)


def test_thumbnails_keep_their_order_and_decode_each_photograph_once(photos, monkeypatch):
  loaded, load = [], images.load
  monkeypatch.setattr(images, "load", lambda photo: loaded.append(photo.id) or load(photo))
  regions = [(photos[0], LEFT), (photos[1], RIGHT), (photos[0], RIGHT), (photos[1], LEFT)]
  assert [colour(jpeg) for jpeg in crops.thumbnails(regions, 32)] == [*"RBBR"]
  assert sorted(loaded) == ["photo 0", "photo 1"]


@given(st.integers(0, 1999), st.integers(0, 29), st.integers(1, 2000), st.integers(1, 30))
def test_any_box_gives_the_size_asked_for(x, y, width, height):
  box = (x, y, min(width, 2000 - x), min(height, 30 - y))
  assert max(Image.open(io.BytesIO(crops.crop(Image.new("RGB", (2000, 30)), box, 48))).size) == 48


def test_a_lost_photograph_is_blank_and_named(photos, tmp_path, caplog):
  lost = dataclasses.replace(photos[0], path=tmp_path / "gone.jpg")
  blank, kept = crops.thumbnails([(lost, LEFT), (photos[1], RIGHT)], 32)
  assert np.min(Image.open(io.BytesIO(blank))) > 200
  assert colour(kept) == "B"
  assert "gone.jpg" in caplog.text
