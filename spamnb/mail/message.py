"""Parse raw bytes or text into a `Message`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from . import limits
from .charsets import BYTE_ORDER_MARKS, decode_text
from .content import Content, extract_content
from .headers import Header, decode_subject, find_subject_charset, parse_header
from .mime import Part, skip_envelope, split_parts
from .plaintext import clean_text
from .segments import TextSegment, join_unhidden_text, select_variants, truncate_variant_text
from .verdict_headers import remove_verdict_headers

GTUBE = "XJS*C4JDBQADN1.NSBN3*2IDNEN*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X"

# Integers, because `int in bytes` has less call overhead than `bytes in bytes`.
_CR, _LF, _GREATER_THAN = b"\r\n>"
_LONE_CR = re.compile(b"\r(?!\n)")
_QUOTED_FROM = re.compile(b">From ")
_EMPTY_HEADER = Header([], {}, 0)
_EMPTY_CONTENT = Content()

# Necessary for a header: the document starts with an mbox envelope, a field or a byte order mark.
_HEADER_START = r"\s*+(?:>?From |[!-9;-~]++[ \t]?:%s)"
_match_text_header_start = re.compile(_HEADER_START % "|\ufeff").match
_match_header_start = re.compile(
    b"|".join([(_HEADER_START % "").encode(), *BYTE_ORDER_MARKS])
).match
# Sufficient for a header: it starts with Subject, or with fields that include two common names.
_CERTAIN_HEADER = (
    rb"(?i)subject:|(?>(?:[!-9;-~]++:%(lines)b)*?(%(name)b):)"
    rb"%(lines)b(?:[!-9;-~]++:%(lines)b)*?(?!\1:)(?:%(name)b):"
) % {
    b"name": rb"received|return-path|delivered-to|from|date|to",
    b"lines": rb"[^\r\n]*+\r?\n(?:[ \t][^\r\n]*+\r?\n)*+",
}
# A short ASCII Subject line that no other field follows.
_LONE_SUBJECT = re.compile(
    r"Subject:([ -~]{0,900}+)\r?\n(?:\r?\n|(?!\s|[!-9;-~]++:|(?i:content|mime)-))"
)
_WORD = re.compile(r"\w\w")
# A variant with fewer letters and digits is too short to classify.
_MIN_VARIANT_TEXT = re.compile(r"(?:\W*+\w){20}")


@dataclass(slots=True)
class Message:
    """A parsed message.

    subject: the decoded subject.
    text: the text of all parts, except text that is known to be hidden.
    header: the top-level header.
    charset: the charset for raw 8-bit text in header fields.
    parts: the MIME entities in document order, starting with the message itself.
    content: the text segments, including the hidden ones.
    source_text: the argument of `wrap_plain_text`, whose result has no parts.
    """

    subject: str
    text: str
    header: Header
    charset: str
    parts: Sequence[Part] = ()
    content: Content = _EMPTY_CONTENT
    source_text: str = ""

    def get_visibility_variants(self) -> list["Message"]:
        """Return copies of the message with the other texts that a mail client might display.

        There are usually none, and at most three. A spam filter scores the message and each
        variant, and uses the highest spam score.
        """
        if len(self.content.segments) < 2:
            return []
        variants = []
        default_text = join_unhidden_text(self.content.segments)
        for segments in select_variants(self.content.segments, default_text):
            text = clean_text(truncate_variant_text("".join([each.text for each in segments])))
            if _MIN_VARIANT_TEXT.match(text):
                links = [link for segment in segments for link in segment.links]
                content = Content([TextSegment(text, None, links)])
                variants.append(
                    Message(self.subject, text, self.header, self.charset, self.parts, content)
                )
        return variants

    @property
    def links(self) -> list[str]:
        """The link and image targets in HTML and PDF parts. URLs in `text` are not included."""
        return [link for segment in self.content.segments for link in segment.links]

    @property
    def has_hidden_text(self) -> bool:
        """Whether a style hides any word. The title of an HTML document does not count."""
        return len(self.content.segments) > 1 and any(
            reason and reason.is_hidden and reason.cause and _WORD.search(text)
            for text, reason, _ in self.content.segments
        )

    @property
    def has_gtube(self) -> bool:
        """Whether the text contains GTUBE, the test string that every filter classifies as spam."""
        return GTUBE in self.text


def parse_message(raw: bytes | str) -> Message:
    """Parse a MIME message, a Subject line followed by text, or plain text. Any input is valid."""
    data = normalize_message(raw)
    header = parse_header(data, 0, len(data))
    parts = split_parts(data, header)
    body_charset = ""
    for part in parts:
        body_charset = body_charset or part.parameters.get("charset", "")
    # The subject and the body each use the other's charset if they declare none.
    subject_charset = find_subject_charset(header)
    content = extract_content(parts, subject_charset)
    subject = decode_subject(header, body_charset)
    text = clean_text(join_unhidden_text(content.segments))
    return Message(subject, text, header, body_charset or subject_charset, parts, content)


def wrap_plain_text(text: str) -> Message:
    """Return a message whose body is `text`, without parsing a header or MIME in it."""
    return Message("", clean_text(text), _EMPTY_HEADER, "", (), _EMPTY_CONTENT, text)


def normalize_message(raw: bytes | str) -> bytes:
    """Return the message as bytes with LF line endings.

    This removes a byte order mark, the mbox envelope, `>From ` quoting and our verdict fields.
    """
    data = raw[: limits.MAX_MESSAGE_BYTES]
    if isinstance(data, str):
        data = data.encode("utf-8", "replace")
    data = remove_verdict_headers(data[skip_envelope(data) :])
    if data.startswith(BYTE_ORDER_MARKS):
        data = data[3:] if data[0] == 0xEF else decode_text(data).encode()
        data = data[skip_envelope(data) :]
    if _CR in data:
        if _LONE_CR.search(data):
            data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        data = data.replace(b"\r", b"")
    if _GREATER_THAN in data and _QUOTED_FROM.search(data):
        data = re.sub(rb"\n>++From ", b"\nFrom ", data, count=limits.MAX_REWRITTEN_LINES)
    return data.lstrip(b"\n")


def has_header(raw: bytes | str) -> bool:
    """Return whether a document starts with a mail header, even a single Subject line."""
    if not (_match_text_header_start(raw) if isinstance(raw, str) else _match_header_start(raw)):
        return False
    prefix = raw[: limits.MAX_PART_HEADER_BYTES]
    data = prefix.encode(errors="replace") if isinstance(prefix, str) else prefix
    if skip_envelope(data) or re.match(_CERTAIN_HEADER, data):
        return True
    if remove_verdict_headers(data) != data:
        return True
    data = normalize_message(data)
    return bool(parse_header(data, 0, len(data)).fields)


def is_normalized_text(data: bytes) -> bool:
    """Return True only if `data` has no header and needs no `normalize_message`.

    This is a fast, conservative test, which ignores leading empty lines.
    """
    if _CR in data or len(data) > limits.MAX_MESSAGE_BYTES:
        return False
    # Verdict fields can follow indented lines.
    if _LF in data and (data[0] in b" \t" or b">From " in data):
        return False
    return not _match_header_start(data)


def split_subject_line(document: str) -> tuple[str, str] | None:
    """Return the subject and the body of a document whose header is one plain Subject line.

    Return None for any document that needs `parse_message`. Many data sets have this form, and
    this fast path saves a quarter of their tokenizing time.
    """
    match = _LONE_SUBJECT.match(document)
    if not match or "=?" in match[1] or "spam" in match[1].lower():
        return None
    text = document[match.end() :]
    if "\x1b" in text or (">" in text and ">From " in text):
        return None
    return match[1].strip(), text
