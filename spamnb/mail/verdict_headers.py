"""Add and remove the header fields that hold a verdict, preserving all other bytes."""

import re
from collections.abc import Sequence

from .headers import find_header_end
from .mime import skip_envelope

VERDICT_FIELDS = ("X-Spam-Flag", "X-Spam-Status")

_FIELD_TEMPLATE = rb"(?im)^(?:%b)[ \t]*+:[^\n]*+(?:\n[ \t][^\n]*+)*+\n?"
# New fields go below any leading indented lines, which would otherwise continue the last field.
_INDENTED_LINES = rb"(?:[ \t][^\n]*+\n)*+"
_ADDED_FIELDS = re.compile(
    rb"(%b)(?:(?:X-Spam-Flag: YES\r?\n)?X-Spam-Status|X-Bogosity): [^\n]*+\n(?![ \t])"
    % _INDENTED_LINES
)
_OWN_SPAM_STATUS = re.compile(
    rb"(?m)^X-Spam-Status: Yes,(?:[^\n]|\n[ \t]){0,200}? verdict=spam\s+probability="
)


def _find_latest_header_end(raw: bytes) -> int:
    """Return the largest offset at which any program ends the header.

    For procmail and others, a line that contains only CR is not empty, unless all lines of the
    header end in CRLF.
    """
    end = find_header_end(raw)
    if end < 0:
        return len(raw)
    header = raw[skip_envelope(raw) : end + 2] if end else raw
    if header.count(b"\n") == header.count(b"\r\n"):
        return end
    return 0 if raw.startswith(b"\n") else raw.find(b"\n\n") + 1 or len(raw)


def add_verdict_headers(
    raw: bytes, fields: list[str], replaced_names: Sequence[str] = VERDICT_FIELDS
) -> bytes:
    """Return the message `raw` with new fields at the top of its header.

    fields: the lines to add, without line endings.
    replaced_names: the names of the existing fields to remove, which a sender may have forged.
    """
    end = _find_latest_header_end(raw)
    header, body = raw[:end], raw[end:]
    start = skip_envelope(header)
    indented_lines = re.match(_INDENTED_LINES, header[start:])
    start += indented_lines.end() if indented_lines else 0
    first_line_end = raw.find(b"\n", start)
    newline = "\r\n" if raw[first_line_end - 1 : first_line_end + 1] == b"\r\n" else "\n"
    new_fields = "".join(field + newline for field in fields).encode()
    old_field_pattern = _FIELD_TEMPLATE % "|".join(map(re.escape, replaced_names)).encode()
    return b"".join(
        (header[:start], new_fields, re.sub(old_field_pattern, b"", header[start:]), body)
    )


def has_own_spam_verdict(raw: bytes) -> bool:
    """Return whether the header of the message `raw` says that spamnb classified it as spam."""
    end = find_header_end(raw)
    header = raw if end < 0 else raw[:end]
    return b"verdict=spam" in header and bool(_OWN_SPAM_STATUS.search(header))


def remove_verdict_headers(data: bytes) -> bytes:
    """Remove the fields of `add_verdict_headers`, which would give plain text a header."""
    match = _ADDED_FIELDS.match(data)
    return match[1] + data[match.end() :] if match else data
