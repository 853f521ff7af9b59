"""The kernel that turns a row and a key for each occurrence of a token into a sparse matrix."""

from collections.abc import Sequence
from typing import Any  # noqa: F401

import cython
import numpy as np

from .. import token_flags
from ..arrays import Array, Integers, Keys
from .csr import CsrArrays

KeyView = cython.typedef(cython.ulonglong[::1])  # type: Any
IndexView = cython.typedef(cython.longlong[::1])  # type: Any

# An occurrence is packed into 64 bits, so that one sort orders it by key, row and flags.
KEY_BITS, MAX_ROW_COUNT = 40, 1 << 16
_KEY_SHIFT = cython.declare(cython.uint, 24)
_ROW_SHIFT = cython.declare(cython.uint, 8)
_ROW_MASK = cython.declare(cython.ulonglong, MAX_ROW_COUNT - 1)
_TAIL_FLAGS = cython.declare(bytes, token_flags.TAIL_FLAGS.tobytes())
_IS_IN_TAIL = cython.declare(bytes, token_flags.IS_IN_TAIL.tobytes())


def pack_occurrences(first_row: cython.uint, rows: Integers, hashes: Keys, flags: Array) -> Keys:
    """Pack each occurrence. Its key is the leading `KEY_BITS` bits of its hash."""
    packed = np.empty(len(rows), np.uint64)
    results: KeyView = packed.data
    row_view: IndexView = rows.data
    hash_view: KeyView = hashes.data
    flag_bytes: bytes = flags.tobytes()
    index: cython.Py_ssize_t
    for index in range(len(results)):
        row: cython.ulonglong = first_row + row_view[index]
        flag: cython.uchar = flag_bytes[index]
        results[index] = hash_view[index] >> _KEY_SHIFT << _KEY_SHIFT | row << _ROW_SHIFT | flag
    return packed


def build_matrix(
    blocks: Sequence[Keys], row_count: int, is_bag: cython.bint
) -> tuple[CsrArrays, Keys]:
    """Return the matrix of the packed occurrences in `blocks`, and the sorted key of each column.

    is_bag: keep an entry for each occurrence. Otherwise a row has one for each key, with the flags
        of its first occurrence, marked as in the tail if the last one is.
    """
    sorted_array = np.concatenate([np.zeros(0, np.uint64), *blocks])
    sorted_array.sort()
    entry_count = len(sorted_array) if is_bag else _merge_occurrences(sorted_array.data)
    entries: KeyView = sorted_array[:entry_count].data
    indptr = np.zeros(row_count + 2, np.int64)
    # After the first loop, this is where each row's next entry goes.
    offsets: IndexView = indptr[1:].data
    index: cython.Py_ssize_t
    for index in range(len(entries)):
        offsets[(entries[index] >> _ROW_SHIFT & _ROW_MASK) + 1] += 1
    np.cumsum(indptr, out=indptr)

    columns, keys = np.empty(entry_count, np.int64), np.empty(entry_count, np.uint64)
    column_view: IndexView = columns.data
    key_view: KeyView = keys.data
    flags: bytearray = bytearray(entry_count)
    column: cython.Py_ssize_t = -1
    previous_key: cython.ulonglong = 1 << KEY_BITS
    for index in range(len(entries)):
        key: cython.ulonglong = entries[index] >> _KEY_SHIFT
        row: cython.Py_ssize_t = entries[index] >> _ROW_SHIFT & _ROW_MASK
        column += key != previous_key
        key_view[column] = previous_key = key
        column_view[offsets[row]], flags[offsets[row]] = column, entries[index] & 0xFF
        offsets[row] += 1
    X = CsrArrays(indptr[:-1], columns, None, np.frombuffer(flags, np.uint8))
    return X, keys[: column + 1].copy()


def _merge_occurrences(entries: KeyView) -> int:
    """Keep the first of the sorted `entries` for each key and row, and return how many remain."""
    count: cython.Py_ssize_t = 0
    start: cython.Py_ssize_t = 0
    index: cython.Py_ssize_t
    for index in range(len(entries)):
        entry: cython.ulonglong = entries[index]
        if index + 1 < len(entries) and entries[index + 1] >> _ROW_SHIFT == entry >> _ROW_SHIFT:
            continue
        first: cython.ulonglong = entries[start]
        first_flags: cython.uchar = first & 0xFF
        last_flags: cython.uchar = entry & 0xFF
        tail_flags: cython.uchar = _TAIL_FLAGS[first_flags]
        if _IS_IN_TAIL[last_flags] != 0:
            first = first - first_flags + tail_flags
        entries[count] = first
        count, start = count + 1, index + 1
    return count
