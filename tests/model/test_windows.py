import random
from types import SimpleNamespace

import numpy as np
import pytest

from spamnb import SpamFilter, token_flags
from spamnb.model.windows import score_with_windows
from spamnb.sparse.csr import CsrArrays

HAM_WORDS, SPAM_WORDS = ([f"{prefix}{n}" for n in range(300)] for prefix in ("agenda", "casino"))


def make_text(words, word_count, seed):
    return " ".join(random.Random(seed).choices(words, k=word_count))


def make_mail(*texts):
    return f"From: sender@example.org\nSubject: note\n\n{' '.join(texts)}\n".encode()


@pytest.fixture(scope="module")
def spam_filter():
    spam_filter = SpamFilter()
    for seed in range(60):
        spam_filter.learn(make_mail(make_text(HAM_WORDS, 80, seed)), "ham")
        spam_filter.learn(make_mail(make_text(SPAM_WORDS, 80, seed)), "spam")
    return spam_filter


@pytest.mark.parametrize("padding_count", [50, 400, 5000])
@pytest.mark.parametrize("is_in_front", [True, False])
def test_ham_words_on_one_side_do_not_hide_a_spam(spam_filter, padding_count, is_in_front):
    texts = [make_text(SPAM_WORDS, 70, 100), make_text(HAM_WORDS, padding_count, 101)]
    message = make_mail(*(reversed(texts) if is_in_front else texts))
    assert spam_filter.classify(message).label == "spam"


def test_long_ham_with_a_few_spam_words_at_the_end_is_ham(spam_filter):
    message = make_mail(make_text(HAM_WORDS, 400, 100), make_text(SPAM_WORDS, 8, 101))
    assert spam_filter.classify(message).label == "ham"


def test_explanation_has_the_clues_of_the_window_that_decided(spam_filter):
    message = make_mail(make_text(HAM_WORDS, 400, 100), make_text(SPAM_WORDS, 70, 101))
    verdict, clues = spam_filter.explain(message)
    assert verdict.score == pytest.approx(spam_filter.classify(message).score)
    assert clues and not [clue for clue in clues if "agenda" in clue.token]


@pytest.mark.parametrize(("ham_count", "expected"), [(0, 1), (500, 2), (1000, 2.36), (9000, 2.36)])
def test_window_penalty_falls_with_the_ham_count(ham_count, expected):
    scorer = SimpleNamespace(
        counts=SimpleNamespace(is_spam_task=True, class_sizes=[ham_count, 100]),
        # The rows are the message, its head and its tail.
        score_matrix=lambda X, keys: np.array([[0.0, -9.0], [0.0, -9.0], [0.0, 6.0]]),
    )
    flags = token_flags.TAIL_FLAGS[token_flags.encode_positions(np.array([100]))]
    X = CsrArrays(np.array([0, 1]), np.array([0]), flags=flags)
    assert score_with_windows(scorer, X, None).scores[0] == pytest.approx([0, expected])
