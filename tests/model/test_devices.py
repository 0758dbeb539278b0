"""Several devices need a process of their own, so this file is also the script that one runs."""

import os
import subprocess
import sys
import tracemalloc
from pathlib import Path

import jax
import numpy as np
import pytest

import comparative_sim as cs
from comparative_sim.model import devices
from tests.core.oracles import KERNELS, ORACLES, histograms, machine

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
  env = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(DEVICES)}
  command = [sys.executable, "-m", "tests.model.test_devices", folder]
  subprocess.run(command, cwd=Path(__file__).parents[2], env=env, check=True)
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
  chunks = devices.chunks(count)
  assert {len(chunk) for chunk in chunks} == {len(devices.chunks(1)[0])}
  assert np.unique(chunks).tolist() == list(range(count))


@pytest.mark.parametrize("name", KERNELS)
def test_blocks_equal_the_oracle_and_a_row_scores_the_same_bits_in_any_company(name):
  rows, model = histograms(700), machine(3, 2)
  scorer = devices.scorer(KERNELS[name], model)
  together = scorer(rows)
  expected = np.inner(ORACLES[name](rows, model.centers), model.coefficients)
  np.testing.assert_allclose(together, expected, atol=1e-4)
  for chosen in ([5], np.arange(699, 0, -3), np.argsort(-rows.sum(1))[:9], slice(0)):
    np.testing.assert_array_equal(scorer(rows[chosen]), together[chosen])


def test_calls_on_several_threads_come_back_in_order_and_compile_once():
  traces = []

  @jax.jit
  def doubled(values):
    traces.append(values.shape)
    return 2 * values

  found = devices.over_categories(doubled, ((np.full(3, n),) for n in range(50)))
  assert [values[0] for values in found] == list(range(0, 100, 2))
  assert len(traces) == 1


def test_packed_rows_read_the_tables_as_the_core_does():
  rows, model = histograms(300), machine(3)
  expected = cs.core.tables.score(cs.core.tables.build(model, 8), rows)
  found = devices.scorer(KERNELS["intersection"], model, levels=8)(rows)
  np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize("name", ["intersection", "rbf"])
def test_new_row_counts_and_gammas_do_not_compile(name, caplog):
  def compiles(gamma, count):
    caplog.clear()
    with jax.log_compiles():
      devices.scorer(cs.core.Kernel(name, gamma), machine(300))(histograms(count))
    return "Compiling" in caplog.text

  assert compiles(1.0, 10)  # No other test has so many machines.
  assert not compiles(2.0, 777)


def test_a_memory_map_is_read_in_parts(tmp_path):
  np.save(tmp_path / "rows.npy", np.tile(histograms(1000).astype(np.float16), (100, 1)))
  rows, scorer = (
    np.load(tmp_path / "rows.npy", mmap_mode="r"),
    devices.scorer(KERNELS["rbf"], machine()),
  )
  expected = scorer(rows[:1000])
  tracemalloc.start()
  scores = scorer(rows)
  _, peak = tracemalloc.get_traced_memory()
  tracemalloc.stop()
  assert peak < rows.nbytes / 2
  np.testing.assert_array_equal(scores, np.tile(expected, 100))


def test_the_accelerator_path_equals_the_oracle(monkeypatch):
  monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
  rows, centers = histograms(4500), machine().centers
  found = devices.gram(KERNELS["intersection"], rows, centers)
  np.testing.assert_allclose(found, ORACLES["intersection"](rows, centers), rtol=1e-5, atol=1e-6)


if __name__ == "__main__":
  on_several_devices(Path(sys.argv[1]))
