"""Open the listening socket, and run the worker processes that share it."""

import errno
import math
import os
import signal
import socket
import stat
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import replace

from ...errors import SpamnbError
from ...parallel.supervisor import defer_stop_signals, ignore_signals, supervise_workers
from .replies import RequestHandler, write_log
from .training import TrainingProcess
from .worker import ServerOptions, Worker

_LISTEN_BACKLOG = 1024
# Service managers and logrotate send these to request a reload, which this server never needs.
_RELOAD_SIGNALS = (signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)


@contextmanager
def open_unix_listener(path: str, mode: int) -> Iterator[socket.socket]:
    """Yield a Unix socket that listens at `path` with permissions `mode`, then remove its file.

    A stale socket at `path` is replaced. A socket that is in use, or any other file, is an error.
    """
    with socket.socket(socket.AF_UNIX) as listener:
        try:
            _remove_stale_socket(path)
            umask = os.umask(0o777 & ~mode)
            try:
                listener.bind(path)
            finally:
                os.umask(umask)
        except OSError as error:
            raise SpamnbError(f"{path}: cannot listen: {error.strerror or error}") from None
        listener.listen(_LISTEN_BACKLOG)
        try:
            yield listener
        finally:
            listener.close()
            _remove_stale_socket(path)


def _remove_stale_socket(path: str) -> None:
    """Delete the file at `path` if it is a socket on which no process listens."""
    with suppress(FileNotFoundError), socket.socket(socket.AF_UNIX) as probe:
        if stat.S_ISSOCK(os.lstat(path).st_mode) and probe.connect_ex(path) == errno.ECONNREFUSED:
            os.unlink(path)


@contextmanager
def open_tcp_listener(host: str, port: int) -> Iterator[socket.socket]:
    """Yield a TCP socket that listens on `port` of `host`, an IPv4 or IPv6 address."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=_LISTEN_BACKLOG)
    except OSError as error:
        raise SpamnbError(f"{host}:{port}: cannot listen: {error.strerror or error}") from None
    with listener:
        yield listener


def run_server(
    listener_context: AbstractContextManager[socket.socket],
    handler: RequestHandler,
    options: ServerOptions,
    worker_count: int,
) -> None:
    """Serve requests until SIGTERM, SIGINT or SIGQUIT, then finish those that are open.

    listener_context: opens the listening socket. It is entered only if the model is usable.
    handler: produces the replies.
    options: apply to each worker, except that `max_connections` is divided among them.
    worker_count: the number of worker processes.
    """
    ignore_signals(_RELOAD_SIGNALS)
    # Besides failing early, this imports the code that the forked workers will share.
    handler.check_model()
    options = replace(options, max_connections=math.ceil(options.max_connections / worker_count))

    def run_worker(shutdown_socket: socket.socket) -> None:
        with TrainingProcess(handler, listener) if options.allow_tell else nullcontext() as trainer:
            Worker(listener, handler, trainer, options).run_event_loop(shutdown_socket)

    # A signal that arrived before the supervisor's handler would leave the socket file behind.
    with defer_stop_signals(), listener_context as listener:
        listener.setblocking(False)
        supervise_workers(
            run_worker,
            worker_count,
            log=write_log,
            on_start=lambda: write_log(f"listening on {_format_address(listener)}"),
            on_stop=listener.close,
        )
    write_log("stopped")


def _format_address(listener: socket.socket) -> str:
    address = listener.getsockname()
    return address if isinstance(address, str) else f"{address[0]}:{address[1]}"
