"""The tokens of a batch of documents, held as arrays of hashes and decoded only on request."""

from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import cython
import numpy as np

from ..arrays import Array, Integers, Keys

# A token's hash starts from 0. For each byte `b` of its UTF-8, `h = (h + b) * multiplier & mask`.
# Models store it: a change needs a new feature version.
HASH_MULTIPLIER, HASH_MASK = 0xD1342543DE82EF95, (1 << 64) - 1


class TokenGroup(NamedTuple):
    """Token occurrences that one rule produced. Occurrence `i` is `tag + data[starts[i]:ends[i]]`.

    rows: the document of each occurrence.
    flags: its `token_flags`.
    """

    rows: Integers
    hashes: Keys
    flags: Array
    tag: str
    data: bytes
    starts: Integers
    ends: Integers

    def decode_tokens(self, indices: Integers) -> list[str]:
        """Return the text of the occurrences at `indices`."""
        data: bytes = self.data
        ends: list[int] = self.ends[indices].tolist()
        start: cython.Py_ssize_t
        texts = []
        for index, start in enumerate(self.starts[indices].tolist()):
            texts.append(data[start : ends[index]].decode("utf-8"))
        return [self.tag + text for text in texts] if self.tag else texts


class TokenBatch:
    """Every token occurrence in `document_count` documents: the concatenation of `groups`."""

    def __init__(self, document_count: int, groups: list[TokenGroup]) -> None:
        self.document_count = document_count
        self.groups = [group for group in groups if len(group.rows)] or groups[:1]

    @cached_property
    def rows(self) -> Integers:
        """The document of each occurrence."""
        return _concatenate([group.rows for group in self.groups])

    @cached_property
    def hashes(self) -> Keys:
        """The hash of each occurrence."""
        return _concatenate([group.hashes for group in self.groups])

    @property
    def flags(self) -> Array:
        """The `token_flags` of each occurrence."""
        return _concatenate([group.flags for group in self.groups])

    def decode_tokens(self, indices: Integers) -> list[str]:
        """Return the text of the occurrences at `indices`."""
        texts = np.empty(len(indices), object)
        start = 0
        for group in self.groups:
            selected = np.flatnonzero((indices >= start) & (indices < start + len(group.rows)))
            texts[selected] = group.decode_tokens(indices[selected] - start)
            start += len(group.rows)
        return list(texts)

    def to_lists(self) -> list[list[str]]:
        """Return each document's tokens as text."""
        order = np.argsort(self.rows, kind="stable")
        texts = self.decode_tokens(order)
        bounds = np.searchsorted(self.rows[order], np.arange(self.document_count + 1)).tolist()
        return [texts[start:stop] for start, stop in pairwise(bounds)]


def _concatenate(arrays: list[Array]) -> Array:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)
