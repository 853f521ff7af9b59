"""The kernel that combines words into tokens: n-grams, subwords and tagged words."""

from collections.abc import Iterable, Sequence
from typing import Any  # noqa: F401

import cython
import numpy as np

from .. import token_flags
from ..arrays import Array, Integers
from .tokens import HASH_MASK, HASH_MULTIPLIER, TokenGroup
from .words import Words, join_word_lists

Bytes = cython.typedef(cython.const[cython.uchar][::1])  # type: Any
Buffer = cython.typedef(cython.uchar[::1])  # type: Any  # type: ignore[misc]
Offsets = cython.typedef(cython.longlong[::1])  # type: Any
Hashes = cython.typedef(cython.ulonglong[::1])  # type: Any

_MULTIPLIER = cython.declare(cython.ulonglong, HASH_MULTIPLIER)
_MASK = cython.declare(cython.ulonglong, HASH_MASK)
_POWERS = cython.declare(Hashes, np.array([1, *[HASH_MULTIPLIER] * 255], np.uint64).cumprod().data)
_SPACE = cython.declare(cython.ulonglong, ord(" "))
_NO_LIMIT = 1 << 62

_FLAGS_BY_POSITION = cython.declare(Bytes, token_flags.FLAGS_BY_POSITION.tobytes())
_TAIL_FLAGS = cython.declare(Bytes, token_flags.TAIL_FLAGS.tobytes())
_KINDS_BY_FIRST_BYTE = cython.declare(Bytes, token_flags.KINDS_BY_FIRST_BYTE)
_PAIR = cython.declare(cython.uchar, token_flags.PAIR)
_TAGGED = cython.declare(cython.uchar, token_flags.TAGGED)
_SUBWORD = cython.declare(cython.uchar, token_flags.SUBWORD)
_TAIL_WORD_COUNT = cython.declare(cython.Py_ssize_t, token_flags.WINDOW_WORD_COUNT)
_MIN_COUNT_WITH_TAIL = cython.declare(cython.Py_ssize_t, token_flags.MIN_WORD_COUNT_WITH_TAIL)


def make_literal_tokens(texts: Iterable[str], rows: Sequence[int]) -> TokenGroup:
    """Return each of `texts`, which has a tag already, as one token of its document in `rows`."""
    return TokenMaker(join_word_lists(zip(texts)), 1).make_metadata(rows)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(-1, check=True)
def _hash_span(data: Bytes, start: cython.Py_ssize_t, end: cython.Py_ssize_t) -> cython.ulonglong:
    result: cython.ulonglong = 0
    offset: cython.Py_ssize_t
    for offset in range(start, end):
        byte: cython.uchar = data[offset]
        result = (result + byte) * _MULTIPLIER & _MASK
    return result


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(-1, check=True)
def _join_hashes(
    first: cython.ulonglong, second: cython.ulonglong, second_size: cython.Py_ssize_t
) -> cython.ulonglong:
    """Return the hash of two joined texts. The hash is linear, so their bytes are not needed."""
    while second_size >= len(_POWERS):
        first, second_size = first * _MULTIPLIER & _MASK, second_size - 1
    return (first * _POWERS[second_size] + second) & _MASK


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(-1)
def _encode_position(position: cython.Py_ssize_t) -> cython.int:
    return _FLAGS_BY_POSITION[min(position, len(_FLAGS_BY_POSITION) - 1)]


@cython.final
@cython.cclass
class _GroupBuilder:
    """Collects up to `capacity` tokens, each of which is `tag` and a span of `data`."""

    _tag: str
    _data: bytes
    _seed: cython.ulonglong
    _count: cython.Py_ssize_t
    _table: Array
    _rows: Offsets
    _starts: Offsets
    _ends: Offsets
    _hashes: Hashes
    _flags: Buffer

    def __init__(self, tag: str, data: bytes, capacity: int) -> None:
        self._tag, self._data, self._count = tag, data, 0
        self._seed = _hash_span(tag.encode(), 0, len(tag.encode()))
        self._table, self._flags = (
            np.empty((4, capacity), np.int64),
            np.empty(capacity, np.uint8).data,
        )
        self._rows, self._starts, self._ends = [row.data for row in self._table[:3]]
        self._hashes = self._table[3].view(np.uint64).data

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def add_token(
        self,
        row: cython.Py_ssize_t,
        start: cython.Py_ssize_t,
        end: cython.Py_ssize_t,
        span_hash: cython.ulonglong,
        flags: cython.uchar,
    ) -> cython.int:
        index: cython.Py_ssize_t = self._count
        self._rows[index], self._starts[index], self._ends[index] = row, start, end
        self._hashes[index] = _join_hashes(self._seed, span_hash, end - start)
        self._flags[index] = flags
        self._count += 1
        return 0

    def build_group(self) -> TokenGroup:
        rows, starts, ends, hashes = self._table[:, : self._count]
        flags = np.asarray(self._flags)[: self._count]
        return TokenGroup(rows, hashes.view(np.uint64), flags, self._tag, self._data, starts, ends)


@cython.final
@cython.cclass
class TokenMaker:
    """Makes groups of tokens from `words`, in which each document has `text_count` texts.

    With two, they are a subject and a body. A word's position counts from its document's start.
    """

    _data: bytes
    _text: Bytes
    _starts: Offsets
    _ends: Offsets
    _hashes: Hashes
    _bounds: Offsets
    _text_count: cython.Py_ssize_t
    _row_count: cython.Py_ssize_t

    def __init__(self, words: Words, text_count: int) -> None:
        self._data, self._text, self._hashes = words.data, words.data, words.hashes.data
        self._starts, self._ends, self._bounds = (
            words.starts.data,
            words.ends.data,
            words.bounds.data,
        )
        self._text_count, self._row_count = text_count, (len(words.bounds) - 1) // text_count

    def make_ngrams(
        self,
        size: cython.Py_ssize_t,
        max_words: cython.Py_ssize_t = _NO_LIMIT,
        for_filter: cython.bint = False,
    ) -> TokenGroup:
        """Return the runs of `size` words of one text, within each document's first `max_words`.

        for_filter: include and mark those in a document's tail, and mark non-Latin words.
        """
        group: _GroupBuilder = _GroupBuilder("", self._data, len(self._starts))
        text: cython.Py_ssize_t
        word: cython.Py_ssize_t
        with cython.nogil:
            for text in range(len(self._bounds) - 1):
                row: cython.Py_ssize_t = text // self._text_count
                first: cython.Py_ssize_t = self._bounds[row * self._text_count]
                tail: cython.Py_ssize_t = self._bounds[(row + 1) * self._text_count]
                if for_filter and tail - first >= _MIN_COUNT_WITH_TAIL:
                    tail -= _TAIL_WORD_COUNT
                for word in range(self._bounds[text], self._bounds[text + 1] - size + 1):
                    if word - first + size > max_words and word < tail:
                        continue
                    flags: cython.uchar = _encode_position(word - first)
                    if size > 1:
                        flags |= _PAIR
                    elif for_filter:
                        first_byte: cython.uchar = self._text[self._starts[word]]
                        kind: cython.uchar = _KINDS_BY_FIRST_BYTE[first_byte]
                        flags |= kind
                    if word >= tail:
                        flags = _TAIL_FLAGS[flags]
                    end: cython.Py_ssize_t = self._ends[word + size - 1]
                    group.add_token(
                        row, self._starts[word], end, self._hash_words(word, size), flags
                    )
        return group.build_group()

    def make_character_ngrams(
        self,
        size: cython.Py_ssize_t,
        padding: cython.Py_ssize_t,
        tag: str = "",
        max_words: cython.Py_ssize_t = _NO_LIMIT,
        keep_short: cython.bint = False,
    ) -> TokenGroup:
        """Return `tag` with each run of `size` characters in each document's first `max_words`.

        padding: 1 to include the space on each side of a word, else 0.
        keep_short: a word with fewer characters is one token.
        """
        group: _GroupBuilder = _GroupBuilder(tag, self._data, len(self._data) + len(self._starts))
        row: cython.Py_ssize_t
        word: cython.Py_ssize_t
        for row in range(self._row_count):
            first: cython.Py_ssize_t = self._bounds[row * self._text_count]
            for word in range(
                first, min(self._bounds[(row + 1) * self._text_count], first + max_words)
            ):
                flags: cython.uchar = _encode_position(word - first) | _SUBWORD
                start: cython.Py_ssize_t = self._starts[word] - padding
                stop: cython.Py_ssize_t = self._ends[word] + padding
                end: cython.Py_ssize_t = start
                length: cython.Py_ssize_t = 0
                while end < stop:
                    end, length = self._skip_character(end), length + 1
                    if length >= size:
                        group.add_token(row, start, end, _hash_span(self._text, start, end), flags)
                        start = self._skip_character(start)
                if keep_short and length < size:
                    group.add_token(row, start, end, _hash_span(self._text, start, end), flags)
        return group.build_group()

    def make_subject_words(self, tag: str) -> TokenGroup:
        """Return `tag` with each word of a subject."""
        bounds = np.asarray(self._bounds)
        group: _GroupBuilder = _GroupBuilder(tag, self._data, (bounds[1::2] - bounds[:-1:2]).sum())
        row: cython.Py_ssize_t
        word: cython.Py_ssize_t
        for row in range(self._row_count):
            for word in range(self._bounds[2 * row], self._bounds[2 * row + 1]):
                self._add_tagged_word(group, row, word)
        return group.build_group()

    def make_edge_words(self, tag: str, is_last: cython.bint) -> TokenGroup:
        """Return `tag` with the first word of each body or, if `is_last`, with its last word."""
        group: _GroupBuilder = _GroupBuilder(tag, self._data, self._row_count)
        row: cython.Py_ssize_t
        for row in range(self._row_count):
            start: cython.Py_ssize_t = self._bounds[2 * row + 1]
            end: cython.Py_ssize_t = self._bounds[2 * row + 2]
            if start < end:
                self._add_tagged_word(group, row, end - 1 if is_last else start)
        return group.build_group()

    def make_number_lengths(self, tag: str, lengths: Words) -> TokenGroup:
        """For each word of `n` bytes that starts with a digit, return `tag` with `lengths[n]`."""
        group: _GroupBuilder = _GroupBuilder(tag, lengths.data, len(self._starts))
        starts: Offsets = lengths.starts.data
        ends: Offsets = lengths.ends.data
        hashes: Hashes = lengths.hashes.data
        row: cython.Py_ssize_t
        word: cython.Py_ssize_t
        for row in range(self._row_count):
            first: cython.Py_ssize_t = self._bounds[2 * row]
            for word in range(first, self._bounds[2 * row + 2]):
                first_byte: cython.uchar = self._text[self._starts[word]]
                if ord("0") <= first_byte <= ord("9"):
                    index: cython.Py_ssize_t = self._ends[word] - self._starts[word]
                    index = min(index, len(starts) - 1)
                    flags: cython.uchar = _encode_position(word - first) | _TAGGED
                    group.add_token(row, starts[index], ends[index], hashes[index], flags)
        return group.build_group()

    def make_metadata(self, rows: Sequence[int]) -> TokenGroup:
        """Return every word, which has a tag already. `rows` has the document of each text."""
        group: _GroupBuilder = _GroupBuilder("", self._data, len(self._starts))
        flags: cython.uchar = _encode_position(0) | _TAGGED
        text: cython.Py_ssize_t
        row: cython.Py_ssize_t
        word: cython.Py_ssize_t
        for text, row in enumerate(rows):
            for word in range(self._bounds[text], self._bounds[text + 1]):
                group.add_token(
                    row, self._starts[word], self._ends[word], self._hashes[word], flags
                )
        return group.build_group()

    def count_words(self) -> Integers:
        """Return the number of words in each document."""
        return np.diff(np.asarray(self._bounds)[:: self._text_count])

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=True)
    def _hash_words(self, first: cython.Py_ssize_t, count: cython.Py_ssize_t) -> cython.ulonglong:
        result: cython.ulonglong = self._hashes[first]
        word: cython.Py_ssize_t
        for word in range(first + 1, first + count):
            result = (result + _SPACE) * _MULTIPLIER & _MASK
            result = _join_hashes(result, self._hashes[word], self._ends[word] - self._starts[word])
        return result

    @cython.cfunc
    def _add_tagged_word(
        self, group: _GroupBuilder, row: cython.Py_ssize_t, word: cython.Py_ssize_t
    ) -> cython.void:
        flags: cython.uchar = _encode_position(word - self._bounds[2 * row]) | _TAGGED
        group.add_token(row, self._starts[word], self._ends[word], self._hashes[word], flags)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def _skip_character(self, offset: cython.Py_ssize_t) -> cython.Py_ssize_t:
        byte: cython.uchar = self._text[offset]
        return offset + 1 + (byte >= 0xC0) + (byte >= 0xE0) + (byte >= 0xF0)
