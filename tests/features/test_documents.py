import pytest

from spamnb.features.documents import batch_documents


@pytest.mark.parametrize(
    ("documents", "expected_sizes"),
    [
        (["a"] * 8193, [4096, 4096, 1]),
        (["a"] + ["a" * (2**17 - 1), "a" * 2**17, "a"] * 2, [3, 3, 1]),
    ],
    ids=["document count", "total length"],
)
def test_batches_are_bounded(documents, expected_sizes):
    assert list(map(len, batch_documents(documents))) == expected_sizes
