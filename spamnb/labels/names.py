"""Class names: the words for spam and ham, and the spellings of one class in a label column."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable
from functools import lru_cache

from . import folder_names

HAM, SPAM = "ham", "spam"
# Every model has these two classes, at these indices, even if they are empty.
BINARY_CLASSES = (HAM, SPAM)
HAM_INDEX, SPAM_INDEX = 0, 1

_SPAM_WORDS = f"{folder_names.SPAM},phishing,phish,scam,fraud,fraudulent"
_HAM_WORDS = (
    f"{folder_names.NOT_SPAM},{folder_names.INBOX},"
    "safe,legit,legitimate,benign,normal,good,clean,not phishing"
)
_WORDS = dict.fromkeys(_SPAM_WORDS.split(","), SPAM) | dict.fromkeys(_HAM_WORDS.split(","), HAM)
# As programs, people, and Excel in the commonest European languages write them.
_TRUE = "1,true,t,yes,y,wahr,ja,vrai,oui,verdadero,verdadeiro,vero,waar,sí,sì,si,sim"
_FALSE = "0,false,f,no,n,falsch,nein,faux,non,falso,onwaar,nee,não"
_TRUTH_VALUES = dict.fromkeys(_TRUE.split(","), SPAM) | dict.fromkeys(_FALSE.split(","), HAM)
_MAX_WORD_LENGTH = 40
# The ways that people and programs write an empty cell.
_MISSING_CELLS = ("", "-", "nan", "null", "<na>", "#n/a", "\\n")
# Among topics, these can be classes.
_MISSING_WORDS = ("na", "n/a")


def fold_text(text: str) -> str:
    """Return `text` without differences of case, width, Unicode composition or spacing."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def strip_zero_fraction(value: str) -> str:
    """Return `value`, or the integer that it spells with a fraction of zero."""
    return re.sub(r"^(-?[0-9]+)[.,]0$|^(-?[0-9]+)\.0+$", r"\1\2", value.replace("−", "-"))


def _fold_label(value: str) -> str:
    return strip_zero_fraction(fold_text(value).rstrip("."))


@lru_cache(maxsize=4096)
def parse_spam_label(value: str, truth_values: bool = True) -> str | None:
    """Return `SPAM` or `HAM` if `value` is a word for one of them, else None.

    truth_values: also accept values such as 1 and yes for spam, and 0 and no for ham.
    """
    if len(value) > _MAX_WORD_LENGTH:
        return None
    key = _fold_label(value)
    words = re.sub(r" (?:e ?)?(?:mail|message)s?$", "", re.sub(r"(?<=\w)[_-]", " ", key))
    return (
        _WORDS.get(words) or _WORDS.get(key) or (_TRUTH_VALUES.get(key) if truth_values else None)
    )


def is_missing_cell(value: str) -> bool:
    """Return whether the cell text `value` means that there is no label."""
    return _fold_label(value) in _MISSING_CELLS


def find_missing_markers(values: Collection[str]) -> set[str]:
    """Return those of a column's `values`, such as `NA`, that cannot be classes beside the rest."""
    markers = {value for value in values if _fold_label(value) in _MISSING_WORDS}
    others = {_fold_label(value) for value in values if value not in markers}
    is_binary = all(map(parse_spam_label, others))
    is_numeric = all(map(str.isdecimal, others))
    return markers if others and (is_binary or is_numeric) else set()


def normalize_spam_label(value: str, true_is_ham: bool = False) -> str | None:
    """Return `SPAM`, `HAM` or None. `true_is_ham` inverts the truth values, but not the words."""
    label = parse_spam_label(value)
    is_inverted = true_is_ham and not parse_spam_label(value, truth_values=False)
    return {SPAM: HAM, HAM: SPAM}[label] if label and is_inverted else label


class LabelNormalizer:
    """Gives one class name to all spellings in a label column: 1 and 1.0, or Art and art.

    known_names: class names whose spelling is fixed already.
    """

    def __init__(self, known_names: Iterable[str] = BINARY_CLASSES) -> None:
        self._known_names = dict.fromkeys(known_names)
        self._spellings = {_fold_label(name): name for name in reversed(self._known_names)}

    def normalize_labels(self, value_counts: Counter[str]) -> dict[str, str | None]:
        """Map each cell value to its class name, or to None if it is missing.

        A new class is named by its most frequent spelling in `value_counts`.
        """
        values = sorted(value_counts, key=lambda value: (-value_counts[value], value))
        return {value: self._normalize_label(value) for value in values}

    def _normalize_label(self, value: str) -> str | None:
        if is_missing_cell(value):
            return None
        spelling = strip_zero_fraction(unicodedata.normalize("NFC", value.strip()))
        if spelling in self._known_names:
            return spelling
        return self._spellings.setdefault(_fold_label(value), spelling)
