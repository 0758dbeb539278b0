"""`add`: several categories, and marks that are repeated, changed, taken back or moved."""

import dataclasses
import os
import shutil

import numpy as np
import pytest

import comparative_sim as cs
from comparative_sim.index import marks


@pytest.fixture
def card(demo, tmp_path):
  """Returns a function that fills a folder with IMG_0.jpg and IMG_1.jpg."""

  def fill(name, first):
    (tmp_path / name).mkdir()
    for number, path in enumerate(sorted(demo.photos.iterdir())[first : first + 2]):
      shutil.copy(path, tmp_path / name / f"IMG_{number}.jpg")
    return tmp_path / name

  return fill


def mark_on(path, verdict, category="tiger"):
  return marks.Mark(category, path.name, path, (5, 5, 60, 50), verdict, digest=marks.digest(path))


def saved(folder, *marked):
  marks.write(folder / "new-marks.json", marked)
  return folder / "new-marks.json"


def examples(run, category="tiger"):
  model = cs.load(run)
  return model.examples[model.categories.index(category)]


def test_marks_count_once_and_can_be_taken_back(cli, photo_run, card, results, tmp_path):
  before = cs.load(photo_run).general.rows
  count, folder = examples(photo_run), card("a", 0)
  first, second = mark_on(folder / "IMG_0.jpg", "right"), mark_on(folder / "IMG_1.jpg", "similar")
  said = cli.add(workdir=photo_run, examples=saved(tmp_path, first, second))
  assert "from 1 example, 1 similar hit." in cli.messages
  assert "out of date" in said
  assert examples(photo_run) == count + 1

  files = results(photo_run).files()
  for learned in (tmp_path / "new-marks.json", photo_run / "marks.json"):
    assert "nothing that the run" in cli.add(workdir=photo_run, examples=learned)
    assert "Learning" not in cli.messages
  assert results(photo_run).files() == files

  second = dataclasses.replace(second, verdict="right")
  cli.add(workdir=photo_run, examples=saved(tmp_path, first, second))
  assert "learned before: 1." in cli.messages
  assert "from 1 example." in cli.messages
  history = marks.read(photo_run / "marks.json")
  assert [dataclasses.replace(mark, changed=None) for mark in history] == [first, second]

  shutil.rmtree(folder)
  withdrawn = (dataclasses.replace(mark, verdict=marks.WITHDRAWN) for mark in (first, second))
  cli.add(workdir=photo_run, examples=saved(tmp_path, *withdrawn))
  assert examples(photo_run) == count
  assert marks.read(photo_run / "marks.json") == []
  np.testing.assert_array_equal(cs.load(photo_run).general.rows, before)


@pytest.mark.parametrize("is_dated", [False, True])
def test_an_old_file_undoes_no_correction(cli, photo_run, card, tmp_path, is_dated):
  count, photos = examples(photo_run), sorted(card("a", 0).iterdir())
  for time, verdicts in [(1, ["right", "right"]), (2, ["wrong", marks.WITHDRAWN])]:
    changed = 1000 * time if is_dated else None
    made = (dataclasses.replace(m, changed=changed) for m in map(mark_on, photos, verdicts))
    marks.write(file := tmp_path / f"{time}.json", made)
    if not is_dated:
      os.utime(file, (time, time))
    cli.add(workdir=photo_run, examples=file)
  assert "nothing that the run" in cli.add(workdir=photo_run, examples=tmp_path / "1.json")
  assert "corrected after this file: 2." in cli.messages
  assert examples(photo_run) == count
  assert [mark.verdict for mark in marks.read(photo_run / "marks.json")] == ["wrong"]


def test_a_mark_is_learned_only_from_its_own_pixels(cli, photo_run, card, tmp_path):
  file = saved(tmp_path, mark_on(card("a", 0) / "IMG_0.jpg", "right"))
  (tmp_path / "a").rename(tmp_path / "moved")
  (tmp_path / "moved/IMG_0.jpg").rename(tmp_path / "moved/renamed.jpg")
  assert "not to be found" in cli.refusal("add", workdir=photo_run, examples=file)
  for flags in ({"data": card("b", 2)}, {"data": card("a", 2)}, {}):
    assert "content differs" in cli.refusal("add", workdir=photo_run, examples=file, **flags)
  cli.add(workdir=photo_run, examples=file, data=tmp_path / "moved")
  assert marks.read(photo_run / "marks.json")[0].path == tmp_path / "moved/renamed.jpg"


def test_marks_without_a_digest_saved_over_the_history(cli, photo_run, card):
  count = examples(photo_run)
  old = dataclasses.replace(mark_on(card("a", 0) / "IMG_0.jpg", "right"), digest=None)
  marks.write(photo_run / "marks.json", [old])
  cli.add(workdir=photo_run, examples=photo_run / "marks.json")
  assert examples(photo_run) == count + 1
  withdrawn = dataclasses.replace(old, verdict=marks.WITHDRAWN)
  cli.add(workdir=photo_run, examples=saved(photo_run, withdrawn))
  assert examples(photo_run) == count


def test_several_categories_at_once(cli, feature_run, feature_job, tmp_path):
  features = np.load(feature_job["data"])["features"][:3] + 5
  np.savez(tmp_path / "new.npz", features=features, names=["x", "y", "y"])
  cli.add(workdir=feature_run, category="x; y", like="common 1", examples=tmp_path / "new.npz")
  assert [examples(feature_run, name) for name in "xy"] == [1, 2]
  for flags, message in [
    ({"examples": tmp_path / "nowhere.json"}, "no file or folder at"),
    ({"examples": tmp_path / "new.npz"}, "is not a marks file"),
    ({"category": "z; x", "like": "common 1"}, "already has 'x'"),
    ({"category": "v; w", "description": "round"}, "one category"),
  ]:
    assert message in cli.refusal("add", workdir=feature_run, **flags)
