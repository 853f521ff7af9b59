from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from spamnb import NBSVM
from tests.classifiers.support import X


def test_separates_three_classes():
    labels = np.arange(90) % 3
    features = np.column_stack((np.eye(3)[labels], X[:90] > 1))
    assert NBSVM().fit(features[:60], labels[:60]).score(features[60:], labels[60:]) == 1


@pytest.mark.parametrize(
    ("class_count", "expected"),
    [
        (2, [[0.748412, 0.251588], [0.280842, 0.719158]]),
        (3, [[0.637649, 0.113192, 0.249158], [0.230528, 0.648859, 0.120613]]),
    ],
)
def test_version_0_1_file_keeps_its_probabilities_even_if_saved_again(
    class_count, expected, tmp_path
):
    loaded = NBSVM.load(Path(__file__).with_name(f"nbsvm-0.1-{class_count}-classes.npz"))
    loaded.save(tmp_path / "saved")
    for model in (loaded, NBSVM.load(tmp_path / "saved")):
        assert_allclose(model.predict_proba(np.eye(12)[:2]), expected, atol=1e-6)
