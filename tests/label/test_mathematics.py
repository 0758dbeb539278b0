"""The closed forms and approximations, against scikit-learn and numerical integration."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression

import comparative_sim as cs
from comparative_sim.label import bayes, classifier, credit
from comparative_sim.search import learner, space

SEEDS = st.integers(0, 2**32 - 1)


@given(SEEDS, st.floats(0.5, 20))
def test_the_posterior_peaks_at_ridge_logistic_regression(seed, spread):
  random = np.random.default_rng(seed)
  features, weights = random.normal(size=(20, 3)), random.uniform(0.2, 1, 20)
  answers = np.append([True, False], features[2:, 0] > 0)
  prior = bayes.Belief(np.zeros(3), spread**2 * np.eye(3))
  found = bayes.posterior(prior, bayes.Observed(features, answers, weights, np.zeros(20)))
  peer = LogisticRegression(C=spread**2, fit_intercept=False, solver="newton-cholesky", tol=1e-10)
  np.testing.assert_allclose(found.mean, peer.fit(features, answers, weights).coef_[0], atol=1e-3)


@given(st.floats(-4, 4), st.floats(0.01, 3))
def test_doubt_draws_a_probability_towards_a_half(mean, spread):
  (log_odds,) = bayes.Belief(np.array([mean]), np.array([[spread**2]])).log_odds(np.ones((1, 1)))
  exact = special.expit(stats.norm(mean, spread).ppf(np.linspace(0, 1, 2001)[1:-1])).mean()
  assert special.expit(log_odds) == pytest.approx(exact, abs=0.02)


@pytest.mark.parametrize("finds", [0, 1, 12])
def test_samples_follow_a_skewed_posterior(finds):
  observed = bayes.Observed(np.ones((30, 1)), np.arange(30) < finds, np.ones(30), np.full(30, -2.0))
  prior = bayes.Belief(np.zeros(1), np.array([[4.0]]))
  drawn = bayes.sample(prior, observed, 4000, np.random.default_rng(0))
  grid = np.linspace(-10, 10, 4001)
  density = stats.norm(0, 2).pdf(grid) * stats.binom.pmf(finds, 30, special.expit(grid - 2))
  levels = (0.025, 0.5, 0.975)
  exact = np.interp(levels, density.cumsum() / density.sum(), grid)
  np.testing.assert_allclose(np.quantile(drawn, levels), exact, atol=0.3)


def roles(is_right):
  return np.where(is_right, learner.OWN, learner.WRONG)


def marks(random, count=16):
  appearance = space.unit(random.normal(size=(count, 12)) + 2 * (np.arange(count) < 6)[:, None])
  rows = space.Rows(np.zeros((count, 1)), appearance)
  return classifier.Marked(rows, roles(np.arange(count) < 6), np.arange(count))


@given(SEEDS)
def test_holding_an_event_out_is_fitting_without_it(seed):
  random, config = np.random.default_rng(seed), cs.get_config().label
  marked = marks(random)._replace(events=random.integers(5, size=16))
  kept, appearance = marked.events != marked.events[0], marked.rows.appearance
  gram = (np.exp(config.gamma * appearance @ appearance.T) - 1) / (np.exp(config.gamma) - 1)
  peer = KernelRidge(alpha=config.ridge, kernel="precomputed")
  peer.fit(gram[kept][:, kept], marked.is_right[kept].astype(float))
  found = classifier.fit(marked, np.zeros(1), config).without(marked.events[0]).regression
  np.testing.assert_allclose(found.weights[kept], peer.dual_coef_, atol=1e-4)
  np.testing.assert_allclose(found.weights[~kept], 0, atol=1e-8)


def test_the_frames_of_a_burst_do_not_vouch_for_each_other():
  """The verdicts are arbitrary, so only a frame's twins could predict it."""
  random, config = np.random.default_rng(0), cs.get_config().label
  events = np.repeat(np.arange(24), 5)
  frames = space.unit(random.normal(size=(24, 64))[events] + 0.05 * random.normal(size=(120, 64)))
  marked = classifier.Marked(space.Rows(np.zeros((120, 1)), frames), roles(events < 8), events)
  as_bursts, as_singles = (
    credit.earned(classifier.fit(each, np.zeros(1), config), marked.rows, config)
    for each in (marked, marked._replace(events=np.arange(120)))
  )
  assert as_singles.is_full and as_bursts.least > 1
