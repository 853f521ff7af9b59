"""Apply a worker's TELL requests in a separate process.

Updating a model takes CPU time and may wait for a lock. Neither may delay classification.
"""

import socket
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from multiprocessing import Pipe
from typing import Self

from ...parallel.supervisor import ChildProcess
from .protocol import Request
from .replies import RequestHandler, report_error, write_log


class TrainingProcess:
    """A process that handles one TELL request at a time, until the `with` block ends.

    `exit_socket` becomes readable if the process dies. The worker then shuts down too, and the
    supervisor replaces both.

    handler: applies the requests.
    listener: the server's socket, which the new process closes.
    """

    def __init__(self, handler: RequestHandler, listener: socket.socket) -> None:
        self._connection, child_connection = Pipe()

        def handle_requests() -> None:
            listener.close()
            self._connection.close()
            with suppress(EOFError, OSError):
                while True:
                    child_connection.send_bytes(handler.handle_tell(child_connection.recv()))

        with child_connection:
            self._process = ChildProcess(handle_requests, write_log)
        self.exit_socket = self._process.exit_socket
        # The pipe blocks, so a thread uses it on behalf of the worker's event loop.
        self._executor = ThreadPoolExecutor(1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._executor.shutdown()
        self._connection.close()
        self._process.wait_for_exit()

    def submit_request(self, request: Request) -> Future[bytes]:
        """Queue a TELL `request`, and return the future of its reply."""
        return self._executor.submit(self._forward_request, request)

    def _forward_request(self, request: Request) -> bytes:
        try:
            self._connection.send(request)
            return self._connection.recv_bytes()
        except (EOFError, OSError) as error:
            return report_error(error)
