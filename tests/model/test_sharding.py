"""Several devices need a process of their own, so this file is also the script that one runs."""

import os
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

import comparative_sim as cs
from comparative_sim.model import sharding

DEVICES = 3
CATEGORIES = 101  # More than the devices take in one call, and no multiple of their number.
CONFIGS = {
  "projected": {"methods": ("comparative", "class_means"), "budget": 64},
  "online": {"solver": "online", "weighting": "printed", "steps": 200, "budget": 64},
}
NAMES = np.arange(240) % 60
FEATURES = np.random.default_rng(0).gamma(1 + 3 * np.eye(12)[NAMES % 12]) / 15


def fit(solver):
  similar = {f"n{i}": [f"n{i % 7}", f"n{i % 3 + 7}"] for i in range(10, 10 + CATEGORIES)}
  return cs.fit(FEATURES, [f"n{name}" for name in NAMES], similar, config=CONFIGS[solver])


def scores(model):
  return np.array([cs.score(model, FEATURES, method=method) for method in model.methods])


def on_several_devices(folder):
  assert jax.device_count() == DEVICES
  for solver in CONFIGS:
    cs.save(fit(solver), folder / f"{solver}-several")
    np.save(folder / f"{solver}.npy", scores(cs.load(folder / f"{solver}-one")))


@pytest.fixture(scope="module")
def models():
  return {solver: fit(solver) for solver in CONFIGS}


@pytest.fixture(scope="module")
def folder(models, tmp_path_factory):
  folder = tmp_path_factory.mktemp("sharding")
  for solver, model in models.items():
    cs.save(model, folder / f"{solver}-one")
  devices = {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(DEVICES)}
  subprocess.run([sys.executable, __file__, folder], env=os.environ | devices, check=True)
  return folder


@pytest.mark.parametrize("solver", CONFIGS)
def test_several_devices_train_what_one_does(solver, models, folder):
  expected = scores(models[solver])
  assert expected.shape[1:] == (len(FEATURES), CATEGORIES) and expected.std(1).min() > 0.05
  np.testing.assert_allclose(scores(cs.load(folder / f"{solver}-several")), expected, atol=1e-3)


@pytest.mark.parametrize("solver", CONFIGS)
def test_a_checkpoint_from_one_device_restores_on_several(solver, models, folder):
  np.testing.assert_allclose(np.load(folder / f"{solver}.npy"), scores(models[solver]), atol=1e-4)


@pytest.mark.parametrize("count", [1, 32, 33, 600])
def test_chunks_have_one_length_and_cover_every_category(count):
  chunks = sharding.chunks(count)
  assert {len(chunk) for chunk in chunks} == {sharding.chunk_size()}
  assert np.unique(chunks).tolist() == list(range(count))


if __name__ == "__main__":
  on_several_devices(Path(sys.argv[1]))
