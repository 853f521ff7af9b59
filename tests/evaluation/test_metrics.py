import math

import numpy as np
import pytest
from scipy.special import logit, softmax
from sklearn import metrics as reference

from spamnb.evaluation import metrics
from spamnb.evaluation.predictions import HeldOutPredictions
from spamnb.model.verdict import Cutoffs


def test_loss_of_an_impossible_class_equals_scikit_learn():
    scores = np.array([[0, -np.inf, -np.inf], [0, 0, -np.inf]])
    held_out = HeldOutPredictions.from_scores(np.arange(2), np.array([1, 0]), [scores])
    expected = reference.log_loss([1, 0], softmax(scores, axis=1), labels=[0, 1, 2])
    assert metrics.estimate_log_loss(held_out.losses, held_out.log_odds, 2).value == pytest.approx(
        expected
    )
    assert np.isfinite(held_out.log_odds).all()


def test_log_loss_interval_without_errors_allows_for_one_confident_error():
    loss = metrics.estimate_log_loss(np.zeros(100), np.full(100, -20.0), 100)
    assert loss.high == pytest.approx(20 * -math.log(0.025) / 100, rel=0.01)
    unconfident_loss = metrics.estimate_log_loss(np.zeros(100), np.zeros(100), 100)
    assert unconfident_loss.high == pytest.approx(loss.high * math.log(2) / 20)


def test_undefined_rates_of_untested_or_unpredicted_classes_are_none():
    labels, predicted = np.array([0, 0, 0, 1, 1, 1]), np.array([0, 0, 2, 0, 0, 0])
    by_class = metrics.compute_class_metrics(labels, predicted, 4)
    assert by_class == [
        (3, 0.4, 2 / 3, 0.5),
        (3, None, 0, 0),
        (0, 0, None, 0),
        (0, None, None, None),
    ]
    assert metrics.compute_macro_f1(by_class) == 0.5 / 3
    assert metrics.count_label_pairs(labels, predicted, 4) == [(1, 0, 3), (0, 0, 2), (0, 2, 1)]


def test_calibration_error_is_the_mean_gap_over_the_bins():
    log_odds = np.append(logit([0.05, 0.15, 0.19, 0.85, 0.95]), 100)
    outcomes = np.array([0, 1, 0, 1, 0, 1], bool)
    expected = (0.05 + (1 - 0.34) + 0.15 + (1.95 - 1)) / 6
    assert metrics.compute_calibration_error(log_odds, outcomes) == pytest.approx(expected)
    assert metrics.bin_probabilities(log_odds, outcomes)[0].tolist() == [
        1,
        2,
        0,
        0,
        0,
        0,
        0,
        0,
        1,
        2,
    ]


def test_verdicts_are_counted_by_label():
    log_odds = logit([0.1, 0.1, 0.1, 0.3, 0.3, 0.95, 0.6, 0.8, 0.8, 0.8, 0.8])
    assert metrics.count_verdicts(log_odds, np.arange(11) >= 6, Cutoffs(0.7, 0.2)) == {
        "ham": {"ham": 3, "unsure": 2, "spam": 1},
        "spam": {"ham": 0, "unsure": 1, "spam": 4},
    }
