"""The kernel that selects rows and entries of a matrix by their flags."""

from typing import Any  # noqa: F401

import cython
import numpy as np

from ..arrays import Array, Integers
from .csr import CsrArrays

Offsets = cython.typedef(cython.longlong[::1])  # type: Any


def find_rows(X: CsrArrays, mask: Array) -> Integers:
    """Return the rows of `X` that have an entry whose flags are true in `mask`."""
    assert X.flags is not None
    is_selected: bytes = X.flags.tobytes().translate(mask.tobytes())
    if 1 not in is_selected:
        return np.zeros(0, np.int64)
    indptr: list[int] = X.indptr.tolist()
    rows = [r for r in range(X.row_count) if is_selected.find(1, indptr[r], indptr[r + 1]) >= 0]
    return np.array(rows, np.int64)


def select_entries(X: CsrArrays, rows: Integers, mask: Array) -> CsrArrays:
    """Return these `rows` of `X`, with only the entries whose flags are true in `mask`."""
    assert X.flags is not None
    is_selected: bytes = X.flags.tobytes().translate(mask.tobytes())
    entries, indptr = np.empty(len(X.flags) + 1, np.int64), np.zeros(len(rows) + 1, np.int64)
    entry_view: Offsets = entries.data
    new_bounds: Offsets = indptr.data
    old_bounds: Offsets = np.array(X.indptr, np.int64).data
    count: cython.Py_ssize_t = 0
    index: cython.Py_ssize_t
    row: cython.Py_ssize_t
    entry: cython.Py_ssize_t
    for index, row in enumerate(rows.tolist()):
        for entry in range(old_bounds[row], old_bounds[row + 1]):
            # An entry that is not selected is overwritten, which needs no branch.
            entry_view[count] = entry
            increment: cython.uchar = is_selected[entry]
            count += increment
        new_bounds[index + 1] = count
    return X.take_entries(indptr, entries[:count])
