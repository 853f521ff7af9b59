"""The results of `SpamFilter` do not depend on the executor."""

import threading
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

import pytest

from spamnb import SpamFilter, read_sources
from spamnb.sources import planning
from spamnb.sources.batch import WorkUnitError
from tests.support import build_mbox, generate_messages, skip_unavailable, write_files


@pytest.fixture(params=["threads", pytest.param("dask", marks=pytest.mark.slow)])
def executor(request):
    if request.param == "threads":
        with ThreadPoolExecutor(3) as threads:
            yield threads
        return
    if not find_spec("distributed"):
        skip_unavailable("dask")
    from distributed import Client

    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with Client(n_workers=2, threads_per_worker=1, **options) as client:
        yield client.get_executor()


def test_parallel_and_serial_runs_give_equal_verdicts(executor, monkeypatch):
    monkeypatch.setattr("spamnb.parallel.batching.MIN_BATCH_BYTES", 5000)
    messages, labels = generate_messages(300), ["ham", "spam"] * 150
    serial, parallel = SpamFilter(), SpamFilter()
    serial.learn(messages, labels)
    parallel.learn(messages, labels, executor=executor)
    assert list(parallel.classify_many(messages, executor)) == list(serial.classify_many(messages))


def test_classify_many_can_be_repeated_after_its_iterator_is_closed_early(
    executor, model, tmp_path, monkeypatch
):
    monkeypatch.setattr("spamnb.parallel.batching.MIN_BATCH_BYTES", 5000)
    source = write_files(tmp_path, {"mbox": build_mbox(*generate_messages(600))}) / "mbox"
    spam_filter = SpamFilter(model)
    for _ in range(3):
        verdicts = spam_filter.classify_many(read_sources(source), executor)
        next(verdicts)
        verdicts.close()
    expected = list(spam_filter.classify_many(read_sources(source)))
    assert list(spam_filter.classify_many(read_sources(source), executor)) == expected


def test_workers_without_file_access_are_sent_the_documents(model, tmp_path, monkeypatch):
    source = write_files(tmp_path, {"mbox": build_mbox(*generate_messages(4000))}) / "mbox"
    spam_filter = SpamFilter(model)
    expected = list(spam_filter.classify_many(read_sources(source)))

    resolve_path, refused_paths = planning._PlannerProcess.resolve_path, []

    def resolve_in_calling_thread_only(origin, path, state):
        if threading.current_thread() is not calling_thread:
            refused_paths.append(path)
            raise WorkUnitError("no such file in the worker")
        return resolve_path(origin, path, state)

    calling_thread = threading.current_thread()
    monkeypatch.setattr(planning._PlannerProcess, "resolve_path", resolve_in_calling_thread_only)
    with ThreadPoolExecutor(2) as executor:
        assert list(spam_filter.classify_many(read_sources(source), executor)) == expected
    assert refused_paths
