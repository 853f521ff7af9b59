import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit, logit
from sklearn import metrics as reference

from spamnb.evaluation import intervals
from spamnb.evaluation.ranking import Ranking
from tests.evaluation.support import build_ranking

SCORED_TESTS = st.lists(st.tuples(st.integers(-6, 6), st.booleans()), max_size=120)


@settings(max_examples=40)
@given(SCORED_TESTS)
def test_ranking_metrics_equal_scikit_learn(tests):
    scores, is_spam = map(np.array, zip(*tests, (0, True), (1, False), strict=True))
    rates = (0, 0.01, 0.25)
    error, *miss_rates = estimates = build_ranking(scores, is_spam).estimate_metrics(rates)
    false_positives, true_positives, _ = reference.roc_curve(
        is_spam, scores, drop_intermediate=False
    )
    assert error.value == pytest.approx(1 - reference.roc_auc_score(is_spam, scores))
    assert [m.value for m in miss_rates] == pytest.approx(
        [1 - true_positives[false_positives <= rate].max() for rate in rates]
    )
    assert all(0 <= low <= value <= high <= 1 + 1e-9 for value, low, high in estimates)


@given(SCORED_TESTS, st.sampled_from([0, 0.1, 0.25, 0.99]))
def test_cutoff_gives_its_reported_error_rates(tests, max_rate):
    scores, is_spam = map(np.array, zip(*tests, (0, True), (1, False), strict=True))
    ranking = build_ranking(scores, is_spam)
    cutoff, miss_rate = ranking.find_cutoff(max_rate), ranking.estimate_metrics([max_rate])[1].value
    is_flagged = expit(scores) >= cutoff.probability
    assert cutoff.ham_lost.value == is_flagged[~is_spam].mean() <= max_rate
    assert 1 - is_flagged[is_spam].mean() == pytest.approx(miss_rate)


def test_cutoff_is_a_rounded_midpoint_between_the_classes():
    ranking = build_ranking(logit([0.1, 0.5, 0.9, 0.99]), [0, 0, 1, 1])
    assert ranking.find_cutoff(0) == (0.75, intervals.estimate_rate(0, 2))
    assert build_ranking(logit([0.9991, 0.9993]), [0, 1]).find_cutoff(0).probability == 0.9992
    assert build_ranking([0, 1, 2], [0, 1, 1]).find_cutoff(0) == (
        0.62,
        intervals.estimate_rate(0, 1),
    )
    assert build_ranking([100, 200], [0, 1]).find_cutoff(0).probability is None


def test_bootstrap_interval_is_near_the_exact_binomial_interval():
    """If 20 of 400 spam messages rank below all the ham, both metrics are 20 / 400."""
    ranking = build_ranking(
        [-1] * 20 + [0] * 50_000 + [1] * 380, [1] * 20 + [0] * 50_000 + [1] * 380
    )
    exact = stats.binomtest(20, 400).proportion_ci()
    for estimate in ranking.estimate_metrics([0.01]):
        assert estimate == pytest.approx((0.05, *exact), abs=0.004)


def test_repeated_tests_of_a_message_do_not_narrow_the_interval():
    scores, is_spam = np.array([-1.0] * 20 + [1.0] * 20), np.arange(40) >= 20
    single = Ranking(scores, is_spam, np.arange(40)).estimate_metrics([])[0]
    repeated = Ranking(
        scores.repeat(50), is_spam.repeat(50), np.arange(40).repeat(50)
    ).estimate_metrics([])[0]
    assert single.low == 0 and single.high == pytest.approx(0.24, abs=0.03)
    assert repeated == pytest.approx(single)
    assert intervals.compute_effective_size(np.array([0, 0, 0, 5])) == 16 / 10
