import numpy as np
import pandas as pd
import pytest

from spamnb.errors import UsageError
from spamnb.labels import encoding


@pytest.mark.parametrize(
    ("labels", "expected_names", "expected_type"),
    [
        (["art", "1", "art"], ["art", "1", "art"], None),
        ([3, 1.0, 2.5, np.int8(-4)], ["3", "1", "2.5", "-4"], "number"),
        ([True, np.False_], ["True", "False"], "boolean"),
    ],
)
def test_labels_round_trip_through_class_names(labels, expected_names, expected_type):
    names, label_type = encoding.to_class_names(labels)
    assert (names, label_type) == (expected_names, expected_type)
    assert [encoding.to_label(name, label_type) for name in names] == labels


@pytest.mark.parametrize(
    ("labels", "task", "expected"),
    [
        ([1, 0], "spam", (["spam", "ham"], None)),
        (["Junk", b"inbox"], None, (["spam", "ham"], None)),
        (["Junk", b"inbox"], "classes", (["Junk", "inbox"], None)),
        ([1, 0, 2], "spam", (["1", "0", "2"], "number")),
        ([1, 0], None, (["1", "0"], "number")),
        (["Yes", "No"], None, (["Yes", "No"], None)),
    ],
)
def test_task_decides_whether_labels_are_renamed(labels, task, expected):
    assert encoding.to_class_names(labels, task) == expected


@pytest.mark.parametrize("missing", [None, " ", b"", np.nan, pd.NA, pd.NaT], ids=repr)
def test_missing_label_error_names_the_row(missing):
    with pytest.raises(UsageError, match="row 2 "):
        encoding.to_class_names(["a", "a", missing])


def test_unhashable_label_is_rejected():
    with pytest.raises(UsageError, match="one value"):
        encoding.to_class_names([["a", "b"]])


def test_class_array_is_sorted_and_keeps_integers():
    classes = encoding.to_class_array([10, 2.0, 10])
    assert (classes.tolist(), classes.dtype) == ([2, 10], np.int64)
    with pytest.raises(UsageError, match="int and str"):
        encoding.to_class_array([1, "a"])


def test_ham_and_spam_have_the_first_class_indices():
    names = ["work", "spam", "art", "work"]
    classes = encoding.order_classes(names)
    assert classes == ["ham", "spam", "art", "work"]
    assert encoding.encode_labels(names, classes).tolist() == [3, 1, 2, 3]
