"""Compute the identity of a message: a hash that delivery and storage do not change.

Model files store identities, so the bytes that are hashed must never change.
"""

from collections.abc import Iterable
from hashlib import sha256

from .charsets import to_text
from .message import Message, has_header, is_normalized_text, normalize_message, parse_message

IDENTITY_BYTES = 16


def compute_identity(message: Message, repeat: int = 0) -> bytes:
    """Hash the subject, From, Date, Message-ID and the body of each part.

    Fields that servers, filters and clients add are left out.

    repeat: the number of earlier table rows with the same text.
    """
    if not message.parts:
        return _compute_text_identity(message.source_text, repeat)
    values = message.header.first_values
    fields = f"{values.get('from', '')}\0{values.get('date', '')}\0{values.get('message-id', '')}"
    prefix = f"{repeat}\0{message.subject}\0{''.join(fields.split())}\0"
    digest = sha256(prefix.encode(errors="replace"))
    for part in message.parts:
        if part.is_text or not (part.has_children or part.media_type.startswith("message/")):
            digest.update(part.data[part.start : part.end].strip())
    return digest.digest()[:IDENTITY_BYTES]


def compute_text_identities(documents: Iterable[bytes | str], repeats: Iterable[int]) -> bytes:
    """Return the concatenated identities of `documents`, each taken as plain text.

    A header at the start of a document is hashed as part of its text.

    repeats: for each document, the number of earlier table rows with the same text.
    """
    identities = []
    for document, repeat in zip(documents, repeats, strict=False):
        data = document.encode("utf-8", "replace") if isinstance(document, str) else document
        if is_normalized_text(data):
            identities.append(_hash_body(data, repeat))
        elif has_header(document):
            identities.append(_compute_text_identity(to_text(document), repeat))
        else:
            identities.append(compute_identity(parse_message(data), repeat))
    return b"".join(identities)


def _compute_text_identity(text: str, repeat: int) -> bytes:
    """Return the identity of a message that has no header and the body `text`."""
    data = text.encode(errors="replace")
    # Normalizing a text that starts with a header could remove lines of it.
    if not is_normalized_text(data) and not has_header(data):
        data = normalize_message(data)
    return _hash_body(data, repeat)


def _hash_body(body: bytes, repeat: int) -> bytes:
    """Hash the same bytes as `compute_identity` does when all four fields are empty."""
    return sha256(b"%d\0\0\0\0\0%b" % (repeat, body.strip())).digest()[:IDENTITY_BYTES]


def compute_content_digest(message: Message) -> bytes:
    """Hash the text without case or white space, so that copies to different recipients match."""
    text = (message.text.strip() or message.subject).lower().encode(errors="replace")
    return sha256(text.translate(None, b" \t\r\n")).digest()[:IDENTITY_BYTES]


def parse_arrival_time(message: Message) -> float | None:
    """Return the Unix time in the first Received field, or else in Date, or else None."""
    from email.utils import mktime_tz, parsedate_tz

    values = message.header.first_values
    for date in (values.get("received", "").rpartition(";")[2], values.get("date", "")):
        try:
            if parsed := parsedate_tz(date[:200]):
                return mktime_tz(parsed)
        except (ValueError, OverflowError, IndexError):
            continue
    return None
