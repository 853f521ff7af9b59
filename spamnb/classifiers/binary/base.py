"""What the default algorithm and nbsvm share for spam and ham: everything but fitting the SVM."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...arrays import Array, Floats, Integers, Keys
from ...labels.names import SPAM_INDEX
from ...serialization import deserialize_fields, serialize_fields
from ...sparse.csr import CsrArrays
from ...sparse.keys import find_sorted
from ..counts import Counts, Examples, iter_examples
from ..scoring import BaseScores, Scorer, score_with_base
from ..weighting import get_relative_weights
from . import evidence, formula
from .formula import Formula, compute_independence
from .sample import Sample
from .svm import compute_gram_matrix, compute_held_out_margins, fit_dual_svm

# The SVM's intercept is penalized like a weight. Giving each row this norm rather than 1 keeps
# the intercept small, so that mail unlike any in the training set is not spam by default.
ROW_NORM = 6.0

_FIT_FIELDS = {
    "sizes": "class_sizes",
    "over_base": "has_base",
    "formula": "parameters",
    "keys": "keys",
    "coefficients": "coefficients",
    "ids": "ids",
    "margins": "held_out_margins",
    "prior": "prior_coefficients",
}


class BinaryFit(NamedTuple):
    """The result of fitting.

    parameters: a `Formula`, as an array.
    keys, coefficients: the sorted keys that the SVM uses, and its coefficient for each.
    ids, held_out_margins: the sorted ids of the SVM's examples, and each one's margin if held out.
    prior_coefficients: the coefficient of each of `keys` in the prior's SVM, if there is one.
    """

    class_sizes: Integers
    has_base: Array
    parameters: Floats
    keys: Keys
    coefficients: Floats
    ids: Keys
    held_out_margins: Floats
    prior_coefficients: Floats = np.zeros(0, np.float32)


def is_binary_state(state: dict[str, Array]) -> bool:
    """Return whether `state` is that of a `BinaryClassifier`."""
    return "formula" in state


def get_min_df(has_base: bool) -> int:
    """Return the number of messages that a key needs to be a feature of the SVM.

    A key in one message could only memorize it; but over a base, one correction must count.
    """
    return 1 if has_base else 2


def create_formula(counts: Counts, base: Scorer | None) -> Formula:
    """Return the formula of `counts` over `base`, before the SVM is fitted."""
    return Formula(1.0 if base is None else compute_independence(counts.class_sizes))


def compute_svm_features(X: CsrArrays, squared_scales: Floats, is_used: Array) -> Floats:
    """Return each entry's value in the SVM. An entry that is not used still adds to the norm."""
    values = evidence.get_entry_weights(X)
    factors = (ROW_NORM / formula.compute_row_norms(X, squared_scales)).astype(np.float32)
    values *= np.sqrt(squared_scales) * is_used
    values *= factors.repeat(X.row_lengths)
    return values


class DualFit(NamedTuple):
    """An SVM's `dual` solution, each row's margin if held out, and each column's coefficient."""

    dual: Floats
    held_out_margins: Floats
    coefficients: Floats


def fit_scaled_svm(
    X: CsrArrays,
    squared_scales: Floats,
    is_feature: Array,
    labels: Array,
    costs: Floats,
    offsets: Floats,
    warm_start: Floats | None = None,
) -> DualFit:
    """Fit to a few hundred rows, given each entry's `squared_scales` and a mask of the columns."""
    values = compute_svm_features(X, squared_scales, is_feature.take(X.indices))
    gram = compute_gram_matrix(X, values)
    dual = fit_dual_svm(gram, 2.0 * labels - 1, costs, warm_start, offsets)
    products = values * np.sqrt(squared_scales) * (ROW_NORM * dual).repeat(X.row_lengths)
    coefficients = np.bincount(X.indices, products, len(is_feature)).astype(np.float32)
    return DualFit(dual, compute_held_out_margins(gram, costs, dual), coefficients)


def compute_balanced_costs(labels: Integers, weights: Floats, C: float) -> Floats:
    """Return costs in proportion to `weights` that balance the classes, and scale with `C`.

    With weights of 1, their mean equals `C` for rows of norm 1.
    """
    costs: Floats = C / ROW_NORM**2 * weights.sum() / (2 * np.bincount(labels, weights)[labels])
    return costs * weights


def _to_class_scores(log_odds: Floats) -> Floats:
    scores = np.zeros((len(log_odds), 2))
    scores[:, SPAM_INDEX] = log_odds
    return scores


class BinaryClassifier(ABC):
    """A `CountingClassifier` that scores with a `BinaryFit`, which a subclass computes.

    C: the SVM's cost of an error.
    alpha: the smoothing of the counts.
    """

    def __init__(self, C: float, alpha: float) -> None:
        self.C, self.alpha = C, alpha
        self._clear_fit()

    @abstractmethod
    def fit_counts(self, counts: Counts, base: Scorer | None = None) -> None:
        """See `CountingClassifier`."""

    def update_counts(
        self, counts: Counts, added: Examples, removed: Examples, base: Scorer | None = None
    ) -> None:
        """Fit from scratch, unless a subclass has an incremental update."""
        self.fit_counts(counts, base)

    def get_state(self) -> dict[str, Array]:
        """See `CountingClassifier`."""
        state = serialize_fields(self.fit, _FIT_FIELDS)
        if not self.formula.prior_cap:
            del state["prior"]
        return state

    def set_state(self, state: dict[str, Array]) -> None:
        """See `CountingClassifier`."""
        self._set_fit(BinaryFit(**deserialize_fields(state, _FIT_FIELDS)))

    def compute_key_weights(self, keys: Keys, counts: Integers) -> Array:
        """See `CountingClassifier`. `formula` names the columns."""
        sizes, min_df = self.fit.class_sizes, get_min_df(bool(self.fit.has_base))
        weights = np.zeros((len(keys), formula.COLUMN_COUNT), np.float32)
        weights[:, formula.EVIDENCE] = evidence.compute_key_evidence(counts, sizes, self.alpha)
        found, fit_indices = find_sorted(self.fit.keys, keys)
        weights[found, formula.COEFFICIENT] = self.fit.coefficients.take(fit_indices)
        if self.formula.prior_cap:
            prior_coefficients = self.fit.prior_coefficients.take(fit_indices)
            weights[found, formula.PRIOR_COEFFICIENT] = prior_coefficients
        squared_scales = formula.compute_squared_scales(counts, sizes, self.alpha, min_df)
        weights[:, formula.EXTRA_SCALE] = squared_scales - 1
        weights[:, formula.HAM_RATE] = counts[0] / max(sizes[0], 1)
        weights[:, formula.SPAM_RATE] = counts[1] / max(sizes[1], 1)
        return weights

    def score_matrix(
        self, X: CsrArrays, key_weights: Array, base: BaseScores | None = None
    ) -> Floats:
        """See `CountingClassifier`."""
        weights = key_weights.take(X.indices, axis=0)
        if self._was_fitted_with(base):
            return _to_class_scores(self.formula.compute_log_odds(X, weights, base))
        own_weight, base_weight = self._get_mismatch_weights(base)
        log_odds = own_weight * self.formula.compute_log_odds(X, weights, None)
        return _to_class_scores(log_odds + base_weight * base.log_odds if base else log_odds)

    def compute_contributions(
        self, row: CsrArrays, key_weights: Array, base: BaseScores | None = None
    ) -> Floats:
        """See `CountingClassifier`."""
        weights = key_weights.take(row.indices, axis=0)
        if self._was_fitted_with(base):
            return _to_class_scores(self.formula.compute_contributions(row, weights, base))
        own_weight, base_weight = self._get_mismatch_weights(base)
        contributions = own_weight * self.formula.compute_contributions(row, weights, None)
        if base and base.contributions is not None:
            contributions += base_weight * base.contributions
        return _to_class_scores(contributions)

    def compute_token_probabilities(self, counts: Counts, keys: Keys) -> Floats:
        """See `CountingClassifier`."""
        table = counts.get_counts(keys)
        return evidence.compute_key_probabilities(table, self.fit.class_sizes, self.alpha)

    def score_held_out(self, scorer: Scorer) -> Iterator[tuple[Keys, Floats]]:
        """See `CountingClassifier`."""
        for examples in iter_examples(scorer.counts):
            ids, labels, X, keys, counts = sample = Sample.from_examples(
                examples, scorer.counts.get_counts
            )
            weights = self.compute_key_weights(keys, counts).take(X.indices, axis=0)
            base = score_with_base(scorer.base if self.fit.has_base else None, X, keys)
            margins = self.formula.compute_margins(X, weights, base)
            found, fit_indices = find_sorted(self.fit.ids, ids)
            margins[found] = self.fit.held_out_margins.take(fit_indices)
            evidence_ratio = sample.compute_held_out_ratio(scorer.counts, self.alpha)
            log_odds = self.formula.combine_scores(evidence_ratio, margins, base)
            # The cap tests only whether any other message has a key.
            own_weights = get_relative_weights(scorer.counts, ids).astype(np.float32)
            is_own_class = labels.repeat(X.row_lengths) == [[0], [1]]
            own_counts = is_own_class * own_weights.repeat(X.row_lengths)
            other_counts = counts.take(X.indices, axis=1) - own_counts
            weights[:, formula.HAM_RATE], weights[:, formula.SPAM_RATE] = other_counts
            yield (
                ids,
                _to_class_scores(formula.cap_unseen_script_scores(log_odds, X, weights, base)),
            )

    def _clear_fit(self) -> None:
        """Use the fit of no messages, which scores 0 and so leaves a base's scores unchanged."""
        keys, values, sizes = np.zeros(0, np.uint64), np.zeros(0, np.float32), np.zeros(2, np.int64)
        parameters = Formula().to_array()
        self._set_fit(BinaryFit(sizes, np.array(False), parameters, keys, values, keys, values))

    def _set_fit(self, fit: BinaryFit) -> None:
        self.fit, self.formula = fit, Formula.from_array(fit.parameters)

    def _was_fitted_with(self, base: object) -> bool:
        """Return whether the fit had a base exactly if there is a `base` now."""
        return bool(self.fit.has_base) == (base is not None)

    def _get_mismatch_weights(self, base: BaseScores | None) -> tuple[float, float]:
        """Return the weights of our log-odds and the base's, where `_was_fitted_with` fails."""
        independence = compute_independence(self.fit.class_sizes)
        if base is None:
            return independence, 0.0
        return 1.0, formula.compute_base_weight(independence)
