"""Tables of what the HTML standard says about the nesting and the display of each element."""

import re
from collections.abc import Set
from functools import lru_cache
from typing import NamedTuple

from .css import ATTRIBUTE_RANK, DEFAULT_RANK, EMPTY_STYLE, Declaration, Style
from .css_values import (
    BLACK,
    CONTRASTING_COLOUR,
    DEFAULT_FONT_SIZE,
    LINK_BLUE,
    Colour,
    FontSize,
    Visibility,
    parse_attribute_colour,
)


def _split_names(names: str) -> frozenset[str]:
    return frozenset(names.split())


_FLOW_BLOCKS = _split_names(
    "address article aside blockquote center dd details dir div dl dt fieldset figcaption figure "
    "footer form h1 h2 h3 h4 h5 h6 header hr li main menu nav ol p pre section summary ul"
)
_ROW_GROUPS = _split_names("table tbody tfoot thead")
TABLE_ELEMENTS = _ROW_GROUPS | _split_names("caption td th tr")
# These separate words. `text` is an SVG element.
BLOCK_ELEMENTS = (
    _FLOW_BLOCKS
    | TABLE_ELEMENTS
    | _split_names("body br button legend option select text textarea")
)
# Browsers reopen these after the end tag of an enclosing element has closed them.
FORMATTING_ELEMENTS = _split_names("a b big code em font i nobr s small strike strong tt u")
# Unlike SVG elements, these are not closed by a slash before the `>`.
HTML_CONTAINERS = (
    (BLOCK_ELEMENTS - {"text"}) | FORMATTING_ELEMENTS | _split_names("span label sub sup")
)
# The attributes of these apply to the whole document, wherever the tag is.
ROOT_ELEMENTS = _split_names("html head body")
DISPLAYED_RAW_TEXT_ELEMENTS = ("textarea", "xmp", "plaintext")
_HIDDEN_RAW_TEXT_ELEMENTS = ("style", "script", "title", "iframe", "noframes", "noembed")
RAW_TEXT_ELEMENTS = frozenset(_HIDDEN_RAW_TEXT_ELEMENTS + DISPLAYED_RAW_TEXT_ELEMENTS)
# These are never pushed on the stack of open elements.
UNSTACKED_ELEMENTS = ROOT_ELEMENTS.union(
    RAW_TEXT_ELEMENTS,
    _split_names("area base br col embed frame hr img input link meta param source track wbr"),
)
TEXTLESS_INPUT_TYPES = _split_names("hidden password checkbox radio")
# An end tag inside one of these cannot close an element outside it.
SCOPE_ELEMENTS = _split_names("table td th caption object marquee template")

# The attributes whose names end like this are links, such as `xlink:href` and `originalsrc`.
LINK_ATTRIBUTE_SUFFIXES = ("href", "src", "action")
# The attributes that affect style. Each legacy attribute has the elements that support it.
STYLE_ATTRIBUTES: dict[str, Set[str]] = {
    **dict.fromkeys(("style", "hidden", "popover"), frozenset()),
    "color": {"font"},
    "size": {"font"},
    "text": {"body"},
    "bgcolor": TABLE_ELEMENTS | {"body", "marquee"},
    "background": TABLE_ELEMENTS | {"body"},
}

_FORM_CONTROL_STYLE = (
    Declaration("size", DEFAULT_FONT_SIZE, DEFAULT_RANK),
    Declaration("color", BLACK, DEFAULT_RANK),
)
_UNCERTAIN_ELEMENTS = _split_names(
    "audio canvas defs desc details dialog math meter noscript object progress rp select svg video"
)
_HIDDEN_ELEMENTS = (*_HIDDEN_RAW_TEXT_ELEMENTS, "datalist", "template")
_SMALL_FONT_SIZE = FontSize(0, 0.8)
DEFAULT_STYLES: dict[str, tuple[Declaration, ...]] = {
    **dict.fromkeys(_FLOW_BLOCKS, (Declaration("box", Visibility.HIDDEN, DEFAULT_RANK),)),
    **dict.fromkeys(("button", "input", "textarea"), _FORM_CONTROL_STYLE),
    **dict.fromkeys(
        ("small", "sub", "sup"), (Declaration("size", _SMALL_FONT_SIZE, DEFAULT_RANK),)
    ),
    **dict.fromkeys(
        _UNCERTAIN_ELEMENTS, (Declaration("effect", Visibility.UNCERTAIN, DEFAULT_RANK),)
    ),
    **dict.fromkeys(_HIDDEN_ELEMENTS, (Declaration("display", Visibility.HIDDEN, DEFAULT_RANK),)),
    # The link colour applies only if there is an `href`.
    "a": (Declaration("color", LINK_BLUE, DEFAULT_RANK, False),),
    # Some clients drop the doctype, and then a table does not inherit the font size.
    "table": (Declaration("size", DEFAULT_FONT_SIZE, DEFAULT_RANK, False),),
}


class NestingRule(NamedTuple):
    """The end tags that a start tag implies.

    usual_parents: directly inside one of these, the tag closes nothing.
    closed_elements: otherwise it closes the nearest of these.
    scope: it closes nothing outside the nearest of these.
    """

    usual_parents: Set[str]
    closed_elements: Set[str]
    scope: Set[str]


_BLOCK_PARENTS = _FLOW_BLOCKS - {"p"} | {"body", "td", "th"}
NESTING_RULES = {
    **dict.fromkeys(_FLOW_BLOCKS, NestingRule(_BLOCK_PARENTS, {"p"}, SCOPE_ELEMENTS | {"button"})),
    **dict.fromkeys(("dd", "dt"), NestingRule({"dl"}, {"dd", "dt", "p"}, SCOPE_ELEMENTS | {"dl"})),
    **dict.fromkeys(("td", "th"), NestingRule({"tr"}, set(), _ROW_GROUPS | {"tr"})),
    **dict.fromkeys(
        ("tbody", "tfoot", "thead", "caption"), NestingRule({"table"}, set(), {"table"})
    ),
    "tr": NestingRule(_ROW_GROUPS, set(), _ROW_GROUPS),
    "li": NestingRule({"ul", "ol"}, {"li", "p"}, SCOPE_ELEMENTS | {"ul", "ol"}),
    "a": NestingRule({"td", "th", "body"}, {"a"}, SCOPE_ELEMENTS),
    "option": NestingRule({"select"}, {"option"}, SCOPE_ELEMENTS | {"select"}),
}


# The doctypes of HTML 5, XHTML, strict HTML 4, and other HTML 4.01 with a system identifier.
_STANDARDS_DOCTYPE = (
    r"""(?i)<!doctype\s*+html(?:\s*+>|\s++system|\s++public\s*+["']-//w3c//dtd """
    r"""(?:xhtml|html 4\.01?(?: strict)?//|html 4\.01 [^"']*+["']\s*+["']))"""
)


def is_standards_doctype(source: str) -> bool:
    """Return whether the markup `source` is a doctype that turns quirks mode off."""
    return source.lower() == "<!doctype html>" or bool(re.match(_STANDARDS_DOCTYPE, source))


@lru_cache(maxsize=256)
def build_quirks_table_style(body_colours: frozenset[Colour]) -> Style:
    """Return the style of a table in quirks mode, where it inherits no font size or colour."""
    colours = [Declaration("quirks-color", colour, DEFAULT_RANK) for colour in body_colours]
    return frozenset([Declaration("size", DEFAULT_FONT_SIZE, ATTRIBUTE_RANK), *colours])


@lru_cache(maxsize=4096)
def parse_legacy_attribute(name: str, value: str) -> Style:
    """Return the declarations for one of the `STYLE_ATTRIBUTES` other than `style`."""
    if name in ("hidden", "popover"):
        return frozenset([Declaration("display", Visibility.HIDDEN, ATTRIBUTE_RANK)])
    if name == "size":
        is_valid = value.lstrip("+-").isdigit()
        return frozenset([Declaration("size", DEFAULT_FONT_SIZE, ATTRIBUTE_RANK, is_valid)])
    if name == "background":
        return frozenset([Declaration("background", CONTRASTING_COLOUR, ATTRIBUTE_RANK, False)])
    colour = parse_attribute_colour(value.strip().lower())
    aspect = "background" if name == "bgcolor" else "color"
    return frozenset([Declaration(aspect, colour, ATTRIBUTE_RANK)]) if colour else EMPTY_STYLE
