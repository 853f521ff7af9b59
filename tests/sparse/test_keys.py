import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from spamnb.sparse.keys import MISSING, HashTable, factorize, find_sorted, sort_with_order

# Small keys repeat. Keys near 2**62 are at the limit for packing with their index.
KEY_LISTS = st.lists(st.integers(0, 9) | st.integers(0, 2**64 - 1) | st.integers(2**61, 2**62))


def to_keys(values):
    return np.array(values, np.uint64)


@given(KEY_LISTS)
def test_sort_with_order_is_a_stable_sort(values):
    sorted_keys, order = sort_with_order(to_keys(values))
    assert sorted_keys.tolist() == sorted(values)
    assert order.tolist() == sorted(range(len(values)), key=values.__getitem__)


@given(KEY_LISTS)
def test_factorize_returns_the_distinct_keys_and_their_inverse(values):
    distinct_keys, indices = factorize(to_keys(values))
    assert distinct_keys.tolist() == sorted(set(values))
    assert distinct_keys[indices].tolist() == values


@given(KEY_LISTS.map(set).map(sorted), KEY_LISTS)
def test_find_sorted_equals_list_index(sorted_values, values):
    indices, sorted_indices = find_sorted(to_keys(sorted_values), to_keys(values))
    expected = [index for index, value in enumerate(values) if value in sorted_values]
    assert indices.tolist() == expected
    assert sorted_indices.tolist() == [sorted_values.index(values[index]) for index in expected]


@given(
    st.lists(st.lists(st.integers(0, 300) | st.integers(0, 2**64 - 1), max_size=200), max_size=5)
)
def test_hash_table_equals_dict(batches):
    table, expected = HashTable(), {}
    for batch in batches:
        keys, old_size = to_keys(batch), table.size
        assert table.find(keys).tolist() == [expected.get(key, MISSING) for key in batch]
        indices, new_offsets = table.add(keys)
        for key, index in zip(batch, indices.tolist(), strict=True):
            assert expected.setdefault(key, index) == index
        assert keys[new_offsets].tolist() == table.keys[old_size:].tolist()
    assert sorted(expected.values()) == list(range(table.size))


def test_hash_table_keeps_indices_through_resizes_and_collisions():
    keys = np.random.default_rng(0).integers(2**64, size=200_000, dtype=np.uint64)
    table = HashTable(keys[:10].copy())
    for batch in np.array_split(keys[10:150_000], 30):
        assert (table.find(batch) == MISSING).all()
        table.append(batch)
    assert table.find(keys).tolist() == [*range(150_000), *[MISSING] * 50_000]
