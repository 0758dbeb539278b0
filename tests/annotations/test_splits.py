"""Seeded splits."""

import dataclasses
from collections import Counter

import numpy as np
import pytest

from comparative_sim.annotations import splits
from comparative_sim.errors import InputError
from comparative_sim.photos.regions import FeatureSet, Photo, PhotoSet, Region


def photo_set(contents, suffix=".jpg"):
  photos = (
    Photo(f"{i}{suffix}", None, 9, 9, tuple(Region(name, (0, 0, 1, 1)) for name in names))
    for i, names in enumerate(contents)
  )
  return PhotoSet("", tuple(photos))


SCENES = photo_set(["ab"] * 40)


def held_out(dataset):
  return dataset.index.is_test.tolist()


def test_the_seed_decides_and_images_stay_whole():
  first, again, other = (held_out(splits.assign(SCENES, 0.25, seed)) for seed in (0, 0, 1))
  assert first == again != other
  assert first[::2] == first[1::2] and sum(first) == 20


def test_suffixes_empty_images_and_the_kind_of_data_do_not_change_the_split():
  expected = held_out(splits.assign(SCENES, 0.5, 0))
  assert held_out(splits.assign(photo_set(["ab"] * 40 + [""] * 5, ".png"), 0.5, 0)) == expected
  described = FeatureSet("", np.eye(80), SCENES.index, has_split=False)
  assert held_out(splits.assign(described, 0.5, 0)) == expected


def test_classes_are_split_in_proportion_and_each_keeps_an_example():
  index = splits.assign(photo_set("a" * 20 + "b" * 4 + "c"), 0.5, 0).index
  assert Counter(index.names[index.is_test].tolist()) == {"a": 10, "b": 2}


def test_an_own_split_is_kept_unless_nothing_is_to_be_tested():
  photos = (
    dataclasses.replace(p, split="train" if i else "test") for i, p in enumerate(SCENES.photos)
  )
  own = PhotoSet("", tuple(photos))
  assert splits.assign(own, 0.5, 0) == own
  assert not any(held_out(splits.assign(own, 0, 0)))
  reshuffled = held_out(splits.reshuffle(own, 1))
  assert sum(reshuffled) == 2 and reshuffled != held_out(own)


@pytest.mark.parametrize("fraction", [-0.1, 1, float("nan")])
def test_an_impossible_fraction_is_refused(fraction):
  with pytest.raises(InputError, match="test_fraction"):
    splits.assign(SCENES, fraction, 0)
