"""Convert raw scores to calibrated log-odds, by Platt scaling on held-out scores."""

import math
from typing import NamedTuple

import numpy as np

from ...arrays import Array, Floats, Integers

# A normal prior regularizes the line when the scores are few or separate perfectly.
PRIOR_SLOPE = 5.25
_SLOPE_PRECISION = 1 / 2.25**2
_INTERCEPT_PRECISION = 1 / 1.5**2
# The error after a Newton step is about the square of that step.
_STEP_TOLERANCE = 0.03
_MAX_STEP = 0.75
_MIN_SLOPE = 0.05
# With this many examples of a class, log-odds against that class are halved.
_HALF_CONFIDENCE_SIZE = 8
# The prior odds of spam may rise by 1 for every so many ham examples.
_HAM_PER_PRIOR_ODDS = 100


class Calibration(NamedTuple):
    """A line, and a shrinkage factor for each side of 0. The default maps every score to 0."""

    slope: float = 0.0
    intercept: float = 0.0
    ham_confidence: float = 0.0
    spam_confidence: float = 0.0

    def to_log_odds(self, raw_scores: Floats) -> Floats:
        """Return the calibrated log-odds of spam for `raw_scores`."""
        line = self.slope * raw_scores + self.intercept
        log_odds: Floats = line * np.where(line > 0, self.spam_confidence, self.ham_confidence)
        return log_odds


def fit_calibration(
    scores: Floats, labels: Integers, weights: Floats, class_sizes: Array
) -> Calibration:
    """Fit to held-out `scores` with their `labels`. Each represents `weights` examples."""
    ham_count, spam_count = float(class_sizes[0]), float(class_sizes[1])
    if not ham_count or not spam_count:
        return Calibration()
    slope, intercept = _fit_line(scores, weights * labels, weights)
    prior_odds = min(spam_count / ham_count, 1 + ham_count / _HAM_PER_PRIOR_ODDS)
    return Calibration(
        max(slope, _MIN_SLOPE),
        intercept + math.log(prior_odds),
        spam_count / (spam_count + _HALF_CONFIDENCE_SIZE),
        ham_count / (ham_count + _HALF_CONFIDENCE_SIZE),
    )


def _fit_line(scores: Floats, spam_weights: Floats, weights: Floats) -> tuple[float, float]:
    """Fit the log likelihood ratio (the log-odds less the sample's prior) by Newton's method."""
    moments = np.array((weights, weights * scores, weights * scores * scores))
    spam_count, spam_score_sum = float(spam_weights.sum()), float(spam_weights @ scores)
    sample_prior = math.log(spam_count / (weights.sum() - spam_count))
    slope, intercept = PRIOR_SLOPE, 0.0
    for _ in range(100):
        p = 0.5 + 0.5 * np.tanh(slope / 2 * scores + (intercept + sample_prior) / 2)
        expected_count, expected_sum, _ = (moments @ p).tolist()
        slope_gradient = expected_sum - spam_score_sum + _SLOPE_PRECISION * (slope - PRIOR_SLOPE)
        intercept_gradient = expected_count - spam_count + _INTERCEPT_PRECISION * intercept
        # The Hessian is [[a, b], [b, c]], in the order intercept, slope.
        a, b, c = (moments @ (p - p * p)).tolist()
        a, c = a + _INTERCEPT_PRECISION, c + _SLOPE_PRECISION
        determinant = a * c - b * b
        slope_step = (a * slope_gradient - b * intercept_gradient) / determinant
        intercept_step = (c * intercept_gradient - b * slope_gradient) / determinant
        # Far from the optimum, a full step overshoots.
        step_size = max(abs(slope_step), abs(intercept_step))
        damping = max(step_size / _MAX_STEP, 1)
        slope, intercept = slope - slope_step / damping, intercept - intercept_step / damping
        if step_size < _STEP_TOLERANCE:
            break
    return slope, intercept
