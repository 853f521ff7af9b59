"""Choose the minimum probability at which the answered messages reach a target precision."""

from typing import NamedTuple

import numpy as np

from ..arrays import Array, Floats
from ..classifiers.logspace import sigmoid
from .intervals import Estimate, estimate_rate

# The candidates have few digits, so the one that is printed is the one that was tested.
_CANDIDATES = [
    *(thousandths / 1000 for thousandths in range(1000)),
    *(round(1 - step / 10**digits, digits) for digits in range(4, 13) for step in range(9, 0, -1)),
]


class Threshold(NamedTuple):
    """The `coverage` and the `precision` of the tests at or above `probability`, if any."""

    probability: float | None
    coverage: float | None
    precision: Estimate | None


def find_threshold(
    log_odds: Floats, is_correct: Array, target: float, test_count: int, sample_size: float
) -> Threshold:
    """Return the lowest threshold at which the lower bound of the precision reaches `target`.

    log_odds, is_correct: of the most probable class, for the tests that may be answered.
    test_count, sample_size: the number of all the tests, and their effective number.
    """
    probabilities = sigmoid(log_odds)
    counts, correct_counts = (
        (len(values) - np.sort(values).searchsorted(_CANDIDATES)).tolist()
        for values in (probabilities, probabilities[is_correct])
    )
    for candidate, count, correct_count in zip(_CANDIDATES, counts, correct_counts, strict=True):
        if count:
            precision = estimate_rate(correct_count / count, sample_size * count / test_count)
            if precision.low >= target:
                return Threshold(candidate, count / test_count, precision)
    return Threshold(None, 0.0, None)
