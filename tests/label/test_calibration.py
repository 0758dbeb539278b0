"""The calibration and its intervals, on log odds whose truth is drawn in a known way."""

import itertools
import types

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import comparative_sim as cs
from comparative_sim.label import calibration, stopping
from comparative_sim.label.calibration import histogram
from comparative_sim.label.outcomes import Outcomes

CONFIG = cs.get_config().label


def fitted(log_odds, judged, truth):
  yes, no = (histogram(log_odds[judged], each[judged]) for each in (truth, ~truth))
  return calibration.fitted(histogram(log_odds), yes, no, truth[judged].sum(), 0, CONFIG)


@pytest.mark.parametrize("shift", [-2.5, 0, 2])
def test_answers_reveal_a_shift(shift):
  random = np.random.default_rng(0)
  log_odds = random.normal(0, 2, 2000)
  truth = random.random(2000) < special.expit(log_odds + shift)
  found = fitted(log_odds, np.arange(1000), truth).probabilities(np.array([-1.0, 1.0]))
  np.testing.assert_allclose(found, special.expit(np.array([-1, 1]) + shift), atol=0.05)


@pytest.mark.parametrize(("shift", "overlooked"), [(0, 0), (-1, 0), (1, 0), (0, 0.005)])
def test_intervals_hold_though_the_scores_are_off(shift, overlooked):
  random, held = np.random.default_rng(0), 0
  for _ in range(40):
    log_odds = np.append(random.normal(0, 2, 80), random.normal(-8, 1.5, 920))
    truth = random.random(1000) < special.expit(log_odds + shift) + overlooked
    judged = random.permutation(1000) < np.where(log_odds > -3, 250, 10)
    low, high = np.quantile(
      fitted(log_odds, judged, truth).totals(log_odds[~judged]), (0.025, 0.975)
    )
    held += low <= truth[~judged].sum() <= high
    assert high - low < 80
  assert held >= 36


@pytest.mark.parametrize("frames", [1, 5])
def test_totals_are_those_of_tossing_a_coin_for_each_visit(frames):
  random = np.random.default_rng(0)
  log_odds = random.integers(-8, 6, 150) / 2
  certain = calibration.Calibration(special.expit(calibration.BINS)[None], np.ones(1))
  found = certain.totals(log_odds.repeat(frames), np.full(150 * frames, frames))
  tossed = frames * (random.random((4000, 150)) < special.expit(log_odds)).sum(1)
  levels = (0.025, 0.5, 0.975)
  np.testing.assert_allclose(np.quantile(found, levels), np.quantile(tossed, levels), atol=frames)


def test_a_confident_no_must_be_earned():
  log_odds = np.append(np.full(20, 3.0), np.full(380, -14.0))
  truth = log_odds > 0
  few, many = (fitted(log_odds, np.arange(count), truth) for count in (1, 390))
  assert few.probabilities(-14.0) > max(0.001, 2 * many.probabilities(-14.0))


@pytest.mark.parametrize("true", [0.6, 1.5])
def test_the_sharpness_is_recovered(true):
  random = np.random.default_rng(0)
  log_odds = random.normal(0, 2, (1000, 3))
  truth = random.random(log_odds.shape) < special.expit(true * log_odds)
  found = calibration.sharpness(lambda each: special.expit(each * log_odds), truth, ~truth)
  assert found == pytest.approx(true, rel=0.15)


@given(st.integers(5, 60), st.floats(0.01, 0.6), st.integers(10, 400))
def test_the_stopping_interval_holds_whatever_the_share_of_errors(drawn, share, rest):
  wrong, later = np.arange(drawn + 1), stats.binom(rest, share)
  ends = np.array([stopping.wrong_among(rest, drawn - each, each, 0) for each in wrong])
  holds = later.cdf(ends[:, 1]) - later.cdf(ends[:, 0] - 1)
  assert stats.binom.pmf(wrong, drawn, share) @ holds >= 0.95


def outcomes_and_chances(log_odds, empty=-20.0):
  listed = [f"name {number}" for number in range(len(log_odds))]
  scores = types.SimpleNamespace(
    names=listed, log_odds=np.array([log_odds]), empty=np.array([empty]), match=np.zeros(1)
  )
  outcomes = Outcomes(scores, CONFIG)
  return outcomes, outcomes.chances(scores, np.arange(1), 1.0)[0]


@given(st.lists(st.floats(-6, 6), min_size=1, max_size=6), st.floats(-6, 6))
def test_the_chances_are_sums_over_every_set_of_names(log_odds, empty):
  outcomes, found = outcomes_and_chances(log_odds, empty)
  sets, unlisted = np.array([*itertools.product((0, 1), repeat=len(log_odds))]), outcomes.unlisted
  odds = np.exp(sets @ log_odds) * min(unlisted, 1 / unlisted) ** (sets.sum(1) - 1.0)
  odds[0] = unlisted
  shares = special.expit(-empty) * odds / odds.sum()
  np.testing.assert_allclose(found, [*shares @ sets, shares[0], special.expit(empty)], rtol=1e-4)


def test_a_weak_lead_names_a_visit_from_a_checklist_but_not_from_one_name():
  alone, listed = (outcomes_and_chances([0.0, *[-6.0] * others])[1][0] for others in (0, 19))
  assert alone < 0.15 and listed > 0.85


def test_two_things_can_both_be_likely():
  found = outcomes_and_chances([7.0, 7.0, *[-6.0] * 18])[1]
  assert np.flatnonzero(found > 0.9).tolist() == [0, 1]
