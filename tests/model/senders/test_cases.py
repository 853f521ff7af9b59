"""Each message of tests/cases/senders gets its expected label and reason."""

import json
import re
from functools import cache

import pytest

from spamnb import SpamFilter, read_sources
from tests.model.senders.support import SENDER_CASES, train_senders

EXPECTED = json.loads((SENDER_CASES / "expected.json").read_text())["cases"]
COMMON_FIELDS = "today, common fields"
CORPUS_NAMES = ("today", COMMON_FIELDS, "bench/spamassassin")

_OTHER_FIELD = re.compile(
    rb"(?im)^(?!(?:from|reply-to|subject|date|message-id|mime-version|content-[\w-]+):)"
    rb"[!-9;-~]+:.*\n(?:[ \t].*\n)*"
)


def keep_common_fields(message):
    end = re.search(rb"\n\r?\n|\Z", message).start() + 1
    return _OTHER_FIELD.sub(b"", message[:end]) + message[end:]


@pytest.fixture(scope="module")
def get_filter(corpora):
    @cache
    def train_filter(corpus_name, training):
        spam_filter = SpamFilter()
        if corpus_name == COMMON_FIELDS:
            messages = read_sources(corpora / "today").read_labelled()
            spam_filter.learn(m._replace(data=keep_common_fields(m.data)) for m in messages)
        else:
            spam_filter.train(corpora / corpus_name)
        return train_senders(spam_filter, ()) if training == "senders" else spam_filter

    return train_filter


@pytest.mark.parametrize("name", [n for n, case in EXPECTED.items() if case["train"] == "senders"])
def test_rule_case_with_the_sample_mail(name):
    verdict = train_senders(SpamFilter()).classify(SENDER_CASES / name)
    assert verdict.label in EXPECTED[name]["labels"]
    assert verdict.reason == EXPECTED[name]["reason"]


@pytest.mark.slow
@pytest.mark.parametrize("name", EXPECTED)
@pytest.mark.parametrize("corpus_name", CORPUS_NAMES)
def test_case_with_a_public_corpus(get_filter, corpus_name, name):
    case, message = EXPECTED[name], (SENDER_CASES / name).read_bytes()
    if corpus_name == COMMON_FIELDS and case["train"] == "corpus":
        message = keep_common_fields(message)
    verdict = get_filter(corpus_name, case["train"]).classify(message)
    assert verdict.reason == case["reason"]
    assert verdict.label in case["labels"]
