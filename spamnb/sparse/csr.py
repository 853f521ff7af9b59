"""A CSR matrix in plain NumPy, because importing SciPy takes longer than filtering a message."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array, Floats, Integers, Keys, Matrix, concatenate_ranges, find_run_starts
from .keys import factorize

_COPY_BATCH_SIZE = 1 << 16


class CsrArrays(NamedTuple):
    """The arrays of a compressed sparse row matrix, named as in SciPy.

    indptr: row `i` has the entries from `indptr[i]` to `indptr[i + 1]`.
    indices: each entry's column or, before a vocabulary is applied, its key. As in SciPy,
        duplicate entries in a row add up.
    data: each entry's value. None means that every value is 1.
    flags: each entry's `token_flags` byte, if the feature set has them.
    """

    indptr: Integers
    indices: Array
    data: Array | None = None
    flags: Array | None = None

    @classmethod
    def from_coordinates(
        cls, row_count: int, rows: Integers, indices: Array, index_bits: int, binary: bool
    ) -> "CsrArrays":
        """Build sorted rows from the row and the index of each entry.

        index_bits: the number of bits that any of `indices` needs.
        binary: keep one entry for each index in a row.
        """
        # Row and index are packed into one integer, so that one sort orders both.
        if row_count << index_bits >= 2**64:
            raise ValueError(f"row_count {row_count} is too large to sort in one batch")
        dtype: Any = np.uint32 if max(row_count, 1) << index_bits < 2**32 else np.uint64
        packed: Array = np.left_shift(rows, index_bits, dtype=dtype, casting="unsafe")
        np.bitwise_or(packed, indices, out=packed, dtype=dtype, casting="unsafe")
        packed.sort()
        if binary:
            packed = packed.take(find_run_starts(packed))
        indptr = packed.searchsorted(np.arange(row_count + 1, dtype=dtype) << dtype(index_bits))
        packed &= dtype((1 << index_bits) - 1)
        return cls(indptr, packed)

    @classmethod
    def from_lengths(
        cls,
        row_lengths: Integers | Sequence[int],
        indices: Array,
        data: Array | None = None,
        flags: Array | None = None,
    ) -> "CsrArrays":
        """Build rows from the number of entries in each."""
        indptr = np.zeros(len(row_lengths) + 1, np.intp)
        np.add.accumulate(row_lengths, dtype=np.intp, out=indptr[1:])
        return cls(indptr, indices, data, flags)

    @classmethod
    def from_matrix(cls, X: Matrix) -> "CsrArrays":
        """Return a view of the SciPy CSR matrix `X`, or `X` itself if it is `CsrArrays`."""
        return X if isinstance(X, cls) else cls(X.indptr, X.indices, X.data)

    @classmethod
    def stack(cls, blocks: Sequence["CsrArrays"]) -> "CsrArrays":
        """Concatenate the rows of `blocks`. Those with rows must agree on `data` and `flags`."""
        blocks = [block for block in blocks if block.row_count] or blocks[:1]
        if len(blocks) < 2:
            return blocks[0] if blocks else cls.from_lengths([], np.zeros(0, np.uint64))
        _, indices, data, flags = zip(*blocks, strict=True)
        return cls.from_lengths(
            np.concatenate([block.row_lengths for block in blocks]),
            np.concatenate(indices),
            None if data[0] is None else np.concatenate(data),
            None if flags[0] is None else np.concatenate(flags),
        )

    @property
    def row_count(self) -> int:
        """The number of rows."""
        return len(self.indptr) - 1

    @property
    def row_lengths(self) -> Integers:
        """The number of entries in each row."""
        return self.indptr[1:] - self.indptr[:-1]

    def with_indices(self, indices: Array) -> "CsrArrays":
        """Return the same entries with other `indices`."""
        return CsrArrays(self.indptr, indices, self.data, self.flags)

    def compact_columns(self) -> tuple["CsrArrays", Keys]:
        """Renumber the indices in use from 0. Return the result, and each column's old index."""
        keys, columns = factorize(self.indices)
        return self.with_indices(columns), keys

    def slice_rows(self, start: int, stop: int) -> "CsrArrays":
        """Return a view of the rows from `start` to `stop`."""
        indptr = self.indptr[start : stop + 1]
        entries = slice(indptr[0], indptr[-1])
        arrays = (None if array is None else array[entries] for array in (self.data, self.flags))
        return CsrArrays(indptr - indptr[0], self.indices[entries], *arrays)

    def split_rows(self, size: int) -> Iterator["CsrArrays"]:
        """Yield views of consecutive rows, each with about `size` entries and rows in total."""
        if len(self.indices) + self.row_count <= size:
            return iter([self])
        offsets = self.indptr + np.arange(len(self.indptr))
        starts = offsets.searchsorted(np.arange(0, offsets[-1], size)).tolist()
        bounds = sorted({*starts, self.row_count})
        return map(self.slice_rows, bounds, bounds[1:])

    def take_rows(self, rows: Integers, max_length: int = 2**62) -> "CsrArrays":
        """Return a copy of the given `rows`, each truncated to `max_length` entries."""
        starts = self.indptr.take(rows)
        lengths = np.minimum(self.indptr.take(rows + 1) - starts, max_length, dtype=np.intp)
        indptr = CsrArrays.from_lengths(lengths, starts).indptr
        if indptr[-1] <= _COPY_BATCH_SIZE:
            return self.take_entries(indptr, concatenate_ranges(starts, lengths))
        # In batches, because the entries' offsets take more memory than the entries.
        batch_ends = indptr.searchsorted(np.arange(_COPY_BATCH_SIZE, indptr[-1], _COPY_BATCH_SIZE))
        batches = zip(np.split(starts, batch_ends), np.split(lengths, batch_ends), strict=True)
        copies = [a if a is None else np.empty(indptr[-1], a.dtype) for a in self[1:]]
        offset = 0
        for batch in batches:
            entries = concatenate_ranges(*batch)
            for array, copy in zip(self[1:], copies, strict=True):
                if array is not None and copy is not None:
                    copy[offset : offset + len(entries)] = array.take(entries)
            offset += len(entries)
        return CsrArrays._make((indptr, *copies))

    def filter_entries(self, mask: Array) -> "CsrArrays":
        """Return only the entries where `mask` is true."""
        entries = mask.nonzero()[0]
        return self.take_entries(entries.searchsorted(self.indptr), entries)

    def sum_duplicates(self) -> "CsrArrays":
        """Merge the duplicate entries of each sorted row into one, which has their sum."""
        is_start = np.ones(len(self.indices) + 1, bool)
        np.not_equal(self.indices[1:], self.indices[:-1], out=is_start[1:-1])
        is_start[self.indptr] = True
        bounds = is_start.nonzero()[0]
        merged = self.take_entries(bounds.searchsorted(self.indptr), bounds[:-1])
        if self.data is None:
            return merged._replace(data=bounds[1:] - bounds[:-1])
        return merged._replace(data=np.add.reduceat(self.data, bounds[:-1]))

    def sum_rows(self, values: Array) -> Floats:
        """Return each row's sum of `values`, which has one element per entry on its first axis."""
        nonempty = (self.indptr[1:] > self.indptr[:-1]).nonzero()[0]
        if len(nonempty) == self.row_count > 0:
            return np.add.reduceat(values, self.indptr[:-1], dtype=float)
        sums = np.zeros((self.row_count, *values.shape[1:]))
        if len(nonempty):
            sums[nonempty] = np.add.reduceat(values, self.indptr.take(nonempty), dtype=float)
        return sums

    def multiply_entries(self, weights: Floats) -> Floats:
        """Return each entry's value times its row of `weights` (columns, k): (entries, k)."""
        products = weights.take(self.indices, axis=0)
        return products if self.data is None else products * self.data[:, None]

    def __matmul__(self, weights: Floats) -> Floats:
        """Return the product with the dense `weights` (columns, k), as SciPy would."""
        return self.sum_rows(self.multiply_entries(weights))

    def to_scipy(self, column_count: int, dtype: Any = None) -> Matrix:
        """Return a `scipy.sparse.csr_matrix` of `column_count` columns, without the flags."""
        from scipy.sparse import csr_matrix

        if self.data is None:
            data = np.ones(len(self.indices), dtype)
        else:
            data = self.data.astype(dtype or self.data.dtype, copy=False)
        index_type: Any = np.int32 if len(self.indices) < 2**31 else np.int64
        indices, indptr = (
            self.indices.astype(index_type, copy=False),
            self.indptr.astype(index_type),
        )
        return csr_matrix((data, indices, indptr), shape=(self.row_count, column_count))

    def take_entries(self, indptr: Integers, entries: Integers) -> "CsrArrays":
        """Return the `entries` at these offsets, divided into rows by `indptr`."""
        return CsrArrays(
            indptr,
            self.indices.take(entries),
            _take(self.data, entries),
            _take(self.flags, entries),
        )


def _take(array: Array | None, indices: Integers) -> Array | None:
    return None if array is None else array.take(indices)


class CsrBuilder:
    """Concatenates blocks of rows in place. `CsrArrays.stack` would hold them in memory twice."""

    def __init__(self) -> None:
        self.row_count = 0
        self._row_lengths, self._indices = bytearray(), bytearray()
        self._data, self._flags = bytearray(), bytearray()

    def append(self, block: CsrArrays) -> None:
        """Add the rows of `block`, whose indices and data must fit in 32-bit integers."""
        self.row_count += block.row_count
        self._row_lengths += block.row_lengths.astype(np.int32).data
        self._indices += block.indices.astype(np.int32, copy=False).data
        if block.data is not None:
            self._data += block.data.astype(np.int32, copy=False).data
        if block.flags is not None:
            self._flags += block.flags.data

    def build(self) -> CsrArrays:
        """Return the rows, as writable views of the builder's memory."""
        return CsrArrays.from_lengths(
            np.frombuffer(self._row_lengths, np.int32),
            np.frombuffer(self._indices, np.int32),
            np.frombuffer(self._data, np.int32) if self._data else None,
            np.frombuffer(self._flags, np.uint8) if self._flags else None,
        )
