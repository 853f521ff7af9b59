import sqlite3
from contextlib import closing

import numpy as np
import pytest

from spamnb.storage.packing import compute_packing_order
from spamnb.storage.schema import PAGE_BYTES


@pytest.mark.parametrize("sizes", [[], [5, 3, 4], [3 * PAGE_BYTES, 10, PAGE_BYTES, 2000]])
def test_order_has_every_row_once(sizes):
    assert sorted(compute_packing_order(np.array(sizes, int))) == list(range(len(sizes)))


def test_rows_in_packing_order_fill_the_pages():
    sizes = np.random.default_rng(0).integers(500, 6000, 1000)
    ordered_sizes = sizes[compute_packing_order(sizes + 12)].tolist()
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute(f"PRAGMA page_size = {PAGE_BYTES}")
        connection.execute("CREATE TABLE blobs (value)")
        connection.executemany("INSERT INTO blobs VALUES (zeroblob(?))", zip(ordered_sizes))
        (page_count,) = connection.execute("PRAGMA page_count").fetchone()
    assert page_count * PAGE_BYTES < 1.04 * sizes.sum()
