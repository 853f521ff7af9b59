"""The kernel for HTML syntax: where markup ends, its attributes, and character references.

It follows the tokenizer of the HTML standard, except that a quote that is never closed does not
consume the rest of the document.
"""

import cython

from .cache import SourceCache
from .elements import RAW_TEXT_ELEMENTS

_MAX_REFERENCE_LENGTH = cython.declare(cython.Py_ssize_t, 32)
# Decoding these does not import the table of all references.
_COMMON_REFERENCES = {"&amp;": "&", "&nbsp;": "\xa0", "&lt;": "<", "&gt;": ">", "&quot;": '"'}


def find_markup_start(html: str, offset: cython.Py_ssize_t) -> cython.Py_ssize_t:
    """Return the offset of the next tag or comment from `offset`, or the length of `html`."""
    while True:
        offset = html.find("<", offset) + 1
        if offset == 0 or offset == len(html):
            return len(html)
        character: cython.Py_UCS4 = html[offset]
        if _is_letter(character) or character in "/!?":
            return offset - 1


def find_markup_end(html: str, start: cython.Py_ssize_t) -> cython.Py_ssize_t:
    """Return the offset after the tag, comment or whole raw text element at `start`."""
    name_start: cython.Py_ssize_t = start + 1 + (html[start + 1] == "/")
    end: cython.Py_ssize_t
    if name_start < len(html) and _is_letter(html[name_start]):
        name_end: cython.Py_ssize_t = _skip_name(html, name_start)
        end = _scan_attributes(html, name_end, None)
        name: str = html[start + 1 : name_end].lower()
        if name in RAW_TEXT_ELEMENTS:
            end = _find_end(html, ">", find_end_tag(html, name, end))
        return end
    if not html.startswith("<!--", start):
        return _find_end(html, ">", start)
    end = start + 4
    while True:
        end = _find_end(html, ">", end)
        if html.endswith("-->", start, end) or html.endswith("--!>", start + 4, end):
            return end
        if end == len(html):
            return end


def find_end_tag(html: str, name: str, offset: cython.Py_ssize_t) -> cython.Py_ssize_t:
    """Return the offset of the next end tag of the element `name`, or the length of `html`."""
    while True:
        offset = _find_end(html, "</", offset)
        name_end: cython.Py_ssize_t = offset + len(name)
        if name_end >= len(html):
            return len(html)
        if _ends_name(html[name_end]) and html[offset:name_end].lower() == name:
            return offset - 2


def split_tag(source: str) -> tuple[str, dict[str, str], int]:
    """Return the name and the attributes of the tag that starts `source`, and its length."""
    name_start: cython.Py_ssize_t = 1 + (source[1] == "/")
    name_end: cython.Py_ssize_t = _skip_name(source, name_start)
    attributes: dict[str, str] = {}
    end: cython.Py_ssize_t = _scan_attributes(source, name_end, attributes)
    return _copy_lower(source, name_start, name_end), attributes, end


def strip_markup(html: str) -> str:
    """Replace each tag with a space, ignoring styles."""
    texts: list[str] = []
    offset: cython.Py_ssize_t = 0
    while True:
        start: cython.Py_ssize_t = find_markup_start(html, offset)
        texts.append(html[offset:start])
        if start == len(html):
            return " ".join(texts)
        offset = find_markup_end(html, start)


def unescape_html(text: str, is_attribute: cython.bint = False) -> str:
    """Decode character references. Faster than `html.unescape`, which fails on very long ones.

    is_attribute: whether `text` is an attribute value, in which `&name=` is a URL's parameter.
    """
    start: cython.Py_ssize_t = text.find("&")
    if start < 0:
        return text
    pieces: list[str] = []
    end: cython.Py_ssize_t = 0
    while start >= 0:
        pieces.append(text[end:start])
        end = start + 1
        prefix: str = ""
        if text.startswith("#", end):
            end += 1 + text.startswith(("x", "X"), end + 1)
            if text.startswith("00", end):
                prefix = text[start:end]
                while text.startswith("00", end):
                    end += 1
                start = end
        max_end: cython.Py_ssize_t = min(end + _MAX_REFERENCE_LENGTH, len(text))
        while end < max_end and _is_letter_or_digit(text[end]):
            end += 1
        if end < len(text) and text[end] == ";":
            end += 1
        reference: str = prefix + text[start:end]
        is_parameter = is_attribute and text.startswith("=", end) and reference[1:].isalnum()
        pieces.append(reference if is_parameter else _references[reference])
        start = text.find("&", end)
    pieces.append(text[end:])
    return "".join(pieces)


def _decode_reference(reference: str) -> str:
    if reference in _COMMON_REFERENCES:
        return _COMMON_REFERENCES[reference]
    import html

    return html.unescape(reference)


_references = SourceCache(_decode_reference)


@cython.cfunc
def _scan_attributes(
    html: str, offset: cython.Py_ssize_t, attributes: dict[str, str] | None
) -> cython.Py_ssize_t:
    """Return the offset after the tag whose name ends at `offset`, and fill any `attributes`."""
    length: cython.Py_ssize_t = len(html)
    while offset < length:
        character: cython.Py_UCS4 = html[offset]
        offset += 1
        if character == ">":
            break
        if _ends_name(character):
            continue
        name_start: cython.Py_ssize_t = offset - 1
        while offset < length:
            character = html[offset]
            if character == "=" or _ends_name(character):
                break
            offset += 1
        name_end: cython.Py_ssize_t = offset
        offset = _skip_spaces(html, offset)
        value_start: cython.Py_ssize_t = offset
        value_end: cython.Py_ssize_t = offset
        if offset < length and html[offset] == "=":
            offset = value_start = _skip_spaces(html, offset + 1)
            character = html[offset] if offset < length else ">"
            value_end = -1
            if character in "\"'":
                value_end = html.find('"' if character == '"' else "'", offset + 1)
            if value_end >= 0:
                value_start, offset = offset + 1, value_end + 1
            else:
                while offset < length and html[offset] not in "> \t\n\f\r":
                    offset += 1
                value_end = offset
        if attributes is not None:
            # The first of two attributes with the same name takes effect.
            name: str = _copy_lower(html, name_start, name_end)
            attributes.setdefault(name, html[value_start:value_end])
    return offset


@cython.cfunc
def _find_end(html: str, terminator: str, offset: cython.Py_ssize_t) -> cython.Py_ssize_t:
    """Return the offset after the next `terminator`, or the length of `html`."""
    offset = html.find(terminator, offset)
    return offset + len(terminator) if offset >= 0 else len(html)


@cython.cfunc
def _copy_lower(html: str, start: cython.Py_ssize_t, end: cython.Py_ssize_t) -> str:
    """Return `html[start:end]` in lower case. Most names are, and `lower` is slow."""
    name: str = html[start:end]
    character: cython.Py_UCS4
    for character in name:
        if "A" <= character <= "Z":
            return name.lower()
    return name


@cython.cfunc
def _skip_name(html: str, offset: cython.Py_ssize_t) -> cython.Py_ssize_t:
    while offset < len(html) and not _ends_name(html[offset]):
        offset += 1
    return offset


@cython.cfunc
def _skip_spaces(html: str, offset: cython.Py_ssize_t) -> cython.Py_ssize_t:
    while offset < len(html) and html[offset] in " \t\n\f\r":
        offset += 1
    return offset


@cython.cfunc
def _ends_name(character: cython.Py_UCS4) -> cython.bint:
    return character in "/> \t\n\f\r"


@cython.cfunc
def _is_letter(character: cython.Py_UCS4) -> cython.bint:
    return "a" <= character <= "z" or "A" <= character <= "Z"


@cython.cfunc
def _is_letter_or_digit(character: cython.Py_UCS4) -> cython.bint:
    return _is_letter(character) or "0" <= character <= "9"
