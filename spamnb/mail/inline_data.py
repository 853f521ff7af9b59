"""Remove the payloads of `data:` URLs from a large HTML part, so that size limits apply to text."""

import re
from dataclasses import replace
from itertools import islice

from .mime import Part
from .transfer import decode_well_formed

# The scheme matches by itself too, so that the number of matches bounds the work.
_DATA_URL = (
    rb"data:(?:"
    # A whole quoted value may contain spaces and the other kind of quote.
    rb"""(?<=[=(]"data:)[\w.+/-]{0,80}+[;,]([^"<>]*+)"""
    rb"""|(?<=[=(]'data:)[\w.+/-]{0,80}+[;,]([^'<>]*+)"""
    # Any other URL continues after white space only if it is wrapped base64.
    rb"""|[\w.+/-]{0,80}+[;,]([^"'<>)\s]*+(?:\s++[a-z0-9+/]{40}[^"'<>)\s]*+)*+)"""
    rb")?"
)
_MIN_PAYLOAD_BYTES = 256


def remove_inline_data(part: Part, max_bytes: int, max_urls: int) -> Part:
    """Return a decoded copy of `part` without payloads or, if it has none, `part` itself.

    max_bytes: the limit for `Part.read_body`.
    max_urls: the number of URLs to examine.
    """
    if not (body := decode_well_formed(part.read_body(max_bytes), part.transfer_encoding)):
        return part
    pieces, offset = [], 0
    for match in islice(re.finditer(_DATA_URL, body.lower()), max_urls):
        start, end = match.span(match.lastindex or 0)
        if end - start >= _MIN_PAYLOAD_BYTES:
            pieces.append(body[offset:start])
            offset = end
    if not pieces:
        return part
    body = b"".join([*pieces, body[offset:]])
    return replace(part, data=body, start=0, end=len(body), transfer_encoding="")
