"""What a classifier is fitted to: training examples, and each key's count in each class."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from ..arrays import Array, Floats, Integers, Keys, Matrix
from ..parallel.batching import slice_by_count
from ..sparse.csr import CsrArrays
from ..sparse.keys import FIBONACCI_MULTIPLIER

if TYPE_CHECKING:
    from ..sparse.spilled import SpilledRows

# The approximate maximum size of a temporary table of counts or weights, (classes, keys).
MAX_TABLE_CELLS = 1 << 20
EXAMPLES_PER_BATCH = 1024
_MAX_DENSE_TABLE_CELLS = 1 << 25


class Examples(NamedTuple):
    """Training examples: their ids, their class indices, and their rows of keys."""

    ids: Keys
    labels: Integers
    rows: CsrArrays

    @classmethod
    def create_empty(cls) -> "Examples":
        """Return no examples."""
        return cls(np.zeros(0, np.uint64), np.zeros(0, np.intp), CsrArrays.stack([]))


class Counts(Protocol):
    """The training examples and their sums, in memory or in a model file.

    A class may be empty. A key is a hash or a column; either way, each row's keys are sorted. An
    id is a hash that does not depend on the order of training. Each example has a weight above 0,
    but counts as 1 in the sums.

    prior_rows: rows of keys that a fit may treat as ham. They are neither examples nor counted.
    """

    prior_rows: CsrArrays | None

    @property
    def class_sizes(self) -> Integers:
        """The number of examples in each class."""

    @property
    def is_spam_task(self) -> bool:
        """Whether class 0 is ham, class 1 is spam, and any other class is empty."""

    @property
    def is_weighted(self) -> bool:
        """Whether the weight of any example is not 1."""

    def get_counts(self, keys: Keys) -> Integers:
        """Return the counts of distinct, sorted `keys`, with shape (classes, keys)."""

    def iter_counts(self) -> Iterator[tuple[Keys, Integers]]:
        """Yield every key that has a count, with its counts, in sorted batches."""

    def get_ids_and_labels(self) -> tuple[Keys, Integers]:
        """Return the sorted ids of all the examples, and their class indices."""

    def get_rows(self, ids: Keys) -> CsrArrays:
        """Return the rows of the examples with these `ids`, in that order."""

    def get_weights(self, ids: Keys) -> Floats:
        """Return the weights of the examples with these `ids`, in that order."""


def iter_examples(counts: Counts) -> Iterator[Examples]:
    """Yield every example of `counts` in id order, in batches."""
    ids, labels = counts.get_ids_and_labels()
    for batch in slice_by_count(len(ids), EXAMPLES_PER_BATCH):
        yield Examples(ids[batch], labels[batch], counts.get_rows(ids[batch]))


def weight_entries(rows: CsrArrays, row_weights: Array) -> Array:
    """Return the value of each entry of `rows`, multiplied by its row's weight."""
    values = row_weights.repeat(rows.row_lengths)
    return values if rows.data is None else values * rows.data


def add_rows(table: Array, rows: CsrArrays, labels: Integers, row_weights: Array) -> None:
    """Add `rows`, scaled by `row_weights`, to `table` (classes, columns) at their `labels`."""
    cells = (labels * table.shape[1]).repeat(rows.row_lengths)
    cells += rows.indices.astype(np.intp, copy=False)
    np.add.at(table.reshape(-1), cells, np.asarray(weight_entries(rows, row_weights), table.dtype))


class MatrixCounts:
    """The `Counts` of any subset of the rows of a CSR matrix. Its keys are the columns.

    The subset starts empty. Changing it costs only the rows that are added or removed.

    X, column_count: a SciPy CSR matrix, `CsrArrays` or `SpilledRows`, and its width.
    labels, class_count: each row's class index, and the number of classes.
    is_spam_task: see `Counts`.
    ids: each row's id. The default is a hash of the row's index.
    weights: each row's weight; by default 1. A row of weight 0 is no example, even if it is in
        the subset.
    """

    prior_rows: CsrArrays | None = None

    def __init__(
        self,
        X: Matrix,
        column_count: int,
        labels: Integers,
        class_count: int,
        is_spam_task: bool,
        ids: Keys | None = None,
        weights: Floats | None = None,
    ) -> None:
        if ids is None:
            ids = np.arange(len(labels), dtype=np.uint64) * FIBONACCI_MULTIPLIER
        self._ids, self._labels = ids, labels
        self._X: CsrArrays | SpilledRows = (
            X if hasattr(X, "take_rows") else CsrArrays.from_matrix(X)
        )
        self._weights = np.ones(len(ids)) if weights is None else weights
        self._weighted_rows = np.flatnonzero((self._weights != 1) & (self._weights > 0))
        self.is_spam_task = is_spam_task
        self.is_trained = np.zeros(len(ids), bool)
        self.class_sizes = np.zeros(class_count, np.int64)
        self._id_order = self._omit_zero_weights(np.argsort(ids, kind="stable"))
        self._sorted_ids = ids.take(self._id_order)
        self._row_lengths = self._X.row_lengths
        # Built on first use, since the multiclass SVM never reads it.
        self._table: Any = None
        self._table_shape = class_count, column_count

    @property
    def is_weighted(self) -> bool:
        """See `Counts`."""
        return bool(self.is_trained.take(self._weighted_rows).any())

    def get_examples(self, rows: Integers) -> Examples:
        """Return the examples at these `rows` of the matrix, whether trained or not."""
        rows = self._omit_zero_weights(rows)
        return Examples(self._ids.take(rows), self._labels.take(rows), self._X.take_rows(rows))

    def set_trained(self, mask: Array) -> None:
        """Count the rows where `mask` is true, and no others."""
        self.toggle_rows(np.flatnonzero(mask != self.is_trained))

    def toggle_rows(self, rows: Integers) -> None:
        """Add each of `rows` to the counts or, if it is counted already, subtract it."""
        self.is_trained[rows] ^= True
        rows = self._omit_zero_weights(rows)
        np.add.at(self.class_sizes, self._labels.take(rows), self._get_signs(rows))
        if self._table is not None:
            self._count_rows(rows)

    def get_counts(self, keys: Keys) -> Integers:
        """See `Counts`."""
        columns = keys.astype(np.intp, copy=False)
        if isinstance(table := self._get_table(), np.ndarray):
            return table.take(columns, 1)
        return np.asarray(table[:, columns].toarray())

    def iter_counts(self) -> Iterator[tuple[Keys, Integers]]:
        """See `Counts`."""
        class_count, column_count = self._table_shape
        for batch in slice_by_count(column_count, MAX_TABLE_CELLS // class_count):
            table = self._get_table()[:, batch]
            table = table if isinstance(table, np.ndarray) else table.toarray()
            used = np.flatnonzero(table.any(axis=0))
            yield (used + batch.start).astype(np.uint64), table.take(used, axis=1)

    def get_ids_and_labels(self) -> tuple[Keys, Integers]:
        """See `Counts`."""
        rows = self._id_order[self.is_trained.take(self._id_order)]
        return self._ids.take(rows), self._labels.take(rows)

    def get_rows(self, ids: Keys) -> CsrArrays:
        """See `Counts`."""
        return self._X.take_rows(self._find_rows(ids))

    def get_weights(self, ids: Keys) -> Floats:
        """See `Counts`."""
        return self._weights.take(self._find_rows(ids))

    def _get_table(self) -> Any:
        if self._table is None:
            class_count, column_count = shape = self._table_shape
            if class_count <= 2 or class_count * column_count <= _MAX_DENSE_TABLE_CELLS:
                self._table = np.zeros(shape, np.int32)
            else:
                from scipy.sparse import csc_matrix

                self._table = csc_matrix(shape, dtype=np.int32)
            self._count_rows(self._omit_zero_weights(np.flatnonzero(self.is_trained)))
        return self._table

    def _count_rows(self, rows: Integers) -> None:
        """Add the trained `rows` to the table and subtract the others, in batches."""
        size = int(self._row_lengths.take(rows).sum()) + 16 * len(rows)
        batch_count = size // (2 * MAX_TABLE_CELLS) + 1
        for batch in slice_by_count(len(rows), len(rows) // batch_count + 1):
            (_, labels, X), signs = self.get_examples(rows[batch]), self._get_signs(rows[batch])
            if isinstance(self._table, np.ndarray):
                add_rows(self._table, X, labels, signs)
            else:
                entries = weight_entries(X, signs), (labels.repeat(X.row_lengths), X.indices)
                self._table += type(self._table)(entries, self._table_shape)

    def _get_signs(self, rows: Integers) -> Integers:
        return np.where(self.is_trained.take(rows), np.int32(1), np.int32(-1))

    def _find_rows(self, ids: Keys) -> Integers:
        return self._id_order.take(self._sorted_ids.searchsorted(ids))

    def _omit_zero_weights(self, rows: Integers) -> Integers:
        return rows[self._weights.take(rows) > 0]
