import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from spamnb import NBSVM, CorrectedNB, GaussianNB, MultinomialNB
from spamnb.classifiers.counts import MatrixCounts
from spamnb.errors import UsageError
from tests.classifiers.support import add_examples, compute_probabilities, fit_scorer, to_rows

ROW_COUNT = 600


def generate_matrix(row_count, class_count, seed):
    random = np.random.default_rng(seed)
    labels = random.integers(class_count, size=row_count)
    factors = np.exp(0.8 * np.random.default_rng(1).normal(size=(class_count, 300)))
    return random.random((row_count, 300)) < 3 / np.arange(8, 308) * factors[labels], labels


@pytest.fixture(params=[(CorrectedNB, 2), (NBSVM, 2), (CorrectedNB, 4)], ids=str)
def problem(request):
    """Return a classifier, a training matrix and its labels, and a test matrix and its labels."""
    classifier_class, class_count = request.param
    training, test = (generate_matrix(ROW_COUNT, class_count, seed) for seed in (2, 3))
    return classifier_class(), *training, *test


def create_counts(X, y, weights):
    class_count = y.max() + 1
    return MatrixCounts(to_rows(X), X.shape[1], y, class_count, class_count == 2, None, weights)


@pytest.mark.parametrize("weight", [1, 0.1, 1e300])
def test_equal_weights_give_the_unweighted_probabilities_exactly(problem, weight):
    classifier, X, y, X_test, _ = problem
    expected = classifier.fit(X, y).predict_proba(X_test)
    classifier.fit(X, y, np.full(ROW_COUNT, weight))
    assert_array_equal(classifier.predict_proba(X_test), expected)


def test_common_factor_of_unequal_weights_has_no_effect(problem):
    classifier, X, y, X_test, _ = problem
    weights = np.random.default_rng(0).lognormal(size=ROW_COUNT)
    expected = classifier.fit(X, y, weights).predict_proba(X_test)
    classifier.fit(X, y, weights / weights.sum())
    assert_allclose(classifier.predict_proba(X_test), expected, atol=1e-4)


def test_weight_of_a_class_multiplies_its_odds_and_raises_its_recall(problem):
    classifier, X, y, X_test, y_test = problem
    row_weights, recalls, log_odds = np.random.default_rng(0).uniform(1, 2, ROW_COUNT), [], []
    for weight in (0.01, 0.1, 1, 10, 100):
        classifier.fit(X, y, np.where(y == 1, weight, 1) * row_weights)
        recalls.append(classifier.score(X_test[y_test == 1], y_test[y_test == 1]))
        scores = classifier.predict_log_proba(X_test)
        log_odds.append(scores[:, 1] - scores[:, 0])
    assert (np.diff(recalls) > 0).all()
    assert_allclose(np.diff(log_odds, axis=0), np.log(10), atol=1e-3)


def test_wrong_labels_do_less_harm_as_their_weight_falls(problem):
    classifier, X, y, X_test, y_test = problem
    is_wrong = np.arange(ROW_COUNT) % 5 < 2
    noisy_labels = np.where(is_wrong, (y + 1) % (y.max() + 1), y)
    errors = [
        1 - classifier.fit(X, noisy_labels, np.where(is_wrong, weight, 1)).score(X_test, y_test)
        for weight in (1, 0.2, 0.001, 0)
    ]
    assert errors[0] > errors[1] > errors[2]
    assert errors[2] == pytest.approx(errors[3], abs=0.02)


def test_rows_of_weight_zero_are_absent_and_their_class_has_probability_zero(problem):
    classifier, X, y, X_test, _ = problem
    is_used = np.arange(ROW_COUNT) % 3 > 0
    expected = classifier.fit(X[is_used], y[is_used]).predict_proba(X_test)
    classifier.fit(X, np.where(is_used, y, -1), is_used)
    assert_array_equal(classifier.predict_proba(X_test), np.pad(expected, ((0, 0), (1, 0))))
    assert classifier.fit(X, y, y == 1).predict_proba(X_test)[:, 1].min() == 1
    with pytest.raises(ValueError, match="non-zero"):
        classifier.fit(X, y, np.zeros(ROW_COUNT))


def test_row_of_weight_zero_does_not_change_gaussian_smoothing():
    X, y = [[0.0], [0.0], [1.0], [1e9]], [0, 0, 1, 1]
    expected = GaussianNB().fit(X[:3], y[:3])
    assert_array_equal(GaussianNB().fit(X, y, [1, 1, 1, 0]).var_, expected.var_)


def test_saved_estimator_keeps_its_weights(problem, tmp_path):
    classifier, X, y, X_test, _ = problem
    weights = np.arange(ROW_COUNT) % 4
    classifier.fit(X, np.where(weights, y, -1), weights).save(tmp_path / "saved")
    loaded = type(classifier).load(tmp_path / "saved")
    assert_array_equal(loaded.predict_proba(X_test), classifier.predict_proba(X_test))


def test_incremental_update_with_a_wrong_label_is_smaller_at_a_lower_weight(problem):
    classifier, X, y, _, _ = problem
    y[-1], probabilities = (y[-1] + 1) % (y.max() + 1), []
    for weight in (0.001, 0.3, 1):
        counts = create_counts(X, y, np.append(np.ones(ROW_COUNT - 1), weight))
        counts.set_trained(np.arange(ROW_COUNT) < ROW_COUNT - 1)
        add_examples(scorer := fit_scorer(counts, classifier), [ROW_COUNT - 1])
        probabilities.append(compute_probabilities(scorer, to_rows(X[-1:]))[0, y[-1]])
    assert (np.diff(probabilities) > 0).all()


def test_textbook_algorithm_refuses_weighted_counts():
    counts = create_counts(np.eye(3, dtype=int), np.array([0, 1, 1]), np.array([1, 1, 0.5]))
    counts.set_trained(np.array([True, True, False]))
    scorer = fit_scorer(counts, MultinomialNB())
    with pytest.raises(UsageError, match="0 or 1"):
        add_examples(scorer, [2])
    with pytest.raises(UsageError, match="0 or 1"):
        fit_scorer(counts, MultinomialNB())
