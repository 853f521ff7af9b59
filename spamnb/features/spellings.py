"""Fold the alternative spellings of a word that case conversion and NFKC leave distinct.

This is separate from `normalize_unicode`, whose result is hashed in a message's identity.
"""

import cython

_REPLACEMENTS = {
    # Turkish pairs İ with i and I with ı, but `str.lower` gives i with U+0307, and i.
    "\u0307": "",
    "ı": "i",
    # Arabic tatweel, and the optional vowel marks of Arabic and Hebrew.
    **dict.fromkeys(map(chr, [0x640, *range(0x64B, 0x653), 0x670]), ""),
    **dict.fromkeys(map(chr, [*range(0x5B0, 0x5BE), 0x5C1, 0x5C2, 0x5C7]), ""),
    # Persian kaf, yeh and digits, for which an Arabic keyboard has other code points.
    "\u06a9": "\u0643",
    "\u06cc": "\u064a",
    **{chr(0x6F0 + digit): chr(0x660 + digit) for digit in range(10)},
}
_TRANSLATION = str.maketrans(_REPLACEMENTS)
_IS_REPLACED = cython.declare(bytes, bytes(map(_TRANSLATION.__contains__, range(0x700))))


def fold_spellings(text: str) -> str:
    """Return `text`, which is in lower case, with one spelling for each word."""
    character: cython.Py_UCS4
    if not text.isascii():
        for character in text:
            code_point: cython.Py_ssize_t = ord(character)
            if code_point < len(_IS_REPLACED) and _IS_REPLACED[code_point] != 0:
                return text.translate(_TRANSLATION)
    return text
