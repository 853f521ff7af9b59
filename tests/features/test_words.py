import pytest

from spamnb.features.characters import Symbols, get_mail_alphabet
from spamnb.features.words import WordLimits, hash_tokens, scan_words


def split_texts(*texts, **options):
    data, starts, ends, _, bounds = scan_words(texts, get_mail_alphabet(Symbols.ALL), **options)
    words = [data[start:end].decode() for start, end in zip(starts, ends, strict=True)]
    return [" ".join(words[bounds[index] : bounds[index + 1]]) for index in range(len(texts))]


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (("a", "b c d e f g"), ["a", "b c f g"]),
        (("a", "b c d e"), ["a", "b c d e"]),
        (("a b c d", "e f g", "", "h"), ["a b c", "f g", "", "h"]),
    ],
)
def test_limits_keep_the_head_and_the_tail_of_each_document(texts, expected):
    assert split_texts(*texts, limits=WordLimits(head=3, tail=2)) == expected


def test_prefix_precedes_each_word_of_its_text():
    assert split_texts("a é", "中文", prefixes=["to:", "cc:"]) == ["to:a to:é", "cc:中 cc:文"]


def test_hash_depends_on_every_byte_of_a_long_token():
    tokens = ["a" * offset + "b" + "a" * (99 - offset) for offset in range(100)]
    assert len(set(hash_tokens(tokens))) == 100
