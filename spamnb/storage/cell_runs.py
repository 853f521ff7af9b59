"""Kernels that add, subtract and search sorted arrays of cells. `cells` describes the layout."""

from typing import Any  # noqa: F401

import cython
import numpy as np

from ..arrays import Integers, Keys
from ..errors import CorruptModelError

CLASS_BITS, COUNT_BITS = 10, 14
_ADDRESS_SHIFT = cython.declare(cython.uint, COUNT_BITS)
_KEY_SHIFT = cython.declare(cython.uint, CLASS_BITS + COUNT_BITS)
_MAX_COUNT = cython.declare(cython.uint, (1 << COUNT_BITS) - 1)

InputView = cython.typedef(cython.const[cython.ulonglong][::1])  # type: Any
OutputView = cython.typedef(cython.ulonglong[::1])  # type: Any
IndexView = cython.typedef(cython.longlong[::1])  # type: Any


def combine_cells(added: Keys, removed: Keys) -> Keys:
    """Overwrite sorted `added` with its sum by address, minus sorted `removed`, and return that."""
    cells: OutputView = added.data
    subtracted: InputView = np.ascontiguousarray(removed).data
    cell_count: cython.Py_ssize_t = len(added)
    removed_count: cython.Py_ssize_t = len(removed)
    index: cython.Py_ssize_t = 0
    removed_index: cython.Py_ssize_t = 0
    size: cython.Py_ssize_t = 0
    while index < cell_count:
        address: cython.ulonglong = cells[index] >> _ADDRESS_SHIFT
        total: cython.longlong = 0
        while index < cell_count and cells[index] >> _ADDRESS_SHIFT == address:
            total += cells[index] & _MAX_COUNT
            index += 1
        while (
            removed_index < removed_count and subtracted[removed_index] >> _ADDRESS_SHIFT == address
        ):
            total -= subtracted[removed_index] & _MAX_COUNT
            removed_index += 1
        if total < 0:
            raise CorruptModelError("a count would become negative")
        while total:
            # The remainder comes first, which keeps the cells of a large count sorted.
            count: cython.uint = total if total <= _MAX_COUNT else (total - 1) % _MAX_COUNT + 1
            cells[size] = address << _ADDRESS_SHIFT | count
            size += 1
            total -= count
    if removed_index < removed_count:
        raise CorruptModelError("a count to be subtracted is missing")
    return added[:size].copy()


def find_key_ranges(sorted_cells: Keys, sorted_keys: Keys) -> tuple[Integers, Integers]:
    """Return the start and the length of the range in `sorted_cells` of each of `sorted_keys`."""
    ranges = np.empty((2, len(sorted_keys)), np.int64)
    cells: InputView = np.ascontiguousarray(sorted_cells).data
    keys: InputView = np.ascontiguousarray(sorted_keys).data
    starts: IndexView = ranges[0].data
    lengths: IndexView = ranges[1].data
    cell_count: cython.Py_ssize_t = len(sorted_cells)
    start: cython.Py_ssize_t = 0
    index: cython.Py_ssize_t
    for index in range(len(sorted_keys)):
        key: cython.ulonglong = keys[index]
        # An exponential search from the previous key's range, which is usually near.
        step: cython.Py_ssize_t = 1
        while start + step <= cell_count and cells[start + step - 1] >> _KEY_SHIFT < key:
            start += step
            step *= 2
        while step > 1:
            step >>= 1
            if start + step <= cell_count and cells[start + step - 1] >> _KEY_SHIFT < key:
                start += step
        end: cython.Py_ssize_t = start
        while end < cell_count and cells[end] >> _KEY_SHIFT == key:
            end += 1
        starts[index] = start
        lengths[index] = end - start
    return ranges[0], ranges[1]
