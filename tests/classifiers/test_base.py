"""Properties that every public classifier has."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.utils.estimator_checks import check_estimator

import spamnb
from tests.classifiers.support import NAIVE_BAYES_NAMES, X, Y

for_each_classifier = pytest.mark.parametrize("name", [*NAIVE_BAYES_NAMES, "CorrectedNB", "NBSVM"])
TABLE_TYPES = {
    "pandas": pd.DataFrame,
    "polars": pl.DataFrame,
    "arrow_table": pa.table,
    "arrow_batch": pa.record_batch,
    "structured": lambda columns: np.rec.fromarrays(list(columns.values()), names=list(columns)),
}
for_each_table_type = pytest.mark.parametrize("build_table", TABLE_TYPES.values(), ids=TABLE_TYPES)


@for_each_classifier
@pytest.mark.filterwarnings("ignore")
def test_passes_sklearn_estimator_checks(name):
    # As in scikit-learn's own SVMs, an integer weight does not equal repeating a row.
    checks = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
    expected_failures = {} if name in NAIVE_BAYES_NAMES else dict.fromkeys(checks, "not repetition")
    results = check_estimator(getattr(spamnb, name)(), expected_failed_checks=expected_failures)
    assert sum(result["status"] == "passed" for result in results) > 40


@for_each_classifier
def test_save_and_load_preserve_predictions_and_feature_names(name, tmp_path):
    frame, classifier_class = pd.DataFrame(X, columns=list("uvwxyz")), getattr(spamnb, name)
    original = classifier_class().fit(frame, pd.Series(Y))
    original.save(tmp_path / "saved")
    loaded = classifier_class.load(tmp_path / "saved")
    assert (loaded.predict_proba(frame) == original.predict_proba(frame)).all()
    assert loaded.predict(frame).tolist() == original.predict(frame).tolist()
    with pytest.raises(ValueError, match="feature names"):
        loaded.predict(frame[list("zyxwvu")])


@for_each_classifier
@for_each_table_type
def test_table_with_other_column_names_is_refused(name, build_table):
    names = ["u", "v", "w", "column_names", "dtype", "z"]
    columns = dict(zip(names, np.transpose(X), strict=True))
    model = getattr(spamnb, name)().fit(build_table(columns), Y)
    expected = getattr(spamnb, name)().fit(X, Y).predict_proba(X)
    assert model.feature_names_in_.tolist() == names
    for table in (build_table(columns), pd.DataFrame(columns), X):
        assert model.predict_proba(table) == pytest.approx(expected)
    reordered = build_table(dict(reversed(columns.items())))
    with pytest.raises(ValueError, match="feature names"):
        model.predict(reordered)
    if hasattr(model, "partial_fit"):
        with pytest.raises(ValueError, match="feature names"):
            model.partial_fit(reordered, Y)


@for_each_table_type
def test_categories_keep_the_type_of_their_column(build_table):
    table = build_table({"sky": ["sun", "rain"], "wind": [1, 2]})
    model = spamnb.CategoricalNB().fit(table, ["out", "in"])
    assert model.categories_ == [["rain", "sun"], [1, 2]]


def test_predict_with_loss_minimizes_each_samples_expected_loss():
    model = spamnb.MultinomialNB().fit([[3, 1], [1, 3]], ["ham", "spam"])
    samples = [[0, 5], [0, 1], [4, 0]]
    assert model.predict(samples).tolist() == ["spam", "spam", "ham"]
    assert model.predict(samples, loss=[[0, 9], [1, 0]]).tolist() == ["spam", "ham", "ham"]
