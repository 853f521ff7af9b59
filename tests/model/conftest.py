from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest


@pytest.fixture
def small_batches(monkeypatch):
    """Split even a small input into many work units."""
    monkeypatch.setattr("spamnb.parallel.batching.MIN_BATCH_BYTES", 1000)


@pytest.fixture(
    params=[None, ThreadPoolExecutor, pytest.param(ProcessPoolExecutor, marks=pytest.mark.slow)],
    ids=["serial", "threads", "processes"],
)
def optional_executor(request, small_batches):
    if request.param is None:
        yield None
        return
    with request.param(2) as executor:
        yield executor
