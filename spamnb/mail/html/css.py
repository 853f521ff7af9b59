"""The kernel that parses CSS declarations, keeping those that affect the visibility of text."""

from functools import lru_cache, partial
from typing import Any, NamedTuple

import cython

from .cache import SourceCache
from .css_values import CONTRASTING_COLOUR, NEUTRAL_VALUES, Visibility, parse_property

# The origin of a declaration. A higher rank overrides a lower one.
DEFAULT_RANK, ATTRIBUTE_RANK, SHEET_RANK, INLINE_RANK, IMPORTANT_RANK = range(5)


class Declaration(NamedTuple):
    """A value for one aspect of an element's style.

    aspect: the name that `parse_property` gives to a group of CSS properties.
    value: a `Colour` for "color" and "background", a `FontSize` for "size", and otherwise a
        `Visibility`. None is the inherited value. Some aspects hide text only in combination, such
        as "overflow", "height" and "box" (the element is a block, so it can be clipped). The value
        of each is the visibility that results when the others are present.
    rank: the origin of the declaration.
    is_certain: False if the declaration may not apply.
    """

    aspect: str
    value: Any
    rank: int
    is_certain: bool = True


Style = frozenset[Declaration]
EMPTY_STYLE: Style = frozenset()


_MAX_DECLARATION_LENGTH = 300
_MAX_DECLARATIONS = 64
# Its rank distinguishes it from any parsed style.
_OVERSIZED_STYLE = frozenset([Declaration("effect", Visibility.UNCERTAIN, IMPORTANT_RANK + 1)])
# These can make text visible whatever its colour.
_OUTLINE_PROPERTIES = ("text-shadow", "text-stroke", "text-stroke-width", "background-clip")
_ANIMATION_PROPERTIES = ("animation", "animation-name")
# An animation may hide an element, or reveal one that other declarations hide.
_ANIMATED_STYLE = (
    Declaration("effect", Visibility.UNCERTAIN, IMPORTANT_RANK),
    *[
        Declaration(aspect, Visibility.VISIBLE, IMPORTANT_RANK, False)
        for aspect in ("opacity", "visibility", "height", "width", "offset")
    ],
)


def normalize_css(css: str) -> str:
    """Return `css` with escapes decoded, and without comments, strings or unquoted URLs."""
    pieces: list[str] = []
    copied_end: cython.Py_ssize_t = 0
    offset: cython.Py_ssize_t = 0
    while offset < len(css):
        character: cython.Py_UCS4 = css[offset]
        start: cython.Py_ssize_t = offset
        offset += 1
        if character not in "\"'/(\\":
            continue
        replacement: str = " "
        if character == "/":
            if not css.startswith("*", offset):
                continue
            offset = css.find("*/", offset + 1)
            offset = offset + 2 if offset >= 0 else len(css)
        elif character == "(":
            if start < 3 or css[start - 3 : start].lower() != "url":
                continue
            while offset < len(css) and css[offset] not in ")\"'":
                offset += 1
            replacement = "("
        elif character == "\\":
            offset = _skip_escape(css, offset)
            replacement = _decode_escape(css[start + 1 : offset].strip())
        else:
            offset = _skip_string(css, offset, character)
        pieces.append(css[copied_end:start])
        pieces.append(replacement)
        copied_end = offset
    pieces.append(css[copied_end:])
    return "".join(pieces)


@cython.cfunc
def _skip_string(css: str, offset: cython.Py_ssize_t, quote: cython.Py_UCS4) -> cython.Py_ssize_t:
    """Return the offset after the string whose content starts at `offset`."""
    while offset < len(css):
        character: cython.Py_UCS4 = css[offset]
        if character == "\n":
            break
        offset += 2 if character == "\\" else 1
        if character == quote:
            break
    return min(offset, len(css))


@cython.cfunc
def _skip_escape(css: str, start: cython.Py_ssize_t) -> cython.Py_ssize_t:
    """Return the offset after the escape whose backslash is before `start`."""
    end: cython.Py_ssize_t = start
    while end < min(start + 6, len(css)) and css[end] in "0123456789abcdefABCDEF":
        end += 1
    return end + 1 if end < len(css) and (end == start or css[end].isspace()) else end


@cython.cfunc
def _decode_escape(escaped: str) -> str:
    if escaped and escaped[0] in "0123456789abcdefABCDEF":
        code_point: cython.uint = min(int(escaped, 16), 0xFFFF)
        escaped = chr(code_point)
    return escaped if escaped.isalnum() or escaped == "-" else "_"


def parse_inline_style(css: str) -> Style:
    """Parse the value of a `style` attribute."""
    return _parse_declarations(normalize_css(css), _inline_declarations)


def parse_rule_body(css: str) -> Style:
    """Parse the normalized `css` between the braces of a rule."""
    return _parse_declarations(css, _sheet_declarations)


@cython.cfunc
def _parse_declarations(css: str, cache: SourceCache[tuple[Declaration, ...]]) -> Style:
    declarations: list[Declaration] = []
    for source in css.split(";"):
        declarations.extend(cache[source])
    return _intern_style(_limit_style_size(frozenset(declarations)))


def _parse_declaration(source: str, rank: int) -> tuple[Declaration, ...]:
    if len(source) > _MAX_DECLARATION_LENGTH:
        source = " ".join(source.split())[:_MAX_DECLARATION_LENGTH]
    name, _, value = source.lower().partition(":")
    value, exclamation_mark, priority = value.partition("!")
    name, value = name.strip().removeprefix("-webkit-"), " ".join(value.split())
    if not value:
        return ()
    rank = IMPORTANT_RANK if exclamation_mark else rank
    is_valid = not exclamation_mark or priority.strip() == "important"
    if name in _OUTLINE_PROPERTIES:
        has_outline = value == "text" if name == "background-clip" else value not in NEUTRAL_VALUES
        return (Declaration("color", CONTRASTING_COLOUR, IMPORTANT_RANK, False),) * has_outline
    if name in _ANIMATION_PROPERTIES and value not in NEUTRAL_VALUES:
        return _ANIMATED_STYLE
    aspect_values = list(parse_property(name, value))
    aspects = [aspect for aspect, _ in aspect_values]
    return tuple(
        [
            Declaration(aspect, aspect_value, rank, is_valid and aspects.count(aspect) == 1)
            for aspect, aspect_value in aspect_values
        ]
    )


def _limit_style_size(style: Style) -> Style:
    """Replace an oversized `style` with one of uncertain visibility, because styles are cached."""
    return style if len(style) <= _MAX_DECLARATIONS else _OVERSIZED_STYLE


@lru_cache(maxsize=4096)
def make_uncertain(style: Style) -> Style:
    """Return the declarations of `style` with `is_certain` set to False."""
    return frozenset([Declaration(aspect, value, rank, False) for aspect, value, rank, _ in style])


@lru_cache(maxsize=16384)
def merge_styles(first: Style, second: Style) -> Style:
    """Return the declarations of both styles."""
    if first == _OVERSIZED_STYLE or second == _OVERSIZED_STYLE:
        return _OVERSIZED_STYLE
    return _intern_style(_limit_style_size(first | second))


@lru_cache(maxsize=16384)
def _intern_style(style: Style) -> Style:
    """Return one instance for equal styles, so that caches can compare them by identity."""
    return style


_inline_declarations = SourceCache(partial(_parse_declaration, rank=INLINE_RANK))
_sheet_declarations = SourceCache(partial(_parse_declaration, rank=SHEET_RANK))
