"""Order rows so that SQLite, which appends each whole to its last page, fills the pages."""

from bisect import bisect_right

import numpy as np

from ..arrays import Integers
from .schema import PAGE_BYTES

_PAGE_CAPACITY = PAGE_BYTES - 8
# Rows of a smaller mean size leave little of a page unused in any order.
MIN_PACKED_ROW_BYTES = PAGE_BYTES // 16


def compute_packing_order(row_sizes: Integers) -> Integers:
    """Return an order of the rows in which each is the largest that fits in the current page."""
    by_size = row_sizes.argsort(kind="stable")
    rows, sizes = by_size.tolist(), row_sizes.take(by_size).tolist()
    order, free_bytes = [], 0
    while rows:
        if (index := bisect_right(sizes, free_bytes) - 1) < 0:
            index, free_bytes = len(rows) - 1, _PAGE_CAPACITY
        free_bytes -= sizes.pop(index)
        order.append(rows.pop(index))
    return np.array(order)
