import numpy as np
import pytest

from spamnb.sparse import spilled
from spamnb.sparse.csr import CsrArrays


@pytest.mark.parametrize("memory_limit", [0, 30_000, 1 << 30])
@pytest.mark.parametrize("taken_count", [0, 1, 10, 1000])
def test_take_rows_equals_that_of_the_matrix_in_memory(monkeypatch, memory_limit, taken_count):
    monkeypatch.setattr(spilled, "_MEMORY_LIMIT_BYTES", memory_limit)
    random = np.random.default_rng(0)
    lengths = random.integers(100, size=300) * (random.random(300) < 0.8)
    indices, flags = random.integers(256, size=(2, lengths.sum()))
    X = CsrArrays.from_lengths(lengths, indices, flags=flags.astype(np.uint8))
    builder, new_indices = spilled.SpilledRowsBuilder(), random.permutation(256)
    for start, stop in [(0, 1), (1, 1), (1, 120), (120, 300)]:
        builder.append(X.slice_rows(start, stop))
    rows = random.integers(300, size=taken_count)

    actual, expected = builder.build(new_indices).take_rows(rows), X.take_rows(rows)

    assert actual.indptr.tolist() == expected.indptr.tolist()
    assert actual.indices.tolist() == new_indices[expected.indices].tolist()
    assert actual.flags.tolist() == expected.flags.tolist()
