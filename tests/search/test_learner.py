"""The learner against an exact solver of Eq. 2, and how it is compiled."""

import jax
import numpy as np
import pytest
from scipy import optimize
from sklearn.metrics.pairwise import rbf_kernel

import comparative_sim as cs
from comparative_sim import configuration
from comparative_sim.search import learner, scoring
from comparative_sim.search.levels import VIEWS
from tests.search import world

# So weak a regulariser and so narrow a margin leave some hinges at their corners.
LOSS = {"regularization": 0.1, "margin": 5.0, "A": 2.0, "negative_weight": 1.0, "steps": 1500}


@pytest.fixture
def compilations():
  """Grows by one for each function that JAX prepares, even if it is in the cache on disk."""
  made = []

  def listen(event, seconds, **about):
    made.extend([about] * ("to_mlir" in event))

  jax.monitoring.register_event_duration_secs_listener(listen)
  yield made
  jax.monitoring.unregister_event_duration_listener(listen)


def settings(**views):
  return configuration.get_config({"search": {"views": views}})


def all_scores(search):
  level = search.category.levels[VIEWS]
  return scoring.of_rows(search.category, VIEWS, np.arange(len(level)))


def hinges(own, similar, wrong, rest, config):
  """Returns Eq. 2's loss as weights [H] and signs [H, N]: sum(weights * hinge(signs @ scores))."""
  slots = np.eye(own + similar + wrong + rest)
  own, similar, wrong, rest = np.split(slots, np.cumsum([own, similar, wrong]))
  marked = np.vstack([similar, wrong])
  alpha = config.A / (1 + np.exp(config.B * (len(own) - config.C)))  # Eq. 3
  alpha /= len(similar) + config.half_weight
  pairs = (similar[:, None] - rest).reshape(-1, len(slots))
  terms = [
    (1 / len(own), own),
    (config.wrong_weight / (len(marked) + config.half_weight), -marked),
    (config.negative_weight / len(rest), -rest),
    (alpha, similar) if config.baseline2 else (alpha / len(rest), pairs),
  ]
  weights = np.concatenate([np.full(len(signs), weight) for weight, signs in terms])
  return weights, np.vstack([signs for _, signs in terms])


def solved(weights, signs, prior, gram, regularization):
  """Returns the best F at each row. The dual is a quadratic within bounds."""

  def values(dual):
    return gram @ (signs.T @ (weights * dual)) / regularization

  def negative(dual):
    slack, gain = 1 - signs @ prior, signs @ values(dual)
    return weights * dual @ (gain / 2 - slack), weights * (gain - slack)

  start, bounds = np.zeros(len(weights)), optimize.Bounds(0, 1)
  exactly = {"ftol": 1e-13, "gtol": 1e-10}
  return values(optimize.minimize(negative, start, jac=True, bounds=bounds, options=exactly).x)


@pytest.mark.parametrize("changes", [{}, {"baseline2": True}, {"steep": 0.0}], ids=str)
def test_the_machine_is_the_minimum_of_eq_2_around_the_prior(species, changes):
  for verdict, name, count in (("right", "a0", 2), ("similar", "a1", 3), ("wrong", "b0", 4)):
    world.mark(species, "a0", verdict, name, count)
  config = settings(**LOSS, **changes)
  (search,) = species.learn([cs.Query("a0")], config=config)
  level, config = search.category.levels[VIEWS], config.search.views
  roles = (learner.OWN, learner.SIMILAR, learner.WRONG)
  blocks = [level.rows_of(search.evidence[role]) for role in roles]
  blocks.append(level.background.take(slice(config.background)))
  rows = blocks[0]._make(map(np.vstack, zip(*blocks, strict=True)))
  found = scoring.sources(search.category.scorers[VIEWS], rows)

  x = rows.appearance.astype(float)
  gram = config.linear * x @ x.T + config.steep * rbf_kernel(x, gamma=config.gamma / 2)
  loss = hinges(*(len(block.meaning) for block in blocks), config)
  prior = (found.prior - config.threshold) / config.margin
  exact = solved(*loss, prior, gram, config.regularization)
  assert np.abs(exact).max() > 0.3
  learned = (found.own + found.similar + found.rest) / config.margin
  np.testing.assert_allclose(learned, exact, atol=0.03)


def test_with_no_evidence_the_words_stand(built_species):
  (search,) = built_species.learn([cs.Query("a0", like="a1")])
  found = scoring.sources(search.category.scorers[VIEWS], search.category.levels[VIEWS].background)
  assert found.prior.std() > 0
  assert not np.any([found.own, found.similar, found.rest])


def test_categories_and_settings_in_one_call_are_as_one_by_one(species):
  world.mark(species, "a0", "right", "a0", 2)
  world.mark(species, "c0", "similar", "c1", 3)
  queries = [cs.Query("a0"), cs.Query("b0", "b1; b2", use_name=False), cs.Query("c0", "c3", "d0")]
  configs = [settings(gamma=4.0, steps=9).search, settings(margin=9.0, baseline2=True).search]
  together = list(species.learn_under(configs, queries, {}, are_rivals=False))
  for query, searches in zip(queries, together, strict=True):
    assert not np.allclose(*map(all_scores, searches), atol=0.01)
    for config, search in zip(configs, searches, strict=True):
      ((alone,),) = species.learn_under([config], [query], {})
      np.testing.assert_allclose(all_scores(search), all_scores(alone), atol=2e-3)


def test_marks_likes_and_weights_do_not_compile_again(species, compilations):
  species.search("a0")
  compilations.clear()
  for verdict, name in (("wrong", "b0"), ("similar", "a1"), ("right", "a0")):
    world.mark(species, "a0", verdict, name, 3)
    species.search("a0")
  species.search("c0", like="c1; c2", unlike="d0", top=7, config=settings(gamma=3.0, steps=11))
  assert not compilations
  species.search("a0", config=settings(evidence=5))
  assert compilations


def test_of_too_many_marks_the_latest_are_kept_and_every_example(species):
  world.mark(species, "a0", "right", "a0")
  oldest = world.mark(species, "a0", "wrong", "b0", 6)
  world.mark(species, "a0", "wrong", "c0", 6)

  def learned():
    return all_scores(*species.learn([cs.Query("a0")], config=settings(evidence=5)))

  before = learned()
  for mark in oldest:
    species.unmark(mark.id)
  np.testing.assert_allclose(learned(), before, atol=1e-4)
  species.unmark(species.marks("a0")[0].id)
  assert np.abs(learned() - before).max() > 1
