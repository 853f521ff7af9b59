"""Split an mbox into messages at its envelopes, the `From ` lines."""

import re
from collections.abc import Iterator
from typing import IO

from ..mail import limits
from ..mail.headers import EMPTY_LINE
from ..mail.mime import skip_envelope

# A Content-Length field protects a body of up to this size from being split.
MAX_CONTENT_LENGTH = 4 << 20
_MAX_HEADER_BYTES = 64 << 10
_MAX_ENVELOPE_BYTES = 1024
_CHUNK_BYTES = 1 << 20
# Unquoted `From ` lines are common in bodies. An envelope has a date or only an address, and is
# followed by a header.
_ENVELOPE = re.compile(
    rb"\nFrom (?:[^\n]{0,300}?\b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? [^\n]{1,16}? \d\d?:\d\d"
    rb"[^\n]{0,60}\n(?=[!-9;-~]{1,200}+:|\r?\n)"
    rb"|(?:\S{1,200}@\S{1,200}|MAILER-DAEMON|-)?(?: ++[\d:.+TZ-]++)*+ *+\r?\n(?=[!-9;-~]{1,200}+:))"
)
_CONTENT_LENGTH_NAME = b"\nContent-Length:"
_CONTENT_LENGTH_FIELD = re.compile(_CONTENT_LENGTH_NAME + rb"[ \t]*([0-9]{1,9})[ \t]*\r?\n")


def _strip_preamble(head: bytes) -> bytes:
    """Return `head` without a byte order mark and leading blank lines."""
    return head.removeprefix(b"\xef\xbb\xbf").lstrip(b"\r\n")


def is_mbox(head: bytes) -> bool:
    """Return whether a file that starts with `head` is an mbox."""
    head = _strip_preamble(head)
    return head.startswith(b"From ") and bool(_ENVELOPE.match(b"\n" + head) or skip_envelope(head))


class _MboxSplitter:
    """Splits a stream through a sliding buffer. All offsets count from the start of the file.

    buffer, buffer_offset: the bytes already read from `stream`, and the offset of the first.
    has_cr_newlines: lines end in a lone CR, as on classic Mac OS.
    """

    def __init__(
        self, buffer: bytes, buffer_offset: int, stream: IO[bytes], has_cr_newlines: bool = False
    ) -> None:
        self._buffer, self._buffer_offset, self._stream = buffer, buffer_offset, stream
        self._has_cr_newlines = has_cr_newlines
        self._is_at_eof = False

    def split_messages(self, envelope_offset: int, start: int) -> Iterator[tuple[int, bytes]]:
        """Yield each envelope offset and message, from the message whose header is at `start`."""
        while True:
            message, next_span = self.read_to_envelope(start, start - 1)
            if next_span and (end := self._find_declared_end(start, message)) > next_span[0]:
                self._rewind_buffer(start, message, next_span[0])
                search_start = (end if self._is_boundary(end) else next_span[0]) - 1
                message, next_span = self.read_to_envelope(start, search_start)
            yield envelope_offset, message
            if not next_span:
                return
            envelope_offset, start = next_span

    def read_to_envelope(
        self, start: int, search_start: int, stop: float = float("inf")
    ) -> tuple[bytes, tuple[int, int] | None]:
        """Return the bytes from `start` to the first envelope after `search_start`, and its span.

        The span is None at the end of the file, or if the search passes the offset `stop`.
        """
        chunks: list[bytes] = []
        size = 0
        while search_start < stop:
            buffer, offset = self._buffer, self._buffer_offset
            # An envelope that starts beyond this index may be incomplete.
            safe_end = len(buffer) if self._is_at_eof else len(buffer) - _MAX_ENVELOPE_BYTES
            match = _ENVELOPE.search(buffer, search_start - offset)
            if match and match.start() < safe_end:
                span = offset + match.start() + 1, offset + match.end()
                return b"".join([*chunks, buffer[start - offset : match.start() + 1]]), span
            if self._is_at_eof:
                return b"".join([*chunks, buffer[start - offset :]]), None
            search_start = max(search_start, offset + safe_end)
            if size < limits.MAX_MESSAGE_BYTES:
                chunks.append(buffer[start - offset : search_start - offset])
                size += len(chunks[-1])
            start = max(start, search_start)
            self._buffer, self._buffer_offset = buffer[search_start - offset :], search_start
            self._read_chunk()
        return b"", None

    def _read_chunk(self) -> None:
        chunk = self._stream.read(_CHUNK_BYTES)
        self._buffer += chunk.replace(b"\r", b"\n") if self._has_cr_newlines else chunk
        self._is_at_eof = not chunk

    def _rewind_buffer(self, start: int, message: bytes, end: int) -> None:
        """Put `message`, which spans the offsets `start` to `end`, back into the buffer."""
        if self._buffer_offset > start:
            self._buffer = message + self._buffer[end - self._buffer_offset :]
            self._buffer_offset = start

    def _find_declared_end(self, start: int, message: bytes) -> int:
        """Return the offset at which `message` ends according to its Content-Length, or 0."""
        if message.find(_CONTENT_LENGTH_NAME[1:], 0, _MAX_HEADER_BYTES) < 0:
            return 0
        header_end = EMPTY_LINE.search(message, 0, _MAX_HEADER_BYTES)
        field = header_end and _CONTENT_LENGTH_FIELD.search(b"\n" + message[: header_end.end()])
        if not (header_end and field) or int(field[1]) > MAX_CONTENT_LENGTH:
            return 0
        return start + header_end.end() + int(field[1])

    def _is_boundary(self, offset: int) -> bool:
        """Return whether an envelope or the end of the file follows `offset`, after blank lines."""
        index = offset - self._buffer_offset
        while not self._is_at_eof and len(self._buffer) < index + 2 * _MAX_ENVELOPE_BYTES:
            self._read_chunk()
        following = self._buffer[index : index + _MAX_ENVELOPE_BYTES]
        if self._is_at_eof and index <= len(self._buffer) < index + 5 and not following.strip():
            return True
        gap = len(following) - len(following.lstrip(b"\r\n"))
        return gap <= 4 and bool(_ENVELOPE.match(self._buffer, index + gap - 1))


def split_mbox(head: bytes, stream: IO[bytes]) -> Iterator[tuple[int, bytes]]:
    """Yield the offset of each envelope, and its message. An oversized message is truncated.

    head: the start of the file, which has already been read from `stream`.
    """
    has_cr_newlines = b"\n" not in head
    buffer = head.replace(b"\r", b"\n") if has_cr_newlines else head
    start = buffer.find(b"\n", len(head) - len(_strip_preamble(head))) + 1
    return _MboxSplitter(buffer, 0, stream, has_cr_newlines).split_messages(0, start or len(buffer))


def _may_protect_offset(data: bytes, offset: int) -> bool:
    """Return whether a Content-Length field in `data` may declare a body that reaches `offset`."""
    # The header that contains `offset` may have its field after it.
    empty_line = EMPTY_LINE.search(data, offset)
    end = empty_line.end() if empty_line else len(data)
    body_start = 0
    for field in _CONTENT_LENGTH_FIELD.finditer(data, 0, end):
        if body_start < field.end():
            empty_line = EMPTY_LINE.search(data, field.end() - 1)
            body_start = empty_line.end() if empty_line else len(data)
        if body_start + int(field[1]) + _MAX_ENVELOPE_BYTES >= offset:
            return True
    return False


def split_range(file: IO[bytes], start: int, end: int) -> Iterator[bytes]:
    """Yield the messages whose envelopes begin between the offsets `start` (above 0) and `end`.

    A `From ` line in the range may be inside a body that an earlier Content-Length protects. If
    such a body may reach the range, splitting starts before it.
    """
    scan_start = max(start - MAX_CONTENT_LENGTH - _MAX_HEADER_BYTES - _MAX_ENVELOPE_BYTES, 0)
    file.seek(scan_start)
    preceding = file.read(start - scan_start)
    if len(preceding) < start - scan_start:
        return
    if not _may_protect_offset(preceding + file.read(_MAX_HEADER_BYTES), len(preceding)):
        scan_start, preceding = start - 1, preceding[-1:]
    file.seek(start)
    if scan_start == 0:
        messages = split_mbox(preceding, file)
    else:
        splitter = _MboxSplitter(preceding, scan_start, file)
        _, first_span = splitter.read_to_envelope(scan_start, scan_start, stop=end)
        messages = splitter.split_messages(*first_span) if first_span else iter(())
    for offset, message in messages:
        if offset >= end:
            return
        if offset >= start:
            yield message
