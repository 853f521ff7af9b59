"""How the stored model, the evaluator and the estimators all score a matrix."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

import numpy as np

from ..arrays import Array, Floats, Integers, Keys, Matrix
from ..labels.names import HAM_INDEX, SPAM_INDEX
from ..sparse.csr import CsrArrays
from ..sparse.keys import HashTable
from .counts import MAX_TABLE_CELLS, Counts, Examples

# Computing the weights of unused columns is cheaper than renumbering, up to this many per entry.
_MAX_COLUMNS_PER_ENTRY = 8


class BaseScores(NamedTuple):
    """A base model's results for some rows.

    weights: the base's key weights for each entry.
    log_odds: its log-odds of spam for each row.
    contributions: for an explanation, what each entry adds to those.
    """

    weights: Floats
    log_odds: Floats
    contributions: Floats | None = None


class CountingClassifier(Protocol):
    """A classifier that can be fitted to `Counts`.

    Each key has weights, which follow from its counts and the fitted state. A row's scores follow
    from the weights of its keys. `base` is a shared model that this one refines.
    """

    def fit_counts(self, counts: Counts, base: "Scorer | None" = None) -> None:
        """Fit from scratch. The result depends only on which examples `counts` holds."""

    def update_counts(
        self, counts: Counts, added: Examples, removed: Examples, base: "Scorer | None" = None
    ) -> None:
        """Update the fit after a small change to `counts`, at a cost bounded by that change.

        A relabelled example is in both `added` and `removed`. There may be new classes.
        """

    def get_state(self) -> dict[str, Array]:
        """Return the fitted state as numeric arrays, under their stored keys."""

    def set_state(self, state: dict[str, Array]) -> None:
        """Restore the `state` that `get_state` returned."""

    def compute_key_weights(self, keys: Keys, counts: Integers) -> Array:
        """Return a row of weights for each of the sorted `keys`, from `counts` (classes, keys).

        The weights of a key without counts are 0.
        """

    def score_matrix(self, X: Matrix, key_weights: Array, base: BaseScores | None = None) -> Floats:
        """Return log probabilities (rows, classes), up to a constant for each row.

        X: a CSR matrix with a column for each row of `key_weights`.
        An impossible class gets minus infinity, and each row has a class that is possible.
        """

    def compute_contributions(
        self, row: CsrArrays, key_weights: Array, base: BaseScores | None = None
    ) -> Floats:
        """Return what each entry of one `row` adds to each class's score: (entries, classes).

        The rest of the score belongs to no token; the prior, for example.
        """

    def compute_token_probabilities(self, counts: Counts, keys: Keys) -> Floats:
        """Return naive Bayes's P(token | class) for distinct, sorted `keys`: (classes, keys)."""

    def score_held_out(self, scorer: "Scorer") -> Iterator[tuple[Keys, Floats]]:
        """Yield the ids of all the training examples, and each one's scores if it is held out."""


def score_in_batches(
    X: Matrix, keys: Keys | None, class_count: int, score_batch: Callable[[Matrix, Keys], Floats]
) -> Floats:
    """Call `score_batch(matrix, column_keys)` on batches of `X` whose weights fit in memory.

    keys: the key of each column of `X`, sorted. None means that its indices are the keys.
    """
    max_entries, entry_count = max(MAX_TABLE_CELLS // max(class_count, 1), 1), len(X.indices)
    # A batch from a worker slightly exceeds the limit, and splitting it would need a sort.
    fits = keys is not None and len(keys) <= max_entries and entry_count <= 3 * max_entries
    if keys is not None and fits and len(keys) / _MAX_COLUMNS_PER_ENTRY <= entry_count:
        return score_batch(X, keys)
    scores = []
    for batch in CsrArrays.from_matrix(X).split_rows(max_entries):
        batch, columns = batch.compact_columns()
        # NumPy 2.0 cannot `take` with the uint64 `columns`.
        scores.append(score_batch(batch, columns if keys is None else keys[columns]))
    return np.concatenate(scores)


class Scorer:
    """A fitted `classifier` with its `counts`, and the `base` model that it refines, if any.

    In each method, `X` is a CSR matrix and `keys` has the sorted key of each of its columns.
    """

    def __init__(
        self, classifier: CountingClassifier, counts: Counts, base: "Scorer | None" = None
    ) -> None:
        self.classifier, self.counts, self.base = classifier, counts, base
        self._class_count = len(counts.class_sizes)
        self._weight_cache: tuple[HashTable, Array] | None = None

    def cache_weights(self) -> None:
        """Compute the weights of every key, so that scoring no longer reads the counts."""
        unknown_weights = np.zeros_like(self.get_key_weights(np.zeros(1, np.uint64)))
        keys, weights = [np.zeros(0, np.uint64)], []
        for batch_keys, table in self.counts.iter_counts():
            keys.append(batch_keys)
            weights.append(self.classifier.compute_key_weights(batch_keys, table))
        # A missing key has the index -1, which selects the last row.
        all_weights = np.concatenate([*weights, unknown_weights])
        del weights
        self._weight_cache = HashTable(np.concatenate(keys)), all_weights

    def get_key_weights(self, keys: Keys) -> Array:
        """Return the weights of distinct, sorted `keys`."""
        if self._weight_cache:
            table, weights = self._weight_cache
            return weights.take(table.find(keys), axis=0)
        return self.classifier.compute_key_weights(keys, self.counts.get_counts(keys))

    def score_matrix(self, X: Matrix, keys: Keys | None = None) -> Floats:
        """Return the scores (rows, classes) of `X`. Without `keys`, its indices are keys."""
        return score_in_batches(X, keys, self._class_count, self._score_batch)

    def compute_contributions(self, row: CsrArrays, keys: Keys) -> Floats:
        """Return what each entry of one `row` adds to each class's score: (entries, classes)."""
        base = score_with_base(self.base, row, keys)
        if self.base and base:
            by_class = self.base.compute_contributions(row, keys)
            base = base._replace(contributions=by_class[:, SPAM_INDEX] - by_class[:, HAM_INDEX])
        return self.classifier.compute_contributions(row, self.get_key_weights(keys), base)

    def _score_batch(self, X: Matrix, keys: Keys) -> Floats:
        base = score_with_base(self.base, X, keys)
        return self.classifier.score_matrix(X, self.get_key_weights(keys), base)


def score_with_base(base: Scorer | None, X: CsrArrays, keys: Keys) -> BaseScores | None:
    """Return the results of `base`, if there is one, for `X`, whose columns have these `keys`."""
    if base is None:
        return None
    weights = base.get_key_weights(keys)
    scores = base.classifier.score_matrix(X, weights, score_with_base(base.base, X, keys))
    log_odds = scores[:, SPAM_INDEX] - scores[:, HAM_INDEX]
    return BaseScores(weights.take(X.indices, axis=0), log_odds)
