import multiprocessing
import os
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import count
from threading import Event

import pytest

from spamnb import SpamnbError
from spamnb.parallel import workers
from spamnb.parallel.workers import map_ordered, open_process_pool


class StalledExecutor:
    """Completes only the first call, and records the future of every call."""

    def __init__(self):
        self.futures = []

    def submit(self, function, *arguments):
        self.futures.append(future := Future())
        if len(self.futures) == 1:
            future.set_result(function(*arguments))
        return future


@pytest.fixture(autouse=True)
def restore_switch_interval():
    interval = sys.getswitchinterval()
    yield
    sys.setswitchinterval(interval)


def get_process_id(_):
    return os.getpid()


def test_results_are_in_input_order_when_calls_finish_in_reverse():
    finished = [Event() for _ in range(5)]
    finished[4].set()

    def wait_for_next_call(index):
        assert finished[index + 1].wait(timeout=30)
        finished[index].set()
        return index

    with ThreadPoolExecutor(4) as executor:
        assert list(map_ordered(wait_for_next_call, range(4), executor)) == [0, 1, 2, 3]


def test_calls_run_lazily_without_an_executor():
    items = count()
    assert next(map_ordered(str, items, None)) == "0"
    assert next(items) == 1


@pytest.mark.parametrize("items", [[], [1, 2]])
def test_executor_is_unused_below_min_item_count(items):
    executor = StalledExecutor()
    assert list(map_ordered(str, items, executor, min_item_count=3)) == list(map(str, items))
    assert not executor.futures


@pytest.mark.parametrize(
    "limits",
    [{"max_pending_count": 3}, {"get_size": lambda _: workers._MAX_PENDING_BYTES // 2}],
    ids=["count", "size"],
)
def test_pending_calls_are_bounded_and_cancelled_on_close(limits):
    results = map_ordered(str, count(), executor := StalledExecutor(), **limits)
    assert next(results) == "0"
    results.close()
    assert [future.cancelled() for future in executor.futures] == [False, True, True]


def test_exception_is_raised_after_the_earlier_results():
    with ThreadPoolExecutor(2) as executor:
        results = map_ordered(int, ["1", "invalid", "3"], executor)
        assert next(results) == 1
        with pytest.raises(ValueError, match="invalid"):
            next(results)


def test_pool_of_one_process_has_no_executor():
    with open_process_pool(1) as executor:
        assert executor is None


def test_pool_starts_processes_on_first_use_and_stops_them_on_exit():
    def get_child_ids():
        return {child.pid for child in multiprocessing.active_children()}

    initial_ids = get_child_ids()
    with open_process_pool(2) as executor:
        assert get_child_ids() <= initial_ids
        worker_ids = set(map_ordered(get_process_id, range(8), executor))
        assert worker_ids <= get_child_ids() - initial_ids
    assert worker_ids.isdisjoint(get_child_ids())


def test_worker_exit_raises_spamnb_error():
    with pytest.raises(SpamnbError, match="worker process"), open_process_pool(2) as executor:
        list(map_ordered(os._exit, [1, 1], executor))
