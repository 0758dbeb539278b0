"""Aspects, attributes, their fusion, and the partition."""

import dataclasses

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import comparative_sim as cs
from comparative_sim.annotations import similarity
from comparative_sim.cli import preparing
from comparative_sim.features.sift import Scene
from comparative_sim.model import score
from comparative_sim.model.problem import TrainingData
from comparative_sim.model.sample import RegionLabels
from tests.model import world
from tests.model.world import SIMILAR, TEST, TRAIN

NOISE = np.random.default_rng(0).permutation(TRAIN.features)


def _scores(model):
  features = dict.fromkeys(model.aspects, TEST.features)
  columns = np.arange(len(model.table))
  by_aspect = score.by_aspect(model, features, columns, ["comparative"])[0]["comparative"]
  return by_aspect, score.final(model, features, columns)


@pytest.fixture(scope="module")
def model():
  described = {
    "general": world.aspect(TRAIN.features, role="reported"),
    "texture": world.aspect(TRAIN.features, "texture", weight=0.6),
    "shape": world.aspect(TRAIN.features, "shape", weight=0.2),
    "striped": world.aspect(TRAIN.features, "striped", "attribute", 0.2),
    "box": world.aspect(TRAIN.features, role="control"),
  }
  similar = {
    "tiger": {"general": "cat", "texture": "zebra", "shape": "leopard", "striped": "zebra"},
    "okapi": {"general": "horse", "texture": "zebra"},
    "serval": "leopard",
    "goose": {"texture": "hen", "shape": "duck"},
  }
  return world.learn(world.problem(described, similar), learn_fusion=False)


def test_the_final_score_is_the_weighted_mean_of_what_a_category_has(model):
  by_aspect, final = _scores(model)
  general, texture, shape, striped = (
    by_aspect[name].T for name in ("general", "texture", "shape", "striped")
  )
  expected = [
    0.6 * texture[0] + 0.2 * shape[0] + 0.2 * striped[0],
    0.75 * texture[1] + 0.25 * general[1],
    general[2],
    0.75 * texture[3] + 0.25 * shape[3],
  ]
  np.testing.assert_allclose(final.T, expected, atol=1e-6, equal_nan=False)
  assert np.isnan(striped).all(1).tolist() == [False, True, True, True]


def test_each_aspect_learns_from_its_own_rows_and_general_borrows_them(model):
  by_aspect, _ = _scores(model)
  for aspect, category, like in [("texture", "okapi", "zebra"), ("general", "goose", "hen; duck")]:
    np.testing.assert_allclose(
      by_aspect[aspect][:, model.categories.index(category)],
      world.scores(world.fit({category: like}), category),
      atol=1e-4,
    )


def test_a_fused_model_takes_its_aspects_by_name_traced_or_not(model):
  features, expected = dict.fromkeys(model.aspects, TEST.features), _scores(model)[1]
  np.testing.assert_array_equal(cs.score(model, features), expected)
  np.testing.assert_allclose(jax.jit(cs.score)(model, features), expected, atol=1e-4)
  slopes = jax.jit(jax.grad(lambda rows: cs.score(model, rows).sum()))(features)
  assert all(np.isfinite(slope).all() for slope in slopes.values())
  with pytest.raises(cs.InputError, match="fuses several aspects"):
    cs.score(model, TEST.features)


@given(
  arrays(np.float32, (3, 4, 2), elements=st.floats(-2, 2, width=32)),
  arrays(bool, (2, 2)),
  st.lists(st.floats(0.01, 10), min_size=3, max_size=3),
)
def test_fusing_is_a_masked_average(scores, missing, weights):
  scores[1:] = np.where(missing[:, None], np.nan, scores[1:])
  fused = score.fuse(dict(zip("abc", scores, strict=True)), dict(zip("abc", weights, strict=True)))
  expected = np.ma.average(np.ma.masked_invalid(scores), axis=0, weights=weights)
  np.testing.assert_allclose(fused, expected, atol=1e-5)


def test_learned_weights_leave_out_an_aspect_that_is_noise():
  described = {
    "general": world.aspect(TRAIN.features, weight=0.1),
    "noise": world.aspect(NOISE, weight=0.7),
    "rare": world.aspect(TRAIN.features, "rare", "attribute", 0.2),
  }
  similar = SIMILAR | {"tiger": {"general": SIMILAR["tiger"], "rare": "zebra"}}
  weights = world.learn(world.problem(described, similar)).fusion["comparative"]
  assert weights["general"] > 0.65 and 0 < weights["noise"] < 0.15
  assert weights["rare"] == pytest.approx(0.2)  # Too few categories have it to learn from.
  assert sum(weights.values()) == pytest.approx(1)


def test_a_scene_is_similar_if_it_contains_a_prototype():
  """Every image has a wall. Those with a zebra are told from the rest by their first bin."""
  scenes = np.eye(world.WIDTH, dtype=np.float32)[:2]
  names = np.array(["wall", "zebra"] * 8 + ["wall", "hen"] * 8)
  rows = np.arange(len(names))
  source = world.aspect(scenes.repeat(16, axis=0))
  given = TrainingData(
    RegionLabels(names, (rows // 2).astype(str), rows),
    {"general": dataclasses.replace(source, descriptor=Scene())},
    similarity.from_mapping({"okapi": "zebra", "goose": "hen"}, {"wall": 16, "zebra": 8, "hen": 8}),
  )
  np.testing.assert_allclose(cs.score(world.learn(given), scenes), np.eye(2), atol=1e-4)


def test_a_partition_takes_prototypes_from_outside_and_negatives_from_inside():
  partition = dict.fromkeys(["serval", "leopard", "zebra"], "wild") | {"cat": "home"}
  model = world.learn(world.problem(partition=partition))
  assert model.methods == ("comparative", "unpartitioned")
  assert model.likenesses()[0].similar == ("cat",)
  by_hand = world.fit({"serval": "cat"}, dissimilar={"serval": "leopard; zebra"})
  for found, expected in [
    (world.scores(model, "serval"), world.scores(by_hand, "serval")),
    (world.scores(model, "serval", method="unpartitioned"), world.scores(world.fit(), "serval")),
    (world.scores(model, "okapi"), world.scores(world.fit(), "okapi")),  # It has no partition.
  ]:
    np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize(
  ("attributes", "more"), [(False, {}), (True, {"shiny": ("attribute", "general")})]
)
def test_the_table_decides_which_aspects_are_used(attributes, more):
  table = similarity.from_mapping({"okapi": {"shape": "horse", "shiny": "horse"}}, {"horse": 1})
  config = cs.get_config(
    "aspects", attributes=attributes, aspects={"general": {"descriptor": "phog"}}
  )
  declared = preparing.declared_aspects(table, config)
  assert {name: (aspect.role, aspect.descriptor) for name, aspect in declared.items()} == {
    "general": ("reported", "phog"),
    "shape": ("fused", "phog"),
    "box": ("control", "geometry"),
    "colour": ("reported", "colour"),
    **more,
  }
