"""The rows of a matrix that may be too large for memory, in a private temporary file."""

import numpy as np

from ..arrays import Integers, concatenate_ranges
from ..fileio import SpillFile
from .csr import CsrArrays

_ENTRY_DTYPE = np.dtype([("index", np.int32), ("flags", np.uint8)])
_MEMORY_LIMIT_BYTES = 1 << 24
# Reading this many unneeded entries between two rows is faster than a second read.
_MAX_GAP_ENTRIES = 1000


class SpilledRowsBuilder:
    """Collects blocks of rows that have flags and no data."""

    def __init__(self) -> None:
        self.row_count = 0
        self._spill, self._row_lengths = SpillFile(_MEMORY_LIMIT_BYTES), list[Integers]()

    def append(self, block: CsrArrays) -> None:
        """Add the rows of `block`, whose indices must fit in 32-bit integers."""
        entries = np.empty(len(block.indices), _ENTRY_DTYPE)
        entries["index"], entries["flags"] = block.indices, block.flags
        self._spill.append(entries.tobytes())
        self._row_lengths.append(block.row_lengths.astype(np.int32))
        self.row_count += block.row_count

    def build(self, new_indices: Integers) -> "SpilledRows":
        """Return the rows, with each index `k` replaced by `new_indices[k]`."""
        return SpilledRows(self._spill, self._row_lengths, new_indices)


class SpilledRows:
    """Rows in a `spill` that has an item for each block, whose rows have `block_row_lengths`.

    new_indices: replaces the stored indices.
    """

    def __init__(
        self, spill: SpillFile, block_row_lengths: list[Integers], new_indices: Integers
    ) -> None:
        self._spill, self._new_indices = spill, new_indices
        self.row_lengths = np.concatenate(block_row_lengths)
        self.indptr = np.append(0, self.row_lengths.cumsum(dtype=np.intp))
        self._first_rows = np.cumsum([0, *map(len, block_row_lengths)])

    def take_rows(self, rows: Integers) -> CsrArrays:
        """Return a copy of the given `rows`."""
        order = rows.argsort()
        sorted_rows = rows.take(order)
        starts, ends = self.indptr.take(sorted_rows), self.indptr.take(sorted_rows + 1)
        blocks = self._first_rows.searchsorted(sorted_rows, "right") - 1
        # Each read covers consecutive `sorted_rows` that are close together in one block.
        is_first = np.ones(len(rows), bool)
        is_first[1:] = (blocks[1:] != blocks[:-1]) | (starts[1:] - ends[:-1] > _MAX_GAP_ENTRIES)
        read_starts, blocks = starts[is_first], blocks[is_first]
        read_sizes = ends[np.roll(is_first, -1)] - read_starts
        block_offsets = read_starts - self.indptr.take(self._first_rows.take(blocks))
        byte_ranges = np.array([block_offsets, read_sizes]) * _ENTRY_DTYPE.itemsize
        data = b"".join(map(self._spill.read_range, blocks.tolist(), *byte_ranges.tolist()))

        shifts = read_sizes.cumsum() - read_sizes - read_starts
        data_starts, lengths = np.empty(len(rows), np.intp), self.row_lengths.take(rows)
        data_starts[order] = starts + shifts.take(is_first.cumsum() - 1)
        offsets, entries = (
            concatenate_ranges(data_starts, lengths),
            np.frombuffer(data, _ENTRY_DTYPE),
        )
        indices = self._new_indices.take(entries["index"][offsets])
        return CsrArrays.from_lengths(lengths, indices, flags=entries["flags"][offsets])

    # As in a SciPy matrix.
    __getitem__ = take_rows
