"""The default algorithm and nbsvm, for classes other than spam and ham."""

import copy
from collections.abc import Iterator

import numpy as np

from ...arrays import Array, Floats, Integers, Keys
from ...serialization import deserialize_fields, serialize_fields
from ...sparse.csr import CsrArrays
from ..counts import MAX_TABLE_CELLS, Counts, Examples
from ..logspace import log_ratio
from ..scoring import BaseScores, Scorer
from ..weighting import get_relative_weights
from .ensemble import PRIOR_WEIGHTS, fit_ensemble_weights
from .linear import compute_bayes_probabilities, fit_class_blocks
from .tfidf import (
    StratifiedSample,
    TfidfVectors,
    batch_rows,
    compute_idf,
    compute_tfidf,
    rank_within_class,
)
from .weights import ClassWeights

_HELD_OUT_FOLD_COUNT = 5
# Refitting once incremental updates reach this fraction of the last fit keeps their amortized
# cost constant.
_REFIT_FRACTION = 0.1
# After an incremental update, the example's class leads every other by these log-odds.
_UPDATE_MARGIN = 1.5

_WEIGHT_FIELDS = {"topic keys": "keys", "topic rarities": "idf", "topic background": "offsets"}
_MATRIX_FIELDS = {"topic bounds": "indptr", "topic classes": "indices", "topic values": "data"}
_CLASSIFIER_FIELDS = {"topic shares": "_ensemble_weights", "topic class sizes": "_class_sizes"}
# The number of examples in the last fit, and the number added since.
_EXAMPLE_COUNTS_KEY = "topic examples"


class MulticlassSVM:
    """A `CountingClassifier` that combines a large-margin linear model with naive Bayes.

    C: higher values fit the examples more closely.
    alpha: the smoothing of the counts.
    """

    _class_sizes: Integers
    _fitted_count: int
    _update_count: int

    def __init__(self, C: float = 1.0, alpha: float = 0.75) -> None:
        self.C, self.alpha = C, alpha
        self._clear_fit(np.zeros(0, np.int64))

    def fit_counts(self, counts: Counts, base: Scorer | None = None) -> None:
        """See `CountingClassifier`."""
        self._clear_fit(counts.class_sizes.copy())
        if np.count_nonzero(self._class_sizes) > 1:
            sample = StratifiedSample.from_counts(counts)
            self._ensemble_weights = fit_ensemble_weights(sample, self.C, self.alpha)
            self._weights = self._fit_rows(sample, np.arange(len(sample.ids)))
            self._fitted_count = len(sample.ids)

    def update_counts(
        self, counts: Counts, added: Examples, removed: Examples, base: Scorer | None = None
    ) -> None:
        """See `CountingClassifier`. Forgetting refits, since all examples affect all weights."""
        self._update_count += len(added.ids)
        # In NumPy 2.0.0, the default `kind` overflows on ids above 2**63.
        has_forgotten = not np.isin(removed.ids, added.ids, kind="sort").all()
        if has_forgotten or self._update_count >= _REFIT_FRACTION * self._fitted_count:
            self.fit_counts(counts)
            return
        self._class_sizes = counts.class_sizes.copy()
        self._weights = self._weights.with_class_count(len(self._class_sizes))
        weights = get_relative_weights(counts, added.ids)
        examples = zip(added.labels.tolist(), weights.tolist(), strict=True)
        for batch in added.rows.split_rows(MAX_TABLE_CELLS // len(self._class_sizes) + 1):
            X, keys = batch.compact_columns()
            table = self._weights.get_table(keys)
            table[table[:, -1] == 0] = np.append(self._weights.offsets, self._unseen_idf)
            for row in range(X.row_count):
                self._update_table(table, X.slice_rows(row, row + 1), *next(examples))
            self._weights = self._weights.with_table(keys, table)

    def get_state(self) -> dict[str, Array]:
        """See `CountingClassifier`."""
        return {
            **serialize_fields(self._weights, _WEIGHT_FIELDS),
            **serialize_fields(self._weights.matrix, _MATRIX_FIELDS),
            **serialize_fields(self, _CLASSIFIER_FIELDS),
            _EXAMPLE_COUNTS_KEY: np.array([self._fitted_count, self._update_count]),
        }

    def set_state(self, state: dict[str, Array]) -> None:
        """See `CountingClassifier`."""
        matrix = CsrArrays(**deserialize_fields(state, _MATRIX_FIELDS))
        self._weights = ClassWeights(matrix=matrix, **deserialize_fields(state, _WEIGHT_FIELDS))
        vars(self).update(deserialize_fields(state, _CLASSIFIER_FIELDS))
        self._fitted_count, self._update_count = state[_EXAMPLE_COUNTS_KEY].tolist()

    def compute_key_weights(self, keys: Keys, counts: Integers) -> Array:
        """See `CountingClassifier`. The last column is the IDF."""
        return self._weights.get_table(keys)

    def score_matrix(
        self, X: CsrArrays, key_weights: Array, base: BaseScores | None = None
    ) -> Floats:
        """See `CountingClassifier`."""
        sums = self._to_tfidf(X, key_weights) @ key_weights
        if not self._class_sizes.any():
            return sums[:, :-1]
        # A text without a known token gets the prior.
        is_scored = (sums[:, -1:] > 0) & (self._class_sizes > 0)
        return np.where(is_scored, sums[:, :-1], log_ratio(self._class_sizes, 1.0))

    def compute_contributions(
        self, row: CsrArrays, key_weights: Array, base: BaseScores | None = None
    ) -> Floats:
        """See `CountingClassifier`."""
        return self._to_tfidf(row, key_weights).multiply_entries(key_weights[:, :-1])

    def compute_token_probabilities(self, counts: Counts, keys: Keys) -> Floats:
        """See `CountingClassifier`. The state holds only sums of scores, so this refits."""
        sample = StratifiedSample.from_counts(counts)
        vectors = TfidfVectors(sample, np.arange(len(sample.ids)))
        return compute_bayes_probabilities(vectors, keys, self.alpha)

    def score_held_out(self, scorer: Scorer) -> Iterator[tuple[Keys, Floats]]:
        """Score by cross-validation. The only example of a class gets uniform scores."""
        ids, labels = scorer.counts.get_ids_and_labels()
        sizes = np.bincount(labels, minlength=len(scorer.counts.class_sizes))
        can_hold_out = (sizes.take(labels) > 1) & (np.count_nonzero(sizes) > 1)
        for rows in batch_rows(np.flatnonzero(~can_hold_out)):
            yield ids.take(rows), np.tile(np.where(sizes > 0, 0.0, -np.inf), (len(rows), 1))
        if not can_hold_out.any():
            return
        sample = StratifiedSample.from_counts(scorer.counts)
        folds = np.where(can_hold_out, rank_within_class(labels) % _HELD_OUT_FOLD_COUNT, -1)
        sample_folds = folds.take(ids.searchsorted(sample.ids))
        fold_scorer = Scorer(fold_classifier := copy.copy(self), scorer.counts)
        for fold in np.unique(folds[can_hold_out]):
            fold_classifier._weights = self._fit_rows(sample, np.flatnonzero(sample_folds != fold))
            for rows in batch_rows(np.flatnonzero(folds == fold)):
                yield ids[rows], fold_scorer.score_matrix(scorer.counts.get_rows(ids[rows]))

    def _clear_fit(self, class_sizes: Integers) -> None:
        self._class_sizes, self._ensemble_weights = class_sizes, PRIOR_WEIGHTS
        self._weights = ClassWeights.create_empty(len(class_sizes))
        self._fitted_count = self._update_count = 0

    def _fit_rows(self, sample: StratifiedSample, rows: Integers) -> ClassWeights:
        vectors = TfidfVectors(sample, rows)
        blocks = fit_class_blocks(vectors, self.C, self.alpha)
        return ClassWeights.from_blocks(vectors, blocks, self._ensemble_weights)

    def _update_table(self, table: Floats, row: CsrArrays, label: int, weight: float) -> None:
        """Adjust the weights in `table` of one `row`'s columns, until its class leads.

        weight: the example's relative weight. Below 1, it gets that fraction of the step.
        """
        scores = self.score_matrix(row, table)[0]
        own_score, scores[label] = scores[label], -np.inf
        if (gap := scores.max() + _UPDATE_MARGIN - own_score) > 0:
            steps = -np.maximum(scores - (scores.max() - gap / 2), 0)
            steps[label] = gap / 2
            steps *= min(weight, 1)
            table[row.indices, :-1] += np.outer(np.asarray(self._to_tfidf(row, table).data), steps)

    @property
    def _unseen_idf(self) -> Floats:
        return compute_idf(1, max(self._fitted_count, 1))

    def _to_tfidf(self, X: CsrArrays, key_weights: Array) -> CsrArrays:
        """Unknown tokens add to a row's norm, so an unfamiliar text gets low scores."""
        idf = key_weights[X.indices, -1]
        return X._replace(data=compute_tfidf(X, np.where(idf > 0, idf, self._unseen_idf)))
