"""Counts as one sorted array of cells, in which they add and subtract exactly.

A cell has 64 bits: a token's key (40), a class index (10) and a count (14). A larger count takes
several cells. A cell's address is its key and class, without the count.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from ..arrays import Integers, Keys, concatenate_ranges, find_run_starts, number_runs
from ..errors import CorruptModelError, UsageError
from ..sparse.csr import CsrArrays
from .cell_runs import CLASS_BITS, COUNT_BITS, combine_cells, find_key_ranges

KEY_BITS = 40
KEY_SHIFT = CLASS_BITS + COUNT_BITS
NO_CELLS = np.zeros(0, np.uint64)
CELLS_PER_BATCH = 1 << 18
_MAX_COUNT = (1 << COUNT_BITS) - 1
_MAX_CLASS_COUNT = 1 << CLASS_BITS
_MAX_UNMERGED_CELLS = 12 << 20
_MAX_UNMERGED_RUNS = 256


def check_class_count(class_count: int) -> None:
    """Raise `UsageError` if `class_count`, which includes ham and spam, does not fit in a cell."""
    if class_count > _MAX_CLASS_COUNT:
        raise UsageError(f"a model holds at most {_MAX_CLASS_COUNT - 2:,} classes")


def count_cells(X: CsrArrays, labels: Integers, keys: Keys | None = None) -> Keys:
    """Return the cells that count the entries of `X`, each row under its class in `labels`.

    keys: the sorted key of each column of `X`. None means that its indices are the keys.
    """
    dtype = np.uint32 if keys is not None and len(keys) << CLASS_BITS < 2**32 else np.uint64
    packed = np.left_shift(X.indices, CLASS_BITS, dtype=dtype, casting="unsafe")
    packed |= labels.astype(dtype).repeat(X.row_lengths)
    packed.sort()
    run_starts = find_run_starts(packed)
    addresses = packed.take(run_starts)
    if keys is not None:
        classes = addresses & dtype(_MAX_CLASS_COUNT - 1)
        addresses = keys.take(addresses >> dtype(CLASS_BITS)) << np.uint64(CLASS_BITS) | classes
    return _pack_cells(addresses, np.diff(run_starts, append=len(packed)))


def sum_cells(added: Sequence[Keys], removed: Keys = NO_CELLS) -> Keys:
    """Return the sum of the arrays of cells in `added`, minus the cells in `removed`."""
    added = [cells for cells in added if len(cells)]
    if len(added) == 1 and not len(removed):
        return added[0]
    cells = np.concatenate([NO_CELLS, *added])
    # Merge sort is faster on two sorted runs, and quicksort on more.
    cells.sort(kind="stable" if len(added) <= 2 else None)
    return combine_cells(cells, removed)


def get_distinct_keys(cells: Keys) -> Keys:
    """Return the keys that occur in `cells`, sorted."""
    keys = cells >> np.uint64(KEY_SHIFT)
    return keys.take(find_run_starts(keys))


def select_cells(cells: Keys, keys: Keys) -> tuple[Keys, Integers]:
    """Return the cells of distinct, sorted `keys`, and the index in `keys` of each cell's key."""
    starts, lengths = find_key_ranges(cells, keys)
    return cells.take(concatenate_ranges(starts, lengths)), np.arange(len(keys)).repeat(lengths)


def partition_cells(cells: Keys, keys: Keys) -> tuple[Keys, Keys]:
    """Return the cells of distinct, sorted `keys`, and the other cells."""
    indices = concatenate_ranges(*find_key_ranges(cells, keys))
    return cells.take(indices), np.delete(cells, indices)


def tabulate_cells(cells: Keys, class_count: int) -> tuple[Keys, Integers]:
    """Return the distinct keys of `cells`, and their counts with shape (classes, keys)."""
    keys = cells >> np.uint64(KEY_SHIFT)
    run_starts = find_run_starts(keys)
    columns = number_runs(run_starts, len(cells))
    return keys.take(run_starts), _build_table(cells, columns, class_count, len(run_starts))


def tabulate_keys(cells: Keys, keys: Keys, class_count: int) -> Integers:
    """Return the counts in `cells` of distinct, sorted `keys`, with shape (classes, keys)."""
    return _build_table(*select_cells(cells, keys), class_count, len(keys))


def count_in_class_and_total(cells: Keys, keys: Keys, label: int) -> tuple[Integers, Integers]:
    """Return the counts of distinct, sorted `keys` in the class `label`, and in all classes."""
    selected, columns = select_cells(cells, keys)
    counts = _get_counts(selected)
    in_class = np.bincount(columns, counts * (_get_classes(selected) == label), len(keys))
    return in_class.astype(np.int64), np.bincount(columns, counts, len(keys)).astype(np.int64)


def renumber_classes(cells: Keys, new_indices: Integers) -> Keys:
    """Return `cells` with each class index `k` replaced by `new_indices[k]`."""
    if (new_indices == np.arange(len(new_indices))).all():
        return cells
    old = _get_classes(cells)
    changed_bits = (old ^ new_indices.take(old)).view(np.uint64) << np.uint64(COUNT_BITS)
    renumbered: Keys = cells ^ changed_bits
    renumbered.sort()
    return renumbered


def split_by_key(
    runs: Sequence[Keys], extra_count: int = 0, batch_size: int = CELLS_PER_BATCH
) -> Iterator[list[Keys]]:
    """Split sorted `runs` of cells at the same keys, into batches of about `batch_size` cells.

    extra_count: the number of further cells that the caller will combine with the batches.
    """
    count = (sum(map(len, runs)) + extra_count) // batch_size + 1
    end_keys = [int(run[end]) >> KEY_SHIFT for run in runs if len(run) for end in (0, -1)] or [0]
    low, span = min(end_keys), max(end_keys) - min(end_keys)
    splits = np.array([low + n * span // count << KEY_SHIFT for n in range(1, count)], np.uint64)
    all_bounds = [[0, *run.searchsorted(splits).tolist(), len(run)] for run in runs]
    return (
        [run[bounds[n] : bounds[n + 1]] for run, bounds in zip(runs, all_bounds, strict=True)]
        for n in range(count)
    )


def concatenate_cells(batches: Iterator[Keys]) -> Keys:
    """Concatenate `batches` without holding them all beside the result."""
    buffer = bytearray()
    for batch in batches:
        buffer += batch.data.cast("B")
    return np.frombuffer(buffer, np.uint64)


class CellAccumulator:
    """Adds up arrays of cells, in memory that grows only with the number of distinct keys."""

    def __init__(self) -> None:
        self.runs: list[Keys] = []
        self._unmerged_count = 0

    def add(self, cells: Keys) -> None:
        """Add `cells` to `runs`, whose sum is the total."""
        self.runs.append(cells)
        self._unmerged_count += len(cells)
        is_large = self._unmerged_count > max(2 * len(self.runs[0]), _MAX_UNMERGED_CELLS)
        if is_large or len(self.runs) > _MAX_UNMERGED_RUNS:
            self.runs = [concatenate_cells(map(sum_cells, split_by_key(self.runs)))]
            self._unmerged_count = 0


def _get_counts(cells: Keys) -> Integers:
    return (cells & np.uint64(_MAX_COUNT)).view(np.int64)


def _get_classes(cells: Keys) -> Integers:
    return (cells >> np.uint64(COUNT_BITS)).view(np.int64) & (_MAX_CLASS_COUNT - 1)


def _pack_cells(addresses: Keys, counts: Integers) -> Keys:
    """Return the cells for distinct, sorted `addresses` with these positive `counts`."""
    if len(counts) and counts.max() > _MAX_COUNT:
        sizes = (counts + (_MAX_COUNT - 1)) // _MAX_COUNT
        first_cells, totals = sizes.cumsum() - sizes, counts
        addresses, counts = addresses.repeat(sizes), np.full(sizes.sum(), _MAX_COUNT)
        counts[first_cells] = (totals - 1) % _MAX_COUNT + 1
    cells: Keys = addresses << np.uint64(COUNT_BITS) | counts.view(np.uint64)
    return cells


def _build_table(cells: Keys, columns: Integers, class_count: int, column_count: int) -> Integers:
    classes = _get_classes(cells)
    if classes.max(initial=0) >= class_count:
        raise CorruptModelError("a count has an unknown class")
    table = np.zeros(class_count * column_count, np.int64)
    np.add.at(table, classes * column_count + columns, _get_counts(cells))
    return table.reshape(class_count, column_count)
