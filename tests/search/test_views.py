"""Smoothing against a NumPy transcription, and how a fixed camera's visits are judged."""

import numpy as np
import pytest

import comparative_sim as cs
from comparative_sim.search import space
from tests.index.helpers import Colours, Home
from tests.trap_frames import PALE, frame, save, walk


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


@pytest.fixture(scope="module")
def trap(tiny_presets, tmp_path_factory):
  """Two brown walks and two pale ones, each with a bare last frame, and then a bare visit."""
  home = Home(tmp_path_factory.mktemp("trap"), Colours())
  for day, coat in enumerate([(), (PALE,), (), (PALE,)], 1):
    save(home / "photos", [*walk(4, *coat)[0], frame()], day)
  save(home / "photos", [frame() for _ in range(3)], 5)
  home.update()
  return cs.Index(home / "my.index", encoder=Colours())


def test_a_mark_on_one_frame_finds_other_visits_by_a_frame_that_shows_the_animal(trap):
  snapshot = trap.snapshot()
  frames = snapshot.photographs(np.argsort(snapshot.times))
  trap.answer([frames[1].digest], ["brown one"])
  trap.answer([frames[6].digest], ["pale one"])
  skip = [each.digest for each in frames[:10]]
  for name, visit in (("brown one", frames[10:15]), ("pale one", frames[15:20])):
    hit = trap.search(name, use_name=False, by_event=True, skip=skip).hits[0]
    assert hit.digest in [each.digest for each in visit[:4]]
    assert hit.box[2] < hit.photo.width / 2
    assert len(hit.frames) == 4


def test_a_visit_where_nothing_moves_is_the_likeliest_to_be_empty(trap):
  scores = trap.scores([cs.Query("fox")])
  assert {"person", "vehicle"} < set(scores.names)
  empty = scores.empty[np.argsort(scores.snapshot.times)]
  assert empty[20:].min() > empty[:20].max()
