import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as reference

from spamnb.evaluation import intervals, metrics
from tests.evaluation.support import build_ranking


@pytest.mark.parametrize(
    ("error_count", "test_count", "low", "high"),
    # R. G. Newcombe, Statistics in Medicine 17 (1998), table I, method 4.
    [
        (81, 263, 0.2535, 0.3682),
        (15, 148, 0.0598, 0.1644),
        (0, 20, 0, 0.2005),
        (1, 29, 0.0018, 0.1963),
    ],
)
def test_rate_interval_equals_the_wilson_interval(error_count, test_count, low, high):
    rate = error_count / test_count
    assert intervals.estimate_rate(rate, test_count) == pytest.approx((rate, low, high), abs=1e-4)
    mirrored = (1 - rate, 1 - high, 1 - low)
    assert intervals.estimate_rate(1 - rate, test_count) == pytest.approx(mirrored, abs=1e-4)


@pytest.mark.parametrize("test_count", [10, 40, 1000])
def test_rate_interval_has_95_percent_coverage(test_count):
    _, low, high = np.array(
        [intervals.estimate_rate(n / test_count, test_count) for n in range(test_count + 1)]
    ).T
    for rate in np.geomspace(1e-4, 0.5, 60):
        covered = np.flatnonzero((low <= rate) & (rate <= high))
        assert stats.binom.pmf(covered, test_count, rate).sum() > 0.945


def test_mean_interval_of_rare_events_equals_the_poisson_interval():
    values = np.repeat([3.0, 0.0], [8, 9992])
    exact = 3 * stats.gamma.ppf([0.025, 0.975], [8, 9]) / 10_000
    assert intervals.estimate_mean(values, 10_000, 3) == pytest.approx((0.0024, *exact), rel=0.005)
    assert intervals.estimate_mean(np.zeros(10), 10, 1) == pytest.approx((0, 0, 0.369), abs=0.003)


@pytest.mark.slow
@pytest.mark.parametrize("test_count", [40, 400])
@pytest.mark.parametrize(
    ("class_distance", "label_error_rate", "score_scale"), [(1, 0, 1), (3, 0.02, 1), (2, 0.01, 4)]
)
def test_loss_and_ranking_intervals_cover_the_true_values(
    test_count, class_distance, label_error_rate, score_scale
):
    generator = np.random.default_rng(test_count)

    def draw_sample(size):
        is_spam = np.arange(size) % 2 == 1
        has_spam_scores = is_spam ^ (generator.random(size) < label_error_rate)
        scores = (
            generator.normal(np.where(has_spam_scores, class_distance, -class_distance))
            * 2
            * class_distance
            * score_scale
        )
        return scores, is_spam, np.logaddexp(0, np.where(is_spam, -scores, scores))

    scores, is_spam, losses = draw_sample(100_000)
    miss_rate = (scores[is_spam] <= np.quantile(scores[~is_spam], 0.95)).mean()
    true_values = [losses.mean(), 1 - reference.roc_auc_score(is_spam, scores), miss_rate]
    covered = []
    for _ in range(120):
        scores, is_spam, losses = draw_sample(test_count)
        estimates = (
            metrics.estimate_log_loss(losses, scores, test_count),
            *build_ranking(scores, is_spam).estimate_metrics([0.05]),
        )
        covered.append(
            [e.low <= true <= e.high for e, true in zip(estimates, true_values, strict=True)]
        )
    assert np.mean(covered, axis=0).min() >= 0.92
