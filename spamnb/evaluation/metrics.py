"""Classification and calibration metrics."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from ..arrays import Array, Floats, Integers
from ..classifiers.logspace import sigmoid
from ..labels.names import HAM, SPAM
from ..model.verdict import UNSURE, Cutoffs
from .intervals import Estimate, estimate_mean

CALIBRATION_BIN_COUNT = 10
# The loss where the true class had probability 0, as scikit-learn counts it.
MAX_LOG_LOSS = -float(np.log(np.finfo(float).eps))


class ClassMetrics(NamedTuple):
    """The number of `tests` of one class, and its rates. A rate of 0 out of 0 is None."""

    tests: int
    precision: float | None
    recall: float | None
    f1: float | None


def compute_class_metrics(
    labels: Integers, predicted: Integers, class_count: int
) -> list[ClassMetrics]:
    """Return the metrics of each class, from the true `labels` and the `predicted` ones."""

    def divide(numerator: int, denominator: int) -> float | None:
        return numerator / denominator if denominator else None

    columns = labels, predicted, labels[labels == predicted]
    totals = [np.bincount(column, minlength=class_count).tolist() for column in columns]
    return [
        ClassMetrics(
            actual,
            divide(hits, selected),
            divide(hits, actual),
            divide(2 * hits, actual + selected),
        )
        for actual, selected, hits in zip(*totals, strict=True)
    ]


def compute_macro_f1(by_class: list[ClassMetrics]) -> float:
    """Return the mean F1 of the classes that were tested or predicted."""
    return float(np.mean([metrics.f1 for metrics in by_class if metrics.f1 is not None]))


def count_label_pairs(
    labels: Integers, predicted: Integers, class_count: int
) -> list[tuple[int, int, int]]:
    """Return each pair of a true and a predicted class with its count, the most frequent first."""
    pairs, counts = np.unique(labels.astype(np.int64) * class_count + predicted, return_counts=True)
    order = np.argsort(-counts, kind="stable")
    ordered = zip(pairs[order].tolist(), counts[order].tolist(), strict=True)
    return [(pair // class_count, pair % class_count, count) for pair, count in ordered]


def estimate_log_loss(losses: Floats, log_odds: Floats, sample_size: float) -> Estimate:
    """Return the mean of `losses`, allowing for an unseen error of median confidence."""
    losses = np.where(losses < 1e100, losses, MAX_LOG_LOSS)
    median_confidence = min(float(np.sort(np.abs(log_odds))[len(log_odds) // 2]), MAX_LOG_LOSS)
    max_unseen = float(max(losses.max(), np.logaddexp(0, median_confidence)))
    return estimate_mean(losses, sample_size, max_unseen)


def bin_probabilities(log_odds: Floats, outcomes: Array) -> tuple[Integers, Array, Array]:
    """Return, for equal-width probability bins, the tests and the expected and actual positives."""
    probabilities, bin_count = sigmoid(log_odds), CALIBRATION_BIN_COUNT
    bins = np.minimum((probabilities * bin_count).astype(int), bin_count - 1)
    expected = np.bincount(bins, probabilities, bin_count)
    return np.bincount(bins, minlength=bin_count), expected, np.bincount(bins, outcomes, bin_count)


def compute_calibration_error(log_odds: Floats, outcomes: Array) -> float:
    """Return the mean gap between the predicted probability and the frequency of `outcomes`."""
    _, expected, actual = bin_probabilities(log_odds, outcomes)
    return float(np.abs(expected - actual).sum() / len(outcomes))


def count_verdicts(log_odds: Floats, is_spam: Array, cutoffs: Cutoffs) -> dict[str, dict[str, int]]:
    """Return, for the ham and for the spam, how many got each verdict."""
    counts = {}
    for label, mask in ((HAM, ~is_spam), (SPAM, is_spam)):
        verdicts = Counter(map(cutoffs.get_label, log_odds[mask].data))
        counts[label] = {verdict: verdicts[verdict] for verdict in (HAM, UNSURE, SPAM)}
    return counts
