"""Process the formats inside plain text: ASCII armour, uuencode, flowed lines and iCalendar."""

import re

from . import limits
from .unicode import normalize_unicode

_BASE64_DIGIT = "[A-Za-z0-9+/]"
_NEXT_LINE = r"[ \t\r]*+\n[>\s]*+"
_ARMOURED_BLOCK = r"-----BEGIN (?:[^-\x1e]++|-(?!----END ))*+(?:-----END)?"
_ARMOUR_LINES = (
    rf"(?m)^[> \t]*+(?:{_BASE64_DIGIT}{{40,}}+=*+{_NEXT_LINE})++"
    rf"(?:{_BASE64_DIGIT}*+=*+{_NEXT_LINE}(?=[=-]))?+(?:={_BASE64_DIGIT}{{4}}\b)?+"
)
_UUENCODED_BLOCK = (
    r"(?m)^(begin [0-7]{3,4} [^\n]{1,255}+\n)(?:M[ -`]{60,61}+\r?\n)*+"
    r"(?:[!-L][ -`]{4,61}+\r?\n(?=[ `]?\r?\n|end))?+"
)
_CALENDAR_PROPERTY = (
    r"(?mi)^(SUMMARY|DESCRIPTION|X-ALT-DESC|LOCATION|COMMENT|CONTACT|URL)"
    r'(?:;(?:[^":\n]++|"[^"\n]*+")*+)?+:(.*+)'
)


def clean_text(text: str) -> str:
    """Normalize Unicode, and remove the encoded lines of PGP, certificate and uuencode blocks.

    `text` may be many texts joined by U+001E: no block extends across that character.
    """
    # A substring search is slower if the last character, such as a space, is frequent.
    if "-----BEGIN" in text:
        text = re.sub(_ARMOURED_BLOCK, _remove_armour_lines, text, count=limits.MAX_ENCODED_BLOCKS)
    if "\nend" in text and "begin " in text:
        text = re.sub(_UUENCODED_BLOCK, r"\1", text, count=limits.MAX_ENCODED_BLOCKS)
    return normalize_unicode(text)


def _remove_armour_lines(block: re.Match[str]) -> str:
    """Remove only the base64 lines of `block`, so that a sender cannot hide prose in it."""
    return re.sub(_ARMOUR_LINES, "", block[0])


def join_flowed_lines(text: str) -> str:
    """Remove the soft line breaks of `format=flowed; delsp=yes` (RFC 3676)."""
    pieces: list[str] = []
    # The quote depth of the previous line, if it ends in a soft line break.
    flowing_depth = None
    for line in text.replace("\r\n", "\n").split("\n", limits.MAX_REWRITTEN_LINES):
        content = line.lstrip(">")
        depth = len(line) - len(content)
        content = content.removeprefix(" ")
        if depth == flowing_depth and content != "-- ":
            pieces[-1] = pieces[-1][:-1]
            pieces.append(content)
        else:
            pieces.append("\n" + line)
        flowing_depth = depth if content.endswith(" ") and content != "-- " else None
    return "".join(pieces)[1:]


def extract_calendar_text(calendar: str) -> str:
    """Return the properties of an iCalendar file (RFC 5545) that an invitee sees."""
    unfolded = calendar.replace("\r\n", "\n").replace("\n ", "").replace("\n\t", "")
    texts = [
        re.sub(r"<(?!https?:)[^<>]*+>", " ", value) if name.upper() == "X-ALT-DESC" else value
        for name, value in re.findall(_CALENDAR_PROPERTY, unfolded)
    ]
    text = "\n".join(texts).replace("\\\\", "\0").replace("\\n", "\n").replace("\\N", "\n")
    return text.replace("\\", "").replace("\0", "\\")
