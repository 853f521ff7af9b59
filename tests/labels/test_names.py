from collections import Counter

import pytest

from spamnb.labels.names import LabelNormalizer, normalize_spam_label, parse_spam_label


@pytest.mark.parametrize(
    ("expected", "values"),
    [
        ("spam", [" SPAM ", "ｓｐａｍ", "Junk E-mail", "Phishing Email", "垃圾邮件", "1.0", "Yes"]),
        ("ham", ["Ham.", "not_spam", "non-spam", "Safe Email", "Posteingang", "0", "FALSE"]),
        (None, ["", "2", "-1", "sport", "spam and eggs"]),
    ],
)
def test_parse_spam_label_recognizes_synonyms(expected, values):
    assert list(map(parse_spam_label, values)) == [expected] * len(values)


def test_truth_values_can_be_disabled():
    assert parse_spam_label("1", truth_values=False) is None
    assert parse_spam_label("junk", truth_values=False) == "spam"


def test_normalizer_names_a_class_by_its_most_frequent_spelling():
    normalizer = LabelNormalizer()
    names = normalizer.normalize_labels(Counter({"art": 1, "Art ": 2, "1.0": 1, "NaN": 1}))
    assert names == {"art": "Art", "Art ": "Art", "1.0": "1", "NaN": None}
    assert normalizer.normalize_labels(Counter({"ART": 9})) == {"ART": "Art"}


def test_true_is_ham_inverts_only_truth_values():
    labels = [normalize_spam_label(cell, true_is_ham=True) for cell in ("1", "no", "junk")]
    assert labels == ["ham", "spam", "spam"]
