import time
from contextlib import contextmanager

import pytest

from spamnb import SpamFilter, SpamnbError
from tests.support import SAMPLE_MAIL_DIRECTORY, SPAM, generate_messages


@contextmanager
def shift_clock_back(days):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(time, "time", lambda now=time.time: now() - days * 86400)
        yield


def test_prune_forgets_the_oldest_messages_exactly(model):
    spam_filter = SpamFilter(model)
    original_verdict = spam_filter.classify(SPAM)
    with shift_clock_back(10):
        spam_filter.learn(generate_messages(600), "ham")
    size = model.stat().st_size
    assert 0 < spam_filter.prune(size=size // 2)["forgotten"] < 600
    assert model.stat().st_size <= size // 2
    assert not spam_filter.prune(days=11)
    assert spam_filter.prune(days=9)
    assert spam_filter.classify(SPAM) == original_verdict
    with pytest.raises(SpamnbError, match="too small"):
        spam_filter.prune(size=30_000)
    assert spam_filter.messages == {"ham": 20, "spam": 20}


def test_size_limit_keeps_the_class_ratio(tmp_path):
    spam_filter = SpamFilter(path := tmp_path / "m.db")
    with shift_clock_back(1):
        spam_filter.learn(generate_messages(600, "h"), "ham")
    spam_filter.learn(generate_messages(300, "s"), "spam")
    spam_filter.prune(size=path.stat().st_size // 2)
    assert spam_filter.messages["ham"] == pytest.approx(2 * spam_filter.messages["spam"], rel=0.1)


def test_retraining_resets_the_age_of_a_message():
    spam_filter = SpamFilter()
    with shift_clock_back(400):
        spam_filter.train(SAMPLE_MAIL_DIRECTORY)
        spam_filter.learn(generate_messages(50), "spam")
    spam_filter.train(SAMPLE_MAIL_DIRECTORY)
    assert spam_filter.prune(days=365) == {"forgotten": 50}


@pytest.mark.parametrize("recent_ham_count", [0, 7, 30])
def test_age_limit_that_leaves_too_few_of_a_class_is_refused(recent_ham_count):
    spam_filter = SpamFilter()
    with shift_clock_back(400):
        spam_filter.learn(generate_messages(300, "old"), "ham")
    spam_filter.learn(generate_messages(recent_ham_count, "new"), "ham")
    spam_filter.learn(generate_messages(500, "s"), "spam")
    with pytest.raises(SpamnbError, match=f"would leave {recent_ham_count} ham, 500 spam"):
        spam_filter.prune(days=365)
    assert spam_filter.messages == {"ham": 300 + recent_ham_count, "spam": 500}
