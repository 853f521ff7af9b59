"""The kernel that splits HTML into texts and parsed tags. Tags repeat often, so they are cached."""

import re

import cython

from ..links import normalize_link_target
from ..segments import HidingReason, TextSegment
from .cache import SourceCache
from .css import EMPTY_STYLE, merge_styles, parse_inline_style
from .elements import (
    DEFAULT_STYLES,
    DISPLAYED_RAW_TEXT_ELEMENTS,
    HTML_CONTAINERS,
    LINK_ATTRIBUTE_SUFFIXES,
    RAW_TEXT_ELEMENTS,
    ROOT_ELEMENTS,
    STYLE_ATTRIBUTES,
    TEXTLESS_INPUT_TYPES,
    UNSTACKED_ELEMENTS,
    is_standards_doctype,
    parse_legacy_attribute,
)
from .markup import (
    find_end_tag,
    find_markup_end,
    find_markup_start,
    split_tag,
    strip_markup,
    unescape_html,
)
from .style_sheets import parse_style_sheet
from .tree_walk import LIMIT_EXCEEDED, HtmlBudget, Tag, build_segments

_OFFICE_SETTINGS = r"(?is)<xml\b.*?(?:</xml>|\Z)"
_COMMENTED_LINK = (
    r"""=(?i:(?<=href=)|(?<=src=)|(?<=action=)|(?<=url=))["']?+(?!data:)([^\s"'>]++)"""
)
_INLINE_IMAGE = r"base64,[A-Za-z0-9+/\r\n]++"
# The fixed cost of a document, as a number of tags.
_DOCUMENT_COST_IN_TAGS = 20
_MAX_LEGACY_VALUE_LENGTH = 128


def extract_html_segments(
    html: str, part_reason: HidingReason | None, budget: HtmlBudget
) -> list[TextSegment]:
    """Return the text and links of `html`, with a reason for all text that may not be displayed.

    part_reason: the hiding reason of the MIME part, for segments that have none of their own.
    budget: shared by all HTML documents of the message.
    """
    texts, tags, remainder = _split_document(
        html.replace("\0", "") if "\0" in html else html, budget
    )
    segments = build_segments(texts, tags, part_reason, budget)
    if remainder:
        text = unescape_html(strip_markup(remainder))
        segments.append(TextSegment(text, LIMIT_EXCEEDED, [remainder]))
    return segments


def _split_document(html: str, budget: HtmlBudget) -> tuple[list[str], list[Tag], str]:
    """Return the texts, the tags between them, and the remainder that exceeds `budget`."""
    texts: list[str] = []
    tags: list[Tag] = []
    max_tags: cython.Py_ssize_t = budget.tag_count
    remaining_characters: cython.Py_ssize_t = budget.character_count
    get_cached_tag = _tags.get
    offset: cython.Py_ssize_t = 0
    while True:
        start: cython.Py_ssize_t = html.find("<", offset)
        # Most markup ends at the first `>`, and is cached.
        end: cython.Py_ssize_t = html.find(">", start) + 1 if start >= 0 else 0
        tag = get_cached_tag(html[start:end]) if end else None
        if tag is None:
            start = find_markup_start(html, offset)
        texts.append(html[offset:start])
        if start == len(html) or len(tags) >= max_tags:
            break
        if tag is None:
            end = find_markup_end(html, start)
        remaining_characters -= _measure_markup(html, start, end)
        if remaining_characters < 0:
            break
        if tag is None:
            # Markup that only the document's end terminates would be longer in another document.
            tag = _tags[html[start:end]] if end < len(html) else _parse_markup(html[start:])
        tags.append(tag)
        offset = end
    budget.tag_count -= len(tags) + _DOCUMENT_COST_IN_TAGS
    budget.character_count = remaining_characters
    return texts, tags, html[start:]


@cython.cfunc
def _measure_markup(
    html: str, start: cython.Py_ssize_t, end: cython.Py_ssize_t
) -> cython.Py_ssize_t:
    """Return the length of `html[start:end]`, without any large inline images."""
    if end - start > 1000 and html.find("base64,", start, end) >= 0:
        return len(re.sub(_INLINE_IMAGE, "", html[start:end]))
    return end - start


def _parse_markup(source: str) -> Tag:
    if source[1] in "!?":
        return _parse_comment(source)
    name, attributes, tag_length = split_tag(source)
    tag = Tag(name)
    if source[1] == "/":
        tag.is_closing = name not in ROOT_ELEMENTS
        return tag
    if name not in UNSTACKED_ELEMENTS:
        tag.is_opening = name in HTML_CONTAINERS or not source.endswith("/>")
    _add_attributes(tag, name, attributes)
    if name in RAW_TEXT_ELEMENTS:
        _add_raw_text(tag, source[tag_length : find_end_tag(source, name, tag_length)], attributes)
    elif name == "img":
        tag.embedded_text = attributes.get("alt", "").strip()
    elif name == "meta" and "http-equiv" in attributes:
        tag.link = unescape_html(attributes.get("content", ""))
    elif name == "input" and attributes.get("type", "").lower() not in TEXTLESS_INPUT_TYPES:
        values = [attributes.get(key, "") for key in ("value", "placeholder", "alt")]
        tag.embedded_text = " ".join(values).strip()
    return tag


@cython.cfunc
def _add_attributes(tag: Tag, name: str, attributes: dict[str, str]) -> cython.void:
    """Set the style, link and keys of the start tag of the element `name`."""
    style = _default_styles.get(name, EMPTY_STYLE)
    key: str
    value: str
    for key, value in attributes.items():
        if key == "style":
            style = merge_styles(style, _inline_styles[value])
        elif key in STYLE_ATTRIBUTES:
            if not STYLE_ATTRIBUTES[key] or name in STYLE_ATTRIBUTES[key]:
                value = unescape_html(value)[:_MAX_LEGACY_VALUE_LENGTH]
                style = merge_styles(style, parse_legacy_attribute(key, value))
        elif _is_link_attribute[key] and not value.startswith("data:"):
            link = _decode_link_target(value)
            tag.link = f"{tag.link} {link}" if tag.link else link
    tag.style = style
    signature = [name, attributes.get("class", ""), attributes.get("id", "")]
    signature.extend(attributes)
    tag.keys = _selector_keys["\0".join(signature)]


@cython.cfunc
def _decode_link_target(value: str) -> str:
    return normalize_link_target(unescape_html(value, True))


def _parse_comment(source: str) -> Tag:
    """Parse a comment. Outlook displays conditional comments, and SVG displays CDATA sections."""
    if source.startswith("<![CDATA["):
        return Tag("!cdata", source[9:].removesuffix(">").removesuffix("]]"))
    if source[:9].lower() == "<!doctype":
        return Tag("!standards" if is_standards_doctype(source) else "")
    tag = Tag("")
    if source[4:21].lstrip().lower().startswith("[if"):
        content: str = source.removesuffix(">").partition(">")[2]
        if "<xml" in content or "<XML" in content:
            content = re.sub(_OFFICE_SETTINGS, "", content)
        tag = Tag("!outlook", strip_markup(content).strip())
    if "=" in source:
        links = re.findall(_COMMENTED_LINK, source)
        tag.link = " ".join([_decode_link_target(link) for link in links])
    return tag


def _add_raw_text(tag: Tag, content: str, attributes: dict[str, str]) -> None:
    """Set the link, rules and embedded text of a raw text element from its `content`."""
    if tag.name == "script":
        tag.link = " ".join([tag.link, content.replace("\\/", "/")]).strip()
    elif tag.name == "style":
        is_css = attributes.get("type", "").lower() in ("", "text/css")
        tag.rules = parse_style_sheet(content, attributes.get("media", "") if is_css else "never")
    # Markup in a script or a style sheet may mean that some programs end the element early.
    if tag.name in ("script", "style"):
        markup = "<" in content and re.search("<[a-zA-Z]", content)
        content = content[markup.start() :] if markup else ""
    tag.embedded_text = (
        content if tag.name in DISPLAYED_RAW_TEXT_ELEMENTS else strip_markup(content).strip()
    )


def _build_selector_keys(signature: str) -> frozenset[str]:
    """Return `Tag.keys` for a name, classes, an id and attribute names, separated by NUL."""
    name, classes, element_id, *attribute_names = signature.split("\0")
    keys = [name, *["[" + attribute_name for attribute_name in attribute_names]]
    keys += ["." + class_name for class_name in unescape_html(classes).split()]
    return frozenset([*keys, "#" + unescape_html(element_id)] if element_id else keys)


_default_styles = {name: frozenset(style) for name, style in DEFAULT_STYLES.items()}
_inline_styles = SourceCache(lambda css: parse_inline_style(unescape_html(css)), 1 << 22)
_is_link_attribute = SourceCache(lambda name: name.endswith(LINK_ATTRIBUTE_SUFFIXES))
_selector_keys = SourceCache(_build_selector_keys)
_tags = SourceCache(_parse_markup, 1 << 23)
