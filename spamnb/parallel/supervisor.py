"""Fork long-running processes, detect their exit, and restart them. POSIX only."""

import os
import signal
import socket
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeAlias

LogFunction: TypeAlias = Callable[[str], None]

_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGQUIT)
# Keeps a worker that fails at start-up from being restarted in a busy loop.
_RESTART_DELAY_SECONDS = 0.1


def ignore_signals(signal_numbers: Iterable[signal.Signals]) -> None:
    """Ignore `signal_numbers` in this process, and in those that it forks later."""
    for signal_number in signal_numbers:
        signal.signal(signal_number, signal.SIG_IGN)


@contextmanager
def defer_stop_signals() -> Iterator[None]:
    """Block the stop signals until `supervise_workers` handles them, or the `with` block ends."""
    previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous_mask)


def _fork_process(target: Callable[[], None], log: LogFunction) -> int:
    """Run `target` in a child process that exits when it returns. Return the process id."""
    if process_id := os.fork():
        return process_id
    try:
        target()
    except Exception as error:
        # The exception's text may quote private input, so only its type is logged.
        log(f"a worker failed: {type(error).__name__}")
    finally:
        os._exit(0)


class ChildProcess:
    """A forked process whose exit an event loop can detect: `exit_socket` becomes readable.

    target: the function that the process runs.
    log: receives a line if `target` raises an exception.
    """

    def __init__(self, target: Callable[[], None], log: LogFunction) -> None:
        self.exit_socket, child_socket = socket.socketpair()
        with child_socket:
            self._process_id = _fork_process(target, log)

    def wait_for_exit(self) -> None:
        """Block until the process has exited, and release its resources."""
        os.waitpid(self._process_id, 0)
        self.exit_socket.close()


def supervise_workers(
    run_worker: Callable[[socket.socket], None],
    worker_count: int,
    *,
    log: LogFunction,
    on_start: Callable[[], None],
    on_stop: Callable[[], None],
) -> None:
    """Keep worker processes running until SIGTERM, SIGINT or SIGQUIT, then wait for them to exit.

    Call it inside `defer_stop_signals`, so that an early signal cannot skip the clean-up.

    run_worker: runs in each worker process. Its argument is the shutdown socket, which becomes
        readable when it should return.
    worker_count: the number of worker processes. One that exits early is replaced.
    log: receives a line when a worker fails or is replaced.
    on_start: called once the first workers are forked.
    on_stop: called when a stop signal arrives, while the workers may still be running.
    """
    # Closing the first socket makes the second readable. The kernel closes it if this process is
    # killed, so no worker is orphaned.
    supervisor_socket, shutdown_socket = socket.socketpair()

    def run_worker_process() -> None:
        ignore_signals(_STOP_SIGNALS)
        supervisor_socket.close()
        run_worker(shutdown_socket)

    def handle_stop_signal(*_: object) -> None:
        supervisor_socket.close()
        on_stop()

    def is_stopping() -> bool:
        return supervisor_socket.fileno() < 0

    for _ in range(worker_count):
        _fork_process(run_worker_process, log)
    on_start()
    for signal_number in _STOP_SIGNALS:
        signal.signal(signal_number, handle_stop_signal)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOP_SIGNALS)
    with shutdown_socket, suppress(ChildProcessError):
        while os.wait():
            if not is_stopping():
                log("a worker stopped; starting another")
                time.sleep(_RESTART_DELAY_SECONDS)
            if not is_stopping():
                _fork_process(run_worker_process, log)
