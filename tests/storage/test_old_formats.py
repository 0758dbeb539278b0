"""Checkpoints that were written once and kept, from `fixtures/make.py`."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import comparative_sim as cs
from comparative_sim.model import sources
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
  found = sources.describe([make.photo(folder)], {"general": descriptor})["general"]
  # Another build of OpenCV may give a few patches another word.
  np.testing.assert_allclose(
    found, np.load(folder / "sift" / "expected.npz")["features"], atol=0.05
  )
