"""A cache that is bounded by the length of its keys, since a sender chooses that length."""

from collections.abc import Callable
from typing import TypeVar

_Value = TypeVar("_Value")

# The size charged for an entry, in addition to the length of its key.
_ENTRY_SIZE = 200


class SourceCache(dict[str, _Value]):
    """Maps source text to `parse(source)`. As a `dict` subclass, it runs no Python code on a hit.

    parse: called on a miss.
    max_size: the cache is cleared when its entries exceed this many characters.
    """

    def __init__(self, parse: Callable[[str], _Value], max_size: int = 1 << 21) -> None:
        self._parse, self._max_size, self._size = parse, max_size, 0

    def __missing__(self, source: str) -> _Value:
        self._size += len(source) + _ENTRY_SIZE
        if self._size > self._max_size:
            self.clear()
            self._size = len(source)
        value = self[source] = self._parse(source)
        return value
