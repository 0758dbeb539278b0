"""Checkpoints that were written once and kept, from `fixtures/make.py`."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import comparative_sim as cs
from comparative_sim.cli import preparing
from comparative_sim.storage import arrays
from tests.storage.fixtures import make


@pytest.fixture(params=range(1, arrays.FORMAT_VERSION + 1))
def folder(request, tmp_path):
  """A copy, since loading leaves a lock file."""
  name = f"format{request.param}"
  return shutil.copytree(Path(make.__file__).parent / name, tmp_path / name)


@pytest.mark.parametrize("name", ["features", "sift"])
def test_it_gives_the_scores_that_it_gave_when_it_was_written(folder, name):
  model, expected = cs.load(folder / name), dict(np.load(folder / name / "expected.npz"))
  features = expected.pop("features")
  assert model.methods == tuple(expected)
  for method, scores in expected.items():
    np.testing.assert_allclose(cs.score(model, features, method=method), scores, atol=1e-4)


def test_it_can_still_learn_a_category(folder):
  features = np.load(folder / "sift" / "expected.npz")["features"]
  grown = cs.add(cs.load(folder / "sift"), "flat", "level")
  assert cs.score(grown, features)[:, -1].argmax() == 2


def test_its_codebook_still_gives_the_same_histograms(folder):
  descriptor = cs.load(folder / "sift").general.descriptor
  found = preparing.describe([make.photo(folder)], {"general": descriptor})["general"]
  # Another build of OpenCV may give a few patches another word.
  np.testing.assert_allclose(
    found, np.load(folder / "sift" / "expected.npz")["features"], atol=0.05
  )


def test_it_can_be_saved_again_and_knows_what_was_added(folder):
  model, features = (
    cs.load(folder / "features"),
    np.load(folder / "features/expected.npz")["features"],
  )
  cs.save(model, folder / "again")
  np.testing.assert_array_equal(
    *(cs.score(m, features) for m in (cs.load(folder / "again"), model))
  )
  assert model.added == ("tiger",)
  assert any("baselines a discount" in note for note in model.notes) == (folder.name == "format1")
