"""Bernoulli naive Bayes: each token is present or absent, and both count."""

from typing import Any

import numpy as np

from ...arrays import Array, Floats, Keys, Matrix
from .. import validation
from ..counts import Counts
from ..logspace import log_ratio
from .token_model import TokenNB, Totals


class BernoulliNB(TokenNB):
    """Naive Bayes on a set of words.

    alpha, prior_alpha, fit_prior, class_prior: see `MultinomialNB`.
    binarize: a value above this counts as present. None means that `X` is binary already.

    >>> BernoulliNB().fit([[1, 0], [0, 1]], ["spam", "ham"]).predict([[1, 0]]).tolist()
    ['spam']
    """

    _INPUT_TAGS = ("sparse",)
    _NEEDS_HISTOGRAM = True

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        prior_alpha: float = 0.0,
        fit_prior: bool = True,
        class_prior: Any = None,
        binarize: float | None = 0.0,
    ) -> None:
        super().__init__(
            alpha=alpha, prior_alpha=prior_alpha, fit_prior=fit_prior, class_prior=class_prior
        )
        self.binarize = binarize

    def compute_token_probabilities(self, counts: Counts, keys: Keys) -> Floats:
        """See `CountingClassifier`."""
        present, _ = self._compute_log_probabilities(counts.get_counts(keys), self._totals)
        return np.exp(present)

    def _convert_input(self, X: Any) -> Matrix:
        X = validation.check_numeric(X)
        return X if self.binarize is None else validation.binarize_matrix(X, self.binarize)

    def _compute_log_probabilities(self, counts: Array, totals: Totals) -> tuple[Floats, Floats]:
        """Return log P(present | class) and log P(absent | class)."""
        class_sizes = totals.class_sizes[:, None]
        denominators = class_sizes + 2 * self._alpha
        absences = np.maximum(class_sizes - counts, 0)
        return (
            log_ratio(counts + self._alpha, denominators),
            log_ratio(absences + self._alpha, denominators),
        )

    def _set_totals(self, totals: Totals) -> None:
        """Compute the likelihood of an empty document, which each present token then corrects."""
        super()._set_totals(totals)
        _, absent = self._compute_log_probabilities(totals.histogram_counts, totals)
        is_required, frequencies = np.isinf(absent), totals.histogram_frequencies
        self._required_token_counts = (is_required * frequencies).sum(axis=1)
        self._empty_log_likelihood = (np.where(is_required, 0, absent) * frequencies).sum(axis=1)

    def _compute_log_weights(self, counts: Array, totals: Totals) -> Floats:
        """Without smoothing, a token that a class always or never has gets +inf or -inf."""
        present, absent = self._compute_log_probabilities(counts, totals)
        if self._is_smoothed:
            return present - absent
        return np.where(np.isinf(present), present, present - np.where(counts, absent, 0))

    def _combine_sums(self, finite_sums: Floats, sign_sums: Floats | None) -> Floats:
        """A class is possible only with every token that it always has, and none it never has."""
        shortfall = None if sign_sums is None else sign_sums - self._required_token_counts
        return super()._combine_sums(finite_sums + self._empty_log_likelihood, shortfall)

    def _update_log_probabilities(self) -> None:
        super()._update_log_probabilities()
        self.feature_log_prob_, _ = self._compute_log_probabilities(
            self.feature_count_, self._totals
        )
