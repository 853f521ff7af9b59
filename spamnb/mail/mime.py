"""Split a message into MIME parts in one pass, without recursion, so that any nesting is safe."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from . import limits
from .headers import Header, parse_header, parse_part_header, split_parameters
from .transfer import decode_transfer_encoding

_MESSAGE_TYPES = ("message/rfc822", "message/global", "message/news", "message/partial")
_PART_HEADER_END = re.compile(rb"\n(?:\n|(?=--))")
_FIRST_BOUNDARY = re.compile(rb"\n--(\S[^\n]{0,200})\n(?i:content-)")
_ENVELOPE = re.compile(rb">?From [^:\r\n][^\r\n]*+(?:\r\n?|\n)(?=[!-9;-~]++:)")


@dataclass(slots=True, eq=False)
class Part:
    """A MIME entity: a multipart, a message or a leaf. Its encoded body is `data[start:end]`.

    parameters: the parameters of its Content-Type field.
    parent: the entity that contains it, or None for the message itself.
    is_attached_message: whether it is the top-level entity of a message inside another.
    has_children: whether it is a multipart in which a boundary was found.
    """

    header: Header
    media_type: str
    parameters: Mapping[str, str]
    data: bytes
    start: int
    end: int
    transfer_encoding: str
    parent: "Part | None"
    is_attached_message: bool = False
    has_children: bool = False

    @property
    def is_text(self) -> bool:
        """Whether the body is text. A multipart with no boundary in it counts as text."""
        if self.media_type.startswith("text/"):
            return self.media_type != "text/rfc822-headers"
        return self.media_type.startswith("multipart/") and not self.has_children

    @property
    def cost(self) -> int:
        """The amount that this part counts towards `limits.MAX_PARTS`."""
        if self.parent is None:
            return 1
        return 1 + self.header.size // limits.HEADER_BYTES_PER_PART

    @property
    def is_encoded_message(self) -> bool:
        """Whether the body is a message that must be decoded before it can be split."""
        is_message = self.media_type in _MESSAGE_TYPES
        return is_message and self.transfer_encoding in ("base64", "quoted-printable")

    @property
    def is_attachment(self) -> bool:
        """Whether the part has a Content-Disposition other than `inline`."""
        disposition = self.header.first_values.get("content-disposition")
        return disposition is not None and split_parameters(disposition)[0] != "inline"

    @property
    def filename(self) -> str:
        """The file name before `decode_header_value`, or "" if there is none."""
        disposition = self.header.first_values.get("content-disposition")
        name = disposition and split_parameters(disposition)[1].get("filename")
        return name or self.parameters.get("name", "")

    def decode_body(self, max_bytes: int) -> bytes:
        """Return the result of `read_body` with its transfer encoding decoded."""
        body, encoding = self.read_body(max_bytes), self.transfer_encoding
        return decode_transfer_encoding(body, encoding) if encoding else body

    def read_body(self, max_bytes: int) -> bytes:
        """Return the encoded body.

        Of a body longer than `max_bytes`, only the start and the end are kept, because a sender
        can put padding before or after the real text.
        """
        if self.end - self.start <= max_bytes:
            return self.data[self.start : self.end]
        head = self.data[self.start : self.start + max_bytes // 2]
        tail = self.data[self.end - max_bytes // 2 : self.end]
        # Cutting at line breaks keeps base64 aligned.
        return head[: head.rfind(b"\n") + 1 or None] + tail[tail.find(b"\n", 0, 100) + 1 :]

    def decode_prefix(self, size: int) -> bytes:
        """Decode the first `size` bytes of the encoded body."""
        prefix = self.data[self.start : min(self.start + size, self.end)]
        return decode_transfer_encoding(prefix, self.transfer_encoding)


def split_parts(data: bytes, header: Header) -> list[Part]:
    """Return all entities of the message `data` in document order, starting with the message."""
    root = _create_part(data, header)
    if not root.media_type.startswith(("multipart/", "message/")):
        return [root]
    parts = _MultipartSplitter(data).split_parts(root)
    if len(parts) > 1 or root.transfer_encoding:
        return list(_expand_encoded_messages(parts))
    return parts


def skip_envelope(data: bytes, start: int = 0) -> int:
    """Return the offset after the mbox `From ` line at `start`, or `start` if there is none.

    A header field must follow the line, which distinguishes it from prose.
    """
    envelope = _ENVELOPE.match(data, start)
    return envelope.end() if envelope else start


def _create_part(data: bytes, header: Header, parent: Part | None = None) -> Part:
    """Return a part that extends to the end of `data`, until a boundary sets its `end`."""
    content_type = header.first_values.get("content-type")
    media_type, parameters = split_parameters(content_type) if content_type else ("", {})
    if "/" not in media_type:
        is_in_digest = parent is not None and parent.media_type == "multipart/digest"
        media_type = "message/rfc822" if is_in_digest else "text/plain"
    encoding = header.first_values.get("content-transfer-encoding", "")
    encoding = encoding and split_parameters(encoding)[0]
    return Part(
        header, media_type, parameters, data, header.body_start, len(data), encoding, parent
    )


class _MultipartSplitter:
    """Scans the lines that start with two hyphens, with a stack of the open multiparts."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._parts: list[Part] = []
        self._open_multiparts: list[tuple[bytes, Part]] = []
        # For each open multipart, a prefix common to its delimiter line and to those of its
        # ancestors. The search is faster for a longer prefix.
        self._delimiter_prefixes: list[bytes] = []
        self._depths_by_boundary: dict[bytes, list[int]] = {}
        self._remaining_parts = limits.MAX_PARTS
        self._remaining_candidates = limits.MAX_BOUNDARY_CANDIDATES

    def split_parts(self, root: Part) -> list[Part]:
        """Return `root` and its descendants in document order."""
        innermost_part = self._enter_part(root)
        current_part: Part | None = innermost_part
        offset = innermost_part.start
        while self._remaining_parts > 0 and (delimiter := self._find_delimiter(offset)):
            line_start, offset, depth, is_closing = delimiter
            if current_part is not None:
                current_part.end = max(current_part.start, line_start - 1)
            parent = self._open_multiparts[depth][1]
            while len(self._open_multiparts) > depth + (not is_closing):
                self._depths_by_boundary[self._open_multiparts.pop()[0]].pop()
                self._delimiter_prefixes.pop()
            current_part = None
            if not is_closing:
                parent.has_children = True
                header = parse_part_header(self._data, offset, self._find_header_end(offset))
                current_part = self._enter_part(_create_part(self._data, header, parent))
                offset = current_part.start
        if self._remaining_parts <= 0 or not self._remaining_candidates:
            # The data beyond a limit becomes one text part, so that padding cannot hide it.
            if current_part is not None:
                current_part.end = max(current_part.start, offset)
            self._parts.append(_create_part(self._data, Header([], {}, offset)))
        return self._parts

    def _add_part(self, part: Part) -> None:
        self._parts.append(part)
        self._remaining_parts -= part.cost

    def _enter_part(self, part: Part) -> Part:
        """Add `part` and any messages nested directly in it, and return the innermost of them."""
        self._add_part(part)
        while part.media_type in _MESSAGE_TYPES and self._remaining_parts > 0:
            if part.is_encoded_message:
                break
            start = skip_envelope(self._data, part.start)
            header = parse_header(self._data, start, self._find_header_end(start))
            part = _create_part(self._data, header, part)
            part.is_attached_message = True
            self._add_part(part)
        if part.media_type.startswith("multipart/") and (boundary := self._choose_boundary(part)):
            self._depths_by_boundary.setdefault(boundary, []).append(len(self._open_multiparts))
            self._open_multiparts.append((boundary, part))
            prefix = b"\n--" + boundary[:40]
            while self._delimiter_prefixes and not self._delimiter_prefixes[-1].startswith(prefix):
                prefix = prefix[: max(len(prefix) // 2, 3)]
            self._delimiter_prefixes.append(prefix)
        return part

    def _choose_boundary(self, part: Part) -> bytes:
        """Return the declared boundary or, if that is missing or wrong, the one in the body."""
        declared_boundary = part.parameters.get("boundary", "").rstrip().encode("latin-1")
        preamble = self._data[part.start : part.start + 2048]
        if declared_boundary and b"--" + declared_boundary in preamble:
            return declared_boundary
        match = _FIRST_BOUNDARY.search(b"\n" + preamble)
        if match and not self._depths_by_boundary.get(match[1].rstrip()):
            return match[1].rstrip()
        return declared_boundary

    def _find_header_end(self, start: int) -> int:
        """Return the latest end of a part's header: an empty line or a possible delimiter."""
        max_end = min(start + limits.MAX_PART_HEADER_BYTES, len(self._data))
        match = _PART_HEADER_END.search(self._data, max(start - 1, 0), max_end)
        return match.end() if match else max_end

    def _find_delimiter(self, offset: int) -> tuple[int, int, int, bool] | None:
        """Find the next delimiter line of an open multipart.

        Return the line's start and end, the multipart's depth, and whether the line closes it.
        """
        data = self._data
        while self._open_multiparts and self._remaining_candidates:
            line_start = data.find(self._delimiter_prefixes[-1], offset - 1) + 1
            if not line_start:
                break
            self._remaining_candidates -= 1
            offset = data.find(b"\n", line_start) + 1 or len(data)
            line = data[line_start + 2 : min(offset, line_start + 1000)].rstrip()
            if depths := self._depths_by_boundary.get(line):
                return line_start, offset, depths[-1], False
            if line.endswith(b"--") and (depths := self._depths_by_boundary.get(line[:-2])):
                return line_start, offset, depths[-1], True
        return None


def _expand_encoded_messages(parts: list[Part]) -> Iterator[Part]:
    """Yield `parts`, and after each transfer-encoded message the parts inside it."""
    stack = parts[::-1]
    remaining_bytes, remaining_parts = limits.MAX_MESSAGE_BYTES // 2, limits.MAX_PARTS
    while stack:
        yield (part := stack.pop())
        if part.is_encoded_message and remaining_bytes > 0 and remaining_parts > 0:
            data = part.decode_body(min(remaining_bytes, limits.MAX_TEXT_BYTES)).replace(
                b"\r\n", b"\n"
            )
            remaining_bytes -= len(data)
            header = parse_header(data, skip_envelope(data), len(data))
            inner_parts = _MultipartSplitter(data).split_parts(_create_part(data, header))
            inner_parts[0].is_attached_message, inner_parts[0].parent = True, part
            remaining_parts -= sum(inner_part.cost for inner_part in inner_parts)
            stack += inner_parts[::-1]
