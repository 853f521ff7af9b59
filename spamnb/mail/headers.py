"""Parse a header into fields, and decode the values of the fields."""

import binascii
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from . import limits
from .charsets import WESTERN_CODEC, decode_text
from .scanning import FieldParser
from .transfer import decode_base64
from .unicode import normalize_unicode

# Matches a line's LF and the empty line after it, which ends a header.
EMPTY_LINE = re.compile(rb"\n\r?\n")

# The fields that `Header` holds. They also distinguish a header from other "Name: value" lines.
_KNOWN_NAMES = (
    "received from to cc date subject message-id reply-to sender return-path delivered-to "
    "mime-version content-type content-transfer-encoding content-disposition user-agent "
    "x-mailer x-mozilla-status x-gmail-labels x-spam-status x-spam-flag"
).split()
_KNOWN_FIELD_PARSER = FieldParser(_KNOWN_NAMES)
# An obsolete syntax has white space before the colon. So does prose, so only MIME fields may.
_FIELD_NAME = r"(?:[!-9;-~]++:|(?i:content-[a-z-]++|mime-version)[ \t]++:)"
_FIELD_VALUE = r"[^\n]*+(?:\n[ \t][^\n]*+)*+"
_CONSECUTIVE_FIELDS = re.compile(rf"(?:\n{_FIELD_NAME}{_FIELD_VALUE})*+")
_HEADER_LINE = re.compile(rf"\n(?:{_FIELD_NAME}(?!//)|[ \t])")
# A header with this many known fields may contain malformed lines.
_MIN_FIELDS_TO_SKIP_LINES = 4
_MAX_LINE_LENGTH = 998
# For a Subject field, group 1 is its line, and group 2 matches if the header may continue.
_FIRST_FIELD = re.compile(
    rb"(?i:subject):([^\n]*+)(\n(?:[\n \t]|%b))?|[!-9;-~]++[ \t]?:" % _FIELD_NAME.encode()
)
_ENCODED_WORD = re.compile(r"=\?([^?\s]{1,60})\?([bqBQ])\?([^?]*+)\?=(?:\s++(?==\?))?")
_PARAMETER = re.compile(r'([^\s;="]++)\s*+=\s*+(?:"((?:[^"\\]|\\.)*+)"?|([^;\s]*+))|[^\s;="]++')
_MAIN_VALUE = re.compile(r'[\s"]*+([^\s/;("]*+)(?:\s*+(/)\s*+([^\s;("]*+))?')
_SPAM_TAG = r"(?i)(?:\*{2,9} ?+spam ?+\*{2,9}|[\[{] ?+(?:possible )?spam[ :?\d.%]{0,9}[\]}])\s*+"


class Header(NamedTuple):
    """The known fields of a header. Names are in lower case; values are raw bytes as Latin-1.

    fields: the name and value of each field, in order.
    first_values: the first value for each name.
    body_start: the offset of the body in the message.
    size: the length of the header in bytes.
    """

    fields: list[tuple[str, str]]
    first_values: dict[str, str]
    body_start: int
    size: int = 0


def find_header_end(raw: bytes) -> int:
    """Return the offset of the first empty line, where delivery agents end the header, or -1."""
    if raw.startswith((b"\n", b"\r\n")):
        return 0
    empty_line = EMPTY_LINE.search(raw)
    return empty_line.start() + 1 if empty_line else -1


def extract_header_block(data: bytes, start: int = 0) -> str:
    """Return the header block from `start` to the first empty line. Lines may end in CRLF."""
    end = start + limits.MAX_HEADER_BYTES
    empty_line = EMPTY_LINE.search(data, start, end)
    return "\n" + data[start : empty_line.start() if empty_line else end].decode("latin-1")


def is_well_formed_block(block: str) -> bool:
    """Return whether every line of a header block starts or continues a field."""
    return _CONSECUTIVE_FIELDS.fullmatch(block) is not None


def parse_part_header(data: bytes, start: int, end: int) -> Header:
    """Parse the fields in `data[start:end]`, up to an empty line or the first line of text.

    data: a message with LF line endings.
    """
    if data.startswith(b"\n", start):
        return Header([], {}, min(start + 1, end))
    end = min(end, start + limits.MAX_HEADER_BYTES)
    empty_line = data.find(b"\n\n", start, end)
    block = "\n" + data[start : empty_line if empty_line >= 0 else end].decode("latin-1")
    fields, size = _KNOWN_FIELD_PARSER.parse_fields(block), len(block)
    # A malformed line, such as a bad fold, does not end a header that resumes after it.
    can_skip_lines = len(fields) >= _MIN_FIELDS_TO_SKIP_LINES and empty_line >= 0
    if not (can_skip_lines and _HEADER_LINE.match(block, block.rfind("\n"))):
        size = match.end() if (match := _CONSECUTIVE_FIELDS.match(block)) else 0
        if size < len(block):
            fields = _KNOWN_FIELD_PARSER.parse_fields(block[:size])
    ends_at_empty_line = empty_line >= 0 and size == len(block)
    return Header(fields, dict(reversed(fields)), min(start + size + ends_at_empty_line, end), size)


def parse_header(data: bytes, start: int, end: int) -> Header:
    """Parse the header of the message in `data[start:end]`. Plain text gives an empty header.

    data: a message with LF line endings.
    """
    first_field = _FIRST_FIELD.match(data, start, end)
    if not first_field:
        return Header([], {}, start)
    subject_line, continuation = first_field.groups()
    # Text may directly follow a Subject line, and its first line may resemble a field.
    if subject_line is None or continuation is not None:
        header = parse_part_header(data, start, end)
        has_empty_line = data.endswith(b"\n\n", start, header.body_start)
        if len(header.first_values) > 1 or (header.first_values and has_empty_line):
            return header
        if subject_line is None:
            return Header([], {}, start) if end == len(data) else header
    # Some data sets put a whole message on the Subject line. The excess is then the body.
    subject_start, subject_end = first_field.span(1)
    if subject_end - start > _MAX_LINE_LENGTH:
        subject_end = max(data.rfind(b" ", start, start + _MAX_LINE_LENGTH), subject_start)
    subject = data[subject_start:subject_end].decode("latin-1")
    body_start = subject_end + data.startswith(b"\n", subject_end)
    return Header([("subject", subject)], {"subject": subject}, min(body_start, end), len(subject))


def decode_header_value(value: str, charset: str = "", fallback_codec: str = "") -> str:
    """Decode the RFC 2047 encoded words and the raw 8-bit text in a field's `value`.

    charset: the charset of raw 8-bit text, usually that of the body.
    fallback_codec: the codec to use instead of charset detection.
    """
    value = value[: limits.MAX_FIELD_CHARACTERS]
    if not value.isascii() or "\x1b" in value:
        value = decode_text(value.encode("latin-1"), charset, fallback_codec)
    if "=?" not in value:
        return value
    pieces = _ENCODED_WORD.split(value)
    texts, raw = [pieces[0]], b""
    for start in range(1, len(pieces), 4):
        word_charset, encoding, payload, text_after = pieces[start : start + 4]
        encoded = payload.encode(errors="replace")
        raw += decode_base64(encoded) if encoding in "bB" else binascii.a2b_qp(encoded, header=True)
        # Adjacent words are decoded together, because mailers split them inside a character.
        is_last = start + 4 == len(pieces)
        if text_after or is_last or pieces[start + 4].lower() != word_charset.lower():
            if len(texts) > 2 * limits.MAX_DETECTED_WORD_RUNS:
                fallback_codec = fallback_codec or WESTERN_CODEC
            texts += decode_text(raw, word_charset.partition("*")[0], fallback_codec), text_after
            raw = b""
    return "".join(texts)


def decode_subject(header: Header, charset: str, fallback_codec: str = "") -> str:
    """Return the subject on one line, without tags such as `[SPAM]`, which leak the label."""
    subject = normalize_unicode(
        decode_header_value(header.first_values.get("subject", ""), charset, fallback_codec)
    )
    if "spam" in subject.lower():
        subject = re.sub(_SPAM_TAG, "", subject)
    return " ".join(subject.split())


def find_subject_charset(header: Header) -> str:
    """Return the charset of the subject's first encoded word, or "" if it has none."""
    word = _ENCODED_WORD.search(
        header.first_values.get("subject", ""), 0, limits.MAX_FIELD_CHARACTERS
    )
    return word[1] if word else ""


def split_parameters(value: str) -> tuple[str, Mapping[str, str]]:
    """Split a value such as `text/plain; charset=x` into its lower-case type and its parameters."""
    return _split_parameters_cached(value[: limits.MAX_FIELD_CHARACTERS])


@lru_cache(maxsize=1024)
def _split_parameters_cached(value: str) -> tuple[str, Mapping[str, str]]:
    if "(" in value:
        value = _remove_comments(value)
    main_value = _MAIN_VALUE.match(value)
    parameters: dict[str, str] = {}
    if "=" in value:
        for name, quoted, unquoted in _PARAMETER.findall(value):
            if name:
                unfolded = quoted.replace("\n", "").replace('\\"', '"')
                parameters.setdefault(name.lower(), unfolded or unquoted)
        if "*" in value:
            _join_continuations(parameters)
    return "".join(main_value.groups("")).lower() if main_value else "", parameters


def _remove_comments(value: str) -> str:
    """Remove the parenthesized comments outside quotes, such as `(x)` in `(x) base64`."""
    pieces: list[str] = []
    depth = 0
    for piece in re.findall(r'"(?:[^"\\]|\\.)*+"?|\\.|[()]|[^"\\()]++', value):
        # Unquoted file names and boundaries contain parentheses too, in violation of the standard.
        is_in_value = not depth and pieces and "=" in pieces[-1] and not pieces[-1][-1].isspace()
        if piece == "(" and not is_in_value:
            depth += 1
        elif not depth:
            pieces.append(piece)
        elif piece == ")":
            depth -= 1
    return "".join(pieces)


def _join_continuations(parameters: dict[str, str]) -> None:
    """Join RFC 2231 sections, such as `name*0*` and `name*1*`, into `parameters["name"]`."""
    from urllib.parse import unquote_to_bytes

    sections_by_name: dict[str, list[tuple[int, bool, str]]] = {}
    for key, value in parameters.items():
        if match := re.fullmatch(r"([^*]+)\*([0-9]{0,4})\*?", key):
            section = int(match[2] or 0), key[-1] == "*", value
            sections_by_name.setdefault(match[1], []).append(section)
    for name, sections in sections_by_name.items():
        charset, joined = "", b""
        for index, is_percent_encoded, value in sorted(sections):
            if index == 0 and is_percent_encoded and value.count("'") >= 2:
                charset, _, value = value.split("'", 2)
            raw = value.encode("latin-1")
            joined += unquote_to_bytes(raw) if is_percent_encoded else raw
        parameters[name] = (
            decode_text(joined, charset, WESTERN_CODEC).encode(errors="replace").decode("latin-1")
        )
