"""`SpamFilter` with the algorithms that take a table of features."""

import io

import pandas as pd
import pytest
from numpy.testing import assert_allclose

from spamnb import CategoricalNB, GaussianNB, SpamFilter, SpamnbError, read_sources
from tests.model.support import export_model
from tests.support import SPAM, TABLES

ESTIMATORS = {"categorical": CategoricalNB, "gaussian": GaussianNB}
IRIS = pd.read_csv(TABLES / "iris.csv")

pytestmark = pytest.mark.parametrize("algorithm", ESTIMATORS)


def write_frame(path, frame):
    frame.to_csv(path, index=False)
    return path


def assert_matches_estimator(spam_filter, training_rows, tmp_path):
    """Compare the verdicts on every row with those of the public class, fitted to the rows."""
    estimator = ESTIMATORS[spam_filter.settings.algorithm]()
    estimator.fit(training_rows.iloc[:, :-1], training_rows.iloc[:, -1])
    features = IRIS.iloc[:, :-1]
    unlabelled = write_frame(tmp_path / "unlabelled.csv", features.iloc[:, ::-1])
    verdicts = list(spam_filter.classify_many(read_sources(unlabelled)))
    assert [verdict.label for verdict in verdicts] == estimator.predict(features).tolist()
    actual = [list(verdict.probabilities.values()) for verdict in verdicts]
    assert_allclose(actual, estimator.predict_proba(features), atol=1e-9)


@pytest.mark.parametrize("is_stored", [False, True])
def test_train_and_forget_give_the_estimator_of_the_remaining_rows(algorithm, is_stored, tmp_path):
    spam_filter = SpamFilter(tmp_path / "m.db" if is_stored else None, algorithm=algorithm)
    assert spam_filter.train(read_sources(TABLES / "iris.csv")) == {"learned": 150}
    assert spam_filter.train(TABLES / "iris.csv") == {"known": 150}
    assert_matches_estimator(spam_filter, IRIS, tmp_path)

    forgotten = read_sources(write_frame(tmp_path / "forgotten.csv", IRIS[:30]))
    assert spam_filter.forget(forgotten) == {"forgotten": 30}
    assert spam_filter.forget(forgotten) == {"unknown": 30}
    assert_matches_estimator(spam_filter, IRIS[30:], tmp_path)
    assert spam_filter.info()["integrity"] == "ok"


def test_imported_model_gives_the_same_verdicts(algorithm, tmp_path):
    original, restored = SpamFilter(algorithm=algorithm), SpamFilter()
    original.train(TABLES / "iris.csv")
    assert restored.import_(io.StringIO(export_model(original))) == {"learned": 150}
    assert_matches_estimator(restored, IRIS, tmp_path)


def test_table_with_other_columns_is_refused(algorithm, tmp_path):
    spam_filter = SpamFilter(algorithm=algorithm)
    spam_filter.train(TABLES / "iris.csv")
    with pytest.raises(SpamnbError, match="the columns must be"):
        spam_filter.train(write_frame(tmp_path / "narrow.csv", IRIS.iloc[:, 1:]))
    assert sum(spam_filter.messages.values()) == 150


@pytest.mark.parametrize(
    "call",
    [
        lambda f: f.classify(SPAM),
        lambda f: list(f.classify_many([SPAM])),
        lambda f: f.learn(SPAM, "spam"),
        lambda f: f.forget(SPAM),
        lambda f: f.label_of(SPAM),
        lambda f: f.audit(),
    ],
)
def test_methods_that_take_messages_are_refused(algorithm, call):
    spam_filter = SpamFilter(algorithm=algorithm)
    spam_filter.train(TABLES / "iris.csv")
    with pytest.raises(SpamnbError, match="is for tables, not messages"):
        call(spam_filter)
