"""Token positions, unseen scripts and base models, on texts of synthetic words."""

import random

import pytest

from spamnb import SpamFilter
from spamnb.errors import ModelError

HAM_WORDS, SPAM_WORDS, SHARED_WORDS = ([f"{prefix}{n}x" for n in range(150)] for prefix in "gsw")
WORDS_BY_SCRIPT = {
    "Chinese": [chr(0x4E00 + n) for n in range(300)],
    "Cyrillic": [a + b + "ть" for a in "бвгджзклмнпрстф" for b in "аеиоуыэюябвгджзклмнп"],
}


def interleave_shared_words(words):
    return [word for pair in zip(words, SHARED_WORDS, strict=True) for word in pair]


HAM_VOCABULARY, SPAM_VOCABULARY = map(interleave_shared_words, (HAM_WORDS, SPAM_WORDS))


def generate_texts(words, text_count, seed, word_count=40):
    generator, weights = random.Random(seed), [1 / (rank + 5) for rank in range(len(words))]
    return [" ".join(generator.choices(words, weights, k=word_count)) for _ in range(text_count)]


def train_filter(extra_spam=(), algorithm=None):
    spam_filter = SpamFilter(algorithm=algorithm)
    ham = generate_texts(HAM_VOCABULARY, 300, seed=0)
    spam = [*generate_texts(SPAM_VOCABULARY, 300, seed=1), *extra_spam]
    spam_filter.learn(ham + spam, ["ham"] * len(ham) + ["spam"] * len(spam))
    return spam_filter


def predict_label_set(spam_filter, texts):
    return {verdict.label for verdict in spam_filter.classify_many(texts)}


@pytest.fixture(scope="module")
def trained_filter():
    return train_filter()


@pytest.mark.parametrize("script", WORDS_BY_SCRIPT)
def test_new_text_in_a_script_seen_only_in_spam_is_not_spam(script):
    words = WORDS_BY_SCRIPT[script]
    spam, ham = generate_texts(words, 20, seed=2), generate_texts(words[::-1], 40, seed=3)
    spam_filter = train_filter(spam)
    assert "spam" not in predict_label_set(spam_filter, ham)
    assert predict_label_set(spam_filter, [f"{text} {words[0]}" for text in spam]) == {"spam"}
    for text in ham[:10]:
        spam_filter.learn([text], ["ham"])
    assert predict_label_set(spam_filter, ham[10:]) == {"ham"}


def test_early_tokens_outweigh_late_tokens(trained_filter):
    [ham] = generate_texts(HAM_WORDS, 1, seed=4, word_count=150)
    [spam] = generate_texts(SPAM_WORDS, 1, seed=5, word_count=150)
    # The spam is in neither window, so that only the position weights matter.
    [edge] = generate_texts(HAM_WORDS, 1, seed=6, word_count=60)
    spam_first_score = trained_filter.classify(f"{edge} {spam} {ham} {edge}").score
    assert spam_first_score > trained_filter.classify(f"{edge} {ham} {spam} {edge}").score + 1


@pytest.mark.parametrize("padding_length", [300, 3000])
def test_spam_is_detected_after_unknown_or_repeated_padding(trained_filter, padding_length):
    spam = generate_texts(SPAM_WORDS, 5, seed=6, word_count=80)
    for padding in (" ".join(f"q{n}x" for n in range(padding_length)), "blah " * padding_length):
        assert predict_label_set(trained_filter, [f"{padding} {text}" for text in spam]) == {"spam"}


@pytest.mark.parametrize("algorithm", ["default", "nbsvm"])
def test_three_corrections_over_a_base_reclassify_only_similar_texts(algorithm):
    base = train_filter(algorithm=algorithm)
    newsletters = [
        f"garden weekly from the allotment society, for members: {text} to leave, write to us"
        for text in generate_texts(HAM_VOCABULARY, 6, seed=7, word_count=20)
    ]
    user_filter = SpamFilter(base=base)
    assert user_filter.classify(newsletters[0]).score == base.classify(newsletters[0]).score < -2
    for newsletter in newsletters[:3]:
        user_filter.learn([newsletter], ["spam"])
    assert predict_label_set(user_filter, newsletters[3:]) == {"spam"}
    assert predict_label_set(user_filter, generate_texts(HAM_VOCABULARY, 50, seed=8)) == {"ham"}


def test_changing_the_base_after_fitting_misclassifies_nothing(trained_filter, tmp_path):
    ham = generate_texts(HAM_VOCABULARY, 20, seed=9)
    spam = generate_texts(SPAM_VOCABULARY, 20, seed=10)
    SpamFilter(tmp_path / "with_base.db", base=trained_filter).learn(spam[:3], ["spam"] * 3)
    with pytest.raises(ModelError, match=r"its base model .* is missing"):
        predict_label_set(SpamFilter(tmp_path / "with_base.db"), ham + spam)
    SpamFilter(tmp_path / "without_base.db").learn(spam[:3], ["spam"] * 3)
    reopened = SpamFilter(tmp_path / "without_base.db", base=trained_filter)
    assert predict_label_set(reopened, ham) == {"ham"}
    assert predict_label_set(reopened, spam) == {"spam"}
