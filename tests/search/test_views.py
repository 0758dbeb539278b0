"""Smoothing against a NumPy transcription, and how a fixed camera's visits are judged."""

import numpy as np

import comparative_sim as cs
from comparative_sim.search import space


def test_a_row_is_averaged_twice_with_its_mutual_neighbours(built_species):
  (search,) = built_species.learn([cs.Query("a0")])
  views, config = search.scorer.views, search.scorer.config
  rows = views.sample.space.rows(views.records(np.arange(len(views))))
  cosines = rows.appearance.astype(float) @ rows.appearance.T - 2 * np.eye(len(views))
  is_near = cosines >= np.sort(cosines, 0)[-config.neighbours] - 1e-4
  weights = is_near * np.exp(config.sharpness * (cosines - 1))
  weights += config.own_weight * np.eye(len(views))
  twice = np.linalg.matrix_power(weights / weights.sum(1, keepdims=True), 2)
  np.testing.assert_allclose(views.table.rows.meaning, twice @ rows.meaning, atol=2e-3)
  expected = space.unit(twice @ rows.appearance)
  np.testing.assert_allclose(views.table.rows.appearance, expected, atol=2e-3)
