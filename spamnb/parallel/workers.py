"""An ordered map over any executor, and the process pool that the commands give it."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from ..errors import SpamnbError

if TYPE_CHECKING:
    from concurrent.futures import Future, ProcessPoolExecutor

Item = TypeVar("Item")
Result = TypeVar("Result")

_MAX_PENDING_BYTES = max(5 * (os.cpu_count() or 1), 10) << 20


class Executor(Protocol):
    """The part of `concurrent.futures.Executor` that spamnb uses."""

    def submit(self, function: Callable[..., Result], /, *arguments: Any) -> "Future[Result]":
        """Schedule `function(*arguments)`."""


def map_ordered(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    executor: Executor | None,
    *,
    min_item_count: int = 2,
    max_pending_count: int = 64,
    get_size: Callable[[Item], int] = lambda _: 0,
) -> Iterator[Result]:
    """Yield `function(item)` for each of `items`, in order, reading only a bounded number ahead.

    executor: runs the calls. With None, they run in the calling thread.
    min_item_count: fewer items than this are not worth starting the executor's workers for.
    max_pending_count: the maximum number of submitted calls whose results are not yet yielded.
    get_size: returns an item's size in bytes. The total size of pending items is bounded too.
    """
    iterator = iter(items)
    first_items = list(islice(iterator, min_item_count if executor else 0))
    if not executor or len(first_items) < min_item_count:
        yield from map(function, chain(first_items, iterator))
        return
    pending: deque[tuple[Future[Result], int]] = deque()
    try:
        for item in chain(first_items, iterator):
            pending.append((executor.submit(function, item), get_size(item)))
            while (
                len(pending) >= max_pending_count
                or sum(size for _, size in pending) > _MAX_PENDING_BYTES
            ):
                yield pending.popleft()[0].result()
        while pending:
            yield pending.popleft()[0].result()
    finally:
        for future, _ in pending:
            future.cancel()


def count_cores() -> int:
    """Return the number of cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _initialize_worker() -> None:
    """Leave SIGINT to the parent process, and exit when the parent does."""
    import multiprocessing
    import signal
    import threading

    def exit_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_with_parent, daemon=True).start()


class _LazyProcessPool:
    """An `Executor` that starts its processes on the first `submit`."""

    def __init__(self, process_count: int) -> None:
        self._process_count = process_count
        self.pool: ProcessPoolExecutor | None = None

    def submit(self, function: Callable[..., Result], /, *arguments: Any) -> "Future[Result]":
        if not self.pool:
            import multiprocessing
            from concurrent.futures import ProcessPoolExecutor

            context = multiprocessing.get_context("fork" if sys.platform == "linux" else None)
            self.pool = ProcessPoolExecutor(self._process_count, context, _initialize_worker)
            # The pool's threads feed the workers, and by default wait 5 ms for the GIL.
            sys.setswitchinterval(0.0005)
        return self.pool.submit(function, *arguments)


@contextmanager
def open_process_pool(process_count: int | None) -> Iterator[Executor | None]:
    """Yield an executor of `process_count` processes (default: one per core), or None for one."""
    process_count = process_count or count_cores()
    executor = _LazyProcessPool(process_count)
    try:
        yield executor if process_count > 1 else None
    except RuntimeError as error:
        # Compared by name, because importing the class would load multiprocessing.
        if type(error).__name__ != "BrokenProcessPool":
            raise
        raise SpamnbError("a worker process was killed; nothing was changed") from error
    finally:
        if executor.pool:
            executor.pool.shutdown(cancel_futures=True)
