"""Multinomial naive Bayes: a document is a sequence of independently drawn tokens."""

from ...arrays import Array, Floats
from ..logspace import log_ratio
from .token_model import TokenNB, Totals


def compute_token_log_probabilities(counts: Array, totals: Totals, alpha: Floats) -> Floats:
    """Return log P(token | class) from `counts` (classes, tokens), smoothed by `alpha`."""
    denominators = totals.token_totals + alpha.sum() / alpha.size * totals.vocabulary_size
    return log_ratio(counts + alpha, denominators[:, None])


class MultinomialNB(TokenNB):
    """Naive Bayes on token counts.

    alpha: the additive smoothing of the token probabilities. 0 is maximum likelihood.
    prior_alpha: the same for the class prior.
    fit_prior: estimate the prior from the class sizes. Otherwise it is uniform.
    class_prior: fixed prior probabilities, in the order of `classes_`.

    >>> MultinomialNB().fit([[3, 0], [0, 2]], ["spam", "ham"]).predict([[1, 0]]).tolist()
    ['spam']
    """

    def _compute_log_weights(self, counts: Array, totals: Totals) -> Floats:
        return compute_token_log_probabilities(counts, totals, self._alpha)
