"""Interpret the text of one cell: as a number, a weight or HTML."""

import math
import re

from ..errors import SourceError
from ..mail.detection import MailEvidence, is_mail
from ..mail.html.markup import unescape_html
from ..mail.message import parse_message

# These occur in HTML, but seldom in prose that only has angle brackets or mentions a tag.
_HTML_TAG = re.compile(
    r"<(?:/(?:p|div|span|a|b|i|u|em|strong|font|li|td|h[1-6]|pre|body|html)|br ?/?)>", re.IGNORECASE
)
_CHARACTER_REFERENCE = re.compile(r"&(?!lt;|gt;|amp;)(?:[A-Za-z]{3,8}|#\d+|#x[\dA-Fa-f]+);")


def is_number_or_date(cell: str) -> bool:
    """Return whether `cell` consists of digits and the punctuation of numbers and timestamps."""
    return bool(re.fullmatch(r"[-+]?[.,]?\d[\d.,:/ TZ+-]*(?:[eE][-+]?\d+)?", cell))


def has_ambiguous_comma(cell: str) -> bool:
    """Return whether the comma in the number `cell` may separate decimals or thousands."""
    return bool(re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", cell))


def parse_number(cell: str) -> float | None:
    """Return `cell` as a finite float, or None if it is not one. A comma separates decimals."""
    try:
        number = float(cell.replace(",", "."))
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def parse_weight(cell: str, row_name: str) -> float:
    """Return the weight in `cell`, or raise a `SourceError` that names `row_name`."""
    weight = parse_number(cell)
    if weight is None or weight < 0 or has_ambiguous_comma(cell.strip()):
        raise SourceError(
            f"{row_name}: the weight {cell!r:.60} must be a number of at least 0, such as 1.5"
        )
    return weight


def extract_texts(cells: list[str]) -> list[str]:
    """Return `cells` without surrounding white space, and with any HTML converted to its text."""
    joined = "".join(cells)
    has_html = _HTML_TAG.search(joined) or _CHARACTER_REFERENCE.search(joined)
    return list(map(str.strip, map(_convert_html, cells) if has_html else cells))


def _convert_html(cell: str) -> str:
    has_tags = _HTML_TAG.search(cell)
    # A whole message in a cell is for the tokenizer to parse.
    if not (has_tags or _CHARACTER_REFERENCE.search(cell)) or is_mail(cell, MailEvidence.HEADER):
        return cell
    if not has_tags:
        return unescape_html(cell)
    message = parse_message(f"Content-Type: text/html; charset=utf-8\n\n{cell}")
    return "\n".join([message.text.strip(), *filter(None, message.links)])
