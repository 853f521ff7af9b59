"""The kernel that scans the lines of a header, and the characters of a text."""

from collections.abc import Iterable
from typing import Any  # noqa: F401

import cython

Bytes = cython.typedef(cython.const[cython.uchar][::1])  # type: Any


@cython.final
@cython.cclass
class FieldParser:
    """Finds the fields that have one of the lower-case `names`, which match in any case.

    It searches a header block: the header decoded as Latin-1, with an LF before every line.
    """

    _names_by_initial: list[list[str]]

    def __init__(self, names: Iterable[str]) -> None:
        self._names_by_initial = [[] for _ in range(256)]
        for name in names:
            for initial in {name[0], name[0].upper()}:
                self._names_by_initial[ord(initial)].append(name)

    def parse_fields(self, block: str) -> list[tuple[str, str]]:
        """Return the lower-case name and the raw value of each matching field in `block`."""
        fields = []
        size: cython.Py_ssize_t = len(block)
        start: cython.Py_ssize_t = 1
        while start < size:
            end: cython.Py_ssize_t = _find_field_end(block, start)
            initial: cython.Py_UCS4 = block[start]
            names: list[str] = self._names_by_initial[ord(initial)]
            for name in names:
                value_start: cython.Py_ssize_t = _match_name(block, start, end, name)
                if value_start:
                    fields.append((name, block[value_start:end]))
                    break
            start = end + 1
        return fields


@cython.cfunc
def _find_field_end(block: str, start: cython.Py_ssize_t) -> cython.Py_ssize_t:
    """Return the end of the line at `start`, including its continuation lines."""
    while True:
        end: cython.Py_ssize_t = block.find("\n", start)
        if end < 0:
            return len(block)
        start = end + 1
        if start == len(block) or not _is_blank(block[start]):
            return end


@cython.cfunc
def _match_name(
    block: str, offset: cython.Py_ssize_t, end: cython.Py_ssize_t, name: str
) -> cython.Py_ssize_t:
    """Return the offset after the colon if the field at `offset` has this `name`, or else 0."""
    if offset + len(name) >= end:
        return 0
    expected: cython.Py_UCS4
    for expected in name:
        character: cython.Py_UCS4 = block[offset]
        code: cython.uint = ord(character)
        if (code + 32 if "A" <= character <= "Z" else code) != ord(expected):
            return 0
        offset += 1
    while offset < end and _is_blank(block[offset]):
        offset += 1
    return offset + 1 if offset < end and block[offset] == ":" else 0


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _is_blank(character: cython.Py_UCS4) -> cython.bint:
    return character in " \t"


def find_unmarked_characters(text: str, marks: Bytes) -> set[str]:
    """Return the characters of `text` for whose code points `marks` holds 0."""
    found = set()
    character: cython.Py_UCS4
    for character in text:
        if not marks[ord(character)]:
            found.add(character)
    return found
