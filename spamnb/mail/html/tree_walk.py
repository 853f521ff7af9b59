"""The kernel that computes each element's style, keeping the open elements as a browser does."""

from __future__ import annotations

from functools import cache

import cython

from .. import limits
from ..segments import HidingReason, TextSegment
from .computed_style import INITIAL_STYLE, ComputedStyle, compute_style
from .css import EMPTY_STYLE, Style, make_uncertain, merge_styles
from .elements import (
    BLOCK_ELEMENTS,
    FORMATTING_ELEMENTS,
    NESTING_RULES,
    SCOPE_ELEMENTS,
    TABLE_ELEMENTS,
    NestingRule,
    build_quirks_table_style,
)
from .markup import unescape_html
from .style_sheets import Keys, Rule, StyleSheet

LIMIT_EXCEEDED = HidingReason("limit exceeded")
_MISNESTED = HidingReason("misnested")
_METADATA = HidingReason(None, is_hidden=True)
_get_embedded_reason = cache(HidingReason)
_TABLE_SCOPE = frozenset(["table"])
_NO_KEYS: Keys = frozenset()
_LINE_BREAK = TextSegment("\n")


class HtmlBudget:
    """The remaining work that is allowed for the HTML documents of one message."""

    def __init__(self) -> None:
        self.tag_count = limits.MAX_HTML_TAGS
        self.character_count = limits.MAX_MARKUP_CHARACTERS
        self.rule_test_count = limits.MAX_CSS_RULE_TESTS


@cython.final
@cython.no_gc
@cython.cclass
class Tag:
    """A tag, a comment, or a whole raw text element such as `style`.

    name: the element's name. For other markup it is "!standards" (a doctype that turns quirks mode
        off), "!outlook" (a conditional comment), "!cdata", or empty.
    is_opening, is_closing: whether it pushes or pops an element on the stack of open elements.
    is_block: whether it separates the texts on either side.
    style: the declarations from its attributes and from the element's default style.
    keys: what selectors can match: its name, `.class`, `#id` and `[attribute`.
    link: its link targets, or the source of a script.
    embedded_text: text inside the tag itself, such as an image's `alt`.
    nesting_rule: the end tags that it implies.
    rules: the rules of a `style` element.
    """

    name = cython.declare(str, visibility="public")
    is_opening = cython.declare(cython.bint, visibility="public")
    is_closing = cython.declare(cython.bint, visibility="public")
    is_block = cython.declare(cython.bint, visibility="public")
    style = cython.declare(frozenset, visibility="public")
    keys = cython.declare(frozenset, visibility="public")
    link = cython.declare(str, visibility="public")
    embedded_text = cython.declare(str, visibility="public")
    rules = cython.declare(tuple, visibility="public")
    nesting_rule: NestingRule | None

    def __init__(self, name: str, embedded_text: str = "") -> None:
        self.name, self.embedded_text, self.link = name, embedded_text, ""
        self.is_opening = self.is_closing = False
        self.is_block, self.nesting_rule = name in BLOCK_ELEMENTS, NESTING_RULES.get(name)
        self.style, self.keys, self.rules = EMPTY_STYLE, _NO_KEYS, ()


def build_segments(
    texts: list[str], tags: list[Tag], part_reason: HidingReason | None, budget: HtmlBudget
) -> list[TextSegment]:
    """Return the segments of a document that has `tags` between its `texts`."""
    writer: _SegmentWriter = _SegmentWriter(part_reason)
    if tags:
        _TreeWalk(texts, tags, budget, writer).write_document()
    else:
        writer.add_text(texts[0])
    writer.end_segment()
    return writer.segments


@cython.final
@cython.no_gc
@cython.cclass
class _OpenElement:
    """An entry in the stack of open elements, which is a linked list.

    ancestor_keys: the selector keys that its children have among their ancestors.
    hiding_reason, is_box_hidden: copied from `computed`, for faster access.
    """

    name: str
    parent: _OpenElement
    depth: cython.Py_ssize_t
    style: Style
    computed: ComputedStyle
    ancestor_keys: Keys
    hiding_reason: HidingReason | None
    is_box_hidden: cython.bint

    @cython.cfunc
    def apply_style(self, style: Style) -> cython.void:
        self.style, self.computed = style, compute_style(self.computed, style)
        self.hiding_reason = self.computed.hiding_reason
        self.is_box_hidden = self.computed.is_box_hidden

    @cython.cfunc
    def create_child(self, name: str) -> _OpenElement:
        """Return an element that inherits everything from this one."""
        child: _OpenElement = _OpenElement.__new__(_OpenElement)
        child.name, child.parent, child.depth = name, self, self.depth + 1
        child.style = EMPTY_STYLE
        child.computed, child.ancestor_keys = self.computed, self.ancestor_keys
        child.hiding_reason, child.is_box_hidden = self.hiding_reason, self.is_box_hidden
        return child


@cython.final
@cython.cclass
class _SegmentWriter:
    """Joins the consecutive texts and links that have one hiding reason."""

    segments: list[TextSegment]
    _part_reason: HidingReason | None
    _reason: HidingReason | None
    _texts: list[str]
    _links: list[str]
    # Invisible text in a visible box still breaks lines.
    _has_visible_break: cython.bint

    def __init__(self, part_reason: HidingReason | None) -> None:
        self.segments, self._texts, self._links = [], [], []
        self._part_reason, self._reason, self._has_visible_break = part_reason, None, False

    @cython.cfunc
    def set_reason(self, reason: HidingReason | None) -> cython.void:
        """Set the hiding reason of what is added next."""
        if reason is not self._reason:
            self.end_segment()
            self._reason = reason

    @cython.cfunc
    def add_text(self, text: str) -> cython.void:
        if text:
            self._texts.append(text)

    @cython.cfunc
    def add_line_break(self, is_box_hidden: cython.bint) -> cython.void:
        self._texts.append("\n")
        if self._reason is not None and not is_box_hidden:
            self._has_visible_break = True

    @cython.cfunc
    def add_link(self, link: str) -> cython.void:
        if link:
            self._links.append(link)

    @cython.cfunc
    def end_segment(self) -> cython.void:
        if self._texts or self._links:
            text: str = "".join(self._texts)
            is_hidden: cython.bint = self._reason is not None and self._reason.is_hidden
            if self._links or not (is_hidden and text.isspace()):
                fields = unescape_html(text), self._reason or self._part_reason, self._links
                self.segments.append(tuple.__new__(TextSegment, fields))
            if is_hidden and self._has_visible_break:
                self.segments.append(_LINE_BREAK)
            self._texts, self._links, self._has_visible_break = [], [], False


@cython.final
@cython.cclass
class _TreeWalk:
    """One pass over the `tags` of a document and the `texts` around them, within `budget`."""

    _texts: list[str]
    _tags: list[Tag]
    _budget: HtmlBudget
    _writer: _SegmentWriter
    _sheet: StyleSheet | None
    _matches: dict[tuple[Keys, Keys], tuple[Style, Keys, int]]
    _has_exceeded_rule_tests: cython.bint
    # What a table has in addition to its default style.
    _table_style: Style
    # The reason for otherwise visible text, once misnested tags make the stack unreliable.
    _fallback_reason: HidingReason | None
    # The innermost open element.
    _element: _OpenElement

    def __init__(
        self, texts: list[str], tags: list[Tag], budget: HtmlBudget, writer: _SegmentWriter
    ) -> None:
        self._texts, self._tags, self._budget, self._writer = texts, tags, budget, writer
        self._sheet, self._matches, self._fallback_reason = None, {}, None
        self._has_exceeded_rule_tests = False
        # Style sheets and the attributes of the root elements apply wherever they are.
        rules: list[Rule] = []
        root_tags: list[Tag] = []
        tag: Tag
        for tag in tags:
            if tag.rules:
                rules.extend(tag.rules)
            elif not (tag.is_opening or tag.is_closing) and tag.name in ("html", "body"):
                root_tags.append(tag)
        is_quirks_mode = self._is_quirks_mode()
        if rules:
            element_keys = {tag.keys for tag in tags}
            self._sheet = StyleSheet(rules, element_keys, is_quirks_mode) or None
        self._reset_stack()
        self._apply_root_element("html", root_tags)
        self._apply_root_element("body", root_tags)
        self._table_style = EMPTY_STYLE
        if is_quirks_mode:
            self._table_style = build_quirks_table_style(self._element.computed.text_colours)

    @cython.cfunc
    def write_document(self) -> cython.void:
        """Add all texts and links to the writer."""
        max_depth: cython.Py_ssize_t = limits.MAX_HTML_DEPTH
        is_within_limits: cython.bint = True
        index: cython.Py_ssize_t
        self._update_reason()
        for index in range(len(self._tags)):
            self._writer.add_text(self._texts[index])
            tag: Tag = self._tags[index]
            if tag.is_closing:
                self._write_tag(tag)
                self._close_element(tag.name)
            elif tag.embedded_text:
                self._write_embedded_text(tag)
            else:
                if tag.is_opening and is_within_limits:
                    self._open_element(tag, index)
                    self._update_reason()
                self._write_tag(tag)
            if is_within_limits and (
                self._element.depth >= max_depth or self._has_exceeded_rule_tests
            ):
                is_within_limits, self._sheet, self._fallback_reason = False, None, LIMIT_EXCEEDED
                self._reset_stack()
            self._update_reason()
        self._writer.add_text(self._texts[-1])

    @cython.cfunc
    def _is_quirks_mode(self) -> cython.bint:
        """Return False if only comments precede a doctype that turns quirks mode off."""
        index: cython.Py_ssize_t
        for index in range(len(self._tags)):
            if self._texts[index].strip():
                break
            if self._tags[index].name not in ("", "!outlook"):
                return self._tags[index].name != "!standards"
        return True

    @cython.cfunc
    def _reset_stack(self) -> cython.void:
        self._element = _OpenElement()
        self._element.name, self._element.depth, self._element.ancestor_keys = "body", 0, _NO_KEYS
        self._element.computed = INITIAL_STYLE
        self._element.apply_style(EMPTY_STYLE)

    @cython.cfunc
    def _apply_root_element(self, name: str, root_tags: list[Tag]) -> cython.void:
        """Apply all start tags of the element `name` to the bottom of the stack."""
        style, keys = EMPTY_STYLE, {name}
        tag: Tag
        for tag in root_tags:
            if tag.name == name:
                style = merge_styles(style, tag.style)
                keys.update(tag.keys)
        if self._sheet is not None:
            style = self._apply_rules(self._element, frozenset(keys), style)
        self._element.apply_style(style)

    @cython.cfunc
    def _open_element(self, tag: Tag, index: cython.Py_ssize_t) -> cython.void:
        """Push the element of the start tag at `index`."""
        is_certain: cython.bint = True
        rule = tag.nesting_rule
        if rule is not None and self._element.name not in rule.usual_parents:
            is_certain = self._apply_implied_end_tags(tag.name, rule)
        element: _OpenElement = self._element.create_child(tag.name)
        style = tag.style
        if self._sheet is not None:
            style = self._apply_rules(element, tag.keys, style)
        if tag.name == "table":
            style = merge_styles(style, self._table_style)
            # Browsers move content that is outside a table's cells to before the table.
            if not self._is_row_next(index):
                is_certain = not compute_style(element.computed, style).hiding_reason
        if style:
            element.apply_style(style if is_certain else make_uncertain(style))
        self._element = element

    @cython.cfunc
    def _apply_implied_end_tags(self, name: str, rule: NestingRule) -> cython.bint:
        """Pop the elements that a start tag closes. Return False for a row or cell in no table."""
        scope, closed_elements = rule.scope, rule.closed_elements
        element: _OpenElement = self._element
        while element.depth and element.name not in scope and element.name not in closed_elements:
            element = element.parent
        if name in TABLE_ELEMENTS:
            if not self._is_open("table"):
                return False
            self._element = element
        elif element.name in closed_elements:
            self._pop_through(element, True, name not in BLOCK_ELEMENTS)
        return True

    @cython.cfunc
    def _close_element(self, name: str) -> cython.void:
        """Pop the nearest element `name`, if it is within the scope of its end tag."""
        element: _OpenElement = self._element
        if element.depth and element.name == name:
            self._element = element.parent
        else:
            is_table_element: cython.bint = name in TABLE_ELEMENTS
            scope = _TABLE_SCOPE if is_table_element else SCOPE_ELEMENTS
            while element.depth and element.name != name and element.name not in scope:
                element = element.parent
            if element.depth and element.name == name:
                self._pop_through(element, not is_table_element, name not in BLOCK_ELEMENTS)

    @cython.cfunc
    def _pop_through(
        self, element: _OpenElement, keeps_formatting: cython.bint, keeps_blocks: cython.bint
    ) -> cython.void:
        """Pop `element` and its descendants.

        keeps_formatting: whether a browser reopens the formatting elements among them.
        keeps_blocks: whether the blocks among them stay open.
        """
        inner: _OpenElement = self._element
        self._element = element.parent
        reveals_text = inner.hiding_reason is not None and self._element.hiding_reason is None
        blocks: list[_OpenElement] = []
        while inner is not element:
            if keeps_blocks and inner.name in BLOCK_ELEMENTS:
                blocks.append(inner)
            if reveals_text and keeps_formatting and inner.name in FORMATTING_ELEMENTS:
                self._fallback_reason = _MISNESTED
            inner = inner.parent
        # A browser ignores any other end tag that crosses a block.
        if reveals_text and blocks and element.name not in FORMATTING_ELEMENTS:
            self._fallback_reason = _MISNESTED
        for inner in reversed(blocks):
            self._element = self._element.create_child(inner.name)
            self._element.ancestor_keys = inner.ancestor_keys
            self._element.apply_style(inner.style)

    @cython.cfunc
    def _is_open(self, name: str) -> cython.bint:
        element: _OpenElement = self._element
        while element.depth and element.name != name:
            element = element.parent
        return element.name == name

    @cython.cfunc
    def _is_row_next(self, index: cython.Py_ssize_t) -> cython.bint:
        """Return whether the tag after `index` opens a row or another table element."""
        if index + 1 == len(self._tags):
            return False
        tag: Tag = self._tags[index + 1]
        return tag.is_opening and tag.name in TABLE_ELEMENTS

    @cython.cfunc
    def _apply_rules(self, element: _OpenElement, keys: Keys, style: Style) -> Style:
        """Return `style` plus the rules that match a new `element`, and add its ancestor keys."""
        arguments = keys, element.ancestor_keys
        match = self._matches.get(arguments)
        if match is None:
            assert self._sheet is not None
            match = self._matches[arguments] = self._sheet.match_element(*arguments)
            self._budget.rule_test_count -= match[2]
            self._has_exceeded_rule_tests = self._budget.rule_test_count < 0
        element.ancestor_keys = match[1]
        return merge_styles(style, match[0]) if match[0] else style

    @cython.cfunc
    def _write_embedded_text(self, tag: Tag) -> cython.void:
        """Write the text inside `tag`, which is at best of uncertain visibility."""
        name, style = tag.name, tag.style
        if self._sheet is not None:
            style = self._apply_rules(self._element.create_child(name), tag.keys, style)
        computed = compute_style(self._element.computed, style)
        reason = computed.hiding_reason
        if name in ("title", "script", "style"):
            # In SVG, these are not raw text elements, so a browser displays the markup in them.
            is_parsed = name != "title" and self._is_open("svg")
            reason = _get_embedded_reason(name) if is_parsed else _METADATA
        elif not computed.is_box_hidden or name == "!outlook":
            # Ordinary mail has images in cells with no font size, so that does not hide their text.
            reason = _get_embedded_reason(name)
        self._writer.set_reason(reason)
        self._writer.add_text(f" {tag.embedded_text} ")
        self._writer.add_link(tag.link)

    @cython.cfunc
    def _write_tag(self, tag: Tag) -> cython.void:
        if tag.is_block:
            self._writer.add_line_break(self._element.is_box_hidden)
        self._writer.add_link(tag.link)

    @cython.cfunc
    def _update_reason(self) -> cython.void:
        reason = self._element.hiding_reason
        self._writer.set_reason(self._fallback_reason if reason is None else reason)
