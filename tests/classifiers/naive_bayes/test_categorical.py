import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

from spamnb import CategoricalNB


def test_unseen_and_missing_values_are_ignored():
    table = pd.DataFrame({"sky": ["sun", "rain", None, "sun"], "wind": [1, 2, 2, np.nan]})
    model = CategoricalNB().fit(table, list("abba"))
    assert model.categories_ == [["rain", "sun"], [1, 2]]
    expected = CategoricalNB().fit(table[["sky"]], list("abba")).predict_proba([["sun"]])
    for value in (99, "calm", None, np.nan, pd.NA):
        assert_allclose(model.predict_proba([["sun", value]]), expected)


def test_numeric_categories_sort_before_strings():
    model = CategoricalNB().fit([["b"], [10], ["a"], [9]], [0, 0, 1, 1])
    assert model.categories_ == [[9, 10, "a", "b"]]
