import csv
from collections import Counter
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image, ImageDraw

from comparative_sim.annotations import similarity
from comparative_sim.annotations.demo import scenes, world
from comparative_sim.errors import InputError


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
  return scenes.write(tmp_path_factory.mktemp("demo"))


def names_by_scene(demo, split):
  return {
    stem: [name.text for name in ElementTree.parse(demo.data / f"{stem}.xml").iter("name")]
    for stem in (demo.data / f"{split}.txt").read_text().split()
  }


def counts(demo, split):
  return Counter(name for names in names_by_scene(demo, split).values() for name in names)


def test_the_splits_share_out_all_the_images(demo):
  stems = [*names_by_scene(demo, "train"), *names_by_scene(demo, "test")]
  assert sorted(stems) == sorted(image.stem for image in demo.data.glob("*.jpg"))


def test_the_tables_are_sound_and_the_categories_rare(demo, caplog):
  train, test = counts(demo, "train"), counts(demo, "test")
  table = similarity.read(demo.similar, {name: train[name] for name in train + test})
  assert not caplog.messages
  assert 0.4 < np.mean([train[category.name] == 0 for category in table]) < 0.6
  for category in table:
    assert train[category.name] < 7 <= test[category.name]
    assert category.type
    assert set(category.aspects) - {"striped"} == {"general", "texture", "shape", "scene", "colour"}
    assert all(train[name] >= 20 for like in category.aspects.values() for name in like.similar)
  assert any("striped" in category.aspects for category in table)
  assert set(similarity.read_partition(demo.partition)) == set(test)


def test_most_test_scenes_have_three_rare_names_to_match(demo):
  rare = {thing.name for thing in world.RARE}
  assert np.mean([len(rare & set(n)) >= 3 for n in names_by_scene(demo, "test").values()]) > 0.8


def test_the_serval_is_only_in_the_photographs_without_annotation(demo):
  truth = list(csv.DictReader(demo.photos.with_suffix(".csv").read_text().splitlines()))
  assert {row["image"] for row in truth} == {file.name for file in demo.photos.iterdir()}
  assert sum(row["name"] == "serval" for row in truth) >= 5
  assert "serval" not in counts(demo, "train") + counts(demo, "test")
  assert "serval" not in demo.similar.read_text()


@pytest.mark.parametrize("thing", world.COMMON + world.RARE, ids=lambda thing: thing.name)
def test_an_outline_covers_what_was_painted(thing):
  empty, _ = scenes.scene(thing.setting, [], np.random.default_rng(0))
  pixels, [(name, outline)] = scenes.scene(thing.setting, [thing], np.random.default_rng(0))
  painted = np.abs(pixels.astype(int) - empty).max(-1) > 25
  mask = Image.new("1", (scenes.WIDTH, scenes.HEIGHT))
  ImageDraw.Draw(mask).polygon(outline.ravel().tolist(), 1)
  assert name == thing.name
  assert (painted & mask).sum() / (painted | mask).sum() > 0.6


def test_the_seed_decides_every_file(tmp_path, monkeypatch):
  monkeypatch.setattr(scenes, "_deal", lambda *args, deal=scenes._deal: deal(*args)[:2])

  def files(name, seed):
    scenes.write(folder := tmp_path / name, seed)
    return {file.relative_to(folder): file.read_bytes() for file in folder.rglob("*.*")}

  assert files("a", 1) == files("b", 1) != files("c", 2)


def test_a_place_that_cannot_be_written_is_refused(tmp_path):
  (tmp_path / "file").touch()
  with pytest.raises(InputError, match="Cannot write the demo"):
    scenes.write(tmp_path / "file")
