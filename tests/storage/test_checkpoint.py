"""Saving and loading models."""

import dataclasses
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import orbax.checkpoint as ocp
import pytest

import comparative_sim as cs
from comparative_sim.features.siglip import Siglip
from comparative_sim.model import add as adding
from comparative_sim.model.model import NameAspect, RangeCalibration
from tests.model import world
from tests.model.world import TEST, TRAIN


def _plain(value):
  """Returns a model, or a part of one, as nested built-in values that compare by content."""
  if dataclasses.is_dataclass(value):
    return {field.name: _plain(getattr(value, field.name)) for field in dataclasses.fields(value)}
  if isinstance(value, np.ndarray | jax.Array):
    return value.dtype.kind, value.tolist()
  if isinstance(value, dict):
    return [(key, _plain(inner)) for key, inner in value.items()]
  return tuple(map(_plain, value)) if isinstance(value, tuple) else value


def test_every_part_of_a_model_comes_back(tmp_path):
  odd = "Sha.pe/é"  # No name for a leaf.
  described = {"general": world.aspect(TRAIN.features), odd: world.aspect(TRAIN.features, "shape")}
  similar = {"serval": {"general": "cat", "shape": "oak"}, "<b>=1+1 é": "hen"}
  given = world.problem(described, similar, {"serval": "wild", "oak": "wild"})
  given = dataclasses.replace(given, thumbnails=lambda rows: [b"\0" * (r % 3) for r in rows])
  is_right = np.array([True, False])
  examples = adding.Examples(dict.fromkeys(described, TEST.features[:2]), is_right, (), ~is_right)
  request = adding.Addition("caracal", "cat", "oak", "tufts")
  model = adding.add(world.learn(given, discount=0.2), request, examples)
  rows = TEST.features
  name = NameAspect(
    "fused", Siglip(), rows[:2], rows[2:6], rows[6:9], RangeCalibration(*rows[:2, :3])
  )
  model = dataclasses.replace(model, aspects={**model.aspects, "name": name})
  assert model.known and model.notes and model.sample.lookalikes["caracal"]

  cs.save(model, tmp_path)
  assert _plain(cs.load(tmp_path)) == _plain(model)
  assert len(list(tmp_path.glob("checkpoint/arrays/*.rows"))) == 1  # Both aspects have the same.


def test_plain_orbax_restores_a_machine_that_the_core_scores(tmp_path):
  cs.save(world.model(), tmp_path)
  general = ocp.StandardCheckpointer().restore(tmp_path / "checkpoint/arrays")["aspects"]["general"]
  machine = cs.core.Machine(**general["machine"])
  raw = cs.core.score(machine, TEST.features, cs.core.Kernel("intersection"))
  low, high = general["calibration"]["low"], general["calibration"]["high"]
  expected = cs.score(world.model(), TEST.features)
  np.testing.assert_allclose(((raw - low) / (high - low))[..., 0], expected, atol=1e-4)


def test_another_process_gives_the_same_scores(tmp_path):
  cs.save(world.model(), tmp_path / "run")
  np.save(tmp_path / "features.npy", TEST.features)
  script = (
    "import numpy as np, comparative_sim as cs\n"
    "np.save('scores.npy', cs.score(cs.load('run'), np.load('features.npy')))"
  )
  subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
  np.testing.assert_array_equal(
    np.load(tmp_path / "scores.npy"), cs.score(world.model(), TEST.features)
  )


@pytest.mark.parametrize("solver", ["projected", "online"])
def test_a_loaded_model_scores_and_grows_like_the_original(solver, tmp_path):
  model = world.fit(solver=solver)
  cs.save(model, tmp_path)
  original, loaded = (
    cs.score(cs.add(m, "caracal", "cat", examples=TEST.features[:2]), TEST.features)
    for m in (model, cs.load(tmp_path / "checkpoint"))
  )
  np.testing.assert_array_equal(loaded, original)


def test_a_kernel_function_must_be_supplied_again(tmp_path):
  def kernel(x, z):
    return jnp.sqrt(x) @ jnp.sqrt(z)

  model = world.fit(kernel=kernel)
  cs.save(model, tmp_path)
  with pytest.raises(cs.InputError, match="kernel=function"):
    cs.load(tmp_path)
  np.testing.assert_array_equal(
    cs.score(cs.load(tmp_path, kernel=kernel), TEST.features), cs.score(model, TEST.features)
  )


def test_a_model_is_replaced_only_on_request(tmp_path):
  other = world.fit({"caracal": "cat"})
  cs.save(world.model(), tmp_path)
  with pytest.raises(cs.InputError, match="overwrite=True"):
    cs.save(other, tmp_path)
  assert cs.load(tmp_path).categories == world.model().categories
  cs.save(other, tmp_path, overwrite=True)
  assert cs.load(tmp_path).categories == ("caracal",)


def test_bad_paths_and_swapped_arguments_get_a_message(tmp_path):
  with pytest.raises(cs.InputError, match=r"no folder .*missing"):
    cs.load(tmp_path / "missing")
  with pytest.raises(cs.InputError, match="no checkpoint"):
    cs.load(tmp_path)
  with pytest.raises(cs.InputError, match="must be a model"):
    cs.save(tmp_path, world.model())
