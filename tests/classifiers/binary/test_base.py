"""Properties that the default algorithm and nbsvm share on spam and ham."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal
from scipy.optimize import minimize

from spamnb import NBSVM, CorrectedNB
from spamnb.classifiers.binary.formula import Formula
from spamnb.evaluation.metrics import compute_calibration_error
from tests.classifiers.support import (
    add_examples,
    collect_held_out_scores,
    compute_log_odds,
    create_spam_counts,
    fit_scorer,
    generate_spam_matrix,
    get_example_id,
    remove_examples,
    sum_contributions,
    to_rows,
)

for_each_classifier = pytest.mark.parametrize("classifier_class", [CorrectedNB, NBSVM])


class DocumentedFormulas:
    """The formulas of docs/naive-bayes.md, for a dense training matrix `X` and its `labels`."""

    def __init__(self, X, labels):
        ham, spam = X[labels == 0].sum(axis=0), X[labels == 1].sum(axis=0)
        ham_size, spam_size = np.bincount(labels)
        frequency, smoothing = ham + spam, 0.75 / len(labels)
        log_odds = np.log((spam / spam_size + smoothing) / (ham / ham_size + smoothing))
        signed_square = (log_odds - 0.2) * abs(log_odds - 0.2)
        self.evidence = signed_square * (frequency > 0) / np.maximum(frequency, 1) ** 0.6
        self.is_feature = frequency > 1
        self.squared_scales = np.where(self.is_feature, abs(log_odds), 1)

    def compute_evidence_ratio(self, X):
        return np.log((X @ self.evidence.clip(0) + 7) / (X @ (-self.evidence).clip(0) + 7))

    def compute_svm_features(self, X):
        scales = np.sqrt(self.squared_scales / (X @ self.squared_scales)[:, None])
        return np.column_stack((X * self.is_feature * scales, np.full(len(X), 1 / 6)))


@pytest.mark.parametrize(("classifier_class", "tolerance"), [(CorrectedNB, 2e-3), (NBSVM, 0.15)])
def test_scores_equal_the_documented_formulas(classifier_class, tolerance):
    X, labels = generate_spam_matrix(80, 100)
    X_test, _ = generate_spam_matrix(30, 100, seed=2)
    formulas = DocumentedFormulas(X, labels)
    held_out_ratios = [
        DocumentedFormulas(X[mask], labels[mask]).compute_evidence_ratio(row)
        for mask, row in zip(~np.eye(80, dtype=bool), X, strict=True)
    ]
    signs, costs = 2 * labels - 1, 5 * 80 / (2 * np.bincount(labels)[labels])
    features, offsets = formulas.compute_svm_features(X), 0.55 * np.array(held_out_ratios)

    def compute_objective_and_gradient(weights):
        slack = np.maximum(1 - signs * (offsets + features @ weights), 0)
        gradient = weights - features.T @ (2 * costs * signs * slack)
        return weights @ weights / 2 + costs @ slack**2, gradient

    weights = minimize(
        compute_objective_and_gradient, np.zeros(101), jac=True, method="L-BFGS-B", tol=1e-13
    ).x
    model = classifier_class().fit(X, labels)
    test_ratios = formulas.compute_evidence_ratio(X_test)
    raw_scores = 0.55 * test_ratios + formulas.compute_svm_features(X_test) @ weights
    expected = Formula.from_array(model.state_["formula"]).calibration.to_log_odds(raw_scores)
    expected /= 1 + 0.45 * (expected > 0) * np.maximum(1 - test_ratios, 0)
    assert_allclose(model.decision_function(X_test), expected, atol=tolerance)


@for_each_classifier
def test_scores_are_calibrated_and_held_out_error_rate_equals_test_error_rate(classifier_class):
    X, labels = generate_spam_matrix(5000)
    scorer = fit_scorer(create_spam_counts(X, labels, 2000), classifier_class())
    test_log_odds, test_labels = compute_log_odds(scorer, X[2000:]), labels[2000:]
    assert compute_calibration_error(test_log_odds, test_labels == 1) < 0.04
    ids, scores = collect_held_out_scores(scorer)
    training_ids, training_labels = scorer.counts.get_ids_and_labels()
    assert (ids == training_ids).all()
    error_rate = np.mean((scores[:, 1] > 0) != training_labels)
    assert error_rate == pytest.approx(np.mean((test_log_odds > 0) != test_labels), abs=0.02)


@for_each_classifier
def test_removing_an_added_example_restores_the_state(classifier_class):
    X, labels = generate_spam_matrix(1001)
    labels[1000] ^= 1
    scorer = fit_scorer(create_spam_counts(X, labels, 1000), classifier_class())
    initial_state = scorer.classifier.get_state()
    add_examples(scorer, [1000])
    assert get_example_id(scorer.counts, 1000) in scorer.classifier.get_state()["ids"]
    remove_examples(scorer, [1000])
    assert_equal(scorer.classifier.get_state(), initial_state)


@for_each_classifier
@pytest.mark.parametrize("has_base", [False, True])
def test_contributions_sum_to_the_log_odds_less_a_constant(classifier_class, has_base):
    X, labels = generate_spam_matrix(400)
    base = fit_scorer(create_spam_counts(X[::-1], labels[::-1], 200)) if has_base else None
    scorer = fit_scorer(create_spam_counts(X, labels, 100), classifier_class(), base)
    log_odds = compute_log_odds(scorer, X)
    # The scale factor is constant only for negative log-odds, and an uncompressed base score.
    is_linear = log_odds < 0
    if base:
        is_linear &= abs(compute_log_odds(base, X) + 3) < 3
    remainders = [
        log_odds[row] - np.diff(sum_contributions(scorer, to_rows(X[row : row + 1])))
        for row in np.flatnonzero(is_linear)
    ]
    assert len(remainders) > 20
    assert np.ptp(remainders) < 1e-4


@for_each_classifier
@pytest.mark.parametrize("trained_count", [0, 5])
def test_log_odds_are_zero_unless_both_classes_have_examples(classifier_class, trained_count):
    X, _ = generate_spam_matrix(10)
    counts = create_spam_counts(X, np.ones(10, int), trained_count)
    assert not compute_log_odds(fit_scorer(counts, classifier_class()), X).any()
