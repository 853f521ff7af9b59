import pytest

from spamnb import SpamFilter
from tests.model.support import TOPIC_TEXTS
from tests.support import SAMPLE_MAIL_DIRECTORY

SPAM_COMMENT = "Claim your free cash prize at my channel"
FORM_PREFIX = "From: ann@example.com\nTo: shop@example.com\nMessage: "
HEADER_PREFIXES = [
    FORM_PREFIX,
    "Subject: hi\nContent-Type: image/png\n\n",
    "Message-ID: <1@example.com>\nContent-Type: image/png\n\n",
    "Subject: hi\nContent-Transfer-Encoding: base64\n\n",
    "Content-Type: text/html\n\n<!-- ",
]


@pytest.fixture(scope="module", params=["default", "multinomial"])
def comment_filter(request):
    spam_filter = SpamFilter(algorithm=request.param)
    spam = [f"{SPAM_COMMENT} {n}" for n in range(50)]
    ham = [f"What a lovely song, number {n}" for n in range(50)]
    spam_filter.learn(spam + ham, ["spam"] * 50 + ["ham"] * 50)
    return spam_filter


@pytest.mark.parametrize("convert", [str, str.encode])
@pytest.mark.parametrize("prefix", HEADER_PREFIXES)
def test_text_model_tokenizes_the_text_after_a_header_like_prefix(comment_filter, prefix, convert):
    assert comment_filter.classify(convert(prefix + SPAM_COMMENT)).label == "spam"


def test_contact_forms_are_trained_as_plain_text():
    spam_filter = SpamFilter(algorithm="multinomial")
    outcomes = spam_filter.learn([FORM_PREFIX + text for text in TOPIC_TEXTS], ["a", "b", "c"] * 30)
    assert outcomes == {"learned": 90}
    assert spam_filter.classify("soup").label == "b"
    assert spam_filter.forget(FORM_PREFIX + TOPIC_TEXTS[0]) == {"forgotten": 1}


def test_mail_model_parses_a_str_as_mail():
    spam_filter = SpamFilter()
    files = sorted(SAMPLE_MAIL_DIRECTORY.glob("*/*"))
    spam_filter.learn([file.read_text() for file in files], [file.parent.name for file in files])
    encoded = "Subject: a\nContent-Transfer-Encoding: base64\n\nRnJlZSBjYXNoIQ==\n"
    assert "cash" in [clue.token for clue in spam_filter.explain(encoded).clues]
    assert spam_filter.train(SAMPLE_MAIL_DIRECTORY) == {"known": 40}
