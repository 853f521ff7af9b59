"""The kernel that compares the sets of words of texts, without an object for each word."""

from __future__ import annotations

from typing import Any  # noqa: F401

import cython

Hashes = cython.typedef(cython.ulonglong[::1])  # type: Any
Uint64 = cython.typedef(cython.ulonglong)  # type: Any

_MASK = cython.declare(cython.ulonglong, (1 << 64) - 1)
# It varies between processes, so that a sender cannot choose words that collide.
_MULTIPLIER = cython.declare(cython.ulonglong, hash(__name__) % 2**62 | 2**63 | 1)


@cython.final
@cython.cclass
class WordSet:
    """The hashes of the distinct words of `text`, which white space separates.

    excluded: the words to leave out.
    other: the words to count in `shared_size`.
    size: the total length of the words.
    shared_size: the total length of those that are also in `other`.
    """

    size = cython.declare(cython.Py_ssize_t, visibility="readonly")
    shared_size = cython.declare(cython.Py_ssize_t, visibility="readonly")
    # An open-addressing table, in which 0 marks an empty slot.
    _slots: Hashes

    def __init__(
        self, text: str, excluded: WordSet | None = None, other: WordSet | None = None
    ) -> None:
        self.size = self.shared_size = 0
        # At most every second character starts a word.
        self._slots = memoryview(bytearray(8 * (len(text) * 2 // 3 + 2))).cast("Q")
        word_hash: Uint64 = 0
        length: cython.Py_ssize_t = 0
        character: cython.Py_UCS4
        for character in text + " ":
            if not character.isspace():
                code_point: Uint64 = ord(character)
                word_hash = ((word_hash ^ (word_hash >> 32)) + code_point + 1) * _MULTIPLIER & _MASK
                length += 1
            elif length:
                if (excluded is None or not excluded._contains(word_hash)) and self._add(word_hash):
                    self.size += length
                    if other is not None and other._contains(word_hash):
                        self.shared_size += length
                word_hash = length = 0

    @cython.cfunc
    def _add(self, word_hash: Uint64) -> cython.bint:
        """Add a word, and return whether it is new."""
        index: cython.Py_ssize_t = self._find_slot(word_hash)
        is_new: cython.bint = self._slots[index] == 0
        self._slots[index] = word_hash
        return is_new

    @cython.cfunc
    def _contains(self, word_hash: Uint64) -> cython.bint:
        return bool(self._slots[self._find_slot(word_hash)] != 0)

    @cython.cfunc
    def _find_slot(self, word_hash: Uint64) -> cython.Py_ssize_t:
        """Return the index of the slot that holds `word_hash`, or else of an empty one."""
        slot_count: cython.Py_ssize_t = len(self._slots)
        index: cython.Py_ssize_t = (word_hash >> 32) * slot_count >> 32
        while self._slots[index] != 0 and self._slots[index] != word_hash:
            index = index + 1 if index + 1 < slot_count else 0
        return index
