"""Which characters form words, which are tokens by themselves, and which form emoticons."""

import re
import string
from enum import Enum
from functools import cache
from itertools import product

# Character classes: outside any token; in a word; a token by itself; or a combining mark of such a
# token. The two low bits of a class are the class that continues its token.
UNCLASSIFIED, GAP, WORD, SINGLE, TRAILING = 0, 4, 1, 6, 2
_BLOCK_SIZE = 256

_UNSPACED_SCRIPTS = (
    r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Bopomofo}\u30fc]"
)
_ALPHANUMERIC = (string.ascii_letters + string.digits).encode()

_EMOTICON = (
    # These may follow a word directly.
    rb"(?<![:;])(?::['-]?[()]|;-\))(?!\w)"
    rb"|(?<![^\s.,!?])(?:[:;=]['-]?[][()|*/\\dDoOpP]|</?3|\^_\^|-_-)(?![\w/%]|[.,:]\w)"
    # A flag is two regional indicator symbols.
    rb"|\xf0\x9f\x87[\xa6-\xbf]\xf0\x9f\x87[\xa6-\xbf]"
)
# The first two bytes of every match of that pattern.
_EMOTICON_STARTS = (*product(b":;=<", b"'-[]()|*/\\dDoOpP3"), b"^_", b"-_", b"\xf0\x9f")


class Symbols(Enum):
    """The ASCII symbols that are tokens. Other currency symbols and emoji always are."""

    MONEY = b"$"
    TONE = b"$%!?"
    ALL = string.punctuation.encode()


class Alphabet:
    """The rules by which `scan_words` splits a text.

    word_bytes, single_bytes: the ASCII characters of the classes `WORD` and `SINGLE`.
    rules: pairs of a class and a pattern, for other characters. The last match wins.
    min_length: a token of fewer characters is dropped.
    truncates_runs: of a run of one symbol, such as a line of hyphens, only two are tokens.
    has_emoticons: an emoticon or a flag is one token.
    """

    def __init__(
        self,
        word_bytes: bytes,
        single_bytes: bytes,
        rules: list[tuple[int, str]],
        min_length: int = 1,
        truncates_runs: bool = False,
        has_emoticons: bool = False,
    ) -> None:
        self.min_length, self.truncates_runs, self._rules = min_length, truncates_runs, rules
        # By code point. Other blocks are classified as they occur, since most mail needs few.
        self.classes = bytearray(0x110000)
        self.classes[:128] = (
            WORD if byte in word_bytes else SINGLE if byte in single_bytes else GAP
            for byte in range(128)
        )
        # By two bytes as one number: whether an emoticon may start with them.
        self.emoticon_starts = bytearray(1 << 16)
        for first, second in _EMOTICON_STARTS if has_emoticons else ():
            self.emoticon_starts[first << 8 | second] = True

    def classify_block(self, code_point: int) -> None:
        """Add the block of characters around `code_point` to `classes`."""
        import regex

        stop = code_point - code_point % _BLOCK_SIZE + _BLOCK_SIZE
        block = "".join(map(chr, range(max(stop - _BLOCK_SIZE, 128), stop)))
        found = dict.fromkeys(block, GAP)
        for character_class, pattern in self._rules:
            found.update(dict.fromkeys(regex.findall(pattern, block), character_class))
        self.classes[stop - len(block) : stop] = bytes(found.values())

    def measure_emoticon(self, data: bytes, start: int) -> int:
        """Return the size of the emoticon or the flag at the offset `start` of `data`, or 0."""
        match = re.compile(_EMOTICON).match(data, start)
        return match.end() - start if match else 0


@cache
def get_simple_alphabet() -> Alphabet:
    """Return the textbook's alphabet: runs of three or more letters, digits and underscores."""
    return Alphabet(_ALPHANUMERIC + b"_", b"", [(WORD, r"[\p{L}\p{N}]")], min_length=3)


@cache
def get_mail_alphabet(symbols: Symbols, is_visible: bool = True) -> Alphabet:
    """Return the alphabet in which `symbols`, and letters of scripts without spaces, are tokens.

    is_visible: it is for a subject or a body, and not for other header fields.
    """
    singles = r"[\p{P}\p{S}]" if symbols is Symbols.ALL else r"[\p{Sc}\p{Extended_Pictographic}]"
    rules = [
        (SINGLE, singles),
        (WORD, r"[\p{L}\p{N}\p{M}]"),
        (SINGLE, _UNSPACED_SCRIPTS + r"(?<=\p{L})"),
        (TRAILING, _UNSPACED_SCRIPTS + r"(?<=\p{M})"),
    ]
    # With all symbols, each character of an emoticon is a token already.
    has_emoticons = is_visible and symbols is not Symbols.ALL
    return Alphabet(
        _ALPHANUMERIC, symbols.value, rules, 1, symbols is not Symbols.MONEY, has_emoticons
    )
