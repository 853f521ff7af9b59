"""The textbook examples in corpora/tables."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import naive_bayes
from sklearn.model_selection import train_test_split

from spamnb import BernoulliNB, CategoricalNB, GaussianNB
from tests.support import TABLES


def read_features_and_labels(name):
    frame = pd.read_csv(TABLES / f"{name}.csv")
    return frame.iloc[:, :-1], frame.iloc[:, -1]


@pytest.mark.parametrize(("alpha", "expected"), [(0, [1 / 15, 1 / 45]), (1, [28 / 459, 5 / 153])])
def test_li_hang_joint_probabilities_equal_the_textbook_values(alpha, expected):
    model = CategoricalNB(alpha=alpha, prior_alpha=alpha).fit(*read_features_and_labels("li_hang"))
    assert_allclose(np.exp(model.predict_joint_log_proba([[2, "S"]])), [expected], rtol=1e-12)
    assert model.predict([[2, "S"]]).tolist() == [-1]


def test_marry_posteriors_equal_the_worked_values():
    model = BernoulliNB(alpha=0).fit(*read_features_and_labels("marry"))
    probabilities = model.predict_proba([[0, 1, 1, 1], [1, 0, 1, 0]])
    assert_allclose(probabilities[:, 1], [0.92862, 0.33972], atol=5e-6)


def test_iris_gaussian_equals_sklearn_and_categorical_accepts_unseen_values():
    X_train, X_test, y_train, y_test = train_test_split(
        *read_features_and_labels("iris"), test_size=0.3, random_state=0
    )
    actual = GaussianNB().fit(X_train, y_train).predict_proba(X_test)
    expected = naive_bayes.GaussianNB().fit(X_train, y_train).predict_proba(X_test)
    assert_allclose(actual, expected, rtol=0, atol=1e-9)
    assert set(X_test.petal_length) - set(X_train.petal_length)
    assert CategoricalNB().fit(X_train, y_train).score(X_test, y_test) > 0.85
