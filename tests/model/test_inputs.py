import email

import numpy as np
import pandas as pd
import polars as pl
import pytest

from spamnb import SpamFilter, SpamnbError
from tests.model.support import TOPIC_TEXTS
from tests.support import HAM, SPAM


def test_bytes_str_path_and_email_message_get_the_same_verdict(model, tmp_path):
    (tmp_path / "m").write_bytes(SPAM)
    forms = [SPAM, SPAM.decode(), tmp_path / "m", email.message_from_bytes(SPAM)]
    verdicts = {verdict[:3] for verdict in SpamFilter(model).classify_many(forms)}
    assert [label for label, *_ in verdicts] == ["spam"]
    assert SpamFilter(model).classify(HAM).label == "ham"


@pytest.mark.parametrize("labels", [["spam"], ["spam", "ham", "ham"], ["spam", "eggs"], None])
def test_invalid_labels_raise_and_leave_the_model_unchanged(model, labels):
    with pytest.raises(ValueError, match="label"):
        SpamFilter(model).learn([SPAM, HAM], labels)
    assert SpamFilter(model).messages == {"ham": 20, "spam": 20}


def test_equal_texts_in_one_call_are_distinct_documents():
    spam_filter, labels = SpamFilter(), ["ham"] * 99 + ["spam"]
    assert spam_filter.learn(["thanks"] * 100, labels) == {"learned": 100}
    assert spam_filter.messages == {"ham": 99, "spam": 1}
    assert spam_filter.learn(["thanks"] * 100, labels) == {"known": 100}
    assert spam_filter.forget(["thanks", "thanks\n", " thanks"]) == {"forgotten": 3}


@pytest.mark.parametrize("algorithm", ["default", "multinomial"])
@pytest.mark.parametrize("to_column", [list, np.array, pd.Series, pl.Series])
def test_numeric_labels_keep_their_type(tmp_path, algorithm, to_column):
    SpamFilter(tmp_path / "m.db", algorithm=algorithm).learn(
        to_column(TOPIC_TEXTS), to_column([0, 1, 10] * 30)
    )
    spam_filter = SpamFilter(tmp_path / "m.db")
    spam_filter.learn("more soup", 1.0)
    assert spam_filter.messages == {0: 30, 1: 31, 10: 30}
    verdicts = list(spam_filter.classify_many(to_column(["soup with bread", "oil paint"])))
    assert [(type(v.label), v.label) for v in verdicts] == [(int, 1), (int, 10)]
    assert list(verdicts[0].probabilities) == [0, 1, 10]


@pytest.mark.parametrize("labels", [[0, 1], [False, True], [0.0, 1.0], ["Ham", "JUNK"]])
def test_binary_labels_are_mapped_to_ham_and_spam(labels):
    spam_filter = SpamFilter(task="spam")
    spam_filter.learn([HAM, SPAM], labels)
    assert spam_filter.label_of(SPAM) == "spam"


FRAME = pd.DataFrame({"text": ["a", "b"], "y": ["ham", "spam"]})


@pytest.mark.parametrize(
    ("call", "expected_message"),
    [
        (lambda f: f.learn(FRAME, FRAME.y), "whole table"),
        (lambda f: f.learn(pl.DataFrame({"text": ["a"]}), "ham"), "whole table"),
        (lambda f: f.learn(FRAME.text, FRAME[["y"]]), "whole table"),
        (lambda f: list(f.classify_many(FRAME)), "whole table"),
        (lambda f: f.classify(FRAME.text), "classify_many"),
        (lambda f: f.train(FRAME.text, FRAME.y), r"learn\(texts, labels\)"),
        (lambda f: f.export("x.jsonl"), r"open\('x.jsonl', 'w'\)"),
        (lambda f: f.import_("x.jsonl"), "open file"),
        (lambda f: f.learn(["a", np.nan], "ham"), "row 1 .* missing"),
        (lambda f: f.learn(pd.Series(["a", None], dtype="string"), "ham"), "row 1 .* missing"),
        *(
            (lambda f, v=v: f.learn(["a", "b"], ["ham", v]), "row 1 .* no label")
            for v in (None, np.nan, pd.NA, "")
        ),
    ],
)
def test_invalid_arguments_raise_a_specific_error_and_leave_the_model_unchanged(
    model, call, expected_message
):
    with pytest.raises(SpamnbError, match=expected_message):
        call(SpamFilter(model))
    assert SpamFilter(model).messages == {"ham": 20, "spam": 20}
