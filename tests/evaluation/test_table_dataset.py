import pytest

from spamnb import evaluate
from tests.support import TABLES


@pytest.mark.parametrize("algorithm", ["gaussian", "categorical"])
def test_feature_table_is_evaluated_and_reported(algorithm, tmp_path):
    result = evaluate(TABLES / "iris.csv", algorithm=algorithm, seed=0, report=tmp_path / "r.html")
    assert result.tests == 150 and result.error_rate < 0.12
    assert "Learning curve" in (tmp_path / "r.html").read_text(encoding="utf-8")
