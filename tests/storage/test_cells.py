import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from spamnb.sparse.csr import CsrArrays
from spamnb.storage import cells

KEY_LABEL_COUNTS = st.lists(
    st.tuples(st.integers(0, 5), st.integers(0, 2), st.integers(1, 40_000)), max_size=6
)


@settings(max_examples=30)
@given(KEY_LABEL_COUNTS, KEY_LABEL_COUNTS)
def test_cells_add_and_subtract_counts_beyond_the_maximum_of_one_cell(kept, removed):
    def build_cells(triples):
        accumulator = cells.CellAccumulator()
        for key, label, count in triples:
            rows = CsrArrays.from_lengths([count], np.full(count, key, np.uint64))
            accumulator.add(cells.count_cells(rows, np.array([label])))
        return cells.sum_cells(accumulator.runs)

    expected = np.zeros((3, 6), int)
    for key, label, count in kept:
        expected[label, key] += count
    result = cells.sum_cells([build_cells(kept), build_cells(removed)], build_cells(removed))
    assert (cells.tabulate_keys(result, np.arange(6, dtype=np.uint64), 3) == expected).all()
    assert result.tolist() == build_cells(kept).tolist()
