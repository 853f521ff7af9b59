"""95% confidence intervals that are valid for few messages, and where no error was observed.

Each upper limit allows for one more message than was tested, of the worst kind. Without that, a
run with no errors would claim that there never are any.
"""

import math
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Integers

_TAIL_PROBABILITY = 0.025
_Z = 1.959964


class Estimate(NamedTuple):
    """A `value`, and the limits of its 95% confidence interval."""

    value: float
    low: float
    high: float


def compute_effective_size(groups: Integers) -> float:
    """Return Kish's effective number of independent tests, given the group of each test.

    Testing a message again, or a copy of it, says nothing new about other mail.
    """
    test_counts = np.bincount(groups).astype(float)
    return float(test_counts.sum() ** 2 / (test_counts @ test_counts))


def estimate_rate(rate: float, sample_size: float) -> Estimate:
    """Return `rate` with Wilson's interval, using the continuity correction."""
    spread = _Z * _Z / sample_size

    def compute_limit(sign: int) -> float:
        corrected = rate + sign / (2 * sample_size)
        if not 0 < corrected < 1:
            return float(sign > 0)
        half_width = math.sqrt(spread * (corrected * (1 - corrected) + spread / 4))
        return (corrected + spread / 2 + sign * half_width) / (1 + spread)

    return Estimate(rate, compute_limit(-1), compute_limit(+1))


def estimate_mean(values: Floats, sample_size: float, max_unseen: float) -> Estimate:
    """Return the mean of non-negative, mostly small `values`, with Fay and Feuer's gamma interval.

    max_unseen: how large a value that was not observed might be.
    """
    mean, variance = float(values.mean()), float(values.var()) / sample_size
    unseen = max_unseen / sample_size
    low = _compute_gamma_quantile(mean, variance, -_Z)
    return Estimate(mean, low, _compute_gamma_quantile(mean + unseen, variance + unseen**2, _Z))


def estimate_from_bootstrap(value: float, lower_draws: Floats, upper_draws: Floats) -> Estimate:
    """Return `value` with an interval from draws with an extra best or worst message."""
    tail_count = int(_TAIL_PROBABILITY * len(lower_draws))
    low, high = np.sort(lower_draws)[tail_count], np.sort(upper_draws)[-1 - tail_count]
    return Estimate(value, min(float(low), value), max(float(high), value))


def _compute_gamma_quantile(mean: float, variance: float, z: float) -> float:
    """Return Wilson and Hilferty's approximation at the normal quantile `z`."""
    spread = math.sqrt(variance) / (3 * mean) if mean else 0.0
    return mean * max(1 - spread**2 + z * spread, 0) ** 3
