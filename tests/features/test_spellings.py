import pytest

from spamnb import Tokenizer, Vectorizer
from spamnb.features.feature_set import FeatureSet
from spamnb.mail.message import parse_message
from tests.features.support import read_case_texts

PERSIAN_WORD = "کیف"


@pytest.mark.parametrize("name", ["turkish_case", "arabic_spellings", "persian_letters"])
def test_spellings_give_the_same_tokens(name):
    texts = read_case_texts(name)
    for feature_set in map(FeatureSet, ["words", "filter", "topics"]):
        first, *others = feature_set.tokenize(texts).to_lists()
        assert first and others == [first] * (len(texts) - 1)
    assert len({tuple(Tokenizer(analyzer="char_wb")(text)) for text in texts}) == 1


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("İNDİRİM İÇİN", ["indirim", "için"]),
        ("KAZANDINIZ kazandınız", ["kazandiniz"] * 2),
        ("שָׁלוֹם", ["שלום"]),
        ("۱۲ ١٢", ["١٢"] * 2),
        ("Subject: İyi\nFrom: İpek\n\n", ["iyi", "subject:iyi", "from:ipek"]),
        ("żółć są", ["żółć", "są"]),
    ],
)
def test_folded_tokens(text, expected):
    assert Tokenizer()(text) == expected


@pytest.mark.parametrize(
    "options", [{"kind": "simple"}, {"lowercase": False}, {"fold_spellings": False}]
)
def test_options_that_keep_the_spelling(options):
    assert Tokenizer(**options)(PERSIAN_WORD) == [PERSIAN_WORD]


def test_subject_that_the_identity_hashes_is_not_folded():
    subject = f"İı جـَائزة {PERSIAN_WORD}"
    assert parse_message(f"Subject: {subject}\n\n").subject == subject


def test_given_tokens_and_stop_words_match_in_their_own_spelling():
    assert Vectorizer(vocabulary=[PERSIAN_WORD]).transform([PERSIAN_WORD]).sum() == 1
    assert Vectorizer(stop_words=["nasıl"]).fit(["nasıl iyi"]).vocabulary_.tokens == ["iyi"]


@pytest.mark.parametrize(("fold", "expected"), [(False, [[1], [0]]), (True, [[1], [1]])])
def test_loaded_vectorizer_keeps_the_spelling_of_its_vocabulary(fold, expected, tmp_path):
    vectorizer = Vectorizer(tokenizer="text" if fold else "simple").fit([PERSIAN_WORD])
    vectorizer.tokenizer_ = "text"
    vectorizer.save(tmp_path / "words.npz")
    matrix = Vectorizer.load(tmp_path / "words.npz").transform([PERSIAN_WORD, "كيف"])
    assert matrix.toarray().tolist() == expected
