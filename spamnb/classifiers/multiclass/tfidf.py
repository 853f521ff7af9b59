"""Examples as TF-IDF vectors of norm 1, in which rare and early tokens weigh the most."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ... import token_flags
from ...arrays import Array, Floats, Integers, Keys, Matrix
from ...parallel.batching import slice_by_count
from ...sparse.csr import CsrArrays
from ...sparse.keys import MISSING, HashTable
from ..counts import EXAMPLES_PER_BATCH, Counts
from ..weighting import get_relative_weights

# A fit holds about this many entries at most, at 5 bytes each.
_MAX_SAMPLE_ENTRIES = 10_000_000
# The maximum size of a dense table (columns, classes).
MAX_DENSE_CELLS = 5_000_000
_MAX_COLUMNS = 1 << 20
# Keys in up to this many examples may be dropped, so that all the classes fit in one table.
_MAX_DROPPED_FREQUENCY = 2

# Lookup tables indexed by token flags. A token's squared weight decays after the tenth word, but
# only to 0.3, because the end of a text matters too.
_POSITION_WEIGHTS = np.sqrt(0.3 + 0.7 / (1 + np.maximum(token_flags.POSITIONS - 10, 0) / 20))
_KIND_WEIGHTS = np.where(token_flags.KINDS == token_flags.WORD, 1.2, 1)
_FLAG_WEIGHTS = (_KIND_WEIGHTS * _POSITION_WEIGHTS).astype(np.float32)
_IS_SUBWORD = token_flags.KINDS == token_flags.SUBWORD
# Subwords help short texts. They weigh less in a row with more entries than this.
_SHORT_ROW_LENGTH = 100


def compute_idf(document_frequency: Integers | int, document_count: int) -> Floats:
    """Return 1 + log(document_count / document_frequency) for each key, as float32."""
    return np.asarray(1 + np.log(document_count / np.maximum(document_frequency, 1)), np.float32)


def compute_tfidf(X: CsrArrays, idf: Floats) -> Floats:
    """Return the value of each entry of `X`, given its `idf`, so that each row has norm 1."""
    flags = np.zeros(len(X.indices), np.uint8) if X.flags is None else X.flags
    lengths, weights = X.row_lengths, _FLAG_WEIGHTS.take(flags)
    subword_scales = (_SHORT_ROW_LENGTH / np.maximum(lengths, _SHORT_ROW_LENGTH)).astype(np.float32)
    weights = np.where(_IS_SUBWORD.take(flags), weights * subword_scales.repeat(lengths), weights)
    values: Floats = idf * weights
    values /= np.sqrt(X.sum_rows(values * values)).astype(np.float32).repeat(lengths)
    return values


def rank_within_class(labels: Integers) -> Integers:
    """Return, for each example, the number of earlier examples with the same label."""
    order = np.argsort(labels, kind="stable")
    sorted_labels = labels.take(order)
    ranks = np.empty(len(labels), np.intp)
    ranks[order] = np.arange(len(labels)) - sorted_labels.searchsorted(sorted_labels)
    return ranks


def batch_rows(rows: Integers, batch_size: int = EXAMPLES_PER_BATCH) -> Iterator[Integers]:
    """Yield the array `rows` in slices of `batch_size`."""
    return map(rows.__getitem__, slice_by_count(len(rows), batch_size))


class StratifiedSample(NamedTuple):
    """The examples that a fit uses, with their classes interleaved. `keys` names `X`'s columns."""

    ids: Keys
    labels: Integers
    weights: Floats
    X: CsrArrays
    keys: Keys
    class_count: int

    @classmethod
    def from_counts(cls, counts: Counts) -> "StratifiedSample":
        """Read all the examples or, if they are too many, the same fraction of each class."""
        ids, labels = counts.get_ids_and_labels()
        # Each class's first example comes first, however small the class is.
        fractions = rank_within_class(labels) / np.bincount(labels).take(labels)
        order = np.argsort(fractions, kind="stable")
        table, blocks, entry_count = HashTable(), [], 0
        for batch in batch_rows(order):
            rows = counts.get_rows(ids.take(batch))
            blocks.append(rows.with_indices(table.add(rows.indices.astype(np.uint64))[0]))
            if (entry_count := entry_count + len(rows.indices)) >= _MAX_SAMPLE_ENTRIES:
                break
        keys = table.keys.copy()
        del table
        X = CsrArrays.stack(blocks)
        taken = order[: X.row_count]
        weights = get_relative_weights(counts, ids.take(taken)).astype(np.float32)
        return cls(ids.take(taken), labels.take(taken), weights, X, keys, len(counts.class_sizes))


class TfidfVectors:
    """The TF-IDF vectors of some `rows` of a `sample`, built a batch at a time to save memory.

    There is a column for each of `keys`, which are sorted.
    """

    def __init__(self, sample: StratifiedSample, rows: Integers) -> None:
        self.sample, self.rows = sample, rows
        self.labels, self.weights = sample.labels.take(rows), sample.weights.take(rows)
        # In order of appearance, because class indices depend on the order of training.
        self.classes = self.labels.take(np.sort(np.unique(self.labels, return_index=True)[1]))
        frequency = self._count_documents(rows)
        threshold = _find_frequency_threshold(frequency, MAX_DENSE_CELLS // len(self.classes))
        if threshold > _MAX_DROPPED_FREQUENCY:
            threshold = 0
        threshold = max(threshold, _find_frequency_threshold(frequency, _MAX_COLUMNS))
        kept = np.flatnonzero(frequency > threshold)
        self._sample_columns = kept.take(sample.keys.take(kept).argsort())
        self.keys = sample.keys.take(self._sample_columns)
        self.document_frequency = frequency.take(self._sample_columns)
        self.idf = compute_idf(self.document_frequency, len(rows))
        self._columns = np.full(len(frequency), MISSING, np.int32)
        self._columns[self._sample_columns] = np.arange(len(kept))
        # `MISSING` selects the last element.
        self._padded_idf = np.append(self.idf, compute_idf(1, len(rows)))

    def find_class_columns(self, classes: Integers) -> Integers:
        """Return the columns that occur in the examples of `classes`."""
        if len(classes) == len(self.classes):
            return np.arange(len(self.keys))
        frequency = self._count_documents(self.rows[np.isin(self.labels, classes)])
        return np.flatnonzero(frequency.take(self._sample_columns) > 0)

    @cached_property
    def weighted_frequency(self) -> Array:
        """The sum of the weights of the examples that have each column."""
        if (self.weights == 1).all():
            return self.document_frequency
        sums = np.zeros(len(self.sample.keys), np.float32)
        for batch in batch_rows(self.rows):
            X = self.sample.X.take_rows(batch)
            np.add.at(sums, X.indices, self.sample.weights.take(batch).repeat(X.row_lengths))
        return sums.take(self._sample_columns)

    def create_matrix_builder(self, columns: Integers) -> Callable[[Integers], Matrix]:
        """Return a function from any rows of the sample to their SciPy matrix in `columns`."""
        column_map = np.full(len(self.keys) + 1, MISSING, np.int32)
        column_map[columns] = np.arange(len(columns))

        def build_matrix(rows: Integers) -> Matrix:
            X = self.sample.X.take_rows(rows)
            own_columns = self._columns.take(X.indices)
            values = compute_tfidf(X, self._padded_idf.take(own_columns))
            X = CsrArrays(X.indptr, column_map.take(own_columns), values)
            if not (is_kept := X.indices != MISSING).all():
                X = X.filter_entries(is_kept)
            return X.to_scipy(len(columns))

        return build_matrix

    def _count_documents(self, rows: Integers) -> Integers:
        frequency = np.zeros(len(self.sample.keys), np.int32)
        for batch in batch_rows(rows):
            np.add.at(frequency, self.sample.X.take_rows(batch).indices, np.int32(1))
        return frequency


def _find_frequency_threshold(frequency: Integers, max_count: int) -> int:
    """Return the lowest document frequency that at most `max_count` keys exceed."""
    if len(frequency) <= max_count:
        return 0
    return int(np.partition(frequency, -max_count - 1)[-max_count - 1])
