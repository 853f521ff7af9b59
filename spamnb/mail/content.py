"""Extract text segments from the MIME parts of a message, according to each part's format."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple

from . import limits
from .charsets import BYTE_ORDER_MARKS, WESTERN_CODEC, decode_text, detect_codec
from .headers import decode_header_value, decode_subject, parse_header
from .inline_data import remove_inline_data
from .links import extract_pdf_links
from .mime import Part, skip_envelope, split_parts
from .plaintext import extract_calendar_text, join_flowed_lines
from .segments import HidingReason, TextSegment

if TYPE_CHECKING:
    from .html import HtmlBudget

# The empty string is for a part from which nothing is extracted.
Format = Literal["plain", "html", "calendar", "rtf", "pdf", "message", ""]

_FORMAT_BY_MEDIA_TYPE: dict[str, Format] = {
    "text/html": "html",
    "application/xhtml+xml": "html",
    "image/svg+xml": "html",
    "text/calendar": "calendar",
    "application/ics": "calendar",
    **dict.fromkeys(("text/rtf", "application/rtf", "application/x-rtf"), "rtf"),
}
_FORMAT_BY_EXTENSION: dict[str, Format] = {
    **dict.fromkeys(("html", "htm", "shtml", "xhtml", "xht", "hta", "svg"), "html"),
    **dict.fromkeys(("eml", "mht", "mhtml"), "message"),
    "ics": "calendar",
    "pdf": "pdf",
    "rtf": "rtf",
    "txt": "plain",
}
_SIGNATURE_BYTES = 400
_SIGNATURE = (
    rb"(?i)(?:\xef\xbb\xbf)?+\s*+(?:(?P<pdf>%PDF-)|(?P<calendar>BEGIN:VCALENDAR)|(?P<rtf>\{\\rt)"
    rb"|(?P<html>(?:<\?xml[^>]*+>\s*+)?+<(?:!doctype (?:html|svg)|html|head|body|script|svg)\b)"
    rb"|(?P<message>(?:received|return-path|from|delivered-to|mime-version|message-id|subject): ))"
)
_SIGNATURE_FORMATS: tuple[Format, ...] = ("pdf", "calendar", "rtf", "html", "message")
_META_CHARSET = (
    rb"""(?i)<(?:meta[^<>]{1,200}charset|\?xml[^<>]{1,50}encoding)\s*=\s*["']?([\w-]+)"""
)
_INLINE_MEDIA_TYPES = ("text/plain", "text/html")
# Searching each of thousands of smaller parts for inline data would be too slow.
_MIN_SEARCHED_PART_BYTES = 1 << 15
_LINE_BREAK = TextSegment("\n")


class Content(NamedTuple):
    """The text of a message: the `segments` of all its parts."""

    segments: Sequence[TextSegment] = ()


class _Leaf(NamedTuple):
    """A part that contributes text or links."""

    part: Part
    format: Format
    hiding_reason: HidingReason | None


def extract_content(parts: Sequence[Part], charset: str) -> Content:
    """Extract the text and links of `parts`. `charset` is the default for those that have none."""
    root = parts[0]
    if len(parts) == 1 and root.end < limits.MAX_HTML_BYTES and detect_format(root) == "plain":
        return Content([TextSegment(_decode_plain_text(root, limits.MAX_TEXT_BYTES, charset))])
    leaves = _expand_attached_messages(_collect_leaves(parts, None))
    text_limit = html_limit = pdf_limit = rtf_limit = limits.MAX_MESSAGE_BYTES
    if len(root.data) > limits.MAX_PDF_BYTES:
        leaves = _shrink_html_leaves(leaves)
        text_limit = _compute_part_limit(
            leaves, ("plain", "calendar", "html"), limits.MAX_TEXT_BYTES
        )
        html_limit = min(_compute_part_limit(leaves, ("html",), limits.MAX_HTML_BYTES), text_limit)
        pdf_limit = _compute_part_limit(leaves, ("pdf",), limits.MAX_PDF_BYTES)
        rtf_limit = _compute_part_limit(leaves, ("rtf",), limits.MAX_RTF_BYTES)
    # Charset detection is too slow to run for each of thousands of parts.
    fallback_codec = detect_codec(root.data) if len(leaves) > limits.MAX_DETECTED_PARTS else ""
    segments: list[TextSegment] = []
    budget: HtmlBudget | None = None
    for part, format, reason in leaves:
        if part.is_attached_message:
            subject = decode_subject(part.header, charset, fallback_codec)
            segments += TextSegment(subject, reason), _LINE_BREAK
        if format in ("plain", "calendar"):
            text = _decode_plain_text(part, text_limit, charset, fallback_codec)
            if format == "calendar":
                text = extract_calendar_text(text) or text
            segments.append(TextSegment(text, reason))
        elif format == "pdf":
            segments.append(TextSegment("", reason, extract_pdf_links(part.decode_body(pdf_limit))))
        elif format == "rtf":
            from .rtf import extract_rtf_segments

            segments += extract_rtf_segments(part.decode_body(rtf_limit), reason)
        elif format == "html":
            from . import html

            budget = budget or html.HtmlBudget()
            source = _decode_html(part, html_limit, charset, fallback_codec)
            segments += html.extract_html_segments(source, reason, budget)
        segments.append(_LINE_BREAK)
    return Content(segments[:-1])


def detect_format(part: Part) -> Format:
    """Return the format by media type, file extension or signature, as a mail client opens it."""
    if part.has_children or part.media_type.startswith("message/"):
        return ""
    if declared_format := _FORMAT_BY_MEDIA_TYPE.get(part.media_type):
        return declared_format
    if filename := part.filename:
        filename = decode_header_value(filename, fallback_codec=WESTERN_CODEC)
        extension = filename.rpartition(".")[2].strip().lower()
        if extension in _FORMAT_BY_EXTENSION:
            return _FORMAT_BY_EXTENSION[extension]
    if part.is_text:
        return "plain"
    signature = re.match(_SIGNATURE, part.decode_prefix(_SIGNATURE_BYTES))
    if signature and part.media_type != "text/rfc822-headers":
        return next(format for format in _SIGNATURE_FORMATS if signature[format])
    return "pdf" if part.media_type == "application/pdf" else ""


def _find_displayed_alternatives(parts: Sequence[Part]) -> dict[Part, Part | None]:
    """Map each `multipart/alternative` to the child that nearly all mail clients display.

    That is the last text child, if it is or contains HTML. Clients disagree if plain text is last,
    so that maps to None.
    """
    displayed_children: dict[Part, Part | None] = {}
    html_ancestors: set[Part] = set()
    for part in reversed(parts):
        parent = part.parent
        if parent is None:
            continue
        if part.media_type == "text/html" or part in html_ancestors:
            html_ancestors.add(parent)
            displayed_children.setdefault(parent, part)
        elif part.media_type == "text/plain":
            displayed_children.setdefault(parent, None)
    return displayed_children


def _collect_leaves(parts: Sequence[Part], root_reason: HidingReason | None) -> list[_Leaf]:
    """Return the leaves, with a hiding reason for those that a client does not display inline."""
    leaves = []
    reasons: dict[Part | None, HidingReason | None] = {None: root_reason}
    displayed_children = _find_displayed_alternatives(parts)
    previous_part = None
    for part in parts:
        parent, format = part.parent, detect_format(part)
        reason = reasons[parent]
        if reason is None and parent is not None:
            if parent.media_type == "multipart/alternative":
                is_displayed = displayed_children.get(parent) is part
            elif parent.media_type == "multipart/related":
                is_displayed = previous_part is parent
            else:
                is_displayed = not part.is_attached_message and not part.is_attachment
            if not is_displayed or (format and part.media_type not in _INLINE_MEDIA_TYPES):
                reason = HidingReason(part)
        reasons[part], previous_part = reason, part
        if format or part.is_attached_message:
            leaves.append(_Leaf(part, format, reason))
    return leaves


def _expand_attached_messages(leaves: list[_Leaf]) -> list[_Leaf]:
    """Replace each message that is attached as a file with its own leaves."""
    expanded, stack = [], leaves[::-1]
    remaining_bytes, remaining_parts = limits.MAX_ATTACHED_MESSAGE_BYTES, limits.MAX_PARTS
    while stack:
        part, format, reason = leaf = stack.pop()
        if format != "message":
            expanded.append(leaf)
        elif remaining_bytes <= 0 or remaining_parts <= 0:
            expanded.append(_Leaf(part, "plain", reason))
        else:
            data = part.decode_body(remaining_bytes).replace(b"\r\n", b"\n")
            data = data.removeprefix(BYTE_ORDER_MARKS[0])
            inner_parts = split_parts(data, parse_header(data, skip_envelope(data), len(data)))
            inner_parts[0].is_attached_message = True
            remaining_bytes -= len(data)
            remaining_parts -= sum(inner_part.cost for inner_part in inner_parts)
            stack += _collect_leaves(inner_parts, reason)[::-1]
    return expanded


def _shrink_html_leaves(leaves: list[_Leaf]) -> list[_Leaf]:
    """Remove the inline data from each HTML leaf that is longer than its share of the limit."""
    html_limit = _compute_part_limit(leaves, ("html",), limits.MAX_HTML_BYTES)
    min_size = max(html_limit, _MIN_SEARCHED_PART_BYTES)
    search_limit = _compute_part_limit(leaves, ("html",), limits.MAX_INLINE_DATA_BYTES)
    indices = [
        index
        for index, (part, format, _) in enumerate(leaves)
        if format == "html" and part.end - part.start > min_size
    ]
    shrunk = leaves.copy()
    for index in indices:
        max_urls = limits.MAX_DATA_URLS // len(indices)
        part = remove_inline_data(leaves[index].part, search_limit, max_urls)
        shrunk[index] = leaves[index]._replace(part=part)
    return shrunk


def _compute_part_limit(leaves: list[_Leaf], formats: tuple[Format, ...], total_bytes: int) -> int:
    """Return the largest size limit that keeps the leaves of `formats` within `total_bytes`."""
    sizes = sorted(part.end - part.start for part, format, _ in leaves if format in formats)
    for index, size in enumerate(sizes):
        remaining_count = len(sizes) - index
        if size * remaining_count > total_bytes:
            return total_bytes // remaining_count
        total_bytes -= size
    return limits.MAX_MESSAGE_BYTES


def _decode_plain_text(part: Part, max_bytes: int, charset: str, fallback_codec: str = "") -> str:
    parameters = part.parameters
    charset = parameters.get("charset", charset)
    text = decode_text(part.decode_body(max_bytes), charset, fallback_codec)
    if "delsp" in parameters:
        options = parameters.get("format", "").lower(), parameters["delsp"].lower()
        return join_flowed_lines(text) if options == ("flowed", "yes") else text
    return text


def _decode_html(part: Part, max_bytes: int, charset: str, fallback_codec: str) -> str:
    body = part.decode_body(max_bytes)
    own_charset = part.parameters.get("charset")
    if not own_charset and not body.isascii() and (meta := re.search(_META_CHARSET, body[:4096])):
        own_charset = meta[1].decode()
    return decode_text(body, own_charset or charset, fallback_codec)
