"""Normalize Unicode, so that words that are displayed alike have the same code points."""

import re
import sys
import unicodedata
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from . import limits
from .scanning import find_unmarked_characters

if TYPE_CHECKING:
    import regex

_LATIN = "aeopcyxijsABEKMHOPCTXYIJS"
_CYRILLIC = "аеорсухіјѕАВЕКМНОРСТХУІЈЅ"
_GREEK = "αικνορυχΑΒΕΖΗΙΚΜΝΟΡΤΥΧ"
_LATIN_FOR_GREEK = "aikvopuxABEZHIKMNOPTYX"
_SMALL_CAPITALS = "ᴀʙᴄᴅᴇꜰɢʜɪᴊᴋʟᴍɴᴏᴘꞯʀꜱᴛᴜᴠᴡʏᴢ"

_TO_LATIN = str.maketrans(_CYRILLIC + _GREEK + "кԁһԛԝ", _LATIN + _LATIN_FOR_GREEK + "kdhqw")
_TO_CYRILLIC = str.maketrans(_LATIN + "k", _CYRILLIC + "к")
_TO_GREEK = str.maketrans(_LATIN_FOR_GREEK, _GREEK)
_FROM_SMALL_CAPITALS = str.maketrans(_SMALL_CAPITALS, "abcdefghijklmnopqrstuvwyz")

_LATIN_LETTER = "[a-zA-Z]"
_GREEK_LETTER = "[\u0386-\u03ff]"
_CYRILLIC_LETTER = "[\u0400-\u052f]"
_GREEK_OR_CYRILLIC = "[\u0386-\u052f]"
_ASCII = bytes(range(128))
# The Unicode blocks that contain combining marks, invisible characters or homoglyphs.
_SPECIAL_CHARACTER = (
    "[\\u0250-\\u1fff\\u200b-\\u200f\\u202a-\\u202e\\u2060-\\u20ff\\u2cef-\\u2dff\\u302a-\\u302f\\u3099"
    "\\u309a\\u3164\\ua66f-\\uabff\\ufb1e\\ufe00-\\ufe2f\\ufeff\\uff9e-\\uffa0\\ufff0-\\ufff8"
    "\\U00010000-\\U0001efff\\U000e0000-\\U000e0fff]"
)
# For more distinct characters than this, one `str.translate` is faster than `str.replace` calls.
_MAX_REPLACE_CALLS = 16
# For each code point, 1 if normalization is known to leave it unchanged. It is filled on demand.
_STABLE_MARKS = bytearray(sys.maxunicode + 1)
_STABLE_MARKS[:128] = b"\1" * 128
# A text with more distinct unmarked characters than this is normalized as a whole.
_MAX_UNMARKED_CHARACTERS = 2000
_COMBINING_MARK = r"[\p{M}\uff9e\uff9f]"
_LONG_MARK_RUN = f"({_COMBINING_MARK}{{30}}){_COMBINING_MARK}+"
_SCRIPT_BOUNDARY = f"{_GREEK_OR_CYRILLIC}(?:(?<={_LATIN_LETTER}.)|{_LATIN_LETTER})"
_MIXED_SCRIPT_WORD = rf"\b(?=\w{{0,40}}?{_SCRIPT_BOUNDARY})\w{{1,80}}"


@cache
def _compile_pattern(pattern: str) -> re.Pattern[str]:
    """Compile on first use: these patterns compile slowly, and most messages need none."""
    return re.compile(pattern)


@cache
def _compile_property_pattern(pattern: str) -> "regex.Pattern[str]":
    """Compile a pattern with Unicode properties, which `re` does not support."""
    import regex

    return regex.compile(pattern)


def _remove_invisible_characters(text: str, non_ascii: str) -> tuple[str, str]:
    """Remove invisible characters from `text` and from `non_ascii`, its non-ASCII characters."""
    pattern = _compile_property_pattern(r"\p{Default_Ignorable_Code_Point}")
    characters = set(pattern.findall("".join(set(non_ascii))))
    if len(characters) > _MAX_REPLACE_CALLS:
        table = dict.fromkeys(map(ord, characters))
        return text.translate(table), non_ascii.translate(table)
    for character in characters:
        text, non_ascii = text.replace(character, ""), non_ascii.replace(character, "")
    return text, non_ascii


def _fold_homoglyphs(match: re.Match[str]) -> str:
    """Rewrite a mixed-script word in a single script if possible, preferring its most frequent."""
    word = match[0]
    scripts = (
        (_LATIN_LETTER, _TO_LATIN, _GREEK_OR_CYRILLIC),
        (_CYRILLIC_LETTER, _TO_CYRILLIC, _LATIN_LETTER),
        (_GREEK_LETTER, _TO_GREEK, _LATIN_LETTER),
    )
    most_frequent_first = sorted(scripts, key=lambda script: -len(re.findall(script[0], word)))
    for letter_pattern, table, other_script_pattern in most_frequent_first:
        folded = word.translate(table)
        if re.search(letter_pattern, word) and not re.search(other_script_pattern, folded):
            return folded
    return word


def normalize_unicode(text: str) -> str:
    """Remove invisible characters, apply NFKC, and replace homoglyphs in mixed-script words."""
    text = text.replace("\0", "")
    if text.isascii():
        return text
    replacements = _find_replacements(text)
    if replacements is None:
        return _normalize_in_context(text)
    for character, replacement in replacements:
        text = text.replace(character, replacement)
    return text


def _find_replacements(text: str) -> list[tuple[str, str]] | None:
    """Return each character of `text` that normalization changes, with its normal form.

    Return None if a character's normal form may depend on its neighbours, or too many change.
    """
    characters = find_unmarked_characters(text, _STABLE_MARKS)
    if len(characters) > _MAX_UNMARKED_CHARACTERS:
        return None
    replacements = []
    for character in characters:
        replacement = _normalize_character(character)
        if replacement is None:
            return None
        if replacement == character:
            _STABLE_MARKS[ord(character)] = 1
        else:
            replacements.append((character, replacement))
    return replacements if len(replacements) <= _MAX_REPLACE_CALLS else None


@lru_cache(maxsize=1024)
def _normalize_character(character: str) -> str | None:
    """Return the normal form of `character`, or None if it may depend on adjacent characters."""
    normalized = unicodedata.normalize("NFKC", character)
    if _compile_pattern(_SPECIAL_CHARACTER).search(character + normalized[0]):
        return None
    is_stable = normalized == character != "\xad"
    return character if is_stable else _normalize_in_context(character)


def _normalize_in_context(text: str) -> str:
    """Apply `normalize_unicode` to any `text` without NUL characters."""
    text = text.replace("\xad", "").replace("\xa0", " ")
    # Testing only the non-ASCII characters is a fast way to skip most of the steps below.
    non_ascii = text.encode(errors="replace").translate(None, _ASCII).decode()
    has_special_characters = bool(_compile_pattern(_SPECIAL_CHARACTER).search(non_ascii))
    has_marks = False
    if has_special_characters:
        text, non_ascii = _remove_invisible_characters(text, non_ascii)
        has_marks = bool(_compile_property_pattern(_COMBINING_MARK).search(non_ascii))
    # Normalization takes quadratic time in the length of a run of combining marks.
    if has_marks and _compile_property_pattern(_LONG_MARK_RUN).search(non_ascii):
        text = _compile_property_pattern(_LONG_MARK_RUN).sub(r"\1", text)
    if not unicodedata.is_normalized("NFKC", text if has_marks else non_ascii):
        # A trade mark sign becomes letters, which must not join the word before it.
        text = text.replace("™", " ™")
        # These two ligatures would expand to whole phrases.
        text = text.replace("\ufdfa", " ").replace("\ufdfb", " ")
        # Equivalent to NFKC, but NFKD skips ASCII lines, and NFC those with nothing to compose.
        text = "\n".join(
            unicodedata.normalize("NFC", unicodedata.normalize("NFKD", line))
            for line in text.split("\n", limits.MAX_REWRITTEN_LINES)
        )
    if has_special_characters and _compile_pattern(f"[{_SMALL_CAPITALS}]").search(non_ascii):
        text = text.translate(_FROM_SMALL_CAPITALS)
    if has_special_characters and _compile_pattern(_SCRIPT_BOUNDARY).search(text):
        text = re.sub(
            _MIXED_SCRIPT_WORD, _fold_homoglyphs, text, count=limits.MAX_MIXED_SCRIPT_WORDS
        )
    return text
