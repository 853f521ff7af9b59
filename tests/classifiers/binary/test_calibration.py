import numpy as np
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression

from spamnb.classifiers.binary.calibration import fit_calibration


def test_calibration_equals_weighted_logistic_regression_on_a_large_sample():
    random = np.random.default_rng(0)
    labels, weights = np.arange(40_000) % 2, random.integers(1, 4, 40_000).astype(float)
    scores = random.normal(labels - 0.3, 0.6)
    reference = LogisticRegression(C=1e6).fit(scores[:, None], labels, weights)
    slope, intercept, *_ = fit_calibration(scores, labels, weights, np.bincount(labels, weights))
    assert_allclose([slope, intercept], [reference.coef_[0, 0], reference.intercept_[0]], atol=0.01)
