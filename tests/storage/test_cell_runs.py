import numpy as np
import pytest

from spamnb.errors import CorruptModelError
from spamnb.storage.cell_runs import combine_cells, find_key_ranges


def make_cells(*pairs):
    return np.array([address << 14 | count for address, count in pairs], np.uint64)


def test_combine_cells_splits_large_counts_and_drops_zeros():
    added = make_cells((1, 2), (1, 3), (2, 4), (2**50 - 1, 9), (2**50 - 1, 16383))
    combined = combine_cells(added, make_cells((2, 4), (2**50 - 1, 2)))
    assert combined.tolist() == make_cells((1, 5), (2**50 - 1, 7), (2**50 - 1, 16383)).tolist()


@pytest.mark.parametrize("removed", [(0, 1), (1, 3), (2, 1)])
def test_combine_cells_refuses_to_subtract_absent_counts(removed):
    with pytest.raises(CorruptModelError):
        combine_cells(make_cells((1, 2)), make_cells(removed))


@pytest.mark.parametrize("cell_count", [0, 1, 50, 5000])
def test_find_key_ranges_equals_binary_search(cell_count):
    random = np.random.default_rng(0)
    cell_keys = np.sort(random.integers(1000, size=cell_count, dtype=np.uint64))
    keys = np.unique(random.integers(1100, size=200, dtype=np.uint64))
    starts, lengths = find_key_ranges(cell_keys << np.uint64(24) | np.uint64(1), keys)
    assert starts.tolist() == cell_keys.searchsorted(keys).tolist()
    assert (starts + lengths).tolist() == cell_keys.searchsorted(keys, "right").tolist()
