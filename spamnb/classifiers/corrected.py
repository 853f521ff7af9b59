"""The public class of the default algorithm."""

from collections.abc import Iterator
from typing import Any, ClassVar, Self

import numpy as np

from ..arrays import Array, Floats, Integers, Keys, Matrix
from ..serialization import FieldTable, deserialize_fields, serialize_fields
from ..sparse.csr import CsrArrays
from . import validation
from .base import Classifier
from .binary.base import BinaryClassifier, is_binary_state
from .binary.evidence import DEFAULT_ALPHA
from .binary.hard_examples import HardExampleSVM
from .counts import Counts, Examples, MatrixCounts
from .logspace import log_softmax
from .scoring import BaseScores, CountingClassifier, Scorer, score_in_batches
from .weighting import RelativeCounts, WeightedTable, split_weights

_DEFAULT_C = 5.0
# Only the state of a weighted fit has these keys.
_LOG_SCALES_KEY = "class scales"
_TABLE_FIELDS = {"weighted keys": "keys", "weighted counts": "sums"}


class CorrectedNB(Classifier):
    """Naive Bayes, corrected by a linear SVM that is fitted to the samples that it scores worst.

    Only whether a feature is above 0 counts, so use n-grams. Probabilities are calibrated. Of two
    classes the second is treated as spam: with few samples, predictions favour the first.

    C: the SVM's cost of an error.
    alpha: the smoothing of the counts.

    >>> X = [[1, 0], [1, 0], [1, 0], [0, 1], [0, 1], [0, 1]]
    >>> CorrectedNB().fit(X, list("aaabbb")).predict([[0, 1]]).tolist()
    ['b']
    """

    _INPUT_TAGS = ("sparse",)
    _STORED_FIELDS: ClassVar[FieldTable] = {
        **Classifier._STORED_FIELDS,
        "feature_count_": "feature_count_",
        "state_": "state_",
        "fitted_classes_": "fitted_classes_",
    }
    # The indices of the classes that have any weight. It is set only if another class has none.
    fitted_classes_: Integers
    # The implementation for the task: binary or multiclass.
    _delegate: CountingClassifier
    # See `RelativeCounts`. A spam filter scores with the table in place of the integer counts.
    _log_scales: Floats | None = None
    _weighted_table: WeightedTable | None = None

    def __init__(self, *, C: float = _DEFAULT_C, alpha: float = DEFAULT_ALPHA) -> None:
        self.C = C
        self.alpha = alpha

    def fit(self, X: Matrix, y: Any, sample_weight: Any = None) -> Self:
        """Fit to the rows of `X` with the labels `y`, from scratch.

        sample_weight: the importance of each row. Only ratios matter; 0 omits a row.
        """
        self._reset_fit()
        X = self._validate_input(X, reset=True)
        classes, labels = np.unique(validation.check_labels(y, X.shape[0]), return_inverse=True)
        weights = validation.check_sample_weight(sample_weight, len(labels))
        if not (is_used := weights > 0).all():
            X, labels, weights = X[is_used], labels[is_used], weights[is_used]
        fitted_classes, labels = np.unique(labels, return_inverse=True)
        if len(fitted_classes) < len(classes):
            self.fitted_classes_ = fitted_classes
        rows = CsrArrays(X.indptr.astype(np.intp), X.indices)
        class_count = max(len(fitted_classes), 2)
        counts = MatrixCounts(
            rows, X.shape[1], labels, class_count, class_count == 2, None, weights
        )
        counts.set_trained(np.ones(len(labels), bool))
        self.fit_counts(counts)
        self.feature_count_ = counts.get_counts(np.arange(X.shape[1], dtype=np.uint64))
        self.state_, self.classes_ = self.get_state(), classes
        return self

    def decision_function(self, X: Matrix) -> Floats:
        """Return the scores of each row of `X` or, of two classes, the log-odds of the second."""
        scores = self._score_input(self._validate_input(X))
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict_log_proba(self, X: Matrix) -> Floats:
        """Return log P(class | sample) for each row of `X`."""
        return log_softmax(self._score_input(self._validate_input(X)))

    def fit_counts(self, counts: Counts, base: Scorer | None = None) -> None:
        """See `CountingClassifier`."""
        self._create_delegate(counts.is_spam_task)
        self._delegate.fit_counts(self._adopt_weights(counts), base)

    def update_counts(
        self, counts: Counts, added: Examples, removed: Examples, base: Scorer | None = None
    ) -> None:
        """See `CountingClassifier`. A change of task needs a full fit, as may one of weights."""
        has_weights = counts.is_weighted or self._log_scales is not None
        is_same_task = counts.is_spam_task == isinstance(self._delegate, BinaryClassifier)
        if not is_same_task or (has_weights and len(removed.ids)):
            self.fit_counts(counts, base)
            return
        counts = self._adopt_weights(counts)
        if self._weighted_table:
            self._delegate.fit_counts(counts, base)
        else:
            self._delegate.update_counts(counts, added, removed, base)

    def get_state(self) -> dict[str, Array]:
        """See `CountingClassifier`."""
        state = self._delegate.get_state()
        if self._log_scales is not None:
            state[_LOG_SCALES_KEY] = self._log_scales
        if self._weighted_table:
            state |= serialize_fields(self._weighted_table, _TABLE_FIELDS)
        return state

    def set_state(self, state: dict[str, Array]) -> None:
        """See `CountingClassifier`."""
        self._create_delegate(is_binary_state(state))
        self._delegate.set_state(state)
        self._log_scales, table = (
            state.get(_LOG_SCALES_KEY),
            deserialize_fields(state, _TABLE_FIELDS),
        )
        self._weighted_table = WeightedTable(**table) if table else None

    def compute_key_weights(self, keys: Keys, counts: Integers) -> Array:
        """See `CountingClassifier`."""
        table = self._weighted_table
        return self._delegate.compute_key_weights(keys, table.get_counts(keys) if table else counts)

    def score_matrix(self, X: Matrix, key_weights: Array, base: BaseScores | None = None) -> Floats:
        """See `CountingClassifier`."""
        scores = self._delegate.score_matrix(X, key_weights, base)
        if self._log_scales is None:
            return scores
        return scores + self._log_scales[: scores.shape[1]]

    def compute_contributions(
        self, row: CsrArrays, key_weights: Array, base: BaseScores | None = None
    ) -> Floats:
        """See `CountingClassifier`."""
        return self._delegate.compute_contributions(row, key_weights, base)

    def compute_token_probabilities(self, counts: Counts, keys: Keys) -> Floats:
        """See `CountingClassifier`."""
        return self._delegate.compute_token_probabilities(split_weights(counts)[0], keys)

    def score_held_out(self, scorer: Scorer) -> Iterator[tuple[Keys, Floats]]:
        """See `CountingClassifier`. The scores omit the class scales, which are no evidence."""
        counts = split_weights(scorer.counts)[0]
        return self._delegate.score_held_out(Scorer(self._delegate, counts, scorer.base))

    def _adopt_weights(self, counts: Counts) -> Counts:
        """Keep what scoring needs of the weights of `counts`, and return the counts to fit."""
        counts, self._log_scales = split_weights(counts)
        self._weighted_table = None
        if isinstance(counts, RelativeCounts) and counts.is_spam_task:
            self._weighted_table = counts.table
        return counts

    def _create_binary_classifier(self) -> BinaryClassifier:
        return HardExampleSVM(self.C, self.alpha)

    def _create_delegate(self, is_spam_task: bool) -> None:
        if not (self.C > 0 and self.alpha > 0):
            raise ValueError("C and alpha must be above 0")
        if is_spam_task:
            self._delegate = self._create_binary_classifier()
        else:
            from .multiclass.classifier import MulticlassSVM

            self._delegate = MulticlassSVM(C=self.C / _DEFAULT_C, alpha=self.alpha)

    def _convert_input(self, X: Any) -> Matrix:
        from scipy.sparse import csr_matrix

        binary = csr_matrix(validation.binarize_matrix(validation.check_numeric(X)), copy=True)
        binary.eliminate_zeros()
        binary.sort_indices()
        return binary

    def _score_input(self, X: Matrix) -> Floats:
        def score_batch(batch: CsrArrays, columns: Keys) -> Floats:
            counts = self.feature_count_.take(columns.astype(np.intp), axis=1)
            return self.score_matrix(batch, self.compute_key_weights(columns, counts))

        rows = CsrArrays(X.indptr, X.indices)
        scores = score_in_batches(rows, None, len(self.feature_count_), score_batch)
        if not hasattr(self, "fitted_classes_"):
            return scores[:, : len(self.classes_)]
        all_scores = np.full((len(scores), len(self.classes_)), -np.inf)
        all_scores[:, self.fitted_classes_] = scores[:, : len(self.fitted_classes_)]
        return all_scores

    def _deserialize(self, stored: dict[str, Any]) -> None:
        super()._deserialize(stored)
        if hasattr(self, "state_"):
            self.set_state(self.state_)
