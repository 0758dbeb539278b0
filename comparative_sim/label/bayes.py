"""Logistic regression with a Gaussian prior, by Laplace's method. N: rows, F: features."""

from typing import NamedTuple

import numpy as np

from comparative_sim.search.prior import sigmoid, softplus

_NEWTON_STEPS = 50
_CONVERGED = 1e-6


class Belief(NamedTuple):
  """A normal distribution of the coefficients."""

  mean: np.ndarray  # [F]
  covariance: np.ndarray  # [F, F]

  def log_odds(self, features: np.ndarray) -> np.ndarray:
    """Returns log odds [N] that are the nearer to 0, the less is known of such `features` [N, F].

    This is MacKay's approximation to the mean of the probability. It is far too high in the tails,
    where most photographs are, so the mean of the odds bounds it there.
    """
    means = features @ self.mean
    variances = np.einsum("nf,nf->n", features @ self.covariance, features)
    moderated = np.abs(means) / np.sqrt(1 + np.pi / 8 * variances)
    return np.sign(means) * np.maximum(moderated, np.abs(means) - variances / 2)


class Observed(NamedTuple):
  """Answers, whose log odds are `offsets` + `features` . the coefficients."""

  features: np.ndarray  # [N, F]
  answers: np.ndarray  # [N] 1 or 0
  weights: np.ndarray  # [N]
  offsets: np.ndarray  # [N]


def posterior(prior: Belief, observed: Observed) -> Belief:
  features, answers, weights, offsets = observed
  precision, mean = np.linalg.inv(prior.covariance), prior.mean
  for _ in range(_NEWTON_STEPS):
    expected = sigmoid(offsets + features @ mean)
    slope = (weights * (answers - expected)) @ features - precision @ (mean - prior.mean)
    curvature = (features.T * weights * expected * (1 - expected)) @ features + precision
    # A whole step can overshoot where the answers are far from what was expected.
    tried = mean + 0.5 ** np.arange(12)[:, None] * np.linalg.solve(curvature, slope)
    before, mean = mean, tried[_log_density(tried, prior, observed).argmax()]
    if np.abs(mean - before).max() < _CONVERGED:
      break
  return Belief(mean, np.linalg.inv(curvature))


def sample(
  prior: Belief, observed: Observed, count: int, random: np.random.Generator
) -> np.ndarray:
  """Returns draws [count, F] from the posterior.

  With few answers of one kind it is far from normal, so Laplace's draws are resampled.
  """
  mean, covariance = posterior(prior, observed)
  noise = random.standard_normal((4 * count, len(mean)))
  proposed = mean + noise @ np.linalg.cholesky(covariance).T
  ratios = _log_density(proposed, prior, observed) + (noise**2).sum(1) / 2
  shares = np.exp(ratios - ratios.max())
  return random.choice(proposed, count, p=shares / shares.sum())


def _log_density(coefficients: np.ndarray, prior: Belief, observed: Observed) -> np.ndarray:
  """Returns that of the posterior [S] at some `coefficients` [S, F], up to a constant."""
  log_odds = observed.offsets + coefficients @ observed.features.T
  likelihood = (observed.answers * log_odds - softplus(log_odds)) @ observed.weights
  gaps = coefficients - prior.mean
  return likelihood - np.einsum("sf,fs->s", gaps, np.linalg.solve(prior.covariance, gaps.T)) / 2
