import pytest

from spamnb import Tokenizer
from spamnb.features.feature_set import FeatureSet
from tests.features.support import read_case_texts


@pytest.mark.parametrize("name", ["words", "filter", "topics"])
def test_texts_that_differ_in_an_emoticon_or_flag_have_different_tokens(name):
    token_lists = FeatureSet(name, "text").tokenize(read_case_texts("emoticons_and_flags"))
    assert len(set(map(frozenset, token_lists.to_lists()))) == 4


@pytest.mark.parametrize(
    "emoticon", r":) :-( ;) ;-) :'( :D :-P =) :/ :\ :| :] :o :* <3 </3 ^_^ -_- 🇩🇪".split()
)
def test_emoticon_is_one_token(emoticon):
    assert Tokenizer("text")(emoticon) == [emoticon.lower()]
    assert Tokenizer("text", lowercase=False)(f"a {emoticon} b") == ["a", emoticon, "b"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("thanks:))) ok!:D", "thanks :) ok :d"),
        ("go🇩🇪🇧🇷now", "go 🇩🇪 🇧🇷 now"),
        ("tel:(555) for(;;) C:/ :/b <30 <3.5 :done", "tel 555 for c b 30 3 5 done"),
    ],
)
def test_emoticon_boundaries(text, expected):
    assert Tokenizer("text")(text) == expected.split()
