"""The identity of a document does not depend on what the model holds."""

import io
from itertools import permutations

import pytest

from spamnb import SpamFilter, TextClassifier, read_sources
from tests.model.support import export_model, read_identities, write_table
from tests.support import SAMPLE_MAIL_DIRECTORY, run_json

WHOLE_MESSAGE = (
    "Received: from a.example.com by b.example.com\nMessage-ID: <1@example.com>\n"
    "From: team@example.com\nTo: reader@example.com\nSubject: Agenda\n\nThe budget is first."
)
ATTACHMENT_ONLY = "From: ann@example.com\nSubject: Photo\nContent-Type: image/png\n\niVBORw0KGgo="
HEADER_LIKE_TEXTS = [
    "From: the front desk. Your parcel has arrived.",
    "From: visitor@example.com\n\nIs the library open on Saturday?",
    "From: ann@example.com\nTo: shop@example.com\nMessage: where is my order?",
    "To: the night shift\n\nPlease lock the door.",
    "Subject: no body",
    "Subject: Lunch\n\nShall we meet at noon?",
    ATTACHMENT_ONLY,
    WHOLE_MESSAGE,
]
# Most are plain, so that a new model parses them all as text.
TEXTS = [*HEADER_LIKE_TEXTS, *(f"plain text number {n}" for n in range(40))]
LABELS = ["ham", "spam"] * (len(TEXTS) // 2)
# Pairs of texts that are not mail, and would have one identity if they were.
SIMILAR_TEXTS = [
    ("To: ann\n\nSee you at noon", "To: bob\n\nSee you at noon"),
    ("To: ann\n\nSee you at noon", "See you at noon"),
    ("From: ann\nTo: bob\n\nSee you at noon", "From: ann\n\nSee you at noon"),
    ("From: ann\nTo: shop\nMessage: refund", "From: ann\nTo: shop\nMessage: invoice"),
    ("From: ann\nSubject: hi\nMessage: refund", "From: ann\nSubject: hi\nMessage: invoice"),
]


@pytest.fixture(params=["table", "str", "bytes"])
def documents(request, tmp_path):
    """`TEXTS` in one of the forms that `learn` and `forget` take."""
    if request.param == "table":
        return read_sources(write_table(tmp_path / "t.csv", zip(TEXTS, LABELS, strict=True)))
    return TEXTS if request.param == "str" else [text.encode() for text in TEXTS]


def create_filter(state):
    """Return a filter that is `empty`, or holds `text` or `mail`."""
    spam_filter = SpamFilter(algorithm="multinomial")
    if state == "mail":
        spam_filter.train(SAMPLE_MAIL_DIRECTORY)
    elif state == "text":
        spam_filter.learn(["good morning", "win cash"], ["ham", "spam"])
    return spam_filter


def test_retraining_a_table_after_mail_counts_no_row_twice(tmp_path):
    table = write_table(tmp_path / "t.csv", zip(TEXTS, LABELS, strict=True))
    assert run_json("train", table)[0]["learned"] == len(TEXTS)
    run_json("train", SAMPLE_MAIL_DIRECTORY)
    assert run_json("train", table)[0]["known"] == len(TEXTS)
    (outcomes,) = run_json("forget", table)
    assert outcomes["forgotten"] == len(TEXTS)
    assert outcomes["messages"] == {"ham": 20, "spam": 20}


@pytest.mark.parametrize("state", ["empty", "text", "mail"])
def test_identities_are_equal_for_every_model_state_and_input_form(
    documents, state, optional_executor
):
    expected, spam_filter = create_filter("empty"), create_filter(state)
    expected.learn(TEXTS, LABELS)
    initial = read_identities(spam_filter) if state != "empty" else set()
    assert spam_filter.learn(documents, LABELS, optional_executor) == {"learned": len(TEXTS)}
    assert read_identities(spam_filter) - initial == read_identities(expected)


def test_documents_are_found_after_a_text_model_becomes_a_mail_model(documents, optional_executor):
    spam_filter = create_filter("empty")
    spam_filter.learn(documents, LABELS, optional_executor)
    spam_filter.train(SAMPLE_MAIL_DIRECTORY)
    assert list(map(spam_filter.label_of, documents)) == LABELS
    assert spam_filter.learn(documents, LABELS, optional_executor) == {"known": len(TEXTS)}
    assert spam_filter.forget(documents, optional_executor) == {"forgotten": len(TEXTS)}
    assert read_identities(spam_filter) == read_identities(create_filter("mail"))
    assert spam_filter.info()["integrity"] == "ok"


def test_documents_are_found_after_a_mail_model_becomes_a_text_model(documents):
    spam_filter = create_filter("mail")
    spam_filter.learn(documents, LABELS)
    spam_filter.forget(read_sources(SAMPLE_MAIL_DIRECTORY))
    spam_filter.learn([f"filler {n}" for n in range(100)], "ham")
    assert list(map(spam_filter.label_of, documents)) == LABELS
    assert spam_filter.forget(documents) == {"forgotten": len(TEXTS)}
    assert spam_filter.messages == {"ham": 100, "spam": 0}


def test_every_order_of_training_runs_stores_the_same_identities(tmp_path):
    rows = list(zip(TEXTS, LABELS, strict=True))
    tables = write_table(tmp_path / "a.csv", rows), write_table(tmp_path / "b.csv", rows[:8])
    identity_sets = []
    for sources in permutations([*tables, SAMPLE_MAIL_DIRECTORY]):
        spam_filter = create_filter("empty")
        for source in sources:
            spam_filter.train(source)
        identity_sets.append(read_identities(spam_filter))
    assert identity_sets == [identity_sets[0]] * 6
    assert len(identity_sets[0]) == len(TEXTS) + 40


def test_merge_and_import_match_documents_across_text_and_mail_models(documents):
    text_filter, mail_filter = create_filter("empty"), create_filter("mail")
    for spam_filter in (text_filter, mail_filter):
        spam_filter.learn(documents, LABELS)
    assert mail_filter.merge(text_filter) == {"known": len(TEXTS)}
    outcomes = text_filter.import_(io.StringIO(export_model(mail_filter)))
    assert outcomes == {"known": len(TEXTS), "learned": 40}
    assert text_filter.forget(documents) == {"forgotten": len(TEXTS)}
    assert text_filter.messages == {"ham": 20, "spam": 20}


@pytest.mark.parametrize("state", ["text", "mail"])
@pytest.mark.parametrize("convert", [str, str.encode], ids=["str", "bytes"])
@pytest.mark.parametrize("pair", SIMILAR_TEXTS)
def test_texts_that_differ_only_in_a_header_like_line_are_distinct(state, convert, pair):
    spam_filter = create_filter(state)
    for first, second in permutations(map(convert, pair)):
        spam_filter.learn(first, "ham")
        assert spam_filter.label_of(second) is None
        assert spam_filter.forget(second) == {"unknown": 1}
        assert spam_filter.learn(second, "spam") == {"learned": 1}
        assert spam_filter.learn(second, "spam") == {"known": 1}
        assert [spam_filter.label_of(text) for text in (first, second)] == ["ham", "spam"]
        assert spam_filter.forget([first, second]) == {"forgotten": 2}


@pytest.mark.parametrize("pair", SIMILAR_TEXTS)
def test_partial_fit_keeps_texts_with_different_header_like_lines(pair):
    for first, second in permutations(pair):
        classifier = TextClassifier().fit([first], ["a"]).partial_fit([second], ["b"])
        assert classifier.predict_proba([first]).min() > 0


@pytest.mark.parametrize("state", ["text", "mail"])
@pytest.mark.parametrize("message", [WHOLE_MESSAGE, ATTACHMENT_ONLY, "Subject: no body\n"])
def test_delivered_copy_of_mail_has_the_same_identity(state, message):
    spam_filter = create_filter(state)
    spam_filter.learn(message, "ham")
    delivered = f"Received: by mx.example.com\n{message}".replace("\n", "\r\n").encode()
    assert spam_filter.learn(delivered, "spam") == {"moved": 1}
