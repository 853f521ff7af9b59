"""Properties that the five naive Bayes models share when they are fitted to a matrix."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array, csr_matrix
from sklearn import naive_bayes

import spamnb
from tests.classifiers.support import (
    DISCRETE_MODEL_NAMES,
    NAIVE_BAYES_NAMES,
    SAMPLE_WEIGHTS,
    TOKEN_MODEL_NAMES,
    X,
    Y,
)


def fit_with_reference(name, *arguments, **parameters):
    """Return spamnb's and scikit-learn's classifier `name`, both fitted to `arguments`."""
    return [getattr(module, name)(**parameters).fit(*arguments) for module in (spamnb, naive_bayes)]


def assert_same_predictions(model, reference, samples):
    for method in ("predict_proba", "predict_log_proba", "predict_joint_log_proba"):
        expected = getattr(reference, method)(samples)
        assert_allclose(getattr(model, method)(samples), expected, rtol=1e-9, atol=1e-9)
    assert model.predict(samples).tolist() == reference.predict(samples).tolist()


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        *((name, {}) for name in NAIVE_BAYES_NAMES),
        *((name, {"alpha": 0.01, "fit_prior": False}) for name in DISCRETE_MODEL_NAMES),
        *((name, {"class_prior": [0.2, 0.1, 0.7]}) for name in DISCRETE_MODEL_NAMES),
        ("MultinomialNB", {"alpha": np.arange(1, 7)}),
        ("BernoulliNB", {"binarize": 1.5}),
        ("ComplementNB", {"norm": True}),
        ("GaussianNB", {"priors": [0.2, 0.1, 0.7], "var_smoothing": 0.01}),
    ],
)
@pytest.mark.parametrize("weights", [None, SAMPLE_WEIGHTS], ids=["unweighted", "weighted"])
def test_predictions_equal_sklearn(name, parameters, weights):
    model, reference = fit_with_reference(name, X, Y, weights, **parameters)
    assert_same_predictions(model, reference, X)
    assert model.score(X, Y, weights) == pytest.approx(reference.score(X, Y, weights))


@pytest.mark.parametrize("name", TOKEN_MODEL_NAMES)
@pytest.mark.parametrize("to_sparse", [csr_matrix, csr_array])
def test_predictions_equal_sklearn_on_sparse_input_with_many_classes(name, to_sparse):
    labels = np.arange(len(X)) % 20
    model, reference = fit_with_reference(name, to_sparse(X), labels, SAMPLE_WEIGHTS)
    assert_same_predictions(model, reference, to_sparse(X))


@pytest.mark.slow
def test_probabilities_equal_sklearn_on_the_spamassassin_corpus(corpora):
    paths = sorted(corpora.glob("spamassassin/*/*"))
    labels = [path.parent.name for path in paths]
    matrix = spamnb.Vectorizer().fit_transform(path.read_bytes() for path in paths)
    for name in TOKEN_MODEL_NAMES:
        models = fit_with_reference(name, matrix[::2], labels[::2])
        assert_allclose(*(model.predict_proba(matrix[1::2]) for model in models), rtol=0, atol=1e-9)


@pytest.mark.parametrize("name", NAIVE_BAYES_NAMES)
def test_partial_fits_equal_one_fit(name):
    model = getattr(spamnb, name)()
    for rows in np.array_split(np.argsort(Y), 77):
        model.partial_fit(X[rows], Y[rows], ["a", "b", "c"], SAMPLE_WEIGHTS[rows])
        assert np.isfinite(model.predict_proba(X[:3])).all()
    assert_same_predictions(model, getattr(spamnb, name)().fit(X, Y, SAMPLE_WEIGHTS), X)
    with pytest.raises(ValueError, match="not among the classes"):
        model.partial_fit(X[:1], ["z"])


@pytest.mark.parametrize("name", DISCRETE_MODEL_NAMES)
@pytest.mark.filterwarnings("error")
def test_impossible_class_has_probability_zero_without_smoothing(name):
    model = getattr(spamnb, name)(alpha=0).fit([[1, 0], [1, 0], [0, 1]], ["a", "a", "b"])
    probabilities = model.predict_proba([[1, 0], [0, 1], [1, 1], [0, 0]])
    assert probabilities[:2].tolist() == [[1, 0], [0, 1]]
    assert_allclose(probabilities.sum(axis=1), 1)


@pytest.mark.parametrize("name", TOKEN_MODEL_NAMES)
def test_probabilities_do_not_underflow_on_a_million_words(name):
    vectorizer = spamnb.Vectorizer(tokenizer="simple")
    model = getattr(spamnb, name)().fit(vectorizer.fit_transform(["win cash", "the lunch"]), [1, 0])
    matrix = vectorizer.transform(["win cash the " * 333_334])
    assert matrix.sum() > 1_000_000
    probabilities = model.predict_proba(matrix)
    assert probabilities.sum() == pytest.approx(1)
    assert probabilities[0, 1] > 0.5


@pytest.mark.parametrize("name", TOKEN_MODEL_NAMES)
def test_invalid_arguments_are_rejected(name):
    classifier_class = getattr(spamnb, name)
    with pytest.raises(TypeError):
        classifier_class(0.5)
    with pytest.raises(ValueError, match="expecting 5 features"):
        classifier_class().fit(X[:, 1:], Y).predict(X)
    for prior in ([0.5, 0.5], [0, 0, 0]):
        with pytest.raises(ValueError, match="Number of priors"):
            classifier_class(class_prior=prior).fit(X, Y)
    assert classifier_class().__sklearn_tags__().target_tags.required
