import numpy as np
from numpy.testing import assert_allclose

from spamnb import BernoulliNB


def test_unsmoothed_joint_probability_with_a_token_in_every_sample_of_a_class():
    model = BernoulliNB(alpha=0).fit([[1, 1, 0], [1, 0, 0], [1, 1, 1], [0, 0, 0]], list("aabb"))
    assert_allclose(np.exp(model.predict_joint_log_proba([[1, 1, 0]])), [[1 / 4, 1 / 16]])
