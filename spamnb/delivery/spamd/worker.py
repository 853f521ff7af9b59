"""The event loop of one server process: non-blocking I/O, and classification in batches."""

import selectors
import socket
import time
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass

from ...mail.limits import MAX_MESSAGE_BYTES
from .protocol import EX_NOPERM, EX_TEMPFAIL, EX_TIMEOUT, Request, RequestError, RequestParser
from .replies import RequestHandler, report_error
from .training import TrainingProcess

_RECEIVE_BYTES = 1 << 16
_MAX_ACCEPTS_PER_ITERATION = 16
# A worker's buffers together may hold this many messages of the maximum size.
_MAX_BUFFERED_MESSAGES = 4
# The lifetime of a connection, in idle timeouts. It bounds a client that sends very slowly.
_MAX_IDLE_TIMEOUTS = 10
# At the connection limit, a client that has been idle for this long is dropped for a new one.
_EVICTION_IDLE_SECONDS = 1
_TIMEOUT_CHECK_SECONDS = 0.2
_POLL_SECONDS = 0.25
# The selector cannot wait for a future, so it polls more often while a TELL is pending.
_TELL_POLL_SECONDS = 0.005


@dataclass(frozen=True)
class ServerOptions:
    """What a server allows its clients.

    max_size: the maximum size of a message, in bytes.
    idle_timeout: the number of seconds after which an idle client is disconnected.
    max_connections: the maximum number of concurrent clients.
    allow_tell: whether clients may update a model.
    """

    max_size: int = MAX_MESSAGE_BYTES
    idle_timeout: float = 30
    max_connections: int = 256
    allow_tell: bool = False


class _Connection:
    """The state of one client.

    Its request is read while it has a `parser`. Then `unsent` is written. Then it is closed or,
    if `should_drain`, its input is discarded until the client closes it.
    """

    __slots__ = "events", "io_time", "open_time", "parser", "should_drain", "socket", "unsent"

    def __init__(self, client_socket: socket.socket, max_size: int) -> None:
        self.socket = client_socket
        self.parser: RequestParser | None = RequestParser(max_size)
        self.open_time = self.io_time = time.monotonic()
        self.unsent = memoryview(b"")
        # The selector's event mask. It is 0 while the client is waiting for the server.
        self.events = 0
        self.should_drain = False

    @property
    def buffer_size(self) -> int:
        return self.parser.size if self.parser else len(self.unsent)


class Worker:
    """Serves the clients of one process. Requests that are ready together form one batch.

    listener: the non-blocking listening socket, which all workers share.
    handler: produces the replies.
    trainer: applies TELL requests. With None, they are refused.
    options: the limits of this worker.
    """

    def __init__(
        self,
        listener: socket.socket,
        handler: RequestHandler,
        trainer: TrainingProcess | None,
        options: ServerOptions,
    ) -> None:
        self._listener = listener
        self._handler = handler
        self._trainer = trainer
        self._options = options
        self._selector = selectors.DefaultSelector()
        self._connections: set[_Connection] = set()
        self._batch: dict[_Connection, Request] = {}
        self._pending_tells: dict[_Connection, Future[bytes]] = {}

    def run_event_loop(self, shutdown_socket: socket.socket) -> None:
        """Serve until `shutdown_socket` is readable or the trainer dies; finish open requests."""
        server_sockets = [self._listener, shutdown_socket]
        if self._trainer:
            server_sockets.append(self._trainer.exit_socket)
        for server_socket in server_sockets:
            self._selector.register(server_socket, selectors.EVENT_READ)
        is_accepting, next_check_time = True, 0.0
        while is_accepting or self._connections:
            timeout = _TELL_POLL_SECONDS if self._pending_tells else _POLL_SECONDS
            for key, _ in self._selector.select(timeout):
                if key.data:
                    self._handle_event(key.data)
                elif is_accepting and key.fileobj is self._listener:
                    self._accept_connections(_MAX_ACCEPTS_PER_ITERATION)
                elif is_accepting:
                    is_accepting = False
                    # Clients in the listen backlog have already connected, so they are served too.
                    self._accept_connections(self._options.max_connections)
                    for server_socket in server_sockets:
                        self._selector.unregister(server_socket)
                        server_socket.close()
            if self._batch:
                self._classify_batch()
            self._send_tell_replies()
            if (now := time.monotonic()) > next_check_time:
                self._enforce_timeouts(now)
                next_check_time = now + _TIMEOUT_CHECK_SECONDS

    def _accept_connections(self, max_count: int) -> None:
        for _ in range(max_count):
            try:
                client_socket, _ = self._listener.accept()
            except OSError:
                return
            client_socket.setblocking(False)
            if len(self._connections) >= self._options.max_connections:
                self._evict_idle_connection()
            connection = _Connection(client_socket, self._options.max_size)
            self._connections.add(connection)
            if len(self._connections) > self._options.max_connections:
                self._send_error(connection, RequestError(EX_TEMPFAIL, "Too many connections"))
            else:
                self._handle_event(connection)

    def _handle_event(self, connection: _Connection) -> None:
        if connection not in self._connections:
            return
        if connection.unsent:
            self._write_unsent(connection)
            return
        try:
            chunk = connection.socket.recv(_RECEIVE_BYTES)
        except BlockingIOError:
            self._set_events(connection, selectors.EVENT_READ)
            return
        except OSError:
            self._close_connection(connection)
            return
        connection.io_time = time.monotonic()
        if connection.parser and (chunk or connection.parser.has_input):
            self._handle_chunk(connection, connection.parser, chunk)
        elif not chunk:
            self._close_connection(connection)

    def _handle_chunk(self, connection: _Connection, parser: RequestParser, chunk: bytes) -> None:
        try:
            request = parser.parse_chunk(chunk)
            if parser.size > _RECEIVE_BYTES:
                self._check_buffer_sizes()
            if request is None:
                self._set_events(connection, selectors.EVENT_READ)
            else:
                self._dispatch_request(connection, request)
        except RequestError as error:
            self._send_error(connection, error, should_drain=bool(chunk))

    def _check_buffer_sizes(self) -> None:
        max_bytes = _MAX_BUFFERED_MESSAGES * max(self._options.max_size, MAX_MESSAGE_BYTES)
        if sum(connection.buffer_size for connection in self._connections) > max_bytes:
            raise RequestError(EX_TEMPFAIL, "Too much mail at once")

    def _dispatch_request(self, connection: _Connection, request: Request) -> None:
        self._set_events(connection, 0)
        if request.command == "SKIP":
            self._send_reply(connection, b"", should_drain=True)
        elif request.command != "TELL":
            self._batch[connection] = request
        elif self._trainer:
            self._pending_tells[connection] = self._trainer.submit_request(request)
        else:
            raise RequestError(EX_NOPERM, "TELL needs the server to run with --allow-tell")

    def _classify_batch(self) -> None:
        batch, self._batch = self._batch, {}
        replies = self._handler.handle_classification(list(batch.values()))
        for (connection, request), reply in zip(batch.items(), replies, strict=True):
            self._send_reply(connection, reply, should_drain=request.is_ping)

    def _send_tell_replies(self) -> None:
        for connection, future in list(self._pending_tells.items()):
            if future.done():
                del self._pending_tells[connection]
                self._send_reply(connection, future.result())

    def _send_error(
        self, connection: _Connection, error: RequestError, should_drain: bool = False
    ) -> None:
        self._send_reply(connection, report_error(error), should_drain)

    def _send_reply(
        self, connection: _Connection, reply: bytes, should_drain: bool = False
    ) -> None:
        """Start writing `reply`.

        should_drain: the client may send more. Closing a socket with unread input resets the
            connection, which would lose the reply.
        """
        connection.parser = None
        connection.unsent = memoryview(reply)
        connection.should_drain = should_drain
        self._write_unsent(connection)

    def _write_unsent(self, connection: _Connection) -> None:
        connection.io_time = time.monotonic()
        try:
            with suppress(BlockingIOError):
                connection.unsent = connection.unsent[connection.socket.send(connection.unsent) :]
            if connection.unsent:
                self._set_events(connection, selectors.EVENT_WRITE)
            elif connection.should_drain:
                connection.socket.shutdown(socket.SHUT_WR)
                self._set_events(connection, selectors.EVENT_READ)
            else:
                self._close_connection(connection)
        except OSError:
            self._close_connection(connection)

    def _set_events(self, connection: _Connection, events: int) -> None:
        if events != connection.events:
            if connection.events:
                self._selector.unregister(connection.socket)
            if events:
                self._selector.register(connection.socket, events, connection)
            connection.events = events

    def _close_connection(self, connection: _Connection) -> None:
        self._set_events(connection, 0)
        self._connections.discard(connection)
        connection.socket.close()

    def _list_blocked_connections(self) -> list[_Connection]:
        """Return the connections on which the server is waiting for the client."""
        return [connection for connection in self._connections if connection.events]

    def _evict_idle_connection(self) -> None:
        """Close the connection that has been idle longest, so that it cannot lock others out."""
        blocked = self._list_blocked_connections()
        oldest = min(blocked, key=lambda connection: connection.io_time, default=None)
        if oldest and time.monotonic() - oldest.io_time > _EVICTION_IDLE_SECONDS:
            self._expire_connection(oldest)

    def _enforce_timeouts(self, now: float) -> None:
        timeout = self._options.idle_timeout
        for connection in self._list_blocked_connections():
            is_idle = now - connection.io_time > timeout
            if is_idle or now - connection.open_time > _MAX_IDLE_TIMEOUTS * timeout:
                self._expire_connection(connection)

    def _expire_connection(self, connection: _Connection) -> None:
        if connection.parser:
            self._send_error(connection, RequestError(EX_TIMEOUT, "Timed out"))
        self._close_connection(connection)
