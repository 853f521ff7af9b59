"""Compute an element's style from its declarations and its parent's computed style.

There is no full cascade. If declarations of equal rank disagree, all their values remain possible,
and text is hidden only if every one of them hides it.
"""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from ..segments import HidingReason
from .css import DEFAULT_RANK, INLINE_RANK, Declaration, Style
from .css_values import (
    BLACK,
    DEFAULT_FONT_PIXELS,
    UNKNOWN_COLOUR,
    WHITE,
    Colour,
    Visibility,
    blend_colours,
    compute_colour_visibility,
    compute_visibility,
)

_MAX_POSSIBLE_COLOURS = 8
_MAX_HIDDEN_PIXELS, _MIN_VISIBLE_PIXELS = 1.5, 5
# `display:none` in the `style` attribute of a block, which every mail client supports.
_INLINE_DISPLAY_NONE = {
    Declaration("display", Visibility.HIDDEN, INLINE_RANK),
    Declaration("box", Visibility.HIDDEN, DEFAULT_RANK),
}


class ComputedStyle:
    """The values that an element's children inherit. Instances are interned, and compare by `is`.

    box_visibility: the visibility of the whole element, which no descendant can override.
    visibility_property: the value of the CSS property `visibility`, which a descendant can.
    font_sizes: the smallest and the largest possible size, in pixels.
    text_colours, background_colours: all possible colours.
    standards_colours: the text colours in a client that ignores quirks mode.
    hiding_reason: None if the element's text is visible.
    """

    __slots__ = (
        "background_colours",
        "box_visibility",
        "font_sizes",
        "hiding_reason",
        "is_box_hidden",
        "standards_colours",
        "text_colours",
        "visibility_property",
    )

    def __init__(
        self,
        box_visibility: Visibility,
        visibility_property: Visibility,
        font_sizes: frozenset[float],
        text_colours: frozenset[Colour],
        background_colours: frozenset[Colour],
        standards_colours: frozenset[Colour],
        hiding_reason: HidingReason | None,
    ) -> None:
        self.box_visibility, self.visibility_property = box_visibility, visibility_property
        self.font_sizes, self.hiding_reason = font_sizes, hiding_reason
        self.text_colours, self.background_colours = text_colours, background_colours
        self.standards_colours = standards_colours
        self.is_box_hidden = box_visibility == Visibility.HIDDEN


INITIAL_STYLE = ComputedStyle(
    Visibility.VISIBLE,
    Visibility.VISIBLE,
    frozenset([DEFAULT_FONT_PIXELS]),
    frozenset([BLACK]),
    frozenset([WHITE]),
    frozenset([BLACK]),
    None,
)
_intern_style = lru_cache(maxsize=4096)(ComputedStyle)


@lru_cache(maxsize=16384)
def compute_style(parent: ComputedStyle, style: Style) -> ComputedStyle:
    """Return the computed style of an element that has `style` and inherits from `parent`."""
    if parent.is_box_hidden:
        return parent
    values_by_aspect = _collect_possible_values(style)
    visibility_property, sizes = parent.visibility_property, parent.font_sizes
    colours, backgrounds = parent.text_colours, parent.background_colours
    if values := values_by_aspect.pop("visibility", None):
        visibility_property = _merge_visibilities(
            visibility_property if value is None else value for value in values
        )
    if values := values_by_aspect.pop("size", None):
        pixels = [
            value.pixels + value.factor * size if value else size
            for value in values
            for size in sizes
        ]
        sizes = frozenset([round(min(pixels), 1), round(max(pixels), 1)])
    standards_colours = parent.standards_colours
    if (values := values_by_aspect.pop("quirks-color", None)) and (
        values_by_aspect.get("color") != {None}
    ):
        colours = _resolve_colours(values, colours)
    if values := values_by_aspect.pop("color", None):
        colours = _resolve_colours(values, colours)
        standards_colours = _resolve_colours(values, standards_colours)
    if values := values_by_aspect.pop("background", None):
        backgrounds = _limit_colours(
            {blend_colours(value, old) if value else old for value in values for old in backgrounds}
        )
    box_visibility = parent.box_visibility
    if values_by_aspect:
        box_visibility = max(box_visibility, _compute_box_visibility(values_by_aspect))
    text_visibility = _compute_text_visibility(sizes, colours, backgrounds)
    if text_visibility == Visibility.HIDDEN:
        text_visibility = _compute_text_visibility(sizes, colours | standards_colours, backgrounds)
    visibility = max(box_visibility, visibility_property, text_visibility)
    reason, is_hidden = parent.hiding_reason, visibility == Visibility.HIDDEN
    if visibility == Visibility.VISIBLE:
        reason = None
    elif (
        reason is None
        or reason.is_hidden != is_hidden
        or values_by_aspect.keys() & {"display", "opacity", "effect"}
    ):
        reason = HidingReason(style, is_hidden, is_hidden and style >= _INLINE_DISPLAY_NONE)
    return _intern_style(
        box_visibility, visibility_property, sizes, colours, backgrounds, standards_colours, reason
    )


def _collect_possible_values(style: Style) -> dict[str, set[Any]]:
    """Return each aspect's values that no certain declaration outranks. None means inherited."""
    min_ranks: dict[str, int] = {}
    for aspect, _, rank, is_certain in style:
        if is_certain and rank >= min_ranks.get(aspect, 0):
            min_ranks[aspect] = rank
    values: dict[str, set[Any]] = {}
    for aspect, value, rank, _ in style:
        if rank >= min_ranks.get(aspect, 0):
            values.setdefault(aspect, set() if aspect in min_ranks else {None}).add(value)
    return values


def _merge_visibilities(visibilities: Iterable[Visibility]) -> Visibility:
    """Return the common value of `visibilities`, or UNCERTAIN if they differ."""
    first, *others = set(visibilities)
    return Visibility.UNCERTAIN if others else first


def _resolve_colours(values: set[Any], inherited: frozenset[Colour]) -> frozenset[Colour]:
    return _limit_colours(values - {None} | inherited if None in values else values)


def _limit_colours(colours: set[Colour]) -> frozenset[Colour]:
    return frozenset(colours if len(colours) <= _MAX_POSSIBLE_COLOURS else [UNKNOWN_COLOUR])


def _compute_box_visibility(values_by_aspect: dict[str, set[Any]]) -> Visibility:
    """Return the visibility that results from removal, opacity, clipping and positioning."""

    def merge_aspect(aspect: str, default: Visibility = Visibility.VISIBLE) -> Visibility:
        if aspect not in values_by_aspect:
            return default
        values = values_by_aspect[aspect]
        return _merge_visibilities([default if value is None else value for value in values])

    def merge_extent(dimension: str, padding: str) -> Visibility:
        return min(
            merge_aspect(dimension),
            merge_aspect("min-" + dimension, Visibility.HIDDEN),
            merge_aspect(padding, Visibility.HIDDEN),
        )

    # `max` combines aspects that each hide text alone, and `min` those that only do so together.
    visibility = max(merge_aspect("display"), merge_aspect("opacity"), merge_aspect("effect"))
    if "overflow" in values_by_aspect:
        extent = max(
            merge_extent("height", "padding-bottom"), merge_extent("width", "padding-right")
        )
        box = max(merge_aspect("box"), Visibility.UNCERTAIN)
        visibility = max(visibility, min(merge_aspect("overflow"), extent, box))
    if "absolute" in values_by_aspect or "relative" in values_by_aspect:
        # Another element may cover one that is absolutely positioned.
        overlap = min(merge_aspect("absolute"), Visibility.UNCERTAIN)
        position = max(merge_aspect("absolute"), merge_aspect("relative"))
        visibility = max(visibility, overlap, min(position, merge_aspect("offset")))
    return visibility


@lru_cache(maxsize=4096)
def _compute_text_visibility(
    sizes: frozenset[float], colours: frozenset[Colour], backgrounds: frozenset[Colour]
) -> Visibility:
    """Return the visibility that results from font size and contrast."""
    by_size = (compute_visibility(size, _MAX_HIDDEN_PIXELS, _MIN_VISIBLE_PIXELS) for size in sizes)
    by_contrast = (
        compute_colour_visibility(colour, background)
        for colour in colours
        for background in backgrounds
    )
    return max(_merge_visibilities(by_size), _merge_visibilities(by_contrast))
