"""Arithmetic on log probabilities, where minus infinity means impossible and NaN never appears."""

import numpy as np

from ..arrays import Array, Floats


def log_ratio(numerator: Array | float, denominator: Array | float) -> Floats:
    """Return log(numerator / denominator), or minus infinity for 0 / 0."""
    with np.errstate(divide="ignore"):
        log_numerator: Floats = np.log(numerator)
        return log_numerator - np.log(np.where(denominator > 0, denominator, 1))


def log_softmax(scores: Floats) -> Floats:
    """Normalize each row of `scores`, which needs a finite entry, to log probabilities."""
    # NumPy reduces a short last axis slowly, so this works on the transpose.
    shifted = np.array(scores.T, order="C")
    shifted -= shifted.max(axis=0)
    shifted -= np.log(np.exp(shifted).sum(axis=0))
    return shifted.T


def sigmoid(log_odds: Floats | float) -> Floats:
    """Return the probability that has these `log_odds`."""
    probability: Floats = np.exp(-np.logaddexp(0, -log_odds))
    return probability
