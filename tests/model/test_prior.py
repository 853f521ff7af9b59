import random

import pytest

from spamnb import SpamFilter

HAM_WORDS = "kernel patch compiler thread merge branch socket parser buffer release".split()
SPAM_WORDS = "winner lottery prize bitcoin urgent claim million inheritance jackpot bonus".split()
SHOP_TEXT = "thank you for your order payment receipt shipped account total delivery tracking"
RECEIPT_TEXT = "Thank you for your order. Your payment is received, and your order has shipped."


def make_mail(text):
    return f"From: sender@example.org\nSubject: note\n\n{text}\n".encode()


def train_filter(make_document):
    """Return a filter that has seen the words of a receipt only in spam."""
    spam_filter, generator = SpamFilter(), random.Random(0)
    for _ in range(40):
        spam_text = " ".join(generator.choices(SPAM_WORDS, k=12))
        spam_filter.learn(make_document(f"{SHOP_TEXT} {spam_text}"), "spam")
        spam_filter.learn(make_document(" ".join(generator.choices(HAM_WORDS, k=20))), "ham")
    return spam_filter


@pytest.fixture(scope="module")
def mail_filter():
    return train_filter(make_mail)


def test_mail_model_does_not_junk_a_receipt_and_still_junks_spam(mail_filter):
    assert mail_filter.classify(make_mail(RECEIPT_TEXT)).label != "spam"
    assert mail_filter.classify(make_mail(f"{SHOP_TEXT} {' '.join(SPAM_WORDS)}")).label == "spam"


def test_text_model_has_no_prior():
    assert train_filter(str).classify(RECEIPT_TEXT).label == "spam"


def test_prior_is_not_in_the_counts(mail_filter):
    clues = mail_filter.explain(make_mail(RECEIPT_TEXT)).clues
    counts = [clue.counts for clue in clues if clue.token == "your order"]
    assert counts == [{"ham": 0, "spam": 40}]


def test_learned_spam_overrides_the_prior():
    spam_filter = train_filter(make_mail)
    for number in range(5):
        spam_filter.learn(make_mail(f"{RECEIPT_TEXT} {number}"), "spam")
    assert spam_filter.classify(make_mail(RECEIPT_TEXT)).label == "spam"


def test_disclaimer_that_only_spam_had_does_not_junk_a_long_ham():
    disclaimer = (
        "This message is confidential and for information only. It is not investment advice, or an"
        " offer or solicitation to buy or sell any security. If you are not the intended recipient,"
        " please notify the sender immediately and delete it. We accept no liability for errors or"
        " omissions, and make no representation as to its accuracy or completeness at any time."
    )
    spam_filter, generator = SpamFilter(), random.Random(0)
    for _ in range(40):
        spam_text = " ".join(generator.choices(SPAM_WORDS, k=40))
        spam_filter.learn(make_mail(f"{spam_text} {disclaimer}"), "spam")
        spam_filter.learn(make_mail(" ".join(generator.choices(HAM_WORDS, k=80))), "ham")
    ham_text = " ".join(generator.choices(HAM_WORDS, k=150))
    assert spam_filter.classify(make_mail(f"{ham_text} {disclaimer}")).label != "spam"
