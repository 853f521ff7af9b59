import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.sparse import csr_matrix

from spamnb.classifiers.counts import Examples, MatrixCounts, iter_examples
from spamnb.sparse.csr import CsrArrays
from tests.classifiers.support import (
    BAG_IDS,
    BAG_INDICES,
    BAG_LABELS,
    BAGS,
    create_bag_counts,
    to_rows,
)


@pytest.mark.usefixtures("table_layout")
@pytest.mark.parametrize("to_matrix", [to_rows, csr_matrix])
def test_counts_add_and_subtract_exactly(to_matrix):
    counts = create_bag_counts(to_matrix(BAGS), BAG_INDICES < 25)
    for mask in (BAG_INDICES % 4 == 0, BAG_INDICES > 27, BAG_INDICES < 0, BAG_INDICES >= 0):
        counts.set_trained(mask)
        expected = np.eye(3, dtype=int)[BAG_LABELS[mask]].T @ BAGS[mask]
        assert_array_equal(counts.class_sizes, np.bincount(BAG_LABELS[mask], minlength=3))
        assert_array_equal(counts.get_counts(np.arange(3, 40, dtype=np.uint64)), expected[:, 3:])
        keys, tables = zip(*counts.iter_counts(), strict=True)
        assert_array_equal(np.concatenate(keys), np.flatnonzero(expected.any(axis=0)))
        assert_array_equal(np.hstack(tables), expected[:, expected.any(axis=0)])


@pytest.mark.usefixtures("table_layout")
def test_iter_examples_yields_trained_examples_in_id_order():
    order = [index for index in BAG_IDS.argsort() if index % 3]
    counts = create_bag_counts(to_rows(BAGS), BAG_INDICES % 3 > 0)
    ids, labels, rows = zip(*iter_examples(counts), strict=True)
    assert_array_equal(np.concatenate(ids), BAG_IDS[order])
    assert_array_equal(np.concatenate(labels), BAG_LABELS[order])
    assert_array_equal(CsrArrays.stack(rows).indices, to_rows(BAGS[order]).indices)


def test_empty_examples_have_no_ids_labels_or_rows():
    ids, labels, rows = Examples.create_empty()
    assert len(ids) == len(labels) == rows.row_count == 0


def test_thousands_of_classes_allocate_no_dense_table():
    tracemalloc.start()
    counts = MatrixCounts(to_rows(BAGS), 100_000, BAG_LABELS, 2000, False, BAG_IDS)
    counts.set_trained(BAG_INDICES >= 0)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < 20e6


def test_row_of_weight_zero_is_no_example(table_layout):
    weights = np.arange(30) % 3 / 2
    counts = MatrixCounts(to_rows(BAGS), BAGS.shape[1], BAG_LABELS, 3, False, BAG_IDS, weights)
    counts.set_trained(weights != 0.5)
    assert not counts.is_weighted
    counts.set_trained(np.ones(30, bool))
    assert counts.is_weighted and counts.is_trained.all()
    expected, columns = create_bag_counts(to_rows(BAGS), weights > 0), np.arange(BAGS.shape[1])
    assert_array_equal(counts.class_sizes, expected.class_sizes)
    assert_array_equal(counts.get_counts(columns), expected.get_counts(columns))
    assert_array_equal(counts.get_ids_and_labels(), expected.get_ids_and_labels())
    assert_array_equal(counts.get_examples(np.arange(3)).ids, BAG_IDS[1:3])
    assert counts.get_weights(BAG_IDS[[2, 1]]).tolist() == [1, 0.5]
