"""The kernel that splits texts into words, and hashes them."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple  # noqa: F401

import cython
import numpy as np

from ..arrays import Integers, Keys
from . import characters, tokens
from .characters import Alphabet

Bytes = cython.typedef(cython.const[cython.uchar][::1])  # type: Any
Buffer = cython.typedef(cython.uchar[::1])  # type: Any  # type: ignore[misc]
Offsets = cython.typedef(cython.longlong[::1])  # type: Any
Hashes = cython.typedef(cython.ulonglong[::1])  # type: Any

_UNCLASSIFIED = cython.declare(cython.uchar, characters.UNCLASSIFIED)
_GAP = cython.declare(cython.uchar, characters.GAP)
_WORD = cython.declare(cython.uchar, characters.WORD)
_SINGLE = cython.declare(cython.uchar, characters.SINGLE)
_SPACE = cython.declare(cython.uchar, ord(" "))
_MULTIPLIER = cython.declare(cython.ulonglong, tokens.HASH_MULTIPLIER)
_MASK = cython.declare(cython.ulonglong, tokens.HASH_MASK)


class Words(NamedTuple):
    """The words of some texts, in one buffer with a space before and after each.

    A word, an n-gram of words, and a part of a padded word are therefore all spans of `data`.

    starts, ends: word `i` is the UTF-8 `data[starts[i]:ends[i]]`.
    bounds: text `j` has the words from `bounds[j]` to `bounds[j + 1]`.
    """

    data: bytes
    starts: Integers
    ends: Integers
    hashes: Keys
    bounds: Integers


class WordLimits(NamedTuple):
    """How many words to keep from the `head` and the `tail` of a long document."""

    head: int
    tail: int


def join_word_lists(word_lists: Iterable[Iterable[str]]) -> Words:
    """Return the words of texts that are split already."""
    words: list[str] = []
    bounds = [0]
    for word_list in word_lists:
        words += word_list
        bounds.append(len(words))
    data, starts = _join_encoded(words, b" ")
    start_view: Offsets = starts.data
    source: Bytes = data
    writer: _WordWriter = _WordWriter(len(words), len(data))
    index: cython.Py_ssize_t
    for index in range(len(words)):
        writer.write_span(source, start_view[index], start_view[index + 1] - 1)
        writer.end_word(True)
    return writer.build_words(np.array(bounds, np.int64))


def hash_tokens(texts: Iterable[str]) -> Keys:
    """Return the hash of each of `texts`."""
    return join_word_lists([texts]).hashes.copy()


def scan_words(
    texts: Sequence[str],
    alphabet: Alphabet,
    limits: WordLimits | None = None,
    prefixes: Sequence[str] = (),
) -> Words:
    """Split `texts` by the rules of `alphabet`. Other threads can run meanwhile.

    limits: apply to each pair of `texts`, which are a subject and a body. A subject has no tail.
    prefixes: for each text, what to put in front of each of its words.
    """
    data, starts = _join_encoded(texts, b"\n")
    prefix_data, prefix_starts = _join_encoded(prefixes, b" ")
    # At most, each byte is a word. The pages that stay unused take no memory.
    writer: _WordWriter = _WordWriter(
        len(data), len(data) * (2 + max(map(len, prefixes), default=0))
    )
    scanner: _Scanner = _Scanner(data, prefix_data, alphabet, writer)
    bounds = np.zeros(len(texts) + 1, np.int64)
    bound_view: Offsets = bounds.data
    text_view: Offsets = starts.data
    prefix_view: Offsets = prefix_starts.data
    head: cython.Py_ssize_t = limits.head if limits else len(data)
    tail: cython.Py_ssize_t = limits.tail if limits else 0
    index: cython.Py_ssize_t
    with cython.nogil:
        for index in range(len(text_view) - 1):
            if len(prefix_view) > 1:
                scanner.prefix_start = prefix_view[index]
                scanner.prefix_end = prefix_view[index + 1] - 1
            scanner.scan_text(text_view[index], text_view[index + 1] - 1)
            writer.drop_words(bound_view[index - index % 2] + head, tail * (index % 2))
            bound_view[index + 1] = writer.word_count
    return writer.build_words(bounds)


def _join_encoded(texts: Sequence[str], separator: bytes) -> tuple[bytes, Integers]:
    """Return `texts` as UTF-8, each between two `separator` bytes, and the offset after each."""
    starts = np.empty(len(texts) + 1, np.int64)
    start_view: Offsets = starts.data
    start_view[0] = 1
    encoded = [b""]
    index: cython.Py_ssize_t
    for index, item in enumerate(texts):
        # A kernel's `str` excludes subclasses, such as NumPy's.
        text: str = item if type(item) is str else str.__str__(item)
        data: bytes = text.encode("utf-8", "replace") if text else b""
        start_view[index + 1] = start_view[index] + len(data) + 1
        encoded.append(data)
    return separator.join([*encoded, b""]), starts


@cython.final
@cython.cclass
class _WordWriter:
    """Builds `Words`, of up to `max_word_count` words and `max_size` bytes.

    size: how many bytes of `data` are in use, including those of the current word.
    word_hash: that of the current word so far.
    """

    data: Buffer
    size: cython.Py_ssize_t
    word_hash: cython.ulonglong
    word_count: cython.Py_ssize_t
    _word_start: cython.Py_ssize_t
    _table: Integers
    _starts: Offsets
    _ends: Offsets
    _hashes: Hashes

    def __init__(self, max_word_count: int, max_size: int) -> None:
        self.data = np.empty(max_size, np.uint8).data
        self.data[0], self.size, self._word_start = ord(" "), 1, 1
        self.word_hash = self.word_count = 0
        self._table = table = np.empty((3, max_word_count), np.int64)
        self._starts, self._ends = table[0].data, table[1].data
        self._hashes = table[2].view(np.uint64).data

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def write_span(
        self, source: Bytes, start: cython.Py_ssize_t, end: cython.Py_ssize_t
    ) -> cython.int:
        """Append `source[start:end]` to the current word."""
        offset: cython.Py_ssize_t
        for offset in range(start, end):
            self.data[self.size] = source[offset]
            self.word_hash = (self.word_hash + source[offset]) * _MULTIPLIER & _MASK
            self.size += 1
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def end_word(self, is_kept: cython.bint) -> cython.int:
        """Add the current word or, unless it `is_kept`, discard it."""
        if is_kept:
            index: cython.Py_ssize_t = self.word_count
            self._starts[index], self._ends[index] = self._word_start, self.size
            self._hashes[index], self.data[self.size] = self.word_hash, _SPACE
            self._word_start, self.word_count = self.size + 1, index + 1
        self.size, self.word_hash = self._word_start, 0
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def drop_words(self, start: cython.Py_ssize_t, kept_count: cython.Py_ssize_t) -> cython.int:
        """Remove the words from the index `start` on, except for the last `kept_count`."""
        index: cython.Py_ssize_t
        if start + kept_count < self.word_count:
            for index in range(self.word_count - kept_count, self.word_count):
                self._starts[start], self._ends[start] = self._starts[index], self._ends[index]
                self._hashes[start] = self._hashes[index]
                start += 1
            self.word_count = start
        return 0

    def build_words(self, bounds: Integers) -> Words:
        """Return the words, divided into texts at `bounds`."""
        starts, ends, hashes = self._table[:, : self.word_count]
        data = np.asarray(self.data)[: self.size].tobytes()
        return Words(data, starts, ends, hashes.view(np.uint64), bounds)


@cython.final
@cython.cclass
class _Scanner:
    """Finds the words in the valid UTF-8 `data` by the rules of `alphabet`, for `writer`.

    prefix_start, prefix_end: the span of `prefix_data` that precedes each word.
    """

    prefix_start: cython.Py_ssize_t
    prefix_end: cython.Py_ssize_t
    _data: bytes
    _text: Bytes
    _prefixes: Bytes
    _alphabet: Alphabet
    _writer: _WordWriter
    _classes: Bytes
    _emoticon_starts: Bytes
    _min_length: cython.Py_ssize_t
    _truncates_runs: cython.bint

    def __init__(
        self, data: bytes, prefix_data: bytes, alphabet: Alphabet, writer: _WordWriter
    ) -> None:
        self._data, self._text, self._prefixes = data, data, prefix_data
        self._alphabet, self._writer, self._classes = alphabet, writer, alphabet.classes
        self._emoticon_starts, self._min_length = alphabet.emoticon_starts, alphabet.min_length
        self._truncates_runs, self.prefix_start, self.prefix_end = alphabet.truncates_runs, 0, 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def scan_text(self, offset: cython.Py_ssize_t, end: cython.Py_ssize_t) -> cython.int:
        """Add the words from `offset` to `end`, where there is a line feed."""
        while offset < end:
            byte: cython.uchar = self._text[offset]
            if byte <= _SPACE:
                offset += 1
                continue
            size: cython.Py_ssize_t = _get_character_size(byte)
            token_class: cython.int = self._classify_character(offset, size)
            if token_class != _WORD:
                emoticon_size: cython.Py_ssize_t = self._match_emoticon(offset)
                if emoticon_size:
                    token_class, size = _SINGLE, emoticon_size
                elif token_class == _GAP or self._is_excess_symbol(offset):
                    offset += size
                    continue
            offset = self._write_token(offset, size, token_class & 3)
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def _write_token(
        self, offset: cython.Py_ssize_t, size: cython.Py_ssize_t, continuation: cython.int
    ) -> cython.Py_ssize_t:
        """Add `size` bytes and any characters of the class `continuation`. Return their end."""
        self._writer.write_span(self._prefixes, self.prefix_start, self.prefix_end)
        length: cython.Py_ssize_t = 0
        while True:
            self._writer.write_span(self._text, offset, offset + size)
            offset += size
            # Most time is spent on runs of ASCII characters, which need no decoding.
            start: cython.Py_ssize_t = offset
            output_offset: cython.Py_ssize_t = self._writer.size
            word_hash: cython.ulonglong = self._writer.word_hash
            byte: cython.uchar = self._text[offset]
            while byte < 0x80 and self._classes[byte] == continuation:
                self._writer.data[output_offset] = byte
                word_hash = (word_hash + byte) * _MULTIPLIER & _MASK
                offset, output_offset = offset + 1, output_offset + 1
                byte = self._text[offset]
            self._writer.size, self._writer.word_hash = output_offset, word_hash
            length += 1 + offset - start
            size = _get_character_size(byte)
            if byte < 0x80 or self._classify_character(offset, size) != continuation:
                self._writer.end_word(length >= self._min_length)
                return offset

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def _classify_character(self, start: cython.Py_ssize_t, size: cython.Py_ssize_t) -> cython.int:
        """Return the class of the character whose `size` bytes are at `start`."""
        if size == 1:
            return self._classes[self._text[start]]
        code_point: cython.Py_ssize_t = self._text[start] & (0x7F >> size)
        offset: cython.Py_ssize_t
        for offset in range(start + 1, start + size):
            code_point = code_point << 6 | self._text[offset] & 0x3F
        if self._classes[code_point] == _UNCLASSIFIED:
            with cython.gil:
                self._alphabet.classify_block(code_point)
        return self._classes[code_point]

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def _is_excess_symbol(self, offset: cython.Py_ssize_t) -> cython.bint:
        is_repeat: cython.bint = (
            self._truncates_runs and self._text[offset] == self._text[offset - 1]
        )
        return is_repeat and self._text[offset] == self._text[offset - 2]

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def _match_emoticon(self, start: cython.Py_ssize_t) -> cython.Py_ssize_t:
        """Return the size of the emoticon at `start`, or 0."""
        size: cython.Py_ssize_t = 0
        if self._emoticon_starts[self._text[start] << 8 | self._text[start + 1]]:
            with cython.gil:
                size = self._alphabet.measure_emoticon(self._data, start)
        return size


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _get_character_size(first_byte: cython.uchar) -> cython.Py_ssize_t:
    return 1 + (first_byte >= 0xC0) + (first_byte >= 0xE0) + (first_byte >= 0xF0)
