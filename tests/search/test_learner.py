"""The learner against an exact solver of Eq. 2, and how it is compiled."""

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize
from sklearn.metrics.pairwise import rbf_kernel

import comparative_sim as cs
from comparative_sim import core
from comparative_sim.search import learner
from tests.search import world
from tests.search.world import by_species


@pytest.fixture
def compilations():
  """Grows by one for each function that JAX prepares, even if it is in the cache on disk."""
  made = []

  def listen(event, seconds, **about):
    made.extend([about] * ("to_mlir" in event))

  jax.monitoring.register_event_duration_secs_listener(listen)
  yield made
  jax.monitoring.unregister_event_duration_listener(listen)


def unit(rows):
  return (rows / np.linalg.norm(rows, axis=1, keepdims=True)).astype(np.float32)


def hinges(problem, baseline2):
  """Returns Eq. 2's weights [H], signs [H, N] and margins [H], of the hinges on signs @ scores."""
  slots = np.eye(len(problem.prior))
  marked, rest = np.split(slots, [len(problem.own)])
  similar, shares = (
    marked[problem.similar > 0],
    problem.alpha * problem.similar[problem.similar > 0],
  )
  terms = [(problem.own, marked), (problem.others, -slots)]
  if baseline2:
    terms += [(shares, similar), (np.full(len(rest), problem.alpha / len(rest)), -rest)]
  else:
    terms += [(shares.repeat(len(rest)) / len(rest), np.vstack(similar[:, None] - rest))]
  weights, signs = map(np.concatenate, zip(*terms, strict=True))
  margins = np.ones(len(weights))
  return weights, signs, margins


def solved(weights, signs, margins, prior, gram, regularization):
  """Returns the best scores. The dual is a quadratic within bounds."""

  def values(dual):
    return gram @ (signs.T @ (weights * dual)) / regularization

  def negative(dual):
    lack, gain = margins - signs @ prior, signs @ values(dual)
    return weights * dual @ (gain / 2 - lack), weights * (gain - lack)

  start, bounds = np.zeros(len(weights)), optimize.Bounds(0, 1)
  exactly = {"ftol": 1e-13, "gtol": 1e-10}
  best = optimize.minimize(negative, start, jac=True, bounds=bounds, options=exactly).x
  return prior + values(best)


@pytest.mark.parametrize("baseline2", [0.0, 1.0])
def test_the_machine_is_the_minimum_of_eq_2_around_the_prior(baseline2):
  random, roles = np.random.default_rng(0), np.repeat(np.eye(3), [3, 4, 5], 1)
  rows = unit(random.normal(size=(12 + learner.BACKGROUND, 6)))
  prior = random.normal(-0.5, 0.3, len(rows)) + np.pad(roles[0], (0, learner.BACKGROUND))
  others = np.append(roles[1] + roles[2], np.full(learner.BACKGROUND, 0.01))
  problem = learner.Problem(prior, roles[0], others, roles[1] / 4, 1.5)
  method = learner.Method(core.Kernel("rbf", 1.0), core.hinge, 0.5, baseline2, 3000)
  centers, batch = rows[:8], jax.tree.map(lambda each: np.float32(each)[None], problem)
  found = learner.learn_all(np.pad(centers, ((0, 4), (0, 0))), rows[:12], rows[12:], batch, method)
  machine = core.Machine(centers, found.coefficients[0, :8])
  scores = found.slopes * prior + core.score(machine, rows, method.kernel)

  # Four marks are no centres, and count all the same. The prior is a part of the kernel.
  across = rbf_kernel(rows, centers, 1.0).astype(float)
  gram = across @ np.linalg.solve(across[:8], across.T) + np.outer(prior, prior)
  exact = solved(*hinges(problem, baseline2), prior, gram, method.regularization)
  assert np.abs(exact - prior).max() > 0.3
  np.testing.assert_allclose(scores, exact, atol=0.03)


@given(st.integers(0, 99), st.integers(4, 12))
def test_the_centres_cover_every_look_that_the_budget_can(seed, budget):
  random = np.random.default_rng(seed)
  looks = random.permutation(np.append(np.arange(budget), np.zeros(60, int)))
  rows = unit(np.eye(16)[looks] + 0.05 * random.normal(size=(len(looks), 16)))
  chosen = learner.cover(rows, budget)
  assert sorted(looks[chosen]) == list(range(budget))
  assert len(set(chosen) - set(learner.cover(rows[:-1], budget))) <= 1


def test_old_marks_teach_after_more_than_the_budget_has_come(species):
  world.mark(species, "x", "right", "k0", 2)
  for name in world.SPECIES[:6]:
    world.mark(species, "x", "right", name, world.EACH)
  found = by_species(species, "x", use_name=False, config={"search.budget": 12})
  assert found["k0"] > max(found[name] for name in world.SPECIES[6:] if name != "k0") + 10


def test_a_common_look_does_not_outvote_a_rare_one(species):
  def rare():
    return by_species(species, "x", use_name=False)["k0"]

  world.mark(species, "x", "right", "k0", 2)
  before = rare()
  for name in world.SPECIES[:24]:
    world.mark(species, "x", "right", name, world.EACH)
  assert min(before, rare()) > 0


def test_finds_of_others_do_not_sink_a_category_elsewhere(species):
  species.ask(cs.Query("x", use_name=False))
  before = by_species(species, "p0")
  for name in world.SPECIES[:24:2]:
    world.mark(species, "x", "right", name, 2)
  after = by_species(species, "p0")
  assert after["p0"] > before["p0"] - 1 and after["a0"] < before["a0"] - 3


def test_likes_that_are_only_words_train_the_machine(built_species):
  def lead(**changes):
    config = {f"search.{key}": value for key, value in changes.items()}
    found = by_species(built_species, "x", like="a1", use_name=False, config=config)
    return found["a0"] - found["k0"]

  assert lead() > lead(A=0) + 0.5
  assert lead(steps=0) == pytest.approx(lead(A=0), abs=1e-3)


def test_categories_in_one_call_are_as_one_by_one(species):
  world.mark(species, "a0", "right", "a0", 2)
  world.mark(species, "c0", "similar", "c1", 3)
  queries = [cs.Query("a0"), cs.Query("b0", "b1; b2", use_name=False), cs.Query("c0", "c3", "d0")]
  for query, together in zip(queries, species.learn(queries), strict=True):
    (alone,) = species.learn([query])
    np.testing.assert_allclose(
      together.scorer.rows[together.number], alone.scorer.rows[0], atol=0.02
    )


def test_marks_likes_and_weights_do_not_compile_again(species, compilations):
  world.mark(species, "a0", "wrong", "b1")
  species.search("a0", like="a1")
  compilations.clear()
  for verdict, name in (("wrong", "b0"), ("similar", "a1"), ("right", "a0")):
    world.mark(species, "a0", verdict, name, 3)
    species.search("a0")
  species.search("c0", like="c1; c2", unlike="d0", config={"search.gamma": 3, "search.steps": 11})
  assert not compilations
  species.search("a0", config={"search.budget": 5})
  assert compilations


def test_a_kernel_and_a_loss_can_be_functions(species):
  def scores(**changes):
    return world.scores(species, "a0", config={"search": changes})

  world.mark(species, "a0", "right", "k0", 2)
  assert scores(kernel=jax.numpy.dot) == pytest.approx(scores(kernel="linear"), abs=0.05)
  assert scores(kernel="linear") != pytest.approx(scores(), abs=0.5)
  squared = scores(loss=lambda margin: jax.nn.relu(1 - margin) ** 2)
  assert squared == pytest.approx(scores(loss="squared_hinge"), abs=0.05)
  assert squared != pytest.approx(scores(), abs=0.5)
