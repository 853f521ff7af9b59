"""The accuracy of stored models on the public corpora."""

import random

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from spamnb import SpamFilter
from spamnb.evaluation.metrics import compute_calibration_error
from tests.model.support import read_columns

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def spamassassin_corpus(corpora):
    files = sorted(corpora.glob("bench/spamassassin/*/*"), key=lambda file: file.name)
    is_spam = np.array([file.parent.name == "spam" for file in files])
    return np.array([file.read_bytes() for file in files], object), is_spam


@pytest.mark.parametrize("algorithm", ["default", "nbsvm"])
def test_spamassassin_auc_and_calibration_error_are_within_limits(spamassassin_corpus, algorithm):
    messages, is_spam = spamassassin_corpus
    spam_filter = SpamFilter(algorithm=algorithm, task="spam")
    spam_filter.learn(messages[::2], is_spam[::2])
    scores = np.array([verdict.score for verdict in spam_filter.classify_many(messages[1::2])])
    assert roc_auc_score(is_spam[1::2], scores) > 0.999
    assert compute_calibration_error(scores, is_spam[1::2]) < 0.02


@pytest.mark.parametrize(
    ("ham_count", "spam_count"), [(1, 1), (3, 3), (10, 10), (3, 1000), (20, 1000)]
)
def test_small_or_imbalanced_training_set_gives_few_false_positives(
    spamassassin_corpus, ham_count, spam_count
):
    messages, is_spam = spamassassin_corpus
    ham, spam, generator = list(messages[~is_spam]), list(messages[is_spam]), random.Random(0)
    false_positives = []
    for _ in range(3):
        spam_filter = SpamFilter()
        spam_filter.learn(generator.sample(ham[500:], ham_count), "ham")
        spam_filter.learn(generator.sample(spam, spam_count), "spam")
        false_positives += [
            verdict.label == "spam" for verdict in spam_filter.classify_many(ham[:500])
        ]
    assert np.mean(false_positives) < 0.01


def test_banking77_is_accurate_and_calibrated_and_has_few_suspects(corpora):
    texts, labels = read_columns(corpora / "topics/banking77_train.csv")
    spam_filter = SpamFilter()
    spam_filter.learn(texts[::2], labels[::2])
    verdicts = list(spam_filter.classify_many(texts[1::2]))
    is_correct = np.array([verdict.label for verdict in verdicts]) == labels[1::2]
    assert is_correct.mean() > 0.87
    assert np.mean([v.probability for v in verdicts]) == pytest.approx(is_correct.mean(), abs=0.03)
    assert len(spam_filter.audit()) < 0.02 * len(texts[::2])
