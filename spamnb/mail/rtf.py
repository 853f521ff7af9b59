"""Extract the text and links of a document in Rich Text Format."""

import re
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from typing import Literal, NamedTuple

from .charsets import WESTERN_CODEC
from .links import normalize_link_target
from .segments import HidingReason, TextSegment

_TOKEN = re.compile(
    rb"\\(?P<word>[a-zA-Z]++)(?P<number>-?\d{1,10}+)?+ ?+|(?P<hex>(?:\\'[0-9a-fA-F]{2})++)"
    rb"|\\(?P<symbol>.)|(?P<brace>[{}])|(?P<text>[^\\{}]++)",
    re.DOTALL,
)
_ESCAPED_LITERALS = (b"\\", b"{", b"}")
_LINK = re.compile(r"""(?i)(?:hyperlink\s|includepicture\s|href=|src=)\s*+["']?+([^"'\s>]++)""")
_HIDDEN_TEXT = HidingReason("rtf", is_hidden=True)

# What a group holds: text to display, field instructions or HTML tags with links, or neither.
_Destination = Literal["text", "links", "ignored"]
_DESTINATION_BY_WORD: dict[bytes, _Destination] = {
    **dict.fromkeys(b"* fonttbl colortbl stylesheet info pict objdata".split(), "ignored"),
    **dict.fromkeys((b"fldinst", b"htmltag"), "links"),
    b"shptxt": "text",
}
_TEXT_BY_WORD = {
    **dict.fromkeys(b"\n \r par line row page sect column".split(b" "), "\n"),
    **dict.fromkeys(b"~ tab cell nestcell emspace enspace qmspace".split(), " "),
    **dict(zip(b"_ endash emdash bullet".split(), "-–—•", strict=True)),
    **dict(zip(b"lquote rquote ldblquote rdblquote".split(), "‘’“”", strict=True)),
}
_CODE_PAGE_BY_FONT_CHARSET = {
    **{128: 932, 129: 949, 134: 936, 136: 950, 161: 1253, 162: 1254, 163: 1258},
    **{177: 1255, 178: 1256, 186: 1257, 204: 1251, 222: 874, 238: 1250},
}
_CODEC_BY_CODE_PAGE = {page: f"cp{page}" for page in (*_CODE_PAGE_BY_FONT_CHARSET.values(), 65001)}
_UNICODE_CODEC = "utf-16-be"


class _GroupState(NamedTuple):
    """The properties that a group inherits, and that its closing brace restores.

    fallback_length: the number of bytes after a Unicode escape that stand for the same character.
    """

    destination: _Destination = "text"
    is_hidden: bool = False
    font: int = 0
    fallback_length: int = 1


class _Run(NamedTuple):
    """Encoded text. One character may span two runs that have the same `codec`."""

    destination: _Destination
    is_hidden: bool
    codec: str
    data: bytes


def extract_rtf_segments(rtf: bytes, hiding_reason: HidingReason | None) -> list[TextSegment]:
    """Return the segments of `rtf`. Those that are not formatted as hidden get `hiding_reason`."""
    segments, instructions = [], []
    for (destination, is_hidden, codec), runs in groupby(_parse_runs(rtf), itemgetter(0, 1, 2)):
        text = b"".join([run.data for run in runs]).decode(codec, "replace")
        if destination == "links":
            instructions.append(text)
        elif destination == "text":
            segments.append(TextSegment(text, _HIDDEN_TEXT if is_hidden else hiding_reason))
    links = list(map(normalize_link_target, _LINK.findall("".join(instructions))))
    return [*segments, TextSegment("", hiding_reason, links)]


def _split_tokens(rtf: bytes) -> Iterator[tuple[bytes, int | None, bytes]]:
    """Yield each control word or brace with its parameter, or else each piece of text."""
    offset = 0
    while match := _TOKEN.search(rtf, offset):
        offset = match.end()
        word, digits, hexadecimal, symbol, brace, text = match.groups(b"")
        if word == b"bin":
            offset += max(int(digits or 0), 0)
        elif hexadecimal:
            yield b"", None, bytes.fromhex(hexadecimal.replace(b"\\'", b"").decode())
        elif symbol in _ESCAPED_LITERALS or text:
            yield b"", None, symbol or text.translate(None, b"\r\n")
        else:
            yield word or symbol or brace, int(digits) if digits else None, b""


def _parse_runs(rtf: bytes) -> Iterator[_Run]:
    """Yield the text of every group, with the properties that apply to it."""
    state, outer_states = _GroupState(), []
    default_codec, codec_by_font = WESTERN_CODEC, dict[int, str]()
    skipped_length = 0
    for word, parameter, data in _split_tokens(rtf):
        number, codec = parameter or 0, _UNICODE_CODEC
        if not word:
            data, skipped_length = data[skipped_length:], max(skipped_length - len(data), 0)
            codec = codec_by_font.get(state.font, default_codec)
        elif word == b"{":
            outer_states.append(state)
            skipped_length = 0
        elif word == b"}":
            state, skipped_length = outer_states.pop() if outer_states else state, 0
        elif word == b"u":
            data, skipped_length = (number & 0xFFFF).to_bytes(2, "big"), state.fallback_length
        elif word in _TEXT_BY_WORD:
            data = _TEXT_BY_WORD[word].encode(codec)
        elif word in _DESTINATION_BY_WORD:
            state = state._replace(destination=_DESTINATION_BY_WORD[word])
        elif word in (b"v", b"plain"):
            state = state._replace(is_hidden=word == b"v" and parameter != 0)
        elif word == b"f":
            state = state._replace(font=number)
        elif word == b"uc":
            state = state._replace(fallback_length=max(number, 0))
        elif word == b"ansicpg":
            default_codec = _CODEC_BY_CODE_PAGE.get(number, default_codec)
        elif word == b"fcharset" and number in _CODE_PAGE_BY_FONT_CHARSET:
            codec_by_font[state.font] = _CODEC_BY_CODE_PAGE[_CODE_PAGE_BY_FONT_CHARSET[number]]
        if data:
            yield _Run(state.destination, state.is_hidden, codec, data)
