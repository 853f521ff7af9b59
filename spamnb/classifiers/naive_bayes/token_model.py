"""The base of the event models on tokens, which are fitted to a matrix or to `Counts`."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ...arrays import Array, Floats, Integers, Keys, Matrix
from ...errors import UsageError
from ...serialization import FieldTable, deserialize_fields, serialize_fields
from ...sparse.csr import CsrArrays
from .. import validation
from ..counts import MAX_TABLE_CELLS, Counts, Examples, add_rows, iter_examples
from ..scoring import BaseScores, Scorer
from .base import NaiveBayes

# Up to this many classes, one product with a dense indicator matrix is the fastest way to count.
_MAX_INDICATOR_CLASSES = 8
_TOTALS_FIELDS = {
    "class_sizes": "class_sizes",
    "occurrences": "token_totals",
    "vocabulary": "vocabulary_size",
    "levels": "histogram_counts",
    "multiplicities": "histogram_frequencies",
}


class Totals(NamedTuple):
    """The statistics of the whole vocabulary that the textbook formulas need.

    token_totals: the sum of each class's token counts.
    histogram_counts, histogram_frequencies: in class `k`, `histogram_frequencies[k, i]` tokens
        have the count `histogram_counts[k, i]`. Bernoulli needs this, because absent tokens count
        too. Either array may have one row for all the classes.
    """

    class_sizes: Array
    token_totals: Array
    vocabulary_size: Array
    histogram_counts: Array
    histogram_frequencies: Array

    @classmethod
    def from_table(cls, class_sizes: Array, table: Array) -> "Totals":
        """Take every column of `table` (classes, tokens) as a token, even if it has no counts."""
        return cls(class_sizes, table.sum(axis=1), np.array(table.shape[1]), table, np.ones((1, 1)))

    @classmethod
    def create_empty(cls, class_sizes: Array) -> "Totals":
        """Return the totals of an empty vocabulary."""
        zeros = np.zeros(len(class_sizes), np.int64)
        return cls(class_sizes.copy(), zeros, np.array(0), np.zeros((1, 1), int), zeros[:, None])

    def with_class_sizes(self, class_sizes: Array) -> "Totals":
        """Return the totals for other `class_sizes`. In a new class, every count is 0."""
        totals = self._replace(class_sizes=class_sizes.copy())
        if new_count := len(class_sizes) - len(self.class_sizes):
            frequencies = np.pad(self.histogram_frequencies, ((0, new_count), (0, 0)))
            frequencies[-new_count:, 0] = self.vocabulary_size
            token_totals = np.pad(self.token_totals, (0, new_count))
            return totals._replace(token_totals=token_totals, histogram_frequencies=frequencies)
        return totals

    def add_tokens(self, table: Integers, sign: int, with_histogram: bool) -> "Totals":
        """Return the totals with the tokens of `table` added or, if `sign` is -1, subtracted."""
        counts, frequencies = self.histogram_counts, self.histogram_frequencies
        if with_histogram:
            width = max(int(table.max(initial=0)) + 1, counts.shape[1])
            cells = table + (np.arange(len(table)) * width)[:, None]
            histogram = np.bincount(cells.ravel(), minlength=len(table) * width).reshape(-1, width)
            histogram *= sign
            histogram[:, : counts.shape[1]] += frequencies
            width = int(np.flatnonzero(histogram.any(axis=0)).max(initial=0)) + 1
            counts, frequencies = np.arange(width)[None], histogram[:, :width]
        token_totals = self.token_totals + sign * table.sum(axis=1)
        vocabulary_size = self.vocabulary_size + sign * table.shape[1]
        return Totals(self.class_sizes, token_totals, vocabulary_size, counts, frequencies)


class TokenNB(NaiveBayes):
    """An event model on tokens implements `_compute_log_weights`. It is a `CountingClassifier`.

    Fitted to a matrix, it has `feature_count_` and `feature_log_prob_`, of shape (classes,
    features). Fitted to `Counts`, it keeps only their `Totals`.
    """

    feature_count_: Floats
    feature_log_prob_: Floats
    _STORED_FIELDS: ClassVar[FieldTable] = {
        **NaiveBayes._STORED_FIELDS,
        "feature_count_": "feature_count_",
        "feature_log_prob_": "feature_log_prob_",
    }
    _NEEDS_HISTOGRAM: ClassVar[bool] = False

    @abstractmethod
    def _compute_log_weights(self, counts: Array, totals: Totals) -> Floats:
        """Return what one occurrence of each token adds to each class: (classes, tokens)."""

    def fit_counts(self, counts: Counts, base: Scorer | None = None) -> None:
        """See `CountingClassifier`."""
        _check_unweighted(counts)
        totals = Totals.create_empty(counts.class_sizes)
        for _, table in counts.iter_counts():
            totals = totals.add_tokens(table, +1, self._NEEDS_HISTOGRAM)
        self._set_totals(totals)

    def update_counts(
        self, counts: Counts, added: Examples, removed: Examples, base: Scorer | None = None
    ) -> None:
        """See `CountingClassifier`."""
        _check_unweighted(counts)
        changed, keys = CsrArrays.stack([added.rows, removed.rows]).compact_columns()
        after = counts.get_counts(keys)
        before = after.copy()
        undo_signs = np.repeat([-1, 1], [len(added.ids), len(removed.ids)])
        add_rows(before, changed, np.concatenate((added.labels, removed.labels)), undo_signs)
        totals = self._totals.with_class_sizes(counts.class_sizes)
        for table, sign in ((after, +1), (before, -1)):
            totals = totals.add_tokens(table[:, table.any(axis=0)], sign, self._NEEDS_HISTOGRAM)
        self._set_totals(totals)

    def get_state(self) -> dict[str, Array]:
        """See `CountingClassifier`."""
        stored = serialize_fields(self._totals, _TOTALS_FIELDS)
        return {key: np.asarray(value) for key, value in stored.items()}

    def set_state(self, state: dict[str, Array]) -> None:
        """See `CountingClassifier`."""
        self._set_totals(Totals(**deserialize_fields(state, _TOTALS_FIELDS)))

    def compute_key_weights(self, keys: Keys, counts: Integers) -> Array:
        """See `CountingClassifier`."""
        weights = self._to_key_weights(self._compute_log_weights(counts, self._totals))
        # A token without counts is not in the vocabulary.
        weights[~counts.any(axis=0)] = 0
        return weights

    def score_matrix(self, X: Matrix, key_weights: Array, base: BaseScores | None = None) -> Floats:
        """See `CountingClassifier`."""
        joint = self._add_log_prior(self._sum_weights(X, key_weights))
        if self.class_count_.all():
            return self._fall_back_to_prior(joint)
        if not self.class_count_.any():
            return np.zeros_like(joint)
        joint[:, self.class_count_ == 0] = -np.inf
        return np.where(self.class_count_ > 0, self._fall_back_to_prior(joint), -np.inf)

    def compute_contributions(
        self, row: CsrArrays, key_weights: Array, base: BaseScores | None = None
    ) -> Floats:
        """See `CountingClassifier`."""
        return row.multiply_entries(key_weights[:, : len(self.class_count_)])

    def compute_token_probabilities(self, counts: Counts, keys: Keys) -> Floats:
        """See `CountingClassifier`."""
        return np.exp(self._compute_log_weights(counts.get_counts(keys), self._totals))

    def score_held_out(self, scorer: Scorer) -> Iterator[tuple[Keys, Floats]]:
        """Subtract each example's own counts. Of the totals, only its class's size changes."""
        class_count = len(self.class_count_)
        held_out = type(self)(**self.get_params())
        for ids, labels, rows in iter_examples(scorer.counts):
            for label in np.unique(labels):
                class_sizes = self._totals.class_sizes - (np.arange(class_count) == label)
                held_out._set_totals(self._totals.with_class_sizes(class_sizes))
                members, scores = np.flatnonzero(labels == label), []
                for batch in rows.take_rows(members).split_rows(MAX_TABLE_CELLS // class_count):
                    X, keys = batch.sum_duplicates().compact_columns()
                    # A key's counts differ from row to row, so each entry gets its own column.
                    table = scorer.counts.get_counts(keys).take(X.indices, axis=1)
                    table[label] -= X.data
                    weights = held_out.compute_key_weights(keys.take(X.indices), table)
                    X = X.with_indices(np.arange(len(X.indices)))
                    scores.append(held_out.score_matrix(X, weights))
                yield ids.take(members), np.concatenate(scores)

    def _count(self, X: Matrix, labels: Integers, weights: Floats) -> None:
        table = np.zeros((len(self.classes_), X.shape[1]))
        if self.class_count_.any():
            table[:, : self.feature_count_.shape[1]] = self.feature_count_
        if len(table) > _MAX_INDICATOR_CLASSES and validation.is_sparse(X):
            add_rows(table, CsrArrays.from_matrix(X), labels, weights)
        else:
            indicators = np.zeros((len(labels), len(table)))
            indicators[np.arange(len(labels)), labels] = weights
            table += indicators.T @ X
        self.feature_count_ = table

    def _update_log_probabilities(self) -> None:
        self._set_totals(Totals.from_table(self.class_count_, self.feature_count_))
        self.feature_log_prob_ = self._compute_log_weights(self.feature_count_, self._totals)
        self._column_weights = self._to_key_weights(self.feature_log_prob_)

    def _log_likelihood(self, X: Matrix) -> Floats:
        return self._sum_weights(X, self._column_weights)

    def _set_totals(self, totals: Totals) -> None:
        self._totals, self.class_count_ = totals, totals.class_sizes.astype(float)
        self._alpha = validation.check_smoothing(self.alpha)
        self._is_smoothed = bool(self._alpha.all())
        self._update_prior(self.class_prior, self.prior_alpha, self.fit_prior)

    def _to_key_weights(self, log_weights: Floats) -> Floats:
        """Transpose `log_weights`. Without smoothing, add columns for infinite signs."""
        if self._is_smoothed:
            return np.ascontiguousarray(log_weights.T)
        is_infinite = np.isinf(log_weights)
        signs = np.copysign(is_infinite, log_weights)
        return np.hstack((np.where(is_infinite, 0, log_weights).T, signs.T))

    def _sum_weights(self, X: Matrix, key_weights: Floats) -> Floats:
        sums, class_count = X @ key_weights, len(self.class_count_)
        sign_sums = None if self._is_smoothed else sums[:, class_count:]
        return self._combine_sums(sums[:, :class_count], sign_sums)

    def _combine_sums(self, finite_sums: Floats, sign_sums: Floats | None) -> Floats:
        """Return the log likelihood, from the sums of finite weights and of infinite signs."""
        return finite_sums if sign_sums is None else np.where(sign_sums < 0, -np.inf, finite_sums)

    def _deserialize(self, stored: dict[str, Any]) -> None:
        super()._deserialize(stored)
        if self.__sklearn_is_fitted__():
            self._update_log_probabilities()


def _check_unweighted(counts: Counts) -> None:
    if counts.is_weighted:
        raise UsageError(
            "the bernoulli, multinomial and complement algorithms use integer counts, so each "
            "weight must be 0 or 1; for other weights, use the default algorithm"
        )
