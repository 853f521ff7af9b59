"""Gaussian naive Bayes: within a class, each feature is normally distributed."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np

from ...arrays import Floats, Integers, Matrix
from ...parallel.batching import slice_by_count
from ...serialization import FieldTable
from .. import validation
from .base import NaiveBayes

# A batch of this many values fits in the CPU cache.
_VALUES_PER_BATCH = 1 << 15


class GaussianNB(NaiveBayes):
    """Naive Bayes on real numbers. `theta_` and `var_` have shape (classes, features).

    priors: fixed prior probabilities, in the order of `classes_`.
    var_smoothing: this fraction of the largest feature variance is added to every variance.

    >>> GaussianNB().fit([[1.0], [1.2], [5.0], [5.4]], list("aabb")).predict([[4.0]]).tolist()
    ['b']
    """

    _INPUT_TAGS = ()
    _STORED_FIELDS: ClassVar[FieldTable] = {
        **NaiveBayes._STORED_FIELDS,
        "theta_": "theta_",
        "squares_": "squared_deviations_",
        "samples_": "sample_count_",
        "overall_": "overall_moments_",
        "class_prior_": "class_prior_",
        "epsilon_": "epsilon_",
        "var_": "var_",
    }

    def __init__(self, *, priors: Any = None, var_smoothing: float = 1e-9) -> None:
        self.priors = priors
        self.var_smoothing = var_smoothing

    def _convert_input(self, X: Any) -> Matrix:
        validation.check_dense(X)
        return validation.check_numeric(X).astype(float, copy=False)

    def _count(self, X: Matrix, labels: Integers, weights: Floats) -> None:
        if not self.class_count_.any():
            self.theta_, self.squared_deviations_ = np.zeros((2, len(self.classes_), X.shape[1]))
            self.sample_count_, self.overall_moments_ = 0, np.zeros((2, X.shape[1]))
        for label, total_weight in enumerate(self.class_count_):
            members = np.flatnonzero((labels == label) & (weights > 0))
            moments = np.array((self.theta_[label], self.squared_deviations_[label]))
            for batch in _slice_samples(len(members), X.shape[1]):
                samples, sample_weights = X.take(members[batch], axis=0), weights[members[batch]]
                moments = _add_to_moments(moments, total_weight, samples, sample_weights)
                total_weight += sample_weights.sum()
            self.theta_[label], self.squared_deviations_[label] = moments
        used_rows = np.flatnonzero(weights)
        for batch in _slice_samples(len(used_rows), X.shape[1]):
            samples = X.take(used_rows[batch], axis=0)
            self.overall_moments_ = _add_to_moments(
                self.overall_moments_, self.sample_count_, samples, np.ones(len(samples))
            )
            self.sample_count_ += len(samples)

    def _update_log_probabilities(self) -> None:
        if self.priors is not None and not np.isclose(np.sum(self.priors), 1):
            raise ValueError("The sum of the priors should be 1.")
        self._update_prior(self.priors, prior_alpha=0.0, fit_prior=True)
        self.class_prior_ = np.exp(self.class_log_prior_)
        max_variance = self.overall_moments_[1].max() / self.sample_count_ or 1.0
        smoothing = validation.check_smoothing(self.var_smoothing, "var_smoothing")
        self.epsilon_ = float(smoothing * max_variance)
        class_weights = np.where(self.class_count_ > 0, self.class_count_, 1)[:, None]
        self.var_ = np.maximum(self.squared_deviations_ / class_weights + self.epsilon_, 1e-150)

    def _log_likelihood(self, X: Matrix) -> Floats:
        distances = np.empty((len(self.classes_), len(X)))
        for batch in _slice_samples(*X.shape):
            for label, (mean, variance) in enumerate(zip(self.theta_, self.var_, strict=True)):
                distances[label, batch] = np.square(X[batch] - mean) @ (1 / variance)
        log_likelihood: Floats = -0.5 * (distances.T + np.log(2 * np.pi * self.var_).sum(axis=1))
        log_likelihood[:, self.class_count_ == 0] = -np.inf
        return log_likelihood


def _slice_samples(sample_count: int, feature_count: int) -> Iterator[slice]:
    return slice_by_count(sample_count, max(_VALUES_PER_BATCH // feature_count, 16))


def _add_to_moments(moments: Floats, total_weight: float, X: Floats, weights: Floats) -> Floats:
    """Add the samples `X` to a mean and a sum of squared deviations, without cancellation."""
    mean, squared_deviations = moments
    added_weight = weights.sum()
    # Measuring from the first sample keeps a constant feature's deviations exactly 0.
    deviations = X - X[0]
    offset = weights @ deviations / added_weight
    deviations -= offset
    deviations *= deviations
    shift = X[0] + offset - mean
    fraction = added_weight / (total_weight + added_weight)
    between_groups = shift**2 * total_weight * fraction
    return np.array(
        (mean + shift * fraction, squared_deviations + weights @ deviations + between_groups)
    )
