"""Parse CSS values (colours, lengths and keywords) into their effect on the visibility of text.

Each CSS property maps to one or more aspects, such as "color" or "height". A value that cannot be
evaluated gives two possible values of its aspect: one that hides text and one that does not.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from enum import IntEnum
from functools import lru_cache
from typing import Any, NamedTuple


class Visibility(IntEnum):
    """Whether text is displayed. A larger value is less visible."""

    VISIBLE = 0
    UNCERTAIN = 1
    HIDDEN = 2


class FontSize(NamedTuple):
    """A font size of `pixels + factor * inherited_size`."""

    pixels: float
    factor: float = 0


# Red, green and blue from 0 to 255, and opacity from 0 to 1.
Colour = tuple[float, float, float, float]

BLACK: Colour = (0, 0, 0, 1)
WHITE: Colour = (255, 255, 255, 1)
LINK_BLUE: Colour = (0, 0, 238, 1)
TRANSPARENT: Colour = (0, 0, 0, 0)
# A sentinel for a colour that cannot be evaluated.
UNKNOWN_COLOUR: Colour = (-1, -1, -1, 1)
# A sentinel for a background image or a text outline, which contrasts with every colour.
CONTRASTING_COLOUR: Colour = (9999, 9999, 9999, 1)

DEFAULT_FONT_PIXELS = 16.0
DEFAULT_FONT_SIZE = FontSize(DEFAULT_FONT_PIXELS)

# Contrast is the largest difference between text and background in any channel.
_MAX_HIDDEN_CONTRAST, _MAX_UNCERTAIN_CONTRAST = 12, 40
_COMMON_COLOURS = {"black": BLACK, "white": WHITE, "transparent": TRANSPARENT}
_HEX_COLOUR = re.compile(r"#(?:[0-9a-f]{3,4}|[0-9a-f]{6}|[0-9a-f]{8})")
_RGB_COLOUR = (
    r"rgba?\( *+(\d{1,3})[, ]++(\d{1,3})[, ]++(\d{1,3})(?:[,/ ]++([01]|[01]?\.\d{1,20}))? *+\)"
)
_BACKGROUND_TERM = r"(?:rgb|hsl|hwb|lab|lch|okl|color|var|light)[\w-]*+\([^()]*+\)?|[#\w-]++"

# Sizes from this one up are treated as the default, so that more elements share a computed style.
_MIN_LEGIBLE_PIXELS = 8
_OFFSCREEN_PIXELS = 500
_PIXELS_PER_UNIT = {"": 1, "px": 1, "pt": 4 / 3, "pc": 16, "in": 96, "cm": 38, "mm": 3.8, "q": 1}
_PIXELS_PER_UNIT |= {"em": 16, "rem": 16, "ex": 8, "ch": 8, "%": 4, "vw": 6, "vh": 6}
_FONT_FACTOR_PER_UNIT = {"em": 1, "ex": 0.5, "ch": 0.5, "%": 0.01}
_LENGTH = re.compile(r"([-+]?(?:\d++\.?\d*+|\.\d++)(?:e[-+]?\d++)?)([a-z%]*+)", re.ASCII)
_SIZE_IN_FONT = r"(?:^| )(?![1-9]00 )([\d.]++[a-z%]*+|\w++\(|[a-z-]*(?:small|large)\w*)"

_INHERIT_KEYWORDS = ("inherit", "unset", "revert", "revert-layer")
NEUTRAL_VALUES = ("none", "normal", "auto", "visible", "initial", "1", "100%", *_INHERIT_KEYWORDS)
_BLOCK_DISPLAYS = ("block", "inline-block", "flex", "inline-flex", "grid", "list-item", "flow-root")
_OTHER_DISPLAYS = ("inline", "inline-table", "table", "table-row", "table-cell", "contents")
_VISIBILITY_KEYWORDS = {
    "visible": Visibility.VISIBLE,
    "hidden": Visibility.HIDDEN,
    "collapse": Visibility.HIDDEN,
}
# With a value that is not neutral, only a layout engine can tell whether these hide text.
_EFFECT_PROPERTIES = frozenset(
    "backface-visibility clip clip-path contain content "
    "content-visibility filter font-size-adjust line-clamp mask mask-image mix-blend-mode mso-hide "
    "offset offset-path rotate scale text-security transform translate zoom".split()
)
_UNCERTAIN_EFFECT = "effect", Visibility.UNCERTAIN
# These enlarge the area to which `overflow` clips the text of a box without height or width.
_CLIP_MARGIN_PROPERTIES = ("padding", "padding-bottom", "padding-right", "min-height", "min-width")
_MIN_VISIBLE_CLIP_PIXELS = 50
_OFFSET_PROPERTIES = ("left", "top", "right", "bottom", "inset")


@lru_cache(maxsize=4096)
def parse_css_colour(value: str) -> Colour | None:
    """Parse a lower-case CSS value. Return None if it is not a colour."""
    if value in _COMMON_COLOURS:
        return _COMMON_COLOURS[value]
    if _HEX_COLOUR.fullmatch(value):
        digits = value[1:] if len(value) > 5 else "".join(digit * 2 for digit in value[1:])
        red, green, blue, alpha = bytes.fromhex(digits + "ff")[:4]
        return red, green, blue, alpha / 255
    if rgb := value.startswith("rgb") and re.fullmatch(_RGB_COLOUR, value):
        red, green, blue = (min(int(channel), 255) for channel in rgb.groups()[:3])
        return red, green, blue, min(float(rgb[4] or 1), 1)
    if "(" in value or value == "currentcolor":
        return UNKNOWN_COLOUR
    if value.isalpha():
        import webcolors

        with suppress(ValueError):
            red, green, blue = webcolors.name_to_rgb(value)
            return red, green, blue, 1
    return None


def parse_attribute_colour(value: str) -> Colour | None:
    """Parse an attribute such as `bgcolor`, in which browsers accept almost any text."""
    if colour := parse_css_colour(value if len(value) != 6 or value.isalpha() else "#" + value):
        return None if colour == TRANSPARENT else colour
    import webcolors

    try:
        red, green, blue = webcolors.html5_parse_legacy_color(value)
    except ValueError:
        return None
    return red, green, blue, 1


def blend_colours(colour: Colour, background: Colour) -> Colour:
    """Return the opaque colour of `colour` composited over an opaque `background`."""
    opacity = colour[3]
    if opacity == 1:
        return colour
    if opacity and background == UNKNOWN_COLOUR:
        return UNKNOWN_COLOUR
    red, green, blue = (opacity * colour[i] + (1 - opacity) * background[i] for i in range(3))
    return red, green, blue, 1


def compute_colour_visibility(colour: Colour, background: Colour) -> Visibility:
    """Return the visibility of text in `colour` on an opaque `background`."""
    if UNKNOWN_COLOUR in (colour, background):
        return Visibility.UNCERTAIN
    if colour == CONTRASTING_COLOUR:
        return Visibility.VISIBLE
    contrast = colour[3] * max(
        abs(colour[0] - background[0]),
        abs(colour[1] - background[1]),
        abs(colour[2] - background[2]),
    )
    if contrast > _MAX_UNCERTAIN_CONTRAST:
        return Visibility.VISIBLE
    return Visibility.UNCERTAIN if contrast > _MAX_HIDDEN_CONTRAST else Visibility.HIDDEN


def compute_visibility(amount: float, max_hidden: float, min_visible: float) -> Visibility:
    """Return the visibility for an `amount` that hides text when small, such as an opacity."""
    if amount <= max_hidden:
        return Visibility.HIDDEN
    return Visibility.UNCERTAIN if amount < min_visible else Visibility.VISIBLE


def parse_property(name: str, value: str) -> Iterator[tuple[str, Any]]:
    """Yield the aspects that a CSS property sets, each with its value.

    An aspect is yielded more than once if its value is uncertain.
    """
    if name in ("color", "text-fill-color"):
        is_inherited = value in _INHERIT_KEYWORDS
        colour = None if is_inherited else parse_css_colour(value)
        yield from [("color", colour)] * (1 if colour or is_inherited else 2)
    elif name in ("background", "background-color", "background-image"):
        yield from (("background", colour) for colour in _parse_backgrounds(value))
    elif name in ("font-size", "font"):
        yield from (("size", size) for size in _parse_font_sizes(name, value))
    elif name == "display":
        is_known = value in _BLOCK_DISPLAYS or value in _OTHER_DISPLAYS
        visibility = Visibility.VISIBLE if is_known else Visibility.UNCERTAIN
        yield "display", Visibility.HIDDEN if value == "none" else visibility
        yield "box", Visibility.HIDDEN if value in _BLOCK_DISPLAYS else Visibility.UNCERTAIN
    elif name == "visibility":
        visibility = _VISIBILITY_KEYWORDS.get(value, Visibility.UNCERTAIN)
        yield name, None if value in _INHERIT_KEYWORDS else visibility
    elif name in _CLIP_MARGIN_PROPERTIES:
        yield from _parse_clip_margins(name, value)
    elif (aspect_and_value := _parse_layout_property(name, value)) is not None:
        yield aspect_and_value


def _parse_clip_margins(name: str, value: str) -> Iterator[tuple[str, Visibility]]:
    """Yield the visibility of clipped text for each padding or minimum size that `name` sets."""
    values = {name: value}
    if name == "padding":
        # The order is top, right, bottom, left. A missing side equals the opposite one.
        sides = value.split()
        values = {"padding-right": sides[:2][-1], "padding-bottom": sides[2 * (len(sides) > 2)]}
    for aspect, length in values.items():
        pixels = _parse_pixels(length)
        if pixels is None:
            yield aspect, Visibility.UNCERTAIN
        else:
            yield aspect, compute_visibility(pixels, 1, _MIN_VISIBLE_CLIP_PIXELS)
    if name.startswith("padding") and _is_large_offset(value):
        yield _UNCERTAIN_EFFECT


def _parse_layout_property(name: str, value: str) -> tuple[str, Visibility] | None:
    """Return a property's aspect and visibility, or None if it cannot hide text.

    For an aspect that hides text only in combination, the visibility is that of the combination.
    """
    pixels = _parse_pixels(value)
    if name == "opacity":
        number = _LENGTH.fullmatch(value)
        if not number or number[2] not in ("", "%"):
            return name, Visibility.VISIBLE if value in NEUTRAL_VALUES else Visibility.UNCERTAIN
        return name, compute_visibility(float(number[1]) / (100 if number[2] else 1), 0.02, 0.2)
    if name in ("overflow", "overflow-x", "overflow-y"):
        visibility = Visibility.HIDDEN if value in ("hidden", "clip") else Visibility.UNCERTAIN
        return "overflow", Visibility.VISIBLE if value == "visible" else visibility
    if name in ("height", "max-height", "block-size", "max-block-size"):
        if value not in NEUTRAL_VALUES or pixels == 1:
            return "height", Visibility.HIDDEN if pixels in (0, 1) else Visibility.UNCERTAIN
    elif name in ("width", "max-width", "inline-size", "max-inline-size"):
        if pixels is not None and pixels < 30:
            return "width", compute_visibility(pixels, 1, 30)
    elif name == "position":
        if value in ("absolute", "fixed", "relative"):
            return ("relative" if value == "relative" else "absolute"), Visibility.HIDDEN
    elif name in _OFFSET_PROPERTIES:
        if name in ("left", "top") and pixels is not None and pixels <= -2 * _OFFSCREEN_PIXELS + 1:
            return "offset", Visibility.HIDDEN
        return ("offset", Visibility.UNCERTAIN) if _is_large_offset(value) else None
    elif name.startswith(("margin", "padding", "text-indent")):
        return _UNCERTAIN_EFFECT if _is_large_offset(value) else None
    elif name == "letter-spacing":
        return _UNCERTAIN_EFFECT if pixels is not None and not -3 < pixels < 100 else None
    elif name == "z-index":
        return _UNCERTAIN_EFFECT if "-" in value else None
    elif name == "line-height" and pixels == 0:
        return "height", Visibility.UNCERTAIN
    elif name in _EFFECT_PROPERTIES and value not in NEUTRAL_VALUES:
        return None if value.startswith("progid") else _UNCERTAIN_EFFECT
    return None


@lru_cache(maxsize=4096)
def _parse_pixels(value: str) -> float | None:
    """Return the approximate pixels of a CSS length, or None if `value` is not a length."""
    length = _LENGTH.fullmatch(value)
    if length and length[2] in _PIXELS_PER_UNIT:
        return float(length[1]) * _PIXELS_PER_UNIT[length[2]]
    return None


def _is_large_offset(value: str) -> bool:
    """Return whether any length in `value` may move text off the screen."""
    for term in value.split():
        if not -_OFFSCREEN_PIXELS / 5 < (_parse_pixels(term) or 0) < _OFFSCREEN_PIXELS:
            return True
    return "(" in value


def _parse_backgrounds(value: str) -> list[Colour | None]:
    """Return the possible colours of a background. None is the parent's background."""
    if "(" not in value and (colour := parse_css_colour(value)):
        return [colour]
    terms = re.findall(_BACKGROUND_TERM, value)
    colours: list[Colour | None] = [*filter(None, map(parse_css_colour, terms))]
    if "url(" in value:
        # The image may fail to load, or may not cover the element.
        return [CONTRASTING_COLOUR, *(colours or [None])]
    return colours


def _parse_font_sizes(name: str, value: str) -> list[FontSize | None]:
    """Return the possible sizes for `font` or `font-size`. None is the inherited size."""
    if value in _INHERIT_KEYWORDS or value in ("larger", "smaller"):
        return [FontSize(0, 0.8) if value == "smaller" else None]
    if name == "font":
        size = re.search(_SIZE_IN_FONT, value)
        if not size:
            return [DEFAULT_FONT_SIZE, None]
        value = size[1]
    length = _LENGTH.fullmatch(value)
    if length and length[2] in _FONT_FACTOR_PER_UNIT:
        return [FontSize(0, min(abs(float(length[1])) * _FONT_FACTOR_PER_UNIT[length[2]], 10))]
    pixels = _parse_pixels(value)
    if pixels is not None and pixels >= 0:
        return [DEFAULT_FONT_SIZE if pixels >= _MIN_LEGIBLE_PIXELS else FontSize(pixels)]
    if value.endswith(("small", "medium", "large", "initial")):
        return [DEFAULT_FONT_SIZE]
    return [DEFAULT_FONT_SIZE, FontSize(0)] if length or "(" in value else []
