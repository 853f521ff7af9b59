"""Token flags: one byte for each token of a document, with its kind and its position.

The three low bits are the kind, and whether the token occurs in the document's tail. The high
bits are 1 plus an index into `_POSITION_STEPS`, so the lower of two flags for one token is its
earlier occurrence. Models store flags, which makes them part of the feature version. Keys of
feature version 1 have the flags `UNKNOWN`.
"""

import numpy as np

from .arrays import Array, Integers

# `NON_LATIN` is a word that starts with a letter of another script than Latin.
WORD, PAIR, TAGGED, SUBWORD, NON_LATIN = range(5)
UNKNOWN = 0
# The tail is this many words at the end of a document that has at least the minimum.
WINDOW_WORD_COUNT, MIN_WORD_COUNT_WITH_TAIL = 60, 75

_KIND_BITS = 3
# The kind that each value of the low bits means. The last three also mean "in the tail".
_KINDS_BY_LOW_BITS = (WORD, PAIR, TAGGED, SUBWORD, NON_LATIN, WORD, PAIR, NON_LATIN)
_TAIL_BITS_BY_KIND = (5, 6, TAGGED, SUBWORD, 7)
_ALL_FLAGS = np.arange(256, dtype=np.uint8)
# Each step is a quarter above the last, rounded up: 0, 1, 2, 3, 4, 5, 7, 9, 12, 15, 19, ...
_POSITION_STEPS = [0]
while len(_POSITION_STEPS) < 31:
    _POSITION_STEPS.append(_POSITION_STEPS[-1] + max((_POSITION_STEPS[-1] + 3) // 4, 1))
FLAGS_BY_POSITION = (_ALL_FLAGS[1:32] << _KIND_BITS).repeat([*np.diff(_POSITION_STEPS), 1])
# In UTF-8, the scripts from Greek to Hangul start with these bytes. Symbols start with 0xE2.
KINDS_BY_FIRST_BYTE = bytes(
    NON_LATIN if 0xCE <= byte < 0xEE and byte != 0xE2 else WORD for byte in range(256)
)

_LOW_BITS = _ALL_FLAGS & ((1 << _KIND_BITS) - 1)

# Lookup tables indexed by flags: the token's kind; whether it occurs in the tail; and the number of
# words before its first occurrence, rounded down.
KINDS = np.array(_KINDS_BY_LOW_BITS, np.uint8).take(_LOW_BITS)
IS_IN_TAIL = _LOW_BITS > NON_LATIN
POSITIONS = np.take([0, *_POSITION_STEPS], _ALL_FLAGS >> _KIND_BITS)
TAIL_FLAGS = _ALL_FLAGS - _LOW_BITS + np.array(_TAIL_BITS_BY_KIND, np.uint8).take(KINDS)


def encode_positions(positions: Integers) -> Array:
    """Return the flags of words at these `positions`. Bitwise-or a kind for other tokens."""
    return FLAGS_BY_POSITION.take(positions, mode="clip")


def make_start_flags(count: int) -> Array:
    """Return `count` flags of position 0, for words outside the text, such as a header's."""
    return FLAGS_BY_POSITION[:1].repeat(count)
