from itertools import count, islice

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamnb.parallel.batching import (
    MAX_BATCH_BYTES,
    MIN_BATCH_BYTES,
    batch_by_count,
    batch_by_size,
    slice_by_count,
)


@pytest.mark.parametrize(
    ("item_count", "expected"),
    [(0, []), (2, [[0, 1]]), (6, [[0, 1, 2], [3, 4, 5]]), (4, [[0, 1, 2], [3]])],
)
def test_only_the_last_batch_by_count_is_shorter(item_count, expected):
    items = list(range(item_count))
    assert list(batch_by_count(iter(items), 3)) == expected
    assert [items[batch] for batch in slice_by_count(item_count, 3)] == expected


@given(st.lists(st.integers(0, 12)), st.none() | st.integers(1, 4))
def test_batch_by_size_ends_with_the_first_item_that_reaches_a_limit(sizes, max_count):
    def is_full(batch):
        return sum(batch) >= 10 or len(batch) >= (max_count or len(sizes) + 1)

    batches = list(batch_by_size(sizes, int, size_limit=10, max_count=max_count))
    assert [size for batch in batches for size in batch] == sizes
    assert all(map(is_full, batches[:-1]))
    assert all(batch and not is_full(batch[:-1]) for batch in batches)


def test_default_size_limit_grows_from_the_minimum_to_the_maximum():
    batches = islice(batch_by_size(count(), lambda _: 1024), 30)
    sizes = [1024 * len(batch) for batch in batches]
    assert sizes == sorted(sizes)
    assert (sizes[0], sizes[-1]) == (MIN_BATCH_BYTES, MAX_BATCH_BYTES)


def test_batching_does_not_read_ahead():
    items = count()
    assert next(batch_by_count(items, 2)) == [0, 1]
    assert next(batch_by_size(items, int, size_limit=5)) == [2, 3]
    assert next(items) == 4
