"""Complement naive Bayes: choose the class whose complement fits the document worst."""

from typing import Any

import numpy as np

from ...arrays import Array, Floats, Keys
from ..counts import Counts
from .multinomial import compute_token_log_probabilities
from .token_model import TokenNB, Totals


class ComplementNB(TokenNB):
    """Naive Bayes for classes of very unequal size. As in scikit-learn, it ignores the prior.

    alpha, prior_alpha, fit_prior, class_prior: see `MultinomialNB`.
    norm: scale each class's weights to sum to 1.

    >>> ComplementNB().fit([[3, 0], [0, 2]], ["spam", "ham"]).predict([[1, 0]]).tolist()
    ['spam']
    """

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        prior_alpha: float = 0.0,
        fit_prior: bool = True,
        class_prior: Any = None,
        norm: bool = False,
    ) -> None:
        super().__init__(
            alpha=alpha, prior_alpha=prior_alpha, fit_prior=fit_prior, class_prior=class_prior
        )
        self.norm = norm

    def compute_token_probabilities(self, counts: Counts, keys: Keys) -> Floats:
        """Return P(token | any other class), which is all that this model estimates."""
        return np.exp(-self._compute_log_weights(counts.get_counts(keys), self._totals))

    def _compute_log_weights(self, counts: Array, totals: Totals) -> Floats:
        """Return -log P(token | any other class)."""
        complement = totals._replace(token_totals=totals.token_totals.sum() - totals.token_totals)
        complement_counts = counts.sum(axis=0) - counts
        weights = -compute_token_log_probabilities(complement_counts, complement, self._alpha)
        if self.norm:
            sums = weights.sum(axis=1, where=np.isfinite(weights), keepdims=True)
            weights /= np.where(sums > 0, sums, 1)
        return weights

    def _combine_sums(self, finite_sums: Floats, sign_sums: Floats | None) -> Floats:
        """Without smoothing, only the classes with the most exclusive tokens are possible."""
        if sign_sums is None:
            return finite_sums
        return np.where(sign_sums < sign_sums.max(axis=1, keepdims=True), -np.inf, finite_sums)

    def _add_log_prior(self, log_likelihood: Floats) -> Floats:
        return log_likelihood
