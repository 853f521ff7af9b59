import numpy as np
import pytest
from numpy.testing import assert_allclose

from spamnb import GaussianNB
from tests.classifiers.support import X, Y


@pytest.mark.filterwarnings("error")
def test_constant_feature_and_large_offset_do_not_change_probabilities():
    shifted = np.column_stack((X[:, 0] + 1e9, np.full(len(X), 0.1)))
    expected = GaussianNB().fit(X[:, :1], Y).predict_proba(X[:, :1])
    assert_allclose(GaussianNB().fit(shifted, Y).predict_proba(shifted), expected, atol=1e-5)
    assert_allclose(GaussianNB().fit([[1], [1]], [0, 1]).predict_proba([[1], [2]]), 0.5)


def test_variance_is_positive_for_constant_features_and_empty_classes():
    model = GaussianNB().partial_fit([[1], [1]], [0, 0], classes=[0, 1])
    assert_allclose(model.var_, 1e-9)
