"""`CsrArrays` and `CsrBuilder`, compared with scipy.sparse and plain Python."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal
from scipy.sparse import csr_matrix

from spamnb.sparse import csr
from spamnb.sparse.csr import CsrArrays, CsrBuilder

COLUMN_COUNT = 5
DENSE_MATRICES = arrays(
    np.int64, st.tuples(st.integers(0, 6), st.just(COLUMN_COUNT)), elements=st.integers(0, 3)
)
# The (row, index, flags) of entries in four rows.
ENTRIES = st.lists(st.tuples(st.integers(0, 3), st.integers(0, 7), st.integers(0, 255)))


def from_dense(dense):
    """Return the rows of `dense`, with flags that `assert_equals_dense` can derive."""
    X = CsrArrays.from_matrix(csr_matrix(dense))
    return X._replace(flags=(10 * X.data + X.indices).astype(np.uint8))


def from_occurrences(dense):
    """Return the rows of `dense` without `data`: a count of n is n duplicate entries."""
    matrix = csr_matrix(dense)
    return CsrArrays.from_lengths(dense.sum(axis=1), matrix.indices.repeat(matrix.data))


def assert_equals_dense(X, dense):
    for name, expected in from_dense(dense)._asdict().items():
        assert getattr(X, name).tolist() == expected.tolist(), name


@given(ENTRIES, st.sampled_from([3, 29, 30, 40]), st.booleans())
def test_from_coordinates_sorts_and_if_binary_merges(entries, index_bits, binary):
    cells = [(row, index << (index_bits - 3)) for row, index, _ in entries]
    rows, indices = np.array(cells, np.int64).reshape(-1, 2).T
    X = CsrArrays.from_coordinates(4, rows, indices, index_bits, binary)
    actual = zip(np.arange(4).repeat(X.row_lengths).tolist(), X.indices.tolist(), strict=True)
    assert list(actual) == sorted(set(cells) if binary else cells)


def test_from_coordinates_rejects_a_row_count_that_overflows_64_bits():
    empty = np.zeros(0, np.uint8)
    with pytest.raises(ValueError, match="row_count 65536 is too large"):
        CsrArrays.from_coordinates(2**16, empty, empty, 48, binary=True)


@given(DENSE_MATRICES, st.sampled_from([from_dense, from_occurrences]))
def test_to_scipy_preserves_values_and_converts_the_dtype(dense, convert):
    matrix = convert(dense).to_scipy(COLUMN_COUNT, np.float32)
    assert_array_equal(matrix.toarray(), dense.astype(np.float32), strict=True)


@given(DENSE_MATRICES, st.sampled_from([from_dense, from_occurrences]))
def test_matmul_equals_the_dense_product(dense, convert):
    weights = np.arange(2.0 * COLUMN_COUNT).reshape(-1, 2) - 3.5
    assert_array_equal(convert(dense) @ weights, dense @ weights, strict=True)


@given(DENSE_MATRICES)
def test_sum_rows_equals_the_dense_sum(dense):
    X = from_dense(dense)
    assert X.sum_rows(X.data).tolist() == dense.sum(axis=1).tolist()


@given(DENSE_MATRICES, st.sampled_from([None, 3]))
def test_sum_duplicates_equals_scipy(dense, value):
    X = from_occurrences(dense)
    if value:
        X = X._replace(data=np.full(len(X.indices), value))
    expected = X.to_scipy(COLUMN_COUNT).copy()
    expected.sum_duplicates()
    merged = X.sum_duplicates()
    for name in ("indptr", "indices", "data"):
        assert getattr(merged, name).tolist() == getattr(expected, name).tolist(), name


@given(DENSE_MATRICES)
def test_filter_entries_equals_masking(dense):
    X = from_dense(dense)
    assert_equals_dense(X.filter_entries(X.data > 1), dense * (dense > 1))


@given(DENSE_MATRICES)
def test_compact_columns_removes_the_empty_columns(dense):
    X, old_columns = from_dense(dense).compact_columns()
    assert old_columns.tolist() == np.flatnonzero(dense.any(axis=0)).tolist()
    assert_array_equal(X.to_scipy(len(old_columns)).toarray(), dense[:, dense.any(axis=0)])


@given(st.lists(DENSE_MATRICES, min_size=1, max_size=4))
def test_stack_equals_vstack(blocks):
    assert_equals_dense(CsrArrays.stack(list(map(from_dense, blocks))), np.vstack(blocks))


def test_stack_ignores_the_dtype_and_arrays_of_blocks_without_rows():
    empty, block = CsrArrays.stack([]), from_dense(np.eye(2, dtype=int))
    X = CsrArrays.stack([empty, block, empty, block])
    assert_equals_dense(X, np.vstack([np.eye(2, dtype=int)] * 2))
    assert X.indices.dtype == block.indices.dtype


@given(DENSE_MATRICES, st.integers(1, 40))
def test_split_rows_partitions_the_rows_into_bounded_batches(dense, size):
    batches = list(from_dense(dense).split_rows(size))
    assert_equals_dense(CsrArrays.stack(batches), dense)
    # A batch exceeds `size` by at most its last row.
    assert all(len(batch.indices) + batch.row_count <= size + COLUMN_COUNT for batch in batches)


@pytest.mark.parametrize("row_count", [0, 10, csr._COPY_BATCH_SIZE])
def test_take_rows_equals_indexing(row_count):
    random = np.random.default_rng(0)
    dense = random.integers(4, size=(50, COLUMN_COUNT)) * (random.random((50, 1)) < 0.8)
    rows = random.integers(50, size=row_count)
    assert_equals_dense(from_dense(dense).take_rows(rows), dense[rows])


def test_take_rows_copies_rows_longer_than_a_copy_batch(monkeypatch):
    monkeypatch.setattr(csr, "_COPY_BATCH_SIZE", 2)
    dense, rows = np.array([[1, 2, 3, 1, 2], [0, 0, 0, 0, 0], [0, 3, 0, 0, 0]]), [1, 0, 2, 0, 1]
    assert_equals_dense(from_dense(dense).take_rows(np.array(rows)), dense[rows])


@pytest.mark.parametrize("row_count", [0, 10, 20_000])
def test_take_rows_truncates_each_row_to_max_length(row_count):
    random = np.random.default_rng(0)
    lengths = random.integers(12, size=50)
    indices = np.arange(lengths.sum(), dtype=np.uint64)
    X = CsrArrays.from_lengths(lengths, indices, flags=indices.astype(np.uint8) // 2)
    truncated_rows = [indices[start:stop][:8].tolist() for start, stop in pairwise(X.indptr)]
    rows = random.integers(50, size=row_count)
    expected = [truncated_rows[row] for row in rows]
    actual = X.take_rows(rows, max_length=8)
    assert actual.row_lengths.tolist() == list(map(len, expected))
    assert actual.indices.tolist() == [index for row in expected for index in row]
    assert (actual.flags == actual.indices.astype(np.uint8) // 2).all()


@given(st.lists(DENSE_MATRICES, max_size=4))
def test_builder_equals_vstack(blocks):
    blocks, builder = [*blocks, np.eye(COLUMN_COUNT, dtype=int)], CsrBuilder()
    for block in blocks:
        builder.append(from_dense(block))
    assert builder.row_count == sum(map(len, blocks))
    assert_equals_dense(builder.build(), np.vstack(blocks))


def test_builder_omits_absent_arrays_and_returns_writable_indices():
    assert CsrBuilder().build().indptr.tolist() == [0]
    builder = CsrBuilder()
    builder.append(CsrArrays.from_lengths([2, 0], np.array([4, 7], np.uint64)))
    X = builder.build()
    assert (X.indptr.tolist(), X.indices.tolist()) == ([0, 2, 2], [4, 7])
    assert X.data is X.flags is None
    assert X.indices.flags.writeable
