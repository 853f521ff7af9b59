"""Split messages that are separated only by an empty line, as mutt pipes tagged messages."""

import re

from .headers import extract_header_block, is_well_formed_block, split_parameters
from .scanning import FieldParser

_RECIPIENT_FIELDS = ("delivered-to", "x-original-to", "envelope-to")
_FIELD_PARSER = FieldParser(
    ("from", "message-id", "return-path", "content-type", *_RECIPIENT_FIELDS)
)


def split_concatenated_messages(data: bytes) -> list[bytes]:
    """Return the messages in `data`, which may be a single message.

    A new message starts after an empty line, at a header that has From and Message-ID fields, and
    the same first field name and the same envelope recipient as the first message.
    """
    fields = _parse_first_values(data, 0)
    recipients = [fields.get(name) for name in _RECIPIENT_FIELDS]
    is_bounce = fields.get("return-path") == "<>"
    if "message-id" not in fields or (is_bounce and not any(recipients)):
        return [data]
    first_field_name = data[: data.find(b":")]
    separator_pattern = re.compile(rb"\n(\r?\n)(?=%b:)" % re.escape(first_field_name))
    messages, start = [], 0
    offset = _find_earliest_end(data, 0, fields)
    while separator := separator_pattern.search(data, offset):
        offset = separator.end()
        fields = _parse_first_values(data, offset)
        is_complete = "from" in fields and "message-id" in fields
        if is_complete and [fields.get(name) for name in _RECIPIENT_FIELDS] == recipients:
            messages.append(data[start : separator.start(1)])
            start, offset = offset, _find_earliest_end(data, offset, fields)
    return [*messages, data[start:]]


def _parse_first_values(data: bytes, start: int) -> dict[str, str]:
    """Return each field's first value, or nothing unless a complete header is at `start`."""
    block = extract_header_block(data, start)
    has_empty_line = data.startswith((b"\n\n", b"\n\r\n"), start + len(block) - 1)
    if not (has_empty_line and is_well_formed_block(block)):
        return {}
    return {name: value.strip() for name, value in reversed(_FIELD_PARSER.parse_fields(block))}


def _find_earliest_end(data: bytes, start: int, fields: dict[str, str]) -> int:
    """Return the first offset at which the message at `start` can end.

    Bounces and MIME parts quote whole messages, which must not be split off.
    """
    media_type, parameters = split_parameters(fields.get("content-type", ""))
    if boundary := parameters.get("boundary"):
        offset = data.find(b"\n--%b--" % boundary.encode("latin-1"), start)
        return offset if offset >= 0 else len(data)
    return len(data) if media_type.startswith("message/") else start
