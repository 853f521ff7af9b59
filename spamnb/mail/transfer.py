"""Decode base64, quoted-printable and uuencode, tolerating malformed input."""

import binascii
import re
from contextlib import suppress

_ALPHABET = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
_NOT_ALPHABET = bytes(set(range(256)) - set(_ALPHABET))
_LETTERS_BY_CASE = (_ALPHABET[:26], _ALPHABET[26:52])
_PADDED_SOFT_BREAK = re.compile(rb"=[ \t]++\n")
_MAX_PADDED_RUNS = 100_000
_SPACED_BASE64 = rb"(?m)(?:[A-Za-z0-9+/ \t]++(?:\n|\Z))*+(?:[A-Za-z0-9+/ \t]*+=[= \t]*+$)?"


def decode_base64(data: bytes) -> bytes:
    """Decode base64 that may have invalid characters, missing padding or padding in the middle."""
    if data.find(b"=", 0, -3) < 0:
        with suppress(binascii.Error):
            return binascii.a2b_base64(data)
    decoded = []
    for run in data.split(b"=", _MAX_PADDED_RUNS):
        digits = run.translate(None, _NOT_ALPHABET)
        decoded.append(binascii.a2b_base64(digits[: -1 if len(digits) % 4 == 1 else None] + b"=="))
    return b"".join(decoded)


def _skip_spaced_base64(body: bytes, start: int) -> int:
    """Return the end of the base64 lines with spaces at `start`, or `start` if they are prose."""
    end = match.end() if (match := re.compile(_SPACED_BASE64).match(body, start)) else start
    digits = body[start : min(end, start + 1000)].translate(None, _NOT_ALPHABET)
    # Unlike words, base64 has many letters of both cases. A short run must decode to plain text.
    upper_count, lower_count = (
        len(digits) - len(digits.translate(None, case)) for case in _LETTERS_BY_CASE
    )
    if len(digits) >= 60:
        return end if 5 * min(upper_count, lower_count) > len(digits) else start
    is_text = len(digits) >= 8 and re.fullmatch(rb"[ -~\s]*+", decode_base64(digits))
    return end if is_text else start


def _decode_base64_body(body: bytes) -> bytes:
    """Decode `body`, but keep its prose: a mailing list's footer, or an already decoded body."""
    if not body.translate(None, _ALPHABET + b"=\n"):
        return decode_base64(body)
    # Prose has spaces, 8-bit bytes, separator lines or URLs. Other punctuation is corruption.
    prose = re.search(rb"[^ \t\n][ \t]+[^ \t\n]|[\x80-\xff]|--|__|://", body)
    end = body.rfind(b"\n", 0, prose.start()) + 1 if prose else len(body)
    if prose:
        end = _skip_spaced_base64(body, end)
    if padded_run := re.compile(rb"[A-Za-z0-9+/]{2,}+==?(?=[ \t])").match(body, end):
        end = padded_run.end()
    if len(body[:end].strip()) < 8 and prose:
        return body
    return decode_base64(body[:end]) + (b"\n" + body[end:] if prose else b"")


def _decode_uuencode(body: bytes) -> bytes:
    encoded = re.search(rb"(?ms)^begin [0-7]+ [^\n]*+\n(.*?)(?:^end$|\Z)", body)
    if not encoded:
        return body
    try:
        return b"".join(binascii.a2b_uu(line) for line in encoded[1].splitlines() if line)
    except binascii.Error:
        return body


def decode_transfer_encoding(body: bytes, encoding: str) -> bytes:
    """Decode a `body` with LF line endings. An unknown `encoding` leaves it unchanged."""
    if encoding.startswith("base64"):
        return _decode_base64_body(body)
    if encoding.startswith("quoted-printable"):
        # Relays add trailing spaces, after which `a2b_qp` does not recognize a soft line break.
        return binascii.a2b_qp(_PADDED_SOFT_BREAK.sub(b"", body))
    if "uue" in encoding:
        return _decode_uuencode(body)
    return body


def decode_well_formed(body: bytes, encoding: str) -> bytes | None:
    """Like `decode_transfer_encoding`, but return None for a `body` that needs a slow repair."""
    if encoding.startswith("base64"):
        is_malformed = body.translate(None, _ALPHABET + b"\n") not in (b"", b"=", b"==")
        return None if is_malformed else decode_base64(body)
    if encoding.startswith("quoted-printable"):
        return None if b"= " in body or b"=\t" in body else binascii.a2b_qp(body)
    return None if "uue" in encoding else body
