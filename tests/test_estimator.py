import multiprocessing
import pickle
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from unittest.mock import patch

import numpy as np
import pytest
from sklearn import exceptions as sklearn_exceptions

from spamnb import BernoulliNB, MultinomialNB, SpamnbError, Vectorizer
from spamnb.classifiers.binary import svm
from spamnb.estimator import NotFittedError


def predict_before_fit():
    MultinomialNB().predict([[1]])


def transform_before_fit():
    Vectorizer().transform(["text"])


def fit_column_vector_labels():
    with warnings.catch_warnings(action="error"):
        MultinomialNB().fit([[1], [2]], [[0], [1]])


def fit_without_converging():
    with warnings.catch_warnings(action="error"), patch.object(svm, "_MAX_NEWTON_STEPS", 0):
        svm.fit_dual_svm(np.eye(2), np.array([1.0, -1.0]), np.ones(2))


for_each_exception = pytest.mark.parametrize(
    ("raise_exception", "base_class", "sklearn_class"),
    [
        (predict_before_fit, NotFittedError, sklearn_exceptions.NotFittedError),
        (transform_before_fit, NotFittedError, sklearn_exceptions.NotFittedError),
        (fit_column_vector_labels, UserWarning, sklearn_exceptions.DataConversionWarning),
        (fit_without_converging, svm.ConvergenceWarning, sklearn_exceptions.ConvergenceWarning),
    ],
)


@for_each_exception
def test_pickling_preserves_both_exception_classes(raise_exception, base_class, sklearn_class):
    with pytest.raises(base_class) as raised:
        raise_exception()
    raised.value.add_note("a note")
    restored = pickle.loads(pickle.dumps(raised.value))
    assert isinstance(restored, base_class)
    assert isinstance(restored, sklearn_class)
    assert (restored.args, restored.__notes__) == (raised.value.args, ["a note"])


@for_each_exception
def test_exception_crosses_a_process_pool(raise_exception, base_class, sklearn_class):
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        exception = pool.submit(raise_exception).exception()
        assert pool.submit(abs, -1).result() == 1
    assert isinstance(exception, base_class)
    assert isinstance(exception, sklearn_class)


@for_each_exception
def test_exception_is_the_base_class_without_sklearn(
    raise_exception, base_class, sklearn_class, monkeypatch
):
    with pytest.raises(sklearn_class) as raised:
        raise_exception()
    pickled = pickle.dumps(raised.value)
    monkeypatch.delitem(sys.modules, "sklearn.exceptions")
    assert type(pickle.loads(pickled)) is base_class
    with pytest.raises(base_class) as raised:
        raise_exception()
    assert raised.type is base_class


def test_set_params_changes_the_repr_and_rejects_unknown_names():
    model = MultinomialNB().set_params(alpha=0.5)
    assert repr(model) == "MultinomialNB(alpha=0.5)"
    with pytest.raises(ValueError, match="Invalid parameter 'beta'"):
        model.set_params(beta=1)


def test_load_rejects_a_pickle_and_another_estimators_file(tmp_path):
    (tmp_path / "pickle").write_bytes(pickle.dumps(1))
    MultinomialNB().fit([[1, 0], [0, 1]], [0, 1]).save(tmp_path / "multinomial")
    for name, message in (("pickle", "not a saved"), ("multinomial", "holds a MultinomialNB")):
        with pytest.raises(SpamnbError, match=message):
            BernoulliNB.load(tmp_path / name)


def test_load_rejects_a_newer_file_format(tmp_path):
    with patch("spamnb.estimator._FILE_FORMAT", 99):
        MultinomialNB().save(tmp_path / "saved")
    with pytest.raises(SpamnbError, match="newer spamnb"):
        MultinomialNB.load(tmp_path / "saved")
