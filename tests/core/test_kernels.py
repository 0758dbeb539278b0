import tracemalloc

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from sklearn.metrics import pairwise

from comparative_sim.model.old import kernels
from comparative_sim.model.old.buffer import Machine
from comparative_sim.model.old.kernels import Kernel

WIDTH, BUDGET = 37, 21
KERNELS = {
  "intersection": Kernel("intersection"),
  "chi2": Kernel("chi2"),
  "rbf": Kernel("rbf", gamma=0.3),
  "linear": Kernel("linear"),
  "custom": Kernel("custom", function=lambda x, z: jnp.exp(-0.2 * jnp.abs(x - z).sum())),
}
ORACLES = {
  "intersection": lambda x, z: np.minimum(x[:, None], z).sum(-1),
  # scikit-learn's is -sum (x - z)^2 / (x + z) = sum 4 x z / (x + z) - sum x - sum z.
  "chi2": lambda x, z: (pairwise.additive_chi2_kernel(x, z) + x.sum(1)[:, None] + z.sum(1)) / 2,
  "rbf": lambda x, z: pairwise.rbf_kernel(x, z, gamma=0.3),
  "linear": pairwise.linear_kernel,
  "custom": lambda x, z: pairwise.laplacian_kernel(x, z, gamma=0.2),
}
every_kernel = pytest.mark.parametrize("name", kernels.NAMES)


def histograms(count, seed=0):
  """Rows that range from empty to full."""
  rng = np.random.default_rng(seed)
  return rng.random((count, WIDTH)) * (rng.random((count, WIDTH)) < rng.random((count, 1)) ** 2)


def machine(*leading):
  return Machine(histograms(BUDGET, 1), np.random.default_rng(2).normal(size=(*leading, BUDGET)))


@every_kernel
@pytest.mark.parametrize("count", [1, 4500])
def test_matrix_equals_the_oracle(name, count):
  rows, centers = histograms(count), histograms(BUDGET, 1)
  result = kernels.matrix(KERNELS[name], rows, centers)
  np.testing.assert_allclose(result, ORACLES[name](rows, centers), rtol=1e-5, atol=1e-6)


@every_kernel
def test_diagonal_equals_the_oracle(name):
  rows = histograms(300)
  expected = np.diag(ORACLES[name](rows, rows))
  np.testing.assert_allclose(kernels.diagonal(KERNELS[name], rows), expected, rtol=1e-5)


@given(hnp.arrays(np.float32, (9, 5), elements=st.sampled_from([0, 0, 0, -1, 0.25, 3])))
def test_intersection_is_right_for_values_of_any_sign(values):
  for rows, centers in [(values, values), (values, np.abs(values))]:
    result = kernels.matrix(KERNELS["intersection"], rows, centers)
    np.testing.assert_array_equal(result, ORACLES["intersection"](rows, centers))


@pytest.mark.parametrize("leading", [(), (3,), (3, 2)])
def test_apply_keeps_leading_axes(leading):
  rows, model = histograms(300), machine(*leading)
  scores = kernels.apply(KERNELS["intersection"], model, rows)
  assert scores.shape == (300, *leading)
  expected = np.inner(ORACLES["intersection"](rows, model.centers), model.coefficients)
  np.testing.assert_allclose(scores, expected, atol=2e-5)


@every_kernel
def test_a_row_scores_the_same_bits_in_any_company(name):
  rows, model = histograms(700), machine(3)
  together = kernels.apply(KERNELS[name], model, rows)
  for chosen in ([5], np.arange(699, 0, -3), np.argsort(-rows.sum(1))[:9]):
    apart = kernels.apply(KERNELS[name], model, rows[chosen])
    np.testing.assert_array_equal(apart, together[chosen])


@every_kernel
def test_no_rows_give_no_results(name):
  assert kernels.matrix(KERNELS[name], histograms(0), histograms(BUDGET)).shape == (0, BUDGET)
  assert kernels.apply(KERNELS[name], machine(3), histograms(0)).shape == (0, 3)


@pytest.mark.parametrize("name", ["intersection", "rbf"])
def test_new_row_counts_and_gammas_do_not_compile(name, caplog):
  def compiles(gamma, count, model):
    caplog.clear()
    with jax.log_compiles():
      kernels.apply(Kernel(name, gamma), model, histograms(count))
      kernels.diagonal(Kernel(name, gamma), histograms(count))
    return "Compiling" in caplog.text

  model = machine(len(name) + 20)  # A shape that no other test has compiled.
  assert compiles(1.0, 10, model)
  assert not compiles(2.0, 777, model) or jax.default_backend() != "cpu"


@pytest.mark.parametrize("name", ["intersection", "rbf"])
def test_a_memory_map_is_read_in_parts(name, tmp_path):
  np.save(tmp_path / "rows.npy", np.tile(histograms(1000).astype(np.float16), (200, 1)))
  rows = np.load(tmp_path / "rows.npy", mmap_mode="r")
  expected = kernels.apply(KERNELS[name], machine(), rows[:1000])
  tracemalloc.start()
  scores = kernels.apply(KERNELS[name], machine(), rows)
  _, peak = tracemalloc.get_traced_memory()
  tracemalloc.stop()
  assert peak < rows.nbytes / 2
  np.testing.assert_array_equal(scores, np.tile(expected, 200))


@every_kernel
def test_the_accelerator_path_equals_the_oracle(name, monkeypatch):
  monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
  rows, centers = histograms(4500), histograms(BUDGET, 1)
  result = kernels.matrix(KERNELS[name], rows, centers)
  np.testing.assert_allclose(result, ORACLES[name](rows, centers), rtol=1e-5, atol=1e-6)


def test_mistakes_are_named():
  with pytest.raises(ValueError, match="no kernel 'gauss'"):
    Kernel("gauss")
  with pytest.raises(ValueError, match="needs a function"):
    Kernel("custom")
  with pytest.raises(ValueError, match="same width"):
    kernels.matrix(KERNELS["intersection"], np.ones((2, 4)), np.ones((2, 3)))
