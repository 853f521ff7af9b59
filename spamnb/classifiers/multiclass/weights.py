"""The weights of a multiclass linear model, as a sparse matrix (keys, classes)."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ...arrays import Floats, Integers, Keys
from ...sparse.csr import CsrArrays
from ...sparse.keys import find_sorted
from .linear import ClassBlock
from .tfidf import TfidfVectors

# Beyond this many weights, the smallest are dropped.
_MAX_WEIGHT_COUNT = 3_000_000


class ClassWeights(NamedTuple):
    """The weight of `keys[i]` for class `k` is `offsets[k] + matrix[i, k]`.

    keys, idf: the sorted keys, and their inverse document frequencies.
    """

    keys: Keys
    idf: Floats
    matrix: CsrArrays
    offsets: Floats

    @classmethod
    def create_empty(cls, class_count: int) -> "ClassWeights":
        """Return the weights of no keys."""
        floats, indptr = np.zeros(0, np.float32), np.zeros(1, np.int32)
        matrix = CsrArrays(indptr, indptr[:0], floats)
        return cls(np.zeros(0, np.uint64), floats, matrix, np.zeros(class_count, np.float32))

    @classmethod
    def from_blocks(
        cls, vectors: TfidfVectors, blocks: Iterable[ClassBlock], ensemble_weights: Floats
    ) -> "ClassWeights":
        """Combine the three scores of the `blocks` of `vectors`, by `ensemble_weights`."""
        linear_weight, bayes_weight, size_weight = ensemble_weights.tolist()
        offsets = np.zeros(vectors.sample.class_count, np.float32)
        entries = []
        for block in blocks:
            offsets[block.classes] = (
                bayes_weight * block.bayes_offset + size_weight * block.log_size
            )
            table = (linear_weight * block.linear + bayes_weight * block.bayes).reshape(-1)
            max_count = _MAX_WEIGHT_COUNT * len(block.classes) // len(vectors.classes)
            cells = _find_largest(table, max_count)
            rows, classes = np.divmod(cells.astype(np.int32), len(block.classes))
            rows = block.columns.astype(np.int32).take(rows)
            entries.append((rows, block.classes.astype(np.int32).take(classes), table.take(cells)))
            del block, table, cells
        offsets[vectors.classes] -= offsets[vectors.classes].mean()
        rows, classes, values = map(np.concatenate, zip(*entries, strict=True))
        del entries
        matrix = _build_matrix((len(vectors.keys), len(offsets)), rows, classes, values)
        return cls(vectors.keys, vectors.idf, matrix, offsets)

    def with_class_count(self, class_count: int) -> "ClassWeights":
        """Return the same weights, with 0 for new classes up to `class_count`."""
        return self._replace(offsets=np.pad(self.offsets, (0, class_count - len(self.offsets))))

    def get_table(self, keys: Keys) -> Floats:
        """Return, for each of `keys`, its class weights and then its IDF; 0 if it is unknown."""
        known, rows = find_sorted(self.keys, keys)
        table = np.zeros((len(keys), len(self.offsets) + 1), np.float32)
        table[known, :-1] = self.offsets
        table[known, -1] = self.idf.take(rows)
        weights = self.matrix.take_rows(rows)
        table[known.repeat(weights.row_lengths), weights.indices] += np.asarray(weights.data)
        return table

    def with_table(self, keys: Keys, table: Floats) -> "ClassWeights":
        """Set the weights of sorted `keys`, known or new, from a `table` as `get_table` returns."""
        known, replaced_rows = find_sorted(self.keys, keys)
        new_keys = np.delete(keys, known)
        all_keys = np.insert(self.keys, self.keys.searchsorted(new_keys), new_keys)
        old_rows = np.arange(len(self.keys)) + new_keys.searchsorted(self.keys)
        table_rows = all_keys.searchsorted(keys)
        idf = np.zeros(len(all_keys), np.float32)
        idf[old_rows], idf[table_rows] = self.idf, table[:, -1]

        is_kept = np.ones(len(self.keys), bool)
        is_kept[replaced_rows] = False
        old = self.matrix.filter_entries(is_kept.repeat(self.matrix.row_lengths))
        values = table[:, :-1] - self.offsets
        rows, classes = values.nonzero()
        matrix = _build_matrix(
            (len(all_keys), len(self.offsets)),
            np.append(old_rows.repeat(old.row_lengths), table_rows.take(rows)),
            np.append(old.indices, classes),
            np.append(np.asarray(old.data), values[rows, classes]),
        )
        return ClassWeights(all_keys, idf, matrix, self.offsets)


def _find_largest(values: Floats, max_count: int) -> Integers:
    """Return the indices of the non-zero `values`, or of the `max_count` largest in magnitude."""
    magnitudes, threshold = np.abs(values), 0
    if np.count_nonzero(magnitudes) > max_count:
        threshold = np.partition(magnitudes, -max_count - 1)[-max_count - 1]
    return np.flatnonzero(magnitudes > threshold)


def _build_matrix(
    shape: tuple[int, int], rows: Integers, classes: Integers, values: Floats
) -> CsrArrays:
    order = rows.argsort(kind="stable")
    indptr = np.append(0, np.bincount(rows, minlength=shape[0]).cumsum()).astype(np.int32)
    indices = classes.astype(np.min_scalar_type(shape[1])).take(order)
    return CsrArrays(indptr, indices, values.take(order))
