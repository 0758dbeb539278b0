import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

from comparative_sim import core
from comparative_sim.core import Kernel
from tests.core.oracles import KERNELS, ORACLES, histograms, machine

gram, score = jax.jit(core.gram), jax.jit(core.score)


@pytest.mark.parametrize("name", core.kernels.NAMES)
def test_the_gram_matrix_equals_the_oracle(name):
  rows, centers = histograms(30), machine().centers
  expected = ORACLES[name](rows, centers)
  np.testing.assert_allclose(gram(KERNELS[name], rows, centers), expected, rtol=1e-5, atol=1e-6)
  assert jax.eval_shape(core.gram, KERNELS[name], rows[:0], centers).shape == (0, len(centers))


@given(hnp.arrays(np.float32, (9, 5), elements=st.sampled_from([0, 0, 0, -1, 0.25, 3])))
def test_intersection_is_right_for_values_of_any_sign(values):
  found = gram(Kernel("intersection", bias=2.0), values, values)
  np.testing.assert_array_equal(found, ORACLES["intersection"](values, values) + 2)


def test_scores_keep_leading_axes_and_take_one_row_or_a_plain_function():
  rows, model = histograms(30), machine(3, 2)
  expected = np.inner(ORACLES["intersection"](rows, model.centers), model.coefficients)
  np.testing.assert_allclose(score(model, rows, KERNELS["intersection"]), expected, atol=2e-5)
  one = jax.jit(lambda row: core.score(model, row, lambda x, z: jnp.minimum(x, z).sum()))(rows[4])
  np.testing.assert_allclose(one, expected[4], atol=2e-5)


def test_a_score_has_the_derivatives_of_its_formula():
  row, model = histograms(3)[2], machine()
  slopes = jax.jit(jax.grad(core.score, (0, 1, 2)))(model, row, KERNELS["rbf"])
  similarities, offsets = ORACLES["rbf"](row[None], model.centers)[0], row - model.centers
  terms = model.coefficients * similarities
  np.testing.assert_allclose(slopes[0].coefficients, similarities, atol=1e-5)
  np.testing.assert_allclose(slopes[1], -2 * 0.3 * terms @ offsets, atol=1e-5)
  np.testing.assert_allclose(slopes[2].gamma, -terms @ (offsets**2).sum(1), rtol=1e-4)


def test_mistakes_are_named():
  with pytest.raises(ValueError, match="no kernel 'gauss'"):
    Kernel("gauss")
  with pytest.raises(ValueError, match="needs a function"):
    Kernel("custom")
  with pytest.raises(ValueError, match="same width"):
    core.gram(KERNELS["intersection"], np.ones((2, 4)), np.ones((2, 3)))
