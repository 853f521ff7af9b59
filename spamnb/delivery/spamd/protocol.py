"""The spamd wire format: parsing requests and formatting replies."""

import re
import time
import zlib
from typing import NamedTuple

from ...labels.names import BINARY_CLASSES, SPAM
from ...mail.headers import EMPTY_LINE, find_header_end
from ...model.verdict import Cutoffs, Verdict
from ..verdicts import SPAMD_THRESHOLD, add_spam_headers, compute_spamd_score

# Reply statuses, named as in sysexits.h and spamc.
EX_DATAERR, EX_TEMPFAIL, EX_PROTOCOL, EX_NOPERM, EX_TIMEOUT = 65, 75, 76, 77, 79
PING_REPLY = b"SPAMD/1.5 0 PONG\r\n"
# `spamc -K` ignores a reply's status, and fails only on a version below 1.0.
FAILED_PING_REPLY = b"SPAMD/0.9 75 The model cannot be used; see the server's log\r\n\r\n"
# The action of a TELL that removes a message from the model. The other actions are labels.
FORGET = "forget"

_OK_STATUS_LINE = b"SPAMD/1.1 0 EX_OK\r\n"
_MAX_HEADER_BYTES = 16384
_MAX_LENGTH_DIGITS = 18
_REQUEST_LINE = re.compile(
    rb"(PING|SKIP|CHECK|SYMBOLS|REPORT|REPORT_IFSPAM|PROCESS|HEADERS|TELL) SPAMC/(\d\.\d)\r?\n"
)
_COMMANDS_WITHOUT_BODY = ("PING", "SKIP")


class RequestError(Exception):
    """A request is rejected. `reply` holds the bytes to send to the client.

    status: one of the `EX_` constants.
    reason: is sent and logged, so it must not quote the request.
    """

    def __init__(self, status: int, reason: str) -> None:
        super().__init__(reason)
        self.reply = f"SPAMD/1.0 {status} {reason}\r\n\r\n".encode()


class Request(NamedTuple):
    """One spamd request.

    command: such as `CHECK` or `TELL`.
    version: the client's protocol version.
    headers: the request's header values, by lower-case name.
    message: the mail, decompressed.
    start_time: the `time.monotonic()` at which the client connected.
    """

    command: str
    version: float
    headers: dict[bytes, bytes]
    message: bytes
    start_time: float

    @property
    def is_ping(self) -> bool:
        """Whether this is a health check, which has no message."""
        return self.command == "PING"

    @property
    def user(self) -> str | None:
        """The untrusted value of the User header, or None if it is absent or empty."""
        return self.headers.get(b"user", b"").decode(errors="surrogateescape") or None


class RequestParser:
    """An incremental parser for one request. `size` is the number of bytes that it holds.

    max_size: the maximum size of the message in bytes, both before and after decompression.
    """

    def __init__(self, max_size: int) -> None:
        self._max_size = max_size
        self._chunks: list[bytes] = []
        self.size = 0
        self._start_time = time.monotonic()
        # The request without its message, once its header is complete.
        self._request: Request | None = None
        self._content_length: int | None = None

    @property
    def has_input(self) -> bool:
        """Whether any chunk has been received."""
        return bool(self._chunks)

    def parse_chunk(self, chunk: bytes) -> Request | None:
        """Consume `chunk`, and return the request if it is now complete.

        An empty `chunk` marks the end of the stream. Raises `RequestError` for an invalid request.
        """
        self._chunks.append(chunk)
        self.size += len(chunk)
        self._request = request = self._request or self._parse_header(is_at_end=not chunk)
        if not request or request.command in _COMMANDS_WITHOUT_BODY:
            return request
        length = self._content_length
        self._check_size(max(self.size, length or 0))
        if chunk and (length is None or self.size < length):
            return None
        message = b"".join(self._chunks)
        if length is not None and self.size != length:
            if self.size < length or message[length:].strip():
                raise RequestError(EX_PROTOCOL, "Content-length does not match the message")
            message = message[:length]
        if b"compress" in request.headers:
            message = self._decompress_message(message, request.headers[b"compress"])
            self.size = len(message)
        return request._replace(message=message)

    def _parse_header(self, is_at_end: bool) -> Request | None:
        """If the header is complete, return it as a request and keep only the bytes after it."""
        data = b"".join(self._chunks)
        line = _REQUEST_LINE.match(data)
        if line and line[1].decode() in _COMMANDS_WITHOUT_BODY:
            return Request(line[1].decode(), float(line[2]), {}, b"", self._start_time)
        header_end = line and EMPTY_LINE.search(data, line.end() - 1, _MAX_HEADER_BYTES)
        if not (line and header_end):
            if is_at_end or len(data) >= _MAX_HEADER_BYTES or (not line and b"\n" in data):
                raise RequestError(EX_PROTOCOL, "Bad header line")
            return None
        headers = {}
        for header in data[line.end() : header_end.start()].splitlines():
            name, _, value = header.partition(b":")
            headers[name.strip().lower()] = value.strip()
        if (length := headers.get(b"content-length")) is not None:
            if not length.isdigit() or len(length) > _MAX_LENGTH_DIGITS:
                raise RequestError(EX_PROTOCOL, "Content-length is not a number")
            self._content_length = int(length)
        self._chunks = [data[header_end.end() :]]
        self.size = len(self._chunks[0])
        return Request(line[1].decode(), float(line[2]), headers, b"", self._start_time)

    def _decompress_message(self, data: bytes, method: bytes) -> bytes:
        decompressor = zlib.decompressobj()
        try:
            message = decompressor.decompress(data, self._max_size + 1)
        except zlib.error:
            message = b""
        self._check_size(len(message))
        if method.lower() != b"zlib" or not decompressor.eof:
            raise RequestError(EX_PROTOCOL, "The message is not compressed with zlib")
        return message

    def _check_size(self, size: int) -> None:
        if size > self._max_size:
            reason = f"The message is over the limit of {self._max_size} bytes"
            raise RequestError(EX_DATAERR, reason)


def format_verdict_reply(request: Request, verdict: Verdict, cutoffs: Cutoffs) -> bytes:
    """Return `verdict` as the reply that the command and version of `request` require."""
    is_spam = verdict.label == SPAM
    score = compute_spamd_score(verdict, cutoffs)
    spam_line = f"Spam: {is_spam} ; {score:.1f} / {SPAMD_THRESHOLD}\r\n".encode()
    if request.command == "CHECK":
        return _OK_STATUS_LINE + spam_line + b"\r\n"
    is_message_returned = request.command in ("PROCESS", "HEADERS")
    if is_message_returned:
        body = add_spam_headers(request.message, verdict, cutoffs)
        if request.command == "HEADERS" and (header_end := find_header_end(body)) >= 0:
            body = body[: body.index(b"\n", header_end) + 1]
    elif request.command == "SYMBOLS":
        body = f"SPAMNB_{verdict.label.upper()}".encode()
    elif request.command == "REPORT" or is_spam:
        body = (
            f"spamnb: {verdict.label}, probability of spam {verdict.probability:.4f} "
            f"({score:.1f} points, {SPAMD_THRESHOLD} required)\n"
        ).encode()
    else:
        body = b""
    length_line = b"Content-length: %d\r\n" % len(body)
    # Before version 1.3 a reply has only one of these lines. Exim defers the mail if it gets both.
    if request.version < 1.3:
        headers = length_line if is_message_returned else spam_line
    else:
        headers = length_line + spam_line
    return _OK_STATUS_LINE + headers + b"\r\n" + body


def parse_tell_action(request: Request) -> str | None:
    """Return the label that a TELL sets, or `FORGET`, or None if it has no local action."""
    is_set = b"local" in request.headers.get(b"set", b"").lower()
    is_removed = b"local" in request.headers.get(b"remove", b"").lower()
    if not is_set:
        return FORGET if is_removed else None
    label = request.headers.get(b"message-class", b"").lower().decode("latin-1")
    if is_removed or label not in BINARY_CLASSES:
        raise RequestError(EX_PROTOCOL, "Set needs a Message-class of spam or ham, and no Remove")
    return label


def format_tell_reply(action: str | None, has_changed: bool) -> bytes:
    """Return the reply to a TELL. Unless `has_changed`, spamc will report "already learned"."""
    header = b"DidRemove: local\r\n" if action == FORGET else b"DidSet: local\r\n"
    return _OK_STATUS_LINE + (header if has_changed else b"") + b"\r\n"
