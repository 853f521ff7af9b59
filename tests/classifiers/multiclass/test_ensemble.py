import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax

from spamnb.classifiers.multiclass import ensemble


def test_softmax_weights_equal_the_scipy_optimum():
    random = np.random.default_rng(0)
    scores = 3 * random.normal(size=(3, 300, 4))
    labels = (scores[0] - scores[1] / 3 + random.gumbel(size=(300, 4))).argmax(axis=1)

    def compute_loss(weights):
        log_probabilities = log_softmax(np.tensordot(weights, scores, 1), axis=1)
        penalty = ensemble._PRIOR_PRECISION @ (weights - ensemble.PRIOR_WEIGHTS) ** 2 / 2
        return penalty - log_probabilities[np.arange(300), labels].sum()

    bounds = [(minimum, None) for minimum in ensemble._MIN_WEIGHTS]
    expected = minimize(compute_loss, np.ones(3), bounds=bounds).x
    actual = ensemble.fit_softmax_weights(scores, labels, np.ones(len(labels)))
    assert actual == pytest.approx(expected, abs=0.005)
