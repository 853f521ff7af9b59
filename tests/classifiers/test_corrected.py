import numpy as np
import pytest
from scipy.sparse import csr_matrix

from spamnb import NBSVM, CorrectedNB
from tests.classifiers.support import generate_spam_matrix


def test_fit_counts_a_matrix_as_sets_of_words():
    model = CorrectedNB().fit(csr_matrix([[0, 0, 0], [2, 0, 1], [0, 0, 5]]), [0, 1, 1])
    assert model.feature_count_.tolist() == [[0, 0, 0], [1, 0, 2]]


@pytest.mark.parametrize("classifier_class", [CorrectedNB, NBSVM])
@pytest.mark.parametrize("X", [np.zeros((4, 3)), np.eye(4)], ids=["empty rows", "disjoint rows"])
def test_scores_are_finite_without_shared_features(classifier_class, X):
    assert np.isfinite(classifier_class().fit(X, [0, 1, 0, 1]).decision_function(X)).all()


@pytest.mark.parametrize("class_count", [2, 3])
def test_save_and_load_preserve_probabilities(class_count, tmp_path):
    X, _ = generate_spam_matrix(60)
    original = CorrectedNB().fit(X, np.arange(60) % class_count)
    original.save(tmp_path / "saved")
    loaded = CorrectedNB.load(tmp_path / "saved")
    assert (loaded.predict_proba(X) == original.predict_proba(X)).all()
