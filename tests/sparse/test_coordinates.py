import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from spamnb.sparse.coordinates import build_matrix, pack_occurrences
from spamnb.token_flags import IS_IN_TAIL, TAIL_FLAGS

KEYS = st.sampled_from([0, 1, 7, 2**39, 2**40 - 1])


@given(st.lists(st.tuples(st.integers(0, 3), KEYS, st.integers(0, 255))), st.booleans())
def test_matrix_has_sorted_columns_and_merged_flags(entries, is_bag):
    expected = sorted(entries)
    if not is_bag:
        first = {entry[:2]: entry[2] for entry in reversed(expected)}
        last = {entry[:2]: entry[2] for entry in expected}
        expected = [(*c, TAIL_FLAGS[first[c]] if IS_IN_TAIL[last[c]] else first[c]) for c in last]
    rows, keys, flags = np.array(entries, np.int64).reshape(-1, 3).T.copy()
    hashes = keys.astype(np.uint64) << np.uint64(24) | np.uint64(12345)
    packed = pack_occurrences(2, rows, hashes, flags.astype(np.uint8))

    X, column_keys = build_matrix([packed[:2], packed[2:]], 6, is_bag)

    assert column_keys.tolist() == sorted(set(keys.tolist()))
    actual_rows = np.arange(-2, 4).repeat(X.row_lengths)
    assert list(zip(actual_rows, column_keys[X.indices], X.flags, strict=True)) == expected
